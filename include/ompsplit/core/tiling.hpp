// Cuts the indices of a call into tiles. The cut fixes the order of every reduction, so it depends
// on the indices alone.
#pragma once

#include <ompsplit/core/range.hpp>
#include <ompsplit/core/space.hpp>

#include <bit>
#include <cstdint>

namespace ompsplit::detail {

/// The interleaved lanes in which a tile is folded; also the threads of a GPU team.
inline constexpr int lane_count = 256;

constexpr index floor_power_of_two(index n) {
  return static_cast<index>(std::bit_floor(static_cast<std::uint64_t>(greater(n, index{1}))));
}

/// A band is a run of rows that starts at a multiple of its own length. It is one tile, or one
/// long row of several tiles. Devices take whole bands.
struct tiling {
  space indices;
  index tile = 1;     ///< the most items in a tile; a power of two
  index band = 1;     ///< rows in a band; a power of two
  index per_band = 1; ///< tiles in a band

  /// Small jobs get at least `fewest` tiles, so that a few costly items still spread over threads.
  /// Tiles outgrow one item a lane only once there are enough of them to fill a large GPU, and
  /// grow long only once they fill it many times over.
  constexpr tiling(const space& s, index fewest) : indices(s) {
    const index count = s.count();
    const index width = greater(s.width(), index{1});
    const auto at_most = [count](index size, index tiles) {
      return lesser(floor_power_of_two(count / tiles), size);
    };
    tile = greater(at_most(lane_count, fewest), greater(at_most(1024, 1024), at_most(32768, 8192)));
    band = floor_power_of_two(tile / width);
    per_band = ceil_div(width, tile);
  }

  /// The tiling of reductions. Changing it changes the last bits of users' results.
  static constexpr tiling for_fold(const space& s) { return {s, 32}; }
  /// Loops have no cost per tile, so they are cut finer.
  static constexpr tiling for_loop(const space& s) { return {s, 1024}; }

  [[nodiscard]] constexpr int lanes() const {
    return static_cast<int>(lesser<index>(tile, lane_count));
  }

  /// The tiles that hold `rows`.
  [[nodiscard]] constexpr range tiles_of(range rows) const {
    if (rows.empty()) return {};
    return {floor_div(rows.begin, band) * per_band, ceil_div(rows.end, band) * per_band};
  }

  /// The tiles that neither end of the rows cuts short.
  [[nodiscard]] constexpr range full_tiles() const {
    return {ceil_div(indices.rows.begin, band) * per_band,
            floor_div(indices.rows.end, band) * per_band};
  }

  /// The rows that `tiles` touch.
  [[nodiscard]] constexpr range rows_of(range tiles) const {
    if (tiles.empty()) return {};
    return intersect(indices.rows, {floor_div(tiles.begin, per_band) * band,
                                    ceil_div(tiles.end, per_band) * band});
  }

  /// The position of lane 0's first item in tile `t`; negative if the indices start after it.
  template <int Rank = 3>
  [[nodiscard]] constexpr index start(index t) const {
    if constexpr (Rank == 1) return (t * tile) - indices.rows.begin;
    const index number = floor_div(t, per_band);
    return (((number * band) - indices.rows.begin) * indices.width()) +
           ((t - (number * per_band)) * tile);
  }

  /// The row-major positions in `tiles`.
  template <int Rank = 3>
  [[nodiscard]] constexpr range positions(range tiles) const {
    const index count = Rank == 1 ? indices.rows.size() : indices.count();
    return intersect({0, count}, {start<Rank>(tiles.begin), start<Rank>(tiles.end)});
  }
};

} // namespace ompsplit::detail
