// What can be told about the bytes of a user's type.
#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace ompsplit::detail {

/// Matches `std::complex` without the cost of including it.
template <class T>
concept complex_number = std::floating_point<typename T::value_type> &&
                         sizeof(T) == 2 * sizeof(typename T::value_type) &&
                         requires(const T& z) { T(z.real(), z.imag()); };

template <class T>
inline constexpr bool is_std_array = false;
template <class T, std::size_t N>
inline constexpr bool is_std_array<std::array<T, N>> = true;

template <class T>
constexpr T from_zero_bytes() {
  return std::bit_cast<T>(std::array<std::byte, sizeof(T)>{});
}

/// A `bit_cast` to a type is a constant expression only if the type holds no pointer, reference or
/// union.
template <class T>
concept self_contained =
    std::is_trivially_copyable_v<T> && (std::is_empty_v<T> || requires {
      typename std::bool_constant<(static_cast<void>(from_zero_bytes<T>()), true)>;
    });

/// Nor is it one from a type with padding.
template <class T>
concept unpadded = self_contained<T> && sizeof(T) % 2 == 0 && requires {
  typename std::bool_constant<std::bit_cast<std::array<std::uint16_t, sizeof(T) / 2>>(
                                  from_zero_bytes<T>())[0] == 0>;
};

/// How two values of a type can be compared as bytes.
enum class content : std::uint8_t {
  integers,
  floats,
  doubles,
  mixed, ///< a struct of unknown members, with no padding
  opaque ///< equal values may differ in their bytes
};

template <class T>
  requires std::is_trivially_copyable_v<T>
constexpr content content_of() {
  if constexpr (std::has_unique_object_representations_v<T>)
    return content::integers;
  else if constexpr (std::is_same_v<T, float>)
    return content::floats;
  else if constexpr (std::is_same_v<T, double>)
    return content::doubles;
  else if constexpr (complex_number<T> || is_std_array<T>)
    return content_of<typename T::value_type>();
  else if constexpr (!std::is_floating_point_v<T> && unpadded<T>)
    return content::mixed;
  else
    return content::opaque;
}

/// FNV-1a, continued from `hash`.
constexpr std::uint64_t hashed(std::uint64_t hash, unsigned char byte) {
  return (hash ^ byte) * 0x100000001B3;
}

/// The same for equal values; 0 for a type whose bytes do not tell.
template <class T>
std::uint64_t hash_of([[maybe_unused]] const T& value) {
  std::uint64_t hash = 0;
  if constexpr (std::is_trivially_copyable_v<T>)
    if constexpr (content_of<T>() != content::opaque)
      for (std::size_t n = 0; n < sizeof(T); ++n)
        hash = hashed(hash, reinterpret_cast<const unsigned char*>(&value)[n]);
  return hash;
}

} // namespace ompsplit::detail
