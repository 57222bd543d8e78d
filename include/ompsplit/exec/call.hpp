// One call, without the user's types.
#pragma once

#include <ompsplit/core/list_view.hpp>
#include <ompsplit/core/space.hpp>
#include <ompsplit/core/tiling.hpp>
#include <ompsplit/data/item.hpp>
#include <ompsplit/device/self_check.hpp>
#include <ompsplit/kernel/job.hpp>
#include <ompsplit/pool/state.hpp>

#include <string_view>

namespace ompsplit::detail {

struct call {
  space indices; ///< all of them: they fix the tiling
  range rows;    ///< the whole bands that this process runs
  list_view<item> items{};
  std::string_view label{};
  void (*progress)(const void* callback, index done, index total) = nullptr;
  const void* progress_callback = nullptr;
  device_check check_device = nullptr;

  [[nodiscard]] space own_indices() const {
    return {indices.rank, rows, indices.columns, indices.layers};
  }
};

/// A call under way, and what follows from its declarations.
struct context {
  pool_state& pool;
  const call& what;
  job& code;
  body_history& history;
  tiling cut =
      code.result_size != 0 ? tiling::for_fold(what.indices) : tiling::for_loop(what.indices);
  range tiles = cut.tiles_of(what.rows);
  int threads = pool.threads();

  bool streams = any([](const item& one) { return one.by_rows() && one.array == nullptr; });
  bool tallies = any([](const item& one) { return one.mode == access::accumulate; });
  bool writes_arrays = any([](const item& one) { return one.writes() && one.array != nullptr; });

  /// The host bytes that a device needs for `rows`.
  [[nodiscard]] std::size_t streamed_bytes(range rows) const {
    std::size_t bytes = 0;
    for (const item& one : what.items)
      if (one.by_rows() && one.array == nullptr)
        bytes += aligned(one.bytes_of(one.reach(rows).size()));
    return bytes;
  }

  /// The band of `among` with the most host data. Without segments, only the ends can be short.
  [[nodiscard]] range largest_band(range among) const {
    index halo = 0;
    for (const item& one : what.items) halo = greater(halo, one.before);
    if (!any([](const item& one) { return one.segmented(); }))
      among.end = lesser(
          among.end,
          among.begin +
              ((2 + lesser(ceil_div(halo, cut.band), among.size() / cut.per_band)) * cut.per_band));
    range largest{};
    std::size_t most = 0;
    for (index t = among.begin; t < among.end; t += cut.per_band)
      if (const std::size_t bytes = streamed_bytes(cut.rows_of({t, t + 1})); bytes >= most) {
        most = bytes;
        largest = {t, t + cut.per_band};
      }
    return largest;
  }

  /// The bytes that a device needs however few rows it runs.
  [[nodiscard]] std::size_t fixed_bytes() const {
    std::size_t bytes = 0;
    for (const item& one : what.items)
      if (!one.by_rows()) bytes += aligned(one.bytes_of(one.size));
    return bytes;
  }

  [[nodiscard]] std::string_view name() const { return what.label.empty() ? "kernel" : what.label; }

private:
  [[nodiscard]] bool any(bool (*test)(const item&)) const {
    bool found = false;
    for (const item& one : what.items) found = found || test(one);
    return found;
  }
};

/// About how many bands' host data fits in `bytes`: a power of two, so that chunks stay aligned.
inline index bands_in(const context& run, std::size_t bytes) {
  const double each = static_cast<double>(run.streamed_bytes(run.what.rows)) /
                      static_cast<double>(run.tiles.size()) * static_cast<double>(run.cut.per_band);
  return floor_power_of_two(
      static_cast<index>(lesser(1.01 * static_cast<double>(bytes) / greater(each, 1e-3), 1e15)));
}

} // namespace ompsplit::detail
