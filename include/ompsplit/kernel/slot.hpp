// What a kernel knows of each argument when it is compiled.
#pragma once

#include <ompsplit/core/space.hpp>
#include <ompsplit/core/view.hpp>
#include <ompsplit/kernel/tally.hpp>
#include <ompsplit/kernel/team.hpp>

#include <cstdint>
#include <type_traits>

namespace ompsplit::detail {

enum class access : std::uint8_t { in, out, inout, whole, accumulate };

/// How an index finds its elements.
enum class layout : std::uint8_t { rows, periodic, segments };

template <class T, int Rank, access Mode, layout Layout>
struct slot {
  static constexpr bool tallies = Mode == access::accumulate;
  static constexpr bool writes = Mode == access::out || Mode == access::inout;
  using element = std::conditional_t<writes || tallies, T, const T>;

  /// The body's argument. `cache` is the team's memory for a tally; none on the host.
  [[gnu::always_inline]] static auto argument(void* data, binding where,
                                              [[maybe_unused]] cache_memory cache,
                                              [[maybe_unused]] access_log* log) {
    if constexpr (tallies)
      return tally<T, Rank>(static_cast<T*>(data), where, bin_cache<T>(cache, where.size));
    else
      return view<element, Rank>(static_cast<element*>(data), where, Layout == layout::periodic,
                                 log);
  }

  /// Starts the load of the element that the body will most likely read at `p`.
  template <int SpaceRank>
  [[gnu::always_inline]] static void load_early([[maybe_unused]] void* data,
                                                [[maybe_unused]] binding where,
                                                [[maybe_unused]] point p) {
    if constexpr ((Mode == access::in || Mode == access::inout) && Layout != layout::segments &&
                  Rank == SpaceRank) {
      if constexpr (Rank == 1) team::load_early<T>(&argument(data, where, {}, nullptr)(p.i));
      if constexpr (Rank == 2) team::load_early<T>(&argument(data, where, {}, nullptr)(p.i, p.j));
      if constexpr (Rank == 3)
        team::load_early<T>(&argument(data, where, {}, nullptr)(p.i, p.j, p.k));
    }
  }

  [[gnu::always_inline]] static void open([[maybe_unused]] binding where,
                                          [[maybe_unused]] cache_memory cache) {
    if constexpr (tallies) bin_cache<T>(cache, where.size).clear();
  }

  [[gnu::always_inline]] static void close([[maybe_unused]] void* data,
                                           [[maybe_unused]] binding where,
                                           [[maybe_unused]] cache_memory cache) {
    if constexpr (tallies) bin_cache<T>(cache, where.size).flush(static_cast<T*>(data));
  }
};

template <class S>
inline constexpr bool is_slot = false;
template <class T, int Rank, access Mode, layout Layout>
inline constexpr bool is_slot<slot<T, Rank, Mode, Layout>> = true;

template <class S>
concept argument_slot = is_slot<S>;

/// The view or tally that a body gets for slot `S`.
template <argument_slot S>
using argument_t = decltype(S::argument(nullptr, {}, {}, nullptr));

} // namespace ompsplit::detail
