// `in`, `out`, `inout`, `whole` and `accumulate`, with their modifiers.
#pragma once

#include <ompsplit/core/content.hpp>
#include <ompsplit/data/array.hpp>
#include <ompsplit/data/item.hpp>
#include <ompsplit/kernel/slot.hpp>

#include <array>
#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>

namespace ompsplit {
namespace detail {

/// The element type and rank of declarable data.
template <class T, int Rank>
struct shape {
  using element = T;
  static constexpr int rank = Rank;
};

template <host_range R>
shape<element_of<R>, 1> shape_for(R&);
template <class T, std::size_t Rank>
shape<T, Rank> shape_for(array<T, Rank>&);
template <class T, std::size_t Rank>
shape<const T, Rank> shape_for(const array<T, Rank>&);

/// A contiguous range or an `ompsplit::array`.
template <class D>
concept declarable = requires(D& data) { detail::shape_for(data); };

template <declarable D>
using shape_of = decltype(detail::shape_for(std::declval<D&>()));
template <declarable D>
using value_of = std::remove_const_t<typename shape_of<D>::element>;

template <declarable D>
source source_of(D& data) {
  if constexpr (host_range<D>) {
    const std::span all(data);
    return {on_host(all.data()).address, nullptr, sizeof(value_of<D>), to_index(all.size())};
  } else {
    return {nullptr, &data.state(), sizeof(value_of<D>), data.size()};
  }
}

template <std::integral I>
index read_offset(const std::byte* offsets, index at) {
  return to_index(reinterpret_cast<const I*>(offsets)[at]);
}

template <std::integral I>
bool offsets_ascend(const std::byte* offsets, range entries) {
  const I* const entry = reinterpret_cast<const I*>(offsets);
  int falls = 0;
  for (index n = entries.begin + 1; n < entries.end; ++n) falls |= entry[n] < entry[n - 1] ? 1 : 0;
  return falls == 0;
}

template <bin_type T>
void add_bins(std::byte* totals, const std::byte* more, index count) {
  T* const to = reinterpret_cast<T*>(totals);
  const T* const from = reinterpret_cast<const T*>(more);
  for (index n = 0; n < count; ++n) to[n] = static_cast<T>(to[n] + from[n]);
}

template <argument_slot... Slot>
struct slot_list {
  static constexpr std::size_t size = sizeof...(Slot);
};
template <argument_slot... A, argument_slot... B>
slot_list<A..., B...> operator+(slot_list<A...>, slot_list<B...>);

/// Items that are used in the same way. A modifier returns a changed copy.
template <access Mode, layout Layout, class... Shape>
class [[nodiscard]] declaration {
  static constexpr bool by_rows = Mode <= access::inout;
  static constexpr bool reads_rows = Mode == access::in || Mode == access::inout;

public:
  using slots = slot_list<slot<typename Shape::element, Shape::rank, Mode, Layout>...>;

  std::array<item, sizeof...(Shape)> items;

  /// Each row is `width` elements of a flat range.
  template <std::integral I>
  auto rows(I width) const {
    static_assert(((Shape::rank == 1) && ...),
                  "ompsplit: rows(w) is for flat data; an array of rank 2 or 3 has its own rows");
    declaration<Mode, Layout, shape<typename Shape::element, 2>...> changed{items};
    for (item& one : changed.items) {
      one.rank = 2;
      one.columns = to_index(width) > 0 ? to_index(width) : -1; // validation refuses -1
    }
    return changed;
  }

  /// Index `i` also reads the rows from `i - before` to `i + after`.
  template <std::integral B, std::integral A>
  auto halo(B before, A after) const {
    static_assert(reads_rows, "ompsplit: only in(...) and inout(...) take a halo");
    declaration<Mode, Layout == layout::rows ? layout::halo : Layout, Shape...> changed{items};
    for (item& one : changed.items) {
      one.before = lesser(to_index(before), index_limit / 2);
      one.after = lesser(to_index(after), index_limit / 2);
    }
    return changed;
  }
  auto halo(std::integral auto radius) const { return halo(radius, radius); }

  /// Subscripts wrap round in every dimension.
  [[nodiscard]] auto periodic() const {
    static_assert(reads_rows && Layout != layout::segments,
                  "ompsplit: only in(...) and inout(...) without segments can be periodic");
    declaration<Mode, layout::periodic, Shape...> changed{items};
    for (item& one : changed.items) one.periodic = true;
    return changed;
  }

  /// Index `i` has the rows from `offsets[i]` up to `offsets[i + 1]`.
  template <declarable D>
    requires(std::integral<value_of<D>> && shape_of<D>::rank == 1)
  auto segments(D&& offsets) const {
    static_assert(by_rows && Layout != layout::periodic,
                  "ompsplit: only in, out and inout that are not periodic take segments");
    declaration<Mode, layout::segments, Shape...> changed{items};
    for (item& one : changed.items)
      one.offsets = {source_of(offsets), read_offset<value_of<D>>, offsets_ascend<value_of<D>>};
    return changed;
  }

  /// The data's first row is global row `first`.
  declaration from(std::integral auto first) const {
    declaration changed = *this;
    for (item& one : changed.items) one.first = to_index(first);
    return changed;
  }
};

template <access Mode, declarable D>
item describe(D& data) {
  using T = value_of<D>;
  static_assert(std::is_trivially_copyable_v<T>,
                "ompsplit: elements must be trivially copyable; flatten nested containers into "
                "one, and use rows(w) or segments(offsets)");
  static_assert(Mode == access::in || Mode == access::whole ||
                    !std::is_const_v<typename shape_of<D>::element>,
                "ompsplit: constant data cannot be written; declare it with in(...) or whole(...)");
  item one{source_of(data), Mode, content_of<T>()};
  one.rank = shape_of<D>::rank;
  if constexpr (!host_range<D>) {
    one.columns = data.extent(1);
    one.layers = data.extent(2);
  }
  if constexpr (Mode == access::accumulate) one.add = add_bins<T>;
  return one;
}

template <access Mode, declarable... D>
auto declare(D&&... data) {
  static_assert(Mode == access::in || Mode == access::whole ||
                    ((std::is_lvalue_reference_v<D> ||
                      std::ranges::enable_borrowed_range<std::remove_cv_t<D>>) &&
                     ...),
                "ompsplit: results written to a temporary container would be lost; name it");
  return declaration<Mode, layout::rows, shape<value_of<D>, shape_of<D>::rank>...>{
      {describe<Mode>(data)...}};
}

} // namespace detail

/// Index `i` reads row `i`.
auto in(detail::declarable auto&&... data) {
  return detail::declare<detail::access::in>(std::forward<decltype(data)>(data)...);
}

/// Index `i` writes all of row `i`, and does not read it first.
auto out(detail::declarable auto&&... data) {
  return detail::declare<detail::access::out>(std::forward<decltype(data)>(data)...);
}

/// Index `i` may read and write row `i`.
auto inout(detail::declarable auto&&... data) {
  return detail::declare<detail::access::inout>(std::forward<decltype(data)>(data)...);
}

/// Any index may read any element.
auto whole(detail::declarable auto&&... data) {
  return detail::declare<detail::access::whole>(std::forward<decltype(data)>(data)...);
}

/// Any index may add to any bin. The totals are added to what the bins hold.
template <detail::declarable... D>
  requires(detail::bin_type<detail::value_of<D>> && ...)
auto accumulate(D&&... bins) {
  return detail::declare<detail::access::accumulate>(std::forward<decltype(bins)>(bins)...);
}

} // namespace ompsplit
