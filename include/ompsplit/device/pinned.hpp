// Host memory that a GPU can read and write without staging.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/text.hpp>
#include <ompsplit/device/machine.hpp>
#include <ompsplit/device/memory.hpp>

#include <cstddef>
#include <mutex>
#include <type_traits>
#include <vector>

namespace ompsplit {
namespace detail {

/// The blocks that `pinned_allocator` has handed out. Pages are pinned for one vendor's runtime:
/// that of the first GPU.
class pinned_blocks {
public:
  static pinned_blocks& all() {
    static auto* const blocks = new pinned_blocks; // never destroyed: containers may be static
    return *blocks;
  }

  OMPSPLIT_COLD void* allocate(std::size_t count, std::size_t element) {
    const device_info* first = &this_machine().devices.back();
    for (const device_info& device : this_machine().devices)
      if (device.usable && first->kind != device_kind::gpu && device.kind != device_kind::host &&
          (device.kind == device_kind::gpu || first->kind == device_kind::host))
        first = &device;
    buffer block(first->kind == device_kind::host ? place::heap : place::pinned, first->number);
    if (count > no_cap / element || !block.reserve(greater<std::size_t>(count * element, 1)))
      throw memory_error(format("ompsplit: cannot pin %zu elements of %zu bytes", count, element));
    const std::scoped_lock lock(mutex_);
    pinned_for_ = first;
    return blocks_.emplace_back(std::move(block)).data();
  }

  OMPSPLIT_COLD void release(const void* memory) {
    const std::scoped_lock lock(mutex_);
    for (buffer& block : blocks_) {
      if (block.data() != memory) continue;
      block = std::move(blocks_.back());
      blocks_.pop_back();
      return;
    }
  }

  [[gnu::noinline]] bool holds(const void* memory, const device_info& device) {
    const std::scoped_lock lock(mutex_);
    for (const buffer& block : blocks_)
      if (reinterpret_cast<std::uintptr_t>(memory) - block.address() < block.size())
        return can_pin && device.kind == pinned_for_->kind && device.vendor == pinned_for_->vendor;
    return false;
  }

private:
  std::mutex mutex_;
  std::vector<buffer> blocks_;
  const device_info* pinned_for_ = nullptr;
};

} // namespace detail

/// An allocator for standard containers, whose data then travels without a staging copy.
template <class T>
  requires(alignof(T) <= detail::alignment)
struct pinned_allocator {
  using value_type = T;

  pinned_allocator() = default;
  template <class U>
  constexpr pinned_allocator(const pinned_allocator<U>& /*other*/) noexcept {}

  [[nodiscard]] T* allocate(std::size_t count) {
    return static_cast<T*>(detail::pinned_blocks::all().allocate(count, sizeof(T)));
  }
  void deallocate(T* memory, std::size_t /*count*/) {
    detail::pinned_blocks::all().release(memory);
  }
  friend constexpr bool operator==(pinned_allocator, pinned_allocator) { return true; }
};

} // namespace ompsplit
