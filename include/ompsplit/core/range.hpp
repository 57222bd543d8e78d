// Indices and half-open runs of them.
#pragma once

#if __cplusplus < 202002L
#error "ompsplit needs C++20: add -std=c++20"
#endif

#include <concepts>
#include <cstdint>
#include <limits>

namespace ompsplit {

/// A global loop index.
using index = std::int64_t;

namespace detail {

/// The largest magnitude of an index or a count. Sums of two of them cannot overflow.
inline constexpr index index_limit = (index{1} << 62) - 1;

/// Saturates rather than wraps, so that validation sees an oversized value as oversized.
template <std::integral I>
constexpr index to_index(I value) {
  constexpr index most = std::numeric_limits<index>::max();
  if constexpr (std::numeric_limits<I>::digits > std::numeric_limits<index>::digits)
    if (value > static_cast<I>(most)) return most;
  return static_cast<index>(value);
}

// These three take values: a reference makes Clang's GPU code move the argument off the stack.
template <std::totally_ordered T>
constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <std::totally_ordered T>
constexpr T greater(T a, T b) {
  return a < b ? b : a;
}
template <std::totally_ordered T>
constexpr T within(T value, T low, T high) {
  return lesser(greater(value, low), high);
}

/// Quotients by a positive divisor, rounded down and up for either sign of `a`.
constexpr index floor_div(index a, index b) { return (a / b) - (a % b < 0 ? 1 : 0); }
constexpr index ceil_div(index a, index b) { return (a / b) + (a % b > 0 ? 1 : 0); }

} // namespace detail

/// The indices from `begin` up to, but not including, `end`.
struct range {
  index begin = 0;
  index end = 0;

  constexpr range() = default;
  template <std::integral B, std::integral E>
  constexpr range(B first, E last) : begin(detail::to_index(first)), end(detail::to_index(last)) {}

  [[nodiscard]] constexpr index size() const { return end - begin; }
  [[nodiscard]] constexpr bool empty() const { return end <= begin; }
  [[nodiscard]] constexpr bool contains(index i) const { return begin <= i && i < end; }
  friend constexpr bool operator==(range, range) = default;
};

namespace detail {

/// The common part; of size 0 if there is none.
constexpr range intersect(range a, range b) {
  const index begin = greater(a.begin, b.begin);
  return {begin, greater(begin, lesser(a.end, b.end))};
}

/// The smallest range that holds both.
constexpr range hull(range a, range b) {
  if (a.empty()) return b;
  return b.empty() ? a : range{lesser(a.begin, b.begin), greater(a.end, b.end)};
}

constexpr bool covers(range outer, range inner) {
  return inner.empty() || (outer.begin <= inner.begin && inner.end <= outer.end);
}

constexpr range shifted(range r, index by) { return {r.begin + by, r.end + by}; }

} // namespace detail
} // namespace ompsplit
