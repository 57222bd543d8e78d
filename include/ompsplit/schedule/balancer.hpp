// Deals one call's units to its workers from a shared cursor, so that they finish together.
#pragma once

#include <ompsplit/core/list_view.hpp>
#include <ompsplit/core/range.hpp>
#include <ompsplit/schedule/offer.hpp>

#include <cstddef>
#include <vector>

namespace ompsplit::detail {

/// Workers are numbered lane by lane. Each call takes constant time; the caller serialises them.
class balancer {
public:
  /// `flat` says that the plan's rates held along the whole range last time.
  balancer(index units, list_view<const lane_offer> offers, list_view<const lane_plan> plans,
           bool flat)
      : units_(units), flat_(flat), lanes_(offers.size()) {
    double planned = 0;
    for (const lane_plan& plan : plans) {
      active_ += plan.workers;
      planned += plan.workers * plan.rate;
    }
    workers_ = std::vector<worker>(static_cast<std::size_t>(active_));
    std::size_t number = 0;
    for (std::size_t i = 0; i < offers.size(); ++i) {
      const lane_plan& plan = plans[i];
      if (plan.workers == 0) continue;
      lane& l = lanes_[i];
      l.latency = greater(offers[i].latency, least_latency);
      l.fill = static_cast<double>(greater<index>(offers[i].fill, 1));
      l.limit = greater<index>(offers[i].limit, 1);
      l.active = plan.workers;
      if (plan.rate > 0) {
        const double call = plan.workers * static_cast<double>(units) / planned;
        l.usual.add(1, plan.rate * call / 2, call / 2);
        l.recent.add(1, plan.rate * call / 64, call / 64);
        l.foreseen = true;
      }
      count(l, 1);
      ++lanes_used_;
      for (int k = 0; k < plan.workers; ++k) workers_[number++].lane = i;
    }
  }

  /// Ends the worker's previous chunk and gives it another, or an empty range if it is to retire.
  range next(int number, double now) {
    worker& w = workers_[static_cast<std::size_t>(number)];
    if (w.retired) return {};
    if (cursor_ == 0) origin_ = now;
    now -= origin_;
    lane& l = lanes_[w.lane];
    release(w);
    if (w.size > 0) measure(l, w, now - w.start);

    const index left = units_ - cursor_;
    const double wanted = left > 0 ? chunk(l, w, now) : 0;
    if (wanted <= 0) {
      drop(number);
      return {};
    }
    const index most = lesser(left, l.limit);
    const index size =
        wanted < static_cast<double>(most) ? greater<index>(__builtin_llround(wanted), 1) : most;
    w.size = static_cast<double>(size);
    w.start = now;
    ++w.chunks;
    w.rate = l.recent.rate;
    w.promise = w.rate > 0 ? (w.rate * (now + l.latency)) + greater(w.size, l.fill) : 0;
    busy_rate_ += w.rate;
    promised_ += w.promise;
    cursor_ += size;
    return {cursor_ - size, cursor_};
  }

  /// The worker takes no more chunks. The caller deals with the one that it had.
  void drop(int number) {
    worker& w = workers_[static_cast<std::size_t>(number)];
    if (w.retired) return;
    w.retired = true;
    release(w);
    lane& l = lanes_[w.lane];
    count(l, -1);
    --l.active;
    --active_;
    count(l, 1);
  }

  /// What was never handed out. Not empty at the end only if the last worker was dropped.
  [[nodiscard]] range rest() const { return {cursor_, units_}; }

  /// Whether each lane's rate held along the range.
  [[nodiscard]] bool was_flat() const { return surprise_ < 0.1 * static_cast<double>(units_); }

private:
  /// Even a host thread pays for the lock and for starting on new cache lines.
  static constexpr double least_latency = 5e-7;

  struct average {
    double units = 0;
    double time = 0;
    double rate = 0;
    void add(double keep, double more_units, double more_time) {
      units = (keep * units) + more_units;
      time = (keep * time) + more_time;
      rate = time > 0 ? units / time : 0;
    }
  };

  struct lane {
    double latency = 0;
    double fill = 1;
    index limit = 0;
    int active = 0;
    bool foreseen = false; ///< The plan had a rate for it.
    bool warm = false;     ///< A worker has finished a second chunk.
    average usual;         ///< A worker's rate over this call and earlier ones.
    average recent;        ///< A worker's rate over its last chunk or two.
  };

  struct worker {
    std::size_t lane = 0;
    bool retired = false;
    index chunks = 0;
    double size = 0;
    double start = 0;
    double rate = 0;
    double promise = 0; ///< `rate` times the predicted end of its chunk.
  };

  /// Adds the lane to the totals, or takes it out.
  void count(const lane& l, int sign) {
    usual_ += sign * l.active * l.usual.rate;
    recent_ += sign * l.active * l.recent.rate;
    fastest_ = greater(fastest_, l.active * l.usual.rate);
    if (l.usual.rate == 0) unmeasured_ += sign * l.active;
  }

  void release(worker& w) {
    busy_rate_ -= w.rate;
    promised_ -= w.promise;
    w.rate = w.promise = 0;
  }

  void measure(lane& l, const worker& w, double elapsed) {
    // In a lane's first call, each worker's first chunk pays for start-up and is only a stopgap.
    const bool stopgap = !l.foreseen && w.chunks == 1;
    if (stopgap && l.warm) return;
    const double keep = l.foreseen || l.warm || stopgap ? 1 : 0;
    l.warm = !stopgap;
    const double units = greater(w.size, l.fill);
    const double time = working_time(elapsed, l.latency);
    if (l.usual.rate > 0) surprise_ += keep * __builtin_fabs(units - (l.usual.rate * time));
    count(l, -1);
    l.usual.add(keep, units, time);
    l.recent.add(keep * (1 - (0.75 / l.active)), units, time);
    count(l, 1);
  }

  /// The units that a free worker should take; 0 if the others finish sooner without it.
  [[nodiscard]] double chunk(const lane& l, const worker& w, double now) const {
    const auto left = static_cast<double>(units_ - cursor_);
    if (active_ == 1) return left;
    if (l.usual.rate == 0) return lesser(l.fill, left / (lanes_used_ * l.active));

    // A change of rate may be the lane's or the range's. Chunks are sized by the smaller of the two
    // shares that follow, and a worker retires only if even the larger says so.
    const double usual_share = l.usual.rate / greater(usual_, l.usual.rate);
    const double recent_share = l.recent.rate / greater(recent_, l.recent.rate);
    double share = lesser(usual_share, recent_share);
    if (unmeasured_ > 0) share = lesser(share, 1.0 / (lanes_used_ * l.active));
    const double work = left + greater(promised_ - (busy_rate_ * now), 0.0);
    const double rate = lesser(l.usual.rate, l.recent.rate);
    const double fair = share * work;

    const double best_share = greater(usual_share, recent_share);
    const double least = l.fill + (l.latency * rate);
    if (unmeasured_ == 0 && least * (1 - best_share) > best_share * work) return 0;

    double size = rate * duration(l, share, fair / rate);
    if (!l.foreseen) size = lesser(size, 3 * w.size);
    size = greater(size, greater(l.fill, 4 * l.latency * rate));
    // Leaving less than a worthwhile chunk behind would cost another round.
    return size + least > fair ? greater(fair, lesser(l.fill, left)) : size;
  }

  /// How long a chunk should last, given the worker's share of all rates and the time left.
  [[nodiscard]] double duration(const lane& l, double share, double horizon) const {
    // The others can make up for a chunk this long even if it runs four times slower.
    const double safe = horizon / greater(4 - (3 * share), 2.0);
    // Latency matters in full on the fastest lanes, and little on one that adds little.
    const double weight = l.active * l.usual.rate / fastest_;
    if (flat_) return greater(safe, lesser(0.7 * horizon, 200 * l.latency * weight));
    // Weighs the lane's time lost to latency against the others' time lost to an overrun.
    const double odds = greater(l.active * share / greater(1 - share, 0.01), 0.1 * weight);
    return lesser(lesser(safe, 0.4 * horizon), 12 * __builtin_sqrt(l.latency * horizon * odds));
  }

  index units_;
  index cursor_ = 0;
  bool flat_;
  int active_ = 0;
  int unmeasured_ = 0;
  int lanes_used_ = 0;
  double origin_ = 0;
  double usual_ = 0;     ///< Summed over active workers.
  double recent_ = 0;    ///< Likewise.
  double fastest_ = 0;   ///< The highest usual rate that a whole lane has had.
  double busy_rate_ = 0; ///< Summed over workers that hold a chunk.
  double promised_ = 0;  ///< Likewise.
  double surprise_ = 0;  ///< Units by which chunks were ahead of or behind their usual rate.
  std::vector<lane> lanes_;
  std::vector<worker> workers_;
};

} // namespace ompsplit::detail
