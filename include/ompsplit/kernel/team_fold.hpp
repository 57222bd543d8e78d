// How a GPU team folds tiles, with a thread for each lane.
#pragma once

#include <ompsplit/core/combine_tree.hpp>
#include <ompsplit/core/range.hpp>
#include <ompsplit/core/tiling.hpp>
#include <ompsplit/kernel/fold.hpp>
#include <ompsplit/kernel/results.hpp>
#include <ompsplit/kernel/team.hpp>
#include <ompsplit/kernel/walk.hpp>

namespace ompsplit::detail {

template <int Rank, reducer R, body_call Call>
class team_fold {
public:
  using T = R::value_type;

  /// The most tiles in a span. Unless the order is free, all their lanes pass through shared
  /// memory. Sparse rows lose by spans: the teams at work then share less in the cache.
  static constexpr int longest_span() {
    if (Call::segmented) return 1;
    if (R::exact) return 16;
    return within(static_cast<int>(floor_power_of_two(64 / sizeof(T))), 1, sizeof(T) > 4 ? 4 : 8);
  }

  static constexpr unsigned shared_bytes() {
    return sizeof(T) * (exposed + column_count) * abreast;
  }

  [[gnu::always_inline]] team_fold(const R* rule, Call call) : rule_(rule), call_(call) {}

  /// Folds `tiles` tiles from `t`. Returns how many results it left in `values()`: one for each
  /// tile, or one in all if the order does not matter. Thread n wrote result n.
  [[gnu::always_inline]] int fold_span(tiling cut, index t, int tiles) {
    const int count = abreast == 1 ? 1 : tiles;
    const int each = R::exact ? tiles : 1;
    const int depth = static_cast<int>(cut.tile) / lane_count;
    storage<T, 1> lane;
    if (Rank == 1 && Call::row_bytes != 0 && count > 1 && depth <= 8 && count * depth >= span_batch)
      walk_short_tiles(lane.get(), cut, t, count, depth);
    else
      walk_tiles(lane.get(), cut, t, count, each);
    fold_lanes(lane.get(), count, each > 1 ? lane_count : lanes_of(cut));
    return count;
  }

  /// Shared room for a group's results.
  [[gnu::always_inline]] T* values() { return window_.get(); }

private:
  /// Lanes that the team can read at once: large results pass through shared memory in rounds.
  static constexpr int exposed = results_held(sizeof(T), lane_count);
  /// Tiles that it folds side by side.
  static constexpr int abreast = R::exact ? 1 : longest_span();
  static constexpr int span_batch = lesser<int>(Call::fold_batch, 8);

  using adder = lane_adder<R, Call, 1>;

  /// Puts this thread's lane of `count` runs of `each` tiles in the window. A large result stays in
  /// `lane` until its round.
  [[gnu::always_inline]] void walk_tiles(T* lane, tiling cut, index t, int count, int each) {
    lane_run run = lane_in<Rank>(cut, {t, t + each});
    OMPSPLIT_KEEP_LOOP
    for (int n = 0;;) {
      adder to{rule_, call_, lane};
      to.cleared();
      lane_run rest{run.first, run.count};
      if constexpr (Rank == 1 && Call::row_bytes == 0)
        rest = walk_small_indices(to.self(), cut.indices.rows, run);
      walk_lane<Rank>(to.self(), cut.indices, rest);
      if constexpr (exposed == lane_count) window_.get()[(n * lane_count) + team::thread()] = *lane;
      if (++n == count) break;
      run = Rank == 1 ? lane_run{run.first + cut.tile, run.count}
                      : lane_in<Rank>(cut, {t + n, t + n + 1});
    }
  }

  /// The same for full tiles of only `depth` items a lane. The memory would idle between them, so a
  /// batch runs on from one tile to the next.
  [[gnu::always_inline]] void walk_short_tiles(T* lane, tiling cut, index t, int count, int depth) {
    adder to{rule_, call_, lane};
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
        window_.get()[slot] = *lane;
      }
    }
  }

  /// Folds the lanes of `count` tiles side by side.
  [[gnu::always_inline]] void fold_lanes(const T* lane, int count, int lanes) {
    const int thread = team::thread();
    const T* const own =
        window_.get() + (thread / column_count * lane_count) + (thread % column_count);
    storage<T, 1> sum;
    *sum.get() = rule_->identity();
    for (int first = 0; first < (exposed == lane_count ? 1 : lanes); first += exposed) {
      if constexpr (exposed < lane_count)
        if (thread >= first && thread < first + exposed) window_.get()[thread - first] = *lane;
      team::sync();
      if (thread < count * column_count)
#pragma GCC unroll 4
        for (int row = 0; row < lesser(lanes - first, exposed); row += column_count)
          gather<1>(rule_, sum.get(), own + row);
      if constexpr (exposed < lane_count) team::sync();
    }
    if (thread < count * column_count) column_.get()[thread] = *sum.get();
    team::sync();
    if (thread >= count) return;
    // One half at a time, or the columns would take more registers than the rest of the kernel.
    OMPSPLIT_KEEP_LOOP
    for (int half = 0; half < 2; ++half) {
      const T value = halves<2>(rule_, column_.get() + (thread * column_count) + half);
      *sum.get() = half == 0 ? T(value) : rule_->combine(*sum.get(), value);
    }
    window_.get()[thread] = *sum.get();
  }

  struct window_tag;
  struct column_tag;

  const R* rule_;
  Call call_;
  team::shared<window_tag, T, exposed * abreast> window_;
  team::shared<column_tag, T, column_count * abreast> column_;
};

} // namespace ompsplit::detail
