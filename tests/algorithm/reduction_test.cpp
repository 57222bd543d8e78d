// Reductions against serial loops, and the same bits on every pool.
#include "documented_sum.hpp"
#include "support.hpp"

#include <array>
#include <cmath>
#include <complex>
#include <functional>
#include <limits>

using namespace test;

namespace {

std::vector<os::range> awkward_ranges() {
  constexpr os::index far = os::index{1} << 33;
  std::vector<os::range> ranges{
      {0, 0},           {7, 7},    {0, 1},    {-1, 1},       {5, 8},
      {-70, -3},        {0, 255},  {1, 1025}, {-4099, 4100}, {far - 500, far + 501},
      {-far, 33 - far}, {3, 40003}};
  if (optimised)
    ranges.insert(ranges.end(), {{-77, 1 << 20}, {3, 1000003}, {far + 1, far + 9000001}});
  return ranges;
}

/// Has no default constructor, and padding.
struct bounds {
  bounds(float low_, double high_, std::int16_t seen_) : low(low_), high(high_), seen(seen_) {}
  float low;
  double high;
  std::int16_t seen;
};

/// Hosts return it in registers, and NVIDIA GPUs in memory.
[[gnu::noinline]] std::array<double, 2> rough_pair(os::index i) {
  if (i % 2 == 0) return {rough(i), 2 * rough(i)};
  return {rough(i), rough(i) + rough(i)};
}

} // namespace

TEST_CASE("a sum has the documented bits on every pool, from no data, host data and arrays") {
  const auto read = [](os::index i, auto x) { return x[i]; };
  for (const os::range r : awkward_ranges()) {
    values<double> x(r.size());
    for (os::index i = r.begin; i < r.end; ++i) x[i - r.begin] = rough(i);
    const double expected = documented_sum(r);
    for (os::pool& pool : pools()) {
      INFO(name(pool), r.begin, " to ", r.end);
      const os::array<double> resident(pool, x);
      CHECK(same_bits(os::sum(pool, r, [](os::index i) { return rough(i); }), expected));
      CHECK(same_bits(os::sum(pool, r, os::in(x).from(r.begin), read), expected));
      CHECK(same_bits(os::sum(pool, r, os::in(resident).from(r.begin), read), expected));
    }
  }
}

TEST_CASE("seeded ranges, weights and thread counts give the same bits") {
  dice random(1);
  const auto body = [](os::index i) { return static_cast<float>(rough(i)) * 3.0F + 0.1F; };
  for (int trial = 0; trial < 12; ++trial) {
    const os::index begin = random.roll(-100000, 100000);
    const os::range r{begin,
                      begin + random.roll(1, os::index{1} << random.roll(2, optimised ? 21 : 14))};
    const std::string pattern =
        "A=" + std::to_string(random.roll(0, 9)) + ",host@" + std::to_string(random.roll(1, 5)) +
        "=" + std::to_string(random.roll(0, 9)) + ",B=" + std::to_string(random.roll(1, 9));
    INFO(pattern, " ", r.begin, " to ", r.end);
    os::pool pool(devices(pattern));
    const float got = os::sum(pool, r, body);
    CHECK(same_bits(got, os::sum(pools()[0], r, body)));
    double exact = 0;
    double size = 0;
    for (os::index i = r.begin; i < r.end; ++i) {
      exact += body(i);
      size += std::abs(body(i));
    }
    CHECK(std::abs(got - exact) <= 1e-6 * size);
  }
}

TEST_CASE("results of 1 to 512 bytes") {
  const os::range r{-3, optimised ? 70001 : 3001};
  const auto wide = [](os::index i) {
    std::array<double, 64> v{};
    for (std::size_t k = 0; k < v.size(); ++k) v[k] = rough(i) * static_cast<double>(k);
    return v;
  };
  const auto complex = [](os::index i) {
    const auto [real, imaginary] = rough_pair(i);
    return std::complex<double>(real, imaginary);
  };
  const auto merge = [](bounds a, bounds b) {
    return bounds(a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high,
                  static_cast<std::int16_t>(a.seen ^ b.seen));
  };
  const auto one = [](os::index i) {
    return bounds(static_cast<float>(rough(i)), rough(i), static_cast<std::int16_t>(mix(i)));
  };
  const bounds none(1e30F, -1e300, 0);
  bounds all = none;
  std::uint64_t bytes = 0;
  os::index odd = 0;
  for (os::index i = r.begin; i < r.end; ++i) {
    all = merge(all, one(i));
    bytes += mix(i) & 255U;
    odd += (mix(i) & 1U) != 0 ? 1 : 0;
  }
  const double plain = documented_sum(r);
  const auto wide_on_host = os::sum(pools()[0], r, wide);
  CHECK(wide_on_host[32] == 32 * plain);

  for (os::pool& pool : pools()) {
    INFO(name(pool));
    const auto byte = [](os::index i) { return static_cast<std::uint8_t>(mix(i)); };
    CHECK(os::sum(pool, r, byte) == bytes);
    CHECK(os::reduce(pool, r, std::uint8_t{0}, std::plus{}, byte) == bytes % 256);
    CHECK_REFUSED(usage_error, "identity", os::reduce(pool, r, std::uint8_t{5}, std::plus{}, byte));
    CHECK(os::sum(pool, r, [](os::index i) { return (mix(i) & 1U) != 0; }) == odd);
    CHECK((os::sum(pool, r, complex) == std::complex<double>(plain, 2 * plain)));
    CHECK(same_bits(os::sum(pool, r, wide), wide_on_host));
    const bounds got = os::reduce(pool, r, none, merge, one);
    CHECK((got.low == all.low && got.high == all.high && got.seen == all.seen));
    CHECK(os::reduce(pool, 0, none, merge, one).high == none.high);
  }
}

TEST_CASE("sums of narrow integers do not overflow") {
  const os::index n = optimised ? 3000001 : 3001;
  const auto read = [](os::index i, auto x) { return x[i]; };
  for (os::pool& pool : pools()) {
    INFO(name(pool));
    for (const int value : {std::numeric_limits<int>::min(), std::numeric_limits<int>::max(), -1})
      CHECK(os::sum(pool, n, os::in(values<int>(n, value)), read) == value * n);
    CHECK(os::sum(pool, n, [](os::index) { return ~0U; }) == static_cast<std::uint64_t>(n) * ~0U);
  }
}

TEST_CASE("the largest result, over a box" * doctest::skip(!optimised)) {
  const os::box<2> b{{-3, 5}, {700, 1600}};
  const auto one = [](os::index i, os::index j) { return rough((i * 1009) + j); };
  const auto many = [one](os::index i, os::index j) {
    std::array<double, os::detail::largest_result / sizeof(double)> v{};
    v.back() = one(i, j);
    return v;
  };
  const os::pool pool(devices("A=3,host=1"));
  CHECK(same_bits(os::sum(pool, b, many).back(), os::sum(pools()[0], b, one)));
}

TEST_CASE("a reduction may write, and takes the standard function objects") {
  for (os::pool& pool : pools()) {
    values<unsigned> flags(3000);
    const unsigned any =
        os::reduce(pool, flags.size(), 0U, std::bit_or{}, os::out(flags), [](os::index i, auto f) {
          return f[i] = i % 1000 == 999 ? 2U << (i / 1000) : 0;
        });
    CHECK(any == 14);
    CHECK(flags[1999] == 4);
  }
}

TEST_CASE("counts past 2^32" * doctest::skip(!optimised)) {
  constexpr os::index n = (os::index{1} << 32) + 12345;
  os::pool pool(devices("A=9,host=1"));
  const auto got = os::sum(pool, static_cast<std::uint64_t>(n),
                           [](os::index i) { return static_cast<std::uint64_t>(i); });
  CHECK(got == static_cast<std::uint64_t>(n) * static_cast<std::uint64_t>((n - 1) / 2));
  CHECK(pool.last_report().items == n);
}

TEST_CASE("indices at the ends of 32 bits" * doctest::skip(!optimised)) {
  constexpr os::index n = 1 << 21;
  constexpr os::index edge = os::index{1} << 31;
  const os::pool pool(devices("A"));
  for (const os::index begin : {-edge - 1, 256 - edge, edge - n - 257, edge - n, edge - n + 1})
    CHECK(os::sum(pool, os::range{begin, begin + n}, [](os::index i) { return i; }) ==
          (n * begin) + (n * (n - 1) / 2));
}

TEST_CASE("extremes: a NaN wins, ties go to the lowest index, and an empty range is at -1") {
  const double inf = std::numeric_limits<double>::infinity();
  const auto read = [](os::index i, auto x) { return x[i]; };
  const os::range r{-2500, 2500};
  for (os::pool& pool : pools()) {
    INFO(name(pool));
    values<double> x = whole_values(r.size());
    const auto data = os::in(x).from(r.begin);
    const auto at = [&](auto place) { return r.begin + (place - x.begin()); };
    CHECK((os::min_loc(pool, r, data, read) ==
           os::located<double>{-99, at(std::min_element(x.begin(), x.end()))}));
    CHECK((os::max_loc(pool, r, data, read) ==
           os::located<double>{99, at(std::max_element(x.begin(), x.end()))}));
    CHECK((os::min_loc(pool, 0, data, read) == os::located<double>{inf, -1}));
    CHECK(os::max(pool, os::range{4, 4}, data, read) == -inf);

    x[4321] = x[1234] = std::nan("");
    CHECK(os::min_loc(pool, r, data, read).at == r.begin + 1234);
    CHECK(os::max_loc(pool, r, data, read).at == r.begin + 1234);
    CHECK(std::isnan(os::min(pool, r, data, read)));
    x[7] = inf;
    x[4000] = -inf;
    x[1234] = x[4321] = 0;
    CHECK(same_bits(os::sum(pool, r, data, read), std::numeric_limits<double>::quiet_NaN()));

    for (const double first : {0.0, -0.0, inf}) {
      x.assign(x.size(), first == inf ? inf : -first);
      x[0] = first;
      CHECK(same_bits(os::min(pool, r, data, read), first));
      CHECK(os::min_loc(pool, r, data, read).at == r.begin);
    }
    const auto small = [](os::index i) {
      return static_cast<short>(-5 - ((i - 9) * (i - 9) % 1000));
    };
    CHECK(os::max(pool, r, small) == -5);
    CHECK(os::min(pool, 12, small) == -86);
  }
}

TEST_CASE("extremes among millions" * doctest::skip(!optimised)) {
  const os::range r{-1500, 9000001};
  values<double> x(r.size());
  os::pool pool(devices("A"));
  for (const os::index at : {r.begin, os::index{-1}, os::index{5000123}, r.end - 1}) {
    x[at - r.begin] = -1;
    const os::array<double> resident(pool, x);
    CHECK((os::min_loc(pool, r, os::in(resident).from(r.begin),
                       [](os::index i, auto v) { return v[i]; }) == os::located<double>{-1, at}));
    x[at - r.begin] = 0;
  }
}

TEST_CASE("reductions over boxes") {
  const auto value = [](os::index i, os::index j, os::index k) {
    return rough((i * 1000003) + (j * 1009) + k);
  };
  std::vector<os::box<3>> boxes{{{0, 0, 0}, {5, 0, 3}},
                                {{-3, 2, -1}, {4, 9, 12}},
                                {{5, 0, 0}, {7, 3, 1500}},
                                {{1, 4, 4}, {3001, 5, 7}}};
  if (optimised)
    boxes.insert(boxes.end(), {{{-9, 1, 1}, {160, 171, 190}}, {{1, 0, 0}, {300000, 5, 3}}});
  for (const os::box<3>& b : boxes) {
    long double exact = 0;
    long double size = 0;
    os::located<double, std::array<os::index, 3>> peak{-std::numeric_limits<double>::infinity(),
                                                       {-1, -1, -1}};
    for (os::index i = b.begin[0]; i < b.end[0]; ++i)
      for (os::index j = b.begin[1]; j < b.end[1]; ++j)
        for (os::index k = b.begin[2]; k < b.end[2]; ++k) {
          exact += value(i, j, k);
          size += std::abs(value(i, j, k));
          if (value(i, j, k) > peak.value) peak = {value(i, j, k), {i, j, k}};
        }
    const double on_host = os::sum(pools()[0], b, value);
    CHECK(std::abs(on_host - exact) <= 1e-15L * size);
    for (os::pool& pool : pools()) {
      INFO(name(pool), b.end[0]);
      CHECK(same_bits(os::sum(pool, b, value), on_host));
      CHECK((os::max_loc(pool, b, value) == peak));
    }
  }
}
