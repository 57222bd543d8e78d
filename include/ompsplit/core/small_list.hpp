// A list that is usually short, and then allocates nothing.
#pragma once

#include <cstddef>
#include <new>
#include <type_traits>
#include <vector>

namespace ompsplit::detail {

/// Holds up to `Few` elements in place, and moves to the heap when it outgrows that.
template <class T, std::size_t Few>
  requires std::is_trivially_copyable_v<T>
class small_list {
public:
  // NOLINTNEXTLINE(modernize-use-equals-default): that would let callers zero `few_`
  small_list() {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] const T* data() const {
    return many_.empty() ? reinterpret_cast<const T*>(few_) : many_.data();
  }
  T* data() { return many_.empty() ? reinterpret_cast<T*>(few_) : many_.data(); }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] const T* end() const { return data() + size_; }
  const T& operator[](std::size_t n) const { return data()[n]; }
  T& operator[](std::size_t n) { return data()[n]; }
  [[nodiscard]] const T& back() const { return data()[size_ - 1]; }

  void push_back(const T& value) {
    if (size_ == (many_.empty() ? Few : many_.size())) grow(value);
    ::new (data() + size_++) T(value);
  }
  void pop_back() { --size_; }
  void clear() { size_ = 0; }

private:
  [[gnu::cold, gnu::noinline]] void grow(const T& filler) {
    std::vector<T> larger(2 * size_, filler);
    __builtin_memcpy(static_cast<void*>(larger.data()), data(), size_ * sizeof(T));
    many_.swap(larger);
  }

  std::size_t size_ = 0;
  std::vector<T> many_;
  alignas(T) std::byte few_[Few * sizeof(T)];
};

} // namespace ompsplit::detail
