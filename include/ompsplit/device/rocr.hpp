// Asks ROCr, AMD's HSA runtime, about its GPUs.
#pragma once

#include <ompsplit/device/facts.hpp>
#include <ompsplit/device/process.hpp>

#include <cstdint>
#include <string>
#include <string_view>

namespace ompsplit::detail {

/// The little of HSA's interface that is used, so that its headers are not needed.
namespace hsa {
using handle = std::uint64_t;
inline constexpr int agent_name = 0, agent_feature = 2, agent_device = 17;
inline constexpr int agent_compute_units = 0xA002, agent_location = 0xA006;
inline constexpr int agent_product = 0xA009, agent_domain = 0xA00F, agent_uuid = 0xA011;
inline constexpr int isa_name_length = 0, isa_name = 1;
inline constexpr int pool_segment = 0, pool_size = 2;
inline constexpr unsigned device_gpu = 1, feature_kernel_dispatch = 1, segment_global = 0;
struct pointer_info {
  std::uint32_t size, type;
  void* unused[4];
  handle owner;
};
} // namespace hsa

struct rocr_visit {
  void* library;
  facts& known;
  int gpus;
};

OMPSPLIT_COLD inline int visit_isa(hsa::handle isa, void* data) {
  const rocr_visit& visit = *static_cast<rocr_visit*>(data);
  const library_function get(visit.library, "hsa_isa_get_info_alt");
  char name[256] = {};
  unsigned length = 0;
  if (get(isa, hsa::isa_name_length, static_cast<void*>(&length)) != 0 || length >= sizeof name)
    return 0;
  get(isa, hsa::isa_name, static_cast<void*>(name)); // "amdgcn-amd-amdhsa--gfx906:xnack-"
  std::string& targets = visit.known.cards.back().targets;
  if (const char* target = std::strstr(name, "gfx"))
    targets += format("%s%s", targets.empty() ? "" : " ", target);
  return 0;
}

/// A card's memory appears as several pools of the same size, so take the largest, not the sum.
OMPSPLIT_COLD inline int visit_pool(hsa::handle pool, void* data) {
  const rocr_visit& visit = *static_cast<rocr_visit*>(data);
  const library_function get(visit.library, "hsa_amd_memory_pool_get_info");
  unsigned segment = 0;
  std::size_t size = 0;
  get(pool, hsa::pool_segment, static_cast<void*>(&segment));
  get(pool, hsa::pool_size, static_cast<void*>(&size));
  std::size_t& memory = visit.known.cards.back().info.memory;
  if (segment == hsa::segment_global && size > memory) memory = size;
  return 0;
}

OMPSPLIT_COLD inline int visit_agent(hsa::handle agent, void* data) {
  rocr_visit& visit = *static_cast<rocr_visit*>(data);
  const library_function get(visit.library, "hsa_agent_get_info");
  unsigned device = 0, features = 0;
  if (const int status = get(agent, hsa::agent_device, static_cast<void*>(&device))) return status;
  get(agent, hsa::agent_feature, static_cast<void*>(&features));
  if (device != hsa::device_gpu || (features & hsa::feature_kernel_dispatch) == 0) return 0;

  // An older ROCr lacks some attributes; they stay unknown.
  char arch[65] = {}, product[65] = {}, uuid[65] = {};
  unsigned domain = 0, location = 0;
  card& gpu = add_card(visit.known, gpu_vendor::amd);
  get(agent, hsa::agent_name, static_cast<void*>(arch));
  get(agent, hsa::agent_product, static_cast<void*>(product));
  get(agent, hsa::agent_uuid, static_cast<void*>(uuid));
  get(agent, hsa::agent_compute_units, static_cast<void*>(&gpu.info.compute_units));
  get(agent, hsa::agent_domain, static_cast<void*>(&domain));
  if (get(agent, hsa::agent_location, static_cast<void*>(&location)) == 0)
    gpu.info.pci = pci_address(domain, location);
  gpu.listed = true;
  gpu.handle = agent;
  gpu.info.arch = arch;
  gpu.info.name = product;
  gpu.info.uid = uuid[0] == '\0' || has_text(uuid, "-XX") ? format("AMDGPU-%d", visit.gpus)
                                                          : format("AMDGPU-%s", uuid);
  ++visit.gpus;
  library_function(visit.library, "hsa_agent_iterate_isas")(agent, visit_isa, data);
  library_function(visit.library, "hsa_amd_agent_iterate_memory_pools")(agent, visit_pool, data);
  if (gpu.targets.empty()) gpu.targets = arch;
  return 0;
}

/// Adds the GPUs that the open ROCr `library` lists.
OMPSPLIT_COLD inline void ask_rocr(void* library, facts& known) {
  const library_function init(library, "hsa_init"), iterate(library, "hsa_iterate_agents");
  if (!init.succeeded(init(), known.rocr)) return;
  rocr_visit visit{library, known, 0};
  iterate.succeeded(iterate(visit_agent, static_cast<void*>(&visit)), known.rocr);
  library_function(library, "hsa_shut_down")(); // ROCr counts its users.
}

OMPSPLIT_COLD inline bool rocr_owns(void* library, const card& gpu, void* block) {
  hsa::pointer_info info{sizeof info, 0, {}, 0};
  library_function(library, "hsa_amd_pointer_info")(block, &info, nullptr, nullptr, nullptr);
  return info.type != 0 && info.owner == gpu.handle;
}

} // namespace ompsplit::detail
