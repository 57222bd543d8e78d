// Functions that make Clang think a body's locals may be shared between threads.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#pragma omp declare target
void halve(double* value); // in another source file
#pragma omp end declare target

inline std::array<double, 24> powers(std::int64_t i) {
  std::array<double, 24> v{1};
  for (std::size_t k = 1; k < v.size(); ++k) v[k] = v[k - 1] * static_cast<double>(i);
  return v;
}
