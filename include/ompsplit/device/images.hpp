// Lists the device images inside a program or a shared library.
#pragma once

#include <ompsplit/device/architecture.hpp>
#include <ompsplit/device/elf.hpp>
#include <ompsplit/device/info.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace ompsplit::detail {

/// Fills in what an image's own ELF header says. The runtimes go by this, not by its label.
OMPSPLIT_COLD inline void read_image_header(std::string_view code, image_info& image) {
  if (code.starts_with("BC\xC0\xDE")) {
    image.format = "bitcode";
    return;
  }
  if (!is_elf(code)) throw_damaged("an image is neither ELF nor bitcode");
  image.format = "elf";
  const auto abi = static_cast<int>(number_at(code, 8, 1));
  const auto flags = static_cast<unsigned>(number_at(code, 48, 4));
  if (image.vendor == gpu_vendor::nvidia) {
    image.version = abi;
    if (image.arch.empty()) image.arch = format("sm_%u", (abi >= 8 ? flags >> 8U : flags) & 0xFFU);
  } else if (image.vendor == gpu_vendor::amd) {
    image.version = abi + 2;
    const std::string_view processor = amd_processor(flags);
    image.arch = std::string(processor.empty() ? processor_of(image.arch) : processor);
    if (image.version < 4) return; // Older flags cannot say "either".
    if (flags & 0x800U) image.arch += flags & 0x400U ? ":sramecc+" : ":sramecc-";
    if (flags & 0x200U) image.arch += flags & 0x100U ? ":xnack+" : ":xnack-";
  }
}

/// Reads one of LLVM's `OffloadBinary` records and returns its code.
OMPSPLIT_COLD inline std::string_view read_offload_record(std::string_view record,
                                                          image_info& image) {
  if (number_at(record, 4, 4) != 1) throw error("an image has a format newer than LLVM 22's");
  const std::string_view entry = bytes_at(record, number_at(record, 16, 8), 40);
  std::uint64_t pair = number_at(entry, 8, 8);
  for (std::uint64_t left = number_at(entry, 16, 8); left > 0; --left, pair += 16) {
    const std::string_view key = string_at(record, number_at(record, pair, 8));
    const std::string_view value = string_at(record, number_at(record, pair + 8, 8));
    if (key == "triple") image.triple = value;
    if (key == "arch") image.arch = value;
  }
  if (image.triple.empty()) throw_damaged("an image has no triple");
  if (has_text(image.triple, "amdgcn")) image.vendor = gpu_vendor::amd;
  if (has_text(image.triple, "nvptx")) image.vendor = gpu_vendor::nvidia;
  const std::string_view code = bytes_at(record, number_at(entry, 24, 8), number_at(entry, 32, 8));
  read_image_header(code, image);
  return code;
}

OMPSPLIT_COLD inline void read_llvm_images(std::string_view file, const char* path,
                                           std::vector<image_info>& images) {
  const std::string_view section = elf_section(file, ".llvm.offloading");
  // Zeros pad each record to its alignment.
  for (std::size_t at = section.find_first_not_of('\0'); at != std::string_view::npos;) {
    if (number_at(section, at, 4) != 0xAD10FF10) throw_damaged("an image has no magic number");
    const std::string_view record = bytes_at(section, at, number_at(section, at + 8, 8));
    image_info image;
    const std::string_view code = read_offload_record(record, image);
    image.file = path;
    image.offset = static_cast<std::size_t>(code.data() - file.data());
    image.size = code.size();
    image.has_kernels = !elf_section(file, "llvm_offload_entries").empty() ||
                        !elf_section(file, "omp_offloading_entries").empty(); // LLVM 19's name
    images.push_back(image);
    at = section.find_first_not_of('\0', at + record.size());
  }
}

/// GCC keeps its images as unlabelled data: PTX as text, AMD's as an ELF file.
OMPSPLIT_COLD inline void read_gcc_images(std::string_view file, const char* path,
                                          std::vector<image_info>& images) {
  if (elf_section(file, ".gnu.offload_funcs").empty()) return;
  image_info ptx;
  ptx.file = path;
  ptx.has_kernels = true;
  image_info gcn = ptx;

  const std::string_view text = elf_section(file, ".rodata"), mark = "\n.target sm_";
  unsigned newest = 0;
  for (auto at = text.find(mark); at != std::string_view::npos; at = text.find(mark, at + 1)) {
    const unsigned capability = leading_number(text.substr(at + mark.size()));
    if (capability <= newest) continue;
    newest = capability;
    ptx.offset = static_cast<std::size_t>(text.data() - file.data()) + at;
  }
  if (newest > 0) {
    ptx.vendor = gpu_vendor::nvidia;
    ptx.triple = "nvptx-none";
    ptx.format = "ptx";
    ptx.arch = format("sm_%u", newest);
    images.push_back(ptx);
  }

  // This search's own pattern is in the program too, so the machine number must also be AMD's.
  const std::string_view header = "\177ELF\2\1\1\100";
  for (const std::string_view data : {elf_section(file, ".data"), text})
    for (auto at = data.find(header); at != std::string_view::npos;
         at = data.find(header, at + 1)) {
      if (data.size() - at < 64 || number_at(data, at + 18, 2) != 224) continue;
      gcn.vendor = gpu_vendor::amd;
      gcn.triple = "amdgcn-amdhsa";
      gcn.offset = static_cast<std::size_t>(data.data() - file.data()) + at;
      read_image_header(data.substr(at), gcn);
      images.push_back(gcn);
      return;
    }
}

/// Appends the images in `file`, the bytes found at `path`. Throws `error` if they are damaged.
OMPSPLIT_COLD inline void read_images(std::string_view file, const char* path,
                                      std::vector<image_info>& images) {
  read_llvm_images(file, path, images);
  read_gcc_images(file, path, images);
}

} // namespace ompsplit::detail
