// Reads the images of real libraries, whole and damaged.
#include "kernels.hpp"

#include <ompsplit/device/files.hpp>
#include <ompsplit/device/images.hpp>

#include <doctest/doctest.h>

#include <random>
#include <set>

namespace {

using namespace ompsplit;
using namespace ompsplit::detail;

std::string library(const char* name) {
  return std::string(mapped_file(format("%s/libimages-%s.so", IMAGE_FOLDER, name).c_str()).bytes());
}

std::vector<image_info> images_in(std::string_view file) {
  std::vector<image_info> images;
  read_images(file, "name", images);
  return images;
}

const image_info& image_for(const std::vector<image_info>& images, const char* arch) {
  const auto found = std::find_if(images.begin(), images.end(),
                                  [&](const image_info& image) { return image.arch == arch; });
  REQUIRE(found != images.end());
  return *found;
}

/// The offsets of a file's headers and tables, where damage does the most harm.
std::vector<std::size_t> sensitive_offsets(std::string_view file) {
  std::vector<std::size_t> offsets;
  const auto add = [&](std::string_view part) {
    for (const char& byte : part) offsets.push_back(static_cast<std::size_t>(&byte - file.data()));
  };
  const auto add_elf = [&](std::string_view elf) {
    add(elf.substr(0, 64));
    add(elf.substr(number_at(elf, 40, 8), 64 * number_at(elf, 60, 2)));
  };
  add_elf(file);
  for (const image_info& image : images_in(file)) {
    for (int weight = 0; weight < 8; ++weight) add(file.substr(image.offset - 144, 208));
    if (image.vendor == gpu_vendor::none) continue;
    const std::string_view code = file.substr(image.offset, image.size);
    add_elf(code);
    add(elf_section(code, image.vendor == gpu_vendor::amd ? ".note" : ".nv.info"));
  }
  return offsets;
}

} // namespace

TEST_CASE("images give their architecture, features and code object version") {
  const auto mixed = images_in(library("mixed"));
  CHECK(mixed.size() == 4);
  CHECK(image_for(mixed, "sm_90").triple == "nvptx64-nvidia-cuda");
  CHECK(image_for(mixed, "gfx803").version >= 5);
  CHECK(image_for(mixed, "gfx803").has_kernels);
  const auto old = images_in(library("v4"));
  CHECK(image_for(old, "gfx803").version == 4);
  CHECK(image_for(old, "gfx906").version >= 5);
  const auto generic = images_in(library("generic"));
  CHECK(image_for(generic, "gfx9-generic").version == 6);
  CHECK(image_for(generic, "gfx906:xnack+").triple == "amdgcn-amd-amdhsa");
}

TEST_CASE("damaged files get an error, never a crash") {
  const std::string original = library("mixed");
  const std::vector<std::size_t> offsets = sensitive_offsets(original);
  // An exact allocation, unlike a mapping, lets AddressSanitizer see any read past the end.
  std::vector<char> file(original.begin(), original.end());
  std::mt19937_64 random(2024); // NOLINT(bugprone-random-generator-seed): runs must repeat
  std::set<std::string> errors;
  int survived = 0;
  for (int round = 0; round < 4000; ++round) {
    std::copy(original.begin(), original.end(), file.begin());
    for (auto hits = 1 + random() % 6; hits > 0; --hits) {
      const std::size_t at = offsets[random() % offsets.size()];
      const std::uint64_t values[] = {random(), 0, ~0UL, ~0UL - random() % 64, file.size()};
      const std::size_t width = std::min(std::size_t{1} << random() % 4, file.size() - at);
      std::memcpy(&file[at], &values[random() % 5], width);
    }
    const auto kept = static_cast<std::ptrdiff_t>(round % 16 == 0 ? random() % file.size() : 0);
    const std::vector<char> cut(file.begin(), file.begin() + kept);
    const std::vector<char>& input = round % 16 == 0 ? cut : file;
    try {
      const std::string_view bytes(input.data(), input.size());
      for (const image_info& image : images_in(bytes)) {
        REQUIRE(image.offset + image.size <= bytes.size());
        info::kernels_of(bytes, image);
      }
      ++survived;
    } catch (const error& problem) {
      errors.insert(problem.what());
    }
  }
  CHECK(survived > 0);
  CHECK(errors.size() >= 8); // The damage reaches the reader's separate checks.
}

TEST_CASE("occupancy follows each family's register file") {
  const auto waves = [](const char* arch, std::size_t registers, std::size_t scalars = 16) {
    info::kernel k;
    k.registers = registers;
    k.scalar_registers = scalars;
    if (compute_capability(arch) > 0)
      info::set_nvidia_occupancy(compute_capability(arch), k);
    else
      info::set_amd_occupancy(arch, k);
    return k.waves;
  };
  CHECK(waves("gfx906", 24) == 10);
  CHECK(waves("gfx906", 48) == 5);
  CHECK(waves("gfx803", 49) == 4);
  CHECK(waves("gfx803", 24, 96) == 8);
  CHECK(waves("gfx90a", 65) == 7);
  CHECK(waves("gfx1010", 65) == 14);
  CHECK(waves("gfx1032", 65) == 12);
  CHECK(waves("gfx1100", 97) == 12);
  CHECK(waves("sm_90", 32) == 64);
  CHECK(waves("sm_90", 33) == 48);
  CHECK(waves("sm_75", 16) == 32);
}
