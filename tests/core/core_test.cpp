// Tiling, the combine tree, range sets and text, against plain models.
#include <ompsplit/core/combine_tree.hpp>
#include <ompsplit/core/content.hpp>
#include <ompsplit/core/json.hpp>
#include <ompsplit/core/range_set.hpp>
#include <ompsplit/core/tiling.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <bitset>
#include <complex>
#include <random>
#include <span>

using namespace ompsplit::detail;
using ompsplit::range;
using index_t = ompsplit::index;

namespace {

std::mt19937_64 seeded(std::uint64_t seed) { return std::mt19937_64(seed); }

index_t roll(std::mt19937_64& dice, index_t low, index_t high) {
  return std::uniform_int_distribution<index_t>(low, high)(dice);
}

/// Neither associative nor commutative, so its result tells the shape of the tree.
struct shape_rule {
  using value_type = std::uint64_t;
  static constexpr bool exact = false;
  static std::uint64_t identity() { return 7; }
  static std::uint64_t combine(std::uint64_t a, std::uint64_t b) {
    return ((a ^ (a >> 29U)) * 0x9E3779B97F4A7C15) + (b * b) + 1;
  }
};

} // namespace

TEST_CASE("tiles cover every position once, and bands hold whole rows") {
  auto dice = seeded(1);
  for (int trial = 0; trial < 300; ++trial) {
    const index_t first = roll(dice, -5000, 5000) + (trial % 7 == 0 ? index_t{1} << 35 : 0);
    const index_t width = trial % 3 == 0 ? 1 : roll(dice, 1, index_t{1} << roll(dice, 1, 15));
    const space s{2, {first, first + roll(dice, 1, (400000 / width) + 1)}, {3, 3 + width}};
    const tiling cut = tiling::for_fold(s);
    const range tiles = cut.tiles_of(s.rows);
    index_t next = 0;
    bool sound = true;
    for (index_t t = tiles.begin; t < tiles.end; ++t) {
      const range positions = cut.positions({t, t + 1});
      sound =
          sound && positions.begin == next && !positions.empty() && positions.size() <= cut.tile;
      if (t % cut.per_band == 0)
        sound = sound && next == (cut.rows_of({t, t + 1}).begin - first) * width;
      next = positions.end;
    }
    CHECK(sound);
    CHECK(next == s.count());
  }
}

TEST_CASE("65,536 items make enough tiles to fill a GPU, and 100 enough for a host") {
  CHECK(tiling::for_fold({.rows = {0, 65536}}).tiles_of({0, 65536}).size() == 256);
  CHECK(tiling::for_fold({.rows = {0, 100}}).tiles_of({0, 100}).size() >= 32);
}

TEST_CASE("the tree has one shape for any division of the tiles, in any order") {
  auto dice = seeded(2);
  const shape_rule rule;
  for (int trial = 0; trial < 200; ++trial) {
    const index_t first = roll(dice, -300, 300);
    const range tiles{first, first + roll(dice, 1, 400)};
    combine_tree<shape_rule> serial;
    std::vector<index_t> order;
    for (index_t t = tiles.begin; t < tiles.end; ++t) {
      serial.push(rule, {t, 1, static_cast<std::uint64_t>(t)});
      order.push_back(t);
    }
    CHECK(serial.nodes().size() <= 18);
    std::shuffle(order.begin(), order.end(), dice);
    std::vector<combine_tree<shape_rule>> workers(3);
    for (const index_t t : order)
      workers[dice() % 3].insert(rule, {t, 1, static_cast<std::uint64_t>(t)});
    workers[1].merge(rule, workers[2].nodes());
    workers[1].merge(rule, workers[0].nodes());
    CHECK(workers[1].total(rule) == serial.total(rule));
  }
}

TEST_CASE("a range set behaves as a set of bits") {
  auto dice = seeded(3);
  range_set set;
  std::bitset<64> model;
  for (int step = 0; step < 3000; ++step) {
    const index_t begin = roll(dice, 0, 63);
    const range r{begin, roll(dice, begin, std::min<index_t>(begin + 12, 64))};
    const bool add = dice() % 2 == 0;
    if (add)
      set.insert(r);
    else
      set.erase(r);
    for (index_t i = r.begin; i < r.end; ++i) model[static_cast<std::size_t>(i)] = add;

    const index_t from = roll(dice, 0, 63);
    for (const bool in : {true, false}) {
      range run{from, from};
      while (run.begin < 64 && model[static_cast<std::size_t>(run.begin)] != in)
        run.end = ++run.begin;
      while (run.end < 64 && model[static_cast<std::size_t>(run.end)] == in) ++run.end;
      const range found = in ? set.first_in({from, 64}) : set.first_gap({from, 64});
      CHECK((found == run || (found.empty() && run.empty())));
    }
  }
}

TEST_CASE("text stays text in JSON") {
  CHECK(json_string("a\"b\\c\n") == R"("a\"b\\c\u000a")");
  CHECK(json_string("Größe ∑") == "\"Größe ∑\"");
  CHECK(json_string("\xE9\xC0\x80") == R"("\u00e9\u00c0\u0080")");
}

TEST_CASE("the contents of types are told apart") {
  struct padded {
    char tag;
    double value;
  };
  struct packed {
    double x;
    float y, z;
  };
  CHECK(content_of<std::array<std::complex<float>, 2>>() == content::floats);
  CHECK(content_of<std::array<int, 3>>() == content::integers);
  CHECK(content_of<packed>() == content::mixed);
  CHECK(content_of<padded>() == content::opaque);
  CHECK(self_contained<padded>);
  CHECK(!self_contained<std::span<int>>);
}
