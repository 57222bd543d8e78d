// Solves a sparse system by conjugate gradients. The CSR matrix and vectors stay on the devices.
#include <ompsplit/ompsplit.hpp>

#include <cmath>
#include <iostream>
#include <vector>

namespace os = ompsplit;

constexpr int side = 200, unknowns = side * side;

double solution(os::index i) { return static_cast<double>(i % 17) / 16; }

int main() try {
  // The five-point Laplacian, and the right-hand side for a known solution.
  std::vector<int> host_starts{0}, host_columns;
  std::vector<double> host_values, rhs;
  for (int i = 0; i < unknowns; ++i) {
    rhs.push_back(0);
    for (const int j : {i - side, i - 1, i, i + 1, i + side}) {
      if (j < 0 || j >= unknowns || (j / side != i / side && j % side != i % side)) continue;
      host_columns.push_back(j);
      host_values.push_back(j == i ? 4 : -1);
      rhs.back() += host_values.back() * solution(j);
    }
    host_starts.push_back(static_cast<int>(host_columns.size()));
  }

  os::pool pool;
  const os::array<int> starts(pool, host_starts), columns(pool, host_columns);
  const os::array<double> values(pool, host_values);
  os::array<double> guess(pool, unknowns), residual(pool, rhs), direction(pool, unknowns),
      product(pool, unknowns);

  double rr =
      os::sum(pool, unknowns, os::in(residual), [](os::index i, auto r) { return r[i] * r[i]; });
  const double goal = 1e-20 * rr;
  int iterations = 0;
  for (double beta = 0; rr > goal && iterations < unknowns; ++iterations) {
    os::for_each(pool, unknowns, os::in(residual), os::inout(direction),
                 [beta](os::index i, auto r, auto p) { p[i] = r[i] + beta * p[i]; });

    // q = A p, and p . q in the same pass. A row's end is the next row's start: a halo of one.
    const double pq =
        os::sum(pool, unknowns, os::in(starts).halo(0, 1), os::in(columns, values).segments(starts),
                os::whole(direction), os::out(product),
                [](os::index i, auto start, auto column, auto value, auto p, auto q) {
                  double row = 0;
                  for (int k = start[i]; k < start[i + 1]; ++k) row += value[k] * p[column[k]];
                  q[i] = row;
                  return p[i] * row;
                });

    const double before = rr;
    rr = os::sum(pool, unknowns, os::in(direction, product), os::inout(guess, residual),
                 os::label("update"), [a = rr / pq](os::index i, auto p, auto q, auto x, auto r) {
                   x[i] += a * p[i];
                   r[i] -= a * q[i];
                   return r[i] * r[i];
                 });
    beta = rr / before;
  }
  std::cout << pool.last_report();

  const double error = os::max(pool, unknowns, os::in(guess),
                               [](os::index i, auto x) { return std::abs(x[i] - solution(i)); });
  std::cout << unknowns << " unknowns, " << iterations << " iterations, largest error " << error
            << '\n';
  return error < 1e-6 ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
