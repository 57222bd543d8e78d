// Tells a user's callback how far a call has come.
#pragma once

#include <ompsplit/exec/call.hpp>

#include <mutex>

namespace ompsplit::detail {

/// The bands that fill a lane's device: a smaller launch takes about as long.
inline index bands_to_fill(const context& run, const lane& one) {
  if (one.device->kind != device_kind::gpu) return 1;
  const index teams = index{4} * greater(one.device->compute_units, 8);
  if (run.code.result_size != 0) return ceil_div(teams, run.cut.per_band);
  return ceil_div(teams * lane_count, run.cut.band * run.cut.indices.width());
}

class progress_meter {
public:
  explicit progress_meter(const context& run) : run_(run), total_(run.what.own_indices().count()) {}

  /// Chunks are kept short while someone watches, but still fill the device.
  [[nodiscard]] index most_tiles(const lane& one) const {
    if (run_.what.progress == nullptr) return index_limit;
    return greater(run_.tiles.size() / 128, bands_to_fill(run_, one) * run_.cut.per_band);
  }

  /// A worker that finds the callback busy goes on: the next one reports its items too.
  void add(index items) {
    if (run_.what.progress != nullptr) report(items);
  }

  void finish() const {
    if (run_.what.progress != nullptr)
      run_.what.progress(run_.what.progress_callback, total_, total_);
  }

private:
  OMPSPLIT_COLD void report(index items) {
    const index done = __atomic_add_fetch(&done_, items, __ATOMIC_RELAXED);
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock.owns_lock() || done == total_ || done - shown_ <= total_ / 200) return;
    shown_ = done;
    run_.what.progress(run_.what.progress_callback, done, total_);
  }

  const context& run_;
  index total_;
  index done_ = 0;
  index shown_ = 0;
  std::mutex mutex_;
};

} // namespace ompsplit::detail
