// Hands tiles to workers: from a fixed part for each lane, or from the balancer's shared cursor.
#pragma once

#include <ompsplit/core/range.hpp>
#include <ompsplit/device/transfer.hpp>
#include <ompsplit/schedule/balancer.hpp>

#include <sched.h>

#include <cstddef>

namespace ompsplit::detail {

/// A worker's own run of its lane's part. It takes from there first, which keeps data in its cache
/// from call to call, and then helps with the other workers' slices.
class slice {
public:
  slice() = default;
  /// Takes are multiples of `unit`, from `least` to `most` units, and shrink as the slice empties.
  slice(range tiles, index unit, index least, index most)
      : next_(tiles.begin), end_(tiles.end), unit_(unit), least_(least), most_(most) {}

  range take() {
    index begin = __atomic_load_n(&next_, __ATOMIC_RELAXED);
    while (begin < end_) {
      const index end =
          lesser(end_, begin + (within((end_ - begin) / unit_ / 8, least_, most_) * unit_));
      if (__atomic_compare_exchange_n(&next_, &begin, end, true, __ATOMIC_RELAXED,
                                      __ATOMIC_RELAXED))
        return {begin, end};
    }
    return {};
  }

  [[nodiscard]] range rest() const { return {next_, end_}; }
  [[nodiscard]] bool is_one_take() const { return rest().size() <= least_ * unit_; }

private:
  index next_ = 0;
  index end_ = 0;
  index unit_ = 1;
  index least_ = 1;
  index most_ = 1;
};

/// A balancer that deals the bands of `tiles` to several threads.
class shared_cursor {
public:
  shared_cursor(balancer& policy, range tiles, index per_band)
      : policy_(policy), first_(tiles.begin), per_band_(per_band) {}

  range take(std::size_t worker) {
    lock();
    const range bands = policy_.next(static_cast<int>(worker), now());
    unlock();
    return tiles(bands);
  }

  OMPSPLIT_COLD void drop(std::size_t worker) {
    lock();
    policy_.drop(static_cast<int>(worker));
    unlock();
  }

  [[nodiscard]] range rest() const { return tiles(policy_.rest()); }

private:
  [[nodiscard]] range tiles(range bands) const {
    return {first_ + (bands.begin * per_band_), first_ + (bands.end * per_band_)};
  }

  // It is held for far less time than a thread takes to sleep and wake, so waiters spin first.
  void lock() {
    for (int tries = 0; __atomic_load_n(&busy_, __ATOMIC_RELAXED) ||
                        __atomic_exchange_n(&busy_, true, __ATOMIC_ACQUIRE);
         ++tries)
      if (tries > 20000) sched_yield();
  }
  void unlock() { __atomic_store_n(&busy_, false, __ATOMIC_RELEASE); }

  balancer& policy_;
  index first_;
  index per_band_;
  bool busy_ = false;
};

} // namespace ompsplit::detail
