// The devices that calls are split over.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/text.hpp>
#include <ompsplit/pool/report.hpp>
#include <ompsplit/pool/state.hpp>

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

namespace ompsplit {

/// Calls on one pool run one at a time, from any thread. A copy is another handle to the same pool.
class pool {
public:
  /// The devices that OMPSPLIT_DEVICES selects, or else every usable GPU and the host.
  OMPSPLIT_COLD pool() : pool(detail::environment("OMPSPLIT_DEVICES"), "OMPSPLIT_DEVICES") {}
  OMPSPLIT_COLD explicit pool(std::string_view selector) : pool(selector, "the selector") {}
  // With no move operations, a pool is never left empty.
  pool(const pool&) = default;
  pool& operator=(const pool&) = default;
  ~pool() = default;

  [[nodiscard]] const std::vector<lane_info>& lanes() const { return state_->listing; }

  [[nodiscard]] OMPSPLIT_COLD report last_report() const {
    const detail::pool_turn turn(*state_);
    report last{
        state_->last_label, state_->last_items, state_->last_seconds, {}, this_machine().unused};
    double worked = 0; // A first call's time also holds the devices' start.
    for (const detail::lane& one : state_->lanes) worked += one.last.busy;
    for (std::size_t n = 0; n < state_->lanes.size(); ++n) {
      const detail::lane& one = state_->lanes[n];
      const detail::lane_activity& did = one.last;
      std::string reason = one.sound() ? one.trouble : one.failure;
      if (reason.empty() && did.items == 0) reason = did.idle_because;
      if (reason == detail::too_small && worked > 0.05)
        reason = "so few items start on the host; later calls will try it";
      if (did.unoptimised)
        reason += (reason.empty() ? "" : "; ") +
                  std::string("its kernel is very slow at -O0: add -Xarch_device -O3");
      last.lanes.push_back(
          {state_->listing[n].name, one.device->arch, one.device->number, did.workers, did.items,
           static_cast<double>(did.items) /
               static_cast<double>(detail::greater<index>(last.items, 1)),
           did.chunks, did.busy / detail::greater(did.workers, 1), did.bytes, reason});
    }
    return last;
  }

  /// Bounds the device memory that one of `lanes()` allocates. The host is never capped.
  OMPSPLIT_COLD void set_memory_cap(std::size_t lane, std::size_t bytes) {
    const detail::pool_turn turn(*state_);
    if (lane >= state_->lanes.size())
      throw usage_error(detail::format("ompsplit: there is no lane %zu in a pool of %zu", lane,
                                       state_->lanes.size()));
    detail::lane& one = state_->lanes[lane];
    if (one.is_host()) return;
    if (one.memory.used > bytes) {
      ++state_->calls;
      state_->make_room(lane);
    }
    one.memory.cap = bytes;
    for (const auto& history : state_->histories) history->lanes[lane].shunned_until = 0;
  }

  /// The same for every lane.
  OMPSPLIT_COLD void set_memory_cap(std::size_t bytes) {
    for (std::size_t lane = 0; lane < lanes().size(); ++lane) set_memory_cap(lane, bytes);
  }

  /// For the library's own use.
  OMPSPLIT_COLD explicit pool(const std::vector<detail::choice>& chosen)
      : state_(std::make_shared<detail::pool_state>(chosen)) {}
  [[nodiscard]] const std::shared_ptr<detail::pool_state>& state() const { return state_; }

private:
  OMPSPLIT_COLD pool(std::string_view selector, const char* source)
      : pool(detail::selector(this_machine(), selector, source).choose()) {}

  std::shared_ptr<detail::pool_state> state_;
};

} // namespace ompsplit
