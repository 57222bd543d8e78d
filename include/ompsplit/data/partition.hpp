// The cuts that arrays used together share: each lane owns one run of rows, in lane order.
#pragma once

#include <ompsplit/core/list_view.hpp>
#include <ompsplit/core/range.hpp>
#include <ompsplit/pool/state.hpp>
#include <ompsplit/schedule/placement.hpp>
#include <ompsplit/schedule/weights.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ompsplit::detail {

class partition {
public:
  /// Cuts fall on multiples of `band` rows within `rows`.
  OMPSPLIT_COLD partition(const pool_state& pool, range rows, index band, double touched)
      : pool_(pool), rows_(rows), band_(band), policy_(guesses(pool), touched),
        most_(pool.lanes.size(), -1), penalty_(pool.lanes.size(), 1), cuts_(pool.lanes.size() + 1) {
  }

  /// The bytes of all its arrays. Arrays may be destroyed during a call, so access is atomic.
  [[nodiscard]] std::size_t bytes() const { return __atomic_load_n(&bytes_, __ATOMIC_RELAXED); }
  void join(std::size_t bytes) { __atomic_add_fetch(&bytes_, bytes, __ATOMIC_RELAXED); }
  void leave(std::size_t bytes) { __atomic_sub_fetch(&bytes_, bytes, __ATOMIC_RELAXED); }

  /// Fits the cuts to the lanes' memory, of which a call needs `spare` bytes for other things.
  /// False if no lane can hold any rows.
  bool fit(std::size_t spare) {
    if (pool_.calls >= pardon_at_) pardon();
    if (spare >= spare_ || pool_.calls >= spare_until_) {
      spare_ = spare;
      spare_until_ = pool_.calls + 1000;
    }
    bool changed = false;
    double total = 0;
    for (std::size_t n = 0; n < most_.size(); ++n) {
      const lane& one = pool_.lanes[n];
      // An eighth is left for halos, slack and staged host data.
      const double room = (0.875 * static_cast<double>(one.room())) - static_cast<double>(spare_);
      const double most =
          one.sound() ? within(room / static_cast<double>(bytes() + 1), 0.0, penalty_[n]) : 0;
      changed = changed || most != most_[n];
      most_[n] = most;
      total += most;
    }
    if (total == 0) {
      pardon();
      return false;
    }
    if (changed) {
      policy_.limit(most_);
      recut();
    }
    return true;
  }

  /// An allocation failed on a lane: halve its share, for a while.
  OMPSPLIT_COLD void squeeze(std::size_t lane) {
    const double share =
        static_cast<double>(cuts_[lane + 1] - cuts_[lane]) / static_cast<double>(rows_.size());
    penalty_[lane] = lesser(penalty_[lane], share) / 2;
    if (penalty_[lane] < 1.0 / 128) penalty_[lane] = 0;
    pardon_at_ = pool_.calls + 1000;
  }

  /// Where lane `lane` starts in data that has the rows `extent`. Data of another length, such as a
  /// coarser grid, is cut in the same proportions.
  [[nodiscard]] index cut(std::size_t lane, range extent) const {
    if (cuts_[lane] == rows_.begin) return -index_limit;
    if (cuts_[lane] == rows_.end) return index_limit;
    const index shared = intersect(extent, rows_).size();
    if (shared >= hull(extent, rows_).size() / 4 * 3) return cuts_[lane];
    const double part =
        static_cast<double>(cuts_[lane] - rows_.begin) / static_cast<double>(rows_.size());
    return extent.begin + static_cast<index>(part * static_cast<double>(extent.size()));
  }

  [[nodiscard]] verdict why(std::size_t lane) const {
    if (most_[lane] == 0) return verdict::cannot_hold;
    return pool_.fixed_weights ? verdict::takes_part : policy_.why(static_cast<int>(lane));
  }

  void record(const void* body, list_view<const resident_outcome> outcomes, double seconds) {
    if (policy_.record(reinterpret_cast<std::uintptr_t>(body), outcomes, seconds,
                       static_cast<double>(bytes())))
      recut();
  }

private:
  /// Rough speeds, which only place the first call.
  OMPSPLIT_COLD static std::vector<resident_lane> guesses(const pool_state& pool) {
    std::vector<resident_lane> lanes;
    for (const lane& one : pool.lanes) {
      double speed = 8e9;
      if (one.is_host()) speed *= lesser(one.threads != 0 ? one.threads : pool.threads(), 16);
      if (one.device->kind == device_kind::gpu)
        speed = 15e9 * greater(one.device->compute_units, 8);
      lanes.push_back({one.is_host(), one.latency, speed, 15e9});
    }
    return lanes;
  }

  OMPSPLIT_COLD void pardon() {
    for (double& penalty : penalty_) penalty = 1;
    spare_ = 0;
    pardon_at_ = UINT64_MAX;
  }

  OMPSPLIT_COLD void recut() {
    const range bands{floor_div(rows_.begin, band_), ceil_div(rows_.end, band_)};
    double total = 0;
    for (const double most : most_) total += most;
    std::vector<double> weights(most_.size());
    std::vector<index> capacity(most_.size());
    for (std::size_t n = 0; n < most_.size(); ++n) {
      weights[n] = pool_.fixed_weights ? pool_.lanes[n].weight : policy_.shares()[n];
      // If all the arrays do not fit together, those of one call still may.
      const double most = most_[n] / lesser(total, 1.0) * static_cast<double>(bands.size());
      capacity[n] = most_[n] == 0 ? 0 : static_cast<index>(most) + 1;
    }
    cut_by_weight(bands.size(), weights, capacity, cuts_);
    for (index& row : cuts_) row = within((bands.begin + row) * band_, rows_.begin, rows_.end);
  }

  const pool_state& pool_;
  range rows_;
  index band_;
  placement policy_;
  std::vector<double> most_;    ///< the largest share that each lane can hold
  std::vector<double> penalty_; ///< a bound on that, after failed allocations
  std::vector<index> cuts_;
  std::size_t bytes_ = 0;
  std::size_t spare_ = 0;
  std::uint64_t spare_until_ = 0;
  std::uint64_t pardon_at_ = UINT64_MAX;
};

} // namespace ompsplit::detail
