// Failed allocations and copies, devices that give wrong answers, and kernels that are missing.
#include "exec/interposer.hpp"
#include "support.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cmath>

using namespace test;

void fill_without_offload(const os::pool& pool, std::vector<double>& y);

namespace {

/// A call with every kind of declaration, on data that is partly resident or not at all.
class scenario {
public:
  scenario(const char* pattern, bool resident) : pool_(devices(pattern)), resident_(resident) {}

  static constexpr os::index n = 9000;

  /// Runs two steps, and checks whatever must hold whether or not they threw.
  void run() {
    bool threw = false;
    double total = 0;
    try {
      total = step();
    } catch (const os::device_error&) {
      threw = true;
    }
    failures = runtime::stop_failing();
    CHECK((!threw || failures != 0));
    const values<double> y = resident_ ? contents(on_y_) : y_;
    bool sound = contents(on_x_) == x_;
    double expected = 0;
    for (os::index i = 0; i < n; ++i) {
      const double fresh = old_y_[i] + x_[(i + 1) % n] + table_[static_cast<std::size_t>(i % 2)];
      sound = sound && (y[i] == fresh || (threw && y[i] == old_y_[i]));
      expected += fresh;
    }
    CHECK(sound);
    if (!threw) CHECK(total == expected);
    if (!threw) counted_ += n / 2;
    CHECK((bins_[0] == counted_ && bins_[1] == counted_));
    old_y_ = y;
    completed = !threw;
  }

  long failures = 0;
  bool completed = false;

private:
  double step() {
    const auto call = [&](const auto& x, auto& y) {
      return os::sum(pool_, n, os::in(x).halo(1).periodic(), os::inout(y), os::whole(table_),
                     os::accumulate(bins_), body{});
    };
    return resident_ ? call(on_x_, on_y_) : call(x_, y_);
  }

  struct body {
    double operator()(os::index i, auto x, auto y, auto table, auto bins) const {
      bins.add(i % 2, 1);
      return y[i] += x[i + 1] + table[i % 2];
    }
  };

  os::pool pool_;
  bool resident_;
  values<double> x_ = whole_values(n, 1);
  values<double> y_ = whole_values(n, 2);
  values<double> old_y_ = y_;
  os::array<double> on_x_{pool_, x_};
  os::array<double> on_y_{pool_, y_};
  std::array<double, 2> table_{300, 500};
  std::array<os::index, 2> bins_{};
  os::index counted_ = 0;
};

/// The self-check's body, going wrong on a device as a faulty compiler would make it.
struct faulty : os::detail::known_answers {
  os::index test = 0;
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  double operator()(os::index i, os::view<std::uint64_t> answers) const {
    const double value = known_answers::operator()(i, answers);
    if (omp_is_initial_device() != 0) return value;
    if (i == 5 && test < tests) answers[(test * cases) + i] &= 0xFFFFFFFF;
    return i == 20000 && test == tests ? value + 0x1p30 : value;
  }
};

/// What `action` writes to stderr.
std::string captured(const std::invocable auto& action) {
  std::array<int, 2> ends{};
  CHECK(pipe2(ends.data(), O_NONBLOCK) == 0);
  const int kept = dup(STDERR_FILENO);
  dup2(ends[1], STDERR_FILENO);
  action();
  dup2(kept, STDERR_FILENO);
  std::string text(4096, '\0');
  text.resize(
      static_cast<std::size_t>(std::max<ssize_t>(read(ends[0], text.data(), text.size()), 0)));
  for (const int file : {kept, ends[0], ends[1]}) close(file);
  return text;
}

} // namespace

TEST_CASE("each allocation and copy fails in turn, once or from then on") {
  if (!has_device()) return;
  const std::size_t device_bytes = runtime::device_bytes();
  const std::size_t pinned_bytes = runtime::pinned_bytes();
  for (const char* pattern : {"A=1,A=1,host@2=1", "A"})
    for (const bool resident : {false, true})
      for (const long count : {1L, LONG_MAX})
        for (long skipped = 0;; skipped += optimised ? 1 : 3) {
          INFO(std::string(pattern), " resident ", resident, " skipped ", skipped, " count ",
               count);
          scenario trial(pattern, resident);
          runtime::fail(skipped, count);
          trial.run();
          if (trial.failures == 0) break;
          trial.run(); // the pool is still usable
          CHECK(trial.completed);
        }
  CHECK(runtime::device_bytes() == device_bytes);
  CHECK(runtime::pinned_bytes() == pinned_bytes);
}

TEST_CASE("the others take over from a device that has no memory, and the report says so") {
  if (!has_device()) return;
  const values<double> x = whole_values(40000);
  for (const char* pattern : {"A=1,host=1", "A,host@1"}) {
    const os::pool pool(devices(pattern));
    values<double> y(x.count());
    const auto run = [&](os::index n) {
      return os::sum(pool, n, os::in(x), os::inout(y), axpy_body{});
    };
    run(1);
    runtime::fail(0, LONG_MAX);
    run(x.count());
    const long failures = runtime::stop_failing();
    CHECK(pool.last_report().lanes[1].share == 1);
    // Without pinned memory, even asking a device for its kernel takes a copy.
    const std::string reason = pool.last_report().lanes[0].reason;
    if (failures != 0 && (os::detail::can_pin || !reason.starts_with("a copy failed")))
      CHECK_HAS(reason, "no memory");
    CHECK((failures != 0 || !pool.state()->fixed_weights));
    CHECK(y[39999] == 2 * x[39999]);
  }
}

TEST_CASE("100,000 mixed calls leave memory flat" * doctest::skip(!optimised)) {
  const os::pool pool(devices("A=1,host@1=1"));
  const os::pool adaptive(devices("A,host"));
  const values<double> x = whole_values(300);
  values<double> y(300);
  os::array<double> on_x(pool, x);
  dice random(5);
  std::array<std::size_t, 3> settled{};
  for (int call = 0; call < 100000; ++call) {
    const os::index n = random.roll(1, 300);
    if (call % 100 == 0) {
      os::array<double> fresh(pool, n);
      os::for_each(pool, n, os::in(on_x), os::inout(fresh), axpy_body{});
      on_x.copy_from(x);
    } else if (call % 3 == 0) {
      os::for_each(pool, n, os::in(x), os::inout(on_x), axpy_body{});
    } else {
      static_cast<void>(
          os::sum(call % 3 == 1 ? pool : adaptive, n, os::in(x), os::inout(y), axpy_body{}));
    }
    if (call == 20000)
      settled = {runtime::device_bytes(), runtime::pinned_bytes(), mallinfo2().uordblks};
  }
  CHECK(runtime::device_bytes() <= settled[0] + 8192);
  CHECK(runtime::pinned_bytes() <= settled[1] + 8192);
  // Threads' caches of freed blocks count as in use. The smallest leak per call would be 2.5 MB.
  CHECK(mallinfo2().uordblks <= settled[2] + 262144);
}

TEST_CASE("the self-check passes, and names each injected fault") {
  for (const os::device_info& device : os::this_machine().devices) {
    CHECK(os::self_check(device).failure.empty());
    if (device.kind == os::device_kind::host) continue;
    const std::array faults{"stores do not land", "64-bit multiplies", "unrolled loop", "the fold"};
    for (std::size_t n = 0; n < faults.size(); ++n) {
      faulty body;
      body.test = static_cast<os::index>(n);
      const os::detail::check_sum rule;
      os::detail::check_job<faulty> code(body, rule);
      os::detail::workspace space(device, nullptr);
      CHECK_HAS(os::detail::run_self_check(code, device, space).failure, faults[n]);
    }
  }
}

TEST_CASE("a device that fails is an error if it was named, and is otherwise left out") {
  if (!has_device()) return;
  const values<double> x = whole_values(1000);
  values<double> y(1000);
  const os::pool named(devices("A=1,host=1"));
  const os::pool unnamed(devices("A=1,host=1"));
  unnamed.state()->lanes[0].by_name = false; // as "gpu" and the default pool choose
  const auto run = [&](const os::pool& pool) {
    os::for_each(pool, 1000, os::in(x), os::inout(y), axpy_body{});
  };
  runtime::corrupt_downloads(named.lanes()[0].device->number);
  CHECK_REFUSED(device_error, "failed the self-check", run(named));
  CHECK((y == values<double>(1000)));
  CHECK_HAS(captured([&] { run(unnamed); }), "cannot be used: it failed the self-check");
  runtime::corrupt_downloads(-1);
  CHECK(y[0] == 2 * x[0]);
  CHECK(unnamed.last_report().lanes[1].share == 1);
  CHECK_HAS(unnamed.last_report().lanes[0].reason, "failed the self-check");
  CHECK_REFUSED(device_error, "failed the self-check", run(named));
}

TEST_CASE("OMPSPLIT_VERIFY allows for maths libraries, and reports a device that disagrees") {
  if (!has_device()) return;
  const variable verify("OMPSPLIT_VERIFY", "yes");
  const os::pool pool(devices("A=1,host=1"));
  os::array<double> y(pool, 5000);
  std::array<int, 1> calls{};
  const auto run = [&](double in_data, double in_result) {
    return os::sum(pool, 5000, os::inout(y), os::accumulate(calls),
                   [=](os::index i, auto v, auto count) {
                     const double astray = omp_is_initial_device() != 0 ? 0 : 1;
                     count.add(0, 1);
                     v[i] += 2 + std::sin(static_cast<double>(i)) + (astray * in_data);
                     return 1 + (astray * in_result);
                   });
  };
  CHECK(run(1e-12, 0) == 5000);
  CHECK_REFUSED(device_error, "disagrees with the host about data argument 1", run(1e-3, 0));
  CHECK_REFUSED(device_error, "disagrees with the host about the result", run(0, 1e-3));
  CHECK((y.get(4999) == 2 + std::sin(4999.0) && calls[0] == 5000));
}

#ifdef __clang__ // GCC offloads every file of a program, or none.
TEST_CASE("a kernel from a file built without offload throws") {
  std::vector<double> y(1000);
  if (has_device()) {
    const os::pool pool(devices("A=1,host=1"));
    for (int pass = 0; pass < 2; ++pass) { // before and after the device has passed its self-check
      CHECK_REFUSED(device_error, "built without offload", fill_without_offload(pool, y));
      CHECK(y == std::vector<double>(1000));
      os::for_each(pool, 1000, os::in(values<double>(1000)), os::inout(y), axpy_body{});
    }
  }
  fill_without_offload(os::pool("host"), y);
  CHECK(y[999] == 1);
}
#endif

namespace {
/// threads_test.cpp has another type of this name.
struct namesake {
  int operator()(os::index /*i*/) const { return 1; }
};
} // namespace

TEST_CASE("a private type keeps its own kernel") {
  CHECK(os::sum(pools()[2], 10, namesake{}) == 10);
}
