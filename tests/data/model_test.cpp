// Seeded sequences of calls, copies, swaps and moves of the cuts, compared with a serial model.
#include "support.hpp"

#include <array>

using namespace test;

namespace {

using cell = std::uint64_t; // wraps, so every step is exact

/// A grid in the model, with the interface of a view.
struct plain {
  values<cell>* cells;
  os::index rows;
  os::index columns;
  cell& operator()(os::index i, os::index j) const {
    return (*cells)[((i + rows) % rows * columns) + ((j + columns) % columns)];
  }
  cell& operator[](os::index k) const { return (*cells)[k]; }
  [[nodiscard]] os::index size() const { return cells->count(); }
};

class experiment {
public:
  experiment(const std::string& selector, os::index seed)
      : random_(seed), pool_(selector), rows_(random_.roll(1, seed % 3 == 0 ? 6 : 150)),
        columns_(random_.roll(1, seed % 4 == 0 && optimised ? 2000 : 12)) {
    for (std::size_t n = 0; n < 3; ++n) {
      arrays_.emplace_back(pool_, os::detail::index_list<2>{rows_, columns_});
      model_[n] = values<cell>(rows_ * columns_);
    }
    host_ = model_[3] = fresh(rows_ * columns_);
  }

  void step() {
    const auto a = static_cast<std::size_t>(random_.roll(0, 2));
    const auto b = (a + static_cast<std::size_t>(random_.roll(1, 2))) % 3;
    switch (random_.roll(0, 11)) {
    case 0:
      copy_in(a);
      break;
    case 1:
      copy_out(a);
      break;
    case 2:
      swap(arrays_[a], arrays_[b]);
      std::swap(model_[a], model_[b]);
      break;
    case 3:
      move_cuts();
      break;
    case 4:
      walls(os::inout(arrays_[a]), a);
      break;
    case 5:
      walls(os::inout(host_).rows(columns_), 3);
      break;
    case 6:
      gather(a, b);
      break;
    case 7:
      stencil(os::in(host_).rows(columns_), 3, os::out(arrays_[b]), b);
      break;
    case 8:
      stencil(os::in(arrays_[a]), a, os::out(host_).rows(columns_), 3);
      break;
    default:
      stencil(os::in(arrays_[a]), a, os::out(arrays_[b]), b);
    }
  }

  [[nodiscard]] bool agrees() const {
    bool all = sound_ && host_ == model_[3];
    for (std::size_t n = 0; n < 3; ++n) all = all && contents(arrays_[n]) == model_[n];
    return all;
  }

private:
  plain model(std::size_t n) { return {&model_[n], rows_, columns_}; }

  values<cell> fresh(os::index count) {
    values<cell> made(count);
    for (cell& value : made) value = static_cast<cell>(random_.roll(0, 1 << 30));
    return made;
  }

  os::box<2> some_box(os::index above = 0, os::index below = 0) {
    if (above + below >= rows_) return {};
    if (random_.roll(0, 2) == 0) return {{above, 0}, {rows_ - below, columns_}};
    const os::index i = random_.roll(above, rows_ - below - 1);
    const os::index j = random_.roll(0, columns_ - 1);
    return {{i, j}, {random_.roll(i, rows_ - below), random_.roll(j + 1, columns_)}};
  }

  template <std::invocable<os::index, os::index> F>
  static void serially(const os::box<2>& part, const F& action) {
    for (os::index i = part.begin[0]; i < part.end[0]; ++i)
      for (os::index j = part.begin[1]; j < part.end[1]; ++j) action(i, j);
  }

  void copy_in(std::size_t n) {
    const os::box<2> part = some_box();
    const values<cell> given = fresh((part.end[0] - part.begin[0]) * (part.end[1] - part.begin[1]));
    arrays_[n].copy_from(given, part);
    os::index next = 0;
    serially(part, [&](os::index i, os::index j) { model(n)(i, j) = given[next++]; });
  }

  void copy_out(std::size_t n) {
    const os::box<2> part = some_box();
    values<cell> expected;
    serially(part, [&](os::index i, os::index j) { expected.push_back(model(n)(i, j)); });
    values<cell> got(expected.count());
    arrays_[n].copy_to(got, part);
    sound_ = sound_ && got == expected;
  }

  /// A cap on a lane's memory forces rows off it, and lifting the cap lets them back.
  void move_cuts() {
    const os::index bytes = rows_ * columns_ * 8;
    pool_.set_memory_cap(static_cast<std::size_t>(random_.roll(0, 1)),
                         static_cast<std::size_t>(random_.roll(0, 6 * bytes) + 4096));
  }

  void stencil(const auto& from, std::size_t a, const auto& to, std::size_t b) {
    const os::index wide = random_.roll(0, 3) == 0 ? rows_ : std::min<os::index>(rows_, 2);
    const os::index above = random_.roll(0, wide);
    const os::index below = random_.roll(0, wide);
    const bool periodic = random_.roll(0, 1) == 0;
    const auto body = [above, below, side = os::index{periodic ? 1 : 0}](os::index i, os::index j,
                                                                         auto u, auto v) {
      return v(i, j) = (3 * u(i - above, j - side)) + (5 * u(i + below, j + side)) + u(i, j) + 1;
    };
    const os::box<2> part = periodic ? some_box() : some_box(above, below);
    cell expected = 0;
    serially(part, [&](os::index i, os::index j) { expected += body(i, j, model(a), model(b)); });
    if (periodic)
      sound_ =
          sound_ && os::sum(pool_, part, from.halo(above, below).periodic(), to, body) == expected;
    else
      os::for_each(pool_, part, from.halo(above, below), to, body);
  }

  /// Rows copy from rows that the call does not write.
  void walls(const auto& grid, std::size_t n) {
    if (rows_ < 2) return;
    const os::index depth = random_.roll(1, rows_ / 2);
    const auto body = [depth](os::index i, os::index j, auto u) {
      u(i, j) += u((2 * depth) - 1 - i, j);
    };
    const os::box<2> part{{0, 0}, {depth, random_.roll(1, columns_)}};
    serially(part, [&](os::index i, os::index j) { body(i, j, model(n)); });
    os::for_each(pool_, part, grid.halo(0, 2 * depth), body);
  }

  void gather(std::size_t a, std::size_t b) {
    const auto body = [width = columns_](os::index i, auto all, auto own, auto v) {
      for (os::index k = i * width; k < (i + 1) * width; ++k)
        v[k] += all[((k * 7919) + 13) % all.size()] ^ own[k];
    };
    for (os::index i = 0; i < rows_; ++i) body(i, model(a), model(a), model(b));
    os::for_each(pool_, rows_, os::whole(arrays_[a]), os::in(arrays_[a]), os::inout(arrays_[b]),
                 body);
  }

  dice random_;
  os::pool pool_;
  os::index rows_;
  os::index columns_;
  std::vector<os::array<cell, 2>> arrays_;
  values<cell> host_;
  std::array<values<cell>, 4> model_; ///< of the three arrays and `host_`
  bool sound_ = true;
};

} // namespace

TEST_CASE("random programs give what a serial model gives") {
  const std::array patterns{"A=2,A=3,host@2=1", "A,A,host@2", "B=1,A=1,host@1=1,B=1,host@2=1",
                            "A=5,B=1,host=0"};
  for (os::index seed = 0; seed < (optimised ? 120 : 16); ++seed) {
    const char* pattern = patterns[mix(seed) % patterns.size()];
    experiment trial(devices(pattern), seed);
    for (int step = 0; step < 60; ++step) trial.step();
    CHECK_MESSAGE(trial.agrees(), "seed ", seed, " on ", std::string(pattern));
  }
}
