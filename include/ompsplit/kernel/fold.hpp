// The order of a reduction inside a tile and across a group of tiles, for GPUs and CPUs alike.
#pragma once

#include <ompsplit/core/combine_tree.hpp>
#include <ompsplit/core/range.hpp>
#include <ompsplit/core/tiling.hpp>
#include <ompsplit/kernel/team.hpp>
#include <ompsplit/kernel/walk.hpp>

#include <cstddef>
#include <cstdint>

namespace ompsplit::detail {

/// The largest result: 32 of them must fit in a GPU team's shared memory.
inline constexpr std::size_t largest_result = 1024;

/// A device combines each aligned group of this many tiles itself, so the host has few to finish.
inline constexpr int group_size = 64;

/// The results of one launch, in order: single tiles, then whole groups, then single tiles.
struct result_layout {
  range tiles;
  range grouped;

  constexpr explicit result_layout(range all) : tiles(all), grouped(all.end, all.end) {
    if (all.size() >= index{2} * group_size)
      grouped = {(all.begin + group_size - 1) & -group_size, all.end & -group_size};
  }
  [[nodiscard]] constexpr index groups() const { return grouped.size() / group_size; }
  [[nodiscard]] constexpr index size() const { return tiles.size() - grouped.size() + groups(); }
  /// Where the result that holds tile `t` goes.
  [[nodiscard]] constexpr index place(index t) const {
    const index passed = within(t, grouped.begin, grouped.end) - grouped.begin;
    return t - tiles.begin - passed + (passed / group_size);
  }
};

/// Addresses that a device's kernel writes.
struct fold_memory {
  std::uintptr_t results;  ///< as `result_layout` says
  std::uintptr_t partials; ///< one for each grouped tile
  std::uintptr_t arrivals; ///< a counter for each group; zero between launches
};

/// Folds tiles. Each lane folds its own items in order. Lane n then goes to column n modulo 16,
/// in order, and the columns fold in halves. `Call` runs the body.
template <int Rank, reducer R, class Call>
  requires requires(const Call& call) { call.load_early(point{}); }
class tile_fold {
public:
  using T = typename R::value_type;
  static constexpr int batch = Call::batch * 2;

  [[gnu::always_inline]] tile_fold(const R* rule, Call call) : rule_(rule), call_(call) {}

  [[gnu::always_inline]] void visit(index lane, point p, index position) {
    T* const sum = sums_.get() + (held == 1 ? 0 : lane);
    *sum = rule_->combine(*sum, rule_->lift(call_.run(p), position));
  }
  [[gnu::always_inline]] void load_early(point p) const { call_.load_early(p); }

  /// The result of a run of tiles on one CPU thread, when the order does not matter.
  [[gnu::always_inline]] T any_order(tiling cut, range tiles)
    requires R::exact
  {
    *sums_.get() = rule_->identity();
    walk_runs<Rank, false>(this, cut.indices, cut.positions<Rank>(tiles), 0);
    return *sums_.get();
  }

  /// The result of tile `t`, for the team's first thread.
  [[gnu::always_inline]] T fold(tiling cut, index t) {
    const int lanes = cut.lanes();
    for (int n = 0; n < (held == 1 ? 1 : lanes); ++n) sums_.get()[n] = rule_->identity();
    walk_tile<Rank, (held > 1)>(this, cut, t);
    if constexpr (team::width == 1 && R::exact) return *sums_.get();

    T* const column = column_.get();
    for (int c = team::thread(); c < columns; c += team::width) column[c] = rule_->identity();
    for (int first = 0; first < lanes; first += exposed) {
      const T* const lane = expose(first);
      const int count = lesser(lanes - first, exposed);
      if (count == exposed) // the usual case, with bounds that the compiler can see
        gather(lane, exposed, columns);
      else if (count >= columns)
        gather(lane, count, columns);
      else
        gather(lane, count, count);
      team::sync();
    }
    if (team::thread() != 0) return rule_->identity();
    return halves<columns>(column);
  }

  /// Folds tile `t` on a device and stores the result. The last team to finish in a group of tiles
  /// combines the group, as the host's tree would.
  [[gnu::always_inline]] void fold_and_store(tiling cut, index t, result_layout order,
                                             fold_memory to) {
    const T value = fold(cut, t);
    T* const result = team::pointer<T>(to.results) + order.place(t);
    const bool first = team::thread() == 0;
    if (!order.grouped.contains(t)) {
      if (first) *result = value;
      team::sync();
      return;
    }
    const index member = t - order.grouped.begin;
    T* const group = team::pointer<T>(to.partials) + (member & -group_size);
    if (first) {
      group[member % group_size] = value;
      *last_.get() = arrive(team::pointer<int>(to.arrivals) + (member / group_size));
    }
    team::sync();
    if (!*last_.get()) return;
    for (int gap = 1; gap < group_size; gap *= 2) {
      for (int n = 2 * gap * team::thread(); n < group_size; n += 2 * gap * team::width)
        group[n] = rule_->combine(group[n], group[n + gap]);
      team::sync();
    }
    if (first) *result = *group;
  }

private:
  static constexpr int columns = 16;
  /// Lanes that one thread holds.
  static constexpr int held = R::exact ? 1 : lane_count / team::width;
  /// Lanes that the team can read at once: large results pass through shared memory in rounds.
  static constexpr int exposed =
      team::width == 1 ? lane_count
                       : static_cast<int>(lesser<index>(
                             floor_power_of_two(largest_result * columns / sizeof(T)), lane_count));

  [[gnu::always_inline]] const T* expose([[maybe_unused]] int first) {
    if constexpr (team::width == 1) {
      return sums_.get();
    } else {
      const int n = team::thread() - first;
      if (n >= 0 && n < exposed) window_.get()[n] = *sums_.get();
      team::sync();
      return window_.get();
    }
  }

  /// Adds `count` lanes to `across` columns.
  [[gnu::always_inline]] void gather(const T* lane, int count, int across) {
    T* const column = column_.get();
    if constexpr (team::width == 1) {
      for (int row = 0; row < count; row += columns)
        for (int c = 0; c < across; ++c) column[c] = rule_->combine(column[c], lane[row + c]);
    } else if (const int c = team::thread(); c < across) {
      T sum = column[c];
      for (int row = 0; row < count; row += columns) sum = rule_->combine(T(sum), lane[row + c]);
      column[c] = sum;
    }
  }

  template <int Count>
  [[gnu::always_inline]] T halves(T* column) const {
    if constexpr (Count == 1) {
      return *column;
    } else {
      for (int c = 0; c < Count / 2; ++c)
        column[c] = rule_->combine(column[c], column[c + (Count / 2)]);
      return halves<Count / 2>(column);
    }
  }

  /// True for the last of a group to arrive, which then sees what the others stored.
  [[gnu::always_inline]] static bool arrive(int* counter) {
#pragma omp flush
    if (__atomic_fetch_add(counter, 1, __ATOMIC_RELAXED) != group_size - 1) return false;
#pragma omp flush
    *counter = 0;
    return true;
  }

  struct window_tag;
  struct column_tag;

  const R* rule_;
  Call call_;
  storage<T, held> sums_;
  team::shared<window_tag, T, team::width == 1 ? 1 : exposed> window_;
  team::shared<column_tag, T, columns> column_;
  team::shared<tile_fold, bool, 1> last_;
};

} // namespace ompsplit::detail
