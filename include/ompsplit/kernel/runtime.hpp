// What a bare kernel needs to know of LLVM's GPU runtime: its state, and its heap for locals.
#pragma once

#include <ompsplit/kernel/team.hpp>

#include <cstdint>

#ifdef OMPSPLIT_GPU_IMAGE
extern "C" int __attribute__((address_space(3))) IsSPMDMode;
struct KernelEnvironmentTy;
struct KernelLaunchEnvironmentTy;
namespace ompx::state {
struct ThreadStateTy;
void init(bool spmd, KernelEnvironmentTy&, KernelLaunchEnvironmentTy&);
struct [[gnu::may_alias]] team_state {
  int threads, level, active_level, padding, most_active, schedule, chunk, size, has_thread_states;
};
extern team_state __attribute__((address_space(3))) TeamState;
extern ThreadStateTy** __attribute__((address_space(3))) ThreadStates;
} // namespace ompx::state
namespace ompx::workshare {
void init(bool spmd);
}
#endif

namespace ompsplit::detail {

/// A bare kernel skips the runtime's start-up. But a body reads the runtime's state if it calls an
/// `omp_` function, opens a parallel region or has a local on the heap, and the optimiser deletes
/// code that would read it unset. This makes each thread the only one of a parallel region. It
/// needs no barrier, since all threads store the same, and makes no code if nothing reads it.
/// Nothing here may put a local on the heap, which reads that state.
[[gnu::always_inline]] inline void start_runtime() {
#ifdef OMPSPLIT_GPU_IMAGE
  using namespace ompx::state;
  IsSPMDMode = 0; // or a body's barrier would wait for the whole team
  TeamState.threads = TeamState.level = TeamState.most_active = TeamState.size = 1;
  TeamState.schedule = TeamState.chunk = TeamState.has_thread_states = 1;
  TeamState.active_level = 0;
#ifdef __AMDGPU__
  // Shared memory is scarce here. Teams can share these, because AMD's heap never frees a state.
  static ThreadStateTy* states[team::width];
  ThreadStates = reinterpret_cast<ThreadStateTy**>(team::address_of<&states>);
#else
  ThreadStateTy** const states = team::shared<team_state, ThreadStateTy*, team::width>().get();
  states[team::thread()] = nullptr;
  ThreadStates = states;
  // Never true. A parallel region makes an idle read through a pointer that only this call sets.
  if (omp_get_num_devices() < 0)
    init(true, *reinterpret_cast<KernelEnvironmentTy*>(states),
         *reinterpret_cast<KernelLaunchEnvironmentTy*>(states));
#endif
  ompx::workshare::init(true);
#endif
}

/// How the image that a device runs was compiled.
enum class image_build : std::uint8_t {
  unknown,
  missing,
  usable,
  heap_bound,
  unusable,
  stray_local
};

/// Unoptimised GPU code keeps its locals on the device heap. NVIDIA's heap holds those of a few
/// teams; LLVM's heap for AMD never frees, and traps after 1 MiB.
#if !defined(OMPSPLIT_GPU_IMAGE) || defined(__OPTIMIZE__)
constexpr image_build this_build = image_build::usable;
#elif defined(__NVPTX__)
constexpr image_build this_build = image_build::heap_bound;
#else
constexpr image_build this_build = image_build::unusable;
#endif

/// The build of the running kernel, which itself declares at most `shared_bytes` of shared memory.
/// Optimised code can leave a local on AMD's heap too, and LLVM 22 then stores a returned struct at
/// a wrong address. The heap's books, over 1 KiB of shared memory, give such a kernel away.
[[gnu::always_inline]] inline image_build kernel_build([[maybe_unused]] unsigned shared_bytes) {
#if defined(__AMDGPU__) && defined(__OPTIMIZE__)
  if (__builtin_amdgcn_groupstaticsize() > shared_bytes + 512) return image_build::stray_local;
#endif
  return this_build;
}

} // namespace ompsplit::detail
