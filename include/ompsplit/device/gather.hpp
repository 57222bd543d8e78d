// Gathers the facts about this process and its machine that need no OpenMP call.
#pragma once

#include <ompsplit/device/cuda.hpp>
#include <ompsplit/device/facts.hpp>
#include <ompsplit/device/locality.hpp>
#include <ompsplit/device/process.hpp>
#include <ompsplit/device/rocr.hpp>
#include <ompsplit/device/sysfs.hpp>

#include <string>
#include <string_view>

namespace ompsplit::detail {

OMPSPLIT_COLD inline void ask_vendor(gpu_vendor vendor, std::string_view loaded, bool may_load,
                                     facts& known) {
  const bool amd = vendor == gpu_vendor::amd;
  vendor_library& library = amd ? known.rocr : known.cuda;
  const char* filter = names_of(vendor).filter;
  if (const char* value = std::getenv(filter)) library.filter = format("%s=%s", filter, value);
  void* handle = open_vendor_library(vendor, loaded, may_load, library);
  if (handle == nullptr) return;
  if (amd) {
    ask_rocr(handle, known);
    ::dlclose(handle); // A copy left loaded would displace the one that a later library brings.
  } else {
    ask_cuda(handle, known); // The driver cannot be shut down, so it stays loaded.
  }
}

/// `root` precedes "/sys", "/proc" and "/dev". With offload disabled no driver is started.
OMPSPLIT_COLD inline void gather(const char* root, facts& known) {
  const std::string loaded = loaded_files();
  gather_images(loaded, known);
  describe_host(root, known.host);
  if (!known.offload_disabled || known.device_count > 0) { // LLVM 19 starts them regardless.
    // Distributions install ROCr on machines that have no use for it.
    bool want_rocr = ::access(format("%s/dev/kfd", root).c_str(), F_OK) == 0;
    for (const image_info& image : known.images)
      if (image.vendor == gpu_vendor::amd) want_rocr = true;
    ask_vendor(gpu_vendor::amd, loaded, want_rocr, known);
    ask_vendor(gpu_vendor::nvidia, loaded, true, known);
  }
  ask_kernel(root, known);
  for (card& gpu : known.cards)
    if (gpu.listed) find_nearby_cores(root, gpu.info);
}

} // namespace ompsplit::detail
