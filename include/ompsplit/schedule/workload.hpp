// Measures the mix of bodies that run on resident rows, and predicts its time under other shares.
#pragma once

#include <ompsplit/core/list_view.hpp>
#include <ompsplit/core/range.hpp>
#include <ompsplit/schedule/estimate.hpp>
#include <ompsplit/schedule/offer.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace ompsplit::detail {

struct resident_lane {
  bool host = false;
  double latency = 0; ///< Seconds a call.
  double prior = 1;   ///< Guessed bytes a second.
  double link = 1;    ///< Bytes a second to move rows on or off.
};

struct resident_outcome {
  double share = 0; ///< Of this call's rows.
  double busy = 0;  ///< Seconds until the lane finished.
};

/// Predictions are hopeful where nothing was measured, so that promising shares get a trial.
class workload {
public:
  static constexpr std::size_t bodies = 12;

  [[gnu::cold, gnu::noinline]] explicit workload(list_view<const resident_lane> lanes)
      : lanes_(lanes.size()) {
    for (std::size_t i = 0; i < lanes.size(); ++i) lanes_[i].given = lanes[i];
  }

  [[nodiscard]] const resident_lane& lane(std::size_t i) const { return lanes_[i].given; }
  [[nodiscard]] bool called(std::size_t b) const { return bodies_[b].weight > 0; }

  /// Learns from a call. Returns the part of `wall` that is neither start-up nor an outlier.
  double record(std::uintptr_t id, list_view<const resident_outcome> outcomes, double wall,
                list_view<const double> shares) {
    const std::size_t b = slot(id);
    bool cold = false;
    int used = 0;
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      if (outcomes[i].share <= 0) continue;
      ++used;
      cold = cold || !lanes_[i].timings[b].warm;
      lanes_[i].timings[b].warm = true;
    }
    if (cold) return 0;

    body& mix = bodies_[b];
    mix.weight += 1;
    double slowest = 0;
    double largest = 0;
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      const auto [share, busy] = outcomes[i];
      if (share <= 0) continue;
      const resident_lane& given = lane(i);
      timing& t = lanes_[i].timings[b];
      t.cost.add(working_time(busy, given.latency) / share, given.latency / share);
      // A short call is mostly overhead, which a larger share would not multiply.
      t.hoped = working_time(t.cost.value(), (given.latency + team_cost) / share);
      if (shares[i] == 1) t.alone.add(wall, given.latency);
      slowest = greater(slowest, given.latency + (share * t.cost.value()));
      if (share > largest) mix.traffic = t.hoped * given.prior;
      largest = greater(largest, share);
    }
    if (used > 1) mix.extra.add(wall - slowest, 0.2 * slowest);
    return lesser(wall, 2 * (slowest + greater(mix.extra.value(), 0.0)));
  }

  /// The seconds of work that body `b` would take on lane `i` with all the rows.
  [[nodiscard]] double cost(std::size_t i, std::size_t b) const {
    const estimate& measured = lanes_[i].timings[b].cost;
    return measured.known() ? measured.value() : greater(bodies_[b].traffic / lane(i).prior, 1e-9);
  }

  /// The time of the recent mix of calls on lane `i` alone.
  [[nodiscard, gnu::cold, gnu::noinline]] double time_alone(std::size_t i) const {
    const double latency = lane(i).latency;
    double sum = 0;
    for (std::size_t b = 0; b < bodies; ++b) {
      const timing& t = lanes_[i].timings[b];
      double time = latency + cost(i, b);
      if (t.tried())
        time = t.alone.value() - t.alone.doubt(0, latency);
      else if (!lane(i).host && bodies_[b].trials >= 2)
        time = greater(time, bodies_[b].trial_time);
      else
        time = latency + (t.cost.known() ? t.hoped : 0.7 * cost(i, b));
      sum += bodies_[b].weight * greater(time, latency);
    }
    return sum;
  }

  /// The time of the recent mix of calls under `shares`.
  [[nodiscard]] double time(list_view<const double> shares) const {
    for (std::size_t i = 0; i < lanes_.size(); ++i)
      if (shares[i] == 1) return time_alone(i);
    double sum = 0;
    for (std::size_t b = 0; b < bodies; ++b) {
      double slowest = 0;
      for (std::size_t i = 0; i < lanes_.size() && called(b); ++i)
        if (shares[i] > 0) slowest = greater(slowest, lane(i).latency + (shares[i] * cost(i, b)));
      const estimate& extra = bodies_[b].extra;
      sum +=
          bodies_[b].weight * (slowest + (extra.known() ? greater(extra.value(), 0.0) : team_cost));
    }
    return sum;
  }

  /// Makes older calls count for less, and tallies the trials of single devices.
  [[gnu::cold, gnu::noinline]] void age() {
    for (std::size_t b = 0; b < bodies; ++b) {
      body& mix = bodies_[b];
      mix.weight = mix.weight > 1e-3 ? 0.9 * mix.weight : 0;
      mix.trials = 0;
      mix.trial_time = never;
      for (const member& l : lanes_) {
        if (l.given.host || !l.timings[b].tried()) continue;
        ++mix.trials;
        mix.trial_time = lesser(mix.trial_time, l.timings[b].alone.value());
      }
    }
  }

  /// Drops what was measured under other shares, so that a lane that has recovered gets its turn.
  [[gnu::cold, gnu::noinline]] void forget_all_but(list_view<const double> shares) {
    for (std::size_t i = 0; i < lanes_.size(); ++i)
      for (std::size_t b = 0; b < bodies; ++b) {
        timing& t = lanes_[i].timings[b];
        if (shares[i] == 0)
          t = {};
        else if (shares[i] < 1)
          t.alone = {};
        else
          bodies_[b].extra = {};
      }
  }

private:
  /// About the seconds that it takes to run a call on a team of threads, rather than on one.
  static constexpr double team_cost = 1e-5;

  /// One body on one lane.
  struct timing {
    bool warm = false;
    estimate cost;    ///< Seconds of work, scaled to all the rows.
    double hoped = 0; ///< The least that they may really be.
    estimate alone;   ///< A whole call, when the lane had all the rows.
    [[nodiscard]] bool tried() const { return alone.samples() >= 2; }
  };

  struct member {
    resident_lane given;
    std::array<timing, bodies> timings;
  };

  struct body {
    std::uintptr_t id = 0;
    double weight = 0;     ///< Recent calls.
    estimate extra;        ///< What a shared call takes beyond its slowest lane.
    double traffic = 0;    ///< The bytes that would explain its time on the largest owner.
    int trials = 0;        ///< Devices that have run it alone. After two, hope for others ends.
    double trial_time = 0; ///< The least time that they took.
  };

  /// Finds the body, or gives it the place of the one least called.
  std::size_t slot(std::uintptr_t id) {
    for (std::size_t b = 0; b < bodies; ++b)
      if (bodies_[b].id == id) return b;
    // Starting after the last newcomer gives each one time for a second call.
    std::size_t rarest = (newest_ + 1) % bodies;
    for (std::size_t step = 2; step <= bodies; ++step) {
      const std::size_t b = (newest_ + step) % bodies;
      if (bodies_[b].weight < bodies_[rarest].weight) rarest = b;
    }
    bodies_[rarest] = {};
    bodies_[rarest].id = id;
    for (member& l : lanes_) l.timings[rarest] = {};
    return newest_ = rarest;
  }

  std::vector<member> lanes_;
  std::array<body, bodies> bodies_;
  std::size_t newest_ = 0;
};

} // namespace ompsplit::detail
