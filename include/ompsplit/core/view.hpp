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
  range own{};           ///< those with its own subscripts
  index period = 0;      ///< of a periodic item, whose subscripts may come already wrapped
  void* spare = nullptr; ///< stands in for a refused element
  index refused = 0;     ///< how many subscripts the first refused access had; 0 if none
  point refused_at{};
  std::array<index, 32> neighbours{}; ///< allowed accesses outside `own`
  std::size_t neighbour_count = 0;
  bool took_all = false; ///< the body asked for `data()`

  constexpr bool admit(index flat, bool in_row, point given, index subscripts) {
    if (!in_row || !(allowed.contains(flat) || allowed.contains(flat + period) ||
                     allowed.contains(flat - period))) {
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
      : view(elements, where, periodic, log, {}, where.origin) {}

  /// A view that can write converts to one that only reads.
  template <class U>
    requires std::is_same_v<const U, T> && (!std::is_const_v<U>)
  constexpr view(view<U, Rank> other)
      : view(other.data_, other.where_, other.periodic_, other.log_, other.anchor_, other.bias_) {}

  /// The element at a flat, row-major index.
  template <detail::subscript K>
  [[gnu::always_inline]] constexpr T& operator[](K k) const {
    const auto flat = static_cast<index>(k);
    if (log_ != nullptr && !log_->admit(flat, true, {flat, 0, 0}, 1))
      return *static_cast<T*>(log_->spare);
    return data_[wrapped(flat - where_.origin, where_.size)];
  }

  template <detail::subscript... I>
  [[gnu::always_inline]] constexpr T& operator()(I... indices) const {
    static_assert(sizeof...(I) == Rank,
                  "ompsplit: a view takes one subscript for each dimension of its data; "
                  "declare flat data with .rows(w) to write x(i, j)");
    return *address(detail::point{static_cast<index>(indices)...});
  }

  /// The elements of a `whole` item, which can also be used as a range or a `std::span`.
  [[nodiscard]] constexpr T* data() const {
    if (log_ != nullptr) log_->took_all = true;
    return data_;
  }
  [[nodiscard]] constexpr T* begin() const { return data(); }
  [[nodiscard]] constexpr T* end() const { return data() + size(); }

  /// The number of elements in the item, on all devices together.
  [[nodiscard]] constexpr index size() const { return where_.size; }
  [[nodiscard]] constexpr index extent(int dimension) const {
    if (dimension == 0)
      return where_.size / detail::greater<index>(where_.columns * where_.layers, 1);
    return dimension == 1 ? where_.columns : where_.layers;
  }

  // The rest is for the library's own use.

  /// The same view, addressed from its element `p`. The offsets of a stencil around `p` then become
  /// constants times strides, where a GPU would spend most of its time multiplying.
  [[nodiscard, gnu::always_inline]] constexpr view around(detail::point p) const {
    if (periodic_) return *this;
    const index flat = flatten(p);
    return {data_ + (flat - where_.origin),
            {0, flat, where_.size, where_.columns, where_.layers},
            false,
            log_,
            p,
            0};
  }

  [[nodiscard, gnu::always_inline]] constexpr T* address(detail::point p) const {
    const index j = Rank > 1 ? wrapped(p.j, where_.columns) : 0;
    const index k = Rank > 2 ? wrapped(p.k, where_.layers) : 0;
    if (log_ != nullptr) {
      const bool in_row = j >= 0 && j < where_.columns && k >= 0 && k < where_.layers;
      if (!log_->admit(flatten({p.i, j, k}), in_row, p, Rank)) return static_cast<T*>(log_->spare);
    }
    return data_ +
           wrapped(flatten({p.i - anchor_.i, j - anchor_.j, k - anchor_.k}) - bias_, where_.size);
  }

private:
  template <class U, int OtherRank>
    requires(OtherRank >= 1 && OtherRank <= 3)
  friend class view;

  constexpr view(T* elements, detail::binding where, bool periodic, detail::access_log* log,
                 detail::point anchor, index bias)
      : data_(elements), where_(where), periodic_(periodic), log_(log), anchor_(anchor),
        bias_(bias) {}

  [[nodiscard, gnu::always_inline]] constexpr index wrapped(index at, index period) const {
    if (!periodic_) return at;
    return at + (at < 0 ? period : 0) - (at >= period ? period : 0);
  }

  [[nodiscard, gnu::always_inline]] constexpr index flatten(detail::point p) const {
    if constexpr (Rank == 1) return p.i;
    if constexpr (Rank == 2) return (p.i * where_.columns) + p.j;
    return (p.i * (where_.columns * where_.layers)) + (p.j * where_.layers) + p.k;
  }

  T* data_;
  detail::binding where_;
  bool periodic_;
  detail::access_log* log_;
  detail::point anchor_; ///< subscripts count from here
  index bias_;           ///< how far `data_` lies past the anchor
};

} // namespace ompsplit
