// The ompsplit contenders: each kernel as a user would write it, on each choice of devices.
#include "data.hpp"
#include "pools.hpp"
#include "workloads.hpp"

#include <ompsplit/ompsplit.hpp>

#include <algorithm>

namespace bench {
namespace {

// The two residencies. Each hands out pointers to things that can be declared.

struct on_host {
  template <class T>
  static auto reads(os::pool&, std::span<const T> host) {
    return std::make_shared<std::span<const T>>(host);
  }
  static auto writes(os::pool&, std::span<double> host) {
    return std::make_shared<std::span<double>>(host);
  }
  static void fetch(std::span<double>, std::span<double>) {}
};

struct on_devices {
  template <class T>
  static auto reads(os::pool& pool, std::span<const T> host) {
    return std::make_shared<os::array<T>>(pool, host);
  }
  static auto writes(os::pool& pool, std::span<double> host) {
    return std::make_shared<os::array<double>>(pool, host.size());
  }
  static void fetch(os::array<double>& from, std::span<double> host) { from.copy_to(host); }
};

struct pinned_on_host {
  template <class T>
  static auto reads(os::pool&, std::span<const T> host) {
    return std::make_shared<std::vector<T, os::pinned_allocator<T>>>(host.begin(), host.end());
  }
};

// Bodies have names, so that the residencies share each kernel. Without `inline`, Clang would
// number them differently for the host and the device, and the kernels would not be found.

template <class W>
inline constexpr auto item = [](index i, auto... views) { return W::item(i, views...); };
inline constexpr auto value_at = [](index i, auto x) { return x[i]; };
inline constexpr auto copy_item = [](index i, auto x, auto z) { z[i] = x[i]; };
inline constexpr auto triad_item = [](index i, auto x, auto y, auto z) {
  z[i] = x[i] + triad_scale * y[i];
};
inline constexpr auto five_points = [](index i, index j, auto u, auto v) {
  v(i, j) = 0.25 * (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1));
};
inline constexpr auto seven_points = [](index i, index j, index k, auto u, auto v) {
  v(i, j, k) = 0.25 * u(i, j, k) + 0.125 * (u(i - 1, j, k) + u(i + 1, j, k) + u(i, j - 1, k) +
                                            u(i, j + 1, k) + u(i, j, k - 1) + u(i, j, k + 1));
};
inline constexpr auto multiply_row = [](index i, auto offsets, auto columns, auto values, auto x,
                                        auto y) {
  y[i] = row_times(i, offsets, columns, values, x);
};
inline constexpr auto count_key = [](index i, auto key, auto bins) { bins.add(key[i], 1U); };

template <class W>
double fold(os::pool& pool, os::range r, const auto&... data) {
  if constexpr (std::is_same_v<W, min_loc>) {
    const auto [value, at] = os::min_loc(pool, r, data..., value_at);
    return condense(located{value, at});
  } else if constexpr (W::kind == op::min) {
    return os::min(pool, r, data..., item<W>);
  } else if constexpr (W::kind == op::max) {
    return os::max(pool, r, data..., item<W>);
  } else if constexpr (std::is_same_v<typename W::result, vec3>) {
    return condense(os::reduce(pool, r, vec3{}, std::plus{}, data..., item<W>));
  } else {
    return condense(os::sum(pool, r, data..., item<W>));
  }
}

template <class W, class Where>
runner reduce(os::pool& pool, const problem& p) {
  const os::range r{p.first, p.end()};
  if constexpr (W::inputs == 0) {
    return {[&pool, r] { return fold<W>(pool, r); }};
  } else {
    const auto x = Where::reads(pool, input<typename W::element>(0, p.end()));
    if constexpr (W::inputs == 1) {
      return {[&pool, r, x] { return fold<W>(pool, r, os::in(*x)); }};
    } else {
      const auto y = Where::reads(pool, input<typename W::element>(1, p.end()));
      return {[&pool, r, x, y] { return fold<W>(pool, r, os::in(*x, *y)); }};
    }
  }
}

template <class Where>
runner copy_or_triad(os::pool& pool, const problem& p) {
  const os::range r{p.first, p.end()};
  const auto x = Where::reads(pool, doubles(0, p.end()));
  const auto z = Where::writes(pool, output(p));
  const auto fetch = [z, &p] { Where::fetch(*z, output(p)); };
  if (p.kernel == "copy")
    return {returning([=, &pool] { os::for_each(pool, r, os::in(*x), os::out(*z), copy_item); }),
            fetch};
  const auto y = Where::reads(pool, doubles(1, p.end()));
  return {returning([=, &pool] { os::for_each(pool, r, os::in(*x, *y), os::out(*z), triad_item); }),
          fetch};
}

template <int Rank>
runner resident_stencil(os::pool& pool, const problem& p) {
  using grid = os::array<double, Rank>;
  const auto [a, b, c] = p.extents;
  std::shared_ptr<grid> u, v;
  for (auto* made : {&u, &v})
    if constexpr (Rank == 2)
      *made = std::make_shared<grid>(grid(pool, {a, b}));
    else
      *made = std::make_shared<grid>(grid(pool, {a, b, c}));
  u->copy_from(doubles(0, p.items));
  return {returning([&pool, u, v, e = p.extents] {
            if constexpr (Rank == 2)
              os::for_each(pool, os::box{{1, 1}, {e[0] - 1, e[1] - 1}}, os::in(*u).halo(1),
                           os::out(*v), five_points);
            else
              os::for_each(pool, os::box{{1, 1, 1}, {e[0] - 1, e[1] - 1, e[2] - 1}},
                           os::in(*u).halo(1), os::out(*v), seven_points);
            swap(*u, *v);
          }),
          [u, &p] { u->copy_to(output(p)); }};
}

runner host_stencil(os::pool& pool, const problem& p) {
  return {returning([&pool, u = doubles(0, p.items), v = output(p), e = p.extents] {
    os::for_each(pool, os::box{{1, 1}, {e[0] - 1, e[1] - 1}}, os::in(u).rows(e[1]).halo(1),
                 os::out(v).rows(e[1]), five_points);
  })};
}

template <class Where>
runner spmv(os::pool& pool, const problem& p) {
  const matrix a = banded(p.items);
  const auto offsets = Where::reads(pool, a.offsets), columns = Where::reads(pool, a.columns);
  const auto values = Where::reads(pool, a.values), x = Where::reads(pool, doubles(0, p.items));
  const auto y = Where::writes(pool, output(p));
  return {returning([=, &pool, n = p.items] {
            os::for_each(pool, n, os::in(*offsets).halo(0, 1),
                         os::in(*columns, *values).segments(*offsets), os::whole(*x), os::out(*y),
                         multiply_row);
          }),
          [y, &p] { Where::fetch(*y, output(p)); }};
}

class solver {
public:
  solver(os::pool& pool, index n, const matrix& a)
      : pool_(pool), n_(n), offsets_(pool, a.offsets), columns_(pool, a.columns),
        values_(pool, a.values), b_(pool, doubles(0, n)), x_(pool, n), r_(pool, n), d_(pool, n),
        q_(pool, n) {}

  double solve() {
    double residual = os::sum(pool_, n_, os::in(b_), os::out(x_, r_, d_),
                              [](index i, auto b, auto x, auto r, auto d) {
                                const double start = b[i];
                                x[i] = 0;
                                r[i] = d[i] = start;
                                return start * start;
                              });
    for (int step = 0; step < cg_steps; ++step) {
      const double alpha =
          residual / os::sum(pool_, n_, os::in(offsets_).halo(0, 1),
                             os::in(columns_, values_).segments(offsets_), os::whole(d_),
                             os::out(q_),
                             [](index i, auto offsets, auto columns, auto values, auto d, auto q) {
                               q[i] = row_times(i, offsets, columns, values, d);
                               return d[i] * q[i];
                             });
      const double next = os::sum(pool_, n_, os::in(d_, q_), os::inout(x_, r_),
                                  [alpha](index i, auto d, auto q, auto x, auto r) {
                                    x[i] += alpha * d[i];
                                    r[i] -= alpha * q[i];
                                    return r[i] * r[i];
                                  });
      os::for_each(
          pool_, n_, os::in(r_), os::inout(d_),
          [beta = next / residual](index i, auto r, auto d) { d[i] = r[i] + beta * d[i]; });
      residual = next;
    }
    return residual;
  }

private:
  os::pool& pool_;
  index n_;
  os::array<int> offsets_, columns_;
  os::array<double> values_, b_, x_, r_, d_, q_;
};

runner cg(os::pool& pool, const problem& p) {
  return {[system = std::make_shared<solver>(pool, p.items, banded(p.items))] {
    return system->solve();
  }};
}

template <class Where>
runner histogram(os::pool& pool, const problem& p) {
  const auto key = Where::reads(pool, keys(p));
  const auto bins = std::make_shared<std::vector<unsigned>>(p.bins);
  return {returning([=, &pool, n = p.items] {
            std::ranges::fill(*bins, 0U);
            os::for_each(pool, n, os::in(*key), os::accumulate(*bins), count_key);
          }),
          [bins, &p] { output_bins(p, bins->data()); }};
}

runner transfer(os::pool& pool, const problem& p) {
  const auto there = on_devices::writes(pool, output(p));
  // `copy_from` would leave the values on the host until a call needs them.
  const auto up = [&pool, there, from = doubles(0, p.items)] {
    os::for_each(pool, from.size(), os::in(from), os::out(*there), copy_item);
  };
  return one_way(p, up, [there, to = output(p)] { there->copy_to(to); });
}

} // namespace

platform enter_ompsplit(contenders& all) {
  platform machine;
  const std::vector<choice> pools = choose_pools(machine);
  using maker = runner (*)(os::pool&, const problem&);
  // One maker for each residency, in its order.
  const auto enter = [&](const char* kernel, std::array<maker, 3> makers) {
    for (const choice& chosen : pools)
      if (!chosen.host_only || makers[1] != transfer)
        all.push_back({kernel, chosen.who, chosen.kind, [chosen, makers](const problem& p) {
                         runner made =
                             makers.at(static_cast<std::size_t>(p.where))(chosen.pool(), p);
                         made.shares = [&pool = chosen.pool()] { return shares(pool); };
                         return made;
                       }});
  };
  each_reduction([&]<class W>(const char* name, W) {
    maker pinned = nullptr;
    if constexpr (std::is_same_v<W, elements<double>>) pinned = reduce<W, pinned_on_host>;
    enter(name, {reduce<W, on_devices>, reduce<W, on_host>, pinned});
  });
  for (const char* name : {"copy", "triad"})
    enter(name, {copy_or_triad<on_devices>, copy_or_triad<on_host>});
  for (const char* name : {"upload", "download"}) enter(name, {nullptr, transfer});
  enter("stencil2d", {resident_stencil<2>, host_stencil});
  enter("stencil3d", {resident_stencil<3>});
  enter("spmv", {spmv<on_devices>, spmv<on_host>});
  enter("cg", {cg});
  enter("histogram", {histogram<on_devices>, histogram<on_host>});
  return machine;
}

} // namespace bench
