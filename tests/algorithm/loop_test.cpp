// for_each, split and split_reduce.
#include "support.hpp"

#include <array>
#include <atomic>
#include <functional>
#include <mutex>
#include <span>
#include <stdexcept>

using namespace test;

namespace {

struct alignas(64) particle {
  double position;
  int id;
};

// Not inlined and given addresses, so that the caller's locals stay in memory on a GPU.
[[gnu::noinline]] void fill_squares(double** place, double* table, os::index count) {
  *place = table;
  for (os::index k = 0; k < count; ++k) table[k] = static_cast<double>(k * k);
}

const auto at_namespace_scope = [](os::index i, os::view<int> y) { y[i] += static_cast<int>(i); };

template <std::integral T>
T through_templates(os::pool& pool, T step) {
  const auto outer = [&](auto scale) {
    return os::sum(pool, 100, [step, scale](auto i) { return static_cast<T>(i) * step * scale; });
  };
  return outer(T{2});
}

double pragma_sum(const double* p, int device, os::range r) {
  double s = 0;
#pragma omp target teams distribute parallel for device(device) reduction(+ : s)                   \
    map(to : p[r.begin : r.size()])
  for (os::index i = r.begin; i < r.end; ++i) s += p[i];
  return s;
}

} // namespace

TEST_CASE("each index runs once, and elements outside the range keep their values") {
  for (const os::index n : {os::index{0}, os::index{1}, os::index{3}, os::index{1000},
                            os::index{optimised ? 9000011 : 20011}}) {
    const values<double> x = whole_values(n + 9, 1);
    values<double> expected_y = whole_values(n + 5, 2);
    values<double> expected_z(n + 7, -1);
    const os::range r{2, n + 2};
    for (os::index i = r.begin; i < r.end; ++i) expected_z[i] = (expected_y[i] += 3 * x[i]) + x[8];
    const auto body = [a = 3.0](os::index i, auto in, auto y, auto z, auto all) {
      y[i] += a * in[i];
      z[i] = y[i] + all.data()[all.size() - 1];
    };
    const std::array<double, 2> table{0, x[8]};
    for (os::pool& pool : pools()) {
      INFO(name(pool), n);
      values<double> y = whole_values(n + 5, 2);
      values<double> z(n + 7, -1);
      os::array<double> on_y(pool, y);
      os::array<double> on_z(pool, z);
      const os::array<double> on_table(pool, table);
      os::for_each(pool, r, os::in(x), os::inout(y), os::out(std::span(z)), os::whole(table), body);
      os::for_each(pool, r, os::in(x), os::inout(on_y), os::out(on_z), os::whole(on_table), body);
      CHECK((y == expected_y && z == expected_z));
      CHECK((contents(on_y) == expected_y && contents(on_z) == expected_z));
    }
  }
}

TEST_CASE("bodies of many forms") {
  std::array<double, 700> big{};
  for (std::size_t k = 0; k < big.size(); ++k) big[k] = static_cast<double>(k);
  for (os::pool& pool : pools()) {
    INFO(name(pool));
    values<particle> particles(333);
    os::for_each(pool, particles.size(), os::out(particles), [big](os::index i, auto p) {
      std::array<double, 8> local; // NOLINT(*-member-init)
      double* squares = nullptr;
      fill_squares(&squares, local.data(), 8);
      p[i] = {big[static_cast<std::size_t>(2 * i)] + squares[i % 8], static_cast<int>(i)};
    });
    CHECK((particles[331].position == 662 + 9 && particles[331].id == 331));

    int plain[4] = {1, 1, 1, 1};
    os::for_each(pool, short{4}, os::inout(plain), at_namespace_scope);
    CHECK(plain[3] == 4);
    CHECK(through_templates(pool, 3L) == 4950 * 6);
  }
}

TEST_CASE("a body may call OpenMP's functions") {
  for (os::pool& pool : pools()) {
    INFO(name(pool));
    CHECK(os::sum(pool, 1000, [](os::index i) {
            return omp_get_thread_num() < omp_get_num_threads() + omp_get_level() ? i : -1;
          }) == 499500);
  }
}

// In other builds, such a body may fail to link or abort on a GPU.
#if __clang_major__ >= 22 && defined(__OPTIMIZE__)
namespace {
// As a function from an existing OpenMP code may be: two loops, with a barrier between them.
os::index twice_triangle(os::index n) {
  os::index total = 0;
#pragma omp parallel num_threads(2) reduction(+ : total)
  for (int pass = 0; pass < 2; ++pass) {
#pragma omp for
    for (os::index k = 1; k <= n; ++k) total += k;
  }
  return total;
}
} // namespace

TEST_CASE("a parallel region in a body gives the right value, or AMD refuses it") {
  const bool amd = has_gpu() && find(os::device_kind::gpu)->arch.starts_with("gfx");
  for (os::pool& pool : pools()) {
    os::index total = 0;
    const std::string refusal = thrown([&] {
      return total = os::sum(pool, 500, [](os::index i) { return twice_triangle(i % 5); });
    });
    INFO(name(pool), total, refusal);
    CHECK((total == 4000 || (amd && refusal.find("heap") != std::string::npos)));
  }
}
#endif

TEST_CASE("split_reduce runs an existing pragma loop") {
  const values<double> x = whole_values(optimised ? 300001 : 3001);
  double expected = 0;
  for (const double v : x) expected += v;
  for (os::pool& pool : pools())
    for (int call = 0; call < 3; ++call)
      CHECK(os::split_reduce(pool, x.size(), 0.0, std::plus{}, [&](int device, os::range r) {
              return pragma_sum(x.data(), device, r);
            }) == expected);
}

TEST_CASE("partials combine in index order, and a device has one callback at a time") {
  using chain = std::vector<os::range>;
  for (os::pool& pool : pools()) {
    std::array<std::atomic<int>, 16> running{};
    std::atomic<bool> clash = false;
    const chain ranges = os::split_reduce(
        pool, os::range{-50, 100000}, chain{},
        [](chain a, const chain& b) {
          a.insert(a.end(), b.begin(), b.end());
          return a;
        },
        [&](int device, os::range r) {
          if (++running.at(static_cast<std::size_t>(device)) != 1) clash = true;
          sched_yield();
          --running.at(static_cast<std::size_t>(device));
          return chain{r};
        });
    os::index next = -50;
    for (const os::range r : ranges) CHECK(std::exchange(next, r.end) == r.begin);
    CHECK(next == 100000);
    CHECK(!clash);
  }
}

TEST_CASE("with fixed weights each lane gets one range, the same on every call") {
  os::pool pool(devices("A=3,host@2=1"));
  for (int call = 0; call < 3; ++call) {
    std::mutex mutex;
    std::vector<os::range> ranges;
    int host_threads = 0;
    os::split(pool, 4096, os::progress([](os::index, os::index) {}), [&](int device, os::range r) {
      int threads = 0;
#pragma omp parallel reduction(+ : threads)
      ++threads;
      const std::scoped_lock lock(mutex);
      ranges.insert(r.begin == 0 ? ranges.begin() : ranges.end(), r);
      if (r.begin != 0 && device == omp_get_initial_device()) host_threads = threads;
    });
    CHECK((ranges == std::vector<os::range>{{0, 3072}, {3072, 4096}}));
    CHECK(host_threads == 2);
  }
}

TEST_CASE("a callback's exception comes out after the join, and re-entry throws") {
  for (os::pool& pool : pools()) {
    std::string caught;
    try {
      os::split(pool, 1000, [](int, os::range r) {
        if (r.contains(999)) throw std::out_of_range("mine");
      });
    } catch (const std::out_of_range& failure) {
      caught = failure.what();
    }
    CHECK(caught == "mine");
    const os::array<int> array(pool, 3);
    CHECK_REFUSED(usage_error, "re-entered", os::split(pool, 1000, [&](int, os::range r) {
                    if (r.contains(999)) static_cast<void>(array.get(0));
                  }));
    CHECK(through_templates(pool, 1L) == 9900);
  }
}
