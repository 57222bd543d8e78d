// Data that stays on the devices between calls.
#pragma once

#include <ompsplit/core/box.hpp>
#include <ompsplit/core/content.hpp>
#include <ompsplit/core/space.hpp>
#include <ompsplit/data/array_copy.hpp>
#include <ompsplit/data/array_state.hpp>
#include <ompsplit/pool/pool.hpp>

#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

namespace ompsplit {
namespace detail {

/// A contiguous range in host memory.
template <class R>
concept host_range = requires(R& elements) { std::span(elements); };

template <host_range R>
using element_of = decltype(std::span(std::declval<R&>()))::element_type;

template <class R, class T>
concept readable_as = host_range<R> && std::same_as<std::remove_const_t<element_of<R>>, T>;
template <class R, class T>
concept writable_as = host_range<R> && std::same_as<element_of<R>, T>;

/// A pool, or something that works through one.
template <class P>
concept pool_handle = requires(const P& handle) {
  { handle.state() } -> std::convertible_to<const std::shared_ptr<pool_state>&>;
};

} // namespace detail

/// A row-major array, zeroed at first, whose rows live where calls need them. It can be moved but
/// not copied, and may outlive its pool.
template <class T, std::size_t Rank = 1>
  requires(Rank >= 1 && Rank <= 3 && std::is_trivially_copyable_v<T> && !std::is_const_v<T>)
class array {
public:
  using value_type = T;

  array(const detail::pool_handle auto& devices, const detail::index_list<Rank>& extents) {
    for (std::size_t d = 0; d < Rank; ++d) all_.end[d] = extents[d].value;
    state_ = detail::make_array(devices.state(), sizeof(T), detail::to_space(all_));
  }

  template <std::integral I>
    requires(Rank == 1)
  array(const detail::pool_handle auto& devices, I count)
      : array(devices, detail::index_list<1>{count}) {}

  template <detail::readable_as<T> R>
    requires(Rank == 1)
  array(const detail::pool_handle auto& devices, R&& values)
      : array(devices, std::span(values).size()) {
    copy_from(values);
  }

  array(array&& other) noexcept { swap(*this, other); }
  array& operator=(array&& other) noexcept {
    array taken(std::move(other));
    swap(*this, taken);
    return *this;
  }
  ~array() = default;

  /// Exchanges the contents and extents, and moves no data.
  friend void swap(array& a, array& b) noexcept {
    std::swap(a.state_, b.state_);
    std::swap(a.all_, b.all_);
  }

  [[nodiscard]] index size() const { return detail::to_space(all_).count(); }
  [[nodiscard]] index extent(std::size_t dimension) const {
    return dimension < Rank ? all_.end[dimension] : 1;
  }

  /// `values` has one element for each index of `part`, in row-major order.
  template <detail::readable_as<T> R>
  void copy_from(R&& values, const box<Rank>& part) {
    const std::span from(values);
    region(part).write(from.data(), from.size());
  }
  template <detail::readable_as<T> R>
  void copy_from(R&& values) {
    copy_from(values, all_);
  }
  template <detail::readable_as<T> R>
    requires(Rank == 1)
  void copy_from(R&& values, std::same_as<range> auto part) {
    copy_from(values, box<1>{{part.begin}, {part.end}});
  }

  template <detail::writable_as<T> R>
  void copy_to(R&& values, const box<Rank>& part) const {
    const std::span to(values);
    region(part).read(to.data(), to.size());
  }
  template <detail::writable_as<T> R>
  void copy_to(R&& values) const {
    copy_to(values, all_);
  }
  template <detail::writable_as<T> R>
    requires(Rank == 1)
  void copy_to(R&& values, std::same_as<range> auto part) const {
    copy_to(values, box<1>{{part.begin}, {part.end}});
  }

  /// One element. Each call may cost a transfer.
  template <std::integral... I>
    requires(sizeof...(I) == Rank)
  [[nodiscard]] T get(I... indices) const {
    std::array<std::byte, sizeof(T)> bytes{};
    region(
        {{indices...}, {(detail::lesser(detail::to_index(indices), detail::index_limit) + 1)...}})
        .read(bytes.data(), 1);
    return std::bit_cast<T>(bytes);
  }

  /// For the library's own use.
  [[nodiscard]] detail::array_state& state() const {
    if (!state_) throw usage_error("ompsplit: this array has been moved from");
    return *state_;
  }

private:
  [[nodiscard]] detail::array_region region(const box<Rank>& part) const {
    return {state(), detail::to_space(all_), detail::to_space(part)};
  }

  std::unique_ptr<detail::array_state> state_;
  box<Rank> all_;
};

template <detail::pool_handle P, detail::host_range R>
array(const P&, R&&) -> array<std::remove_const_t<detail::element_of<R>>>;

} // namespace ompsplit
