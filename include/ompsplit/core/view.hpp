// What a body sees of one declared item.
#pragma once

#include <ompsplit/core/range.hpp>
#include <ompsplit/core/space.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace ompsplit {
namespace detail {

/// An integer or an enumerator.
template <class I>
concept subscript = std::is_integral_v<I> || std::is_enum_v<I>;

/// Where an item's elements lie for one run of a kernel.
struct binding {
  std::uintptr_t address;
  index origin;  ///< the flat global index of the element at `address`
  index size;    ///< elements in the whole item
  index columns; ///< 1 at rank 1
  index layers;  ///< 1 below rank 3
};

/// Watches one view while the access check runs a body.
struct access_log {
  range allowed{};       ///< flat global indices that the present index may touch
  range own{};           ///< those of its own row
  void* spare = nullptr; ///< stands in for a refused element
  index refused = 0;     ///< how many subscripts the first refused access had; 0 if none
  point refused_at{};
  std::array<index, 32> neighbours{}; ///< allowed accesses outside `own`
  std::size_t neighbour_count = 0;

  constexpr bool admit(index flat, bool in_row, point given, index subscripts) {
    if (!in_row || !allowed.contains(flat)) {
      if (refused == 0) {
        refused = subscripts;
        refused_at = given;
      }
      return false;
    }
    if (!own.contains(flat) && neighbour_count < neighbours.size())
      neighbours[neighbour_count++] = flat;
    return true;
  }
};

} // namespace detail

/// Indexed with global indices, wherever the elements are. `T` is `const` for `in` and `whole`.
template <class T, int Rank = 1>
  requires(Rank >= 1 && Rank <= 3)
class view {
public:
  using element_type = T;

  // Kernels pass constants for `periodic` and `log`, so neither costs anything unless it is used.
  constexpr view(T* elements, detail::binding where, bool periodic, detail::access_log* log)
      : data_(elements), where_(where), periodic_(periodic), log_(log) {}

  /// The element at a flat, row-major index.
  template <detail::subscript K>
  [[gnu::always_inline]] constexpr T& operator[](K k) const {
    return element(static_cast<index>(k), true, {static_cast<index>(k), 0, 0}, 1);
  }

  template <detail::subscript... I>
    requires(sizeof...(I) == Rank)
  [[gnu::always_inline]] constexpr T& operator()(I... indices) const {
    return element(detail::point{static_cast<index>(indices)...});
  }

  /// The first element of a `whole` item.
  [[nodiscard]] constexpr T* data() const { return data_; }
  /// The number of elements in the item, on all devices together.
  [[nodiscard]] constexpr index size() const { return where_.size; }
  [[nodiscard]] constexpr index extent(int dimension) const {
    if (dimension == 0)
      return where_.size / detail::greater<index>(where_.columns * where_.layers, 1);
    return dimension == 1 ? where_.columns : where_.layers;
  }

private:
  [[nodiscard, gnu::always_inline]] constexpr index wrapped(index at, index period) const {
    if (!periodic_) return at;
    return at + (at < 0 ? period : 0) - (at >= period ? period : 0);
  }

  [[nodiscard, gnu::always_inline]] constexpr T& element(detail::point p) const {
    index flat = p.i;
    bool in_row = true;
    if constexpr (Rank > 1) {
      const index j = wrapped(p.j, where_.columns);
      flat = (flat * where_.columns) + j;
      in_row = j >= 0 && j < where_.columns;
    }
    if constexpr (Rank > 2) {
      const index k = wrapped(p.k, where_.layers);
      flat = (flat * where_.layers) + k;
      in_row = in_row && k >= 0 && k < where_.layers;
    }
    return element(flat, in_row, p, Rank);
  }

  [[nodiscard, gnu::always_inline]] constexpr T&
  element(index flat, bool in_row, detail::point given, index subscripts) const {
    if (log_ != nullptr && !log_->admit(flat, in_row, given, subscripts))
      return *static_cast<T*>(log_->spare);
    return data_[wrapped(flat - where_.origin, where_.size)];
  }

  T* data_;
  detail::binding where_;
  bool periodic_;
  detail::access_log* log_;
};

} // namespace ompsplit
