// The arithmetic of each reduction, shared by ompsplit and all its peers.
#pragma once

#include "suite.hpp"

#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <type_traits>

#ifdef __CUDACC__
#define BENCH_INLINE __host__ __device__ __forceinline__
#else
#define BENCH_INLINE [[gnu::always_inline]] inline
#endif

namespace bench {

BENCH_INLINE std::uint64_t scramble(index i) {
  std::uint64_t x = (static_cast<std::uint64_t>(i) + 1) * 0x9E3779B97F4A7C15U;
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9U;
  x = (x ^ (x >> 27U)) * 0x94D049BB133111EBU;
  return x ^ (x >> 31U);
}

struct vec3 {
  double x, y, z;
};
BENCH_INLINE vec3 operator+(vec3 a, vec3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }

struct located {
  double value;
  index at;
};
BENCH_INLINE bool operator<(located a, located b) {
  return a.value < b.value || (a.value == b.value && a.at < b.at);
}

/// A result as one number, for comparison.
template <class T>
double condense(T result) {
  if constexpr (std::is_arithmetic_v<T>)
    return static_cast<double>(result);
  else if constexpr (std::is_same_v<T, vec3>)
    return result.x + 2 * result.y + 3 * result.z;
  else if constexpr (std::is_same_v<T, located>)
    return result.value + static_cast<double>(result.at);
  else
    return result.real() + 2 * result.imag();
}

enum class op { plus, min, max };

template <class Element, int Inputs, op Op = op::plus, class Result = Element>
struct reduction {
  using element = Element;
  using result = Result;
  static constexpr int inputs = Inputs;
  static constexpr op kind = Op;
  static constexpr bool plain = false; ///< whether the item is the element itself
  static constexpr double weight = Inputs * sizeof(Element), flops = 0, tolerance = 1e-11;

  static Result identity() {
    constexpr double far = std::numeric_limits<double>::infinity();
    if constexpr (Op == op::plus)
      return Result{};
    else if constexpr (std::is_same_v<Result, located>)
      return {far, -1};
    else
      return Op == op::min ? far : -far;
  }
  BENCH_INLINE static Result combine(Result a, Result b) {
    if constexpr (Op == op::plus)
      return a + b;
    else if constexpr (Op == op::min)
      return b < a ? b : a;
    else
      return a < b ? b : a;
  }
};

template <class T, op Op = op::plus>
struct elements : reduction<T, 1, Op> {
  static constexpr bool plain = true;
  BENCH_INLINE static T item(index i, auto x) { return x[i]; }
};

struct dot : reduction<double, 2> {
  BENCH_INLINE static double item(index i, auto x, auto y) { return x[i] * y[i]; }
};

struct min_loc : reduction<double, 1, op::min, located> {
  BENCH_INLINE static located item(index i, auto x) { return {x[i], i}; }
};

BENCH_INLINE double roots(double x, int count) {
  double total = 0;
  for (int k = 0; k < count; ++k) {
    total += std::sqrt(x);
    x += 1;
  }
  return total;
}

struct sum_costly : reduction<double, 1> {
  static constexpr double weight = 32;
  BENCH_INLINE static double item(index i, auto x) { return roots(x[i], 16); }
};

struct costly : reduction<double, 0> {
  static constexpr double weight = 8192;
  BENCH_INLINE static double item(index i) { return roots(static_cast<double>(i), 4096); }
};

/// The midpoint rule for pi.
struct cheap : reduction<double, 0> {
  static constexpr double weight = 2;
  BENCH_INLINE static double item(index i) {
    const double x = (static_cast<double>(i) + 0.5) * 0x1p-28;
    return 4 / (1 + x * x);
  }
};

/// One item in 32 is a long integer chain. GPUs do this badly, so the host earns a real share.
struct divergent : reduction<double, 0> {
  static constexpr double weight = 8;
  BENCH_INLINE static double item(index i) {
    std::uint64_t x = scramble(i);
    const std::uint64_t modulus = (x >> 20U) | 0x10000000001U;
    if (x % 32 == 0)
      for (int k = 0; k < 256; ++k) x = (x * x + 1) % modulus;
    return static_cast<double>(x % 1024);
  }
};

/// Eight chains of multiply-adds. Only here may they fuse, since the aim is the device's peak.
template <class T>
struct arithmetic : reduction<double, 0> {
  static constexpr double weight = 32, flops = 2 * 8 * 64, tolerance = 1e-5;
  BENCH_INLINE static T step(T x) {
#ifdef __CUDA_ARCH__
    return fma(x, T(0.96875), T(0.125));
#else
#ifdef __clang__
#pragma clang fp contract(on)
#endif
    return x * T(0.96875) + T(0.125);
#endif
  }
  BENCH_INLINE static double item(index i) {
    T a = static_cast<T>(static_cast<int>(i & 1023)), b = a + 1, c = a + 2, d = a + 3;
    T e = a + 4, f = a + 5, g = a + 6, h = a + 7;
    for (int k = 0; k < 64; ++k) {
      a = step(a), b = step(b), c = step(c), d = step(d);
      e = step(e), f = step(f), g = step(g), h = step(h);
    }
    return static_cast<double>(a + b + c + d + e + f + g + h);
  }
};

/// Item `i` of a reduction over plain pointers.
template <class W, class T>
BENCH_INLINE auto item_of(index i, const T* x, const T* y) {
  if constexpr (W::inputs == 0)
    return W::item(i);
  else if constexpr (W::inputs == 1)
    return W::item(i, x);
  else
    return W::item(i, x, y);
}

/// Calls `visit(name, workload)` for each reduction. `Complex` is CUDA's type in its peers.
template <class Complex = std::complex<double>>
void each_reduction(auto visit) {
  visit("sum", elements<double>{});
  visit("sum_float", elements<float>{});
  visit("sum_int", elements<int>{});
  visit("sum_complex", elements<Complex>{});
  visit("sum_struct", elements<vec3>{});
  visit("sum_costly", sum_costly{});
  visit("dot", dot{});
  visit("min", elements<double, op::min>{});
  visit("max", elements<double, op::max>{});
  visit("min_loc", min_loc{});
  visit("cheap", cheap{});
  visit("costly", costly{});
  visit("divergent", divergent{});
  visit("fp32", arithmetic<float>{});
  visit("fp64", arithmetic<double>{});
}

/// Row `i` of a CSR matrix times `x`.
BENCH_INLINE double row_times(index i, auto offsets, auto columns, auto values, auto x) {
  double total = 0;
  const int end = offsets[i + 1];
  for (int k = offsets[i]; k < end; ++k) total += values[k] * x[columns[k]];
  return total;
}

} // namespace bench
