// The orders in which threads visit indices.
#pragma once

#include <ompsplit/core/range.hpp>
#include <ompsplit/core/space.hpp>
#include <ompsplit/core/tiling.hpp>
#include <ompsplit/kernel/team.hpp>

// Leaves the next loop as it is written, so that the one inside it is what gets unrolled.
#ifdef __clang__
#define OMPSPLIT_KEEP_LOOP _Pragma("clang loop unroll(disable) vectorize(disable)")
#else
#define OMPSPLIT_KEEP_LOOP
#endif

namespace ompsplit::detail {

/// `visit(lane, index, position)` runs the body once; `load_early(index)` announces a visit.
/// `batch` is how many visits a GPU thread should overlap.
template <class V>
concept visitor = requires(V& v, point p) {
  v.visit(0, p, index{});
  v.load_early(p);
  V::batch;
};

/// Moves `p` on by `step`, whose parts each lie within their extents.
template <int Rank>
[[gnu::always_inline]] constexpr point advance(point p, point step, range columns, range layers) {
  p.i += step.i;
  if constexpr (Rank > 2) {
    p.k += step.k;
    if (p.k >= layers.end) {
      p.k -= layers.size();
      ++p.j;
    }
  }
  if constexpr (Rank > 1) {
    p.j += step.j;
    if (p.j >= columns.end) {
      p.j -= columns.size();
      ++p.i;
    }
  }
  return p;
}

/// `n` steps along the last dimension.
template <int Rank>
[[gnu::always_inline]] constexpr point along(point p, index n) {
  return {p.i + (Rank == 1 ? n : 0), p.j + (Rank == 2 ? n : 0), p.k + (Rank == 3 ? n : 0)};
}

/// The indices from `p` to the end of its line in the last dimension.
template <int Rank>
[[gnu::always_inline]] constexpr index left_in_line(space s, point p) {
  if constexpr (Rank == 1) return index_limit;
  return Rank == 2 ? s.columns.end - p.j : s.layers.end - p.k;
}

/// One CPU thread visits `positions` in order, in runs that the compiler can vectorise. They go
/// round `Lanes` lanes, starting in `lane`.
template <int Rank, int Lanes, visitor V>
[[gnu::always_inline]] inline void walk_runs(V* to, space s, range positions, index lane) {
  point p = s.at<Rank>(positions.begin);
  for (index at = positions.begin; at < positions.end;) {
    index run = lesser(positions.end - at, left_in_line<Rank>(s, p));
    if constexpr (Lanes > 1) run = lesser(run, Lanes - lane);
    for (index n = 0; n < run; ++n) to->visit(lane + n, along<Rank>(p, n), at + n);
    p = advance<Rank>(p, along<Rank>({}, run), s.columns, s.layers);
    at += run;
    lane = (lane + run) & (Lanes - 1);
  }
}

/// One CPU thread visits the first `Lanes` lanes of `positions`, which run along one line from `p`.
template <int Rank, int Lanes, visitor V>
[[gnu::always_inline]] inline void walk_rounds(V* to, point p, range positions) {
  OMPSPLIT_KEEP_LOOP
  for (index n = 0; n < positions.size(); n += lane_count)
    for (int lane = 0; lane < Lanes; ++lane)
      to->visit(lane, along<Rank>(p, n + lane), positions.begin + n + lane);
}

/// One GPU thread visits `count` indices, `step` apart. A batch has a fixed length and no pragma:
/// the compiler unrolls a cheap body, and leaves a costly one its registers.
template <int Rank, int Batch, visitor V>
[[gnu::always_inline]] inline void walk_steps(V* to, space s, point p, point step, index position,
                                              int count) {
  OMPSPLIT_KEEP_LOOP
  for (; count >= Batch; count -= Batch) {
    point ahead = p;
    for (int n = 0; Batch > 1 && n < Batch; ++n) {
      to->load_early(ahead);
      ahead = advance<Rank>(ahead, step, s.columns, s.layers);
    }
    for (int n = 0; n < Batch; ++n) {
      to->visit(0, p, position);
      p = advance<Rank>(p, step, s.columns, s.layers);
      position += lane_count;
    }
  }
  // Jobs of millions of items have tiles of four items a thread.
  constexpr int smaller = Batch > 4 ? 4 : 1;
  if constexpr (Batch > 1) walk_steps<Rank, smaller>(to, s, p, step, position, count);
}

/// The positions of one lane, which are `lane_count` apart.
struct lane_run {
  index first;
  int count;
};

/// This GPU thread's lane in `tiles`.
template <int Rank>
[[gnu::always_inline]] inline lane_run lane_in(tiling cut, range tiles) {
  const range positions = cut.positions<Rank>(tiles);
  const int skip =
      static_cast<int>(cut.start<Rank>(tiles.begin) + team::thread() - positions.begin) &
      (lane_count - 1);
  return {positions.begin + skip,
          (static_cast<int>(positions.size()) - skip + lane_count - 1) / lane_count};
}

template <int Rank, visitor V>
[[gnu::always_inline]] inline void walk_lane(V* to, space s, lane_run lane) {
  const space from_zero{s.rank, {}, {0, s.columns.size()}, {0, s.layers.size()}};
  walk_steps<Rank, V::batch>(to, s, s.at<Rank>(lane.first), from_zero.at<Rank>(lane_count),
                             lane.first, lane.count);
}

/// Visits the whole batches of a lane of `rows` if those fit in 32 bits, and returns the rest. A
/// GPU steps and converts such indices faster, which shows in a body that computes from them alone.
template <visitor V>
[[gnu::always_inline]] inline lane_run walk_small_indices(V* to, range rows, lane_run lane) {
  constexpr index limit = (index{1} << 31) - lane_count;
  if (rows.begin < -limit || rows.end >= limit) return lane;
  auto i = static_cast<int>(rows.begin + lane.first);
  int count = lane.count;
  OMPSPLIT_KEEP_LOOP
  for (; count >= V::batch; count -= V::batch)
    for (int n = 0; n < V::batch; ++n, i += lane_count) to->visit(0, {i}, i - rows.begin);
  return {i - rows.begin, count};
}

} // namespace ompsplit::detail
