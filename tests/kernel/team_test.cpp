// Runs the code that only GPU images contain, on the host: each thread of a team is a fibre. This
// tests its arithmetic and its barriers, but not a GPU's compiler or memory order.
#define OMPSPLIT_GPU_IMAGE
#include <ompsplit/kernel/launch.hpp>

#include <ucontext.h>

#include <array>
#include <functional>
#include <vector>

namespace {

struct emulated_grid {
  static constexpr int threads = 256;
  int team = 0;
  int teams = 0;
  int thread = 0;
  int running = 0;
  std::function<void()> kernel;
  ucontext_t scheduler{};
  std::array<ucontext_t, threads> fibres{};
  std::array<bool, threads> done{};
  std::vector<std::array<char, 65536>> stacks{threads};

  /// Each pass runs every thread to its next barrier. The order alternates, to expose a missing
  /// one.
  void run_team(void (*entry)()) {
    for (std::size_t n = 0; n < threads; ++n) {
      getcontext(&fibres[n]);
      fibres[n].uc_stack = {.ss_sp = stacks[n].data(), .ss_flags = 0, .ss_size = stacks[n].size()};
      fibres[n].uc_link = &scheduler;
      makecontext(&fibres[n], entry, 0);
    }
    done = {};
    running = threads;
    for (int pass = team; running != 0; ++pass)
      for (int n = 0; n < threads; ++n) {
        thread = pass % 2 == 0 ? n : threads - 1 - n;
        if (!done[self()]) swapcontext(&scheduler, &fibres[self()]);
      }
  }
  [[nodiscard]] std::size_t self() const { return static_cast<std::size_t>(thread); }
} gpu;

} // namespace

extern "C" {
// Not inlined, because they are declared constant: for each fibre, they are.
[[gnu::noinline, clang::optnone]] int ompx_thread_id(int /*dimension*/) { return gpu.thread; }
[[gnu::noinline, clang::optnone]] int ompx_block_id(int /*dimension*/) { return gpu.team; }
[[gnu::noinline, clang::optnone]] int ompx_grid_dim(int /*dimension*/) { return gpu.teams; }
void ompx_sync_block_acq_rel() { swapcontext(&gpu.fibres[gpu.self()], &gpu.scheduler); }
}

namespace ompsplit::detail {
/// More constrained than the library's own, so jobs call this one. Teams run last to first.
template <launchable K>
  requires std::is_class_v<K>
void launch(grid on, const K& kernel) {
  gpu.kernel = [&] { kernel.run_on_device(); };
  gpu.teams = on.teams;
  for (gpu.team = on.teams - 1; gpu.team >= 0; --gpu.team)
    gpu.run_team([] {
      gpu.kernel();
      gpu.done[gpu.self()] = true;
      --gpu.running;
    });
}
} // namespace ompsplit::detail

#include "documented_sum.hpp"
#include "support.hpp"

using namespace test;
using namespace os::detail;

namespace {

/// Runs a job as a GPU of one compute unit would, in launches that are cut at `row`.
void run(job& code, const space& indices, os::index row, int most_teams, const binding* where) {
  const tiling cut = code.result_size != 0 ? tiling::for_fold(indices) : tiling::for_loop(indices);
  const os::range all = cut.tiles_of(indices.rows);
  const os::index middle = within(floor_div(row, cut.band) * cut.per_band, all.begin, all.end);
  std::array<buffer, 3> memory;
  for (buffer& block : memory)
    CHECK(block.reserve(static_cast<std::size_t>(all.size() + 1) * (code.result_size + 4)));
  code.expect(1);
  for (const os::range tiles : {os::range{middle, all.end}, os::range{all.begin, middle}}) {
    if (tiles.empty()) continue;
    code.run_on_device({0,
                        lane_count,
                        most_teams,
                        1,
                        {memory[0].address(), memory[1].address(), memory[2].address()}},
                       cut, tiles, where);
    code.collect(0, cut, tiles, memory[0].data());
  }
}

template <class T>
binding bound(T* data, os::index origin, os::index size, os::index columns = 1,
              os::index layers = 1) {
  return {reinterpret_cast<std::uintptr_t>(data), origin, size, columns, layers};
}

} // namespace

TEST_CASE("a team folds in the documented order, whatever the size of the result") {
  for (const os::range r : {os::range{-3, 6}, {5, 1500}, {-70001, 1}, {77, (1 << 22) + 5000}}) {
    const auto plain = [](os::index i) { return rough(i); };
    const sum_rule<double> rule;
    auto code = make_job<1>(plain, rule, slot_list<>{});
    run(code, {.rows = r}, 1000, r.size() > 100000 ? 1 << 20 : 7, nullptr);
    CHECK(same_bits(code.tree().total(rule), documented_sum(r)));
    if (r.size() > 100000) continue;

    using wide = std::array<double, 64>;
    const auto many = [](os::index i) { return wide{0, 0, 0, rough(i)}; };
    const sum_rule<wide> wide_rule;
    auto wide_code = make_job<1>(many, wide_rule, slot_list<>{});
    wide_code.always_group = true;
    run(wide_code, {.rows = r}, 1000, 5, nullptr);
    CHECK(same_bits(wide_code.tree().total(wide_rule)[3], documented_sum(r)));
  }
}

TEST_CASE("spans of tiles keep that order, whether the device or the host combines them") {
  using slots = slot_list<slot<double, 1, access::in, layout::rows>>;
  const auto read = [](os::index i, auto x) { return x[i]; };
  const sum_rule<double> rule;
  // Tiles of one, two and four items a lane.
  for (const os::range r : {os::range{-300, 500000}, {3, 1000003}, {0, 1 << 20}}) {
    values<double> x(r.size());
    for (os::index i = r.begin; i < r.end; ++i) x[i - r.begin] = rough(i);
    const binding where = bound(x.data(), r.begin, x.count());
    for (const bool grouped : {false, true}) {
      auto code = make_job<1>(read, rule, slots{});
      code.always_group = grouped;
      run(code, {.rows = r}, 1000, 100, &where);
      CHECK(same_bits(code.tree().total(rule), documented_sum(r)));
    }
  }
}

TEST_CASE("a team folds several tiles at once where the order does not matter") {
  const os::range r{-1500, (1 << 22) + 70000};
  const auto body = [](os::index i) { return mix(i); };
  const sum_rule<std::uint64_t> rule;
  auto code = make_job<1>(body, rule, slot_list<>{});
  code.always_group = true;
  run(code, {.rows = r}, r.begin, 1 << 20, nullptr);
  std::uint64_t expected = 0;
  for (os::index i = r.begin; i < r.end; ++i) expected += mix(i);
  CHECK(code.tree().total(rule) == expected);
}

TEST_CASE("teams visit each index of a box once, in loops and in folds") {
  dice random(7);
  const auto stencil = [](os::index i, os::index j, os::index k, auto u, auto v) {
    return v(i, j, k) +=
           u(i - 1, j, k) + (2 * u(i + 1, j, k)) + u[(((i * u.extent(1)) + j) * u.extent(2)) + k];
  };
  using slots = slot_list<slot<double, 3, access::in, layout::halo>,
                          slot<double, 3, access::inout, layout::rows>>;
  for (int trial = 0; trial < 24; ++trial) {
    const os::index ny = random.roll(1, trial % 2 == 0 ? 3 : 20);
    const os::index nx = random.roll(1, trial % 3 == 0 ? 300 : 20);
    const os::index nz = random.roll(3, (40000 / (ny * nx)) + 3);
    const os::index first = random.roll(-50, 50);
    const space indices{
        3, {first + 1, first + nz - 1}, {random.roll(0, ny - 1), ny}, {random.roll(0, nx / 4), nx}};
    const values<double> u = whole_values(nz * ny * nx);
    values<double> expected(u.count());
    double total = 0;
    for (os::index n = 0; n < indices.count(); ++n) {
      const point p = indices.at(n);
      const os::index at = ((((p.i - first) * ny) + p.j) * nx) + p.k;
      total += expected[at] = u[at - (ny * nx)] + (2 * u[at + (ny * nx)]) + u[at];
    }
    const no_result none;
    const sum_rule<double> rule;
    auto loop = make_job<3>(stencil, none, slots{});
    auto fold = make_job<3>(stencil, rule, slots{});
    for (job* code : {static_cast<job*>(&loop), static_cast<job*>(&fold)}) {
      values<double> v(u.count());
      const std::array where{bound(u.data(), first * ny * nx, u.count(), ny, nx),
                             bound(v.data(), first * ny * nx, v.count(), ny, nx)};
      run(*code, indices, first + 2, 3, where.data());
      CHECK_MESSAGE((v == expected), "trial ", trial);
    }
    CHECK(fold.tree().total(rule) == total);
  }
}

TEST_CASE("a team's cache loses no tally") {
  for (const os::index bins : {1, 100, 4096, 4097, 100000}) {
    const os::range r{-33, 50000};
    const auto bin_of = [bins](os::index i) {
      return static_cast<os::index>(mix(i) >> (i % 2 == 0 ? 61U : 1U)) % bins;
    };
    const auto count = [bin_of](os::index i, auto tally) { tally.add(bin_of(i), 3); };
    constexpr os::index header = 64;
    values<int> expected(header + bins);
    for (os::index i = r.begin; i < r.end; ++i) expected[header + bin_of(i)] += 3;
    values<int> got(header + bins);
    const binding where = bound(&got[header], 0, bins);
    const no_result none;
    auto code =
        make_job<1>(count, none, slot_list<slot<int, 1, access::accumulate, layout::rows>>{});
    run(code, {.rows = r}, 999, 100, &where);
    CHECK((got == expected));
  }
}
