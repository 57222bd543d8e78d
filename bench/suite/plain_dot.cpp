// examples/dot.cpp in plain OpenMP offload, as the yardstick for start-up and build times.
#include <cmath>
#include <iostream>
#include <vector>

int main() {
  const std::size_t n = 1 << 23;
  std::vector<double> x(n), y(n);
  for (std::size_t i = 0; i < n; ++i) {
    x[i] = 1.0 / static_cast<double>(i + 1);
    y[i] = 1.0 / static_cast<double>(i + 2);
  }
  const double *a = x.data(), *b = y.data();
  double result = 0;
#pragma omp target teams distribute parallel for map(to : a[0 : n], b[0 : n]) reduction(+ : result)
  for (std::size_t i = 0; i < n; ++i) result += a[i] * b[i];
  std::cout << "dot = " << result << '\n';
  return std::abs(result - (1 - 1.0 / (n + 1))) < 1e-9 ? 0 : 1;
}
