// Asks which card an OpenMP device is: by its UID, or else by who owns its memory.
#pragma once

#include <ompsplit/device/cuda.hpp>
#include <ompsplit/device/facts.hpp>
#include <ompsplit/device/rocr.hpp>

#include <dlfcn.h>

#include <string>

namespace ompsplit::detail {

/// `omp_get_uid_from_device`, which came with LLVM 22; or null.
OMPSPLIT_COLD inline auto runtime_uid_function() {
  return reinterpret_cast<const char* (*)(int)>(::dlsym(RTLD_DEFAULT, "omp_get_uid_from_device"));
}

OMPSPLIT_COLD inline std::string uid_from_runtime(const facts&, int device) {
  const char* uid = runtime_uid_function()(device);
  return uid != nullptr ? uid : "";
}

/// The UID of the card that owns memory allocated on `device`; empty if no card does.
OMPSPLIT_COLD inline std::string uid_from_memory(const facts& known, int device) {
  // A program without offload cannot link to these.
  const auto allocate =
      reinterpret_cast<void* (*)(std::size_t, int)>(::dlsym(RTLD_DEFAULT, "omp_target_alloc"));
  const auto release =
      reinterpret_cast<void (*)(void*, int)>(::dlsym(RTLD_DEFAULT, "omp_target_free"));
  void* block = allocate(1, device);
  std::string uid;
  for (const card& gpu : known.cards) {
    const vendor_library& library = known.library(gpu.vendor);
    if (block == nullptr || !gpu.listed || !library.in_process) continue;
    void* handle = ::dlopen(library.path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (gpu.vendor == gpu_vendor::amd ? rocr_owns(handle, gpu, block)
                                      : cuda_owns(handle, gpu, block))
      uid = gpu.info.uid;
    ::dlclose(handle);
  }
  release(block, device);
  return uid;
}

} // namespace ompsplit::detail
