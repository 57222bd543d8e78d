// Calls from several threads, and from inside OpenMP teams. ThreadSanitizer runs this file too.
#include "support.hpp"

#include <atomic>
#include <thread>

using namespace test;

namespace {

/// A few steps of a solver with resident and host data; true if they give the known answer.
bool solves(const os::pool& pool) {
  constexpr os::index n = 3000;
  const values<double> ones(n, 1);
  values<double> y(n);
  std::array<int, 1> visits{};
  os::array<double> u(pool, ones);
  os::array<double> v(pool, n);
  for (int step = 0; step < 3; ++step) {
    os::for_each(pool, n, os::in(u).halo(1).periodic(), os::out(v), os::accumulate(visits),
                 [](os::index i, auto a, auto b, auto count) {
                   b[i] = a[i - 1] + a[i + 1];
                   count.add(0, 1);
                 });
    swap(u, v);
  }
  return os::sum(pool, n, os::in(u), os::inout(y), axpy_body{}) == 16 * n &&
         os::sum(pool, n, os::in(ones), os::inout(y), axpy_body{}) == 18 * n &&
         visits[0] == 3 * n && pool.last_report().lanes.size() == pool.lanes().size();
}

/// fault_test.cpp has another type of this name.
struct namesake {
  int operator()(os::index /*i*/) const { return 2; }
};

const os::pool early_pool(devices("A=1,host=1"));
bool solved_before_main = false;
const std::string error_before_main =
    thrown<os::device_error>([] { return solved_before_main = solves(early_pool); });

} // namespace

TEST_CASE("threads share pools") {
  std::atomic<int> solved = 0;
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int n = 0; n < 4; ++n)
    threads.emplace_back([&] {
      for (const os::pool& pool : pools()) solved += solves(pool) ? 1 : 0;
    });
  for (std::thread& thread : threads) thread.join();
  CHECK(solved == 4 * static_cast<int>(pools().size()));
}

TEST_CASE("calls from inside omp parallel, with and without nesting") {
  const int levels = omp_get_max_active_levels();
  for (const int nesting : {1, 2}) {
    omp_set_max_active_levels(nesting);
    int failures = 0;
#pragma omp parallel num_threads(std::min(3, omp_get_thread_limit())) reduction(+ : failures)
    for (const os::pool& pool : pools()) failures += solves(pool) ? 0 : 1;
    CHECK(failures == 0);
  }
  omp_set_max_active_levels(levels);
}

TEST_CASE("a static pool works before main and after") {
#ifdef __clang__
  const bool images_come_late = false;
#else
  const bool images_come_late = has_gpu();
#endif
  CHECK_MESSAGE(solved_before_main != images_come_late, error_before_main);
  if (images_come_late) CHECK_HAS(error_before_main, "before main");
  CHECK(solves(early_pool));
  CHECK(os::sum(early_pool, 10, namesake{}) == 20);
}
