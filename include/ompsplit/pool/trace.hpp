// Writes the timeline that OMPSPLIT_TRACE asks for, in the Trace Event format that Perfetto opens.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/json.hpp>
#include <ompsplit/core/range.hpp>
#include <ompsplit/core/text.hpp>
#include <ompsplit/device/transfer.hpp>

#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <string>
#include <string_view>

namespace ompsplit::detail {

/// One file, shared by all pools. It is whole JSON after every call, so a crash loses little.
class trace_file {
public:
  /// The file that OMPSPLIT_TRACE names, with "%p" as the process number; null if it names none.
  OMPSPLIT_COLD static trace_file* from_environment() {
    std::string path(environment("OMPSPLIT_TRACE"));
    if (path.empty()) return nullptr;
    if (const std::size_t at = path.find("%p"); at != std::string_view::npos)
      path.replace(at, 2, format("%d", static_cast<int>(getpid())));
    static std::mutex opening;
    static trace_file* newest = nullptr; // never freed: pools may be static
    const std::scoped_lock lock(opening);
    for (trace_file* open = newest; open != nullptr; open = open->older_)
      if (open->path_ == path) return open;
    return newest = new trace_file(path, newest);
  }

  /// Starts a track, and returns its number.
  OMPSPLIT_COLD int add_track(const std::string& name) {
    const int track = __atomic_add_fetch(&tracks_, 1, __ATOMIC_RELAXED);
    write(format(",\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"args\":{\"name\":%s}}",
                 track, json_string(name).c_str()));
    return track;
  }

  /// The text of a slice that ends now. `measure` is "items" or "bytes".
  [[nodiscard]] OMPSPLIT_COLD std::string event(int track, std::size_t worker,
                                                std::string_view name, const char* category,
                                                double start, const char* measure,
                                                index amount) const {
    // Whole numbers, because a locale can change how printf writes a fraction.
    const auto from = static_cast<index>((start - origin_) * 1e9);
    const index length = static_cast<index>((now() - origin_) * 1e9) - from;
    const auto micro = [](index nano) {
      return format("%" PRId64 ".%03" PRId64, nano / 1000, nano % 1000);
    };
    return format(",\n{\"ph\":\"X\",\"name\":%s,\"cat\":\"%s\",\"pid\":%d,\"tid\":%zu,\"ts\":%s,"
                  "\"dur\":%s,\"args\":{\"%s\":%" PRId64 "}}",
                  json_string(name).c_str(), category, track,
                  (static_cast<std::size_t>(track) * 10000) + worker, micro(from).c_str(),
                  micro(length).c_str(), measure, amount);
  }

  /// A full disk ends the trace with a warning; the program's results matter more.
  OMPSPLIT_COLD void write(const std::string& events) {
    const std::scoped_lock lock(mutex_);
    if (broken_ || append(events)) return;
    broken_ = true;
    std::fprintf(stderr, "%s\n", complaint().c_str());
  }

private:
  OMPSPLIT_COLD trace_file(const std::string& path, trace_file* older)
      : path_(path), file_(std::fopen(path.c_str(), "we")), older_(older) {
    if (file_ != nullptr &&
        append(
            R"({"traceEvents":[{"ph":"M","name":"process_name","pid":0,"args":{"name":"ompsplit"}})"))
      return;
    const std::string message = complaint();
    if (file_ != nullptr) std::fclose(file_);
    throw usage_error(message);
  }

  OMPSPLIT_COLD bool append(const std::string& text) {
    return std::fprintf(file_, "%s]}\n", text.c_str()) > 0 && std::fflush(file_) == 0 &&
           std::fseek(file_, -3, SEEK_CUR) == 0;
  }

  [[nodiscard]] OMPSPLIT_COLD std::string complaint() const {
    return format("ompsplit: cannot write the OMPSPLIT_TRACE file \"%s\": %s", path_.c_str(),
                  std::strerror(errno));
  }

  std::string path_;
  std::FILE* file_;
  trace_file* older_;
  std::mutex mutex_;
  double origin_ = now();
  int tracks_ = 0;
  bool broken_ = false;
};

} // namespace ompsplit::detail
