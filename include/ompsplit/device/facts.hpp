// What discovery gathers. Numbering and diagnosis are pure functions of this.
#pragma once

#include <ompsplit/core/text.hpp>
#include <ompsplit/device/info.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace ompsplit::detail {

/// A physical GPU, as its vendor's library and the kernel describe it.
struct card {
  gpu_vendor vendor = gpu_vendor::none;
  device_info info;
  std::uint64_t handle = 0;  ///< Its HSA agent or its CUDA ordinal.
  std::string other_uid;     ///< A second UID by which the OpenMP runtime may know it.
  bool listed = false;       ///< By the vendor's library. Such cards are in that library's order.
  std::string targets;       ///< What it runs: "gfx906:sramecc+:xnack- gfx9-generic:xnack-".
  bool on_bus = false;       ///< Seen among the kernel's PCI devices.
  std::string kernel_driver; ///< The module that is bound to it there.
  std::string blocked_node;  ///< A device node that it needs and that this user cannot open.
  bool node_exists = false;  ///< Whether `blocked_node` exists at all.
};

/// ROCr, or the CUDA driver.
struct vendor_library {
  bool in_process = false; ///< It was loaded before discovery. Otherwise OpenMP is not using it.
  std::string path;        ///< Empty if it was not opened.
  std::string open_error;  ///< The loader's message, if the name that LLVM uses failed.
  std::string call_error;  ///< The call that failed, and its status.
  std::string filter;      ///< "ROCR_VISIBLE_DEVICES=1", if that variable is set.
};

struct facts {
  std::vector<card> cards;
  std::vector<image_info> images;
  std::string image_errors;
  vendor_library rocr, cuda;
  device_info host;
  int device_count = 0;
  bool gnu = false; ///< The OpenMP runtime is GCC's.
  bool offload_disabled = false;
  bool has_uids = false; ///< The runtime has `omp_get_uid_from_device`.
  /// Asks the runtime for a device's UID. Without `has_uids` it is empty for all but cards.
  std::string (*uid_of)(const facts&, int) = nullptr;

  [[nodiscard]] const vendor_library& library(gpu_vendor vendor) const {
    return vendor == gpu_vendor::amd ? rocr : cuda;
  }
};

/// The names that go with a vendor.
struct vendor_names {
  const char* vendor;
  const char* runtime;
  const char* library; ///< As LLVM opens it. GCC, and a linked program, add ".1".
  const char* kernel_driver;
  const char* filter;
  const char* gcc_target;
};

constexpr vendor_names names_of(gpu_vendor vendor) {
  if (vendor == gpu_vendor::amd)
    return {"AMD",          "ROCr", "libhsa-runtime64.so", "amdgpu", "ROCR_VISIBLE_DEVICES",
            "amdgcn-amdhsa"};
  return {"NVIDIA", "the CUDA driver",      "libcuda.so",
          "nvidia", "CUDA_VISIBLE_DEVICES", "nvptx-none"};
}

OMPSPLIT_COLD inline card& add_card(facts& known, gpu_vendor vendor) {
  card fresh;
  fresh.vendor = vendor;
  fresh.info.vendor = names_of(vendor).vendor;
  known.cards.push_back(fresh);
  return known.cards.back();
}

/// A PCI address from AMD's packed bus, device and function.
OMPSPLIT_COLD inline std::string pci_address(unsigned domain, unsigned location) {
  return format("%04x:%02x:%02x.%x", domain, location >> 8U & 0xFFU, location >> 3U & 0x1FU,
                location & 7U);
}

} // namespace ompsplit::detail
