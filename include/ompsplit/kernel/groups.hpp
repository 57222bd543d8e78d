// A team's part in a launch of a reduction: it folds its tiles, and passes their result on.
#pragma once

#include <ompsplit/core/combine_tree.hpp>
#include <ompsplit/core/range.hpp>
#include <ompsplit/core/tiling.hpp>
#include <ompsplit/kernel/fold.hpp>
#include <ompsplit/kernel/results.hpp>
#include <ompsplit/kernel/team.hpp>
#include <ompsplit/kernel/team_fold.hpp>
#include <ompsplit/kernel/thread_fold.hpp>
#include <ompsplit/kernel/walk.hpp>

#include <type_traits>

namespace ompsplit::detail {

template <int Rank, reducer R, body_call Call>
class launch_fold {
public:
  using T = R::value_type;

  [[gnu::always_inline]] launch_fold(const R* rule, Call call) : rule_(rule), tiles_(rule, call) {}

  /// Does the work of team `number`. The last team of a group to finish combines the group.
  [[gnu::always_inline]] void run(tiling cut, index first_tile, fold_plan plan, fold_memory to,
                                  index number) {
    const bool leads = team::thread() == 0;
    const auto span = within<index>(number - plan.head, 0, plan.spans);
    const bool single = number < plan.head || span == plan.spans;
    const index group = span >> plan.team_bits;
    combine(tiles_.fold_span(cut, first_tile + number - span + (span << plan.span_bits),
                             single ? 1 : 1 << plan.span_bits));
    if (!single && plan.team_bits != 0) {
      const int teams = 1 << plan.team_bits;
      T* const partials = team::pointer<T>(to.partials);
      if (leads) {
        partials[span] = *tiles_.values();
        *last_.get() = arrive(team::pointer<int>(to.arrivals) + group, teams);
      }
      team::sync();
      if (!*last_.get()) return;
      OMPSPLIT_KEEP_LOOP
      for (int n = team::thread(); n < teams; n += team::width)
        tiles_.values()[n] = partials[(group << plan.team_bits) + n];
      combine(teams);
    }
    if (leads) team::pointer<T>(to.results)[number - span + group] = *tiles_.values();
  }

private:
  /// Combines `count` values into the first, as the host's tree would.
  [[gnu::always_inline]] void combine(int count) {
    T* const values = tiles_.values();
    OMPSPLIT_KEEP_LOOP
    for (int gap = 1; gap < count; gap *= 2) {
      team::sync();
      OMPSPLIT_KEEP_LOOP
      for (int n = 2 * gap * team::thread(); n < count; n += 2 * gap * team::width)
        values[n] = rule_->combine(values[n], values[n + gap]);
    }
    if (count > 1) team::sync();
  }

  /// True for the last of a group to arrive, which then sees what the others stored.
  [[gnu::always_inline]] static bool arrive(int* counter,
                                            int teams) { // NOLINT(readability-non-const-parameter)
#pragma omp flush
    if (__atomic_fetch_add(counter, 1, __ATOMIC_RELAXED) != teams - 1) return false;
#pragma omp flush
    *counter = 0;
    return true;
  }

  const R* rule_;
  std::conditional_t<team::width == 1, thread_fold<Rank, R, Call>, team_fold<Rank, R, Call>> tiles_;
  team::shared<launch_fold, bool, 1> last_;
};

} // namespace ompsplit::detail
