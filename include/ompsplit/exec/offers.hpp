// Describes lanes to the scheduler, and shares out threads where the split is fixed.
#pragma once

#include <ompsplit/core/list_view.hpp>
#include <ompsplit/exec/call.hpp>
#include <ompsplit/exec/part.hpp>
#include <ompsplit/exec/progress.hpp>
#include <ompsplit/exec/worker.hpp>
#include <ompsplit/pool/team.hpp>
#include <ompsplit/schedule/offer.hpp>

#include <array>
#include <bit>
#include <cstddef>

namespace ompsplit::detail {

inline const char* explain(verdict why) {
  switch (why) {
  case verdict::job_too_small:
    return too_small;

  case verdict::cannot_hold:
    return "it cannot hold the data";
  case verdict::no_thread:
    return "no thread is free to drive it";
  default: // a lane that was to take part may still be too slow for a single chunk
    return "it would delay the finish";
  }
}

/// How a device would take host data in this call.
struct streaming {
  int workers = 1;             ///< enough to keep the link busy
  std::size_t piece_bytes = 0; ///< the most that one of them holds on the device

  /// `room` is the device memory that the workers may use between them.
  [[gnu::noinline]] streaming(const context& run, const lane& one, std::size_t room) {
    if (!run.streams || one.is_host()) return;
    int staged = -std::popcount(pinned_items(run, *one.device));
    for (const item& declared : run.what.items)
      staged += declared.by_rows() && declared.array == nullptr ? 1 : 0;
    // Without staging, one worker each for upload, kernel and download is enough.
    const std::size_t most = staged != 0 && one.device->kind == device_kind::gpu ? most_stagers : 3;
    const std::size_t band =
        run.streamed_bytes(run.cut.rows_of({run.tiles.begin, run.tiles.begin + 1}));
    const std::size_t wanted = greater(staged != 0 ? staging_bytes : 4 * staging_bytes, 4 * band);
    const std::size_t useful = lesser(run.streamed_bytes(run.what.rows) >> 19U,
                                      room / greater(band, std::size_t{1} << 16U));
    workers = static_cast<int>(within<std::size_t>(useful, 1, most));
    piece_bytes = lesser(wanted, room / static_cast<std::size_t>(workers));
  }
};

/// Whether a device has room for the largest band of host data, beside what every band needs.
[[gnu::noinline]] inline bool can_hold(const context& run, const lane& one) {
  if (one.is_host()) return true;
  const std::size_t fixed = run.fixed_bytes();
  if (fixed > one.room()) return false;
  if (run.streamed_bytes(run.what.rows) <= one.room() - fixed) return true;
  return run.streamed_bytes(run.cut.rows_of(run.largest_band(run.tiles))) + (4 * alignment) <=
         one.room() - fixed;
}

/// The threads that a host lane may use. Lanes with no count of their own share equally.
inline int host_threads(const context& run, const lane& one, int available) {
  if (one.threads != 0) return one.threads;
  int hosts = 0;
  for (const lane& other : run.pool.lanes) hosts += other.is_host() ? 1 : 0;
  return greater(available / hosts, 1);
}

/// `share.piece_bytes` is set too.
[[gnu::noinline]] inline lane_offer offer_of(const context& run, const lane& one, part& share,
                                             const progress_meter& meter) {
  lane_offer offer{.host = one.is_host(), .latency = one.latency, .fill = bands_to_fill(run, one)};
  offer.limit = greater<index>(meter.most_tiles(one) / run.cut.per_band, 1);
  if (one.is_host()) {
    if (run.code.hands_over) return offer;
    offer.workers = host_threads(run, one, run.threads);
    offer.pinned_crew = one.threads != 0;
    return offer;
  }
  const streaming stream(run, one, (one.room() - lesser(run.fixed_bytes(), one.room())) / 2);
  // With two launches under way, the next fills the GPU as the last drains.
  offer.workers =
      greater(stream.workers, one.device->kind == device_kind::gpu && !run.code.hands_over ? 2 : 1);
  share.piece_bytes = stream.piece_bytes;
  if (run.streams) {
    offer.latency *= 2;
    offer.limit = lesser(offer.limit, bands_in(run, stream.piece_bytes));
    offer.fill = lesser(offer.fill, offer.limit);
  }
  for (const item& declared : run.what.items)
    if (!declared.by_rows() && (declared.array == nullptr || declared.mode == access::accumulate))
      offer.setup += one.latency + (static_cast<double>(declared.bytes_of(declared.size)) / 15e9);
  return offer;
}

/// Gives workers to the lanes that have tiles. A device that streams gets threads in proportion to
/// its part, and the host has the rest.
[[gnu::noinline]] inline void staff(const context& run, list_view<part> parts, bool resident) {
  int left = run.threads;
  for (const bool hosts : {false, true})
    for (std::size_t n = 0; n < parts.size(); ++n) {
      const lane& one = run.pool.lanes[n];
      part& share = parts[n];
      if (one.is_host() != hosts || share.tiles.empty()) continue;
      index workers = 1;
      if (hosts && !run.code.hands_over) {
        workers = lesser<index>(host_threads(run, one, left), share.tiles.size());
      } else if (run.streams) {
        const std::size_t room = one.room() - lesser(run.fixed_bytes(), one.room());
        const streaming stream(run, one, room / (resident ? 16 : 2));
        const double portion =
            static_cast<double>(share.tiles.size()) / static_cast<double>(run.tiles.size());
        workers = lesser(
            within(static_cast<int>(portion * run.threads), lesser(2, stream.workers),
                   stream.workers),
            static_cast<int>(lesser<index>(share.tiles.size() / run.cut.per_band, most_stagers)));
        share.piece_bytes = stream.piece_bytes;
      }
      share.workers = static_cast<int>(lesser<index>(workers, team_limit()));
      if (!hosts) left -= share.workers;
    }
}

} // namespace ompsplit::detail
