// Lays out what ompsplit-info has learnt about a machine or a program.
#pragma once

#include "kernels.hpp"
#include "table.hpp"

#include <ompsplit/device/diagnosis.hpp>
#include <ompsplit/device/files.hpp>
#include <ompsplit/device/images.hpp>

#include <cxxabi.h>

#include <string>
#include <string_view>
#include <vector>

namespace info {

inline const char* kind_name(ompsplit::device_kind kind) {
  if (kind == ompsplit::device_kind::cpu_backed) return "virtual";
  return kind == ompsplit::device_kind::gpu ? "gpu" : "host";
}

inline table device_table(const ompsplit::machine& here) {
  table out{"devices", {}, {}};
  for (const ompsplit::device_info& device : here.devices) {
    const double gib = static_cast<double>(device.memory) / (1U << 30U);
    out.rows.push_back(
        {figure_if("number", true, device.number), word("kind", kind_name(device.kind)),
         word("vendor", device.vendor), word("name", device.name), word("arch", device.arch),
         device.memory == 0
             ? unknown("memory")
             : cell{"memory", std::to_string(device.memory), format("%.1f GiB", gib)},
         figure_if("compute_units", device.compute_units > 0, device.compute_units),
         figure_if("image", device.image >= 0, device.image), word("uid", device.uid)});
  }
  return out;
}

inline table topology_table(const ompsplit::machine& here) {
  table out{"topology", {}, {}};
  for (const ompsplit::device_info& device : here.devices)
    if (device.kind == ompsplit::device_kind::gpu)
      out.rows.push_back({figure_if("device", true, device.number), word("pci", device.pci),
                          word("nearby_cores", device.nearby_cores)});
  return out;
}

inline table image_table(const std::vector<ompsplit::image_info>& images) {
  table out{"images", {}, {}};
  for (const ompsplit::image_info& image : images)
    out.rows.push_back({figure("number", out.rows.size()), word("triple", image.triple),
                        word("arch", image.arch), word("format", image.format),
                        figure_if("version", image.version > 0, image.version),
                        word("file", image.file)});
  return out;
}

inline table unused_table(const ompsplit::machine& here) {
  table out{"unused_gpus", {}, {}};
  for (const ompsplit::unused_gpu& gpu : here.unused) {
    out.rows.push_back({word("name", gpu.name), word("arch", gpu.arch), word("pci", gpu.pci),
                        word("reason", gpu.reason), word("fix", gpu.fix)});
    out.prose += format("  %s\n", ompsplit::detail::describe(gpu).c_str());
  }
  return out;
}

/// A row for each line of `lines`.
inline table problem_table(std::string_view lines) {
  table out{"problems", {}, {}};
  while (!lines.empty()) {
    const std::string line(ompsplit::detail::take_until(lines, '\n'));
    out.rows.push_back({word("message", line)});
    out.prose += format("  %s\n", line.c_str());
  }
  return out;
}

/// The identifiers in a mangled name, for those that libstdc++ cannot demangle: it predates
/// constrained templates.
inline std::string identifiers_in(std::string_view name) {
  constexpr std::string_view digits = "0123456789";
  const auto digit_at = [&](std::size_t k) {
    return k < name.size() && digits.find(name[k]) != std::string_view::npos;
  };
  std::string words;
  while (!name.empty()) {
    if ((name[0] == 'S' || name[0] == 'T' || name[0] == 'E') && digit_at(1) &&
        name.substr(2, 1) == "_") {
      name.remove_prefix(3); // A reference to an earlier part, or a lambda's number.
    } else if (name[0] == 'L' && !digit_at(1) && digit_at(2)) {
      ompsplit::detail::take_until(name, 'E'); // A number as a template argument.
    } else if (digit_at(0)) {
      const std::size_t length = ompsplit::detail::leading_number(name);
      name.remove_prefix(std::min(name.size(), name.find_first_not_of(digits)));
      const std::string_view word = name.substr(0, length);
      if (!word.starts_with("_GLOBAL_")) words.append(words.empty() ? "" : " ").append(word);
      name.remove_prefix(word.size());
    } else {
      name.remove_prefix(1);
    }
  }
  return words;
}

/// "function:line" from Clang's "__omp_offloading_<device>_<file>_<function>_l<line>".
inline std::string readable_name(const std::string& symbol) {
  std::string_view rest = symbol;
  const std::size_t line = rest.rfind("_l");
  if (!rest.starts_with("__omp_offloading_") || line == std::string_view::npos) return symbol;
  rest = rest.substr(0, line);
  for (int underscores = 0; underscores < 6; ++underscores) ompsplit::detail::take_until(rest, '_');
  std::string function(rest);
  if (rest.starts_with("_Z")) {
    // The library's own kernels spell out where their body was written (see kernel/name.hpp).
    if (const std::size_t mark = rest.find("10written_atIJ"); mark != std::string_view::npos) {
      std::string label;
      for (rest.remove_prefix(mark + 14); rest.starts_with("Lc");
           ompsplit::detail::take_until(rest, 'E'))
        label += rest.starts_with("Lcn")
                     ? static_cast<char>(256 - ompsplit::detail::leading_number(rest.substr(3)))
                     : static_cast<char>(ompsplit::detail::leading_number(rest.substr(2)));
      return label;
    }
    char* plain = abi::__cxa_demangle(function.c_str(), nullptr, nullptr, nullptr);
    function = plain != nullptr ? plain : identifiers_in(rest);
    std::free(plain);
  }
  return function + ':' + symbol.substr(line + 2);
}

/// The images and kernels of the program or shared library at `path`, which is not run.
inline std::vector<table> program_report(const char* path) {
  const ompsplit::detail::mapped_file file(path);
  std::vector<ompsplit::image_info> images;
  if (ompsplit::detail::is_elf(file.bytes()) && number_at(file.bytes(), 16, 2) == 1)
    throw ompsplit::error("an object file has no final kernels; give the linked program");
  ompsplit::detail::read_images(file.bytes(), path, images);
  table out{"kernels", {}, {}};
  for (const ompsplit::image_info& image : images)
    for (const kernel& k : kernels_of(file.bytes(), image)) {
      const double share = static_cast<double>(k.waves) / static_cast<double>(k.most_waves);
      out.rows.push_back(
          {word("arch", image.arch),
           figure("registers", k.registers),
           figure("scalar_registers", k.scalar_registers),
           figure("spills", k.spills),
           figure("stack_bytes", k.stack),
           {"occupancy", format("%g", share), format("%zu/%zu", k.waves, k.most_waves)},
           word("name", readable_name(k.symbol)),
           {"symbol", json_string(k.symbol), ""}});
    }
  return {image_table(images), out};
}

} // namespace info
