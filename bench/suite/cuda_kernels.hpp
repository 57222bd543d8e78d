// The hand-written CUDA kernels.
#pragma once

#include "workloads.hpp"

#include <cub/block/block_reduce.cuh>

namespace bench::kernels {

inline constexpr int threads = 256;

__device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline int grid_size() { return gridDim.x * blockDim.x; }

/// Adds every thread's value to `total`, with one atomic for the block.
template <int Threads = threads>
__device__ void add_up(double value, double* total) {
  using block = cub::BlockReduce<double, Threads>;
  __shared__ typename block::TempStorage storage;
  value = block(storage).Sum(value);
  if (threadIdx.x == 0) atomicAdd(total, value);
}

struct running_sum {
  double total;
  unsigned blocks;
};

/// A sum in one launch. The last block to finish writes the result to pinned host memory.
template <class W, int Threads>
__global__ void __launch_bounds__(Threads)
    sum(int first, int end, const double* __restrict__ x, const double* __restrict__ y,
        running_sum* state, double* result) {
  double mine = 0;
#pragma unroll 4
  for (int i = first + thread_index(); i < end; i += grid_size()) mine += item_of<W>(i, x, y);
  add_up<Threads>(mine, &state->total);
  if (threadIdx.x != 0) return;
  __threadfence();
  if (atomicInc(&state->blocks, gridDim.x - 1) == gridDim.x - 1)
    *result =
        __longlong_as_double(atomicExch(reinterpret_cast<unsigned long long*>(&state->total), 0));
}

/// Copy or triad, with `Vectors` 16-byte accesses a thread.
template <bool Triad, int Vectors>
__global__ void __launch_bounds__(threads)
    stream(int n, const double* __restrict__ x, const double* __restrict__ y,
           double* __restrict__ z) {
  const int start = blockIdx.x * threads * Vectors + threadIdx.x;
  double2 a[Vectors], b[Vectors];
#pragma unroll
  for (int k = 0; k < Vectors; ++k)
    if (const int i = start + k * threads; i < n / 2) {
      a[k] = reinterpret_cast<const double2*>(x)[i];
      if (Triad) b[k] = reinterpret_cast<const double2*>(y)[i];
    }
#pragma unroll
  for (int k = 0; k < Vectors; ++k)
    if (const int i = start + k * threads; i < n / 2)
      reinterpret_cast<double2*>(z)[i] =
          Triad ? double2{a[k].x + triad_scale * b[k].x, a[k].y + triad_scale * b[k].y} : a[k];
  if (start == 0 && n % 2 != 0) z[n - 1] = Triad ? x[n - 1] + triad_scale * y[n - 1] : x[n - 1];
}

/// Each thread marches down `Rows` rows of one column, which it keeps in registers.
template <int Rows>
__global__ void __launch_bounds__(threads)
    stencil2d(int ny, int nx, const double* __restrict__ u, double* __restrict__ v) {
  const int j = thread_index(), top = 1 + blockIdx.y * Rows;
  if (j < 1 || j >= nx - 1) return;
  int c = top * nx + j;
  double above = u[c - nx], here = u[c];
  const auto step = [&] {
    const double below = u[c + nx];
    v[c] = 0.25 * (above + below + u[c - 1] + u[c + 1]);
    above = here, here = below, c += nx;
  };
  if (top + Rows < ny) {
#pragma unroll
    for (int row = 0; row < Rows; ++row) step();
  } else {
    for (int row = top; row < ny - 1; ++row) step();
  }
}

/// The same through `Planes` planes.
template <int Planes>
__global__ void __launch_bounds__(threads)
    stencil3d(int nz, int ny, int nx, const double* __restrict__ u, double* __restrict__ v) {
  const int k = thread_index(), j = 1 + blockIdx.y * blockDim.y + threadIdx.y;
  const int top = 1 + blockIdx.z * Planes, plane = ny * nx;
  if (k < 1 || k >= nx - 1 || j >= ny - 1) return;
  int c = top * plane + j * nx + k;
  double above = u[c - plane], here = u[c];
  const auto step = [&] {
    const double below = u[c + plane];
    v[c] = 0.25 * here + 0.125 * (above + below + u[c - nx] + u[c + nx] + u[c - 1] + u[c + 1]);
    above = here, here = below, c += plane;
  };
  if (top + Planes < nz) {
#pragma unroll
    for (int i = 0; i < Planes; ++i) step();
  } else {
    for (int i = top; i < nz - 1; ++i) step();
  }
}

/// y = A x with `Lanes` threads a row. With `dot`, it also adds up x . y.
template <int Lanes>
__global__ void __launch_bounds__(threads)
    multiply(int n, const int* __restrict__ offsets, const int* __restrict__ columns,
             const double* __restrict__ values, const double* __restrict__ x,
             double* __restrict__ y, double* dot) {
  const int lane = threadIdx.x % Lanes;
  double mine = 0;
  // Whole blocks loop together, so that every lane reaches the shuffles.
  for (int base = blockIdx.x * (threads / Lanes); base < n; base += grid_size() / Lanes) {
    const int i = base + threadIdx.x / Lanes;
    double total = 0;
    if (i < n)
      for (int k = offsets[i] + lane, end = offsets[i + 1]; k < end; k += Lanes)
        total += values[k] * x[columns[k]];
    for (int gap = Lanes / 2; gap > 0; gap /= 2) total += __shfl_down_sync(~0U, total, gap, Lanes);
    if (i < n && lane == 0) {
      y[i] = total;
      if (dot != nullptr) mine += x[i] * total;
    }
  }
  if (dot != nullptr) add_up(mine, dot);
}

// Conjugate gradient keeps its scalars on the device: s[0] is r . r, s[1] is d . q, and s[2] is
// the next r . r.

__global__ void cg_start(int n, const double* __restrict__ b, double* __restrict__ x,
                         double* __restrict__ r, double* __restrict__ d, double* s) {
  double mine = 0;
  for (int i = thread_index(); i < n; i += grid_size()) {
    x[i] = 0;
    r[i] = d[i] = b[i];
    mine += b[i] * b[i];
  }
  add_up(mine, s);
}

__global__ void cg_advance(int n, const double* __restrict__ d, const double* __restrict__ q,
                           double* __restrict__ x, double* __restrict__ r, double* s) {
  const double alpha = s[0] / s[1];
  double mine = 0;
  for (int i = thread_index(); i < n; i += grid_size()) {
    x[i] += alpha * d[i];
    r[i] -= alpha * q[i];
    mine += r[i] * r[i];
  }
  add_up(mine, s + 2);
}

__global__ void cg_turn(int n, const double* __restrict__ r, double* __restrict__ d,
                        const double* s, double* residual) {
  const double beta = s[2] / s[0];
  if (thread_index() == 0) *residual = s[2];
#pragma unroll 2
  for (int i = thread_index(); i < n; i += grid_size()) d[i] = r[i] + beta * d[i];
}

inline constexpr int shared_bins = 4096;

/// Counts the first `shared_bins` bins in shared memory, and the rest in global memory.
__global__ void histogram(int n, const int* __restrict__ key, int bins, unsigned* totals) {
  __shared__ unsigned near[shared_bins];
  const int kept = min(bins, shared_bins);
  for (int bin = threadIdx.x; bin < kept; bin += threads) near[bin] = 0;
  __syncthreads();
  const auto count = [&](int bin) {
    if (bin < kept)
      atomicAdd(near + bin, 1);
    else
      atomicAdd(totals + bin, 1);
  };
  for (int i = thread_index(); i < n / 4; i += grid_size()) {
    const int4 four = reinterpret_cast<const int4*>(key)[i];
    count(four.x), count(four.y), count(four.z), count(four.w);
  }
  if (thread_index() < n % 4) count(key[n - 1 - thread_index()]);
  __syncthreads();
  for (int bin = threadIdx.x; bin < kept; bin += threads)
    if (near[bin] != 0) atomicAdd(totals + bin, near[bin]);
}

} // namespace bench::kernels
