// Knows GPU architectures, their families, and which images they can run.
#pragma once

#include <ompsplit/device/info.hpp>
#include <ompsplit/device/scan.hpp>

#include <string_view>

namespace ompsplit::detail {

/// LLVM 22's AMD processors, by their ELF machine flag from 0x20 up. A dash is a reserved value.
inline constexpr std::string_view amd_processors =
    "gfx600 gfx601 gfx700 gfx701 gfx702 gfx703 gfx704 - "
    "gfx801 gfx802 gfx803 gfx810 gfx900 gfx902 gfx904 gfx906 "
    "gfx908 gfx909 gfx90c gfx1010 gfx1011 gfx1012 gfx1030 gfx1031 "
    "gfx1032 gfx1033 gfx602 gfx705 gfx805 gfx1035 gfx1034 gfx90a "
    "- gfx1100 gfx1013 gfx1150 gfx1103 gfx1036 gfx1101 gfx1102 "
    "gfx1200 gfx1250 gfx1151 - gfx942 - gfx1201 gfx950 "
    "- gfx9-generic gfx10-1-generic gfx10-3-generic gfx11-generic gfx1152 - - "
    "gfx1153 gfx12-generic gfx1251 - - - - gfx9-4-generic";

/// The processor that an AMD image's ELF flags name; empty if it is not known.
OMPSPLIT_COLD inline std::string_view amd_processor(unsigned flags) {
  std::string_view names = amd_processors, name;
  for (unsigned code = 0x20; code <= (flags & 0xFFU); ++code) name = take_until(names, ' ');
  return name == "-" ? "" : name;
}

/// "gfx906:xnack-" without its features.
OMPSPLIT_COLD inline std::string_view processor_of(std::string_view target) {
  return take_until(target, ':');
}

/// 90 for "sm_90" and "sm_90a"; otherwise 0.
OMPSPLIT_COLD inline unsigned compute_capability(std::string_view arch) {
  return arch.starts_with("sm_") ? leading_number(arch.substr(3)) : 0;
}

/// Whether LLVM 22 has the architecture. Advice for any other is a guess from its name.
OMPSPLIT_COLD inline bool is_known_arch(std::string_view arch) {
  std::string_view names = arch.starts_with("gfx")
                               ? amd_processors
                               : "sm_35 sm_37 sm_50 sm_52 sm_53 sm_60 sm_61 sm_62 sm_70 sm_72 "
                                 "sm_75 sm_80 sm_86 sm_87 sm_88 sm_89 sm_90 sm_100 sm_101 sm_103 "
                                 "sm_110 sm_120 sm_121";
  while (!names.empty())
    if (take_until(names, ' ') == arch) return true;
  return false;
}

/// The generic target of an AMD chip's family; empty if it has none.
OMPSPLIT_COLD inline const char* generic_target(std::string_view arch) {
  if (arch == "gfx908" || arch == "gfx90a") return "";
  if (arch.size() == 6) {
    if (arch.starts_with("gfx90")) return "gfx9-generic";
    if (arch.starts_with("gfx94") || arch.starts_with("gfx95")) return "gfx9-4-generic";
  } else if (arch.size() == 7) {
    if (arch.starts_with("gfx101")) return "gfx10-1-generic";
    if (arch.starts_with("gfx103")) return "gfx10-3-generic";
    if (arch.starts_with("gfx11")) return "gfx11-generic";
    if (arch.starts_with("gfx120")) return "gfx12-generic";
  }
  return "";
}

/// Whether the image suits one of `targets`, which spaces separate. These are the runtimes' rules.
OMPSPLIT_COLD inline bool image_suits(const image_info& image, gpu_vendor vendor,
                                      std::string_view targets) {
  if (image.vendor != vendor) return false;
  const std::string_view kind = image.format;
  if (vendor == gpu_vendor::none || kind == "bitcode") return true;
  if (vendor == gpu_vendor::nvidia) {
    const unsigned built = compute_capability(image.arch), chip = compute_capability(targets);
    return built <= chip && (kind == "ptx" || built / 10 == chip / 10);
  }
  while (!targets.empty()) {
    const std::string_view target = take_until(targets, ' ');
    std::string_view wanted = image.arch;
    bool suits = take_until(wanted, ':') == processor_of(target);
    while (suits && !wanted.empty()) suits = has_text(target, take_until(wanted, ':'));
    if (suits) return true;
  }
  return false;
}

/// Stock LLVM 22 skips these without a word.
OMPSPLIT_COLD inline bool is_old_code_object(const image_info& image) {
  return image.vendor == gpu_vendor::amd && image.version != 0 && image.version < 5;
}

/// LLVM 19 skips these without a word: code object v6, and the cubins that CUDA 13 writes.
OMPSPLIT_COLD inline bool is_new_format(const image_info& image) {
  return image.version >= (image.vendor == gpu_vendor::amd ? 6 : 8);
}

} // namespace ompsplit::detail
