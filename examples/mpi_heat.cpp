// Heat spreads along a rod that is shared among MPI ranks, with the same bits as in one process.
#include <ompsplit/mpi.hpp>

#include <cstdio>
#include <utility>
#include <vector>

namespace os = ompsplit;

constexpr os::index n = 1 << 18;

/// The heat's mean square after some steps. `mine` is stored with a ghost cell at each end.
double solve(const auto& where, os::range mine, const auto& fill_ghosts) {
  std::vector<double> u(static_cast<std::size_t>(mine.size() + 2)), v = u;
  const os::index first = mine.begin - 1;
  os::for_each(where, os::range{1, n - 1}, os::out(u).from(first),
               [](os::index i, auto now) { now[i] = static_cast<double>(i * i % 1009) / 1009; });
  for (int step = 0; step < 10; ++step) {
    fill_ghosts(u);
    os::for_each(where, os::range{1, n - 1}, os::in(u).from(first).halo(1), os::out(v).from(first),
                 [](os::index i, auto now, auto next) {
                   next[i] = 0.25 * (now[i - 1] + (2 * now[i]) + now[i + 1]);
                 });
    std::swap(u, v);
  }
  const auto square = [](os::index i, auto now) { return now[i] * now[i]; };
  return os::sum(where, n, os::in(u).from(first), square) / n;
}

bool run() {
  const os::mpi::cluster all(MPI_COMM_WORLD);
  const os::range mine = all.share(n);
  std::printf("rank %d has cells %ld to %ld\n", all.rank(), mine.begin, mine.end);

  // The next rank may have an empty share, so neighbours are found by their cells.
  int left = MPI_PROC_NULL, right = MPI_PROC_NULL;
  for (int rank = 0; rank < all.size() && !mine.empty(); ++rank) {
    if (all.share(n, rank).contains(mine.begin - 1)) left = rank;
    if (all.share(n, rank).contains(mine.end)) right = rank;
  }
  const double result = solve(all, mine, [&](std::vector<double>& u) {
    const auto pass = [](const double& cell, int to, double& ghost, int from) {
      MPI_Sendrecv(&cell, 1, MPI_DOUBLE, to, 0, &ghost, 1, MPI_DOUBLE, from, 0, MPI_COMM_WORLD,
                   MPI_STATUS_IGNORE);
    };
    pass(u[1], left, u.back(), right);
    pass(u[u.size() - 2], right, u.front(), left);
  });

  const bool same = result == solve(all.local(), {0, n}, [](std::vector<double>& /*u*/) {});
  if (all.rank() == 0)
    std::printf("mean square = %.17g, %s one process\n", result,
                same ? "the same bits as in" : "DIFFERENT from");
  return same;
}

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  bool same = false;
  try {
    same = run();
  } catch (const os::error& failure) { // Every rank gets here, so all can finalise.
    std::fprintf(stderr, "%s\n", failure.what());
  }
  MPI_Finalize();
  return same ? 0 : 1;
}
