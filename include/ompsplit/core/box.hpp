// Rectangular sets of indices.
#pragma once

#include <ompsplit/core/range.hpp>

#include <array>
#include <concepts>
#include <cstddef>

namespace ompsplit {
namespace detail {

/// Any integer, so that one braced list can mix `1` with `size() - 1`.
struct any_index {
  index value;
  template <std::integral I>
  constexpr any_index(I given) : value(to_index(given)) {} // NOLINT(*-explicit-*)
};

// Only a built-in array lets the length of a braced list be deduced.
template <std::size_t N>
using index_list = any_index[N];

} // namespace detail

/// The indices from the corner `begin` up to, but not including, the corner `end`.
template <std::size_t Rank>
  requires(Rank >= 1 && Rank <= 3)
struct box {
  std::array<index, Rank> begin{};
  std::array<index, Rank> end{};

  constexpr box() = default;
  constexpr box(const detail::index_list<Rank>& first, const detail::index_list<Rank>& last) {
    for (std::size_t d = 0; d < Rank; ++d) {
      begin[d] = first[d].value;
      end[d] = last[d].value;
    }
  }
  friend constexpr bool operator==(const box&, const box&) = default;
};

} // namespace ompsplit
