// Runs a placement under a modelled solver on resident arrays, in simulated time.
#pragma once

#include "noise.hpp"

#include <ompsplit/schedule/placement.hpp>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace sim {

using namespace ompsplit::detail;

struct card {
  resident_lane told;   ///< What the placement is given.
  double bandwidth = 0; ///< Bytes a second.
  double flops = 0;     ///< FP64 operations a second.
};

/// The priors know nothing: they say that both cards are alike.
inline std::vector<card> amd_cards() {
  return {{{false, 25e-6, 500e9, 25e9}, 1024e9, 6.7e12}, {{false, 25e-6, 500e9, 6e9}, 96e9, 104e9}};
}

inline std::vector<card> h200_and_host() {
  return {{{false, 25e-6, 1000e9, 48e9}, 4300e9, 30e12}, {{true, 4e-6, 50e9, 48e9}, 110e9, 500e9}};
}

struct kernel {
  double bytes = 0;
  double flops = 0;
  double exchanged = 0; ///< Bytes that each lane sends and receives when rows are shared.
};

struct solver {
  double bytes = 0; ///< Of all its arrays.
  std::vector<kernel> step;
};

/// A five-point stencil on a square grid of doubles.
inline solver stencil(double side) {
  return {16 * side * side, {{16 * side * side, 4 * side * side, 16 * side}}};
}

/// Conjugate gradient with five entries a row. The product reads the whole of one vector.
inline solver conjugate_gradient(double rows) {
  const kernel dot{16 * rows, 2 * rows};
  const kernel axpy{24 * rows, 2 * rows};
  return {96 * rows, {{80 * rows, 10 * rows, 8 * rows}, dot, axpy, axpy, dot, axpy}};
}

class solver_run {
public:
  solver_run(std::vector<card> on, solver work, std::uint64_t seed)
      : cards(std::move(on)), rows(told(cards), work.step[0].bytes), work_(std::move(work)),
        noise_(seed) {}

  std::vector<card> cards;
  placement rows;
  int moves = 0;
  double stall_chance = 0; ///< That a lane takes twenty times as long over a call.

  /// The mean time of a step, moves included.
  double steps(int count) {
    double sum = 0;
    for (int i = 0; i < count; ++i)
      for (std::size_t body = 0; body < work_.step.size(); ++body) sum += call(body);
    return sum / count;
  }

  /// The mean time of a step on one lane.
  [[nodiscard]] double alone(const card& c) const {
    double sum = 0;
    for (const kernel& k : work_.step)
      sum += (c.told.latency * (c.told.host ? 1 : 1.25)) + time(c, k);
    return sum;
  }

  [[nodiscard]] double best_alone() const {
    double best = never;
    for (const card& c : cards) best = std::min(best, alone(c));
    return best;
  }

  [[nodiscard]] double ideal() const {
    double rate = 0;
    for (const card& c : cards) rate += 1 / alone(c);
    return 1 / rate;
  }

private:
  static constexpr double team_time = 1e-5; ///< To fork, join and launch side by side.
  static constexpr double copy_latency = 15e-6;

  static std::vector<resident_lane> told(const std::vector<card>& cards) {
    std::vector<resident_lane> lanes(cards.size());
    std::ranges::transform(cards, lanes.begin(), &card::told);
    return lanes;
  }

  static double time(const card& c, const kernel& k) {
    return std::max(k.bytes / c.bandwidth, k.flops / c.flops);
  }

  double call(std::size_t body) {
    const kernel& k = work_.step[body];
    const std::vector<double> shares(rows.shares().begin(), rows.shares().end());
    const bool first = calls_++ < work_.step.size();
    std::vector<resident_outcome> outcomes(cards.size());
    double slowest = 0;
    double exchange = 0;
    for (std::size_t i = 0; i < cards.size(); ++i) {
      if (shares[i] == 0) continue;
      const resident_lane& lane = cards[i].told;
      double busy = (lane.host ? lane.latency : noise_.launch(lane.latency)) +
                    (shares[i] * time(cards[i], k) * noise_.factor(0.03));
      if (first) busy += lane.host ? 2 * busy : 2e-3;
      if (noise_.uniform() < stall_chance) busy *= 20;
      outcomes[i] = {shares[i], busy};
      slowest = std::max(slowest, busy);
      const double copies = k.exchanged > 0 ? (2 * copy_latency) + (k.exchanged / lane.link) : 0;
      if (shares[i] < 1) exchange = std::max(exchange, team_time + copies);
    }
    const double wall = slowest + exchange;
    return rows.record(body + 1, outcomes, wall, work_.bytes) ? wall + move(shares) : wall;
  }

  /// Rows that cross a cut pass over both neighbours' links, and every lane copies what it keeps.
  double move(const std::vector<double>& from) {
    ++moves;
    double sum = 2e-4;
    double shift = 0;
    for (std::size_t i = 0; i < cards.size(); ++i) {
      const double before = shift;
      shift += rows.shares()[i] - from[i];
      const double crossing =
          std::min(std::abs(before) + std::abs(shift), from[i] + rows.shares()[i]);
      sum += work_.bytes * crossing / cards[i].told.link;
      sum += 2 * work_.bytes * std::min(from[i], rows.shares()[i]) / cards[i].bandwidth;
    }
    return sum;
  }

  solver work_;
  noise noise_;
  std::size_t calls_ = 0;
};

} // namespace sim
