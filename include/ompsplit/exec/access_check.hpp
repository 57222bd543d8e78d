// Runs a body on the host, on copies, and compares what it touches with what the call declared.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/list_view.hpp>
#include <ompsplit/data/validate.hpp>
#include <ompsplit/exec/call.hpp>
#include <ompsplit/exec/race_check.hpp>
#include <ompsplit/exec/sample.hpp>
#include <ompsplit/exec/tallies.hpp>

#include <cinttypes>
#include <cstddef>
#include <cstring>
#include <string>
#include <vector>

namespace ompsplit::detail {

class access_check {
public:
  OMPSPLIT_COLD access_check(const context& run, bool everything)
      : run_(run), items_(run.what.items), indices_(run.what.own_indices()),
        everything_(everything), data_(items_), other_(items_), races_(run) {}

  /// The first and last rows and one between; then more, while the check is still short.
  OMPSPLIT_COLD void run() {
    const range rows = indices_.rows;
    if (everything_)
      for (const item& one : items_)
        if (one.array != nullptr && one.mode != access::out) one.array->fetch(one.reach(rows));
    for (index n = 0; n < (everything_ ? rows.size() : lesser<index>(rows.size(), 16)); ++n) {
      if (n >= 3 && out_of_time()) return;
      check_row(everything_ || rows.size() <= 3 ? rows.begin + n : spread(rows, n));
    }
  }

private:
  /// `out` data is filled with one of these, then the other. A difference shows that it was read,
  /// and a pattern that stays shows that it was not written.
  static constexpr unsigned char pattern = 0xA5;
  static constexpr unsigned char other_pattern = 0x5A;

  static constexpr const char* reads_output =
      "uses the old value of an element; out sends no old values, so declare it with inout";

  [[nodiscard]] bool out_of_time() const { return !everything_ && now() - start_ > 2e-3; }

  OMPSPLIT_COLD void check_row(index row) {
    const range rows{row, row + 1};
    const range positions =
        shifted({0, indices_.width()}, (row - indices_.rows.begin) * indices_.width());
    const bool whole_row = everything_ || positions.size() <= 256;
    points_.clear();
    for (index n = 0; n < (whole_row ? positions.size() : 16); ++n)
      points_.push_back(indices_.at(whole_row ? positions.begin + n : spread(positions, n)));

    data_.load(rows);
    bool outputs = false;
    for (const item& one : items_) outputs = outputs || one.mode == access::out;
    fill_outputs(data_, pattern);
    std::uint64_t returned = 0;
    for (const point p : points_) {
      returned = (returned * 31) + data_.run(run_, p);
      check_accesses(p);
      if (p == points_.front() || !out_of_time()) check_races(p);
    }
    for (std::size_t n = 0; n < items_.size(); ++n) {
      if (items_[n].mode == access::accumulate) check_bins(items_, n, data_.items[n].host);
      if (items_[n].mode == access::inout) check_halo_kept(n, rows);
    }
    if (!outputs) return;
    other_.load(rows);
    fill_outputs(other_, other_pattern);
    std::uint64_t returned_again = 0;
    for (const point p : points_) returned_again = (returned_again * 31) + other_.run(run_, p);
    for (std::size_t n = 0; n < items_.size(); ++n)
      for (const point p : points_) check_output(n, p, whole_row);
    for (std::size_t n = 0; n < items_.size() && returned != returned_again; ++n)
      if (items_[n].mode == access::out) refuse(n, points_.front(), reads_output);
  }

  /// The elements of an `out` item that index `p` is sure to be meant to write.
  [[nodiscard]] OMPSPLIT_COLD range output_of(const item& one, point p) const {
    if (one.mode != access::out || (indices_.rank != 1 && one.rank != indices_.rank)) return {};
    return own_elements(one, indices_, p);
  }

  OMPSPLIT_COLD void fill_outputs(const sample& data, unsigned char byte) const {
    for (const item& one : data.items)
      for (const point p : points_)
        if (const range elements = output_of(one, p); !elements.empty())
          std::memset(one.host_element(elements.begin), byte, one.bytes_of(elements.size()));
  }

  OMPSPLIT_COLD void check_accesses(point p) const {
    for (std::size_t n = 0; n < items_.size(); ++n) {
      const item& one = items_[n];
      const access_log& log = data_.logs[n];
      // Taking the address at which an empty segment starts is no access.
      const bool address_only =
          one.segmented() && log.allowed.empty() &&
          log.refused_at.i * (log.refused == 1 ? 1 : one.width()) == log.allowed.begin;
      if (log.refused != 0 && !address_only) refuse_access(n, p);
      if (log.took_all && one.by_rows())
        refuse(n, p,
               "uses data(), begin() or end(), which need whole(...); &x[i] points at one row");
    }
  }

  OMPSPLIT_COLD void check_races(point p) {
    for (std::size_t n = 0; n < items_.size(); ++n) {
      const item& one = items_[n];
      if (!one.writes() || one.segmented()) continue;
      const access_log& log = data_.logs[n];
      for (std::size_t k = 0; k < log.neighbour_count; ++k) {
        const index element = (log.neighbours[k] - (one.first * one.width()) + one.size) % one.size;
        if (const point rival = races_.rival(p, n, element); rival != p)
          refuse(
              n, p,
              format("uses an element that index %s writes in the same call, so the result would "
                     "depend on timing; read from one array and write to another, or add with "
                     "accumulate(...)",
                     to_text(rival, indices_.rank).c_str()));
      }
    }
  }

  OMPSPLIT_COLD void check_halo_kept(std::size_t n, range rows) const {
    const item& one = items_[n];
    const range own = one.own(rows);
    const range all = intersect(one.with_halo(rows), {0, one.size});
    if (changed(data_, n, {all.begin, own.begin}) || changed(data_, n, {own.end, all.end}))
      refuse(n, points_.front(),
             "writes to a row of the halo; an index may write only its own row");
  }

  [[nodiscard]] OMPSPLIT_COLD static bool changed(const sample& data, std::size_t n,
                                                  range elements) {
    const item& one = data.items[n];
    return !elements.empty() && one.kind != content::opaque &&
           std::memcmp(one.host_element(elements.begin), data.original(n, elements),
                       one.bytes_of(elements.size())) != 0;
  }

  OMPSPLIT_COLD void check_output(std::size_t n, point p, bool whole_row) const {
    const item& one = items_[n];
    const range elements = output_of(one, p);
    for (index e = elements.begin; e < elements.end; ++e) {
      const auto* a = reinterpret_cast<const unsigned char*>(data_.items[n].host_element(e));
      const auto* b = reinterpret_cast<const unsigned char*>(other_.items[n].host_element(e));
      std::size_t kept = 0;
      std::size_t differ = 0;
      for (std::size_t k = 0; k < one.element_size; ++k) {
        kept += a[k] == pattern && b[k] == other_pattern ? 1 : 0;
        differ += a[k] != b[k] ? 1 : 0;
      }
      // Another column of the row may be the one that writes it.
      if (kept == one.element_size && !whole_row) continue;
      if (kept == one.element_size || (kept != 0 && kept == differ && one.kind != content::opaque))
        refuse(n, p,
               "leaves all or part of an element unwritten; out must write every element, "
               "so declare it with inout");
      if (differ != 0 && one.kind != content::opaque) refuse(n, p, reads_output);
    }
  }

  [[noreturn]] OMPSPLIT_COLD void refuse_access(std::size_t n, point p) const {
    const item& one = items_[n];
    const access_log& log = data_.logs[n];
    const index flat = log.refused_at.i - one.bind(nullptr, 0).origin;
    const auto width = greater<index>(one.width(), 1);
    const index row = log.refused == 1 ? floor_div(flat, width)
                                       : log.refused_at.i - (one.segmented() ? 0 : one.first);
    const auto distance = greater(row + one.first - p.i, p.i - row - one.first);
    const bool in_data = one.periodic || range{0, one.size / width}.contains(row);
    std::string cure;
    if (log.refused > 1 && !one.periodic &&
        !(range{0, one.columns}.contains(log.refused_at.j) &&
          range{0, one.layers}.contains(log.refused_at.k)))
      cure = "outside the row; shrink the box, or declare .halo(r).periodic() to wrap round";
    else if (!in_data || !one.by_rows())
      cure =
          one.by_rows() && !one.segmented()
              ? "outside the data; shrink the range, or declare .halo(r).periodic() to wrap round"
              : "outside the data";
    else if (one.segmented())
      cure = "outside its segment; declare it whole(...) to read any element";
    else if (one.mode == access::out)
      cure = "in another index's row; use .rows(w) for rows of w elements, or accumulate(...) to "
             "add anywhere";
    else if (distance > 16 * greater(one.before, greater<index>(one.after, 4)))
      cure =
          "far from its own row; declare .rows(w) for rows of w elements, whole(...) to read any "
          "element, accumulate(...) to add to any, or .halo(r).periodic() to wrap round";
    else
      cure = format("outside its declared rows; declare .halo(%" PRId64 ") to read neighbours, "
                    ".rows(w) for rows of w elements, or whole(...) to read any element",
                    distance);
    refuse(n, p,
           format("touches element %s, which is %s", to_text(log.refused_at, log.refused).c_str(),
                  cure.c_str()));
  }

  [[noreturn]] OMPSPLIT_COLD void refuse(std::size_t n, point p, const std::string& what) const {
    throw access_error(format("ompsplit: in %s, index %s %s", argument_name(items_, n).c_str(),
                              to_text(p, indices_.rank).c_str(), what.c_str()));
  }

  const context& run_;
  list_view<const item> items_;
  space indices_;
  bool everything_;
  double start_ = now();
  sample data_;
  sample other_;
  race_check races_;
  std::vector<point> points_; ///< the indices tried in the present row
};

} // namespace ompsplit::detail
