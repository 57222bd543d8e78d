// Who did how much of a call, how fast, and why.
#pragma once

#include <ompsplit/core/range.hpp>
#include <ompsplit/core/text.hpp>
#include <ompsplit/device/diagnosis.hpp>
#include <ompsplit/device/info.hpp>

#include <cinttypes>
#include <cstddef>
#include <iosfwd>
#include <string>
#include <vector>

namespace ompsplit {

struct lane_report {
  std::string name; ///< a selector for its device: "gpu:0", "virtual:2", "host"
  std::string arch;
  int device = 0;  ///< the OpenMP device number
  int workers = 0; ///< host threads that worked for it
  index items = 0;
  double share = 0; ///< of the call's items
  index chunks = 0;
  double busy_seconds = 0; ///< the mean over its workers
  std::size_t bytes_moved = 0;
  /// Why it got nothing, or what held it back; empty if it simply took part.
  std::string reason;

  [[nodiscard]] double items_per_second() const {
    return busy_seconds > 0 ? static_cast<double>(items) / busy_seconds : 0;
  }
};

struct report {
  std::string label;
  index items = 0;
  double seconds = 0;
  std::vector<lane_report> lanes; ///< in the pool's order
  std::vector<unused_gpu> unused; ///< GPUs that this program cannot use at all

  /// The report as a table.
  [[nodiscard]] OMPSPLIT_COLD std::string to_string() const {
    using detail::format;
    std::string text = label + (label.empty() ? "" : ": ");
    text += format("%" PRId64 " items in %s\n", items, duration(seconds).c_str());
    text += "device      arch          share  chunks       busy      moved    items/s\n";
    for (const lane_report& lane : lanes) {
      text += format("%-11s %-12s %5.1f%% %7" PRId64 " %10s %10s %10s", lane.name.c_str(),
                     lane.arch.c_str(), 100 * lane.share, lane.chunks,
                     duration(lane.busy_seconds).c_str(),
                     scaled(static_cast<double>(lane.bytes_moved), "B").c_str(),
                     scaled(lane.items_per_second(), "").c_str());
      text += lane.reason.empty() ? "\n" : "  " + lane.reason + "\n";
    }
    for (const unused_gpu& gpu : unused) text += detail::describe(gpu) + "\n";
    return text;
  }

  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                                      const report& call) {
    return out << call.to_string();
  }

private:
  OMPSPLIT_COLD static std::string duration(double time) {
    if (time == 0) return "-";
    if (time < 1e-3) return detail::format("%.1f us", time * 1e6);
    return time < 1 ? detail::format("%.2f ms", time * 1e3) : detail::format("%.2f s", time);
  }

  OMPSPLIT_COLD static std::string scaled(double value, const char* unit) {
    if (value == 0) return "-";
    const char* prefix = " kMGTP";
    for (; value >= 999.5 && prefix[1] != '\0'; ++prefix) value /= 1000;
    return detail::format("%.3g %.*s%s", value, *prefix == ' ' ? 0 : 1, prefix, unit);
  }
};

} // namespace ompsplit
