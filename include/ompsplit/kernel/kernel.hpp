// A body bound to its arguments and its tiles: all that travels to a device.
#pragma once

#include <ompsplit/core/combine_tree.hpp>
#include <ompsplit/core/tiling.hpp>
#include <ompsplit/core/view.hpp>
#include <ompsplit/kernel/fold.hpp>
#include <ompsplit/kernel/slot.hpp>
#include <ompsplit/kernel/team.hpp>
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
  static constexpr bool tallies = (Slot::tallies || ...);
  /// Narrow elements need more loads in flight to keep a GPU's memory busy.
  static constexpr int batch = ((sizeof(typename Slot::element) <= 4) && ...) ? 8 : 4;

  const Body* body;
  const binding* where;
  void* data[sizeof...(Slot) + 1];
  cache_memory cache[sizeof...(Slot) + 1];
  access_log* logs;

  // Inlining the body lets the views' constant members fold away.
  [[gnu::always_inline, gnu::flatten]] auto run(point p) const {
    if constexpr (Rank == 1) return (*body)(index{p.i}, argument<I, Slot>()...);
    if constexpr (Rank == 2) return (*body)(index{p.i}, index{p.j}, argument<I, Slot>()...);
    if constexpr (Rank == 3)
      return (*body)(index{p.i}, index{p.j}, index{p.k}, argument<I, Slot>()...);
  }

  [[gnu::always_inline]] void visit(index /*lane*/, point p, index /*position*/) const {
    static_cast<void>(run(p));
  }

  [[gnu::always_inline]] void load_early([[maybe_unused]] point p) const {
    if constexpr (((Slot::writes || Slot::tallies) || ...))
      (Slot::template load_early<Rank>(data[I], where[I], p), ...);
  }

  [[gnu::always_inline]] void open_tallies() const {
    (Slot::open(where[I], cache[I]), ...);
    if constexpr (tallies) team::sync();
  }

  [[gnu::always_inline]] void close_tallies() const {
    if constexpr (tallies) team::sync();
    (Slot::close(data[I], where[I], cache[I]), ...);
  }

  [[gnu::always_inline]] bound_body* self() { return this; }

private:
  template <std::size_t N, argument_slot S>
  [[nodiscard, gnu::always_inline]] auto argument() const {
    return S::argument(data[N], where[N], cache[N], logs != nullptr ? logs + N : nullptr);
  }
};

/// The part of a kernel that does not depend on the user's types.
struct kernel_work {
  tiling cut;
  range tiles; ///< if empty, the kernel only reports its `image_build` in `memory.results`
  range rows;
  index depth; ///< indices for each thread in a loop with no result
  index blocks;
  fold_memory memory;
};

template <int Rank, class Body, reducer R, class Positions, argument_slot... Slot>
struct kernel_of;

template <int Rank, class Body, reducer R, std::size_t... I, argument_slot... Slot>
struct kernel_of<Rank, Body, R, std::index_sequence<I...>, Slot...> {
  using call = bound_body<Rank, Body, std::index_sequence<I...>, Slot...>;
  static constexpr bool reduces = !std::is_same_v<R, no_result>;

  kernel_work work;
  binding where[sizeof...(Slot) + 1];
  Body body;
  R rule;

  [[gnu::always_inline]] void run_on_device() const {
    if (work.tiles.empty())
      *team::pointer<image_build>(work.memory.results) = this_build;
    else
      on_device(team::pointer<data_of<Slot>>(where[I].address)...);
  }

  /// The region ran on the host. Only with Clang can the host write to `results`.
  void run_astray() const {
    if (bare_teams) *team::pointer<image_build>(work.memory.results) = image_build::missing;
  }

  /// Runs `tiles` on the calling thread.
  static void run_on_host(const Body& body, const R& rule, const tiling& cut, range tiles,
                          const binding* where, combine_tree<R>* results) {
    on_host(body, rule, cut, tiles, where, results,
            team::pointer<data_of<Slot>>(where[I].address)...);
  }

  /// Runs one index on the calling thread, with every access logged.
  OMPSPLIT_COLD static void run_logged(const Body& body, point p, const binding* where,
                                       access_log* logs) {
    call{&body, where, {team::pointer<void>(where[I].address)...}, {}, logs}.visit(0, p, 0);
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

  // Validation has shown that written data overlaps nothing, so `__restrict` is true.
  static void on_host(const Body& __restrict body, const R& __restrict rule, const tiling cut,
                      range tiles, [[maybe_unused]] const binding* given, combine_tree<R>* results,
                      data_of<Slot>* __restrict... data) {
    const binding where[] = {given[I]..., {}};
    call bound{&body, where, {data...}, {}, nullptr};
    if constexpr (!reduces) {
      walk_runs<Rank, false>(&bound, cut.indices, cut.positions<Rank>(tiles), 0);
    } else if constexpr (tile_fold<Rank, R, call> folder(&rule, bound); R::exact) {
      results->insert(rule, {tiles.begin, 1, folder.any_order(cut, tiles)});
    } else {
      for (index t = tiles.begin; t < tiles.end; ++t)
        results->insert(rule, {t, 1, folder.fold(cut, t)});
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
      tile_fold<Rank, R, call> folder(&rule, bound);
      for (index t = work.tiles.begin + team::number(); t < work.tiles.end; t += team::count())
        folder.fold_and_store(work.cut, t, result_layout(work.tiles), work.memory);
    } else if constexpr (team::width == 1) {
      for (index t = work.tiles.begin + team::number(); t < work.tiles.end; t += team::count())
        walk_tile<Rank, false>(bound.self(), work.cut, t);
    } else {
      for (index block = team::number(); block < work.blocks; block += team::count())
        walk_block<Rank>(bound.self(), work.cut.indices, work.rows, work.depth, block);
    }
    bound.close_tallies();
  }
};

template <int Rank, class Body, reducer R, argument_slot... Slot>
using kernel = kernel_of<Rank, Body, R, std::index_sequence_for<Slot...>, Slot...>;

} // namespace ompsplit::detail
