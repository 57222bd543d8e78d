// The order of a reduction inside a tile, for GPUs and CPUs alike.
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
    // A lane's positions only rise, which spares some rules a comparison.
    if constexpr (requires { &R::append; })
      *sum = R::append(*sum, rule->lift(call.run(p), position));
    else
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

  /// The most tiles in a span. Unless the order is free, all their lanes pass through shared
  /// memory. Sparse rows lose by spans: the teams at work then share less in the cache.
  static constexpr int longest_span() {
    if (Call::segmented) return 1;
    if (R::exact) return 16;
    return within(static_cast<int>(floor_power_of_two(64 / sizeof(T))), 1, sizeof(T) > 4 ? 4 : 8);
  }

  [[gnu::always_inline]] tile_fold(const R* rule, Call call) : rule_(rule), call_(call) {}

  /// The result of a run of tiles on one CPU thread, when the order does not matter.
  [[nodiscard, gnu::always_inline]] T any_order(tiling cut, range tiles) const
    requires R::exact
  {
    const range positions = cut.positions<Rank>(tiles);
    storage<T, 1> sum;
    adder<1> to{rule_, call_, sum.get()};
    to.cleared();
    if constexpr (requires { typename R::short_run; }) {
      using S = R::short_run;
      const S part_rule;
      for (index at = positions.begin; at < positions.end; at += S::longest) {
        typename S::value_type part;
        walk_runs<Rank, 1>(lane_adder<S, Call, 1>{&part_rule, call_, &part}.cleared(), cut.indices,
                           intersect(positions, {at, at + S::longest}), 0);
        *sum.get() = rule_->combine(*sum.get(), S::total(part));
      }
    } else {
      walk_runs<Rank, 1>(&to, cut.indices, positions, 0);
    }
    return *sum.get();
  }

  /// The result of tile `t` on one CPU thread.
  [[nodiscard, gnu::always_inline]] T fold(tiling cut, index t) const {
    storage<T, columns> sums;
    adder<columns>{rule_, call_, sums.get()}.cleared();
    const range positions = cut.positions<Rank>({t, t + 1});
    if constexpr (sizeof(T) > 64)
      fill_by_rows(sums.get(), cut, positions, cut.start<Rank>(t));
    else
      fill(sums.get(), cut, positions, cut.start<Rank>(t));
    return halves<1>(sums.get());
  }

  /// Folds `count` tiles from `t` on a device. Returns how many results it left in `values()`: one
  /// for each tile, or one in all if the order does not matter. Thread n wrote result n.
  [[gnu::always_inline]] int fold_span(tiling cut, index t, int count) {
    const int results = R::exact || longest_span() == 1 ? 1 : count;
    if constexpr (team::width != 1)
      fold_as_team(cut, t, results, R::exact ? count : 1);
    else if constexpr (R::exact)
      *values() = any_order(cut, {t, t + count});
    else
      for (int n = 0; n < results; ++n) values()[n] = fold(cut, t + n);
    return results;
  }

  /// The team's room for a group's results.
  [[gnu::always_inline]] T* values() { return window_.get(); }

private:
  static constexpr int columns = 16;
  /// Lanes or columns that a CPU thread keeps in its vector registers.
  static constexpr int in_registers =
      static_cast<int>(lesser<index>(floor_power_of_two(128 / sizeof(T)), columns));
  /// Lanes that a GPU team can read at once: large results pass through shared memory in rounds.
  static constexpr int exposed = results_held(sizeof(T), lane_count);
  /// Tiles that it folds side by side.
  static constexpr int abreast = R::exact ? 1 : longest_span();
  static constexpr int span_batch = lesser<int>(Call::fold_batch, 8);

  template <int Held>
  using adder = lane_adder<R, Call, Held>;

  /// Adds `Count` lanes to their columns.
  template <int Count>
  [[gnu::always_inline]] void gather(T* column, const T* lane) const {
    for (int c = 0; c < Count; ++c) column[c] = rule_->combine(column[c], lane[c]);
  }

  /// The lanes of a tile that can hold items, in whole rows of columns.
  [[gnu::always_inline]] static int lanes_of(tiling cut) { return greater(cut.lanes(), columns); }

  /// One CPU thread adds a tile's lanes to the columns `sums`.
  [[gnu::always_inline]] void fill(T* sums, tiling cut, range positions, index start) const {
    const space s = cut.indices;
    const point p = s.at<Rank>(positions.begin);
    const int lanes = lanes_of(cut);
    const bool straight = positions.size() == cut.tile && left_in_line<Rank>(s, p) >= cut.tile;
    if (straight && cut.tile == lanes) {
      // Each lane has one item, which goes straight on to its column.
      OMPSPLIT_KEEP_LOOP
      for (index left = 0; left < columns; left += in_registers) {
        storage<T, in_registers> column;
        adder<in_registers>{rule_, call_, column.get()}.cleared();
        OMPSPLIT_KEEP_LOOP
        for (index first = left; first < lanes; first += columns)
          for (int c = 0; c < in_registers; ++c) {
            storage<T, 1> lane;
            adder<1>{rule_, call_, lane.get()}.cleared()->visit(0, along<Rank>(p, first + c),
                                                                start + first + c);
            gather<1>(column.get() + c, lane.get());
          }
        for (int c = 0; c < in_registers; ++c) sums[left + c] = column.get()[c];
      }
    } else if (straight && cut.tile > lanes && cut.tile <= 1024) {
      // The hardware does not foresee this order of reads, so the next tile is fetched meanwhile.
      OMPSPLIT_KEEP_LOOP
      for (int first = 0; first < lanes; first += in_registers) {
        call_.prefetch(p, cut.tile + (first * (cut.tile / lane_count)), 4 * in_registers);
        storage<T, in_registers> lane;
        walk_rounds<Rank, in_registers>(adder<in_registers>{rule_, call_, lane.get()}.cleared(),
                                        along<Rank>(p, first), {start + first, positions.end});
        gather<in_registers>(sums + (in_registers == columns ? 0 : first % columns), lane.get());
      }
    } else {
      storage<T, lane_count> lane;
      walk_runs<Rank, lane_count>(adder<lane_count>{rule_, call_, lane.get()}.cleared(lanes), s,
                                  positions, (positions.begin - start) % lane_count);
      for (int first = 0; first < lanes; first += columns)
        gather<columns>(sums, lane.get() + first);
    }
  }

  /// `fill` for large results, all of whose lanes would overflow the stack of GCC's GPU threads.
  [[gnu::always_inline]] void fill_by_rows(T* sums, tiling cut, range positions,
                                           index start) const {
    for (int first = 0; first < lanes_of(cut); first += columns) {
      storage<T, columns> lane;
      adder<columns> to{rule_, call_, lane.get()};
      to.cleared();
      for (index at = start + first; at < positions.end; at += lane_count) {
        const range run = intersect(positions, {at, at + columns});
        walk_runs<Rank, columns>(&to, cut.indices, run, run.begin - at);
      }
      gather<columns>(sums, lane.get());
    }
  }

  /// Folds `count` runs of `each` tiles from `t`.
  [[gnu::always_inline]] void fold_as_team(tiling cut, index t, int count, int each) {
    const int thread = team::thread();
    storage<T, 1> lane;
    if (const int depth = static_cast<int>(cut.tile) / lane_count;
        Rank == 1 && Call::row_bytes != 0 && count > 1 && depth <= 8 &&
        count * depth >= span_batch) {
      walk_short_tiles(cut, t, count, depth);
    } else {
      lane_run run = lane_in<Rank>(cut, {t, t + each});
      OMPSPLIT_KEEP_LOOP
      for (int n = 0;;) {
        walk_lane<Rank>(adder<1>{rule_, call_, lane.get()}.cleared(), cut.indices, run);
        if constexpr (exposed == lane_count) window_.get()[(n * lane_count) + thread] = *lane.get();
        if (++n == count) break;
        run = Rank == 1 ? lane_run{run.first + cut.tile, run.count}
                        : lane_in<Rank>(cut, {t + n, t + n + 1});
      }
    }

    const int lanes = each > 1 ? lane_count : lanes_of(cut);
    const T* const own = window_.get() + (thread / columns * lane_count) + (thread % columns);
    storage<T, 1> sum;
    *sum.get() = rule_->identity();
    for (int first = 0; first < (exposed == lane_count ? 1 : lanes); first += exposed) {
      if constexpr (exposed < lane_count)
        if (thread >= first && thread < first + exposed)
          window_.get()[thread - first] = *lane.get();
      team::sync();
      if (thread < count * columns)
#pragma GCC unroll 4
        for (int row = 0; row < lesser(lanes - first, exposed); row += columns)
          gather<1>(sum.get(), own + row);
      if constexpr (exposed < lane_count) team::sync();
    }
    if (thread < count * columns) column_.get()[thread] = *sum.get();
    team::sync();
    if (thread >= count) return;
    // One half at a time, or the columns would take more registers than the rest of the kernel.
    OMPSPLIT_KEEP_LOOP
    for (int half = 0; half < 2; ++half) {
      const T value = halves<2>(column_.get() + (thread * columns) + half);
      *sum.get() = half == 0 ? T(value) : rule_->combine(*sum.get(), value);
    }
    window_.get()[thread] = *sum.get();
  }

  /// Puts this thread's lane of `count` full tiles in the window. With only `depth` loads from
  /// each, the memory would idle, so a batch runs on from one tile to the next.
  [[gnu::always_inline]] void walk_short_tiles(tiling cut, index t, int count, int depth) {
    storage<T, 1> lane;
    adder<1> to{rule_, call_, lane.get()};
    to.cleared();
    int slot = team::thread() - lane_count;
    index i = (t * cut.tile) + team::thread();
    OMPSPLIT_KEEP_LOOP
    for (int done = 0; done < count * depth; done += span_batch) {
      for (index n = 0; n < span_batch; ++n) to.load_early({i + (n * lane_count)});
      for (int n = 0; n < span_batch; ++n, i += lane_count) {
        if (n == 0 ? (done & (depth - 1)) == 0 : depth <= (n & -n)) { // a tile starts
          to.cleared();
          slot += lane_count;
        }
        to.visit(0, {i}, i - cut.indices.rows.begin);
        window_.get()[slot] = *lane.get();
      }
    }
  }

  /// What folding the columns in halves leaves in `*column` once `Left` columns remain.
  template <int Left>
  T halves(const T* column) const {
    if constexpr (Left == columns)
      return *column;
    else
      return rule_->combine(halves<2 * Left>(column), halves<2 * Left>(column + Left));
  }

  struct window_tag;
  struct column_tag;

  const R* rule_;
  Call call_;
  team::shared<window_tag, T, team::width == 1 ? group_size(sizeof(T)) : exposed * abreast> window_;
  team::shared<column_tag, T, team::width == 1 ? 1 : columns * abreast> column_;
};

} // namespace ompsplit::detail
