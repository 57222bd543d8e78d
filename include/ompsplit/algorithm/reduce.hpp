// A reduction with the user's own combine.
#pragma once

#include <ompsplit/algorithm/invoke.hpp>
#include <ompsplit/core/content.hpp>

#include <concepts>
#include <type_traits>

namespace ompsplit {
namespace detail {

template <class T, class Combine>
  requires std::is_trivially_copyable_v<T>
struct user_rule {
  using value_type = T;
  static constexpr bool exact = std::is_integral_v<T>;

  T start;
  Combine function;

  [[nodiscard, gnu::always_inline]] T identity() const { return start; }
  template <std::convertible_to<T> V>
  [[nodiscard, gnu::always_inline]] static T lift(V value, index /*position*/) {
    return static_cast<T>(value);
  }
  [[nodiscard, gnu::always_inline]] T combine(T a, T b) const {
    return static_cast<T>(function(T(a), T(b)));
  }
};

/// Converting to the identity's type must not drop a fraction or high bits, as it would for
/// `reduce(pool, n, 0, ...)` over doubles.
template <class From, class To>
concept keeps_value =
    !std::is_arithmetic_v<From> || !std::is_arithmetic_v<To> ||
    (std::is_floating_point_v<From>
         ? std::is_floating_point_v<To> && sizeof(To) >= sizeof(From)
         // Arithmetic on narrow integers gives an `int`.
         : std::is_floating_point_v<To> || sizeof(From) <= greater(sizeof(To), sizeof(int)));

} // namespace detail

/// Combines the body's values. `combine` is associative and commutative, and `identity` is neutral:
/// it is used many times.
template <detail::executor Where, detail::index_space Indices, class T, class Combine,
          class... Argument>
  requires std::invocable<const Combine&, T, T>
[[nodiscard]] T reduce(Where&& where, const Indices& indices, const T& identity,
                       const Combine& combine, const Argument&... arguments) {
  using value = detail::signature<Indices, Argument...>::result;
  static_assert(std::is_trivially_copyable_v<T>, "ompsplit: a result must be trivially copyable");
  static_assert(
      std::is_class_v<Combine> && detail::self_contained<Combine>,
      "ompsplit: the combine is a pointer, or captures a pointer, a reference, this or a "
      "container, which a device cannot reach; use a lambda that captures plain values by copy");
  static_assert(
      std::convertible_to<value, T> && detail::keeps_value<value, T>,
      "ompsplit: the identity's type cannot hold what the body returns; give it that type, "
      "as in 0.0 rather than 0");
  const detail::user_rule<T, Combine> rule{identity, combine};
  if (detail::hash_of(rule.combine(identity, identity)) != detail::hash_of(identity))
    throw usage_error(
        "ompsplit: the identity of reduce is used many times, so combining it with itself must "
        "give it back; combine a starting value with the result afterwards");
  return detail::invoke(where, indices, rule, arguments...);
}

} // namespace ompsplit
