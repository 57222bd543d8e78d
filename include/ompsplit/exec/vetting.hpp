// What devices must show before they run a body: a passed self-check, and a copy of its kernel.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/device/self_check.hpp>
#include <ompsplit/exec/call.hpp>

#include <cstddef>
#include <cstdio>
#include <string>

namespace ompsplit::detail {

OMPSPLIT_COLD inline std::string about_lane(const pool_state& pool, std::size_t n,
                                            const std::string& fact) {
  return format("ompsplit: %s (%s) cannot be used: %s", pool.listing[n].name.c_str(),
                pool.lanes[n].device->arch.c_str(), fact.c_str());
}

/// A device that fails is left out and named, or is an error if it was asked for by name.
OMPSPLIT_COLD inline void check_lane(const context& run, std::size_t n) {
  lane& one = run.pool.lanes[n];
  if (!one.checked) {
    // The check's own memory is not the user's, so it does not count against a cap.
    workspace space(*one.device, nullptr);
    const check_result result = run.what.check_device(*one.device, space);
    // That would be this source file's fault, not the device's.
    if (result.failure == no_kernel) throw device_error(about_lane(run.pool, n, no_kernel));
    one.checked = true;
    one.failure = result.failure;
    one.latency = greater(result.latency, one.latency);
    if (!one.sound() && !one.by_name)
      std::fprintf(stderr, "%s\n", about_lane(run.pool, n, one.failure).c_str());
  }
  if (!one.sound() && one.by_name) throw device_error(about_lane(run.pool, n, one.failure));
}

OMPSPLIT_COLD inline void vet_lanes(const context& run) {
  for (std::size_t n = 0; n < run.pool.lanes.size(); ++n) {
    lane& one = run.pool.lanes[n];
    if (one.is_host()) continue;
    try {
      check_lane(run, n);
      if (!one.sound() || run.code.hands_over) continue;
      const image_build build = one.workspace_of(0).probe(run.code);
      if (objection(build) != nullptr)
        throw device_error(about_lane(run.pool, n, objection(build)));
      run.history.lanes[n].build = build;
    } catch (const memory_error&) {
      // It sits this call out, and is vetted again at the next.
      one.trouble = "no memory to check it";
    } catch (const transfer_error&) {
      one.trouble = "a copy failed while it was being checked";
    }
  }
}

} // namespace ompsplit::detail
