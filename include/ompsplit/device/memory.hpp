// Owned memory on a device, in pinned host pages or on the ordinary heap.
#pragma once

#include <ompsplit/core/range.hpp>

#include <omp.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <utility>

#ifdef __clang__
// LLVM's omp.h does not declare these two.
extern "C" [[gnu::weak]] void* llvm_omp_target_alloc_host(std::size_t size, int device);
extern "C" [[gnu::weak]] void llvm_omp_target_free_host(void* memory, int device);
// A program with no offload does not link the library that has these. It has no devices either.
#pragma weak omp_target_alloc
#pragma weak omp_target_free
#pragma weak omp_target_memcpy
#endif

namespace ompsplit::detail {

/// Whether `place::pinned` memory is really pinned, so that kernels can write to it.
#ifdef __clang__
inline constexpr bool can_pin = true;
#else
inline constexpr bool can_pin = false;
#endif

inline constexpr std::size_t no_cap = SIZE_MAX;

/// The alignment of every buffer, and of each item inside one.
inline constexpr std::size_t alignment = 256;
constexpr std::size_t aligned(std::size_t bytes) { return (bytes + alignment - 1) & -alignment; }

/// Counts a lane's device memory against its cap. Workers use it at the same time.
struct budget {
  std::size_t cap = no_cap;
  std::size_t used = 0;

  bool take(std::size_t bytes) {
    if (__atomic_add_fetch(&used, bytes, __ATOMIC_RELAXED) <= cap) return true;
    give(bytes);
    return false;
  }
  void give(std::size_t bytes) { __atomic_sub_fetch(&used, bytes, __ATOMIC_RELAXED); }
};

/// A vendor's driver may shut down before an older static object is destroyed, and freeing would
/// then abort. The first call must come after the driver has started.
inline bool process_is_exiting() {
  static bool exiting = false;
  [[maybe_unused]] static const int registered = std::atexit([] { exiting = true; });
  return exiting;
}

enum class place : std::uint8_t { heap, pinned, device };

class buffer {
public:
  buffer() = default;
  buffer(place where, int device, budget* account = nullptr)
      : place_(where == place::pinned && !can_pin ? place::heap : where), device_(device),
        account_(account) {}
  buffer(buffer&& other) noexcept { swap(other); }
  buffer& operator=(buffer&& other) noexcept {
    swap(other);
    return *this;
  }
  ~buffer() { release(); }

  [[nodiscard]] std::byte* data() const {
    return reinterpret_cast<std::byte*>(aligned(reinterpret_cast<std::uintptr_t>(block_)));
  }
  [[nodiscard]] std::uintptr_t address() const { return reinterpret_cast<std::uintptr_t>(data()); }
  [[nodiscard]] std::size_t size() const { return size_; }
  /// An empty buffer in the same place.
  [[nodiscard]] buffer sibling() const { return {place_, device_, account_}; }

  /// Makes room for `bytes`, losing the contents if it has to grow. New heap memory is zero. False,
  /// and left empty, if there is no room.
  [[nodiscard]] bool reserve(std::size_t bytes) { return bytes <= size_ || allocate(bytes); }

  [[gnu::noinline]] void release() {
    if (block_ == nullptr) return;
    if (place_ == place::heap)
      std::free(block_);
    else if (!process_is_exiting())
      free_in_runtime();
    if (account_ != nullptr) account_->give(size_ + alignment);
    block_ = nullptr;
    size_ = 0;
  }

private:
  [[gnu::noinline]] bool allocate(std::size_t bytes) {
    release();
    const std::size_t padded = bytes + alignment;
    if (padded < bytes || (account_ != nullptr && !account_->take(padded))) return false;
    if (place_ == place::heap) block_ = std::calloc(padded, 1);
    if (place_ == place::device) block_ = omp_target_alloc(padded, device_);
#ifdef __clang__
    if (place_ == place::pinned) block_ = llvm_omp_target_alloc_host(padded, device_);
#endif
    if (block_ == nullptr) {
      if (account_ != nullptr) account_->give(padded);
      return false;
    }
    if (place_ != place::heap) process_is_exiting();
    size_ = bytes;
    return true;
  }

  void free_in_runtime() const {
    if (place_ == place::device) omp_target_free(block_, device_);
#ifdef __clang__
    if (place_ == place::pinned) llvm_omp_target_free_host(block_, device_);
#endif
  }

  void swap(buffer& other) noexcept {
    std::swap(place_, other.place_);
    std::swap(device_, other.device_);
    std::swap(account_, other.account_);
    std::swap(block_, other.block_);
    std::swap(size_, other.size_);
  }

  place place_ = place::heap;
  int device_ = 0;
  budget* account_ = nullptr;
  void* block_ = nullptr;
  std::size_t size_ = 0;
};

} // namespace ompsplit::detail
