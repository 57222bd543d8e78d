// The indices of one call, whether they came as a count, a range or a box.
#pragma once

#include <ompsplit/core/box.hpp>
#include <ompsplit/core/error.hpp>
#include <ompsplit/core/range.hpp>
#include <ompsplit/core/text.hpp>

#include <cinttypes>
#include <concepts>
#include <string>

namespace ompsplit::detail {

struct point {
  index i = 0, j = 0, k = 0;
  friend constexpr bool operator==(point, point) = default;
};

/// A box of rank 3; the dimensions beyond `rank` hold the one index 0. Work is cut between rows.
struct space {
  index rank = 1;
  range rows;
  range columns{0, 1};
  range layers{0, 1};

  [[nodiscard]] constexpr index width() const { return columns.size() * layers.size(); }
  [[nodiscard]] constexpr index count() const { return rows.size() * width(); }

  /// The index at a row-major position, counted from 0.
  template <int Rank = 3>
  [[nodiscard]] constexpr point at(index position) const {
    if constexpr (Rank == 1) return {rows.begin + position, 0, 0};
    const index depth = Rank == 2 ? 1 : layers.size();
    const index line = position / depth;
    const index row = line / columns.size();
    return {rows.begin + row, columns.begin + line - (row * columns.size()),
            layers.begin + position - (line * depth)};
  }
};

template <std::integral I>
constexpr space to_space(I count) {
  return {.rows = {0, count}};
}
constexpr space to_space(range indices) { return {.rows = indices}; }
template <std::size_t Rank>
constexpr space to_space(const box<Rank>& indices) {
  space result{.rank = Rank, .rows = {indices.begin[0], indices.end[0]}};
  if constexpr (Rank > 1) result.columns = {indices.begin[1], indices.end[1]};
  if constexpr (Rank > 2) result.layers = {indices.begin[2], indices.end[2]};
  return result;
}

/// A count, an `ompsplit::range` or an `ompsplit::box`.
template <class S>
concept index_space = requires(const S& indices) { detail::to_space(indices); };

template <class S>
inline constexpr int rank_of = 1;
template <std::size_t Rank>
inline constexpr int rank_of<box<Rank>> = Rank;

OMPSPLIT_COLD inline std::string to_text(point p, index rank) {
  if (rank == 1) return format("%" PRId64, p.i);
  if (rank == 2) return format("(%" PRId64 ", %" PRId64 ")", p.i, p.j);
  return format("(%" PRId64 ", %" PRId64 ", %" PRId64 ")", p.i, p.j, p.k);
}

OMPSPLIT_COLD inline std::string to_text(const space& s) {
  return "from " + to_text({s.rows.begin, s.columns.begin, s.layers.begin}, s.rank) + " to " +
         to_text({s.rows.end, s.columns.end, s.layers.end}, s.rank);
}

[[noreturn]] OMPSPLIT_COLD inline void refuse(const space& s, const char* why) {
  throw usage_error(format("ompsplit: the indices %s %s", to_text(s).c_str(), why));
}

/// Throws unless the bounds are in order and no position in `s` can overflow.
inline void validate(const space& s) {
  constexpr const char* too_large =
      "are too large: the limit is 2^62 - 1 (did an unsigned value wrap below zero?)";
  for (const range r : {s.rows, s.columns, s.layers}) {
    if (lesser(r.begin, r.end) < -index_limit || greater(r.begin, r.end) > index_limit)
      refuse(s, too_large);
    if (r.end < r.begin) refuse(s, "are reversed: an end or a count lies below its start");
  }
  index product = greater(s.rows.size(), greater(-s.rows.begin, s.rows.end));
  for (const range r : {s.columns, s.layers})
    if (__builtin_mul_overflow(greater(product, index{1}), r.size(), &product))
      refuse(s, too_large);
  if (product > index_limit) refuse(s, too_large);
}

} // namespace ompsplit::detail
