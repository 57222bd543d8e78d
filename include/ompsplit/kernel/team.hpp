// The team of threads that runs a tile. All that differs between processors and compilers inside
// a kernel is here and in runtime.hpp.
//
// Clang's GPU code takes a local variable from the device heap if its address is taken, it is
// passed by reference or a lambda captures it by reference, and only optimisation undoes that. So
// code in this folder passes values, temporaries and `this`.
#pragma once

#include <ompsplit/core/range.hpp>
#include <ompsplit/core/tiling.hpp>

#ifndef _OPENMP
#error                                                                                             \
    "ompsplit needs OpenMP: add -fopenmp and the offload flags, or call ompsplit_offload in CMake"
#endif
#include <omp.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#if defined(__clang__) && (defined(__NVPTX__) || defined(__AMDGPU__))
#define OMPSPLIT_GPU_IMAGE
#endif

#ifdef OMPSPLIT_GPU_IMAGE
// From LLVM's device runtime. Its <ompx.h> lacks `const`, so each call would stop optimisation.
extern "C" [[gnu::const]] int ompx_thread_id(int dimension);
extern "C" [[gnu::const]] int ompx_block_id(int dimension);
extern "C" [[gnu::const]] int ompx_grid_dim(int dimension);
extern "C" void ompx_sync_block_acq_rel();
#endif

namespace ompsplit::detail {

/// Whether a GPU team has a thread for each lane. If not, its one thread runs the CPU's code.
#ifdef __clang__
inline constexpr bool bare_teams = true;
#else
inline constexpr bool bare_teams = false;
#endif

/// Room for `Count` values that need not be default-constructible.
template <class T, int Count>
struct storage {
  alignas(T) std::byte bytes[sizeof(T) * Count];
  [[gnu::always_inline]] T* get() { return reinterpret_cast<T*>(bytes); }
};

namespace team {

#ifdef OMPSPLIT_GPU_IMAGE

/// Threads in a team: one for each lane on a GPU; elsewhere one, which runs the lanes as SIMD.
inline constexpr int width = lane_count;
[[gnu::always_inline]] inline int thread() {
  const int id = ompx_thread_id(0);
  __builtin_assume(id >= 0 && id < width);
  return id;
}
[[gnu::always_inline]] inline index number() { return ompx_block_id(0); }
[[gnu::always_inline]] inline index count() { return ompx_grid_dim(0); }
[[gnu::always_inline]] inline void sync() { ompx_sync_block_acq_rel(); }

/// The address of a static variable. Taken with a plain `&`, it gets a useless twin on the heap.
template <auto Address>
inline constexpr auto address_of = Address;

/// Uninitialised memory that the team's threads share; one block for each `Tag`.
template <class Tag, class T, int Count>
struct shared {
  [[gnu::always_inline]] T* get() {
    [[clang::loader_uninitialized]] static storage<T, Count> __attribute__((
        address_space(3))) block;
    return (T*)address_of<&block>; // NOLINT(modernize-avoid-c-style-cast): changes address spaces
  }
};

/// Naming the global address space (1 on both vendors' GPUs) selects cheaper loads and stores.
template <class T>
[[gnu::always_inline]] inline T* pointer(std::uintptr_t address) {
  return (T*)(T __attribute__((address_space(1)))*)address; // NOLINT(modernize-avoid-c-style-cast)
}

#else

inline constexpr int width = 1;
constexpr int thread() { return 0; }
inline index number() { return omp_get_team_num(); }
inline index count() { return omp_get_num_teams(); }
constexpr void sync() {}

template <class Tag, class T, int Count>
using shared = storage<T, Count>;

template <class T>
[[gnu::always_inline]] inline T* pointer(std::uintptr_t address) {
  return reinterpret_cast<T*>(address);
}

#endif

/// Loads an element here, so that a later load of it can reuse the value. NVIDIA's assembler is not
/// told that arguments are disjoint and would never move that load above a store; it drops this one
/// if nothing reuses it. Other compilers schedule loads themselves.
template <class T>
[[gnu::always_inline]] inline void load_early([[maybe_unused]] const T* element) {
#if defined(OMPSPLIT_GPU_IMAGE) && defined(__NVPTX__) && defined(__OPTIMIZE__)
  // An annotation keeps the load alive, and makes no code.
  using bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  if constexpr (std::is_integral_v<T>)
    static_cast<void>(__builtin_annotation(static_cast<bits>(*element), ""));
  else if constexpr (std::is_floating_point_v<T> && sizeof(T) == sizeof(bits))
    static_cast<void>(__builtin_annotation(__builtin_bit_cast(bits, *element), ""));
#endif
}

} // namespace team

} // namespace ompsplit::detail
