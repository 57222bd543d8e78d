// What a pool and its arrays share. It lives as long as any of them.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/device/machine.hpp>
#include <ompsplit/kernel/runtime.hpp>
#include <ompsplit/pool/lane.hpp>
#include <ompsplit/pool/selector.hpp>
#include <ompsplit/pool/settings.hpp>
#include <ompsplit/pool/trace.hpp>
#include <ompsplit/schedule/planner.hpp>

#include <omp.h>

#include <bit>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace ompsplit::detail {

/// What a pool remembers of one body at one size.
struct body_history {
  const void* key;
  int variant;
  bool vetted = false; ///< the devices have its kernel, and its accesses passed the check
  planner rates{};
  struct on_lane {
    image_build build = image_build::unknown;
    std::uint64_t shunned_until = 0; ///< the call number at which a lane that failed gets retried
  };
  std::vector<on_lane> lanes{};
};

/// Something that holds device memory between calls, and can move to the host to free it.
class tenant {
public:
  virtual void vacate(std::size_t lane) = 0;
  std::uint64_t last_call = 0; ///< the latest call that declared it

protected:
  tenant() = default;
  ~tenant() = default;
};

struct pool_state {
  settings options = settings::from_environment();
  std::vector<lane> lanes;
  std::vector<lane_info> listing;
  bool fixed_weights = false;
  int most_threads = 1 << 30; ///< lower where MPI ranks share cores
  trace_file* trace = nullptr;

  std::mutex turn; ///< held for a whole call
  std::uint64_t calls = 0;
  std::vector<std::unique_ptr<body_history>> histories;

  std::mutex tenants_mutex; ///< apart from `turn`, so that a callback may destroy an array
  std::vector<tenant*> tenants;

  std::string last_label;
  index last_items = 0;
  double last_seconds = 0;

  OMPSPLIT_COLD explicit pool_state(const std::vector<choice>& chosen) {
    const machine& here = this_machine();
    warn_unused_once();
    trace = trace_file::from_environment();
    lanes.resize(chosen.size());
    for (std::size_t n = 0; n < chosen.size(); ++n) {
      lane& one = lanes[n];
      static_cast<choice&>(one) = chosen[n];
      const device_info& device = *one.device;
      listing.push_back({name_of(here, device), &device});
      fixed_weights = one.weight >= 0;
      if (trace != nullptr) one.track = trace->add_track(listing[n].name + " " + device.arch);
      if (one.is_host()) continue;
      one.memory.cap = options.memory_cap;
      one.wholes = buffer(place::device, device.number, &one.memory);
      std::size_t sharing = 0;
      for (const choice& other : chosen) sharing += other.device == &device ? 1 : 0;
      // The driver and the runtime keep some of a GPU's memory.
      if (device.kind == device_kind::gpu && device.memory != 0)
        one.capacity = device.memory / 16 * 15 / greater<std::size_t>(sharing, 1);
    }
  }
  // NOLINTNEXTLINE(modernize-use-equals-default): compiled once, not inlined
  OMPSPLIT_COLD ~pool_state() {}

  /// Rates depend on the size, to within a factor of two, and on whether the data is resident.
  body_history& history_of(const void* key, index items, bool resident) {
    const int variant =
        (2 * std::countl_zero(static_cast<std::uint64_t>(items))) + (resident ? 1 : 0);
    for (const auto& known : histories)
      if (known->key == key && known->variant == variant) return *known;
    return add_history(key, variant);
  }

  /// Frees what the present call does not need on a lane.
  OMPSPLIT_COLD void make_room(std::size_t number) {
    for (const auto& space : lanes[number].workspaces) space->shrink();
    lanes[number].wholes.release();
    const std::scoped_lock lock(tenants_mutex);
    for (tenant* other : tenants)
      if (other->last_call != calls) other->vacate(number);
  }

  /// The threads to share among workers. A host lane's own count, if it has one, replaces OpenMP's.
  [[nodiscard]] int threads() const {
    int chosen = 0;
    int devices = 0;
    for (const lane& one : lanes) {
      chosen += one.threads;
      devices += one.is_host() ? 0 : 1;
    }
    return chosen != 0 ? chosen + devices : lesser(omp_get_max_threads(), most_threads);
  }

private:
  OMPSPLIT_COLD body_history& add_history(const void* key, int variant) {
    histories.push_back(std::make_unique<body_history>(body_history{key, variant}));
    histories.back()->lanes.resize(lanes.size());
    return *histories.back();
  }
};

/// A thread's sole use of a pool. Throws instead of deadlocking if the thread already has it.
class pool_turn {
public:
  explicit pool_turn(pool_state& pool) : pool_(pool), outer_(innermost()) {
    for (const pool_turn* held = outer_; held != nullptr; held = held->outer_)
      if (&held->pool_ == &pool) refuse();
    pool.turn.lock();
    innermost() = this;
  }
  pool_turn(const pool_turn&) = delete;
  pool_turn& operator=(const pool_turn&) = delete;
  ~pool_turn() {
    innermost() = outer_;
    pool_.turn.unlock();
  }

  /// Workers set this to the turn that they work for.
  static const pool_turn*& innermost() {
    thread_local const pool_turn* turn = nullptr;
    return turn;
  }

private:
  [[noreturn]] OMPSPLIT_COLD static void refuse() {
    throw usage_error("ompsplit: a callback re-entered its own pool or one of that pool's arrays; "
                      "do this after the call returns, or use another pool");
  }

  pool_state& pool_;
  const pool_turn* outer_;
};

} // namespace ompsplit::detail
