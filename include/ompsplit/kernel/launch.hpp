// The library's only target regions.
#pragma once

#include <ompsplit/kernel/name.hpp>
#include <ompsplit/kernel/runtime.hpp>

#include <omp.h>

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

// With Clang, `ompx_bare` starts every thread of a team at once and with no runtime state. The
// standard nest of `teams` and `parallel` copies the arguments to each thread's stack, and may
// start fewer threads than were asked for.
#ifdef __clang__
#define OMPSPLIT_BARE ompx_bare
#else
#define OMPSPLIT_BARE
#endif

namespace ompsplit::detail {

/// Plain data whose `run_on_device` every thread of every team calls.
template <class K>
concept launchable = std::is_trivially_copyable_v<K> && sizeof(K) % sizeof(std::uint64_t) == 0 &&
                     requires(const K& kernel) {
                       kernel.run_on_device();
                       kernel.run_astray();
                     };

struct grid {
  int device;
  int teams;
  int threads;
};

/// A region from a file built without offload runs on the host. It must not touch device pointers.
template <launchable K>
[[gnu::always_inline]] inline void enter(const K& kernel) {
  if (omp_is_initial_device() != 0) {
    kernel.run_astray();
    return;
  }
  start_runtime();
  kernel.run_on_device();
}

/// A kernel's bytes. GCC cannot map a class that has static members.
template <std::size_t Count, std::size_t Alignment>
struct alignas(Alignment) words {
  std::uint64_t word[Count];
};
template <launchable K>
using words_of = words<sizeof(K) / sizeof(std::uint64_t), alignof(K)>;

#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wopenmp-extensions"

/// Scalars travel inside the launch. A struct would cost an allocation and an upload.
template <class Label, class Name, std::same_as<std::uint64_t>... Word>
void launch_words(int device, int teams, int threads, Word... word) {
  using K = named_kernel<Name>;
#pragma omp target teams ompx_bare num_teams(teams) thread_limit(threads) device(device)
  enter<K>(__builtin_bit_cast(K, words_of<K>{{word...}}));
}
#endif

template <class Label, class Name, std::size_t Count, std::size_t Alignment>
void launch_mapped(int device, int teams, int threads, words<Count, Alignment> bits) {
  using K = named_kernel<Name>;
#pragma omp target teams OMPSPLIT_BARE num_teams(teams) thread_limit(threads) device(device)       \
    map(to : bits)
  enter<K>(*reinterpret_cast<const K*>(&bits));
}

/// Runs `kernel` and waits for it.
template <launchable K>
void launch(grid on, const K& kernel) {
  check_name<K>();
  const auto bits = std::bit_cast<words_of<K>>(kernel);
#ifdef __clang__
#pragma clang diagnostic pop
  // Each thread gets its own copy of the words, so a large table is better read from memory.
  if constexpr (sizeof(K) <= 1024)
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      launch_words<body_label<decltype(K::body)>, kernel_name<K>>(on.device, on.teams, on.threads,
                                                                  bits.word[I]...);
    }(std::make_index_sequence<sizeof(K) / sizeof(std::uint64_t)>{});
  else
#endif
    launch_mapped<body_label<decltype(K::body)>, kernel_name<K>>(on.device, on.teams, on.threads,
                                                                 bits);
}

} // namespace ompsplit::detail
