// Measures what a reduction over ranks costs beyond one in a process, and models 1,000 ranks.
#include <ompsplit/mpi.hpp>

#include <algorithm>
#include <cstdio>
#include <utility>

namespace os = ompsplit;

/// The microseconds of one call, in the best of some batches.
double time_of(const auto& call) {
  constexpr int calls = 100;
  double best = 1e300;
  for (int batch = 0; batch < 20; ++batch) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (int n = 0; n < calls; ++n) call();
    best = std::min(best, MPI_Wtime() - start);
  }
  return best * 1e6 / calls;
}

bool run() {
  const os::mpi::cluster all(MPI_COMM_WORLD, "host@1");
  const os::pool own = all.local();
  constexpr os::index n = 61;
  const os::range mine = all.share(n);
  const auto body = [](os::index i) { return static_cast<double>(i); };

  double part = 0, plain = 0, total = 0;
  const double alone = time_of([&] { part = os::sum(own, mine, body); });
  const double allreduce =
      time_of([&] { MPI_Allreduce(&part, &plain, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); });
  const double extra = time_of([&] { total = os::sum(all, n, body); }) - alone;

  if (all.rank() == 0) {
    std::printf("Measured on %d ranks: a cluster adds %.2f us to a sum; MPI_Allreduce of one "
                "double takes %.2f us.\n",
                all.size(), extra, allreduce);
    constexpr int steps = 11; // recursive doubling over 512 ranks, and two to include the rest
    for (const auto& [latency, gigabits] : {std::pair{2.0, 100.0}, std::pair{25.0, 10.0}})
      std::printf("Model of 1,000 ranks at %g us and %g Gbit/s: %.0f us, against %.0f us.\n",
                  latency, gigabits, steps * (latency + (2048 * 8e-3 / gigabits) + extra),
                  steps * (latency + allreduce));
  }
  return total == plain && total == n * (n - 1) / 2.0;
}

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const bool right = run();
  MPI_Finalize();
  return right ? 0 : 1;
}
