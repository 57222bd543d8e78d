// How GPU teams cover the indices of a loop with no result.
#pragma once

#include <ompsplit/core/range.hpp>
#include <ompsplit/core/space.hpp>
#include <ompsplit/core/tiling.hpp>
#include <ompsplit/kernel/team.hpp>
#include <ompsplit/kernel/walk.hpp>

#include <bit>
#include <cstdint>
#include <utility>

namespace ompsplit::detail {

/// Divides numbers below 2^31 with a multiply: a GPU has no instruction for division.
struct divisor {
  std::uint32_t value = 1;
  std::uint32_t factor = 1U << 31U;
  std::uint32_t shift = 31;

  divisor() = default;
  explicit divisor(index by)
      : value(static_cast<std::uint32_t>(greater<index>(by, 1))),
        shift(31 + static_cast<std::uint32_t>(std::bit_width(value - 1))) {
    factor = static_cast<std::uint32_t>(((std::uint64_t{1} << shift) + value - 1) / value);
  }
  [[nodiscard, gnu::always_inline]] std::uint32_t into(std::uint32_t n) const {
    return static_cast<std::uint32_t>((std::uint64_t{n} * factor) >> shift);
  }
};

/// A block is a brick of threads. In a box, each goes down `depth` rows, so that a stencil finds
/// its neighbouring rows in registers and its other neighbours in the cache.
struct block_grid {
  /// Keeps the blocks of one launch countable in 31 bits.
  static constexpr index most_items = index{1} << 34;

  range rows;
  index start; ///< of the last dimension, rounded down so that accesses are aligned
  std::uint32_t count;
  divisor across; ///< blocks along the last dimension
  divisor down;   ///< blocks along the middle one of three
  std::uint8_t depth;
  std::uint8_t across_bits; ///< log2 of a block's threads along the last dimension
  std::uint8_t down_bits;

  static block_grid over(const space& s, range rows, int depth) {
    range last = s.rank == 1 ? rows : s.columns;
    if (s.rank == 3) last = s.layers;
    const index middle = s.rank == 3 ? s.columns.size() : 1;
    if (last.size() >= 128) last.begin &= -32;
    const auto bits = [](index extent, int most) {
      return lesser(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(extent - 1))), most);
    };
    const index row_groups = s.rank == 1 ? 1 : ceil_div(rows.size(), depth);
    // Long lines suit the memory. Short ones waste fewer threads at the end, and share more.
    const int spare = 8 - bits(middle, 3) - bits(row_groups, last.size() >= 2048 ? 1 : 3);
    const int x = bits(greater<index>(last.size(), 1), s.rank == 1 ? 8 : greater(spare, 5));
    const int y = bits(middle, 8 - x);
    const index across = s.rank == 1 ? ceil_div(last.size(), index{lane_count} * depth)
                                     : ceil_div(last.size(), index{1} << x);
    const index down = ceil_div(middle, index{1} << y);
    const index count = across * down * ceil_div(row_groups, lane_count >> (x + y));
    return {rows,
            last.begin,
            static_cast<std::uint32_t>(count),
            divisor(across),
            divisor(down),
            static_cast<std::uint8_t>(depth),
            static_cast<std::uint8_t>(x),
            static_cast<std::uint8_t>(y)};
  }
};

/// The first index of this thread in `block`. It may lie outside the space.
template <int Rank>
[[gnu::always_inline]] inline point corner(space s, block_grid grid, std::uint32_t block) {
  const auto thread = static_cast<std::uint32_t>(team::thread());
  if constexpr (Rank == 1) return {grid.start + (index{block} * grid.depth * lane_count) + thread};
  const std::uint32_t line = grid.across.into(block);
  const index last = grid.start + (index{block - (line * grid.across.value)} << grid.across_bits) +
                     (thread & ((1U << grid.across_bits) - 1));
  const std::uint32_t rest = thread >> grid.across_bits;
  const int rest_bits = 8 - grid.across_bits;
  if constexpr (Rank == 2)
    return {grid.rows.begin + (((index{line} << rest_bits) + rest) * grid.depth), last};
  const std::uint32_t group = grid.down.into(line);
  return {grid.rows.begin +
              (((index{group} << (rest_bits - grid.down_bits)) + (rest >> grid.down_bits)) *
               grid.depth),
          s.columns.begin + (index{line - (group * grid.down.value)} << grid.down_bits) +
              (rest & ((1U << grid.down_bits) - 1)),
          last};
}

template <int Rank>
[[gnu::always_inline]] inline bool in_row(space s, point p) {
  return (Rank < 2 || s.columns.contains(p.j)) && (Rank < 3 || s.layers.contains(p.k));
}

/// A GPU thread visits a whole batch from `p` down. False, with nothing done, near an edge.
template <int Rank, visitor V>
[[gnu::always_inline]] inline bool walk_batch(V* to, space s, block_grid grid, point p) {
  constexpr index step = Rank == 1 ? lane_count : 1;
  // A stencil's batch may load a row beyond each of its ends, so those must be rows of the launch.
  constexpr index margin = V::stencil ? 1 : 0;
  if (V::batch == 1 || grid.depth != V::batch || !in_row<Rank>(s, p) ||
      p.i - margin < grid.rows.begin || p.i + ((V::batch - 1) * step) + margin >= grid.rows.end)
    return false;
  to->anchor_at(p);
  if constexpr (V::unrolled)
    to->template visit_unrolled<step>(p, std::make_integer_sequence<index, V::batch>{});
  else
    walk_steps<1, V::batch>(to, s, p, {step, 0, 0}, 0, V::batch);
  to->anchored = false;
  return true;
}

/// A GPU team visits its blocks. Most have only one, so that one stands outside the loop, whose
/// set-up would cost as much as the batch.
template <int Rank, visitor V>
[[gnu::always_inline]] inline void walk_blocks(V* to, space s, block_grid grid) {
  constexpr index step = Rank == 1 ? lane_count : 1;
  const auto teams = static_cast<std::uint32_t>(team::count());
  auto block = static_cast<std::uint32_t>(team::number());
  if (!V::tallies && walk_batch<Rank>(to, s, grid, corner<Rank>(s, grid, block))) block += teams;
  for (; block < grid.count; block += teams) {
    point p = corner<Rank>(s, grid, block);
    if (!in_row<Rank>(s, p) || (V::tallies && walk_batch<Rank>(to, s, grid, p))) continue;
    const index end = lesser(grid.rows.end, p.i + (grid.depth * step));
    if (Rank == 1 && p.i < grid.rows.begin) p.i += step;
    OMPSPLIT_KEEP_LOOP
    for (; p.i < end; p.i += step) to->visit(0, p, 0);
  }
}

} // namespace ompsplit::detail
