// The peers in plain OpenMP: on the host, on one device, and as a task per device.
#include "operands.hpp"
#include "workloads.hpp"

#include <omp.h>

#include <algorithm>
#include <cstdlib>
#include <new>

// One loop under the host's pragma or the device's. A lambda would cost an upload on each launch.
#define BENCH_PRAGMA(...) _Pragma(#__VA_ARGS__)
#define BENCH_LOOP(pointers, clauses, ...)                                                         \
  if (device == omp_get_initial_device()) {                                                        \
    BENCH_PRAGMA(omp parallel for simd clauses)                                                    \
    __VA_ARGS__                                                                                    \
  } else {                                                                                         \
    BENCH_PRAGMA(omp target teams distribute parallel for device(device) \
 num_teams(default_teams()) pointers clauses)                                                      \
    __VA_ARGS__                                                                                    \
  }

namespace bench {
namespace {

using complex = std::complex<double>;
// clang-format off
#pragma omp declare reduction(+ : complex, vec3 : omp_out = omp_out + omp_in) initializer(omp_priv = {})
#pragma omp declare reduction(min : located : omp_out = omp_in < omp_out ? omp_in : omp_out) initializer(omp_priv = {__builtin_inf(), -1})
// clang-format on

using devices = std::vector<int>;

/// 0 leaves the number to the runtime. With no `num_teams` clause, LLVM 22 aborts when a worker
/// thread that has been in a league starts one on a CPU-backed device.
int default_teams() { return 0; }

void clear(int device, unsigned* words, std::size_t count) {
  BENCH_LOOP(is_device_ptr(words), , for (std::size_t i = 0; i < count; ++i) words[i] = 0;)
}

memory memory_of(int device) {
  const int host = omp_get_initial_device();
  const auto zeros = [device](std::size_t bytes) {
    void* block = omp_target_alloc(bytes, device);
    if (block == nullptr) throw std::bad_alloc();
    clear(device, static_cast<unsigned*>(block), bytes / sizeof(unsigned));
    return std::shared_ptr<void>(block, [device](void* old) { omp_target_free(old, device); });
  };
  if (device == host) return {zeros, parallel_copy, parallel_copy, true};
  const auto copier = [](int destination, int source) {
    return [=](void* to, const void* from, std::size_t bytes) {
      if (omp_target_memcpy(to, from, bytes, 0, 0, destination, source) != 0)
        throw std::runtime_error("omp_target_memcpy failed");
    };
  };
  return {zeros, copier(device, host), copier(host, device)};
}

/// One device's equal share of a problem.
struct share {
  index begin, size;
  template <class T>
  [[nodiscard]] std::span<T> of(std::span<T> all) const {
    return all.empty()
               ? all
               : all.subspan(static_cast<std::size_t>(begin), static_cast<std::size_t>(size));
  }
};

/// The hand-written pattern: a task per device, with equal shares.
runner task_per_device(const problem& p, const devices& all,
                       const std::function<runner(int device, share)>& prepare) {
  const auto count = static_cast<index>(all.size());
  std::vector<runner> parts;
  for (index k = 0; k < count; ++k) {
    const index begin = p.items * k / count, end = p.items * (k + 1) / count;
    parts.push_back(prepare(all[parts.size()], {p.first + begin, end - begin}));
  }
  if (count == 1) return parts[0];
  return {[parts] {
#pragma omp parallel num_threads(static_cast<int>(parts.size()))
#pragma omp single
            for (std::size_t k = 0; k < parts.size(); ++k) {
#pragma omp task
              parts[k].call();
            }
            return 0.0;
          },
          [parts] {
            for (const runner& part : parts) part.fetch();
          }};
}

template <class W, class T>
auto fold(int device, share part, const T* x, const T* y) {
  typename W::result r = W::identity();
  const index n = part.size, first = W::inputs == 0 ? part.begin : 0;
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is an operator.
#define BENCH_FOLD(name)                                                                           \
  BENCH_LOOP(is_device_ptr(x, y), reduction(name : r),                                             \
             for (index i = 0; i < n; ++i) r = W::combine(r, item_of<W>(first + i, x, y));)
  // NOLINTEND(bugprone-macro-parentheses)
  if constexpr (W::kind == op::plus) {
    BENCH_FOLD(+)
  } else if constexpr (W::kind == op::min) {
    BENCH_FOLD(min)
  } else {
    BENCH_FOLD(max)
  }
  if constexpr (std::is_same_v<W, min_loc>) r.at += part.begin;
  return r;
}

template <class W>
runner reduce(const problem& p, const devices& all) {
  using element = W::element;
  const auto partials = std::make_shared<std::vector<typename W::result>>(all.size());
  auto* next = partials->data();
  const runner tasks = task_per_device(p, all, [&](int device, share part) {
    operands data(memory_of(device), p);
    const element* x = data.reads(part.of(input<element>(0, W::inputs > 0 ? p.end() : 0)));
    const element* y = data.reads(part.of(input<element>(1, W::inputs > 1 ? p.end() : 0)));
    return std::move(data).around([=, mine = next++] { *mine = fold<W>(device, part, x, y); });
  });
  return {[call = tasks.call, partials] {
    call();
    typename W::result total = W::identity();
    for (const auto& partial : *partials) total = W::combine(total, partial);
    return condense(total);
  }};
}

void stream(int device, index n, const double* x, const double* y, double* z) {
  if (y == nullptr) {
    BENCH_LOOP(is_device_ptr(x, z), , for (index i = 0; i < n; ++i) z[i] = x[i];)
  } else {
    BENCH_LOOP(is_device_ptr(x, y, z), ,
               for (index i = 0; i < n; ++i) z[i] = x[i] + triad_scale * y[i];)
  }
}

runner copy_or_triad(const problem& p, const devices& all) {
  return task_per_device(p, all, [&](int device, share part) {
    operands data(memory_of(device), p);
    const double* x = data.reads(part.of(doubles(0, p.end())));
    const double* y = p.kernel == "triad" ? data.reads(part.of(doubles(1, p.end()))) : nullptr;
    double* z = data.writes(part.of(output(p)));
    return std::move(data).around([=] { stream(device, part.size, x, y, z); });
  });
}

void stencil2d(int device, index ny, index nx, const double* u, double* v) {
  if (device == omp_get_initial_device()) {
#pragma omp parallel for
    for (index i = 1; i < ny - 1; ++i)
#pragma omp simd
      for (index c = i * nx + 1; c < (i + 1) * nx - 1; ++c)
        v[c] = 0.25 * (u[c - nx] + u[c + nx] + u[c - 1] + u[c + 1]);
    return;
  }
#pragma omp target teams distribute parallel for collapse(2) device(device) is_device_ptr(u, v)
  for (index i = 1; i < ny - 1; ++i)
    for (index j = 1; j < nx - 1; ++j) {
      const index c = i * nx + j;
      v[c] = 0.25 * (u[c - nx] + u[c + nx] + u[c - 1] + u[c + 1]);
    }
}

BENCH_INLINE double seven_points(const double* u, index c, index plane, index nx) {
  return 0.25 * u[c] +
         0.125 * (u[c - plane] + u[c + plane] + u[c - nx] + u[c + nx] + u[c - 1] + u[c + 1]);
}

void stencil3d(int device, index nz, index ny, index nx, const double* u, double* v) {
  if (device == omp_get_initial_device()) {
#pragma omp parallel for collapse(2)
    for (index i = 1; i < nz - 1; ++i)
      for (index j = 1; j < ny - 1; ++j)
#pragma omp simd
        for (index c = (i * ny + j) * nx + 1; c < (i * ny + j + 1) * nx - 1; ++c)
          v[c] = seven_points(u, c, ny * nx, nx);
    return;
  }
#pragma omp target teams distribute parallel for collapse(3) device(device) is_device_ptr(u, v)
  for (index i = 1; i < nz - 1; ++i)
    for (index j = 1; j < ny - 1; ++j)
      for (index k = 1; k < nx - 1; ++k) {
        const index c = (i * ny + j) * nx + k;
        v[c] = seven_points(u, c, ny * nx, nx);
      }
}

runner stencil(const problem& p, const devices& all) {
  operands data(memory_of(all[0]), p);
  auto grids = data.grids(p);
  return std::move(data).around(
      [grids, device = all[0], e = p.extents, swaps = p.resident()]() mutable {
        if (e[2] == 0)
          stencil2d(device, e[0], e[1], grids.first, grids.second);
        else
          stencil3d(device, e[0], e[1], e[2], grids.first, grids.second);
        if (swaps) std::swap(grids.first, grids.second);
      });
}

// clang-format off
void multiply(int device, index n, const int* offsets, const int* columns, const double* values,
              const double* x, double* y) {
  BENCH_LOOP(is_device_ptr(offsets, columns, values, x, y), ,
             for (index i = 0; i < n; ++i) y[i] = row_times(i, offsets, columns, values, x);)
}

double cg(int device, index n, const int* offsets, const int* columns, const double* values,
          const double* b, double* work) {
  double *x = work, *r = x + n, *d = r + n, *q = d + n;
  double s = 0;
  BENCH_LOOP(is_device_ptr(b, x, r, d), reduction(+ : s),
             for (index i = 0; i < n; ++i) { x[i] = 0; r[i] = d[i] = b[i]; s += b[i] * b[i]; })
  for (int step = 0; step < cg_steps; ++step) {
    const double residual = std::exchange(s, 0);
    BENCH_LOOP(is_device_ptr(offsets, columns, values, d, q), reduction(+ : s),
               for (index i = 0; i < n; ++i) {
                 q[i] = row_times(i, offsets, columns, values, d);
                 s += d[i] * q[i];
               })
    const double alpha = residual / std::exchange(s, 0);
    BENCH_LOOP(is_device_ptr(x, r, d, q), reduction(+ : s),
               for (index i = 0; i < n; ++i) {
                 x[i] += alpha * d[i];
                 r[i] -= alpha * q[i];
                 s += r[i] * r[i];
               })
    const double beta = s / residual;
    BENCH_LOOP(is_device_ptr(r, d), , for (index i = 0; i < n; ++i) d[i] = r[i] + beta * d[i];)
  }
  return s;
}
// clang-format on

runner sparse(const problem& p, const devices& all) {
  const int device = all[0];
  const index n = p.items;
  operands data(memory_of(device), p);
  const matrix a = banded(n);
  const int *offsets = data.reads(a.offsets), *columns = data.reads(a.columns);
  const double *values = data.reads(a.values), *x = data.reads(doubles(0, n));
  if (p.kernel == "cg") {
    auto* work = data.zeros<double>(4 * static_cast<std::size_t>(n));
    return std::move(data).around([=] { return cg(device, n, offsets, columns, values, x, work); });
  }
  double* y = data.writes(output(p));
  return std::move(data).around([=] { multiply(device, n, offsets, columns, values, x, y); });
}

/// Each thread counts into a copy of its own, of which `copies` has one a thread.
void count_on_host(index n, const int* key, index bins, unsigned* copies, unsigned* totals) {
#pragma omp parallel
  {
    unsigned* mine = copies + omp_get_thread_num() * (bins + 32);
    std::fill_n(mine, bins, 0);
#pragma omp for
    for (index i = 0; i < n; ++i) ++mine[key[i]];
    const int threads = omp_get_num_threads();
#pragma omp for
    for (index bin = 0; bin < bins; ++bin) {
      unsigned total = 0;
      for (int t = 0; t < threads; ++t) total += copies[t * (bins + 32) + bin];
      totals[bin] = total;
    }
  }
}

void count_on_device(int device, index n, const int* key, index bins, unsigned* totals) {
  std::fill_n(totals, bins, 0);
#pragma omp target teams distribute parallel for device(device) is_device_ptr(key)                 \
    map(totals[0 : bins])
  for (index i = 0; i < n; ++i) {
#pragma omp atomic
    ++totals[key[i]];
  }
}

runner histogram(const problem& p, const devices& all) {
  const int device = all[0];
  operands data(memory_of(device), p);
  const int* key = data.reads(keys(p));
  const auto totals = std::make_shared<std::vector<unsigned>>(p.bins);
  unsigned* copies = nullptr;
  if (device == omp_get_initial_device())
    copies = data.zeros<unsigned>(static_cast<std::size_t>(omp_get_max_threads() * (p.bins + 32)));
  runner made = std::move(data).around([=, n = p.items, bins = p.bins] {
    if (copies != nullptr)
      count_on_host(n, key, bins, copies, totals->data());
    else
      count_on_device(device, n, key, bins, totals->data());
  });
  made.fetch = [p, totals] { output_bins(p, totals->data()); };
  return made;
}

runner transfer(const problem& p, const devices& all) {
  return transfer_peer(memory_of(all[0]), p);
}

} // namespace

void enter_openmp(contenders& all, const platform& machine) {
  const auto enter = [&](const char* kernel, runner (*prepare)(const problem&, const devices&),
                         bool splits) {
    const auto on = [&](const char* who, role kind, const devices& chosen) {
      all.push_back({kernel, who, kind, [=](const problem& p) { return prepare(p, chosen); }});
    };
    on("omp-host", omp_host, {omp_get_initial_device()});
    if (!machine.offload.empty()) on("omp-target", omp_target, {machine.offload[0]});
    if (splits && machine.offload.size() > 1) on("omp-tasks", omp_tasks, machine.offload);
  };
  each_reduction([&]<class W>(const char* name, W) { enter(name, reduce<W>, true); });
  for (const char* name : {"copy", "triad"}) enter(name, copy_or_triad, true);
  for (const char* name : {"stencil2d", "stencil3d"}) enter(name, stencil, false);
  for (const char* name : {"spmv", "cg"}) enter(name, sparse, false);
  for (const char* name : {"upload", "download"}) enter(name, transfer, false);
  enter("histogram", histogram, false);
}

} // namespace bench
