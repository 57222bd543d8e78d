// A stand-in for the CUDA driver, complete enough for LLVM to start its cards and load images.
// STANDIN_CUDA lists the cards, such as "h200,t4". CUDA_VISIBLE_DEVICES takes indices.
#include "standin.hpp"

#include <ompsplit/device/cuda.hpp>

#include <cuda.h>

// LLVM and ompsplit look this one up by its first name.
#undef cuDeviceGetUuid

namespace {

namespace ours = ompsplit::detail::cu;
static_assert(sizeof(CUdevice) == sizeof(int) && sizeof(CUuuid) == 16);
static_assert(ours::multiprocessors == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(ours::capability_major == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(ours::capability_minor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(ours::no_device == CUDA_ERROR_NO_DEVICE);
static_assert(ours::pointer_ordinal == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);

struct chip {
  const char *name, *pci;
  int capability, multiprocessors;
  std::size_t gib;
};
constexpr chip h200{"NVIDIA H200", "0000:C1:00.0", 90, 132, 140};
constexpr chip t4{"Tesla T4", "0001:05:00.0", 75, 40, 16};

std::vector<std::string> cards() {
  return standin::visible_cards("STANDIN_CUDA", "CUDA_VISIBLE_DEVICES");
}
const chip& chip_of(CUdevice device) {
  return cards().at(static_cast<std::size_t>(device)) == "h200" ? h200 : t4;
}

template <class T, class Value>
CUresult answer(T* destination, Value value) {
  *destination = static_cast<T>(value);
  return CUDA_SUCCESS;
}
CUresult answer_text(char* destination, int size, const char* text) {
  std::snprintf(destination, static_cast<std::size_t>(size), "%s", text);
  return CUDA_SUCCESS;
}

unsigned* current = nullptr; // A context is its device's ordinal.
int anything = 0;            // Its address is every handle that only has to be non-null.
void* const some_handle = &anything;

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuInit(unsigned) {
  if (standin::fails(__func__)) return CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
  return cards().empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}
CUresult cuDeviceGetCount(int* count) { return answer(count, cards().size()); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return answer(device, ordinal); }
CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return answer_text(name, size, chip_of(device).name);
}
CUresult cuDeviceGetPCIBusId(char* pci, int size, CUdevice device) {
  return answer_text(pci, size, chip_of(device).pci);
}
CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice device) {
  return answer(bytes, chip_of(device).gib << 30U);
}
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  std::memset(uuid, chip_of(device).capability + 100, sizeof *uuid);
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const chip& self = chip_of(device);
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    return answer(value, self.multiprocessors);
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
    return answer(value, self.capability / 10);
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
    return answer(value, self.capability % 10);
  case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
    return answer(value, 32);
  default:
    return answer(value, 1024);
  }
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return answer(context, static_cast<void*>(new CUdevice(device)));
}
CUresult cuCtxSetCurrent(CUcontext context) {
  return answer(&current, static_cast<void*>(context));
}
CUresult cuMemAlloc(CUdeviceptr* address, std::size_t size) {
  return answer(address, reinterpret_cast<CUdeviceptr>(standin::allocate(size, *current)));
}
CUresult cuPointerGetAttribute(void* ordinal, CUpointer_attribute, CUdeviceptr address) {
  const auto found = standin::owners.find(reinterpret_cast<void*>(address));
  if (found == standin::owners.end()) return CUDA_ERROR_INVALID_VALUE;
  return answer(static_cast<int*>(ordinal), found->second);
}
CUresult cuMemAllocHost(void** block, std::size_t size) {
  return answer(block, std::calloc(size, 1));
}
CUresult cuStreamCreate(CUstream* stream, unsigned) { return answer(stream, some_handle); }
CUresult cuEventCreate(CUevent* event, unsigned) { return answer(event, some_handle); }
CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char*) {
  return answer(function, some_handle);
}
CUresult cuFuncGetParamInfo(CUfunction, std::size_t, std::size_t*, std::size_t*) {
  return CUDA_ERROR_INVALID_VALUE;
}
CUresult cuModuleLoadDataEx(CUmodule* loaded, const void* image, unsigned, CUjit_option*, void**) {
  return answer(loaded, const_cast<void*>(image));
}
CUresult cuModuleGetGlobal(CUdeviceptr* address, std::size_t* size, CUmodule loaded,
                           const char* name) {
  const Elf64_Sym* symbol = standin::find_symbol(loaded, name);
  if (symbol == nullptr) return CUDA_ERROR_NOT_FOUND;
  *address = reinterpret_cast<CUdeviceptr>(some_handle);
  return answer(size, symbol->st_size);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
/// The linker gives this every name that LLVM looks up and whose effect does not matter here.
int standin_success() { return 0; }
} // extern "C"
