// The host data that all contenders share. It is made on demand, in parallel.
#pragma once

#include "suite.hpp"

#include <span>
#include <type_traits>

namespace bench {

// A span stays valid until more of the same data is asked for.

/// One of two sequences of random doubles from 0.5 to 1.5.
std::span<const double> doubles(int which, index count);
/// Random whole numbers from -8 to 8, without 0. Their sums are exact in any order.
std::span<const float> small_floats(index count);
std::span<const int> small_ints(index count);

template <class T>
std::span<const T> input(int which, index count) {
  if constexpr (std::is_same_v<T, float>) {
    return small_floats(count);
  } else if constexpr (std::is_same_v<T, int>) {
    return small_ints(count);
  } else {
    constexpr index parts = sizeof(T) / 8;
    return {reinterpret_cast<const T*>(doubles(which, count * parts).data()),
            static_cast<std::size_t>(count)};
  }
}

/// A histogram's keys. Skewed ones fall in bin k with a chance near 1 / (k + 1).
std::span<const int> keys(const problem& p);

/// A symmetric, positive definite matrix with the bands of a 5-point stencil.
struct matrix {
  std::span<const int> offsets, columns;
  std::span<const double> values;
};
matrix banded(index rows);

/// Where every contender leaves its results.
std::span<double> output(const problem& p);
void clear_output(const problem& p);
void output_bins(const problem& p, const unsigned* bins);
/// A sum of the results, weighted by position.
double condense_output(const problem& p);

void parallel_copy(void* to, const void* from, std::size_t bytes);

} // namespace bench
