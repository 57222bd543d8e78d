// Reads files and folders through POSIX, which compiles far faster than <filesystem>.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/text.hpp>

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <string>
#include <string_view>

namespace ompsplit::detail {

/// A file's text, up to about `limit` bytes; empty if it cannot be read.
OMPSPLIT_COLD inline std::string read_text(const std::string& path, std::size_t limit = 4096) {
  std::string text;
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return text;
  char block[4096];
  for (ssize_t got = 0; text.size() < limit && (got = ::read(file, block, sizeof block)) > 0;)
    text.append(block, static_cast<std::size_t>(got));
  ::close(file);
  return text;
}

/// A folder's visible entries in sorted order, one on each line.
OMPSPLIT_COLD inline std::string list_folder(const std::string& path) {
  std::string names;
  dirent** entries = nullptr;
  const int count = ::scandir(path.c_str(), &entries, nullptr, ::alphasort);
  for (int k = 0; k < count; ++k) {
    if (entries[k]->d_name[0] != '.') names += format("%s\n", entries[k]->d_name);
    std::free(entries[k]);
  }
  std::free(static_cast<void*>(entries));
  return names;
}

/// A whole file in memory. Only the pages that are touched are read.
class mapped_file {
public:
  OMPSPLIT_COLD explicit mapped_file(const char* path) {
    const int file = ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) throw error(std::strerror(errno));
    struct stat status{};
    if (::fstat(file, &status) == 0 && S_ISREG(status.st_mode)) {
      size_ = static_cast<std::size_t>(status.st_size);
      start_ = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file, 0);
    }
    ::close(file);
    if (start_ == MAP_FAILED) throw error("not an ordinary file, or an empty one");
  }
  mapped_file(const mapped_file&) = delete;
  mapped_file& operator=(const mapped_file&) = delete;
  ~mapped_file() { ::munmap(start_, size_); }

  [[nodiscard]] std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

private:
  void* start_ = MAP_FAILED;
  std::size_t size_ = 0;
};

} // namespace ompsplit::detail
