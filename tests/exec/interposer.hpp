// The suite stands between the library and the OpenMP runtime, to count memory and inject faults.
#pragma once

#include <cstddef>

namespace test::runtime {

/// Makes allocations and copies fail: `count` of them, after `skipped` more have succeeded.
void fail(long skipped, long count);
/// Stops that, and returns how many failed.
long stop_failing();

/// Flips a bit in every download from `device`; -1 for none.
void corrupt_downloads(int device);

std::size_t device_bytes();
std::size_t pinned_bytes();
/// Restarts `peak_device_bytes` from the present use, which it returns.
std::size_t restart_peak();
std::size_t peak_device_bytes();

} // namespace test::runtime
