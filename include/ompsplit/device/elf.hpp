// Reads 64-bit ELF files without trusting any offset in them.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/text.hpp>

#include <cstdint>
#include <string_view>

namespace ompsplit::detail {

[[noreturn]] OMPSPLIT_COLD inline void throw_damaged(const char* what) {
  throw error(format("damaged file: %s", what));
}

OMPSPLIT_COLD inline std::string_view bytes_at(std::string_view bytes, std::uint64_t offset,
                                               std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset)
    throw_damaged("an offset or a size points past the end");
  return {bytes.data() + offset, size};
}

/// The little-endian number of `size` bytes, at most 8.
OMPSPLIT_COLD inline std::uint64_t number_at(std::string_view bytes, std::uint64_t offset,
                                             unsigned size) {
  const char* digits = bytes_at(bytes, offset, size).begin();
  std::uint64_t value = 0;
  while (size > 0) value = value << 8U | static_cast<unsigned char>(digits[--size]);
  return value;
}

OMPSPLIT_COLD inline std::string_view string_at(std::string_view bytes, std::uint64_t offset) {
  const std::size_t end = bytes.find('\0', offset);
  if (end == std::string_view::npos) throw_damaged("a string has no end");
  return bytes_at(bytes, offset, end - offset);
}

/// Whether `bytes` starts a little-endian 64-bit ELF file.
OMPSPLIT_COLD inline bool is_elf(std::string_view bytes) {
  return bytes.starts_with("\177ELF\2\1");
}

/// The contents of the first section called `name`; empty if there is none.
OMPSPLIT_COLD inline std::string_view elf_section(std::string_view file, std::string_view name) {
  if (!is_elf(file)) throw error("not a little-endian 64-bit ELF file");
  constexpr std::uint64_t entry = 64;
  const std::uint64_t count = number_at(file, 60, 2);
  if (count == 0) throw error("the file has no section table");
  const std::string_view table = bytes_at(file, number_at(file, 40, 8), count * entry);
  const std::uint64_t strings = number_at(file, 62, 2) * entry;
  const std::string_view names =
      bytes_at(file, number_at(table, strings + 24, 8), number_at(table, strings + 32, 8));
  for (std::uint64_t at = 0; at < table.size(); at += entry)
    if (string_at(names, number_at(table, at, 4)) == name)
      return bytes_at(file, number_at(table, at + 24, 8), number_at(table, at + 32, 8));
  return {};
}

} // namespace ompsplit::detail
