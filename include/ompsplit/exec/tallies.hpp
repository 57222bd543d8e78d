// Each worker adds into bins of its own. They reach the user's bins only if the whole call
// succeeds.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/list_view.hpp>
#include <ompsplit/data/validate.hpp>
#include <ompsplit/device/transfer.hpp>
#include <ompsplit/exec/call.hpp>
#include <ompsplit/pool/team.hpp>

#include <cstddef>
#include <cstring>
#include <vector>

namespace ompsplit::detail {

/// Where the bins of item `n` start in a worker's buffer, after room for a `tally_fault`. With `n`
/// past the last item, that is more than the whole buffer needs.
inline std::size_t tally_offset(list_view<const item> items, std::size_t n) {
  std::size_t offset = alignment;
  for (const item& one : list_view(items.data(), n))
    if (one.mode == access::accumulate) offset += alignment + aligned(one.bytes_of(one.size));
  return offset;
}

/// Zeroes a worker's bins at its first use in a call, and binds them. False if there is no room.
[[gnu::noinline]] inline bool open_tallies(list_view<const item> items, const lane& owner,
                                           workspace& space, binding* where) {
  const std::size_t bytes = tally_offset(items, items.size());
  if (!space.tallying) {
    if (!space.totals.reserve(bytes) || (!owner.is_host() && !space.bins.reserve(bytes)))
      return false;
    std::memset(space.totals.data(), 0, bytes);
    if (!owner.is_host()) copy(owner.at(space.bins.data()), on_host(space.totals.data()), bytes);
    space.tallying = true;
  }
  const buffer& bins = owner.is_host() ? space.totals : space.bins;
  for (std::size_t n = 0; n < items.size(); ++n)
    if (items[n].mode == access::accumulate)
      where[n] = items[n].bind(bins.data() + tally_offset(items, n), 0);
  return true;
}

/// Forgets the bins of a call that threw.
inline void discard_tallies(pool_state& pool) {
  for (lane& one : pool.lanes)
    for (const auto& space : one.workspaces) space->tallying = false;
}

[[noreturn]] OMPSPLIT_COLD inline void refuse_bin(list_view<const item> items, std::size_t n,
                                                  const tally_fault& fault) {
  const item& one = items[n];
  const space bins = fault.subscripts == 1
                         ? space{1, shifted({0, one.size}, one.first * one.width())}
                         : space{one.rank, one.extent(), {0, one.columns}, {0, one.layers}};
  throw access_error(format("ompsplit: the body added to bin %s of %s, whose bins run %s",
                            to_text(fault.at, fault.subscripts).c_str(),
                            argument_name(items, n).c_str(), to_text(bins).c_str()));
}

/// Throws if a kernel missed the bins that start at `bins`.
inline void check_bins(list_view<const item> items, std::size_t n, const std::byte* bins) {
  const tally_fault& fault = reinterpret_cast<const tally_fault*>(bins)[-1];
  if (fault.subscripts != 0) refuse_bin(items, n, fault);
}

/// Adds all workers' bins to the user's.
[[gnu::noinline]] inline void close_tallies(const context& run) {
  const list_view<item> items = run.what.items;
  const std::size_t bytes = tally_offset(items, items.size());
  std::vector<const std::byte*> totals;
  for (lane& one : run.pool.lanes)
    for (const auto& space : one.workspaces) {
      if (!std::exchange(space->tallying, false)) continue;
      if (!one.is_host()) {
        copy(on_host(space->totals.data()), one.at(space->bins.data()), bytes);
        one.last.bytes += 2 * bytes;
      }
      totals.push_back(space->totals.data());
    }

  for (std::size_t n = 0; n < items.size(); ++n) {
    if (items[n].mode != access::accumulate) continue;
    for (const std::byte* more : totals) check_bins(items, n, more + tally_offset(items, n));
    if (items[n].array != nullptr) items[n].host = items[n].array->fetch({0, items[n].size});
  }

  for (std::size_t n = 0; n < items.size(); ++n) {
    const item& one = items[n];
    if (one.mode != access::accumulate) continue;
    const std::size_t offset = tally_offset(items, n);
    const index tasks = one.size * to_index(totals.size()) < 32768 ? 1 : run.threads;
    const index each = ceil_div(one.size, tasks);
    run_tasks(static_cast<std::size_t>(tasks), run.threads, [&](std::size_t task) {
      const range slice = intersect(shifted({0, each}, to_index(task) * each), {0, one.size});
      if (slice.empty()) return;
      for (const std::byte* more : totals)
        one.add(one.host_element(slice.begin), more + offset + one.bytes_of(slice.begin),
                slice.size());
    });
    if (one.array != nullptr) one.array->written(one.array->home(), {0, one.size});
  }
}

} // namespace ompsplit::detail
