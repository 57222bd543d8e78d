// Checks what the scheduler must do whatever the timings are.
#include "noise.hpp"

#include <ompsplit/schedule/balancer.hpp>
#include <ompsplit/schedule/estimate.hpp>
#include <ompsplit/schedule/placement.hpp>
#include <ompsplit/schedule/planner.hpp>
#include <ompsplit/schedule/weights.hpp>

#include <doctest/doctest.h>

#include <cmath>
#include <numeric>
#include <vector>

namespace ompsplit::detail {
namespace {

using indices = std::vector<index>;

/// Empty if the units do not fit.
indices cuts_of(index units, const std::vector<double>& weights, indices capacity = {}) {
  capacity.resize(weights.size(), index{1} << 62);
  indices cuts(weights.size() + 1);
  return cut_by_weight(units, weights, capacity, cuts) ? cuts : indices{};
}

/// Draws from many orders of magnitude.
struct dice {
  sim::noise noise{1};
  int below(int count) { return static_cast<int>(noise.uniform() * count); }
  double around(double low, double high) { return low * std::pow(high / low, noise.uniform()); }
  index count(double most) { return static_cast<index>(around(1, most)); }

  std::vector<lane_offer> offers() {
    std::vector<lane_offer> lanes(1 + static_cast<std::size_t>(below(5)));
    for (lane_offer& lane : lanes)
      lane = {below(4) == 0,
              1 + below(8),
              below(5) == 0,
              below(2) * around(1e-8, 1e-3),
              below(2) * around(1e-6, 1),
              count(1e6),
              below(6) == 0 ? 0 : 1000 * count(1e9)};
    return lanes;
  }
};

TEST_CASE("weights cut in proportion") {
  CHECK(cuts_of(110, {10, 1}) == indices{0, 100, 110});
  CHECK(cuts_of(10, {1, 0, 1}) == indices{0, 5, 5, 10});
  CHECK(cuts_of(0, {1, 2}) == indices{0, 0, 0});
  CHECK(cuts_of(4, {1e308, 1e308}) == indices{0, 2, 4});
  CHECK(cuts_of(4, {5e-324, 15e-324}) == indices{0, 1, 4});
  const index huge = (index{1} << 58) + 1;
  CHECK(cuts_of(11 * huge, {10, 1}) == indices{0, 10 * huge, 11 * huge});
  CHECK(cuts_of(index{1} << 62, {1, 1}) == indices{0, index{1} << 61, index{1} << 62});
}

TEST_CASE("weights respect capacity") {
  CHECK(cuts_of(100, {8, 1, 3}, {20}) == indices{0, 20, 40, 100});
  CHECK(cuts_of(100, {8, 1e-300, 0}, {20}) == indices{0, 20, 100, 100});
  CHECK(cuts_of(100, {1, 0, 0}, {20, 10}) == indices{0, 20, 30, 100});
  CHECK(cuts_of(100, {1, 0}, {20, 79}).empty());

  dice roll;
  for (int round = 0; round < 2000; ++round) {
    std::vector<double> weights;
    indices capacity;
    for (int lanes = 1 + roll.below(6); lanes > 0; --lanes) {
      weights.push_back(roll.below(3) * roll.around(1e-3, 1e3));
      capacity.push_back(roll.count(1e3) - 1);
    }
    const index units = roll.count(2e3);
    const indices cuts = cuts_of(units, weights, capacity);
    REQUIRE(cuts.empty() == (std::reduce(capacity.begin(), capacity.end()) < units));
    if (cuts.empty()) continue;
    REQUIRE(cuts.back() == units);
    for (std::size_t i = 0; i < weights.size(); ++i)
      REQUIRE(range{0, capacity[i] + 1}.contains(cuts[i + 1] - cuts[i]));
  }
}

TEST_CASE("an estimate skips a slow start and outliers, and follows a change") {
  estimate time;
  for (const double sample : {50, 1, 1, 1, 1, 1000, 1, 1}) time.add(sample, 0);
  CHECK(time.value() == doctest::Approx(1).epsilon(0.05));
  for (const double sample : {4, 4, 4}) time.add(sample, 0);
  CHECK(time.value() == 4);
}

TEST_CASE("the balancer hands out each unit once, in any order of workers and with any timings") {
  dice roll;
  for (int round = 0; round < 2000; ++round) {
    const index units = roll.count(1e7);
    const std::vector<lane_offer> offers = roll.offers();
    std::vector<lane_plan> plans;
    indices limits;
    for (const lane_offer& offer : offers) {
      const int workers = offer.limit > 0 ? offer.workers : 0;
      plans.push_back({workers, verdict::takes_part, roll.below(2) * roll.around(1, 1e12)});
      limits.insert(limits.end(), static_cast<std::size_t>(workers), offer.limit);
    }
    balancer deal(units, offers, plans, roll.below(2) == 0);
    std::vector<int> active(limits.size());
    std::iota(active.begin(), active.end(), 0);
    const bool one_thread = round % 2 == 0;
    bool last_dropped = true;
    index cursor = 0;
    for (double now = 1e9; !active.empty(); now += roll.below(2) * roll.around(1e-9, 1)) {
      const auto turn =
          active.begin() + (one_thread ? 0 : roll.below(static_cast<int>(active.size())));
      last_dropped = roll.below(100) == 0;
      if (last_dropped) deal.drop(*turn);
      const range chunk = deal.next(*turn, now);
      if (chunk.empty()) {
        active.erase(turn);
        continue;
      }
      REQUIRE(!last_dropped);
      REQUIRE(chunk.begin == cursor);
      REQUIRE(chunk.size() <= limits[static_cast<std::size_t>(*turn)]);
      cursor = chunk.end;
    }
    REQUIRE(deal.rest() == range{cursor, units});
    REQUIRE((last_dropped || cursor == units));
  }
}

void check_plan(const job_shape& job, const std::vector<lane_offer>& offers,
                const std::vector<lane_plan>& plans) {
  int team = 0;
  int charged = 0;
  bool possible = false;
  for (std::size_t i = 0; i < offers.size(); ++i) {
    const lane_plan& plan = plans[i];
    team += plan.workers;
    if (!offers[i].pinned_crew && plan.workers > 1) charged += plan.workers;
    possible = possible || offers[i].limit > 0;
    REQUIRE(range{0, offers[i].workers + 1}.contains(plan.workers));
    REQUIRE((plan.workers > 0) == (plan.why == verdict::takes_part));
    REQUIRE((offers[i].limit == 0) == (plan.why == verdict::cannot_hold));
    REQUIRE((plan.rate >= 0 && std::isfinite(plan.rate)));
  }
  REQUIRE((team > 0) == possible);
  REQUIRE(team <= job.team_limit);
  REQUIRE(charged <= job.threads);
}

TEST_CASE("every plan can be run, as offers and limits change") {
  dice roll;
  for (int round = 0; round < 500; ++round) {
    planner plan;
    std::vector<lane_offer> offers = roll.offers();
    job_shape job{32 * roll.count(1e5), roll.around(1, 1e4), 1 + roll.below(16), 100, 4e-6};
    std::vector<lane_plan> plans(offers.size());
    std::vector<lane_outcome> outcomes(offers.size());
    for (int call = 0; call < 40; ++call) {
      if (roll.below(8) == 0) job.team_limit = static_cast<int>(roll.count(100));
      if (roll.below(8) == 0) offers.front().limit = roll.below(2) * roll.count(1e6);
      plan.choose(job, offers, plans);
      check_plan(job, offers, plans);
      const double wall = roll.below(9) * roll.around(1e-7, 1);
      for (std::size_t i = 0; i < offers.size(); ++i)
        outcomes[i] = {plans[i].workers * roll.count(1e3) * roll.below(3), plans[i].workers,
                       wall * plans[i].workers};
      plan.record(outcomes, wall, nullptr);
    }
  }
}

TEST_CASE("a crew that the user chose is kept, beyond the threads") {
  const std::vector<lane_offer> offers{{false, 1}, {true, 4, true}};
  std::vector<lane_plan> plans(2);
  planner().choose({1000, 1e6, 2, 100}, offers, plans);
  CHECK(plans[0].workers == 1);
  CHECK(plans[1].workers == 4);
}

TEST_CASE("with room for one worker, the planner finds the fastest lane") {
  const std::vector<lane_offer> offers{{}, {}, {}, {true, 16}};
  const std::vector<double> times{0.04, 0.03, 0.01, 0.02};
  std::vector<lane_plan> plans(4);
  planner plan;
  for (int call = 0; call < 12; ++call) {
    plan.choose({1000, 1e6, 16, 1}, offers, plans);
    std::size_t lane = 0;
    while (plans[lane].workers == 0) ++lane;
    std::vector<lane_outcome> outcomes(4);
    outcomes[lane] = {1000, 1, times[lane]};
    plan.record(outcomes, times[lane], nullptr);
  }
  CHECK(plans[2].workers == 1);
  CHECK(plans[0].why == verdict::no_thread);
}

TEST_CASE("shares add up and fit, whatever is measured") {
  dice roll;
  for (int round = 0; round < 300; ++round) {
    std::vector<resident_lane> lanes(1 + static_cast<std::size_t>(roll.below(5)));
    for (resident_lane& lane : lanes)
      lane = {roll.below(3) == 0, roll.below(2) * roll.around(1e-6, 1e-3), roll.around(1e9, 1e13),
              roll.around(1e9, 1e11)};
    const double bytes = roll.below(9) * roll.around(1, 1e10);
    placement rows(lanes, bytes);
    std::vector<double> most(lanes.size(), 1);
    std::vector<resident_outcome> outcomes(lanes.size());
    for (int call = 0; call < 200; ++call) {
      if (roll.below(30) == 0) {
        for (double& share : most) share = roll.below(2) * roll.noise.uniform();
        most.back() = std::max(most.back(), 1 - std::reduce(most.begin(), most.end() - 1));
        rows.limit(most);
      }
      double sum = 0;
      for (std::size_t i = 0; i < lanes.size(); ++i) {
        const double share = rows.shares()[i];
        sum += share;
        REQUIRE((share >= 0 && share <= most[i] + 1e-9));
        REQUIRE((most[i] == 0) == (rows.why(static_cast<int>(i)) == verdict::cannot_hold));
        outcomes[i] = {share, roll.below(9) * roll.around(1e-6, 1)};
      }
      REQUIRE(sum == doctest::Approx(1));
      const auto body = static_cast<std::uintptr_t>(roll.below(1 + (round % 20)));
      rows.record(body, outcomes, roll.around(1e-6, 10), bytes);
    }
  }
}

} // namespace
} // namespace ompsplit::detail
