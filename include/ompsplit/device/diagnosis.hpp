// Says why a GPU that is present goes unused, and what to do about it.
#pragma once

#include <ompsplit/device/architecture.hpp>
#include <ompsplit/device/facts.hpp>
#include <ompsplit/device/numbering.hpp>

#include <string>
#include <string_view>

namespace ompsplit::detail {

/// How to build an image for `gpu`.
OMPSPLIT_COLD inline std::string image_advice(const facts& known, const card& gpu) {
  std::string_view targets = gpu.targets;
  const std::string name(processor_of(take_until(targets, ' ')));
  const char* arch = name.c_str();
  const char* gcc_target = names_of(gpu.vendor).gcc_target;
  if (known.gnu && gpu.vendor == gpu_vendor::nvidia) {
    unsigned isa = 35; // The newest that GCC 12 has and the card can run.
    for (const unsigned offered : {53U, 70U, 75U, 80U})
      if (offered <= compute_capability(name)) isa = offered;
    return format("build with -foffload=%s -foffload-options=nvptx-none=-misa=sm_%u", gcc_target,
                  isa);
  }
  std::string advice =
      known.gnu ? format("build with -foffload=%s -foffload-options=-march=%s", gcc_target, arch)
                : format("build with --offload-arch=%s (in CMake, add %s to the ARCHS of "
                         "ompsplit_offload)",
                         arch, arch);
  if (const char* generic = generic_target(name); !known.gnu && generic[0] != '\0')
    advice += format(", or for its whole family with --offload-arch=%s, which needs code object v6 "
                     "and ROCm 6.3 or later",
                     generic);
  if (!is_known_arch(name))
    advice += format(". ompsplit does not know %s: this follows its family's pattern, is untested "
                     "and may need a newer compiler",
                     arch);
  return advice;
}

/// For a card that its vendor's library does not list: the lowest layer that is at fault.
OMPSPLIT_COLD inline void explain_unlisted(const facts& known, const card& gpu, unused_gpu& out) {
  const vendor_names names = names_of(gpu.vendor);
  const vendor_library& library = known.library(gpu.vendor);
  const char* node = gpu.blocked_node.c_str();
  if (gpu.on_bus && gpu.kernel_driver != names.kernel_driver) {
    out.reason = gpu.kernel_driver.empty()
                     ? format("no kernel driver is bound to it")
                     : format("the kernel driver %s holds it", gpu.kernel_driver.c_str());
    out.fix = format("install the %s kernel driver and bind the card to it", names.kernel_driver);
  } else if (gpu.node_exists) {
    out.reason = format("this user has no permission to open %s", node);
    out.fix =
        format("join the group that owns %s, usually render or video, and log in again", node);
  } else if (node[0] != '\0') {
    out.reason = format("%s does not exist", node);
    out.fix = format("load the %s kernel driver; in a container or a batch job, ask for the device",
                     names.kernel_driver);
  } else if (library.path.empty()) {
    out.reason = format("%s cannot be opened (%s)", names.library, library.open_error.c_str());
    out.fix = format("install %s, or add its folder to LD_LIBRARY_PATH", names.runtime);
  } else if (!library.call_error.empty()) {
    out.reason = format("%s at %s failed: %s", names.runtime, library.path.c_str(),
                        library.call_error.c_str());
    out.fix = format("check that this library is the real one and matches the %s kernel driver",
                     names.kernel_driver);
  } else if (!library.filter.empty()) {
    out.reason = format("%s hides it", library.filter.c_str());
    out.fix = format("unset %s, or add the card to it", names.filter);
  } else {
    out.reason = format("%s at %s does not list it", names.runtime, library.path.c_str());
    out.fix = format("install a version of %s that supports this chip", names.runtime);
  }
  for (const image_info& image : known.images)
    if (image.vendor == gpu.vendor) return;
  if (!gpu.targets.empty()) out.fix += format("; then %s", image_advice(known, gpu).c_str());
}

/// For a listed card that no image suits: a near miss, if there is one.
OMPSPLIT_COLD inline std::string why_no_image(const facts& known, const card& gpu) {
  std::string built;
  for (const image_info& image : known.images) {
    const char* arch = image.arch.c_str();
    const std::string_view processor = processor_of(image.arch);
    if (image.vendor == gpu_vendor::amd && gpu.vendor == gpu_vendor::amd && !processor.empty()) {
      if (has_text(gpu.targets, processor))
        return format("the image is for %s, but the card runs as %s", arch, gpu.targets.c_str());
      if (processor == generic_target(gpu.info.arch))
        return format("the image is for %s, which this ROCr is too old to offer", arch);
    }
    if (image.vendor != gpu_vendor::none && !has_text(built, arch))
      built += format("%s%s", built.empty() ? "" : ", ", arch);
  }
  if (built.empty() && !known.image_errors.empty()) {
    std::string_view errors = known.image_errors;
    return format("no GPU image could be read (%s)", std::string(take_until(errors, '\n')).c_str());
  }
  return built.empty() ? format("the program has no GPU image")
                       : format("the program has no image for it, only for %s", built.c_str());
}

/// For a card that its vendor's library lists. `device` is its OpenMP device, if it has one.
OMPSPLIT_COLD inline void explain_listed(const facts& known, const card& gpu, unsigned skips,
                                         const device_info* device, unused_gpu& out) {
  const vendor_names names = names_of(gpu.vendor);
  const vendor_library& library = known.library(gpu.vendor);
  const int found = first_image(known, gpu, 0);
  if (found < 0) {
    out.reason = why_no_image(known, gpu);
    out.fix = image_advice(known, gpu);
    return;
  }
  const image_info& image = known.images[static_cast<std::size_t>(found)];
  const std::string* lacking = file_without_image(known, gpu, skips);
  // Refusing every image of a vendor also leaves its library unloaded, so versions come first.
  const bool versions_matter = !known.gnu && library.open_error.empty();
  const bool refused =
      first_image(known, gpu, skip_old_code_objects | (known.has_uids ? 0 : skip_new_formats)) < 0;
  if (device != nullptr && lacking != nullptr) {
    out.reason =
        format("%s has kernels, but no image that the runtime can load on it", lacking->c_str());
    out.fix = image_advice(known, gpu).insert(0, "for that file too, ");
  } else if (versions_matter && refused && gpu.vendor == gpu_vendor::amd) {
    out.reason =
        format("its image has code object v%d, which this OpenMP runtime refuses", image.version);
    out.fix = "build that image with -mcode-object-version=5, or use a runtime that accepts it";
  } else if (versions_matter && refused) {
    out.reason = format("its image has CUDA 13's format (ABI version %d), which this OpenMP "
                        "runtime refuses",
                        image.version);
    out.fix = "build with CUDA 12's ptxas (--cuda-path), or with LLVM 22";
  } else if (!library.in_process && known.gnu) {
    out.reason = format("libgomp has no plugin for %s", names.gcc_target);
    out.fix = format("install libgomp-plugin-%s.so.1, or add its folder to LD_LIBRARY_PATH",
                     gpu.vendor == gpu_vendor::amd ? "gcn" : "nvptx");
  } else if (!library.in_process && library.open_error.empty()) {
    out.reason = format("the OpenMP runtime had not opened %s", library.path.c_str());
    out.fix = "add its folder to LD_LIBRARY_PATH, and make no pool in a static constructor of a "
              "shared library that has no images of its own";
  } else if (!library.in_process) {
    out.reason = format("the OpenMP runtime cannot open %s, which it needs by that exact name",
                        names.library);
    out.fix = format("make a link named %s to %s, in a folder on LD_LIBRARY_PATH", names.library,
                     library.path.c_str());
  } else if (!known.gnu && !known.has_uids && has_text(gpu.targets, "generic")) {
    out.reason =
        "this ROCr also lists a generic target for it, and LLVM 19 then overlooks the chip's own";
    out.fix = "build with LLVM 22";
  } else {
    out.reason = "it has an image, but the OpenMP runtime could not start it";
    out.fix = format("check that no other process holds the card, and that %s at %s is new enough "
                     "for the OpenMP runtime",
                     names.runtime, library.path.c_str());
    if (gpu.vendor == gpu_vendor::amd)
      out.fix += format(" and for code object v%d (v6 needs ROCm 6.3)", image.version);
  }
}

/// The machine that the facts describe.
OMPSPLIT_COLD inline machine diagnose(const facts& known) {
  machine result;
  const unsigned skips = number_devices(known, result.devices);
  for (const image_info& image : known.images) result.images.push_back(image);
  result.image_errors = known.image_errors;
  for (const card& gpu : known.cards) {
    const device_info* own = nullptr;
    bool vendor_in_use = false;
    for (const device_info& device : result.devices) {
      if (gpu.listed && device.uid == gpu.info.uid) own = &device;
      if (device.usable && device.vendor == gpu.info.vendor) vendor_in_use = true;
    }
    if (own != nullptr && own->usable) continue;
    unused_gpu out{gpu.info.name, gpu.info.arch, gpu.info.pci, {}, {}, false};
    if (known.offload_disabled) {
      out.reason = "OMP_TARGET_OFFLOAD=disabled turns offload off";
      out.fix = "unset OMP_TARGET_OFFLOAD";
    } else if (gpu.listed) {
      explain_listed(known, gpu, skips, own, out);
    } else {
      explain_unlisted(known, gpu, out);
      const bool withheld = !gpu.blocked_node.empty() && !gpu.node_exists; // As containers do.
      out.by_choice = vendor_in_use && (withheld || !known.library(gpu.vendor).filter.empty());
    }
    result.unused.push_back(out);
  }
  return result;
}

/// "Radeon Pro WX 3200 (gfx803, 0000:0a:00.0) is not used: <reason>. Fix: <fix>."
OMPSPLIT_COLD inline std::string describe(const unused_gpu& gpu) {
  std::string text = gpu.name;
  if (!gpu.arch.empty() || !gpu.pci.empty())
    text += format(" (%s%s%s)", gpu.arch.c_str(), gpu.arch.empty() || gpu.pci.empty() ? "" : ", ",
                   gpu.pci.c_str());
  return format("%s is not used: %s. Fix: %s.", text.c_str(), gpu.reason.c_str(), gpu.fix.c_str());
}

/// What a program prints about its unused GPUs; empty if there is nothing to say.
OMPSPLIT_COLD inline std::string unused_notice(const machine& here) {
  std::string notice;
  for (const unused_gpu& gpu : here.unused)
    if (!gpu.by_choice) notice += format("ompsplit: %s\n", describe(gpu).c_str());
  if (!notice.empty()) notice += "ompsplit: OMPSPLIT_QUIET=1 silences this notice.\n";
  return notice;
}

} // namespace ompsplit::detail
