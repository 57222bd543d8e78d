// How a launch of a reduction shares out its tiles, and where it leaves their results.
#pragma once

#include <ompsplit/core/range.hpp>
#include <ompsplit/core/tiling.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>

namespace ompsplit::detail {

/// The largest result: 32 of them must fit in a GPU team's shared memory.
inline constexpr std::size_t largest_result = 1024;

/// How many results a team can hold at once, up to `most`.
constexpr int results_held(std::size_t result_size, int most) {
  return static_cast<int>(lesser<index>(
      floor_power_of_two(static_cast<index>(16 * largest_result / result_size)), most));
}

/// The tiles that a device combines itself when a launch has many.
constexpr int group_size(std::size_t result_size) { return results_held(result_size, 64); }

/// Up to this many results cost less to send to the host than to combine on the device.
constexpr index most_direct(std::size_t result_size) {
  return within<index>(16384 / static_cast<index>(result_size), 128, 2048);
}

/// Addresses that a device's kernel writes.
struct fold_memory {
  std::uintptr_t results;  ///< as `fold_plan` says
  std::uintptr_t partials; ///< one for each span
  std::uintptr_t arrivals; ///< a counter for each group; zero between launches
};

/// A launch's tiles are single ones, then whole groups, then single ones, and it leaves a result
/// for each of these in that order. A team folds a single tile, or a span: an equal part of a
/// group. Spans and groups start at multiples of their lengths, so they are nodes of the combine
/// tree.
struct fold_plan {
  index spans;
  int head;               ///< the single tiles at the start
  std::uint8_t span_bits; ///< log2 of a span's tiles
  std::uint8_t team_bits; ///< log2 of a group's spans

  /// A span has at most `longest` tiles. There are groups if more than `direct` teams would report.
  static fold_plan over(const tiling& cut, range tiles, index longest, index direct,
                        index group_tiles) {
    // Finishing a span takes as long as folding a short tile, but the teams must fill a GPU.
    const index span = floor_power_of_two(lesser(longest, tiles.size() / 384));
    const index group = tiles.size() / span <= direct ? span : group_tiles;
    const range full = intersect(tiles, cut.full_tiles());
    const index begin = lesser((full.begin + group - 1) & -group, tiles.end);
    const auto bits = [](index n) {
      return static_cast<std::uint8_t>(std::countr_zero(static_cast<std::uint64_t>(n)));
    };
    return {greater<index>((full.end & -group) - begin, 0) / span,
            static_cast<int>(begin - tiles.begin), bits(span), bits(group / span)};
  }

  [[nodiscard]] constexpr index group() const { return index{1} << (span_bits + team_bits); }
  [[nodiscard]] constexpr range grouped(range tiles) const {
    return {tiles.begin + head, tiles.begin + head + (spans << span_bits)};
  }
  [[nodiscard]] constexpr index teams(range tiles) const {
    return tiles.size() - (spans << span_bits) + spans;
  }
  [[nodiscard]] constexpr index results(range tiles) const {
    return teams(tiles) - spans + (spans >> team_bits);
  }
};

/// What a kernel needs besides the plan.
struct fold_launch : fold_plan {
  index first_team;
  std::uintptr_t partials;
  std::uintptr_t arrivals;
};

} // namespace ompsplit::detail
