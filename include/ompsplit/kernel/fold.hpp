// The order of a reduction inside a tile and across a group of tiles, for GPUs and CPUs alike.
#pragma once

#include <ompsplit/core/combine_tree.hpp>
#include <ompsplit/core/range.hpp>
#include <ompsplit/core/tiling.hpp>
#include <ompsplit/kernel/results.hpp>
#include <ompsplit/kernel/team.hpp>
#include <ompsplit/kernel/walk.hpp>

#include <cstddef>

namespace ompsplit::detail {

/// Runs the body at an index.
template <class Call>
concept body_call = requires(const Call& call) { call.load_early(point{}); };

/// Adds the body's values to lanes. With `Held` = 1, all go to this thread's one lane.
template <reducer R, body_call Call, int Held>
struct lane_adder {
  enum : int { batch = Call::fold_batch };

  const R* rule;
  Call call;
  R::value_type* sums;

  [[gnu::always_inline]] lane_adder* cleared(int lanes = Held) {
    for (int n = 0; n < lanes; ++n) sums[n] = rule->identity();
    return this;
  }
  [[gnu::always_inline]] void visit(index lane, point p, index position) const {
    auto* const sum = sums + (Held == 1 ? 0 : lane);
    *sum = rule->combine(*sum, rule->lift(call.run(p), position));
  }
  [[gnu::always_inline]] void load_early(point p) const { call.load_early(p); }
};

/// Folds tiles. Item n of a tile goes to lane n modulo 256, and each lane folds its items in order.
/// Lane n then goes to column n modulo 16, in order, and the columns fold in halves.
template <int Rank, reducer R, body_call Call>
class tile_fold {
public:
  using T = R::value_type;

  [[gnu::always_inline]] tile_fold(const R* rule, Call call) : rule_(rule), call_(call) {}

  /// The result of a run of tiles on one CPU thread, when the order does not matter.
  [[nodiscard, gnu::always_inline]] T any_order(tiling cut, range tiles) const
    requires R::exact
  {
    storage<T, 1> sum;
    walk_runs<Rank, 1>(adder<1>{rule_, call_, sum.get()}.cleared(), cut.indices,
                       cut.positions<Rank>(tiles), 0);
    return *sum.get();
  }

  /// The result of tile `t`, for the team's first thread. If the order does not matter, it can
  /// take in `count` tiles.
  [[gnu::always_inline]] T fold(tiling cut, index t, index count = 1) {
    const range positions = cut.positions<Rank>({t, t + count});
    const int lanes = count > 1 ? lane_count : greater(cut.lanes(), columns);
    if constexpr (team::width != 1)
      return fold_as_team(cut.indices, positions, cut.start<Rank>(t), lanes);
    else if constexpr (R::exact)
      return any_order(cut, {t, t + count});
    else if constexpr (sizeof(T) > 64)
      return fold_large(cut.indices, positions, cut.start<Rank>(t), lanes);
    else
      return fold_alone(cut, positions, cut.start<Rank>(t), lanes);
  }

  /// Folds `tiles` on a device and stores the results. They are all in one group, or in none. The
  /// last team to finish in a group combines it, as the host's tree would.
  [[gnu::always_inline]] void fold_and_store(tiling cut, range tiles, result_layout order,
                                             fold_memory to) {
    const bool first = team::thread() == 0;
    const bool grouped = order.grouped.contains(tiles.begin);
    const index member = tiles.begin - order.grouped.begin;
    T* next = grouped ? team::pointer<T>(to.partials) + member
                      : team::pointer<T>(to.results) + order.place(tiles.begin);
    const index count = R::exact ? tiles.size() : 1;
    OMPSPLIT_KEEP_LOOP
    for (index t = tiles.begin; t < tiles.end; t += count, ++next) {
      const T value = fold(cut, t, count);
      if (first) *next = T(value); // A temporary keeps `value` off the heap.
    }
    OMPSPLIT_KEEP_LOOP
    for (index n = 1; first && n < count; ++n) *next++ = rule_->identity();
    if (!grouped) return;
    if (first)
      *last_.get() = arrive(team::pointer<int>(to.arrivals) + (member / group_size),
                            static_cast<int>(tiles.size()));
    team::sync();
    if (!*last_.get()) return;
    const T* const group = team::pointer<T>(to.partials) + (member & -group_size);
    constexpr int each = group_size / columns;
    for (int c = team::thread(); c < columns; c += team::width)
      column_.get()[c] = pairs<each>(group + (c * each));
    team::sync();
    for (int c = team::thread(); c < 2; c += team::width)
      window_.get()[c] = pairs<columns / 2>(column_.get() + (c * columns / 2));
    team::sync();
    if (first) team::pointer<T>(to.results)[order.place(tiles.begin)] = pairs<2>(window_.get());
    team::sync();
  }

private:
  static constexpr int columns = 16;
  /// Lanes that a GPU team can read at once: large results pass through shared memory in rounds.
  static constexpr int exposed = static_cast<int>(
      lesser<index>(floor_power_of_two(largest_result * columns / sizeof(T)), lane_count));

  template <int Held>
  using adder = lane_adder<R, Call, Held>;

  /// Adds `Count` lanes to their columns.
  template <int Count>
  [[gnu::always_inline]] void gather(T* column, const T* lane) const {
    for (int c = 0; c < Count; ++c) column[c] = rule_->combine(column[c], lane[c]);
  }

  [[nodiscard, gnu::always_inline]] T fold_alone(tiling cut, range positions, index start,
                                                 int lanes) const {
    const space s = cut.indices;
    const point p = s.at<Rank>(positions.begin);
    storage<T, columns> sums;
    adder<columns>{rule_, call_, sums.get()}.cleared();
    const bool straight = positions.size() == cut.tile && left_in_line<Rank>(s, p) >= cut.tile;
    if (straight && cut.tile == lanes) {
      // Each lane has one item, which goes straight on to its column.
      OMPSPLIT_KEEP_LOOP
      for (index first = 0; first < lanes; first += columns)
        for (int c = 0; c < columns; ++c) {
          storage<T, 1> lane;
          adder<1>{rule_, call_, lane.get()}.cleared()->visit(0, along<Rank>(p, first + c),
                                                              start + first + c);
          gather<1>(sums.get() + c, lane.get());
        }
    } else if (straight && cut.tile > lanes && cut.tile <= 1024) {
      // Sixteen lanes at a time stay in registers. The hardware does not foresee that order of
      // reads, so the next tile is fetched meanwhile.
      OMPSPLIT_KEEP_LOOP
      for (int first = 0; first < lanes; first += columns) {
        call_.prefetch(p, cut.tile + (first * (cut.tile / lane_count)), 4 * columns);
        storage<T, columns> lane;
        walk_rounds<Rank, columns>(adder<columns>{rule_, call_, lane.get()}.cleared(),
                                   along<Rank>(p, first), {start + first, positions.end});
        gather<columns>(sums.get(), lane.get());
      }
    } else {
      storage<T, lane_count> lane;
      walk_runs<Rank, lane_count>(adder<lane_count>{rule_, call_, lane.get()}.cleared(lanes), s,
                                  positions, (positions.begin - start) % lane_count);
      for (int first = 0; first < lanes; first += columns)
        gather<columns>(sums.get(), lane.get() + first);
    }
    return halves<1>(sums.get());
  }

  /// Holding every lane of a large result would overflow the 128 KiB stack of GCC's GPU threads.
  [[nodiscard, gnu::always_inline]] T fold_large(space s, range positions, index start,
                                                 int lanes) const {
    storage<T, columns> sums;
    adder<columns>{rule_, call_, sums.get()}.cleared();
    for (int first = 0; first < lanes; first += columns) {
      storage<T, columns> lane;
      adder<columns> to{rule_, call_, lane.get()};
      to.cleared();
      for (index at = start + first; at < positions.end; at += lane_count) {
        const range run = intersect(positions, {at, at + columns});
        walk_runs<Rank, columns>(&to, s, run, run.begin - at);
      }
      gather<columns>(sums.get(), lane.get());
    }
    return halves<1>(sums.get());
  }

  [[gnu::always_inline]] T fold_as_team(space s, range positions, index start, int lanes) {
    const int thread = team::thread();
    storage<T, 1> lane;
    walk_lane<Rank>(adder<1>{rule_, call_, lane.get()}.cleared(), s, positions, start + thread);

    storage<T, 1> sum;
    *sum.get() = rule_->identity();
    for (int first = 0; first < lanes; first += exposed) {
      if (thread >= first && thread < first + exposed) window_.get()[thread - first] = *lane.get();
      team::sync();
      if (thread < columns)
        for (int row = 0; row < lesser(lanes - first, exposed); row += columns)
          gather<1>(sum.get(), window_.get() + row + thread);
      if constexpr (exposed < lane_count) team::sync();
    }
    if (thread < columns) column_.get()[thread] = *sum.get();
    team::sync();
    // One half at a time, or the columns would take more registers than the rest of the kernel.
    OMPSPLIT_KEEP_LOOP
    for (int half = 0; half < (thread == 0 ? 2 : 0); ++half) {
      const T value = halves<2>(column_.get() + half);
      *sum.get() = half == 0 ? T(value) : rule_->combine(*sum.get(), value);
    }
    return *sum.get();
  }

  /// What folding the columns in halves leaves in `*column` once `Left` columns remain.
  template <int Left>
  T halves(const T* column) const {
    if constexpr (Left == columns)
      return *column;
    else
      return rule_->combine(halves<2 * Left>(column), halves<2 * Left>(column + Left));
  }

  /// A complete binary tree over neighbours.
  template <int Count>
  T pairs(const T* values) const {
    if constexpr (Count == 1)
      return *values;
    else
      return rule_->combine(pairs<Count / 2>(values), pairs<Count / 2>(values + (Count / 2)));
  }

  /// True for the last of a group to arrive, which then sees what the others stored.
  [[gnu::always_inline]] static bool arrive(int* counter,
                                            int tiles) { // NOLINT(readability-non-const-parameter)
#pragma omp flush
    if (__atomic_fetch_add(counter, tiles, __ATOMIC_RELAXED) != group_size - tiles) return false;
#pragma omp flush
    *counter = 0;
    return true;
  }

  struct window_tag;
  struct column_tag;

  const R* rule_;
  Call call_;
  team::shared<window_tag, T, team::width == 1 ? 2 : exposed> window_;
  team::shared<column_tag, T, columns> column_;
  team::shared<tile_fold, bool, 1> last_;
};

} // namespace ompsplit::detail
