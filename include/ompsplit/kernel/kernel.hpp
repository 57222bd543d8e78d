// A body bound to its arguments and its tiles: all that travels to a device.
#pragma once

#include <ompsplit/core/combine_tree.hpp>
#include <ompsplit/core/content.hpp>
#include <ompsplit/core/tiling.hpp>
#include <ompsplit/core/view.hpp>
#include <ompsplit/kernel/blocks.hpp>
#include <ompsplit/kernel/groups.hpp>
#include <ompsplit/kernel/runtime.hpp>
#include <ompsplit/kernel/slot.hpp>
#include <ompsplit/kernel/team.hpp>
#include <ompsplit/kernel/team_fold.hpp>
#include <ompsplit/kernel/thread_fold.hpp>
#include <ompsplit/kernel/walk.hpp>

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace ompsplit::detail {

/// Stands in for the reducer of a loop with no result.
struct no_result {
  using value_type = char;
  static constexpr bool exact = true;
  [[nodiscard]] static char identity() { return 0; }
  [[nodiscard]] static char combine(char /*a*/, char /*b*/) { return 0; }
};

// Built-in arrays throughout: the accessors of std::array are calls in unoptimised GPU code.

template <int Rank, class Body, class Positions, argument_slot... Slot>
struct bound_body;

/// Calls a body with its views.
template <int Rank, class Body, std::size_t... I, argument_slot... Slot>
struct bound_body<Rank, Body, std::index_sequence<I...>, Slot...> {
  // Enumerators, because GCC refuses a class with static members inside a target region.
  enum : bool {
    tallies = (Slot::tallies || ...),
    segmented = (Slot::segmented || ...),
    stencil = (Slot::template stencil<Rank> || ...),
  };
  enum : int {
    row_bytes = (0 + ... + Slot::row_bytes),
    /// The indices that a GPU thread overlaps: enough loads in flight to keep the memory busy, in
    /// few registers. A body that loops over segments has loads enough.
    batch = segmented ? 1 : within<index>(32 / floor_power_of_two(row_bytes), stencil ? 4 : 2, 8),
    /// A fold's threads live longer, and gain from more.
    fold_batch = segmented ? 1 : within<index>(64 / floor_power_of_two(row_bytes), 4, 16),
  };
  /// Whether a loop's batch is unrolled here. The optimiser matches a stencil's early loads with
  /// the body's only if their offsets start as constants, and finds a tally's code too long.
  enum : bool { unrolled = stencil || (tallies && row_bytes != 0) };

  const Body* body;
  const binding* where;
  void* data[sizeof...(Slot) + 1];
  cache_memory cache[sizeof...(Slot) + 1];
  access_log* logs;
  bool anchored = false;
  point anchor{}; ///< an index of this call, near those that come next

  // Inlining the body lets the views' constant members fold away.
  // Temporaries, so that a body that takes references does not send `p` to the heap.
  // NOLINTBEGIN(readability-redundant-casting, modernize-use-nodiscard)
  [[gnu::always_inline, gnu::flatten]] auto run(point p) const {
    if constexpr (Rank == 1) return (*body)(index{p.i}, argument<I, Slot>()...);
    if constexpr (Rank == 2) return (*body)(index{p.i}, index{p.j}, argument<I, Slot>()...);
    if constexpr (Rank == 3)
      return (*body)(index{p.i}, index{p.j}, index{p.k}, argument<I, Slot>()...);
  }

  // NOLINTEND(readability-redundant-casting, modernize-use-nodiscard)

  [[gnu::always_inline]] void visit(index /*lane*/, point p, index /*position*/) const {
    static_cast<void>(run(p));
  }

  [[gnu::always_inline]] void load_early([[maybe_unused]] point p) const {
    if constexpr (((Slot::writes || Slot::tallies) || ...))
      (Slot::template load_early<Rank>(argument<I, Slot>(), p), ...);
  }

  /// Visits a batch from `p` down, `Step` rows apart. A stencil's rows are not at an edge.
  template <index Step, index... N>
  [[gnu::always_inline]] void visit_unrolled(point p,
                                             std::integer_sequence<index, N...> /*batch*/) const {
    load_neighbour({p.i - 1, p.j, p.k});
    (load_early({p.i + (N * Step), p.j, p.k}), ...);
    load_neighbour({p.i + index{sizeof...(N)}, p.j, p.k});
    // In three dimensions, more early loads cost more in registers than they gain.
    if constexpr (Rank == 2)
      ((load_neighbour({p.i + N, p.j - 1, p.k}), load_neighbour({p.i + N, p.j + 1, p.k})), ...);
    (visit(0, {p.i + (N * Step), p.j, p.k}, 0), ...);
  }

  /// Asks a CPU's cache for the elements of `count` indices, from `ahead` places after `p`.
  [[gnu::always_inline]] void prefetch([[maybe_unused]] point p, [[maybe_unused]] index ahead,
                                       [[maybe_unused]] index count) const {
    (Slot::template prefetch<Rank>(argument<I, Slot>(), p, ahead, count), ...);
  }

  [[gnu::always_inline]] void open_tallies() const {
    (Slot::open(where[I], cache[I]), ...);
    if constexpr (tallies) team::sync();
  }

  [[gnu::always_inline]] void close_tallies() const {
    if constexpr (tallies) team::sync();
    (Slot::close(data[I], where[I], cache[I]), ...);
  }

  [[gnu::always_inline]] void anchor_at(point p) {
    anchored = true;
    anchor = {p.i, p.j, p.k};
  }

  [[gnu::always_inline]] bound_body* self() { return this; }

private:
  [[gnu::always_inline]] void load_neighbour(point p) const {
    ((Slot::template stencil<Rank> ? Slot::template load_early<Rank>(argument<I, Slot>(), p)
                                   : void()),
     ...);
  }

  template <std::size_t N, argument_slot S>
  [[nodiscard, gnu::always_inline]] auto argument() const {
    if constexpr (S::template follows<Rank> && Rank > 1)
      if (anchored) return S::argument(data[N], where[N], {}, nullptr).around(anchor);
    return S::argument(data[N], where[N], cache[N], logs != nullptr ? logs + N : nullptr);
  }
};

template <int Rank, class Body, reducer R, class Positions, argument_slot... Slot>
struct kernel_of;

template <int Rank, class Body, reducer R, std::size_t... I, argument_slot... Slot>
struct kernel_of<Rank, Body, R, std::index_sequence<I...>, Slot...> {
  using call = bound_body<Rank, Body, std::index_sequence<I...>, Slot...>;
  static constexpr bool reduces = !std::is_same_v<R, no_result>;

  // Each word adds to the time of a launch.
  tiling cut;
  range tiles;            ///< if empty, the kernel only reports its `image_build` in `results`
  std::uintptr_t results; ///< as `fold_plan` says
  std::conditional_t<reduces, fold_launch, block_grid> plan;
  binding where[greater<std::size_t>(sizeof...(Slot), 1)];
  Body body;
  R rule;

  /// Whether teams of so many threads go on until a launch's work is done. If not, each does one
  /// team's part of the plan.
  static constexpr bool goes_round(int threads) {
    return !reduces || call::tallies || threads == 1;
  }

  [[gnu::always_inline]] void run_on_device() const {
    if (tiles.empty())
      *team::pointer<image_build>(results) = kernel_build(shared_bytes());
    else
      on_device(team::pointer<data_of<Slot>>(where[I].address)...);
  }

  /// The region ran on the host. Only with Clang can the host write to `results`.
  void run_astray() const {
    if (bare_teams) *team::pointer<image_build>(results) = image_build::missing;
  }

  /// Runs `tiles` on the calling thread.
  static void run_on_host(const Body& body, const R& rule, const tiling& cut, range tiles,
                          const binding* where, combine_tree<R>* tree) {
    on_host(body, rule, cut, tiles, where, tree, team::pointer<data_of<Slot>>(where[I].address)...);
  }

  OMPSPLIT_COLD static std::uint64_t run_logged(const Body& body, point p, const binding* where,
                                                access_log* logs) {
    const call bound{&body, where, {team::pointer<void>(where[I].address)...}, {}, logs};
    if constexpr (reduces) {
      return hash_of(bound.run(p));
    } else {
      bound.visit(0, p, 0);
      return 0;
    }
  }

private:
  template <argument_slot S>
  using data_of = std::remove_const_t<typename S::element>;

  static constexpr int tally_count = (0 + ... + (Slot::tallies ? 1 : 0));
  /// The tallies divide one block of shared memory.
  static constexpr int cache_words =
      static_cast<int>(floor_power_of_two(tally_cache_words / greater(tally_count, 1)));
  template <std::size_t N>
  static constexpr int tallies_before = (0 + ... + (Slot::tallies && I < N ? 1 : 0));

  static constexpr unsigned shared_bytes() {
    unsigned bytes = sizeof(std::uint64_t) * tally_count * cache_words;
    if constexpr (reduces) bytes += team_fold<Rank, R, call>::shared_bytes();
    return bytes;
  }

  // Validation has shown that written data overlaps nothing, so `__restrict` is true.
  static void on_host(const Body& __restrict body, const R& __restrict rule, const tiling cut,
                      range tiles, [[maybe_unused]] const binding* given, combine_tree<R>* tree,
                      data_of<Slot>* __restrict... data) {
    const binding where[] = {given[I]..., {}};
    call bound{&body, where, {data...}, {}, nullptr};
    if constexpr (!reduces) {
      walk_runs<Rank, 1>(&bound, cut.indices, cut.positions<Rank>(tiles), 0);
    } else if constexpr (thread_fold<Rank, R, call> folder(&rule, bound); R::exact) {
      tree->insert(rule, {tiles.begin, 1, folder.any_order(cut, tiles)});
    } else {
      constexpr index most = 32;
      storage<typename R::value_type, most> values;
      for (index t = tiles.begin; t < tiles.end;) {
        const range run{t, lesser(tiles.end, (t + most) & -most)};
        for (; t < run.end; ++t) values.get()[t - run.begin] = folder.fold(cut, t);
        tree->insert_run(rule, run, 1, values.get());
      }
    }
  }

  void on_device(data_of<Slot>* __restrict... data) const {
    [[maybe_unused]] team::shared<kernel_of, std::uint64_t, greater(tally_count * cache_words, 1)>
        caches;
    call bound{
        &body,
        where,
        {data...},
        {cache_memory{Slot::tallies ? caches.get() + (tallies_before<I> * cache_words) : nullptr,
                      cache_words}...},
        nullptr};
    bound.open_tallies();
    if constexpr (reduces) {
      launch_fold<Rank, R, call> folder(&rule, bound);
      index n = plan.first_team + team::number();
      do { // A loop here would take the registers that a GPU thread needs for its loads.
        folder.run(cut, tiles.begin, plan, {results, plan.partials, plan.arrivals}, n);
      } while (goes_round(team::width) && (n += team::count()) < plan.teams(tiles));
    } else if constexpr (team::width == 1) {
      for (index t = tiles.begin + team::number(); t < tiles.end; t += team::count())
        walk_runs<Rank, 1>(bound.self(), cut.indices, cut.positions<Rank>({t, t + 1}), 0);
    } else {
      walk_blocks<Rank>(bound.self(), cut.indices, plan);
    }
    bound.close_tallies();
  }
};

template <int Rank, class Body, reducer R, argument_slot... Slot>
using kernel = kernel_of<Rank, Body, R, std::index_sequence_for<Slot...>, Slot...>;

} // namespace ompsplit::detail
