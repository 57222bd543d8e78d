// Refuses declarations that do not fit a call, before any work.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/list_view.hpp>
#include <ompsplit/core/space.hpp>
#include <ompsplit/core/text.hpp>
#include <ompsplit/data/item.hpp>
#include <ompsplit/pool/team.hpp>

#include <array>
#include <cinttypes>
#include <cstddef>
#include <string>

namespace ompsplit::detail {

/// Such as "data argument 2 (inout)". Arguments count from 1, in the order that the body gets them.
OMPSPLIT_COLD inline std::string argument_name(list_view<const item> items, std::size_t n) {
  constexpr std::array modes{"in", "out", "inout", "whole", "accumulate"};
  return format("data argument %zu (%s)", n + 1, modes[static_cast<std::size_t>(items[n].mode)]);
}

class validator {
public:
  /// `indices` holds only the rows that this process runs.
  validator(const pool_state& pool, const space& indices, list_view<item> items)
      : pool_(pool), indices_(indices), items_(items) {}

  void run() {
    for (at_ = 0; at_ < items_.size(); ++at_) {
      item& one = items_[at_];
      check_shape(one);
      if (one.by_rows() && indices_.count() != 0) {
        check_extent(one);
        if (one.segmented()) check_offsets(one);
      }
      if (one.writes() || one.mode == access::accumulate) check_overlap(one);
    }
  }

private:
  void check_shape(const item& one) const {
    for (const array_state* array : {one.array, one.offsets.array})
      if (array != nullptr && array->pool.get() != &pool_)
        refuse("uses an array from another pool; create the array with the pool of this call");
    if (one.columns < 0 || one.columns > index_limit) refuse("needs rows(w) with w from 1 up");
    if (one.before < 0 || one.after < 0) refuse("has a negative halo");
    const index most = index_limit / 2 / greater<index>(one.width(), 1);
    if (one.first < -most || one.first > most) refuse("starts from a row that is too large");
    if (!one.periodic || one.size == 0) return;
    if (one.size % one.width() != 0) refuse("is periodic, but does not end with a whole row");
    if (greater(one.before, one.after) > one.rows())
      refuse("has a periodic halo that is longer than the data");
  }

  void check_extent(const item& one) const {
    const range rows = one.width() == 0 ? indices_.rows : one.extent();
    const bool fits = covers(rows, indices_.rows) &&
                      (one.rank < indices_.rank || one.segmented() ||
                       ((indices_.rank < 2 || covers({0, one.columns}, indices_.columns)) &&
                        (indices_.rank < 3 || covers({0, one.layers}, indices_.layers))));
    if (!fits) refuse_extent(one, rows);
  }

  void check_offsets(item& one) const {
    offset_table& table = one.offsets;
    range entries = intersect({indices_.rows.begin - one.first - one.before,
                               indices_.rows.end - one.first + one.after + 1},
                              {0, table.size});
    bool known = false;
    if (table.array != nullptr) { // all are checked, so that the answer holds for later calls
      entries = {0, table.size};
      table.host = table.array->fetch(entries);
      known = table.array->ascending;
    } else if (at_ != 0) {
      const item& last = items_[at_ - 1];
      known = last.offsets.host == table.host && last.offsets.read == table.read &&
              last.offsets.size == table.size && last.first == one.first &&
              last.before == one.before && last.after == one.after;
    }
    if (!known && !ascend(table, entries)) refuse_order(table, entries.begin);
    if (table.array != nullptr) table.array->ascending = true;
    const range rows{table.read(table.host, entries.begin),
                     table.read(table.host, entries.end - 1)};
    if (rows.begin < 0 || rows.end > one.size / greater<index>(one.width(), 1))
      refuse_offsets(one, rows);
  }

  /// One thread would take as long over a large table as all of them take over the call.
  [[nodiscard]] bool ascend(const offset_table& table, range entries) const {
    const int threads = pool_.threads();
    const index tasks = entries.size() < 32768 ? 1 : threads;
    const index each = ceil_div(entries.size(), tasks);
    bool ascending = true;
    run_tasks(static_cast<std::size_t>(tasks), threads, [&](std::size_t task) {
      const range slice = shifted({0, each + 1}, entries.begin + (to_index(task) * each));
      if (!table.ascend(table.host, intersect(slice, entries)))
        __atomic_store_n(&ascending, false, __ATOMIC_RELAXED);
    });
    return ascending;
  }

  void check_overlap(const item& written) const {
    for (std::size_t n = 0; n < items_.size(); ++n)
      if ((n != at_ && overlap(written, items_[n])) || overlap(written, items_[n].offsets))
        refuse_overlap(n);
  }

  static bool overlap(const source& a, const source& b) {
    if (a.array != nullptr || b.array != nullptr) return a.array == b.array;
    const auto x = reinterpret_cast<std::uintptr_t>(a.host);
    const auto y = reinterpret_cast<std::uintptr_t>(b.host);
    return greater(x, y) < lesser(x + a.bytes_of(a.size), y + b.bytes_of(b.size));
  }

  [[noreturn]] OMPSPLIT_COLD void refuse(const char* why) const {
    throw usage_error(format("ompsplit: %s %s", argument_name(items_, at_).c_str(), why));
  }

  [[noreturn]] OMPSPLIT_COLD void refuse_extent(const item& one, range rows) const {
    const space has{one.segmented() ? 1 : lesser(one.rank, indices_.rank),
                    rows,
                    {0, one.columns},
                    {0, one.layers}};
    const char* cure =
        one.mode == access::in ? "; a table that any index reads is declared whole(...)" : "";
    if (one.rank > indices_.rank) cure = "; a count runs over rows, and a box over elements";
    if (one.segmented()) cure = "; n segments need n + 1 offsets";
    if (indices_.rows.begin < rows.begin) cure = "; from(first) gives data another first row";
    refuse(format("is too short: %s %s, and the call runs %s%s",
                  one.segmented() ? "its offsets cover the indices" : "it covers the indices",
                  to_text(has).c_str(), to_text(indices_).c_str(), cure)
               .c_str());
  }

  [[noreturn]] OMPSPLIT_COLD void refuse_order(const offset_table& table, index at) const {
    while (table.ascend(table.host, {at, at + 2})) ++at;
    refuse(format("has offsets that decrease: offsets[%" PRId64 "] is %" PRId64
                  " and the next is %" PRId64,
                  at, table.read(table.host, at), table.read(table.host, at + 1))
               .c_str());
  }

  [[noreturn]] OMPSPLIT_COLD void refuse_offsets(const item& one, range rows) const {
    refuse(format("has %" PRId64 " entries, but its offsets run from %" PRId64 " to %" PRId64,
                  one.size / greater<index>(one.width(), 1), rows.begin, rows.end)
               .c_str());
  }

  [[noreturn]] OMPSPLIT_COLD void refuse_overlap(std::size_t other) const {
    refuse(
        format(
            "is written, and overlaps %s%s; declare the data once with inout, or write to a copy",
            other != at_ && overlap(items_[at_], items_[other]) ? "" : "the offsets of ",
            argument_name(items_, other).c_str())
            .c_str());
  }

  const pool_state& pool_;
  const space& indices_;
  list_view<item> items_;
  std::size_t at_ = 0; ///< the item being checked
};

} // namespace ompsplit::detail
