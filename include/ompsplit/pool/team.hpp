// Runs a call's tasks on host threads.
#pragma once

#include <ompsplit/core/range.hpp>
#include <ompsplit/pool/state.hpp>

#include <omp.h>

#include <concepts>
#include <cstddef>
#include <exception>

namespace ompsplit::detail {

/// The most threads that a team started here can have.
inline int team_limit() {
  return omp_get_active_level() >= omp_get_max_active_levels() ? 1 : omp_get_thread_limit();
}

/// Idle threads pad the team to `width`, because resizing a team costs more than they do.
[[gnu::noinline]] inline void run_tasks(std::size_t count, int width,
                                        void (*task)(const void*, std::size_t),
                                        const void* context) {
  const int threads = lesser(greater(static_cast<int>(count), width), team_limit());
  if (count == 1 || threads == 1) {
    for (std::size_t n = 0; n < count; ++n) task(context, n);
    return;
  }
  const pool_turn* const turn = pool_turn::innermost();
  std::exception_ptr failure;
  bool failed = false;
#pragma omp parallel num_threads(threads)
  {
    const pool_turn* const before = std::exchange(pool_turn::innermost(), turn);
    const auto step = static_cast<std::size_t>(omp_get_num_threads());
    try {
      for (auto n = static_cast<std::size_t>(omp_get_thread_num()); n < count; n += step)
        task(context, n);
    } catch (...) {
      if (!__atomic_exchange_n(&failed, true, __ATOMIC_RELAXED)) failure = std::current_exception();
    }
    pool_turn::innermost() = before;
  }
  if (failure) std::rethrow_exception(failure);
}

/// Calls `task(0)` to `task(count - 1)`, each on its own thread if there are enough. No task may
/// wait for another. The first exception is rethrown after the join.
template <std::invocable<std::size_t> Task>
void run_tasks(std::size_t count, int width, const Task& task) {
  if (count == 0) return;
  run_tasks(
      count, width,
      [](const void* context, std::size_t n) { (*static_cast<const Task*>(context))(n); }, &task);
}

} // namespace ompsplit::detail
