// The modelled machines and jobs, and how their efficiency is measured.
#pragma once

#include "simulator.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

namespace sim {

inline constexpr device mi50{false, 1e9, 25e-6, 153'600, 25e9};
inline constexpr device wx3200{false, 0.094e9, 25e-6, 25'600, 6e9};
inline constexpr device h200{false, 4.3e9, 25e-6, 270'336, 54e9};

constexpr device host_thread(double speed) { return {true, speed, 2e-7}; }

inline machine amd_pair() { return {"MI50 + WX 3200", {mi50, wx3200}}; }

/// The host's 16 threads together have `ratio` times the GPU's speed.
inline machine h200_host(double ratio = 0.2) {
  return {"H200 + host", {h200, host_thread(ratio * h200.speed / 16)}};
}

/// Their speeds differ by up to 10%.
inline machine gpus(int count) {
  machine many{std::to_string(count) + " GPUs", {}, std::max(count, 16)};
  for (int i = 0; i < count; ++i) {
    many.devices.push_back(h200);
    many.devices.back().speed *= 1 - (0.1 * (i * 5 % 8) / 7);
  }
  return many;
}

inline std::vector<machine> machines() { return {amd_pair(), h200_host(), gpus(8), gpus(64)}; }

/// The same machine running a body whose items cost `factor` times less.
inline machine faster(machine on, double factor) {
  for (device& d : on.devices) d.speed *= factor;
  return on;
}

inline double rising(double x) { return 0.05 + x; }
inline double falling(double x) { return 1.05 - x; }
inline double hump(double x) { return 0.05 + std::exp(-30 * (x - 0.5) * (x - 0.5)); }
inline double step(double x) { return x < 0.6 ? 1 : 10; }
inline double waves(double x) { return 1.2 + std::sin(40 * x); }
inline constexpr std::array<shape, 5> uneven{rising, falling, hump, step, waves};
/// Half of the work lies in a twentieth of the range.
inline double spike(double x) { return x > 0.7 && x < 0.75 ? 19 : 1; }

inline double speed(const machine& on, const device& d) {
  return d.host ? d.speed * on.threads : d.speed;
}

inline double speed(const machine& on) {
  double sum = 0;
  for (const device& d : on.devices) sum += speed(on, d);
  return sum;
}

/// 1 / sum(1 / time alone), for a job with no data. A lane alone pays for one launch and no more.
inline double ideal(const machine& on, const job& work) {
  double rate = 0;
  double lost = 0;
  for (std::size_t i = 0; i < on.devices.size(); ++i) {
    const device& d = on.devices[i];
    const double own = 1 / (d.latency + (work.items / speed(on, d)));
    rate += own;
    if (i == work.slowed) lost = 0.75 * own;
  }
  return 1 / rate <= work.slow_at ? 1 / rate
                                  : work.slow_at + ((1 - (rate * work.slow_at)) / (rate - lost));
}

inline job lasting(const machine& on, double seconds, shape cost = even) {
  return {seconds * speed(on), cost};
}

inline double mean_time(simulator& run, const job& work, int calls) {
  double sum = 0;
  for (int i = 0; i < calls; ++i) sum += run.call(work);
  return sum / calls;
}

/// The calls that the planner may spend comparing line-ups.
inline constexpr int settling = 8;

/// Efficiencies pool the times of this many runs. The policy was tuned on other seeds.
struct seeds {
  static constexpr std::uint64_t first = 30000;
  std::uint64_t count = 1;

  template <class Run>
  [[nodiscard]] double mean(Run run) const {
    double sum = 0;
    for (std::uint64_t i = 0; i < count; ++i) sum += run(first + i);
    return sum / static_cast<double>(count);
  }
};

inline double first_call(const machine& on, const job& work, seeds runs) {
  return ideal(on, work) / runs.mean([&](auto seed) { return simulator(on, seed).call(work); });
}

inline double settled_time(const machine& on, const job& work, int calls, seeds runs) {
  return runs.mean([&](auto seed) {
    simulator run(on, seed);
    mean_time(run, work, settling);
    return mean_time(run, work, calls);
  });
}

inline double settled(const machine& on, const job& work, seeds runs) {
  return ideal(on, work) / settled_time(on, work, 8, runs);
}

/// The worst of the uneven shapes.
inline double worst_shape(decltype(settled) measure, const machine& on, double seconds,
                          seeds runs) {
  double worst = never;
  for (const shape cost : uneven)
    worst = std::min(worst, measure(on, lasting(on, seconds, cost), runs));
  return worst;
}

/// The worst of several times at which the first or the last lane slows down, after calls in which
/// none did.
inline double slowdown(const machine& on, double seconds, seeds runs) {
  job work = lasting(on, seconds);
  std::vector<simulator> trained;
  for (std::uint64_t i = 0; i < runs.count; ++i)
    mean_time(trained.emplace_back(on, seeds::first + i), work, 2 * settling);
  double worst = never;
  for (const std::size_t lane : {std::size_t{0}, on.devices.size() - 1})
    for (const double when : {0.05, 0.3, 0.5, 0.8}) {
      work.slowed = lane;
      work.slow_at = when * seconds;
      double sum = 0;
      for (simulator run : trained) sum += run.call(work);
      worst = std::min(worst, ideal(on, work) * static_cast<double>(runs.count) / sum);
    }
  return worst;
}

/// The best single lane's time over the mean of settled calls.
inline double against_best(const machine& on, const job& work, int calls, seeds runs) {
  const auto alone = [&](std::size_t lane) {
    return runs.mean([&](auto seed) { return simulator(on, seed).alone(work, lane, calls); });
  };
  // No lane between the first and the last is faster than both.
  return std::min(alone(0), alone(on.devices.size() - 1)) / settled_time(on, work, calls, runs);
}

/// The worst of that over sizes, costs of an item, and jobs with and without host data.
inline double any_size(const machine& on, seeds runs) {
  double worst = never;
  for (const double factor : {0.01, 1.0, 30.0})
    for (const double bytes : {0.0, 8.0})
      for (const double items : {1e2, 1e4, 1e5, 3e5, 1e6, 1e7}) {
        const int calls = items < 1e7 ? 1000 : 50;
        worst =
            std::min(worst, against_best(faster(on, factor), {items, even, bytes}, calls, runs));
      }
  return worst;
}

} // namespace sim
