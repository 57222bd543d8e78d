// Rows, halos, segments and tallies, from host ranges and from arrays.
#include "support.hpp"

#include <algorithm>
#include <array>
#include <span>

using namespace test;

TEST_CASE("rank 3: a stencil over a box, with extents that differ") {
  const auto stencil = [](os::index i, os::index j, os::index k, auto u, auto v) {
    v(i, j, k) = u(i - 1, j, k) + (2 * u(i + 1, j, k)) + u(i, j - 1, k) - u(i, j + 1, k) +
                 (u(i, j, k - 1) * u(i, j, k + 1));
  };
  std::vector<std::array<os::index, 3>> shapes{{3, 3, 3}, {4, 30, 41}, {50, 5, 7}};
  if (optimised) shapes.push_back({203, 150, 161});
  for (const auto& shape : shapes) {
    const auto [nz, ny, nx] = shape;
    const values<double> u = whole_values(nz * ny * nx);
    values<double> expected((nz + 2) * (ny + 1) * nx, 7);
    const values<double> sevens = expected;
    for (os::index i = 1; i < nz - 1; ++i)
      for (os::index j = 1; j < ny - 1; ++j)
        for (os::index k = 1; k < nx - 1; ++k)
          stencil(
              i, j, k,
              [&](auto a, auto b, auto c) { return u[(((a * shape[1]) + b) * shape[2]) + c]; },
              [&](auto a, auto b, auto c) -> double& {
                return expected[(((a * (shape[1] + 1)) + b) * shape[2]) + c];
              });
    for (os::pool& pool : pools()) {
      INFO(name(pool), nz);
      os::array<double, 3> from(pool, {nz, ny, nx});
      os::array<double, 3> to(pool, {nz + 2, ny + 1, nx});
      from.copy_from(u);
      to.copy_from(sevens);
      os::for_each(pool, os::box{{1, 1, 1}, {nz - 1, ny - 1, nx - 1}}, os::in(from).halo(1),
                   os::out(to), stencil);
      CHECK((contents(to) == expected));
      CHECK(to.get(1, 1, 1) == expected[((ny + 2) * nx) + 1]);
    }
  }
}

TEST_CASE("CSR rows: empty ones, one huge one, and offsets of any integer type") {
  const os::index rows = optimised ? 40000 : 700;
  dice random(4);
  values<int> offsets(rows + 1, 5);
  for (os::index i = 0; i < rows; ++i)
    offsets[i + 1] =
        offsets[i] +
        static_cast<int>(i == rows / 3 ? 10 * rows : random.roll(0, 3) * (i % 200 < 150 ? 1 : 0));
  const values<double> entries = whole_values(offsets[rows] + 3, 1);
  const values<double> x = whole_values(97, 2);
  values<double> expected_y(rows);
  values<double> expected_products(entries.count(), -1);
  for (os::index i = 0; i < rows; ++i)
    for (os::index k = offsets[i]; k < offsets[i + 1]; ++k)
      expected_y[i] += expected_products[k] = entries[k] * x[k % 97];

  constexpr os::index first = -20;
  const auto multiply = [](os::index i, auto start, auto a, auto products, auto vector, auto y) {
    const double* const row = &a[start[i]];
    double sum = 0;
    for (os::index k = start[i]; k < start[i + 1]; ++k)
      sum += products[k] = row[k - start[i]] * vector[k % 97];
    y[i] = sum;
  };
  const auto run = [&](os::pool& pool, const auto& start, const auto& a, auto& products, auto& y) {
    os::for_each(pool, os::range{first, first + rows}, os::in(start).halo(0, 1).from(first),
                 os::in(a).segments(start).from(first),
                 os::out(products).from(first).segments(start), os::whole(x),
                 os::out(y).from(first), multiply);
  };
  for (os::pool& pool : pools()) {
    INFO(name(pool));
    values<double> y(rows, 9);
    values<double> products(entries.count(), -1);
    os::array<double> on_y(pool, y);
    os::array<double> on_products(pool, products);
    run(pool, offsets, entries, products, y);
    run(pool, os::array<int>(pool, offsets), os::array<double>(pool, entries), on_products, on_y);
    CHECK((y == expected_y && products == expected_products));
    CHECK((contents(on_y) == expected_y && contents(on_products) == expected_products));
  }
}

TEST_CASE("segments compose with rows and halos") {
  const std::array<std::uint16_t, 6> offsets{0, 2, 2, 3, 7, 8};
  const values<double> blocks = whole_values(24);
  double expected = 0;
  for (std::size_t i = 1; i < 5; ++i)
    for (os::index k = offsets[i - 1], end = offsets[i + 1]; k < end; ++k)
      expected += blocks[(3 * k) + 2];
  const auto body = [](os::index i, auto start, auto b) {
    double sum = 0;
    for (os::index k = start[i - 1], end = start[i + 1]; k < end; ++k) sum += b(k, 2);
    return sum;
  };
  for (os::pool& pool : pools())
    CHECK(os::sum(pool, os::range{1, 5}, os::in(offsets).halo(1),
                  os::in(blocks).rows(3).segments(offsets).halo(1, 0), body) == expected);
}

TEST_CASE("tallies add into few bins and many, evenly and skewed") {
  const os::index n = optimised ? 2000003 : 5003;
  for (const os::index bins : {1, 7, 256, 2048, 5000, 300000})
    for (const bool skewed : {false, true}) {
      const auto bin_of = [bins, skewed](os::index i) {
        return static_cast<os::index>(mix(i) >> (skewed && i % 8 != 0 ? 62U : 1U)) % bins;
      };
      values<int> expected_counts(bins, 5);
      values<double> expected_grid(bins * 3);
      for (os::index i = 0; i < n; ++i) {
        ++expected_counts[bin_of(i)];
        expected_grid[(bin_of(i) * 3) + (i % 3)] += 0.5;
      }
      for (os::pool& pool : pools()) {
        INFO(name(pool), bins, " ", skewed);
        values<int> counts(bins, 5);
        os::array<double, 2> grid(pool, {bins, 3});
        const os::index total = os::sum(pool, n, os::accumulate(counts), os::accumulate(grid),
                                        [bin_of](os::index i, auto c, auto g) {
                                          c.add(bin_of(i), 1);
                                          g.add(bin_of(i), i % 3, 0.5);
                                          return true;
                                        });
        CHECK(total == n);
        CHECK((counts == expected_counts && contents(grid) == expected_grid));
      }
    }
}

TEST_CASE("a bin out of range throws from any index, and leaves the bins alone") {
  for (os::pool& pool : pools()) {
    values<std::uint16_t> bins(10, 1);
    const auto count = [&](os::index wild) {
      os::for_each(pool, 5000, os::accumulate(bins),
                   [wild](os::index i, auto b) { b.add(i == 1234 ? wild : i % 10, 1); });
    };
    CHECK_REFUSED(access_error,
                  "bin 10 of data argument 1 (accumulate), whose bins run from 0 to 10", count(10));
    CHECK_REFUSED(access_error, "bin -4000000000", count(-4000000000));
    CHECK((bins == values<std::uint16_t>(10, 1)));
    count(4);
    CHECK((bins == values<std::uint16_t>(10, 501)));
  }
}

TEST_CASE("only stale rows move") {
  if (!has_device()) return;
  os::pool pool(devices("A=1,A=1"));
  os::array<double, 2> u(pool, {64, 100});
  os::array<double, 2> v(pool, {64, 100});
  const auto moved = [&] {
    const os::report last = pool.last_report();
    return last.lanes[0].bytes_moved + last.lanes[1].bytes_moved;
  };
  const auto step = [&](os::box<2> part) {
    os::for_each(
        pool, part, os::in(u).halo(1), os::out(v),
        [](os::index i, os::index j, auto a, auto b) { b(i, j) = a(i - 1, j) + a(i + 1, j) + 1; });
  };
  for (int n = 0; n < 4; ++n) {
    swap(u, v);
    step({{1, 1}, {63, 99}});
  }
  CHECK(moved() == sizeof(double) * 2 * 100); // one row each way
  CHECK(v.get(32, 50) == 15);
  step({{1, 1}, {63, 99}});
  CHECK(moved() == 0);
  step({{62, 0}, {63, 100}}); // a thin box runs where its rows are
  CHECK(moved() == 0);
  CHECK(pool.last_report().lanes[1].share == 1);
}

TEST_CASE("arrays start as zeros, move, and outlive their pool") {
  static os::array<int> survivor = [] {
    const os::pool pool(devices("A=1,host=1"));
    os::array<int> made(pool, 1000U);
    os::for_each(pool, 900, os::inout(made),
                 [](os::index i, auto m) { m[i] += static_cast<int>(i); });
    return made;
  }();
  CHECK((survivor.get(1) == 1 && survivor.get(899) == 899 && survivor.get(900) == 0));
  std::array<int, 2> two{};
  survivor.copy_to(two, os::range{499, 501});
  CHECK(two[1] == 500);

  os::array<int> other(pools()[2], 0);
  CHECK(contents(other).empty());
  const os::array<int> taken = std::move(other);
  CHECK_REFUSED(usage_error, "moved from", other.get(0)); // NOLINT(bugprone-use-after-move)
}
