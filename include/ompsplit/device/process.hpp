// Finds the files that this process has loaded, and calls into libraries opened at run time.
#pragma once

#include <ompsplit/device/facts.hpp>
#include <ompsplit/device/files.hpp>
#include <ompsplit/device/images.hpp>
#include <ompsplit/device/scan.hpp>

#include <dlfcn.h>
#include <link.h>

#include <string>
#include <string_view>

namespace ompsplit::detail {

/// The file mapped at `address`, by a path that no change of directory spoils.
OMPSPLIT_COLD inline std::string file_at(std::string_view maps, unsigned long address) {
  while (!maps.empty()) {
    const std::string_view line = take_until(maps, '\n');
    char* rest = nullptr;
    if (std::strtoul(line.begin(), &rest, 16) > address) break;
    if (address < std::strtoul(rest + 1, nullptr, 16) && has_text(line, "/"))
      return std::string(line.substr(line.find('/')));
  }
  return {};
}

struct file_list {
  std::string maps, paths;
};

OMPSPLIT_COLD inline int add_loaded_file(dl_phdr_info* object, std::size_t, void* data) {
  file_list& list = *static_cast<file_list*>(data);
  std::string path = object->dlpi_name;
  const bool is_program = path.empty();
  if (is_program || path[0] != '/')
    path = file_at(list.maps, reinterpret_cast<unsigned long>(object->dlpi_phdr));
  if (is_program && ::access(path.c_str(), R_OK) != 0) path = "/proc/self/exe"; // It was replaced.
  if (!path.empty()) list.paths.insert(0, format("%s\n", path.c_str()));
  return 0;
}

/// A line for each loaded file, the program last: the order in which their constructors ran.
OMPSPLIT_COLD inline std::string loaded_files() {
  file_list list{read_text("/proc/self/maps", ~std::size_t{0}), {}};
  ::dl_iterate_phdr(add_loaded_file, &list);
  return list.paths;
}

OMPSPLIT_COLD inline void gather_images(std::string_view paths, facts& known) {
  while (!paths.empty()) {
    const std::string path(take_until(paths, '\n'));
    try {
      read_images(mapped_file(path.c_str()).bytes(), path.c_str(), known.images);
    } catch (const error& problem) {
      known.image_errors += format("%s: %s\n", path.c_str(), problem.what());
    }
  }
}

/// Opens a vendor's library: the copy among `loaded` if there is one, since a process can hold
/// only one; otherwise, if `may_load`, whichever the loader finds. Null on failure.
OMPSPLIT_COLD inline void* open_vendor_library(gpu_vendor vendor, std::string_view loaded,
                                               bool may_load, vendor_library& library) {
  const char* name = names_of(vendor).library;
  while (!loaded.empty()) {
    const std::string path(take_until(loaded, '\n'));
    if (!base_name(path).starts_with(name)) continue;
    if (void* handle = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
      library.in_process = true;
      library.path = path;
      return handle;
    }
  }
  if (!may_load) return nullptr;
  void* handle = ::dlopen(name, RTLD_LAZY);
  if (handle == nullptr) {
    library.open_error = ::dlerror();
    handle = ::dlopen(format("%s.1", name).c_str(), RTLD_LAZY);
  }
  link_map* found = nullptr;
  if (handle != nullptr && ::dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&found)) == 0)
    library.path = found->l_name;
  return handle;
}

/// A function of an open library that returns 0 for success, as ROCr's and CUDA's all do.
struct library_function {
  const char* name;
  void* address;

  OMPSPLIT_COLD library_function(void* library, const char* symbol)
      : name(symbol), address(::dlsym(library, symbol)) {}

  /// Calls it with exactly these argument types; -1 if the library lacks it.
  /// The library's own enumerations and handles are passed as the integers that they are.
  template <class... Args>
  int operator()(Args... args) const {
    return address != nullptr ? reinterpret_cast<int (*)(Args...)>(address)(args...) : -1;
  }

  /// Whether `status` is success. If not, `library` records it.
  OMPSPLIT_COLD bool succeeded(int status, vendor_library& library) const {
    if (status == 0) return true;
    library.call_error = address == nullptr
                             ? format("it has no %s", name)
                             : format(name[0] == 'h' ? "%s returned %#x" : "%s returned %u", name,
                                      static_cast<unsigned>(status));
    return false;
  }
};

} // namespace ompsplit::detail
