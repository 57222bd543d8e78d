// Prepares, checks and times the contenders of one problem.
#pragma once

#include "data.hpp"
#include "suite.hpp"

#include <ompsplit/core/text.hpp>

#include <benchmark/benchmark.h>
#include <omp.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>

namespace bench {

/// Holds each contender's data from its first round to the end of the problem.
class trial {
public:
  /// The reference is the plain loop on the host.
  trial(const problem& p, const contender& reference) : problem_(p), reference_(reference) {}

  [[nodiscard]] bool is_for(const problem& p) const { return &p == &problem_; }

  /// Returns what went wrong, or nothing.
  std::string time(benchmark::State& state, const contender& who) {
    entry& mine = entries_[&who];
    try {
      if (mine.failure.empty()) measure(state, who, mine);
    } catch (const std::exception& error) {
      mine = {};
      mine.failure = error.what();
    }
    return mine.failure;
  }

private:
  struct entry {
    runner run;
    double seconds = 0; ///< of the last call
    std::string failure;
  };

  void measure(benchmark::State& state, const contender& who, entry& mine) {
    if (!mine.run.call) prepare(who, mine);
    const auto settings = mine.run.enter();
    if (mine.seconds < 0.02) call(mine); // Wakes the threads and refills the caches.
    // A few calls at least, unless they are very long.
    const auto batch = static_cast<int>(std::clamp(0.06 / mine.seconds, 1.0, 4.0));
    double result = 0;
    while (state.KeepRunningBatch(batch))
      for (int k = 0; k < batch; ++k) result = mine.run.call();
    if (problem_.outputs == 0) check(result);

    using benchmark::Counter;
    state.SetLabel(mine.run.shares());
    state.counters["items"] = static_cast<double>(problem_.items);
    state.counters["bytes"] = Counter(problem_.bytes, Counter::kIsIterationInvariantRate);
    state.counters["flops"] = Counter(problem_.flops, Counter::kIsIterationInvariantRate);
  }

  void prepare(const contender& who, entry& mine) {
    if (std::isnan(expected_)) {
      entry plain = start(reference_);
      expected_ = answer(plain);
    }
    mine = start(who);
    // A resident stencil changes its grid, so its answer is known only at the start.
    const bool evolves = problem_.checked_calls > 1;
    if (evolves) check(answer(mine));
    int warm_ups = who.who.starts_with("ompsplit") ? 1 : 0;
    if (who.kind == adaptive) warm_ups = problem_.resident() ? 50 : 12;
    const double deadline = omp_get_wtime() + 0.5;
    for (int k = 0; k < warm_ups && (k < 10 || omp_get_wtime() < deadline); ++k) call(mine);
    if (evolves) return;
    if (warm_ups > 0) clear_output(problem_);
    check(answer(mine));
  }

  entry start(const contender& who) {
    clear_output(problem_);
    return {who.prepare(problem_), 0, {}};
  }

  static double call(entry& mine) {
    const double before = omp_get_wtime();
    const double result = mine.run.call();
    mine.seconds = omp_get_wtime() - before;
    return result;
  }

  double answer(entry& mine) const {
    double result = 0;
    for (int k = 0; k < problem_.checked_calls; ++k) result = call(mine);
    mine.run.fetch();
    return result + condense_output(problem_);
  }

  void check(double got) const {
    if (std::abs(got - expected_) <= problem_.tolerance * std::abs(expected_)) return;
    throw std::runtime_error(ompsplit::detail::format(
        "wrong answer: %.17g, where a plain host loop gives %.17g", got, expected_));
  }

  const problem& problem_;
  const contender& reference_;
  double expected_ = NAN;
  std::map<const contender*, entry> entries_;
};

} // namespace bench
