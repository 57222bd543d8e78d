// Spreads a loop that already has its OpenMP pragma over every device, without changing it.
#include <ompsplit/ompsplit.hpp>

#include <cmath>
#include <functional>
#include <iostream>
#include <numeric>
#include <vector>

namespace os = ompsplit;

// The existing code. It needs only to take a device number and a part of the range.
double sum_of_squares(int device, const double* x, os::index begin, os::index end) {
  double sum = 0;
#pragma omp target teams distribute parallel for device(device) reduction(+ : sum)                 \
    map(to : x[begin : end - begin])
  for (os::index i = begin; i < end; ++i) sum += x[i] * x[i];
  return sum;
}

int main() try {
  constexpr os::index n = 1 << 22;
  std::vector<double> x(n);
  std::iota(x.begin(), x.end(), 1.0);

  os::pool pool;
  const double total = os::split_reduce(pool, n, 0.0, std::plus{}, [&](int device, os::range r) {
    return sum_of_squares(device, x.data(), r.begin, r.end);
  });
  std::cout << pool.last_report();

  const double exact = n * (n + 1.0) * (2.0 * n + 1) / 6;
  std::cout << "sum of squares " << total << ", exact " << exact << '\n';
  return std::abs(total / exact - 1) < 1e-9 ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
