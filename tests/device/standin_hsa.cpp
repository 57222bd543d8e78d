// A stand-in for ROCr, complete enough for LLVM to start its cards and load images. No kernel runs.
// STANDIN_HSA lists the cards, such as "mi50,wx3200". ROCR_VISIBLE_DEVICES takes indices.
#include "standin.hpp"

#include <ompsplit/device/rocr.hpp>

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <array>
#include <cstdint>

namespace {

namespace ours = ompsplit::detail::hsa;
static_assert(sizeof(ours::handle) == sizeof(hsa_agent_t) && sizeof(int) == sizeof(hsa_status_t));
static_assert(ours::agent_name == HSA_AGENT_INFO_NAME);
static_assert(ours::agent_feature == HSA_AGENT_INFO_FEATURE);
static_assert(ours::agent_device == HSA_AGENT_INFO_DEVICE);
static_assert(ours::agent_compute_units == HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
static_assert(ours::agent_location == HSA_AMD_AGENT_INFO_BDFID);
static_assert(ours::agent_product == HSA_AMD_AGENT_INFO_PRODUCT_NAME);
static_assert(ours::agent_domain == HSA_AMD_AGENT_INFO_DOMAIN);
static_assert(ours::agent_uuid == HSA_AMD_AGENT_INFO_UUID);
static_assert(ours::isa_name_length == HSA_ISA_INFO_NAME_LENGTH);
static_assert(ours::isa_name == HSA_ISA_INFO_NAME);
static_assert(ours::pool_segment == HSA_AMD_MEMORY_POOL_INFO_SEGMENT);
static_assert(ours::pool_size == HSA_AMD_MEMORY_POOL_INFO_SIZE);
static_assert(ours::device_gpu == HSA_DEVICE_TYPE_GPU);
static_assert(ours::feature_kernel_dispatch == HSA_AGENT_FEATURE_KERNEL_DISPATCH);
static_assert(ours::segment_global == HSA_AMD_SEGMENT_GLOBAL);
static_assert(offsetof(ours::pointer_info, type) == offsetof(hsa_amd_pointer_info_t, type));
static_assert(offsetof(ours::pointer_info, owner) == offsetof(hsa_amd_pointer_info_t, agentOwner));

struct model {
  const char *key, *product, *arch, *uuid;
  std::uint32_t compute_units, location;
  std::size_t gib;
  std::array<const char*, 2> isas;
};

constexpr model cpu{"", "Host", "Host", "CPU-XX", 4, 0, 64, {}};
constexpr model models[] = {
    {"mi50",
     "AMD Instinct MI50",
     "gfx906",
     "GPU-5ee1a0c172dc768b",
     60,
     0x4300,
     16,
     {"amdgcn-amd-amdhsa--gfx906:sramecc+:xnack-", "amdgcn-amd-amdhsa--gfx9-generic:xnack-"}},
    {"wx3200",
     "AMD Radeon Pro WX 3200",
     "gfx803",
     "GPU-XX",
     10,
     0x0A00,
     4,
     {"amdgcn-amd-amdhsa--gfx803"}}};

// A handle is the address of what it stands for. A pool's is its model's, plus its kind.
std::uint64_t handle_of(const void* object) { return reinterpret_cast<std::uint64_t>(object); }
const model& model_at(std::uint64_t handle) {
  return *reinterpret_cast<const model*>(handle & ~7UL);
}
enum pool_kind : std::uint64_t { coarse, fine, kernarg, group };

template <class T>
hsa_status_t put(void* destination, T value) {
  std::memcpy(destination, static_cast<const void*>(&value), sizeof(T));
  return HSA_STATUS_SUCCESS;
}
hsa_status_t put_text(void* destination, const char* text) {
  std::memcpy(destination, text, std::strlen(text) + 1);
  return HSA_STATUS_SUCCESS;
}

int users = 0;
constexpr hsa_status_t success = HSA_STATUS_SUCCESS, invalid = HSA_STATUS_ERROR_INVALID_ARGUMENT;

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

hsa_status_t hsa_init() {
  if (standin::fails(__func__)) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  ++users;
  return success;
}

hsa_status_t hsa_shut_down() {
  if (--users < 0) std::abort();
  return success;
}

hsa_status_t hsa_status_string(hsa_status_t, const char** text) {
  *text = "stand-in failure";
  return success;
}

hsa_status_t hsa_system_get_info(hsa_system_info_t, void*) { return invalid; }

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void*), void* data) {
  if (users == 0) return HSA_STATUS_ERROR_NOT_INITIALIZED;
  if (standin::fails(__func__)) return HSA_STATUS_ERROR;
  hsa_status_t status = visit({handle_of(&cpu)}, data);
  for (const std::string& key : standin::visible_cards("STANDIN_HSA", "ROCR_VISIBLE_DEVICES"))
    for (const model& gpu : models)
      if (status == success && key == gpu.key) status = visit({handle_of(&gpu)}, data);
  return status;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void* value) {
  const model& self = model_at(agent.handle);
  switch (static_cast<int>(attribute)) {
  case HSA_AGENT_INFO_NAME:
    return put_text(value, self.arch);
  case HSA_AMD_AGENT_INFO_PRODUCT_NAME:
    return put_text(value, self.product);
  case HSA_AMD_AGENT_INFO_UUID:
    return put_text(value, self.uuid);
  case HSA_AGENT_INFO_DEVICE:
    return put(value, &self == &cpu ? HSA_DEVICE_TYPE_CPU : HSA_DEVICE_TYPE_GPU);
  case HSA_AGENT_INFO_FEATURE:
    return put(value, HSA_AGENT_FEATURE_KERNEL_DISPATCH);
  case HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT:
    return put(value, self.compute_units);
  case HSA_AMD_AGENT_INFO_BDFID:
    return put(value, self.location);
  case HSA_AMD_AGENT_INFO_DOMAIN:
    return put(value, 0U);
  case HSA_AGENT_INFO_WORKGROUP_MAX_DIM:
    return put(value, std::array<std::uint16_t, 3>{1024, 1024, 1024});
  case HSA_AGENT_INFO_GRID_MAX_DIM:
    return put(value, hsa_dim3_t{~0U, ~0U, ~0U});
  case HSA_AGENT_INFO_WAVEFRONT_SIZE:
  case HSA_AGENT_INFO_QUEUE_MAX_SIZE:
  case HSA_AGENT_INFO_QUEUES_MAX:
  case HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU:
    return put(value, 64U);
  default:
    return invalid;
  }
}

hsa_status_t hsa_agent_iterate_isas(hsa_agent_t agent, hsa_status_t (*visit)(hsa_isa_t, void*),
                                    void* data) {
  for (const char* name : model_at(agent.handle).isas)
    if (name != nullptr) visit({handle_of(name)}, data);
  return success;
}

hsa_status_t hsa_isa_get_info_alt(hsa_isa_t isa, hsa_isa_info_t attribute, void* value) {
  const char* name = reinterpret_cast<const char*>(isa.handle);
  if (attribute == HSA_ISA_INFO_NAME) return put_text(value, name);
  return put(value, static_cast<std::uint32_t>(std::strlen(name) + 1));
}

hsa_status_t hsa_amd_agent_iterate_memory_pools(hsa_agent_t agent,
                                                hsa_status_t (*visit)(hsa_amd_memory_pool_t, void*),
                                                void* data) {
  for (const pool_kind kind : {coarse, fine, agent.handle == handle_of(&cpu) ? kernarg : group})
    visit({agent.handle + kind}, data);
  return success;
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t pool,
                                          hsa_amd_memory_pool_info_t attribute, void* value) {
  constexpr unsigned flags[] = {
      HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED,
      HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED | HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT,
      0};
  const std::uint64_t kind = pool.handle & 7U;
  switch (attribute) {
  case HSA_AMD_MEMORY_POOL_INFO_SEGMENT:
    return put(value, kind == group ? HSA_AMD_SEGMENT_GROUP : HSA_AMD_SEGMENT_GLOBAL);
  case HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS:
    return put(value, flags[kind]);
  case HSA_AMD_MEMORY_POOL_INFO_SIZE:
    return put(value, kind == group ? 65536 : model_at(pool.handle).gib << 30U);
  default:
    return invalid;
  }
}

hsa_status_t hsa_amd_agent_memory_pool_get_info(hsa_agent_t, hsa_amd_memory_pool_t,
                                                hsa_amd_agent_memory_pool_info_t, void* value) {
  return put(value, HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT);
}

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, std::size_t size,
                                          std::uint32_t, void** block) {
  *block = standin::allocate(size, handle_of(&model_at(pool.handle)));
  return success;
}

hsa_status_t hsa_amd_pointer_info(const void* block, hsa_amd_pointer_info_t* info,
                                  void* (*)(std::size_t), std::uint32_t*, hsa_agent_t**) {
  const bool known = standin::owners.contains(block);
  info->type = known ? HSA_EXT_POINTER_TYPE_HSA : HSA_EXT_POINTER_TYPE_UNKNOWN;
  if (known) info->agentOwner.handle = standin::owners[block];
  return success;
}

hsa_status_t hsa_amd_memory_async_copy(void* to, hsa_agent_t, const void* from, hsa_agent_t,
                                       std::size_t size, std::uint32_t, const hsa_signal_t*,
                                       hsa_signal_t) {
  std::memcpy(to, from, size);
  return success;
}

hsa_status_t hsa_amd_memory_lock(void* host, std::size_t, hsa_agent_t*, int, void** mapped) {
  return put(static_cast<void*>(mapped), host);
}

hsa_status_t hsa_amd_signal_async_handler(hsa_signal_t, hsa_signal_condition_t, hsa_signal_value_t,
                                          hsa_amd_signal_handler handler, void* data) {
  handler(0, data);
  return success;
}

hsa_status_t hsa_queue_create(hsa_agent_t agent, std::uint32_t size, hsa_queue_type32_t,
                              void (*)(hsa_status_t, hsa_queue_t*, void*), void*, std::uint32_t,
                              std::uint32_t, hsa_queue_t** queue) {
  if (standin::fails(model_at(agent.handle).arch)) return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
  *queue = new hsa_queue_t{};
  (*queue)->size = size;
  (*queue)->base_address = new hsa_kernel_dispatch_packet_t[size];
  return success;
}

/// Every launch begins here, so this is where a test makes one abort.
std::uint64_t hsa_queue_add_write_index_relaxed(const hsa_queue_t*, std::uint64_t) {
  standin::fails(__func__);
  return 0;
}

hsa_status_t hsa_code_object_reader_create_from_memory(const void* image, std::size_t,
                                                       hsa_code_object_reader_t* reader) {
  return put(reader, image);
}

hsa_status_t hsa_executable_create_alt(hsa_profile_t, hsa_default_float_rounding_mode_t,
                                       const char*, hsa_executable_t* executable) {
  return put(executable, new hsa_code_object_reader_t);
}

hsa_status_t hsa_executable_load_agent_code_object(hsa_executable_t executable, hsa_agent_t,
                                                   hsa_code_object_reader_t reader, const char*,
                                                   hsa_loaded_code_object_t*) {
  if (standin::fails(__func__)) return HSA_STATUS_ERROR_INVALID_CODE_OBJECT;
  return put(reinterpret_cast<void*>(executable.handle), reader);
}

hsa_status_t hsa_executable_validate(hsa_executable_t, std::uint32_t* result) {
  return put(result, 0U);
}

hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t executable, const char* name,
                                               const hsa_agent_t*,
                                               hsa_executable_symbol_t* symbol) {
  const Elf64_Sym* found = standin::find_symbol(*reinterpret_cast<void**>(executable.handle), name);
  return found != nullptr ? put(symbol, found) : HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
}

hsa_status_t hsa_executable_symbol_get_info(hsa_executable_symbol_t symbol,
                                            hsa_executable_symbol_info_t attribute, void* value) {
  const std::size_t size = reinterpret_cast<const Elf64_Sym*>(symbol.handle)->st_size;
  switch (attribute) {
  case HSA_EXECUTABLE_SYMBOL_INFO_TYPE:
    return put(value, HSA_SYMBOL_KIND_KERNEL);
  case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE:
    return put(value, static_cast<std::uint32_t>(size));
  case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS:
    return put(value, std::calloc(size, 1));
  case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE:
    return put(value, 4096U);
  default:
    return success;
  }
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
/// The linker gives this every name that LLVM looks up and whose effect does not matter here.
int standin_success() { return 0; }
} // extern "C"
