// Where a launch of a reduction leaves its results.
#pragma once

#include <ompsplit/core/range.hpp>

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

/// How the teams of a launch share its tiles.
struct fold_plan {
  std::uintptr_t partials;
  std::uintptr_t arrivals;
  index each; ///< a team takes this many tiles at a time: a power of two, up to a group
};

} // namespace ompsplit::detail
