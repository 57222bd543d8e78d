// What one lane is to do in a round of a call, and what came of it.
#pragma once

#include <ompsplit/core/range.hpp>
#include <ompsplit/data/moves.hpp>

#include <array>
#include <cstddef>

namespace ompsplit::detail {

struct part {
  range tiles{};   ///< with a shared cursor, all that it might be dealt
  int workers = 0; ///< 0 if it sits out
  double rate = 0; ///< tiles a second for each worker, if known
  std::size_t piece_bytes = 0;

  /// Tiles at either end that wait for `halo`. An extra worker runs them beside the interior.
  std::array<range, 2> edges{};
  move_list halo{};

  index tiles_done = 0;
  index chunks = 0;
  double busy = 0;     ///< summed over its workers
  double finished = 0; ///< seconds from the round's start
  enum class failure : unsigned char { none, memory, transfer } failed = failure::none;

  [[nodiscard]] bool has_edges() const { return !edges[0].empty() || !edges[1].empty(); }
  [[nodiscard]] range interior() const {
    return {tiles.begin + edges[0].size(), tiles.end - edges[1].size()};
  }
};

} // namespace ompsplit::detail
