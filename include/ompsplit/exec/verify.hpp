// OMPSPLIT_VERIFY: runs samples of a body on each device and on the host, and compares them.
#pragma once

#include <ompsplit/core/content.hpp>
#include <ompsplit/core/error.hpp>
#include <ompsplit/exec/call.hpp>
#include <ompsplit/exec/offers.hpp>
#include <ompsplit/exec/round.hpp>
#include <ompsplit/exec/sample.hpp>
#include <ompsplit/exec/tallies.hpp>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstring>
#include <span>
#include <vector>

namespace ompsplit::detail {

template <std::floating_point T>
OMPSPLIT_COLD double number_at(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

/// Maths libraries differ in the last bits, and cancellation magnifies that. So numbers may differ
/// by a part of the largest in their sample: 1e-6 for `double`, 1e-3 for `float`.
OMPSPLIT_COLD inline bool numbers_agree(const std::byte* a, const std::byte* b, std::size_t bytes,
                                        bool doubles) {
  const std::size_t step = doubles ? sizeof(double) : sizeof(float);
  const auto at = doubles ? number_at<double> : number_at<float>;
  double scale = 0;
  for (std::size_t k = 0; k + step <= bytes; k += step)
    if (__builtin_isfinite(at(a + k))) scale = greater(scale, __builtin_fabs(at(a + k)));
  for (std::size_t k = 0; k + step <= bytes; k += step) {
    const double x = at(a + k);
    const double y = at(b + k);
    const bool same = x == y || (__builtin_isnan(x) && __builtin_isnan(y));
    if (!same && !(__builtin_fabs(x - y) <= scale * (doubles ? 1e-6 : 1e-3))) return false;
  }
  return bytes % step == 0;
}

OMPSPLIT_COLD inline bool agree(const std::byte* a, const std::byte* b, std::size_t bytes,
                                content kind) {
  if (kind == content::opaque || bytes == 0 || std::memcmp(a, b, bytes) == 0) return true;
  if (kind != content::mixed)
    return kind != content::integers && numbers_agree(a, b, bytes, kind == content::doubles);
  // A struct's members are unknown: each word must agree as a double or as floats.
  for (std::size_t k = 0; k < bytes; k += 8) {
    const auto word = lesser<std::size_t>(bytes - k, 8);
    if (std::memcmp(a + k, b + k, word) != 0 && !numbers_agree(a + k, b + k, word, true) &&
        !numbers_agree(a + k, b + k, word, false))
      return false;
  }
  return true;
}

/// Compares lane `number` with the host on `rows`.
OMPSPLIT_COLD inline void verify_rows(const context& run, std::size_t number, range rows) {
  sample expected(run.what.items);
  sample got(run.what.items);
  expected.load(rows);
  got.load(rows);
  space indices = run.what.indices;
  indices.rows = rows;
  const call small{indices, rows, got.items, "verify"};
  const context trial{run.pool, small, run.code, run.history};
  std::array<std::array<std::byte, largest_result>, 2> results{};

  std::vector<part> parts(run.pool.lanes.size());
  parts[number].tiles = trial.tiles;
  staff(trial, parts, false);
  progress_meter meter(trial);
  round attempt(trial, parts, meter);
  if (!attempt.reserve(number, rows)) return; // then it will not run the call either
  attempt.run(nullptr);
  run.code.take_result(results[1].data());
  close_tallies(trial);
  if (!attempt.undone.ranges().empty()) return;

  run.code.expect(1);
  run.code.run_on_host(0, trial.cut, trial.tiles, expected.where.data());
  run.code.take_result(results[0].data());

  std::string wrong;
  if (!agree(results[0].data(), results[1].data(), run.code.result_size, run.code.result_content))
    wrong = "the result";
  for (std::size_t n = 0; n < got.items.size(); ++n) {
    const item& one = got.items[n];
    const range written = one.by_rows() ? one.own(rows) : range{0, one.size};
    if ((one.writes() || one.mode == access::accumulate) && !written.empty() &&
        !agree(expected.items[n].host_element(written.begin), one.host_element(written.begin),
               one.bytes_of(written.size()), one.kind))
      wrong = argument_name(got.items, n);
  }
  if (!wrong.empty())
    throw device_error(
        format("ompsplit: %s (%s) disagrees with the host about %s, for the indices %s",
               run.pool.listing[number].name.c_str(), run.pool.lanes[number].device->arch.c_str(),
               wrong.c_str(), to_text(indices).c_str()));
}

/// Tries both ends of the call's rows, and a place that changes from call to call.
OMPSPLIT_COLD inline void verify_lanes(const context& run) {
  const index length = ceil_div(64, run.what.indices.width());
  for (std::size_t n = 0; n < run.pool.lanes.size(); ++n) {
    if (run.history.lanes[n].build == image_build::unknown) continue;
    for (const index place : {index{0}, index{1}, 2 + to_index(run.pool.calls)}) {
      const index row = spread(run.what.rows, place);
      verify_rows(run, n, intersect({row - length, row + length}, run.what.rows));
    }
    run.pool.lanes[n].last = {};
  }
}

} // namespace ompsplit::detail
