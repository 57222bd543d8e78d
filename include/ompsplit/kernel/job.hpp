// Hides the user's types from the driver, which is then compiled once for all bodies.
#pragma once

#include <ompsplit/core/combine_tree.hpp>
#include <ompsplit/core/content.hpp>
#include <ompsplit/core/tiling.hpp>
#include <ompsplit/core/view.hpp>
#include <ompsplit/kernel/kernel.hpp>
#include <ompsplit/kernel/launch.hpp>

#include <cstddef>
#include <cstring>
#include <vector>

namespace ompsplit::detail {

/// The most items that one call can declare.
inline constexpr std::size_t most_items = 64;

/// Where one launch runs.
struct launch_site {
  int device;
  int threads;    ///< in a team
  int most_teams; ///< teams go round again if there are more tiles
  int compute_units;
  fold_memory memory;
};

/// The code of one call. Workers are numbered from 0 and call it at the same time.
class job {
public:
  job(const job&) = delete;
  job& operator=(const job&) = delete;

  const void* const key;         ///< the same for all calls of one body
  const std::size_t result_size; ///< 0 for a loop with no result
  const content result_content;
  const bool hands_over; ///< the user's own code drives the devices, through `hand_over`

  /// Called before workers start.
  virtual void expect(std::size_t /*workers*/) {}
  virtual void hand_over(int /*device*/, range /*rows*/, int /*threads*/) {}
  virtual void run_on_host(std::size_t /*worker*/, const tiling&, range /*tiles*/, const binding*) {
  }
  /// Runs one index with every access logged, and returns a hash of its value.
  virtual std::uint64_t run_logged(point, const binding*, access_log*) { return 0; }
  /// Runs `tiles` on a device; with no tiles, only reports the `image_build`.
  virtual void run_on_device(const launch_site&, const tiling&, range /*tiles*/, const binding*) {}
  /// Takes the results of a launch, once they are on the host, and overwrites them.
  virtual void collect(std::size_t /*worker*/, range /*tiles*/, void* /*results*/) {}
  /// Copies the combined result so far to `bytes`, and starts again.
  virtual void take_result(void* /*bytes*/) {}

protected:
  job(const void* body, std::size_t result_bytes, content result_kind, bool user_driven)
      : key(body), result_size(result_bytes), result_content(result_kind), hands_over(user_driven) {
  }
  ~job() = default;
};

template <int Rank, class Body, reducer R, argument_slot... Slot>
class kernel_job final : public job {
  using code = kernel<Rank, Body, R, Slot...>;
  using T = R::value_type;

public:
  kernel_job(const Body& body, const R& rule)
      : job(&key_of<code>, code::reduces ? sizeof(T) : 0, content_of<T>(), false), body_(body),
        rule_(rule) {}

  void expect([[maybe_unused]] std::size_t workers) override {
    if constexpr (code::reduces)
      if (trees_.size() < workers) trees_.resize(workers);
  }

  void run_on_host(std::size_t worker, const tiling& cut, range tiles,
                   const binding* where) override {
    code::run_on_host(body_, rule_, cut, tiles, where, code::reduces ? &trees_[worker] : nullptr);
  }

  std::uint64_t run_logged(point p, const binding* where, access_log* logs) override {
    return code::run_logged(body_, p, where, logs);
  }

  void run_on_device(const launch_site& site, const tiling& cut, range tiles,
                     const binding* where) override {
    const index round = index{site.compute_units} * 8; // the teams that a GPU holds at once
    code bound{cut, tiles, site.memory.results, {}, {}, body_, rule_};
    for (std::size_t n = 0; n != sizeof...(Slot); ++n) bound.where[n] = where[n];
    index teams = tiles.size();
    if constexpr (code::reduces) {
      // Reporting a result takes a team as long as a short tile does, so it takes several. Sparse
      // rows lose more by that than they gain: the teams at work then share less in the cache.
      const index each =
          code::call::segmented
              ? 1
              : floor_power_of_two(within<index>(16384 / cut.tile, 1,
                                                 lesser<index>(tiles.size() / 2048, group_size)));
      bound.plan = {site.memory.partials, site.memory.arrivals, each};
      teams = ceil_div(tiles.end, each) - floor_div(tiles.begin, each);
    } else if (site.threads != 1) {
      // A thread takes a batch of indices only if that leaves the GPU several rounds of teams.
      bound.plan = block_grid::over(cut.indices, cut.rows_of(tiles), code::call::batch);
      if (bound.plan.count < 2 * round)
        bound.plan = block_grid::over(cut.indices, bound.plan.rows, 1);
      teams = bound.plan.count;
    }
    // Every team clears and flushes its tally caches, so few teams should each do much. An
    // unrolled batch takes more registers, so fewer teams fit at once.
    if (code::call::tallies) teams = lesser(teams, code::call::unrolled ? round / 2 : round);

    launch({site.device, static_cast<int>(within<index>(teams, 1, site.most_teams)), site.threads},
           bound);
  }

  void collect([[maybe_unused]] std::size_t worker, [[maybe_unused]] range tiles,
               [[maybe_unused]] void* results) override {
    if constexpr (code::reduces) {
      const result_layout order(tiles);
      for (const range run : {range{tiles.begin, order.grouped.begin}, order.grouped,
                              range{order.grouped.end, tiles.end}})
        trees_[worker].insert_run(rule_, run, run == order.grouped ? group_size : 1,
                                  static_cast<T*>(results) + order.place(run.begin));
    }
  }

  void take_result([[maybe_unused]] void* bytes) override {
    if constexpr (code::reduces) {
      const T total = tree().total(rule_);
      std::memcpy(bytes, &total, sizeof(T));
      trees_.clear();
    }
  }

  /// All workers' results in one tree.
  combine_tree<R>& tree() {
    if (trees_.empty()) trees_.resize(1);
    for (std::size_t gap = 1; gap < trees_.size(); gap *= 2)
      for (std::size_t n = 0; n + gap < trees_.size(); n += 2 * gap)
        trees_[n].merge(rule_, trees_[n + gap].nodes());
    trees_.resize(1);
    return trees_.front();
  }

private:
  const Body& body_;
  const R& rule_;
  std::vector<combine_tree<R>> trees_;
};

} // namespace ompsplit::detail
