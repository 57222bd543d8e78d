// Asks the CUDA driver about its GPUs, without creating a context, and sets how threads wait.
#pragma once

#include <ompsplit/device/facts.hpp>
#include <ompsplit/device/process.hpp>

namespace ompsplit::detail {

/// The little of the driver's interface that is used, so that its header is not needed.
namespace cu {
inline constexpr int multiprocessors = 16, capability_major = 75, capability_minor = 76;
inline constexpr int pointer_ordinal = 9, no_device = 100;
inline constexpr unsigned schedule_auto = 0;
} // namespace cu

OMPSPLIT_COLD inline std::string cuda_uid(const library_function& get_uuid, int device) {
  unsigned char uuid[16] = {};
  get_uuid(uuid, device);
  std::string uid = "CUDA-";
  for (const unsigned byte : uuid) uid += format("%02x", byte);
  return uid;
}

OMPSPLIT_COLD inline void describe_cuda_device(void* library, int device, card& gpu) {
  const library_function attribute(library, "cuDeviceGetAttribute");
  char name[256] = {}, pci[32] = {};
  int major = 0, minor = 0;
  library_function(library, "cuDeviceGetName")(name, int{sizeof name} - 1, device);
  library_function(library, "cuDeviceGetPCIBusId")(pci, int{sizeof pci} - 1, device);
  library_function(library, "cuDeviceTotalMem_v2")(&gpu.info.memory, device);
  attribute(&gpu.info.compute_units, cu::multiprocessors, device);
  attribute(&major, cu::capability_major, device);
  attribute(&minor, cu::capability_minor, device);
  gpu.listed = true;
  gpu.info.name = name;
  gpu.info.pci = normalized(pci);
  if (major > 0) gpu.targets = gpu.info.arch = format("sm_%d%d", major, minor);
  // These differ on a MIG instance, and LLVM calls the one that its build's cuda.h chose.
  gpu.info.uid = cuda_uid(library_function(library, "cuDeviceGetUuid"), device);
  gpu.other_uid = cuda_uid(library_function(library, "cuDeviceGetUuid_v2"), device);
}

/// Adds the GPUs that the open driver `library` lists.
OMPSPLIT_COLD inline void ask_cuda(void* library, facts& known) {
  const library_function init(library, "cuInit"), get_count(library, "cuDeviceGetCount"),
      get(library, "cuDeviceGet");
  const int status = init(0U);
  int count = 0;
  if (status == cu::no_device || !init.succeeded(status, known.cuda) ||
      !get_count.succeeded(get_count(&count), known.cuda))
    return;
  for (int ordinal = 0, device = 0; ordinal < count; ++ordinal) {
    if (!get.succeeded(get(&device, ordinal), known.cuda)) continue;
    card& gpu = add_card(known, gpu_vendor::nvidia);
    gpu.handle = static_cast<unsigned>(ordinal);
    describe_cuda_device(library, device, gpu);
  }
}

OMPSPLIT_COLD inline bool cuda_owns(void* library, const card& gpu, void* block) {
  unsigned ordinal = 0;
  return library_function(library, "cuPointerGetAttribute")(&ordinal, cu::pointer_ordinal, block) ==
             0 &&
         ordinal == gpu.handle;
}

/// LLVM makes threads sleep while they wait for an NVIDIA GPU, and waking takes longer than a small
/// kernel. This restores the driver's own default, unless OMP_WAIT_POLICY asks for sleep.
OMPSPLIT_COLD inline void wait_actively(const device_info& gpu) {
  if (gpu.vendor != "NVIDIA" || normalized(environment("OMP_WAIT_POLICY")) == "passive") return;
  void* const library = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return;
  int device = 0;
  if (library_function(library, "cuDeviceGetByPCIBusId")(&device, gpu.pci.c_str()) == 0)
    library_function(library, "cuDevicePrimaryCtxSetFlags_v2")(device, cu::schedule_auto);
  ::dlclose(library);
}

} // namespace ompsplit::detail
