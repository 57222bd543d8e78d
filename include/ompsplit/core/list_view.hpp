// How the library passes its own lists around.
#pragma once

#include <concepts>
#include <cstddef>

namespace ompsplit::detail {

/// The little of `std::span` that is needed. Checking the constraints of its constructors, once for
/// each element type, would be a third of the time that a compiler takes to read these headers.
template <class T>
class list_view {
public:
  constexpr list_view() = default;
  constexpr list_view(T* first, std::size_t count) : first_(first), count_(count) {}
  template <class List>
    requires requires(List& list) {
      { list.data() } -> std::convertible_to<T*>;
    }
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): it copies a view just as well
  constexpr list_view(List&& list) : list_view(list.data(), list.size()) {}

  [[nodiscard]] constexpr T* data() const { return first_; }
  [[nodiscard]] constexpr std::size_t size() const { return count_; }
  [[nodiscard]] constexpr bool empty() const { return count_ == 0; }
  [[nodiscard]] constexpr T* begin() const { return first_; }
  [[nodiscard]] constexpr T* end() const { return first_ + count_; }
  constexpr T& operator[](std::size_t n) const { return first_[n]; }

private:
  T* first_ = nullptr;
  std::size_t count_ = 0;
};

} // namespace ompsplit::detail
