// The pools that ompsplit is timed on: each device alone, and all together.
#pragma once

#include "suite.hpp"

#include <ompsplit/ompsplit.hpp>

#include <algorithm>

namespace bench {

namespace os = ompsplit;

/// A pool, made at its first use and kept: its buffers and rates are part of a warm call.
struct choice {
  std::string who, selector;
  role kind;
  bool host_only = false;
  std::shared_ptr<std::unique_ptr<os::pool>> made = std::make_shared<std::unique_ptr<os::pool>>();

  [[nodiscard]] os::pool& pool() const {
    if (!*made) *made = std::make_unique<os::pool>(selector);
    return **made;
  }
};

inline std::string shares(const os::pool& pool) {
  std::string text;
  if (pool.lanes().size() > 1)
    for (const auto& lane : pool.last_report().lanes)
      text +=
          os::detail::format("%s%s=%.3f", text.empty() ? "" : " ", lane.name.c_str(), lane.share);
  return text;
}

/// OMPSPLIT_DEVICES, or the default pool, or without a GPU two CPU-backed devices and the host.
inline std::string everything() {
  const std::string_view asked = os::detail::environment("OMPSPLIT_DEVICES");
  if (!os::detail::normalized(asked).empty()) return std::string(asked);
  const auto has = [](os::device_kind kind) {
    return std::ranges::any_of(os::this_machine().devices, [&](const auto& device) {
      return device.usable && device.kind == kind;
    });
  };
  if (has(os::device_kind::gpu)) return "gpu,host";
  return has(os::device_kind::cpu_backed) ? "virtual:0,virtual:1,host" : "host";
}

inline std::vector<choice> choose_pools(platform& machine) {
  const choice all{"ompsplit:all", everything(), adaptive};
  std::vector<choice> pools;
  std::string names, equal_weights;
  std::vector<os::lane_info> lanes;
  for (const bool hosts : {false, true})
    for (const os::lane_info& lane : all.pool().lanes())
      if ((lane.device->kind == os::device_kind::host) == hosts) lanes.push_back(lane);
  for (const auto& [name, device] : lanes) {
    equal_weights += (equal_weights.empty() ? "" : ",") + name + "=1";
    if (std::ranges::count(pools, name, &choice::selector) != 0) continue;
    const bool host = device->kind == os::device_kind::host;
    pools.push_back({"ompsplit:" + name, name, pools.empty() ? first_device : other_device, host});
    names += (names.empty() ? "" : ",") + name;
    machine.context.emplace_back(
        "device " + name, os::detail::format("%s (%s, %d compute units)", device->name.c_str(),
                                             device->arch.c_str(), device->compute_units));
    if (!host) machine.offload.push_back(device->number);
    if (device->kind == os::device_kind::gpu) {
      const std::size_t bytes = device->memory != 0 ? device->memory : std::size_t{4} << 30U;
      if (machine.smallest_memory == 0 || bytes < machine.smallest_memory)
        machine.smallest_memory = bytes;
    }
  }
  machine.first_arch = lanes[0].device->arch;
  machine.first_pci = lanes[0].device->pci;
  machine.context.emplace_back("lanes", names);
  machine.context.emplace_back("has_gpu", machine.smallest_memory != 0 ? "yes" : "no");
  pools.push_back(all);
  if (lanes.size() > 1) pools.push_back({"ompsplit:equal", equal_weights, equal});
  pools.push_back({"ompsplit:twice", lanes[0].name + "=1," + lanes[0].name + "=1", twice});
  return pools;
}

} // namespace bench
