// One rank's part of a call: its rows, the checks of its data, and what it sends to the others.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/tiling.hpp>
#include <ompsplit/data/validate.hpp>
#include <ompsplit/exec/call.hpp>
#include <ompsplit/exec/driver.hpp>
#include <ompsplit/mpi/cluster.hpp>
#include <ompsplit/mpi/meeting.hpp>

#include <array>
#include <bit>
#include <cinttypes>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

namespace ompsplit::detail {

/// The nodes of a reduction, without their type.
class node_list : public result_merger {
public:
  /// The most bytes that a run of ranks needs if the call has this many tiles.
  [[nodiscard]] virtual std::size_t bytes_for(index tiles) const = 0;
  /// Writes this rank's nodes, once its work is done.
  virtual void store(std::byte* to) const = 0;
  virtual void load(const std::byte* from) = 0;

protected:
  node_list() = default;
  ~node_list() = default;
};

/// Its results are a `wrapping`, the nodes, and then the bins of each `accumulate` item.
class rank_call final : result_merger {
public:
  /// `nodes` is null for a loop.
  rank_call(const mpi::cluster& all, const call& what, job& code, node_list* nodes)
      : all_(all), what_(what), code_(code), nodes_(nodes), own_(what) {}

  [[gnu::noinline]] void run() {
    meeting ranks(all_.channel(), what_.indices);
    ranks.hold([&] {
      narrow();
      check_items();
      check_arrays();
      lay_out(ranks);
      execute(*all_.state(), own_, code_);
      if (nodes_ != nullptr) nodes_->store(results_ + sizeof(wrapping));
      if (!items_.empty()) fetch_bins();
    });
    if (nodes_ != nullptr) nodes_->load(results_ + sizeof(wrapping));
    if (!items_.empty()) add_bins();
    outdate_arrays();
  }

private:
  /// A bit for each periodic item.
  struct wrapping {
    std::uint64_t wraps = 0;   ///< some rank reads past an end of its data
    std::uint64_t partial = 0; ///< some rank has only part of the rows
  };

  static constexpr std::size_t padded(std::size_t bytes) { return (bytes + 15) / 16 * 16; }

  [[nodiscard]] static std::string text_of(range rows) { return to_text(space{.rows = rows}); }

  /// False also for the shapes that the validator will refuse.
  static bool has_rows(const item& one) {
    return one.by_rows() && one.width() > 0 && one.before >= 0 && one.after >= 0 &&
           one.first == within(one.first, -index_limit / 2, index_limit / 2);
  }

  void narrow() {
    share_ = all_.followed_by(what_.indices);
    own_.rows = share_.cuts->part(what_.indices.rows, all_.rank());
    // Only a reduction's tiles depend on the rows of other ranks.
    if (code_.result_size == 0)
      own_.indices.rows = own_.rows;
    else if (what_.indices.count() != 0 &&
             tiling::for_fold(what_.indices).band > share_.cuts->band())
      refuse(what_.indices,
             "are too narrow for a reduction over rows that were shared out as a much wider box; "
             "ask for the share of the rows alone, as in share(ny), before that of the box");
  }

  void check_items() {
    const range held = share_.cuts->part(share_.rows, all_.rank());
    for (std::size_t n = 0; n < what_.items.size(); ++n) {
      const item& one = what_.items[n];
      if (!has_rows(one)) continue;
      const range has = one.extent();
      if (one.periodic && !covers(has, share_.rows)) wrapping_.partial |= std::uint64_t{1} << n;
      if (own_.own_indices().count() == 0) continue;
      if (!covers(has, own_.rows) && all_.size() > 1) refuse_rows(n);
      const range read{own_.rows.begin - one.before, own_.rows.end + one.after};
      if (one.periodic && !covers(has, read)) wrapping_.wraps |= std::uint64_t{1} << n;
      for (const range others :
           {range{share_.rows.begin, held.begin}, range{held.end, share_.rows.end}})
        if (!covers(has, intersect(read, others))) refuse_halo(n, intersect(read, others));
    }
    if (all_.size() > 1) check(wrapping_);
  }

  /// In one process an array's halos refresh themselves, so users may expect that here too.
  void check_arrays() const {
    if (own_.own_indices().count() == 0) return;
    const pool_turn turn(*all_.state());
    for (std::size_t n = 0; n < what_.items.size(); ++n) {
      const item& one = what_.items[n];
      if (one.array == nullptr || one.segmented() ||
          (one.mode != access::whole && (!has_rows(one) || one.mode == access::out)))
        continue;
      for (const range read : unwrapped(one.reach(own_.rows), one.size))
        if (!one.array->outdated.first_in(read).empty())
          refuse_item(n,
                      "reads rows of an array that another rank has written since; an array does "
                      "not travel between ranks, so send those rows and copy_from them first");
    }
  }

  /// One element in the nearest row on each side stands for all that other ranks wrote.
  void outdate_arrays() const {
    const space& all = what_.indices;
    if (all.count() == 0) return;
    const pool_turn turn(*all_.state());
    for (const item& one : what_.items) {
      if (one.array == nullptr || !one.writes() || one.segmented() || !has_rows(one)) continue;
      const range before = intersect({all.rows.begin, own_.rows.begin}, one.extent());
      const range after = intersect({own_.rows.end, all.rows.end}, one.extent());
      const point middle = all.at(all.width() / 2);
      const index column =
          one.rank == all.rank ? (middle.j * one.layers) + middle.k : one.width() / 2;
      const auto mark = [&](index row) {
        one.array->outdated.insert(shifted({0, 1}, ((row - one.first) * one.width()) + column));
      };
      if (!before.empty()) mark(before.end - 1);
      if (!after.empty()) mark(after.begin);
    }
  }

  /// Each rank adds into zeroed bins inside its results.
  void lay_out(meeting& ranks) {
    const range rows = share_.cuts->rows();
    std::uint64_t form =
        digest(0, {rows.begin, rows.end, share_.cuts->band(), to_index(code_.result_size),
                   code_.hands_over ? 1 : 0, static_cast<index>(code_.result_content)});
    bins_start_ = sizeof(wrapping);
    if (nodes_ != nullptr)
      bins_start_ += padded(
          nodes_->bytes_for(tiling::for_fold(what_.indices).tiles_of(what_.indices.rows).size()));
    std::size_t bytes = bins_start_;
    for (const item& one : what_.items) {
      if (one.mode != access::accumulate) continue;
      form = digest(form, {one.size, one.first, one.columns, to_index(one.element_size),
                           static_cast<index>(one.kind)});
      bytes += padded(one.bytes_of(one.size));
      if (items_.empty()) items_.assign(what_.items.begin(), what_.items.end());
    }
    results_ = ranks.reserve(bytes, form, *this);
    std::memcpy(results_, &wrapping_, sizeof wrapping_);
    if (items_.empty()) return;

    const pool_turn turn(*all_.state());
    validator(*all_.state(), own_.own_indices(), what_.items).run(); // while it sees the real bins
    own_.items = items_;
    for_bins([&](std::size_t n, std::size_t offset) {
      items_[n].host = results_ + offset;
      items_[n].array = nullptr;
    });
  }

  template <std::invocable<std::size_t, std::size_t> Visit>
  void for_bins(const Visit& visit) const {
    std::size_t offset = bins_start_;
    for (std::size_t n = 0; n < items_.size(); ++n) {
      if (items_[n].mode != access::accumulate) continue;
      visit(n, offset);
      offset += padded(items_[n].bytes_of(items_[n].size));
    }
  }

  /// A transfer can fail, so it comes before the ranks meet.
  void fetch_bins() const {
    const pool_turn turn(*all_.state());
    for_bins([&](std::size_t n, std::size_t /*offset*/) {
      item& one = what_.items[n];
      if (one.array != nullptr) one.host = one.array->fetch({0, one.size});
    });
  }

  void add_bins() const {
    const pool_turn turn(*all_.state());
    for_bins([&](std::size_t n, std::size_t offset) {
      const item& one = what_.items[n];
      one.add(one.host, results_ + offset, one.size);
      if (one.array != nullptr) one.array->written(one.array->home(), {0, one.size});
    });
  }

  void merge(const std::byte* left, std::byte* right) const override {
    const auto a = unpack<wrapping>(left);
    const auto b = unpack<wrapping>(right);
    const wrapping both{a.wraps | b.wraps, a.partial | b.partial};
    check(both);
    std::memcpy(right, &both, sizeof both);
    if (nodes_ != nullptr) nodes_->merge(left + sizeof both, right + sizeof both);
    for_bins([&](std::size_t n, std::size_t offset) {
      items_[n].add(right + offset, left + offset, items_[n].size);
    });
  }

  /// Wrapping round part of the rows would read the wrong ones.
  void check(wrapping state) const {
    if (const std::uint64_t wrong = state.wraps & state.partial; wrong != 0)
      refuse_item(static_cast<std::size_t>(std::countr_zero(wrong)),
                  "is periodic, but its rows are spread over ranks; give the first and last shares "
                  "ghost rows too, such as row -1, and fill them from the other end");
  }

  [[noreturn]] OMPSPLIT_COLD void refuse_rows(std::size_t n) const {
    refuse_item(n, format("has the rows %s, but this rank runs those %s, as the call follows the "
                          "share of the rows %s; declare a rank's own data with .from(first), and "
                          "call on within(n) if it was allocated for another share",
                          text_of(what_.items[n].extent()).c_str(), text_of(own_.rows).c_str(),
                          text_of(share_.rows).c_str()));
  }

  [[noreturn]] OMPSPLIT_COLD void refuse_halo(std::size_t n, range missing) const {
    refuse_item(n,
                format("has the rows %s, but its halo reaches another rank's rows %s; hold them "
                       "as ghost rows, count them in .from(first), and fill them before the call",
                       text_of(what_.items[n].extent()).c_str(), text_of(missing).c_str()));
  }

  [[noreturn]] OMPSPLIT_COLD void refuse_item(std::size_t n, const std::string& why) const {
    throw usage_error(
        format("ompsplit: %s %s", argument_name(what_.items, n).c_str(), why.c_str()));
  }

  const mpi::cluster& all_;
  const call& what_;
  job& code_;
  node_list* nodes_;
  call own_;
  row_share share_;
  wrapping wrapping_;
  std::vector<item> items_; ///< with this rank's bins in place of the user's; empty if no bins
  std::byte* results_ = nullptr;
  std::size_t bins_start_ = 0;
};

} // namespace ompsplit::detail
