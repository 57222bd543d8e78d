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
enum class layout : std::uint8_t { rows, halo, periodic, segments };

template <class T, int Rank, access Mode, layout Layout>
struct slot {
  static constexpr bool tallies = Mode == access::accumulate;
  static constexpr bool writes = Mode == access::out || Mode == access::inout;
  static constexpr bool segmented = Layout == layout::segments;
  static constexpr std::size_t row_bytes = tallies || Mode == access::whole ? 0 : sizeof(T);
  /// Whether each index of a space of `SpaceRank` has an element with the same subscripts.
  template <int SpaceRank>
  static constexpr bool follows = Mode <= access::inout && !segmented && Rank == SpaceRank;
  /// Whether a body under a box of `SpaceRank` probably reads the elements around its own.
  template <int SpaceRank>
  static constexpr bool stencil =
      follows<SpaceRank> && Mode == access::in && Rank > 1 && Layout != layout::rows;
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
  template <int SpaceRank, class Argument>
  [[gnu::always_inline]] static void load_early([[maybe_unused]] Argument seen,
                                                [[maybe_unused]] point p) {
    if constexpr (follows<SpaceRank> && Mode != access::out) team::load_early<T>(seen.address(p));
  }

  template <int SpaceRank, class Argument>
  [[gnu::always_inline]] static void
  prefetch([[maybe_unused]] Argument seen, [[maybe_unused]] point p, [[maybe_unused]] index ahead,
           [[maybe_unused]] index count) {
    if constexpr (follows<SpaceRank>) { // as numbers, because the end may lie past the data
      const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(seen.address(p)) +
                                   (static_cast<std::size_t>(ahead) * sizeof(T));
      for (std::size_t offset = 0; offset < static_cast<std::size_t>(count) * sizeof(T);
           offset += 64)
        __builtin_prefetch(reinterpret_cast<const void*>(first + offset));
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
