// Sums of numbers, complex numbers and arrays of them.
#pragma once

#include <ompsplit/algorithm/invoke.hpp>
#include <ompsplit/core/content.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace ompsplit {
namespace detail {

/// The numbers in a summable type, which are added one by one.
template <class T>
struct numbers_in {
  using type = void;
};
template <class T>
  requires std::is_arithmetic_v<T>
struct numbers_in<T> {
  using type = T;
};
template <class T>
  requires(complex_number<T> || is_std_array<T>)
struct numbers_in<T> : numbers_in<typename T::value_type> {};

template <class T>
concept summable = std::is_arithmetic_v<typename numbers_in<T>::type> &&
                   !std::is_same_v<typename numbers_in<T>::type, bool>;

template <class T>
using total_of = std::conditional_t<
    std::is_integral_v<T> &&
        (std::numeric_limits<std::conditional_t<std::is_integral_v<T>, T, int>>::digits < 63),
    std::conditional_t<std::is_unsigned_v<T> && !std::is_same_v<T, bool>, std::uint64_t, index>, T>;

template <summable T>
struct sum_rule {
  using value_type = T;
  using number = numbers_in<T>::type;
  static constexpr bool exact = std::is_integral_v<number>;

  [[nodiscard, gnu::always_inline]] static T identity() { return T{}; }
  [[nodiscard, gnu::always_inline]] static T lift(T value, index /*position*/) { return value; }

  template <summable U>
  [[nodiscard, gnu::always_inline]] static U combine(U a, U b) {
    if constexpr (std::is_integral_v<U>) {
      // A partial sum may overflow although the total does not. Unsigned sums wrap.
      using bits = std::make_unsigned_t<U>;
      return static_cast<U>(static_cast<bits>(a) + static_cast<bits>(b));
    } else if constexpr (complex_number<U>) {
      return U(a.real() + b.real(), a.imag() + b.imag());
    } else if constexpr (is_std_array<U>) {
      for (std::size_t n = 0; n < a.size(); ++n) a.data()[n] = combine(a.data()[n], b.data()[n]);
      return a;
    } else {
      return a + b;
    }
  }

  /// Processors differ in which NaN an operation gives, so a NaN total is always the same one.
  static T canonical(T total) {
    if constexpr (!exact) {
      constexpr std::size_t count =
          sizeof(T) / sizeof(number); // NOLINT(bugprone-sizeof-expression)
      auto parts = std::bit_cast<std::array<number, count>>(total);
      for (number& part : parts)
        if (__builtin_isnan(part)) part = std::numeric_limits<number>::quiet_NaN();
      total = std::bit_cast<T>(parts);
    }
    return total;
  }
};

/// Adds integers of up to 32 bits into a 64-bit total. Widening each would halve a CPU's speed.
template <std::integral V>
struct narrow_sum_rule : sum_rule<total_of<V>> {
  /// Sums that stay within 32 bits: of the values, which may wrap, and of their upper halves.
  struct short_run {
    using half = std::conditional_t<std::is_signed_v<V>, std::int32_t, std::uint32_t>;
    struct value_type {
      std::uint32_t all;
      alignas(8) half upper; // packed into one word, the two would not vectorise
    };
    static constexpr bool exact = true;
    static constexpr index longest = 1 << 15;

    [[nodiscard, gnu::always_inline]] static value_type identity() { return {0, 0}; }
    [[nodiscard, gnu::always_inline]] static value_type lift(V value, index /*position*/) {
      return {static_cast<std::uint32_t>(value), static_cast<half>(value) >> 16};
    }
    [[nodiscard, gnu::always_inline]] static value_type combine(value_type a, value_type b) {
      return {a.all + b.all, a.upper + b.upper};
    }
    [[nodiscard, gnu::always_inline]] static total_of<V> total(value_type sums) {
      const std::uint32_t lower = sums.all - (static_cast<std::uint32_t>(sums.upper) << 16U);
      return (total_of<V>{sums.upper} * 65536) + lower;
    }
  };
};

template <class V>
struct sum_rule_for : std::type_identity<sum_rule<total_of<V>>> {};
template <std::integral V>
  requires(sizeof(V) <= 4)
struct sum_rule_for<V> : std::type_identity<narrow_sum_rule<V>> {};

} // namespace detail

/// The sum of the body's values. Integers are added in 64 bits, and `bool` gives a count.
template <detail::executor Where, detail::index_space Indices, class... Argument>
[[nodiscard]] auto sum(Where&& where, const Indices& indices, const Argument&... arguments) {
  using value = detail::signature<Indices, Argument...>::result;
  using total = detail::total_of<value>;
  static_assert(
      detail::summable<total>,
      "ompsplit: sum needs a body that returns a number, a std::complex or a std::array of "
      "them; use os::reduce for other types");
  using rule = detail::sum_rule_for<value>::type;
  return rule::canonical(detail::invoke(where, indices, rule{}, arguments...));
}

} // namespace ompsplit
