// Reads each kernel's registers and spills from a GPU image, and works out its occupancy.
#pragma once

#include <ompsplit/device/architecture.hpp>
#include <ompsplit/device/elf.hpp>
#include <ompsplit/device/info.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace info {

using ompsplit::detail::bytes_at;
using ompsplit::detail::elf_section;
using ompsplit::detail::number_at;
using ompsplit::detail::throw_damaged;

struct kernel {
  std::string symbol;
  std::size_t registers = 0;                           ///< For each thread: VGPRs on AMD.
  std::size_t stack = 0;                               ///< Bytes for each thread, spills included.
  std::optional<std::size_t> scalar_registers, spills; ///< A cubin records neither.
  std::size_t wave_size = 32;
  std::size_t waves = 0, most_waves = 0; ///< That fit an AMD SIMD or an NVIDIA SM; and at best.
};

inline std::size_t round_up(std::size_t value, std::size_t unit) {
  return (std::max<std::size_t>(value, 1) + unit - 1) / unit * unit;
}

/// The limit that registers set, by the rules of LLVM's AMDGPU back end.
inline void set_amd_occupancy(std::string_view arch, kernel& out) {
  std::size_t file = 256, unit = 4;
  out.most_waves = 10;
  if (arch.starts_with("gfx1")) {
    const bool first = arch.starts_with("gfx101") || arch == "gfx10-1-generic";
    const bool large = arch == "gfx1100" || arch == "gfx1101" || arch == "gfx1151" ||
                       arch == "gfx1200" || arch == "gfx1201";
    const std::size_t halves = out.wave_size == 32 ? 2 : 1, later_unit = large ? 12 : 8;
    file = halves * (large ? 768 : 512);
    unit = halves * (first ? 4 : later_unit);
    out.most_waves = first ? 20 : 16;
  } else if (arch == "gfx90a" || arch == "gfx9-4-generic" || arch.starts_with("gfx94") ||
             arch.starts_with("gfx95")) {
    file = 512;
    unit = out.most_waves = 8;
  }
  out.waves = std::min(out.most_waves, file / round_up(out.registers, unit));
  if (arch.starts_with("gfx1")) return;
  std::size_t by_scalars = 10;
  for (const std::size_t limit : {80U, 88U, 100U})
    if (out.scalar_registers > limit) --by_scalars;
  out.waves = std::min(out.waves, by_scalars);
}

/// An SM has four files of 16,384 registers, and gives them to warps 256 at a time.
inline void set_nvidia_occupancy(unsigned capability, kernel& out) {
  out.most_waves = 64;
  if (capability == 75) out.most_waves = 32;
  if ((capability > 80 && capability < 90) || capability >= 110) out.most_waves = 48;
  out.waves = std::min(out.most_waves, 4 * (16384 / round_up(out.registers * 32, 256)));
}

/// One MessagePack item. For a map or an array, `number` counts the items that it holds.
struct packed_item {
  std::uint64_t number = 0;
  std::string_view text;
  bool container = false;
};

/// Takes the next item, of the types that LLVM writes in AMD's metadata.
inline packed_item unpack(std::string_view& bytes) {
  const auto take = [&](std::uint64_t size) {
    const std::string_view part = bytes_at(bytes, 0, size);
    bytes.remove_prefix(size);
    return part;
  };
  const auto big_endian = [&](unsigned size) {
    std::uint64_t value = 0;
    for (const char digit : take(size)) value = value << 8U | static_cast<unsigned char>(digit);
    return value;
  };
  const std::uint64_t tag = big_endian(1);
  if (tag < 0x80) return {tag, {}, false};
  if (tag < 0xA0) return {(tag & 0xFU) * (tag < 0x90 ? 2 : 1), {}, true};
  if (tag < 0xC0) return {0, take(tag & 0x1FU), false};
  if (tag <= 0xC3 || tag >= 0xE0) return {};
  if (tag >= 0xCC && tag <= 0xD3) return {big_endian(1U << (tag & 3U)), {}, false};
  if (tag >= 0xD9 && tag <= 0xDB) return {0, take(big_endian(1U << (tag - 0xD9))), false};
  if (tag < 0xDC) throw_damaged("the kernel metadata holds an unknown type");
  return {big_endian(tag & 1U ? 4 : 2) * (tag < 0xDE ? 1 : 2), {}, true};
}

/// Takes the next item and everything inside it.
inline packed_item unpack_whole(std::string_view& bytes) {
  const packed_item item = unpack(bytes);
  for (std::uint64_t left = item.container ? item.number : 0; left > 0; --left)
    if (const packed_item inner = unpack(bytes); inner.container) left += inner.number;
  return item;
}

inline kernel unpack_kernel(std::string_view& bytes) {
  kernel out;
  out.spills = 0;
  for (std::uint64_t left = unpack(bytes).number / 2; left > 0; --left) {
    const std::string_view key = unpack(bytes).text;
    const packed_item value = unpack_whole(bytes);
    const auto number = static_cast<std::uint32_t>(value.number);
    if (key == ".name") out.symbol = value.text;
    if (key == ".vgpr_count") out.registers = number;
    if (key == ".sgpr_count") out.scalar_registers = number;
    if (key == ".vgpr_spill_count" || key == ".sgpr_spill_count") *out.spills += number;
    if (key == ".private_segment_fixed_size") out.stack = number;
    if (key == ".wavefront_size") out.wave_size = number;
  }
  return out;
}

inline std::vector<kernel> amd_kernels(std::string_view code, std::string_view arch) {
  constexpr std::uint64_t metadata_note = 32;
  const auto padded = [](std::uint64_t size) { return (size + 3) / 4 * 4; };
  std::vector<kernel> found;
  const std::string_view notes = elf_section(code, ".note");
  for (std::uint64_t at = 0; at < notes.size();) {
    const std::uint64_t start = at + 12 + padded(number_at(notes, at, 4));
    std::string_view bytes = bytes_at(notes, start, number_at(notes, at + 4, 4));
    const bool is_metadata = number_at(notes, at + 8, 4) == metadata_note;
    at = start + padded(bytes.size());
    if (!is_metadata) continue;
    for (std::uint64_t keys = unpack(bytes).number / 2; keys > 0; --keys) {
      if (unpack(bytes).text != "amdhsa.kernels") {
        unpack_whole(bytes);
        continue;
      }
      for (std::uint64_t left = unpack(bytes).number; left > 0; --left)
        set_amd_occupancy(arch, found.emplace_back(unpack_kernel(bytes)));
    }
  }
  return found;
}

/// The figure that a cubin's `.nv.info` section records for a symbol; 0 if there is none.
inline std::size_t nv_attribute(std::string_view records, unsigned attribute, std::size_t symbol) {
  constexpr std::uint64_t sized_record = 4;
  for (std::uint64_t at = 0; at < records.size(); at += 4) {
    if (number_at(records, at, 1) != sized_record) continue;
    if (number_at(records, at + 1, 1) == attribute && number_at(records, at + 4, 4) == symbol)
      return number_at(records, at + 8, 4);
    at += number_at(records, at + 2, 2);
  }
  return 0;
}

inline std::vector<kernel> nvidia_kernels(std::string_view code, std::string_view arch) {
  constexpr unsigned entry_point = 0x10, register_count = 0x2F, frame_size = 0x11, symbol_size = 24;
  const std::string_view symbols = elf_section(code, ".symtab"),
                         names = elf_section(code, ".strtab"),
                         records = elf_section(code, ".nv.info");
  std::vector<kernel> found;
  for (std::size_t k = 0; k < symbols.size() / symbol_size; ++k) {
    if ((number_at(symbols, k * symbol_size + 5, 1) & entry_point) == 0) continue;
    kernel& out = found.emplace_back();
    out.symbol = ompsplit::detail::string_at(names, number_at(symbols, k * symbol_size, 4));
    out.registers = nv_attribute(records, register_count, k);
    out.stack = nv_attribute(records, frame_size, k);
    set_nvidia_occupancy(ompsplit::detail::compute_capability(arch), out);
  }
  return found;
}

/// The kernels of an image in `file`. Bitcode, PTX and CPU images have no figures to give.
inline std::vector<kernel> kernels_of(std::string_view file, const ompsplit::image_info& image) {
  using ompsplit::detail::gpu_vendor;
  if (image.vendor == gpu_vendor::none || std::string_view(image.format) != "elf") return {};
  const std::string_view code =
      file.substr(image.offset, image.size > 0 ? image.size : file.size());
  const std::string_view arch = ompsplit::detail::processor_of(image.arch);
  return image.vendor == gpu_vendor::amd ? amd_kernels(code, arch) : nvidia_kernels(code, arch);
}

} // namespace info
