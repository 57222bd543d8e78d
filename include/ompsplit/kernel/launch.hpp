// The library's only target regions.
#pragma once

#include <ompsplit/core/tiling.hpp>

#include <omp.h>

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

// With Clang, `ompx_bare` starts every thread of a team at once and with no runtime state. The
// standard nest of `teams` and `parallel` runs a triad about a tenth slower.
#ifdef __clang__
#define OMPSPLIT_BARE ompx_bare
#else
#define OMPSPLIT_BARE
#endif

namespace ompsplit::detail {

/// Whether a GPU team has a thread for each lane. If not, its one thread runs the CPU's code.
#ifdef __clang__
inline constexpr bool bare_teams = true;
#else
inline constexpr bool bare_teams = false;
#endif

/// Plain data whose `run_on_device` every thread of every team calls.
template <class K>
concept launchable = std::is_trivially_copyable_v<K> && sizeof(K) % sizeof(std::uint64_t) == 0 &&
                     requires(const K& kernel) { kernel.run_on_device(); };

struct grid {
  int device;
  int teams;
  int threads;
};

/// A region from a file built without offload runs on the host. It must not touch device pointers.
template <launchable K>
[[gnu::always_inline]] inline void enter(const K& kernel) {
  if (omp_is_initial_device() == 0) kernel.run_on_device();
}

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wopenmp-mapping"
#pragma clang diagnostic ignored "-Wopenmp-extensions"

template <std::size_t Count>
struct words {
  std::uint64_t word[Count];
};

/// Scalars travel inside the launch. A struct would cost an allocation and an upload.
template <launchable K, std::same_as<std::uint64_t>... Word>
void launch_words(int device, int teams, int threads, Word... word) {
#pragma omp target teams OMPSPLIT_BARE num_teams(teams) thread_limit(threads) device(device)
  enter<K>(__builtin_bit_cast(K, words<sizeof...(Word)>{{word...}}));
}
#endif

template <launchable K>
void launch_mapped(int device, int teams, int threads, K kernel) {
#pragma omp target teams OMPSPLIT_BARE num_teams(teams) thread_limit(threads) device(device)       \
    map(to : kernel)
  enter<K>(kernel);
}

/// Runs `kernel` and waits for it.
template <launchable K>
void launch(grid on, const K& kernel) {
#ifdef __clang__
#pragma clang diagnostic pop
  // Each thread gets its own copy of the words, so a large table is better read from memory.
  if constexpr (constexpr std::size_t count = sizeof(K) / 8; count <= 128)
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      const auto bits = std::bit_cast<words<count>>(kernel);
      launch_words<K>(on.device, on.teams, on.threads, bits.word[I]...);
    }(std::make_index_sequence<count>{});
  else
#endif
    launch_mapped(on.device, on.teams, on.threads, kernel);
}

} // namespace ompsplit::detail
