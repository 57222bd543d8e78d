// Finds each rank's speed, from the user's weights or from a short race.
#pragma once

#include <ompsplit/algorithm/sum.hpp>
#include <ompsplit/core/error.hpp>
#include <ompsplit/core/list_view.hpp>
#include <ompsplit/core/text.hpp>
#include <ompsplit/mpi/channel.hpp>
#include <ompsplit/mpi/meeting.hpp>
#include <ompsplit/mpi/node.hpp>
#include <ompsplit/pool/pool.hpp>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

namespace ompsplit::detail {

/// Some arithmetic that no compiler can skip.
struct race_body {
  double operator()(index i) const {
    const double x = 1.0 / static_cast<double>(i + 2);
    double y = x;
    for (int n = 0; n < 16; ++n) y = (y * x) + 1;
    return y;
  }
};

// Each source file has its own kernel, as for the self-check.
namespace { // NOLINT(misc-anonymous-namespace-in-header)
struct race_in_this_file : race_body {};
} // namespace

using race_lap = void (*)(const pool&, index);

template <std::derived_from<race_body> Body>
OMPSPLIT_COLD void run_lap(const pool& devices, index items) {
  static_cast<void>(sum(devices, items, label("cluster speed"), Body{}));
}

/// Items a second. All ranks race at once, so that those which share a GPU or a core feel it.
OMPSPLIT_COLD inline double race(channel& ranks, const pool& devices, race_lap lap) {
  index items = 4096;
  const auto timed_lap = [&] {
    const double start = now();
    lap(devices, items);
    return now() - start;
  };
  // A size's first call pays for checks and for the scheduler's learning, so it gets a second.
  on_all_ranks(ranks, [&] {
    for (int long_laps = 0; long_laps < 2;) {
      ++long_laps;
      if (timed_lap() >= 8e-3) continue; // well above the time slice of a shared GPU
      long_laps = 0;
      items *= 4;
    }
  });
  double speed = 0;
  on_all_ranks(ranks, [&] {
    double seconds = 0;
    double laps = 0;
    for (; seconds < 40e-3; ++laps) seconds += timed_lap();
    speed = laps * static_cast<double>(items) / seconds;
  });
  return speed;
}

struct entrant {
  std::uint64_t hardware = 0;
  double speed = -1; ///< negative until it is known
};

/// Ranks with like hardware all get their median, or noise would unbalance them for good.
OMPSPLIT_COLD inline std::vector<double> evened(list_view<const entrant> field) {
  std::vector<double> speeds(field.size(), -1);
  for (std::size_t first = 0; first < field.size(); ++first) {
    if (speeds[first] >= 0) continue;
    std::vector<double> alike;
    for (const entrant& other : field)
      if (other.hardware == field[first].hardware) alike.push_back(other.speed);
    const auto median = alike.begin() + (std::ssize(alike) / 2);
    std::nth_element(alike.begin(), median, alike.end());
    for (std::size_t n = first; n < field.size(); ++n)
      if (field[n].hardware == field[first].hardware) speeds[n] = *median;
  }
  return speeds;
}

OMPSPLIT_COLD inline void check_weight(std::optional<double> weight) {
  if (weight && (*weight < 0 || !__builtin_isfinite(*weight)))
    throw usage_error(
        format("ompsplit: a rank's weight must be a number, 0 or more, not %g", *weight));
}

/// Every rank gets the same list. If all have like hardware, there is nothing to measure.
OMPSPLIT_COLD inline std::vector<double>
agree_on_speeds(channel& ranks, const node_part& own, std::optional<double> weight, race_lap lap) {
  const std::vector<entrant> field = ranks.from_all(entrant{own.hardware, weight.value_or(-1)});
  std::vector<double> speeds;
  bool alike = true;
  bool useful = false;
  for (const entrant& one : field) {
    if ((one.speed < 0) != (field[0].speed < 0))
      throw usage_error(format("ompsplit: only one of ranks 0 and %zu gave the cluster a weight; "
                               "give one on every rank or on none",
                               speeds.size()));
    speeds.push_back(weight ? one.speed : 1);
    alike = alike && one.hardware == own.hardware;
    useful = useful || one.speed != 0;
  }
  if (!useful) throw usage_error("ompsplit: the weight of every rank is zero");
  if (weight || alike) return speeds;
  return evened(ranks.from_all(entrant{own.hardware, race(ranks, own.devices, lap)}));
}

} // namespace ompsplit::detail
