// Bad declarations and bodies that break them get an error that names the cause, and lose nothing.
#include "support.hpp"

#include <array>
#include <climits>
#include <span>

using namespace test;

namespace {

/// y[i + write] = x[i + read], so that one kernel makes many mistakes.
struct shift {
  os::index read = 0;
  os::index write = 0;
  os::index only_at = -1; ///< if not -1, all other indices are right

  void operator()(os::index i, os::view<const double> x, os::view<double> y) const {
    const os::index wrong = only_at == -1 || only_at == i ? 1 : 0;
    y[i + (write * wrong)] = x[i + (read * wrong)];
  }
};

const auto copy_grid = [](os::index i, os::index j, auto u, auto v) { v(i, j) = u(i, j + 1); };

} // namespace

TEST_CASE("bad indices and data throw before any work") {
  os::pool pool(devices("A=1,host=1"));
  const values<double> x = whole_values(100);
  values<double> y(100, 7);
  const auto run = [&](auto indices, const auto& from, const auto& to) {
    os::for_each(pool, indices, from, to, shift{});
  };
  const auto plain = [&](auto indices) { run(indices, os::in(x), os::out(y)); };

  CHECK_REFUSED(usage_error, "reversed", plain(os::range{5, 2}));
  CHECK_REFUSED(usage_error, "reversed", plain(-1));
  CHECK_REFUSED(usage_error, "too large", plain(std::size_t{0} - 1));
  CHECK_REFUSED(usage_error, "too large", plain(os::range{LLONG_MIN, LLONG_MAX}));
  CHECK_REFUSED(usage_error,
                "data argument 1 (in) is too short: it covers the indices from 0 to 100, and the "
                "call runs from 0 to 101",
                plain(101));
  CHECK_REFUSED(usage_error, "from(first)", plain(os::range{-1, 5}));
  CHECK_REFUSED(usage_error, "data argument 2 (out) is too short",
                run(100, os::in(x), os::out(std::span(y).first(99))));
  CHECK_REFUSED(usage_error, "overlaps data argument 1",
                run(50, os::in(std::span(y).first(51)), os::out(std::span(y).last(50))));
  CHECK_REFUSED(usage_error, "negative halo", run(5, os::in(x).halo(-1), os::out(y)));
  CHECK_REFUSED(usage_error, "too large", run(5, os::in(x).from(LLONG_MIN), os::out(y)));
  CHECK_REFUSED(usage_error, "longer than the data",
                run(5, os::in(x).halo(101).periodic(), os::out(y)));

  os::array<double> mine(pool, 100);
  const os::array<double> foreign(pools()[0], 100);
  CHECK_REFUSED(usage_error, "overlaps", run(100, os::in(mine), os::out(mine)));
  CHECK_REFUSED(usage_error, "another pool", run(100, os::in(foreign), os::out(mine)));

  const auto segments = [&](const values<int>& offsets) {
    run(3, os::in(x).segments(offsets), os::out(y));
  };
  values<int> offsets(4);
  offsets[1] = 9;
  CHECK_REFUSED(usage_error, "offsets[1] is 9 and the next is 0", segments(offsets));
  offsets[2] = offsets[3] = 101;
  CHECK_REFUSED(usage_error, "has 100 entries, but its offsets run from 0 to 101",
                segments(offsets));
  CHECK_REFUSED(usage_error, "n + 1 offsets", segments(values<int>(3)));
  // Three threads each check a third of a long table.
  const os::pool three("host@3");
  values<double> long_y(60000);
  for (const os::index at : {0, 19999, 20000, 40000, 59998}) {
    offsets = values<int>(60000);
    offsets[at] = 1;
    CHECK_REFUSED(
        usage_error, "offsets[" + std::to_string(at) + "] is 1",
        os::for_each(three, 59999, os::in(x).segments(offsets), os::out(long_y), shift{}));
  }
  CHECK((y == values<double>(100, 7)));

  run(50, os::in(std::span(y).first(50)).halo(SIZE_MAX),
      os::out(std::span(y).last(50))); // these only touch
  run(0, os::in(values<double>()), os::out(y));
}

TEST_CASE("bad boxes and copies") {
  os::pool pool(devices("A=1,host=1"));
  os::array<int, 2> u(pool, {6, 8});
  os::array<int, 2> v(pool, {6, 8});
  values<int> flat(48);
  const auto run = [&](os::box<2> part, const auto& from) {
    os::for_each(pool, part, from, os::out(v), copy_grid);
  };
  CHECK_REFUSED(usage_error, "from (0, 0) to (6, 8), and the call runs from (0, 0) to (6, 9)",
                run({{0, 0}, {6, 9}}, os::in(u)));
  CHECK_REFUSED(usage_error, "too large", run({{0, 0}, {1LL << 40, 1LL << 40}}, os::in(u)));
  CHECK_REFUSED(usage_error, "rows(w) with w from 1", run({{0, 0}, {6, 7}}, os::in(flat).rows(0)));
  CHECK_REFUSED(access_error, "index (0, 7) touches element (0, 8), which is outside the row",
                run({{0, 0}, {6, 8}}, os::in(u)));
  CHECK_REFUSED(usage_error, "hold 6 elements, but the host range has 48",
                u.copy_from(flat, {{0, 0}, {2, 3}}));
  CHECK_REFUSED(usage_error, "outside the array", u.copy_to(flat, {{1, 0}, {7, 8}}));
  CHECK_REFUSED(usage_error, "outside the array", u.get(0, 8));
  CHECK_REFUSED(usage_error, "negative extent", os::array<int, 2>(pool, {-1, 4}));
  CHECK_REFUSED(memory_error, "too large", os::array<double>(pool, 1LL << 61));
}

TEST_CASE("the first call checks a sample of accesses, even on one device") {
  for (const char* pattern : {"host@1", "A"}) {
    os::pool pool(devices(pattern));
    const values<double> x = whole_values(1000);
    values<double> y(1000, 7);
    const os::array<double> on_x(pool, x);
    const os::range inner{2, 998};
    CHECK_REFUSED(access_error,
                  "in data argument 1 (in), index 2 touches element 0, which is outside its "
                  "declared rows; declare .halo(2)",
                  os::for_each(pool, inner, os::in(x).halo(1), os::out(y), shift{-2}));
    CHECK_REFUSED(access_error, ".halo(1)",
                  os::for_each(pool, inner, os::in(on_x), os::out(y), shift{1}));
    CHECK_REFUSED(access_error, "index 999 touches element 1000, which is outside the data",
                  os::for_each(pool, 1000, os::in(x).halo(1), os::out(y), shift{1}));
    CHECK_REFUSED(access_error, "another index's row",
                  os::for_each(pool, inner, os::in(x), os::out(y), shift{0, 1}));
    CHECK_REFUSED(access_error, "writes to a row of the halo",
                  os::for_each(pool, inner, os::in(x), os::inout(y).halo(1), shift{0, 1}));
    CHECK_REFUSED(access_error, "uses the old value",
                  os::for_each(pool, 1000, os::out(y), [](os::index i, auto v) { v[i] += 1; }));
    CHECK_REFUSED(access_error, "unwritten",
                  os::for_each(pool, 1000, os::out(y), [](os::index i, auto v) {
                    if (i > 0) v[i] = 1;
                  }));
    const auto smooth = [&](os::index colours) {
      os::for_each(pool, inner, os::inout(y).halo(1), [colours](os::index i, auto v) {
        if (i % colours == 0) v[i] = v[i - 1] + v[i + 1];
      });
    };
    CHECK_REFUSED(access_error, "writes in the same call", smooth(1));
    CHECK((y == values<double>(1000, 7)));
    smooth(2); // red-black order reads only what the call does not write
    CHECK((y[500] == 14 && y[501] == 7));
  }
}

TEST_CASE("races between indices are refused, even on a grid of zeros") {
  const os::pool pool("host@1");
  values<double> grid(1200);
  values<double> sums(40);
  const os::box inner{{1, 1}, {39, 29}};
  const auto run = [&](int mistake) {
    os::for_each(pool, inner, os::inout(grid).rows(30).halo(1), os::inout(sums),
                 [mistake](os::index i, os::index j, auto u, auto y) {
                   double* const row = &u(i, 1); // an address alone is no access
                   row[j - 1] = mistake == 1 ? u(i - 1, j) / 2 : 0;
                   if (mistake == 2) u(i, j) = u(i, j - 1) / 2;
                   if (mistake == 3 || j == 1) y[i] += 1;
                   if (mistake == 4) *y.data() = 0;
                 });
  };
  for (const int mistake : {1, 2, 3})
    CHECK_REFUSED(access_error, "writes in the same call", run(mistake));
  CHECK_REFUSED(access_error, "need whole(...)", run(4));
  run(0);
  CHECK(sums[5] == 1);
}

TEST_CASE("out neither reads old values into a result, nor loses a member that is not written") {
  struct padded {
    double x;
    int id;
  };
  for (const os::pool& pool : pools()) {
    values<double> y(1000);
    CHECK_REFUSED(access_error, "uses the old value",
                  os::sum(pool, 1000, os::out(y), [](os::index i, auto v) {
                    const double old = v[i];
                    v[i] = 1;
                    return old;
                  }));
    values<padded> cells(1000, {0, 7});
    const values<double> x = whole_values(1000);
    os::for_each(pool, 1000, os::out(cells), os::in(x).halo(1).periodic(),
                 [](os::index i, auto c, os::view<const double> v) { c[i].x = v[(i + 1) % 1000]; });
    CHECK((cells[3].id == 7 && cells[3].x == x[4] && cells[999].x == x[0]));
  }
}

TEST_CASE("OMPSPLIT_CHECK=all checks every access of every call") {
  const variable all("OMPSPLIT_CHECK", " All ");
  os::pool pool(devices("A=1,host=1"));
  const values<double> x = whole_values(1000);
  os::array<double> y(pool, 1000);
  os::for_each(pool, 1000, os::in(x), os::out(y), shift{});
  CHECK_REFUSED(access_error, "index 321 touches element 324",
                os::for_each(pool, 1000, os::in(x), os::out(y), shift{3, 0, 321}));
  CHECK((contents(y) == x));
}
