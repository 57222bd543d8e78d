// The orders in which threads visit indices.
#pragma once

#include <ompsplit/core/range.hpp>
#include <ompsplit/core/space.hpp>
#include <ompsplit/core/tiling.hpp>
#include <ompsplit/kernel/team.hpp>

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

/// One CPU thread visits `positions` in order, in runs that the compiler can vectorise. With
/// `Lanes`, the first is in lane `lane` and a run ends with the last lane.
template <int Rank, bool Lanes, visitor V>
[[gnu::always_inline]] inline void walk_runs(V* to, space s, range positions, index lane) {
  if (positions.empty()) return;
  point p = s.at<Rank>(positions.begin);
  for (index at = positions.begin; at < positions.end;) {
    index run = positions.end - at;
    if constexpr (Rank == 2) run = lesser(run, s.columns.end - p.j);
    if constexpr (Rank == 3) run = lesser(run, s.layers.end - p.k);
    if constexpr (Lanes) run = lesser(run, lane_count - lane);
    for (index n = 0; n < run; ++n) to->visit(Lanes ? lane + n : 0, along<Rank>(p, n), at + n);
    p = advance<Rank>(p, along<Rank>({}, run), s.columns, s.layers);
    at += run;
    lane = (lane + run) % lane_count;
  }
}

/// One GPU thread visits `count` indices, `step` apart. The loops have fixed lengths and no
/// pragma: the compiler unrolls a cheap body, and leaves a costly one its registers.
template <int Rank, visitor V>
[[gnu::always_inline]] inline void walk_steps(V* to, space s, point p, point step, index position,
                                              int count) {
  const int lane = team::thread();
  for (; count >= V::batch; count -= V::batch) {
    point ahead = p;
    for (int n = 0; n < V::batch; ++n) {
      to->load_early(ahead);
      ahead = advance<Rank>(ahead, step, s.columns, s.layers);
    }
    for (int n = 0; n < V::batch; ++n) {
      to->visit(lane, p, position);
      p = advance<Rank>(p, step, s.columns, s.layers);
      position += lane_count;
    }
  }
#ifdef OMPSPLIT_GPU_IMAGE
#pragma nounroll
#endif
  for (; count > 0; --count) {
    to->visit(lane, p, position);
    p = advance<Rank>(p, step, s.columns, s.layers);
    position += lane_count;
  }
}

/// A team visits tile `t`. Item n of the tile is in lane n modulo `lane_count`, and each lane's
/// items come in order.
template <int Rank, bool Lanes, visitor V>
[[gnu::always_inline]] inline void walk_tile(V* to, tiling cut, index t) {
  const range positions = cut.positions<Rank>({t, t + 1});
  const auto lane = static_cast<int>((positions.begin - cut.start<Rank>(t)) & (lane_count - 1));
  if constexpr (team::width == 1) {
    walk_runs<Rank, Lanes>(to, cut.indices, positions, lane);
  } else {
    const int skip = (team::thread() - lane) & (lane_count - 1);
    const int count = (static_cast<int>(positions.size()) - skip + lane_count - 1) / lane_count;
    const space s = cut.indices;
    const space from_zero{s.rank, {}, {0, s.columns.size()}, {0, s.layers.size()}};
    walk_steps<Rank>(to, s, s.at<Rank>(positions.begin + skip), from_zero.at<Rank>(lane_count),
                     positions.begin + skip, count);
  }
}

/// How many teams cover `rows` of `s` when a thread visits `depth` indices.
constexpr index blocks_of(space s, range rows, index depth) {
  return ceil_div(ceil_div(rows.size(), depth) * s.width(), lane_count);
}

/// A GPU team visits one of those blocks, for a loop with no result. In a box, a thread goes down
/// a column, so that a stencil finds its neighbouring rows in registers.
template <int Rank, visitor V>
[[gnu::always_inline]] inline void walk_block(V* to, space s, range rows, index depth,
                                              index block) {
  point p;
  if constexpr (Rank == 1) {
    p.i = rows.begin + (block * depth * lane_count) + team::thread();
  } else {
    p = s.at<Rank>((block * lane_count) + team::thread());
    p.i = rows.begin + ((p.i - s.rows.begin) * depth);
  }
  constexpr index step = Rank == 1 ? lane_count : 1;
  if (depth == V::batch && p.i + ((V::batch - 1) * step) < rows.end) {
    walk_steps<1>(to, s, p, {step, 0, 0}, 0, V::batch);
    return;
  }
  const index end = lesser(rows.end, p.i + (depth * step));
#ifdef OMPSPLIT_GPU_IMAGE
#pragma nounroll
#endif
  for (; p.i < end; p.i += step) to->visit(0, p, 0);
}

} // namespace ompsplit::detail
