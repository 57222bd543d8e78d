// Finds the cores near a card, and keeps a thread on them.
#pragma once

#include <ompsplit/device/info.hpp>
#include <ompsplit/device/process.hpp>

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

namespace ompsplit::detail {

/// Sets `both` to the nearby cores among `allowed`. False if binding to them would change nothing
/// or leave no core.
inline bool narrow_cores(const core_set& allowed, const core_set& nearby, core_set& both) {
  CPU_AND_S(sizeof both, both.parts, allowed.parts, nearby.parts);
  const int count = CPU_COUNT_S(sizeof both, both.parts);
  return count > 0 && count < CPU_COUNT_S(sizeof allowed, allowed.parts);
}

/// Fills in a card's nearby cores, if hwloc is installed. This is how hwloc's own GPU helpers
/// find them; loading a topology with PCI devices would take far longer.
OMPSPLIT_COLD inline void find_nearby_cores(const char* root, device_info& gpu) {
  const std::string path = format("%s/sys/bus/pci/devices/%s/local_cpus", root, gpu.pci.c_str());
  if (::access(path.c_str(), R_OK) != 0) return;
  void* hwloc = ::dlopen("libhwloc.so.15", RTLD_LAZY); // Every hwloc 2.x. It stays loaded.
  if (hwloc == nullptr) return;
  const auto allocate = reinterpret_cast<void* (*)()>(::dlsym(hwloc, "hwloc_bitmap_alloc"));
  const auto release = reinterpret_cast<void (*)(void*)>(::dlsym(hwloc, "hwloc_bitmap_free"));
  const library_function next(hwloc, "hwloc_bitmap_next");
  void* cores = allocate();
  if (library_function(hwloc, "hwloc_linux_read_path_as_cpumask")(path.c_str(), cores) == 0) {
    for (int core = next(cores, -1); core >= 0; core = next(cores, core))
      CPU_SET_S(static_cast<std::size_t>(core), sizeof gpu.nearby, gpu.nearby.parts);
    char list[1024] = {};
    library_function(hwloc, "hwloc_bitmap_list_snprintf")(list, sizeof list, cores);
    gpu.nearby_cores = list;
    core_set allowed{}, both{};
    ::sched_getaffinity(::getpid(), sizeof allowed, allowed.parts);
    gpu.has_far_cores = narrow_cores(allowed, gpu.nearby, both);
  }
  release(cores);
}

/// Keeps the calling thread on those of its cores that are near `device` while it lives, so that
/// memory first touched meanwhile is near too. It does nothing if all or none of them are.
class near_device {
public:
  explicit near_device(const device_info& device) {
    if (device.has_far_cores) bind(device.nearby);
  }
  near_device(const near_device&) = delete;
  near_device& operator=(const near_device&) = delete;
  ~near_device() {
    if (bound_) ::sched_setaffinity(0, sizeof before_, before_.parts);
  }

private:
  [[gnu::noinline]] void bind(const core_set& nearby) {
    core_set both;
    bound_ = ::sched_getaffinity(0, sizeof before_, before_.parts) == 0 &&
             narrow_cores(before_, nearby, both) &&
             ::sched_setaffinity(0, sizeof both, both.parts) == 0;
  }

  core_set before_; // Set only if `bound_`: clearing it would cost every call.
  bool bound_ = false;
};

} // namespace ompsplit::detail
