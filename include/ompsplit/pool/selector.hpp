// Turns a selector such as "gfx906=10, host@4" into devices.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/text.hpp>
#include <ompsplit/device/diagnosis.hpp>
#include <ompsplit/device/info.hpp>
#include <ompsplit/pool/settings.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace ompsplit::detail {

struct choice {
  const device_info* device;
  double weight = -1;   ///< negative if none was given
  int threads = 0;      ///< of the host; 0 if not given
  bool by_name = false; ///< asked for more precisely than as "gpu"
};

/// The selector for this device alone: "gpu:1", "virtual:0" or "host".
OMPSPLIT_COLD inline std::string name_of(const machine& here, const device_info& device) {
  if (device.kind == device_kind::host) return "host";
  int before = 0;
  for (const device_info& other : here.devices)
    if (other.usable && other.kind == device.kind && other.number < device.number) ++before;
  return format("%s:%d", device.kind == device_kind::gpu ? "gpu" : "virtual", before);
}

class selector {
public:
  /// `source` names where `text` came from, for messages. Blank text selects the GPUs and the host.
  OMPSPLIT_COLD selector(const machine& here, std::string_view text, const char* source)
      : here_(here), text_(text), source_(source) {}

  [[nodiscard]] OMPSPLIT_COLD std::vector<choice> choose() const {
    std::vector<choice> chosen;
    const std::string plain = normalized(text_);
    for (std::string_view rest = plain.empty() ? "all" : plain.c_str(); !rest.empty();) {
      const std::size_t end = lesser(rest.find_first_of(",;"), rest.size());
      if (end != 0) add(rest.substr(0, end), chosen);
      rest.remove_prefix(lesser(end + 1, rest.size()));
    }
    bool weighted = false;
    bool useful = false;
    for (const choice& one : chosen) {
      weighted = weighted || one.weight >= 0;
      useful = useful || one.weight != 0;
    }
    if (!useful) refuse(chosen.empty() ? "it names no device" : "every weight is zero");
    for (choice& one : chosen)
      if (weighted && one.weight < 0) one.weight = 1;
    return chosen;
  }

private:
  /// Reads `name[:number][@threads][=weight]`.
  OMPSPLIT_COLD void add(std::string_view entry, std::vector<choice>& chosen) const {
    const std::string shown(entry);
    choice given{};
    given.weight = take_suffix(entry, '=', false, "a weight must be a number, 0 or more");
    const double threads = take_suffix(entry, '@', true, "a thread count must be a whole number");
    const double which = take_suffix(entry, ':', true, "a device number must be a whole number");
    if (threads == 0 || threads > 4096) refuse("a thread count must be from 1 to 4096");
    if (entry == "omp" && which < 0) refuse("omp needs a device number, as in omp:0");
    given.threads = threads < 0 ? 0 : static_cast<int>(threads);
    given.by_name = which >= 0 || !is_one_of(entry, {"gpu", "gpus", "all"});

    const std::size_t before = chosen.size();
    int seen = 0;
    for (const device_info& device : here_.devices) {
      if (!device.usable || !matches(entry, device)) continue;
      const int number = entry == "omp" ? device.number : seen++;
      if (which >= 0 && number != static_cast<int>(which)) continue;
      if (threads > 0 && device.kind != device_kind::host)
        refuse("only the host takes a thread count, as in host@4");
      given.device = &device;
      chosen.push_back(given);
    }
    if (chosen.size() == before) refuse(format("\"%s\" matches no device", shown.c_str()));
  }

  /// Removes `mark` and the number after it; -1 if `entry` has no such mark.
  OMPSPLIT_COLD double take_suffix(std::string_view& entry, char mark, bool whole,
                                   const char* rule) const {
    const std::size_t at = entry.find(mark);
    if (at == std::string_view::npos) return -1;
    const std::string shown(entry.substr(at + 1));
    std::string_view digits = shown;
    const double value = take_number(digits);
    if (value < 0 || !digits.empty() ||
        (whole && (value > 1e9 || value != static_cast<int>(value))))
      refuse(format("%s, not \"%s\"", rule, shown.c_str()));
    entry = entry.substr(0, at);
    return value;
  }

  OMPSPLIT_COLD static bool matches(std::string_view name, const device_info& device) {
    if (name == "omp") return true;
    if (device.kind == device_kind::host) return is_one_of(name, {"host", "cpu", "all"});
    if (device.kind == device_kind::cpu_backed) return name == "virtual";
    if (is_one_of(name, {"gpu", "gpus", "all"})) return true;
    if (name.empty()) return false;
    if (name == normalized(device.vendor) || name == normalized(device.arch)) return true;
    if (name.starts_with("sm") && device.arch == "sm_" + std::string(name.substr(2))) return true;
    // The vendors' tools print a UID without OpenMP's prefix, and with "GPU-" and dashes.
    const std::string uid = normalized(device.uid);
    if (name.starts_with("gpu-")) name.remove_prefix(4);
    std::string digits = "-";
    for (const char c : name)
      if (c != '-') digits += c;
    return name == uid || (digits.size() > 12 && uid.ends_with(digits));
  }

  [[noreturn]] OMPSPLIT_COLD void refuse(const std::string& why) const {
    std::string message = format("ompsplit: cannot use %s \"%s\": %s.\nThis machine has:", source_,
                                 std::string(text_).c_str(), why.c_str());
    for (const device_info& device : here_.devices)
      if (device.usable)
        message +=
            format("\n  %-10s omp:%-2d %-8s %s %s", name_of(here_, device).c_str(), device.number,
                   device.arch.c_str(), device.name.c_str(), device.uid.c_str());
    for (const unused_gpu& gpu : here_.unused) message += "\n" + describe(gpu);
    throw usage_error(message);
  }

  const machine& here_;
  std::string_view text_;
  const char* source_;
};

} // namespace ompsplit::detail
