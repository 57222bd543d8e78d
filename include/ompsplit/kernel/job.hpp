// Hides the user's types from the driver, which is then compiled once for all bodies.
#pragma once

#include <ompsplit/core/combine_tree.hpp>
#include <ompsplit/core/content.hpp>
#include <ompsplit/core/tiling.hpp>
#include <ompsplit/core/view.hpp>
#include <ompsplit/kernel/kernel.hpp>
#include <ompsplit/kernel/launch.hpp>
#include <ompsplit/kernel/results.hpp>
#include <ompsplit/kernel/team_fold.hpp>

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
  int most_teams; ///< in one launch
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
  const bool hands_over;     ///< the user's own code drives the devices, through `hand_over`
  bool always_group = false; ///< lets a small launch test the code that large ones use

  /// Called before workers start.
  virtual void expect(std::size_t /*workers*/) {}
  virtual void hand_over(int /*device*/, range /*rows*/, int /*threads*/) {}
  virtual void run_on_host(std::size_t /*worker*/, const tiling&, range /*tiles*/, const binding*) {
  }
  /// Runs one index with every access logged, and returns a hash of its value.
  virtual std::uint64_t run_logged(point, const binding*, access_log*) { return 0; }
  /// Runs `tiles` on a device, and returns how many results it left. With no tiles, it only reports
  /// the `image_build`.
  virtual index run_on_device(const launch_site&, const tiling&, range /*tiles*/, const binding*) {
    return 0;
  }
  /// Takes the results of a launch, once they are on the host, and overwrites them.
  virtual void collect(std::size_t /*worker*/, const tiling&, range /*tiles*/, void* /*results*/) {}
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

  index run_on_device(const launch_site& site, const tiling& cut, range tiles,
                      const binding* where) override {
    const index round = index{site.compute_units} * 8; // the teams that a GPU holds at once
    code bound{cut, tiles, site.memory.results, {}, {}, body_, rule_};
    for (std::size_t n = 0; n != sizeof...(Slot); ++n) bound.where[n] = where[n];
    index teams = tiles.size();
    index results = 0;
    if constexpr (code::reduces) {
      bound.plan = {plan_for(cut, tiles), 0, site.memory.partials, site.memory.arrivals};
      teams = bound.plan.teams(tiles);
      results = bound.plan.results(tiles);
    } else if (site.threads != 1) {
      // A thread takes a batch of indices only if that leaves enough teams to fill most of the GPU.
      bound.plan = block_grid::over(cut.indices, cut.rows_of(tiles), code::call::batch);
      if (bound.plan.count < 3 * round / 4)
        bound.plan = block_grid::over(cut.indices, bound.plan.rows, 1);
      teams = bound.plan.count;
      // With one sparse row a thread, starting teams would be a large part of the time.
      if (code::call::segmented) teams = lesser(teams, 4 * round);
    }
    // Every team clears and flushes its tally caches, so few teams should each do much. An
    // unrolled batch takes more registers, so fewer teams fit at once.
    if (code::call::tallies) teams = lesser(teams, code::call::unrolled ? round / 2 : round);

    index started = 0;
    do {
      if constexpr (code::reduces) bound.plan.first_team = started;
      const auto now = within<index>(teams - started, 1, site.most_teams);
      launch({site.device, static_cast<int>(now), site.threads}, bound);
      started += now;
    } while (started < teams && !code::goes_round(site.threads));
    return results;
  }

  void collect([[maybe_unused]] std::size_t worker, [[maybe_unused]] const tiling& cut,
               [[maybe_unused]] range tiles, [[maybe_unused]] void* results) override {
    if constexpr (code::reduces) {
      const fold_plan plan = plan_for(cut, tiles);
      const range grouped = plan.grouped(tiles);
      T* next = static_cast<T*>(results);
      next = trees_[worker].insert_run(rule_, {tiles.begin, grouped.begin}, 1, next);
      next = trees_[worker].insert_run(rule_, grouped, plan.group(), next);
      trees_[worker].insert_run(rule_, {grouped.end, tiles.end}, 1, next);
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
    // Other threads wrote them, so the cache misses should overlap.
    for (const combine_tree<R>& one : trees_) one.prefetch();
    // Runs of trees that are in order, as those of fixed slices are, take one pass.
    std::size_t runs = 0;
    for (std::size_t n = 1; n < trees_.size(); ++n)
      if (trees_[runs].precedes(trees_[n].nodes()))
        trees_[runs].merge(rule_, trees_[n].nodes());
      else if (++runs != n)
        std::swap(trees_[runs], trees_[n]);
    for (std::size_t gap = 1; gap <= runs; gap *= 2)
      for (std::size_t n = 0; n + gap <= runs; n += 2 * gap)
        trees_[n].merge(rule_, trees_[n + gap].nodes());
    trees_.resize(1);
    return trees_.front();
  }

private:
  [[nodiscard]] fold_plan plan_for(const tiling& cut, range tiles) const {
    using call = code::call;
    // Longer spans would gain little, and leave more of a GPU idle while the last ones end.
    const index items = call::row_bytes == 0 ? 4096 : 131072 / call::row_bytes;
    const auto longest = lesser<index>(team_fold<Rank, R, call>::longest_span(), items / cut.tile);
    return fold_plan::over(cut, tiles, longest, always_group ? 0 : most_direct(sizeof(T)),
                           group_size(sizeof(T)));
  }

  const Body& body_;
  const R& rule_;
  std::vector<combine_tree<R>> trees_;
};

} // namespace ompsplit::detail
