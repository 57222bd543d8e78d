// Makes the shared host data.
#include "data.hpp"

#include "workloads.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <tuple>

namespace bench {
namespace {

/// Grows with `realloc`, which keeps the pages already filled, and lasts until the program ends.
template <class T>
class sequence {
public:
  std::span<T> first(index count, auto value) {
    if (count > capacity_) {
      void* grown = std::realloc(data_, static_cast<std::size_t>(count) * sizeof(T));
      if (grown == nullptr) throw std::bad_alloc();
      data_ = static_cast<T*>(grown);
      capacity_ = count;
    }
    if (count > filled_) {
#pragma omp parallel for
      for (index i = filled_; i < count; ++i) data_[i] = static_cast<T>(value(i));
      filled_ = count;
    }
    return {data_, static_cast<std::size_t>(count)};
  }
  void forget() { filled_ = 0; }

private:
  T* data_ = nullptr;
  index capacity_ = 0, filled_ = 0;
};

double fraction(index i) { return static_cast<double>(scramble(i) >> 11U) * 0x1p-53; }

int small_number(index i) {
  const int bits = static_cast<int>(scramble(i) % 16);
  return bits < 8 ? bits - 8 : bits - 7;
}

} // namespace

std::span<const double> doubles(int which, index count) {
  static sequence<double> both[2];
  return both[which].first(count, [which](index i) { return 0.5 + fraction(2 * i + which); });
}

std::span<const float> small_floats(index count) {
  static sequence<float> all;
  return all.first(count, small_number);
}

std::span<const int> small_ints(index count) {
  static sequence<int> all;
  return all.first(count, small_number);
}

std::span<const int> keys(const problem& p) {
  static sequence<int> all;
  static std::tuple<index, bool> made_for;
  if (std::exchange(made_for, {p.bins, p.skewed}) != std::tuple(p.bins, p.skewed)) all.forget();
  const auto bins = static_cast<double>(p.bins);
  const double span = std::log2(bins + 1);
  return all.first(p.items, [&](index i) {
    return std::min(bins - 1, p.skewed ? std::exp2(span * fraction(i)) - 1 : bins * fraction(i));
  });
}

matrix banded(index rows) {
  static sequence<int> offsets, columns;
  static sequence<double> values;
  static index made_for = 0;
  if (std::exchange(made_for, rows) != rows) offsets.forget(), columns.forget(), values.forget();
  // The bands wrap round, so that every row has five entries.
  const auto side = static_cast<index>(std::sqrt(rows));
  const index bands[] = {-side, -1, 0, 1, side};
  return {offsets.first(rows + 1, [](index i) { return 5 * i; }),
          columns.first(5 * rows, [&](index k) { return (k / 5 + bands[k % 5] + rows) % rows; }),
          values.first(5 * rows, [](index k) { return k % 5 == 2 ? 4 + fraction(k) / 8 : -1; })};
}

std::span<double> output(const problem& p) {
  static sequence<double> all;
  return all.first(p.outputs, [](index) { return 0; });
}

void clear_output(const problem& p) {
  double* out = output(p).data();
#pragma omp parallel for
  for (index i = 0; i < p.outputs; ++i) out[i] = 0;
}

void output_bins(const problem& p, const unsigned* bins) {
  std::copy_n(bins, p.bins, output(p).begin());
}

double condense_output(const problem& p) {
  const double* out = output(p).data();
  double total = 0;
#pragma omp parallel for reduction(+ : total)
  for (index i = 0; i < p.outputs; ++i) total += out[i] * (1 + fraction(-i));
  return total;
}

void parallel_copy(void* to, const void* from, std::size_t bytes) {
  constexpr std::size_t piece = 1U << 20U;
#pragma omp parallel for
  for (std::size_t at = 0; at < bytes; at += piece)
    std::memcpy(static_cast<char*>(to) + at, static_cast<const char*>(from) + at,
                std::min(piece, bytes - at));
}

} // namespace bench
