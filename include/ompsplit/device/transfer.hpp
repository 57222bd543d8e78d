// Copies between the host and devices.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/text.hpp>
#include <ompsplit/device/info.hpp>
#include <ompsplit/device/memory.hpp>

#include <omp.h>

#include <cstddef>
#include <cstring>
#include <ctime>

namespace ompsplit::detail {

/// Seconds on a steady clock.
inline double now() {
  std::timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + (1e-9 * static_cast<double>(time.tv_nsec));
}

/// How much one worker stages at a time: enough to hide the latency of a transfer and a launch.
inline constexpr std::size_t staging_bytes = std::size_t{4} << 20U;

/// An address on a device, or on the host if `device` is null.
struct location {
  const device_info* device;
  std::byte* address;

  [[nodiscard]] int number() const {
    return device != nullptr ? device->number : omp_get_initial_device();
  }
};

inline location on_host(const void* address) {
  return {nullptr, static_cast<std::byte*>(const_cast<void*>(address))};
}

struct transfer_error : device_error {
  using device_error::device_error;
};

[[noreturn]] OMPSPLIT_COLD inline void fail_copy(location to, location from, std::size_t bytes) {
  const device_info& device = to.device != nullptr ? *to.device : *from.device;
  throw transfer_error(format("ompsplit: copying %zu bytes %s device %d (%s) failed", bytes,
                              to.device != nullptr ? "to" : "from", device.number,
                              device.arch.c_str()));
}

/// Copies and waits. The asynchronous form is not used, because LLVM drops its errors.
[[gnu::noinline]] inline void copy(location to, location from, std::size_t bytes) {
  if (bytes == 0) return;
#ifndef __clang__
  // GCC's runtime copies within a GPU only on a thread whose last operation was on that GPU.
  if (std::byte first{}; to.device != nullptr && to.device == from.device)
    copy(on_host(&first), from, 1);
#endif
  if (to.device == nullptr && from.device == nullptr)
    std::memcpy(to.address, from.address, bytes);
  else if (omp_target_memcpy(to.address, from.address, bytes, 0, 0, to.number(), from.number()) !=
           0)
    fail_copy(to, from, bytes);
}

/// Copies at most `staging_bytes`, through `staging` where that is quicker: drivers move pageable
/// memory at a fraction of the link's speed, and two vendors' devices cannot reach each other.
inline void copy_staged(location to, location from, std::size_t bytes, buffer& staging) {
  const bool direct = to.device == nullptr || from.device == nullptr
                          ? to.device == from.device || bytes <= 65536
                          : to.device->kind == device_kind::gpu &&
                                from.device->kind == device_kind::gpu &&
                                to.device->vendor == from.device->vendor;
  if (direct || !staging.reserve(bytes)) {
    copy(to, from, bytes);
  } else {
    copy(on_host(staging.data()), from, bytes);
    copy(to, on_host(staging.data()), bytes);
  }
}

} // namespace ompsplit::detail
