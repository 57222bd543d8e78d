// The peers in CUB, Thrust and hand-written CUDA.
#include "cuda_kernels.hpp"
#include "operands.hpp"
#include "workloads.hpp"

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cuda/functional>
#include <cuda/std/complex>
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/reduce.h>

#include <algorithm>
#include <stdexcept>

namespace bench {
namespace {

using kernels::threads;
int multiprocessors = 0;

void check(cudaError_t status) {
  if (status != cudaSuccess)
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

/// Polls until the default stream is idle.
void finish() {
  check(cudaGetLastError());
  cudaError_t status = cudaErrorNotReady;
  while (status == cudaErrorNotReady) status = cudaStreamQuery(nullptr);
  check(status);
}

/// LLVM's OpenMP runtime makes the context that it shares with CUDA sleep when it waits. A CUDA
/// program spins, so the peers get that setting while they run, and OpenMP gets its own back.
std::shared_ptr<void> spin_while_held() {
  unsigned flags = 0;
  check(cudaGetDeviceFlags(&flags));
  flags &= ~unsigned{cudaDeviceMapHost};
  check(cudaSetDeviceFlags((flags & ~unsigned{cudaDeviceScheduleMask}) | cudaDeviceScheduleSpin));
  return {nullptr, [flags](void*) { cudaSetDeviceFlags(flags); }};
}

memory device_memory() {
  const auto copy = [](void* to, const void* from, std::size_t bytes) {
    check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
  };
  const auto zeros = [](std::size_t bytes) {
    void* block = nullptr;
    check(cudaMalloc(&block, bytes));
    check(cudaMemset(block, 0, bytes));
    return std::shared_ptr<void>(block, cudaFree);
  };
  return {zeros, copy, copy};
}

template <class T>
std::shared_ptr<T> pinned(std::size_t count = 1) {
  T* block = nullptr;
  check(cudaMallocHost(&block, count * sizeof(T)));
  return {block, cudaFreeHost};
}

unsigned blocks_for(index items, index per_block) {
  return static_cast<unsigned>(std::max<index>(1, (items + per_block - 1) / per_block));
}

/// For a grid-stride loop: at most `waves` times the threads that the card holds.
unsigned blocks_to_fill(index items, int per_block, int waves) {
  return std::min<unsigned>(blocks_for(items, per_block),
                            waves * multiprocessors * 2048 / per_block);
}

/// Gives a CUB call its temporary storage once.
auto with_storage(operands& data, auto call) {
  std::size_t bytes = 0;
  check(call(nullptr, bytes));
  return [call, bytes, storage = data.zeros<char>(bytes)] {
    std::size_t given = bytes;
    check(call(storage, given));
  };
}

template <class W>
struct item_at {
  const typename W::element *x, *y;
  __host__ __device__ typename W::result operator()(int i) const { return item_of<W>(i, x, y); }
};

template <class W>
item_at<W> inputs_of(const problem& p, operands& data) {
  using element = typename W::element;
  return {data.reads(input<element>(0, W::inputs > 0 ? p.end() : 0)),
          data.reads(input<element>(1, W::inputs > 1 ? p.end() : 0))};
}

template <class W>
runner cub_reduce(const problem& p) {
  operands data(device_memory(), p);
  const item_at<W> item = inputs_of<W>(p, data);
  const auto result = pinned<typename W::result>();
  const int first = static_cast<int>(p.first), n = static_cast<int>(p.items);
  const auto reduce = with_storage(data, [=](void* storage, std::size_t& bytes) {
    using cub::DeviceReduce;
    if constexpr (std::is_same_v<W, min_loc>)
      return DeviceReduce::ArgMin(storage, bytes, item.x + first, &result->value, &result->at, n);
    else if constexpr (W::kind == op::min)
      return DeviceReduce::Min(storage, bytes, item.x + first, result.get(), n);
    else if constexpr (W::kind == op::max)
      return DeviceReduce::Max(storage, bytes, item.x + first, result.get(), n);
    else if constexpr (W::plain)
      return DeviceReduce::Sum(storage, bytes, item.x + first, result.get(), n);
    else
      return DeviceReduce::TransformReduce(storage, bytes, thrust::counting_iterator<int>(first),
                                           result.get(), n, cuda::std::plus<>{}, item, 0.0);
  });
  const double shift = std::is_same_v<W, min_loc> ? first : 0; // ArgMin counts from its start.
  return std::move(data).around([=] {
    reduce();
    finish();
    return condense(*result) + shift;
  });
}

runner thrust_sum(const problem& p) {
  operands data(device_memory(), p);
  const double* x = data.reads(doubles(0, p.end())) + p.first;
  return std::move(data).around(
      [x, n = p.items] { return thrust::reduce(thrust::device, x, x + n); });
}

template <class W, int Waves>
runner own_sum(const problem& p) {
  constexpr int width = 128; // Small blocks spread few, costly items evenly.
  operands data(device_memory(), p);
  const item_at<W> item = inputs_of<W>(p, data);
  auto* state = data.zeros<kernels::running_sum>(1);
  const auto result = pinned<double>();
  const unsigned blocks = blocks_to_fill(p.items, width, Waves);
  return std::move(data).around([=, first = int(p.first), end = int(p.end())] {
    kernels::sum<W, width><<<blocks, width>>>(first, end, item.x, item.y, state, result.get());
    finish();
    return *result;
  });
}

template <bool Triad, int Vectors>
runner stream(const problem& p) {
  operands data(device_memory(), p);
  const auto first = static_cast<std::size_t>(p.first);
  const double* x = data.reads(doubles(0, p.end()).subspan(first));
  const double* y = Triad ? data.reads(doubles(1, p.end()).subspan(first)) : nullptr;
  double* z = data.writes(output(p).subspan(first));
  return std::move(data).around([=, n = int(p.items)] {
    kernels::stream<Triad, Vectors><<<blocks_for(n, 2 * threads * Vectors), threads>>>(n, x, y, z);
    finish();
  });
}

template <int March>
runner stencil(const problem& p) {
  operands data(device_memory(), p);
  auto grids = data.grids(p);
  const int a = int(p.extents[0]), b = int(p.extents[1]), c = int(p.extents[2]);
  return std::move(data).around([=, swaps = p.resident()]() mutable {
    const unsigned marches = blocks_for(a - 2, March);
    if (c == 0)
      kernels::stencil2d<March>
          <<<dim3(blocks_for(b, threads), marches), threads>>>(a, b, grids.first, grids.second);
    else
      kernels::stencil3d<March>
          <<<dim3(blocks_for(c, 64), blocks_for(b - 2, 4), marches), dim3(64, 4)>>>(
              a, b, c, grids.first, grids.second);
    if (swaps) std::swap(grids.first, grids.second);
    finish();
  });
}

template <int Lanes>
runner sparse(const problem& p) {
  operands data(device_memory(), p);
  const int n = int(p.items);
  const matrix a = banded(n);
  const int *offsets = data.reads(a.offsets), *columns = data.reads(a.columns);
  const double *values = data.reads(a.values), *b = data.reads(doubles(0, n));
  const auto multiply = [=](const double* x, double* y, double* dot) {
    kernels::multiply<Lanes><<<blocks_to_fill(index{n} * Lanes, threads, 8), threads>>>(
        n, offsets, columns, values, x, y, dot);
  };
  if (p.kernel == "spmv") {
    double* y = data.writes(output(p));
    return std::move(data).around([=] {
      multiply(b, y, nullptr);
      finish();
    });
  }
  constexpr int scalars = 2 * cg_steps + 1;
  double *x = data.zeros<double>(n), *r = data.zeros<double>(n), *d = data.zeros<double>(n);
  double *q = data.zeros<double>(n), *s = data.zeros<double>(scalars);
  const auto residual = pinned<double>();
  const unsigned blocks = blocks_to_fill(n, threads, 8);
  return std::move(data).around([=] {
    check(cudaMemsetAsync(s, 0, scalars * sizeof(double)));
    kernels::cg_start<<<blocks, threads>>>(n, b, x, r, d, s);
    for (int step = 0; step < cg_steps; ++step) {
      multiply(d, q, s + 2 * step + 1);
      kernels::cg_advance<<<blocks, threads>>>(n, d, q, x, r, s + 2 * step);
      kernels::cg_turn<<<blocks, threads>>>(n, r, d, s + 2 * step, residual.get());
      finish(); // A solver tests the residual here.
    }
    return *residual;
  });
}

template <bool Cub>
runner histogram(const problem& p) {
  operands data(device_memory(), p);
  const int* key = data.reads(keys(p));
  const int n = int(p.items), bins = int(p.bins);
  auto* totals = data.zeros<unsigned>(bins);
  std::function<void()> count = [=] {
    check(cudaMemsetAsync(totals, 0, bins * sizeof(unsigned)));
    kernels::histogram<<<blocks_to_fill(n, 4 * threads, 4), threads>>>(n, key, bins, totals);
  };
  if (Cub)
    count = with_storage(data, [=](void* storage, std::size_t& bytes) {
      return cub::DeviceHistogram::HistogramEven(storage, bytes, key, totals, bins + 1, 0, bins, n);
    });
  const auto result = pinned<unsigned>(bins);
  runner made = std::move(data).around([=] {
    count();
    check(cudaMemcpyAsync(result.get(), totals, bins * sizeof(unsigned), cudaMemcpyDeviceToHost));
    finish();
  });
  made.fetch = [p, result] { output_bins(p, result.get()); };
  return made;
}

runner transfer(const problem& p) {
  runner made = transfer_peer(device_memory(), p);
  made.call = returning([copy = made.call] {
    copy();
    finish();
  });
  return made;
}

} // namespace

void enter_cuda(contenders& all, platform& machine) {
  if (!machine.first_arch.starts_with("sm_")) return;
  int device = 0;
  if (!machine.first_pci.empty())
    check(cudaDeviceGetByPCIBusId(&device, machine.first_pci.c_str()));
  check(cudaSetDevice(device));
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
  machine.context.emplace_back("cuda", "nvcc " + std::to_string(__CUDACC_VER_MAJOR__) + "." +
                                           std::to_string(__CUDACC_VER_MINOR__) +
                                           " -O3 -fmad=false");

  const auto enter = [&](const char* kernel, const char* who, runner (*prepare)(const problem&),
                         role kind = cuda_peer) {
    all.push_back({kernel, who, kind, [prepare](const problem& p) {
                     runner made = prepare(p);
                     made.enter = spin_while_held;
                     return made;
                   }});
  };
  each_reduction<cuda::std::complex<double>>([&]<class W>(const char* name, W) {
    if constexpr (W::inputs > 0) {
      enter(name, "cub", cub_reduce<W>);
    } else {
      enter(name, "cuda:1-wave", own_sum<W, 1>);
      enter(name, "cuda:8-waves", own_sum<W, 8>);
    }
  });
  enter("sum", "thrust", thrust_sum, thrust_peer);
  enter("copy", "cuda", stream<false, 1>);
  enter("triad", "cuda:1-vector", stream<true, 1>);
  enter("triad", "cuda:4-vectors", stream<true, 4>);
  for (const char* name : {"stencil2d", "stencil3d"}) {
    enter(name, "cuda:march-4", stencil<4>);
    enter(name, "cuda:march-16", stencil<16>);
  }
  for (const char* name : {"spmv", "cg"}) {
    enter(name, "cuda:1-lane", sparse<1>);
    enter(name, "cuda:2-lanes", sparse<2>);
  }
  enter("histogram", "cub", histogram<true>);
  enter("histogram", "cuda", histogram<false>);
  for (const char* name : {"upload", "download"}) enter(name, "cuda", transfer);
}

} // namespace bench
