// The least and greatest values, and where they are.
#pragma once

#include <ompsplit/algorithm/invoke.hpp>

#include <array>
#include <cstddef>
#include <limits>
#include <type_traits>

namespace ompsplit {

/// `at` is an index, or an array of them under a box; -1 if there were no indices.
template <class T, class At = index>
struct located {
  T value;
  At at;
  friend constexpr bool operator==(const located&, const located&) = default;
};

namespace detail {

template <class T>
concept ordered_number = std::is_arithmetic_v<T>;

/// The value that every other beats.
template <ordered_number T, bool Least>
constexpr T worst = [] {
  using limits = std::numeric_limits<T>;
  if constexpr (limits::has_infinity) return Least ? limits::infinity() : -limits::infinity();
  return Least ? limits::max() : limits::lowest();
}();

/// Keeps the best value and its row-major position. A NaN wins, and ties go to the first.
template <ordered_number T, bool Least>
struct location_rule {
  using value_type = located<T>;
  static constexpr bool exact = true;

  [[nodiscard, gnu::always_inline]] static value_type identity() {
    return {worst<T, Least>, index_limit};
  }
  [[nodiscard, gnu::always_inline]] static value_type lift(T value, index position) {
    return {value, position};
  }

  /// `combine`, for a `b` that comes later and so loses a tie.
  [[nodiscard, gnu::always_inline]] static value_type append(value_type a, value_type b) {
    // Most values lose outright, and on a CPU this is all that they cost.
    if (team::width == 1 && (Least ? a.value < b.value : b.value < a.value)) [[likely]]
      return a;
    const bool beaten = Least ? a.value <= b.value : b.value <= a.value;
    const bool wins = a.at == index_limit || (!beaten && a.value == a.value); // not after a NaN
    return {wins ? b.value : a.value, wins ? b.at : a.at};
  }

  [[nodiscard, gnu::always_inline]] static value_type combine(value_type a, value_type b) {
    // With no branches, which would hold up a GPU's loads.
    const bool a_nan = a.value != a.value;
    const bool b_nan = b.value != b.value;
    const bool better = (Least ? b.value < a.value : a.value < b.value) | (b_nan & !a_nan);
    const bool level = (a.value == b.value) | (a_nan & b_nan);
    const bool wins = better | (level & (b.at < a.at));
    return {wins ? b.value : a.value, wins ? b.at : a.at};
  }
};

/// Equal integers are the same, so they need no position.
template <std::integral T, bool Least>
struct extreme_rule {
  using value_type = T;
  static constexpr bool exact = true;

  [[nodiscard, gnu::always_inline]] static T identity() { return worst<T, Least>; }
  [[nodiscard, gnu::always_inline]] static T lift(T value, index /*position*/) { return value; }
  [[nodiscard, gnu::always_inline]] static T combine(T a, T b) {
    return Least ? lesser(a, b) : greater(a, b);
  }
};

template <bool Least, bool Locate, executor Where, index_space Indices, class... Argument>
auto extreme(Where& where, const Indices& indices, const Argument&... arguments) {
  using T = signature<Indices, Argument...>::result;
  static_assert(ordered_number<T>, "ompsplit: min and max need a body that returns a real number; "
                                   "use os::reduce for other types");
  if constexpr (!Locate && std::is_integral_v<T>) {
    return detail::invoke(where, indices, extreme_rule<T, Least>{}, arguments...);
  } else {
    const located<T> best = detail::invoke(where, indices, location_rule<T, Least>{}, arguments...);
    const point p = best.at == index_limit ? point{-1, -1, -1} : to_space(indices).at(best.at);
    if constexpr (!Locate) {
      return best.value;
    } else if constexpr (std::is_integral_v<Indices> || std::is_same_v<Indices, range>) {
      return located<T>{best.value, p.i};
    } else {
      located<T, std::array<index, rank_of<Indices>>> found{best.value, {}};
      for (std::size_t d = 0; d < found.at.size(); ++d) found.at[d] = std::array{p.i, p.j, p.k}[d];
      return found;
    }
  }
}

} // namespace detail

// In all four, a NaN wins and ties go to the lowest index. With no indices, the value is the one
// that any other would beat: infinity, or the type's limit.

template <detail::executor Where, detail::index_space Indices, class... Argument>
[[nodiscard]] auto min(Where&& where, const Indices& indices, const Argument&... arguments) {
  return detail::extreme<true, false>(where, indices, arguments...);
}

template <detail::executor Where, detail::index_space Indices, class... Argument>
[[nodiscard]] auto max(Where&& where, const Indices& indices, const Argument&... arguments) {
  return detail::extreme<false, false>(where, indices, arguments...);
}

template <detail::executor Where, detail::index_space Indices, class... Argument>
[[nodiscard]] auto min_loc(Where&& where, const Indices& indices, const Argument&... arguments) {
  return detail::extreme<true, true>(where, indices, arguments...);
}

template <detail::executor Where, detail::index_space Indices, class... Argument>
[[nodiscard]] auto max_loc(Where&& where, const Indices& indices, const Argument&... arguments) {
  return detail::extreme<false, true>(where, indices, arguments...);
}

} // namespace ompsplit
