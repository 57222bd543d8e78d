// How one CPU thread folds tiles, with the lanes as SIMD.
#pragma once

#include <ompsplit/core/combine_tree.hpp>
#include <ompsplit/core/range.hpp>
#include <ompsplit/core/tiling.hpp>
#include <ompsplit/kernel/fold.hpp>
#include <ompsplit/kernel/results.hpp>
#include <ompsplit/kernel/team.hpp>
#include <ompsplit/kernel/walk.hpp>

namespace ompsplit::detail {

template <int Rank, reducer R, body_call Call>
class thread_fold {
public:
  using T = R::value_type;

  [[gnu::always_inline]] thread_fold(const R* rule, Call call) : rule_(rule), call_(call) {}

  /// The result of a run of tiles, when the order does not matter.
  [[nodiscard, gnu::always_inline]] T any_order(tiling cut, range tiles) const
    requires R::exact
  {
    const range positions = cut.positions<Rank>(tiles);
    storage<T, 1> sum;
    adder<1> to{rule_, call_, sum.get()};
    to.cleared();
    if constexpr (requires { typename R::short_run; }) {
      using S = R::short_run;
      const S part_rule;
      for (index at = positions.begin; at < positions.end; at += S::longest) {
        typename S::value_type part;
        walk_runs<Rank, 1>(lane_adder<S, Call, 1>{&part_rule, call_, &part}.cleared(), cut.indices,
                           intersect(positions, {at, at + S::longest}), 0);
        *sum.get() = rule_->combine(*sum.get(), S::total(part));
      }
    } else {
      walk_runs<Rank, 1>(&to, cut.indices, positions, 0);
    }
    return *sum.get();
  }

  /// The result of tile `t`.
  [[nodiscard, gnu::always_inline]] T fold(tiling cut, index t) const {
    storage<T, column_count> sums;
    adder<column_count>{rule_, call_, sums.get()}.cleared();
    const range positions = cut.positions<Rank>({t, t + 1});
    if constexpr (sizeof(T) > 64)
      fill_by_rows(sums.get(), cut, positions, cut.start<Rank>(t));
    else
      fill(sums.get(), cut, positions, cut.start<Rank>(t));
    return halves<1>(rule_, sums.get());
  }

  /// As `team_fold::fold_span`, for a team of one thread.
  [[gnu::always_inline]] int fold_span(tiling cut, index t, int count) {
    if constexpr (R::exact) {
      *values() = any_order(cut, {t, t + count});
      return 1;
    } else {
      for (int n = 0; n < count; ++n) values()[n] = fold(cut, t + n);
      return count;
    }
  }

  [[gnu::always_inline]] T* values() { return values_.get(); }

private:
  /// Lanes or columns that fit in the vector registers.
  static constexpr int in_registers =
      static_cast<int>(lesser<index>(floor_power_of_two(128 / sizeof(T)), column_count));

  template <int Held>
  using adder = lane_adder<R, Call, Held>;

  /// Adds a tile's lanes to the columns `sums`.
  [[gnu::always_inline]] void fill(T* sums, tiling cut, range positions, index start) const {
    const space s = cut.indices;
    const point p = s.at<Rank>(positions.begin);
    const int lanes = lanes_of(cut);
    const bool straight = positions.size() == cut.tile && left_in_line<Rank>(s, p) >= cut.tile;
    if (straight && cut.tile == lanes) {
      // Each lane has one item, which goes straight on to its column.
      OMPSPLIT_KEEP_LOOP
      for (index left = 0; left < column_count; left += in_registers) {
        storage<T, in_registers> column;
        adder<in_registers>{rule_, call_, column.get()}.cleared();
        OMPSPLIT_KEEP_LOOP
        for (index first = left; first < lanes; first += column_count)
          for (int c = 0; c < in_registers; ++c) {
            storage<T, 1> lane;
            adder<1>{rule_, call_, lane.get()}.cleared()->visit(0, along<Rank>(p, first + c),
                                                                start + first + c);
            gather<1>(rule_, column.get() + c, lane.get());
          }
        for (int c = 0; c < in_registers; ++c) sums[left + c] = column.get()[c];
      }
    } else if (straight && cut.tile > lanes && cut.tile <= 1024) {
      // The hardware does not foresee this order of reads, so the next tile is fetched meanwhile.
      OMPSPLIT_KEEP_LOOP
      for (int first = 0; first < lanes; first += in_registers) {
        call_.prefetch(p, cut.tile + (first * (cut.tile / lane_count)), 4 * in_registers);
        storage<T, in_registers> lane;
        walk_rounds<Rank, in_registers>(adder<in_registers>{rule_, call_, lane.get()}.cleared(),
                                        along<Rank>(p, first), {start + first, positions.end});
        gather<in_registers>(
            rule_, sums + (in_registers == column_count ? 0 : first % column_count), lane.get());
      }
    } else {
      storage<T, lane_count> lane;
      walk_runs<Rank, lane_count>(adder<lane_count>{rule_, call_, lane.get()}.cleared(lanes), s,
                                  positions, (positions.begin - start) % lane_count);
      for (int first = 0; first < lanes; first += column_count)
        gather<column_count>(rule_, sums, lane.get() + first);
    }
  }

  /// `fill` for large results, all of whose lanes would overflow the stack of GCC's GPU threads.
  [[gnu::always_inline]] void fill_by_rows(T* sums, tiling cut, range positions,
                                           index start) const {
    for (int first = 0; first < lanes_of(cut); first += column_count) {
      storage<T, column_count> lane;
      adder<column_count> to{rule_, call_, lane.get()};
      to.cleared();
      for (index at = start + first; at < positions.end; at += lane_count) {
        const range run = intersect(positions, {at, at + column_count});
        walk_runs<Rank, column_count>(&to, cut.indices, run, run.begin - at);
      }
      gather<column_count>(rule_, sums, lane.get());
    }
  }

  const R* rule_;
  Call call_;
  storage<T, group_size(sizeof(T))> values_;
};

} // namespace ompsplit::detail
