// The order of a reduction inside a tile, and the steps that GPUs and CPUs both take to follow it.
//
// Item n of a tile goes to lane n modulo 256, and each lane folds its items in order. Lane n then
// goes to column n modulo 16, in order, and the columns fold in halves.
#pragma once

#include <ompsplit/core/combine_tree.hpp>
#include <ompsplit/core/range.hpp>
#include <ompsplit/core/space.hpp>
#include <ompsplit/core/tiling.hpp>

namespace ompsplit::detail {

inline constexpr int column_count = 16;

/// The lanes of a tile that can hold items, in whole rows of columns.
[[gnu::always_inline]] constexpr int lanes_of(tiling cut) {
  return greater(cut.lanes(), column_count);
}

/// Runs the body at an index.
template <class Call>
concept body_call = requires(const Call& call) { call.load_early(point{}); };

/// Adds the body's values to lanes. With `Held` = 1, all go to this thread's one lane.
template <reducer R, body_call Call, int Held>
struct lane_adder {
  enum : int { batch = Call::fold_batch };

  const R* rule;
  Call call;
  R::value_type* sums;

  [[gnu::always_inline]] lane_adder* cleared(int lanes = Held) {
    for (int n = 0; n < lanes; ++n) sums[n] = rule->identity();
    return this;
  }
  [[gnu::always_inline]] void visit(index lane, point p, index position) const {
    auto* const sum = sums + (Held == 1 ? 0 : lane);
    // A lane's positions only rise, which spares some rules a comparison.
    if constexpr (requires { &R::append; })
      *sum = R::append(*sum, rule->lift(call.run(p), position));
    else
      *sum = rule->combine(*sum, rule->lift(call.run(p), position));
  }
  [[gnu::always_inline]] void load_early(point p) const { call.load_early(p); }
  [[gnu::always_inline]] lane_adder* self() { return this; }
};

/// Adds `Count` lanes to their columns.
template <int Count, reducer R>
[[gnu::always_inline]] inline void gather(const R* rule, typename R::value_type* column,
                                          const typename R::value_type* lane) {
  for (int c = 0; c < Count; ++c) column[c] = rule->combine(column[c], lane[c]);
}

/// What folding the columns in halves leaves in `*column` once `Left` columns remain.
template <int Left, reducer R>
[[gnu::always_inline]] inline R::value_type halves(const R* rule,
                                                   const typename R::value_type* column) {
  if constexpr (Left == column_count)
    return *column;
  else
    return rule->combine(halves<2 * Left>(rule, column), halves<2 * Left>(rule, column + Left));
}

} // namespace ompsplit::detail
