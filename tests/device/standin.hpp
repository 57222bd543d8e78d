// What the stand-in HSA and CUDA libraries share: their settings, and symbols in an image.
#pragma once

#include <elf.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <sstream>
#include <string>
#include <vector>

namespace standin {

inline std::vector<std::string> list_in(const char* variable) {
  const char* value = std::getenv(variable);
  std::istringstream text(value != nullptr ? value : "");
  std::vector<std::string> items;
  for (std::string item; std::getline(text, item, ',');) items.push_back(item);
  return items;
}

/// The cards named in `variable`, as the indices in `filter` select and order them.
inline std::vector<std::string> visible_cards(const char* variable, const char* filter) {
  std::vector<std::string> all = list_in(variable), visible;
  if (std::getenv(filter) == nullptr) return all;
  for (const std::string& item : list_in(filter)) visible.push_back(all.at(std::stoul(item)));
  return visible;
}

/// Whether STANDIN_FAIL names `call`, a function or an architecture. If STANDIN_ABORT does, the
/// process aborts.
inline bool fails(const char* call) {
  const std::vector<std::string> just_this{call};
  if (list_in("STANDIN_ABORT") == just_this) {
    std::fprintf(stderr, "stand-in aborts in %s\n", call);
    std::abort();
  }
  return list_in("STANDIN_FAIL") == just_this;
}

/// Which card owns each block that has been handed out, by the block's address.
inline std::map<const void*, std::uint64_t> owners;

inline void* allocate(std::size_t size, std::uint64_t owner) {
  void* block = std::calloc(size, 1);
  owners[block] = owner;
  return block;
}

/// The symbol called `name` in a GPU image, or null.
inline const Elf64_Sym* find_symbol(const void* image, const char* name) {
  const char* base = static_cast<const char*>(image);
  const auto* header = static_cast<const Elf64_Ehdr*>(image);
  const auto* sections = reinterpret_cast<const Elf64_Shdr*>(base + header->e_shoff);
  for (const Elf64_Shdr* table = sections; table < sections + header->e_shnum; ++table) {
    if (table->sh_type != SHT_SYMTAB) continue;
    const auto* symbols = reinterpret_cast<const Elf64_Sym*>(base + table->sh_offset);
    for (std::size_t k = 0; k < table->sh_size / sizeof *symbols; ++k)
      if (std::strcmp(base + sections[table->sh_link].sh_offset + symbols[k].st_name, name) == 0)
        return symbols + k;
  }
  return nullptr;
}

} // namespace standin
