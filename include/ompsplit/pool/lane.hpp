// One entry of a pool: a device, with buffers of its own.
#pragma once

#include <ompsplit/core/range.hpp>
#include <ompsplit/device/info.hpp>
#include <ompsplit/device/memory.hpp>
#include <ompsplit/device/workspace.hpp>
#include <ompsplit/pool/selector.hpp>

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

namespace ompsplit {

struct lane_info {
  std::string name; ///< a selector for its device: "gpu:0", "virtual:2", "host"
  const device_info* device;
};

namespace detail {

inline constexpr const char* too_small = "the job is too small to repay a launch";

/// What a lane did in the latest call.
struct lane_activity {
  int workers = 0;
  index items = 0;
  index chunks = 0;
  double busy = 0; ///< summed over its workers
  std::size_t bytes = 0;
  const char* idle_because = "";
  bool unoptimised = false;
};

/// Buffers point at `memory`, so a lane does not move once it has any.
struct lane : choice {
  budget memory{};
  std::size_t capacity = no_cap; ///< its part of the device's memory
  bool checked = false;
  std::string failure{}; ///< why it is never used; empty if it is sound
  double latency = 2e-7; ///< of a launch
  int track = 0;         ///< in the trace

  buffer wholes{}; ///< the present call's `whole` host data
  std::vector<std::unique_ptr<workspace>> workspaces{};

  lane_activity last{};
  std::string trouble{}; ///< what went wrong in the latest call

  [[nodiscard]] bool is_host() const { return device->kind == device_kind::host; }
  [[nodiscard]] bool sound() const { return failure.empty(); }
  /// The device bytes that plans may count on.
  [[nodiscard]] std::size_t room() const { return lesser(memory.cap, capacity); }
  [[nodiscard]] location at(std::byte* address) const {
    return {is_host() ? nullptr : device, address};
  }

  /// Not for workers to call: it may grow the list.
  workspace& workspace_of(std::size_t member) {
    if (workspaces.size() <= member) hire(member);
    return *workspaces[member];
  }

private:
  OMPSPLIT_COLD void hire(std::size_t member) {
    while (workspaces.size() <= member)
      workspaces.push_back(std::make_unique<workspace>(*device, &memory));
  }
};

} // namespace detail
} // namespace ompsplit
