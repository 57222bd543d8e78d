// Asks the kernel about GPUs, including those that no vendor's library lists.
#pragma once

#include <ompsplit/device/facts.hpp>
#include <ompsplit/device/files.hpp>
#include <ompsplit/device/scan.hpp>

#include <sys/utsname.h>
#include <unistd.h>

#include <string>
#include <string_view>

// Each `root` is what precedes "/sys", "/proc" and "/dev": empty, except in tests.
namespace ompsplit::detail {

/// The card at `pci`, which is added if it is new.
OMPSPLIT_COLD inline card& card_at(facts& known, gpu_vendor vendor, const std::string& pci) {
  for (card& gpu : known.cards)
    if (gpu.info.pci == pci) return gpu;
  card& gpu = add_card(known, vendor);
  gpu.info.pci = pci;
  return gpu;
}

/// Records `node` as the card's obstacle, unless it can be opened or an earlier one cannot.
OMPSPLIT_COLD inline void need_node(const char* root, const std::string& node, card& gpu) {
  const std::string path = format("%s%s", root, node.c_str());
  if (gpu.listed || !gpu.blocked_node.empty() || ::access(path.c_str(), R_OK | W_OK) == 0) return;
  gpu.node_exists = errno != ENOENT;
  gpu.blocked_node = node;
}

OMPSPLIT_COLD inline void scan_pci(const char* root, facts& known) {
  const std::string names = list_folder(format("%s/sys/bus/pci/devices", root));
  for (std::string_view rest = names; !rest.empty();) {
    const std::string pci(take_until(rest, '\n'));
    const std::string folder = format("%s/sys/bus/pci/devices/%s", root, pci.c_str());
    const char* at = folder.c_str();
    const unsigned maker = leading_number(read_text(format("%s/vendor", at)));
    if (maker != 0x1002 && maker != 0x10DE) continue;
    const unsigned kind = leading_number(read_text(format("%s/class", at))) >> 16U;
    if (kind != 0x03 && kind != 0x12) continue; // Displays and accelerators, not their audio.
    card& gpu = card_at(known, maker == 0x1002 ? gpu_vendor::amd : gpu_vendor::nvidia, pci);
    gpu.on_bus = true;
    gpu.kernel_driver = field(read_text(format("%s/uevent", at)), "DRIVER");
    if (gpu.info.name.empty())
      gpu.info.name = format("%s GPU %04x:%04x", gpu.info.vendor.c_str(), maker,
                             leading_number(read_text(format("%s/device", at))));
  }
}

/// The kernel names the real chip even when HSA_OVERRIDE_GFX_VERSION makes ROCr name another.
OMPSPLIT_COLD inline void scan_kfd(const char* root, facts& known) {
  const std::string folder = format("%s/sys/class/kfd/kfd/topology/nodes", root);
  const std::string names = list_folder(folder);
  for (std::string_view rest = names; !rest.empty();) {
    const std::string node(take_until(rest, '\n'));
    const std::string text = read_text(format("%s/%s/properties", folder.c_str(), node.c_str()));
    if (leading_number(field(text, "simd_count")) == 0) continue;
    card& gpu = card_at(known, gpu_vendor::amd,
                        pci_address(leading_number(field(text, "domain")),
                                    leading_number(field(text, "location_id"))));
    const unsigned version = leading_number(field(text, "gfx_target_version"));
    if (version != 0 && (gpu.info.arch.empty() || !environment("HSA_OVERRIDE_GFX_VERSION").empty()))
      gpu.info.arch = format("gfx%u%x%x", version / 10000, version / 100 % 100, version % 100);
    if (gpu.targets.empty()) gpu.targets = gpu.info.arch;
    need_node(root, "/dev/kfd", gpu);
    need_node(root, format("/dev/dri/renderD%u", leading_number(field(text, "drm_render_minor"))),
              gpu);
  }
}

OMPSPLIT_COLD inline void scan_nvidia(const char* root, facts& known) {
  const std::string folder = format("%s/proc/driver/nvidia/gpus", root);
  const std::string names = list_folder(folder);
  for (std::string_view rest = names; !rest.empty();) {
    const std::string pci(take_until(rest, '\n'));
    const std::string text = read_text(format("%s/%s/information", folder.c_str(), pci.c_str()));
    card& gpu = card_at(known, gpu_vendor::nvidia, pci);
    if (!gpu.listed && !field(text, "Model").empty()) gpu.info.name = field(text, "Model");
    need_node(root, "/dev/nvidiactl", gpu);
    need_node(root, format("/dev/nvidia%u", leading_number(field(text, "Device Minor"))), gpu);
  }
  for (const card& gpu : known.cards)
    if (gpu.vendor == gpu_vendor::nvidia) return;

  // In a sandbox the device nodes may be the only trace of a card.
  const std::string nodes = list_folder(format("%s/dev", root));
  for (std::string_view rest = nodes; !rest.empty();) {
    const std::string node(take_until(rest, '\n'));
    if (node.size() < 7 || node != format("nvidia%u", leading_number(node.c_str() + 6))) continue;
    card& gpu = add_card(known, gpu_vendor::nvidia);
    gpu.info.name = format("NVIDIA GPU /dev/%s", node.c_str());
    need_node(root, "/dev/nvidiactl", gpu);
    need_node(root, format("/dev/%s", node.c_str()), gpu);
  }
}

/// Completes the cards that the vendors' libraries listed, and adds the rest.
OMPSPLIT_COLD inline void ask_kernel(const char* root, facts& known) {
  scan_pci(root, known);
  scan_kfd(root, known);
  scan_nvidia(root, known);
  for (card& gpu : known.cards) {
    if (gpu.info.name.empty()) gpu.info.name = format("%s GPU", gpu.info.vendor.c_str());
    need_node(root, gpu.vendor == gpu_vendor::amd ? "/dev/kfd" : "/dev/nvidiactl", gpu);
  }
}

OMPSPLIT_COLD inline void describe_host(const char* root, device_info& host) {
  const std::string text = read_text(format("%s/proc/cpuinfo", root));
  utsname system{};
  ::uname(&system);
  host.kind = device_kind::host;
  host.uid = "HOST";
  host.arch = system.machine;
  host.vendor = field(text, "vendor_id");
  host.name = field(text, "model name");
  if (host.name.empty()) host.name = field(text, "Model Name"); // LoongArch
  if (host.name.empty()) host.name = format("%s CPU", system.machine);
  host.memory = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
}

} // namespace ompsplit::detail
