// Holds the scheduler to its targets on simulated machines, and prints the tables of the docs.
#include "cases.hpp"
#include "solver.hpp"

#include <doctest/doctest.h>

#include <cstdio>

namespace sim {
namespace {

struct row {
  const char* name;
  double target; ///< 0 if there is none.
  double (*measure)(const machine&, seeds);
};

template <auto Measure, int Milliseconds, shape Cost = even>
double one_shape(const machine& on, seeds runs) {
  return Measure(on, lasting(on, Milliseconds / 1e3, Cost), runs);
}

template <auto Measure, int Milliseconds>
double all_shapes(const machine& on, seeds runs) {
  return worst_shape(Measure, on, Milliseconds / 1e3, runs);
}

template <int Milliseconds>
double slowed(const machine& on, seeds runs) {
  return slowdown(on, Milliseconds / 1e3, runs);
}

constexpr row table[] = {{"First call, 1 s, even", 0.97, one_shape<first_call, 1000>},
                         {"First call, 1 s, uneven", 0.97, all_shapes<first_call, 1000>},
                         {"First call, 100 ms, even", 0.97, one_shape<first_call, 100>},
                         {"First call, 100 ms, uneven", 0.96, all_shapes<first_call, 100>},
                         {"100 ms, even", 0.97, one_shape<settled, 100>},
                         {"100 ms, uneven", 0.97, all_shapes<settled, 100>},
                         {"100 ms, spike", 0.97, one_shape<settled, 100, spike>},
                         {"10 ms, even", 0.97, one_shape<settled, 10>},
                         {"10 ms, uneven", 0.92, all_shapes<settled, 10>},
                         {"10 ms, spike", 0, one_shape<settled, 10, spike>},
                         {"100 ms, a lane slows down", 0.95, slowed<100>},
                         {"10 ms, a lane slows down", 0, slowed<10>},
                         {"Any size, against the best lane", 0.97, any_size}};

TEST_CASE("the split reaches its efficiencies") {
  for (const machine& on : machines())
    for (const row& r : table) {
      if (r.target == 0) continue;
      INFO(on.name, ": ", std::string(r.name));
      // Many devices average their own noise. The worst of many sizes magnifies it.
      seeds runs{on.devices.size() > 2 ? 3U : 12U};
      if (r.measure == any_size && on.devices.size() <= 8) runs.count = 20;
      CHECK(r.measure(on, runs) >= r.target);
    }
}

TEST_CASE("the weak device takes part from the first call") {
  simulator run(amd_pair(), 1);
  run.call(lasting(amd_pair(), 0.1));
  const auto share =
      static_cast<double>(run.outcomes[1].units) / static_cast<double>(run.outcomes[0].units);
  CHECK(share == doctest::Approx(wx3200.speed / mi50.speed).epsilon(0.02));
}

TEST_CASE("a device that would delay the finish gets nothing") {
  simulator run({"", {mi50, {false, 1e4, 25e-6, 25'600, 6e9}}}, 1);
  mean_time(run, {1e7}, settling);
  CHECK(run.plans[1].workers == 0);
  CHECK(run.plans[1].why == verdict::would_delay);
  CHECK(mean_time(run, {1e7}, 5000) < 1.01 * 1e7 / mi50.speed);

  job uploads = lasting(h200_host(), 1e-3);
  uploads.setup = 0.1;
  simulator other(h200_host(), 1);
  mean_time(other, uploads, settling);
  CHECK(other.plans[0].why == verdict::would_delay);
}

TEST_CASE("a tiny job never leaves the host, and ends on one thread") {
  simulator run(faster(h200_host(), 30), 1);
  for (int call = 0; call < 1000; ++call) {
    run.call({1000});
    REQUIRE(run.plans[0].why == verdict::job_too_small);
    if (call >= 3) REQUIRE(run.plans[1].workers == 1);
  }
}

TEST_CASE("streamed data settles on the line-up that contention favours") {
  job sum{1 << 28, even, 8};
  sum.first_touch = 3;
  SUBCASE("a sum is fastest on the host alone") {
    const machine on = faster(h200_host(), 30);
    simulator run(on, 1);
    mean_time(run, sum, settling);
    CHECK(mean_time(run, sum, 4) < 1.03 * sum.items * sum.bytes / memory_bandwidth);
    CHECK(run.plans[0].workers == 0);
  }
  SUBCASE("a costlier body wants a large crew on the GPU") {
    const machine on = faster(h200_host(0.03), 2);
    CHECK(against_best(on, sum, 4, {2}) > 0.97);
  }
}

TEST_CASE("rare stalls do not unseat the best line-up") {
  const machine on = h200_host();
  job calm = lasting(on, 0.01);
  job stormy = calm;
  stormy.stall_chance = 0.1;
  const double time = seeds{40}.mean([&](auto seed) {
    simulator run(on, seed);
    mean_time(run, stormy, 40);
    mean_time(run, calm, 20);
    return mean_time(run, calm, 10);
  });
  CHECK(ideal(on, calm) / time > 0.96);
}

TEST_CASE("sizes that vary within a class do not confuse the planner") {
  const machine on = amd_pair();
  simulator run(on, 1);
  noise sizes(2);
  double best = 0;
  double taken = 0;
  for (int call = 0; call < 200; ++call) {
    const job work = lasting(on, 0.02 * (1 + sizes.uniform()));
    best += ideal(on, work);
    taken += run.call(work);
  }
  CHECK(best / taken > 0.97);
}

TEST_CASE("the planner follows a lasting change of speed, and back") {
  machine on = h200_host();
  const job work = lasting(on, 0.002);
  simulator run(on, 1);
  mean_time(run, work, 50);
  run.lane(0).speed /= 1000;
  mean_time(run, work, settling);
  CHECK(mean_time(run, work, 20) < 1.03 * work.items / speed(on, on.devices[1]));
  run.lane(0).speed *= 1000;
  int calls = 0;
  while (calls < 20000 && run.call(work) > 2 * ideal(on, work)) ++calls;
  mean_time(run, work, settling);
  CHECK(ideal(on, work) / mean_time(run, work, 20) > 0.85);
}

/// Steps that a placement may spend settling.
constexpr int settling_steps = 1000;

double stencil_efficiency(double side, seeds runs) {
  return runs.mean([&](auto seed) {
    solver_run run(amd_cards(), stencil(side), seed);
    run.steps(settling_steps);
    return run.ideal() / run.steps(2000);
  });
}

/// The worst, over sizes of both solvers, of the best single lane's time over the placement's.
double solvers_against_best(const std::vector<card>& cards, seeds runs) {
  double worst = never;
  for (const double rows : {1e3, 1e4, 3e4, 1e5, 3e5, 1e6, 1e7, 1e8})
    for (const solver& work : {conjugate_gradient(rows), stencil(std::sqrt(rows))})
      worst = std::min(worst, runs.mean([&](auto seed) {
        solver_run run(cards, work, seed);
        run.steps(settling_steps);
        return run.best_alone() / run.steps(5000);
      }));
  return worst;
}

TEST_CASE("a stencil on unequal cards reaches its efficiency") {
  CHECK(stencil_efficiency(16384, {4}) >= 0.95);
}

TEST_CASE("resident solvers keep up with the best single lane") {
  CHECK(solvers_against_best(amd_cards(), {4}) >= 0.97);
  CHECK(solvers_against_best(h200_and_host(), {4}) >= 0.97);
}

TEST_CASE("the first cuts cost little when the priors flatter the host") {
  std::vector<card> cards = h200_and_host();
  cards[0].told.prior = 2000e9;
  cards[1].told.prior = 128e9;
  solver_run run(cards, stencil(16384), 1);
  run.steps(1);
  CHECK(run.best_alone() / run.steps(10) >= 0.9);
}

TEST_CASE("a placement ends on one lane when sharing does not pay") {
  solver_run small(h200_and_host(), conjugate_gradient(1e4), 1);
  small.steps(settling_steps);
  CHECK(small.moves == 0);
  CHECK(small.rows.why(0) == verdict::job_too_small);

  solver_run large(h200_and_host(), stencil(8192), 1);
  large.steps(settling_steps);
  CHECK(large.rows.why(1) == verdict::would_delay);
}

TEST_CASE("a compute-bound body keeps rows off a card that is weak at it") {
  solver work = stencil(16384);
  work.step.push_back({1e9, 3e10});
  solver_run run(amd_cards(), work, 1);
  run.steps(settling_steps);
  CHECK(run.rows.shares()[1] < 0.02);
}

TEST_CASE("cuts rest under noise and stalls, and follow a lasting change") {
  solver_run run(amd_cards(), stencil(16384), 1);
  run.stall_chance = 0.005;
  run.steps(settling_steps);
  const int moves = run.moves;
  run.steps(5000);
  CHECK(run.moves <= moves + 1);

  run.stall_chance = 0;
  for (const double factor : {0.25, 4.0}) {
    run.cards[0].bandwidth *= factor;
    run.steps(settling_steps);
    CHECK(run.ideal() / run.steps(1000) >= 0.95);
  }
}

TEST_CASE("cuts stay when moving would not repay the transfer") {
  std::vector<card> cards = amd_cards();
  for (card& c : cards) c.told.link = 1e6;
  solver_run run(cards, stencil(16384), 1);
  run.steps(settling_steps);
  CHECK(run.moves == 0);
}

TEST_CASE("table" * doctest::skip()) {
  const seeds runs{20};
  std::printf("| Case |");
  for (const machine& on : machines()) std::printf(" %s |", on.name.c_str());
  std::printf("\n|---|---|---|---|---|\n");
  for (const row& r : table) {
    std::printf("| %s |", r.name);
    for (const machine& on : machines()) std::printf(" %.3f |", r.measure(on, runs));
    std::printf("\n");
  }
  std::printf("\n| Resident case | Result |\n|---|---|\n");
  for (const double side : {16384, 8192})
    std::printf("| Stencil of side %.0f on MI50 + WX 3200, efficiency | %.3f |\n", side,
                stencil_efficiency(side, runs));
  for (const bool amd : {true, false})
    std::printf("| Any size on %s, against the best lane | %.3f |\n",
                amd ? "MI50 + WX 3200" : "H200 + host",
                solvers_against_best(amd ? amd_cards() : h200_and_host(), runs));
}

} // namespace
} // namespace sim
