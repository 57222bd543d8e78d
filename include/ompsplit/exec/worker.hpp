// One host thread's part in a call: it runs chunks of tiles for its lane.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/device/pinned.hpp>
#include <ompsplit/device/transfer.hpp>
#include <ompsplit/exec/call.hpp>
#include <ompsplit/exec/tallies.hpp>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>

namespace ompsplit::detail {

/// The items, as bits, that are host rows in memory pinned for `device`.
[[gnu::noinline]] inline std::uint64_t pinned_items(const context& run, const device_info& device) {
  std::uint64_t pinned = 0;
  for (std::size_t n = 0; n < run.what.items.size(); ++n) {
    const item& one = run.what.items[n];
    if (one.by_rows() && one.host != nullptr && pinned_blocks::all().holds(one.host, device))
      pinned |= std::uint64_t{1} << n;
  }
  return pinned;
}

/// Transfers and launches wait. They overlap because a lane has several workers.
class worker {
public:
  /// `bound` holds the lane's bindings. `piece_bytes` bounds the host data on the device at a time.
  worker(const context& run, std::size_t number, std::size_t lane_number, workspace& space,
         const binding* bound, std::size_t piece_bytes)
      : run_(run), number_(number), lane_(run.pool.lanes[lane_number]),
        build_(run.history.lanes[lane_number].build), space_(space), piece_bytes_(piece_bytes) {
    for (std::size_t n = 0; n < run.what.items.size(); ++n) where_[n] = bound[n];
    if (run.streams && !lane_.is_host()) pinned_ = pinned_items(run, *lane_.device);
  }

  std::size_t bytes_moved = 0;
  /// Set while a failure would leave a piece half applied, so that it cannot be run again.
  bool committed = false;
  std::string events; ///< for the trace

  /// Makes room to run the start of `tiles`, and returns the tiles that fit.
  [[gnu::noinline]] range prepare(range tiles) {
    if (run_.tallies && !open_tallies(run_.what.items, lane_, space_, where_.data()))
      no_room("its bins");
    if (lane_.is_host() || run_.code.hands_over) return tiles;
    const index per_band = run_.cut.per_band;
    index bands = tiles.size() / per_band;
    if (const std::size_t size = run_.code.result_size; size != 0)
      bands = within<index>(workspace::most_tiles(size) / per_band, 1, bands);
    else
      bands = within<index>(block_grid::most_items / (run_.cut.band * run_.cut.indices.width()), 1,
                            bands);
    for (;; bands = ceil_div(bands, 2)) {
      const range piece{tiles.begin, tiles.begin + (bands * per_band)};
      const std::size_t bytes = run_.streamed_bytes(run_.cut.rows_of(piece));
      if (bytes > piece_bytes_ && bands > 1) continue;
      if (reserve(piece, bytes)) return piece;
      if (bands == 1) no_room("the smallest piece of the call");
      piece_bytes_ = bytes / 2;
    }
  }

  /// Runs `tiles`, and takes them from the range as they are finished.
  [[gnu::noinline]] void run(range& tiles) {
    while (!tiles.empty()) {
      const range piece = prepare(tiles);
      const double start = clock();
      if (run_.code.hands_over)
        hand_over(piece);
      else if (lane_.is_host())
        run_.code.run_on_host(number_, run_.cut, piece, where_.data());
      else
        run_on_device(piece);
      if (run_.code.hands_over || lane_.is_host()) trace_kernel(piece, start);
      tiles.begin = piece.end;
    }
  }

private:
  /// The order of items in a piece's buffer, so that one transfer each way serves all staged ones.
  enum group : std::uint8_t { sent, returned, received, pinned, groups, not_streamed };

  [[nodiscard]] group group_of(std::size_t n) const {
    const item& one = run_.what.items[n];
    if (!one.by_rows() || one.array != nullptr) return not_streamed;
    if (((pinned_ >> n) & 1U) != 0) return pinned;
    if (!one.writes()) return sent;
    return one.reads(run_.what.indices) ? returned : received;
  }

  bool reserve(range piece, std::size_t bytes) {
    // Round sizes, so that buffers do not grow with every piece.
    const std::size_t round = bytes == 0 ? 0 : within(piece_bytes_, bytes, std::bit_ceil(bytes));
    bool staged = false;
    for (std::size_t n = 0; n < run_.what.items.size(); ++n)
      staged = staged || group_of(n) < pinned;
    return (bytes <= space_.data.size() || space_.data.reserve(round)) &&
           (!staged || bytes <= space_.staging.size() || space_.staging.reserve(round)) &&
           (run_.code.result_size == 0 || space_.reserve_results(run_.code.result_size, piece));
  }

  void hand_over(range piece) {
    committed = true;
    run_.code.hand_over(lane_.device->number, run_.cut.rows_of(piece),
                        lane_.threads != 0 ? lane_.threads : run_.threads);
    committed = false;
  }

  void run_on_device(range piece) {
    const range rows = run_.cut.rows_of(piece);
    if (run_.streams) send(rows);
    const double start = clock();
    committed = run_.tallies || run_.writes_arrays;
    void* const results = space_.launch(run_.code, build_, run_.cut, piece, where_.data());
    trace_kernel(piece, start);
    if (run_.streams) receive(rows);
    run_.code.collect(number_, run_.cut, piece, results);
    committed = false;
  }

  void send(range rows) {
    const double start = clock();
    std::size_t offset = 0;
    for (std::size_t g = 0; g < groups; ++g) {
      starts_[g] = offset;
      for (std::size_t n = 0; n < run_.what.items.size(); ++n) {
        if (group_of(n) != g) continue;
        const item& one = run_.what.items[n];
        const range reach = one.reach(rows);
        where_[n] = one.bind(space_.data.data() + offset, reach.begin);
        for (const range part : unwrapped(reach, one.size)) {
          if (part.empty()) continue;
          const location to = g == pinned ? lane_.at(space_.data.data() + offset)
                                          : on_host(space_.staging.data() + offset);
          if (one.reads(run_.what.indices))
            move(to, on_host(one.host_element(part.begin)), one.bytes_of(part.size()));
          offset += one.bytes_of(part.size());
        }
        offset = aligned(offset);
      }
    }
    if (run_.pool.trace != nullptr && starts_[received] != 0)
      trace("stage", "copy", start, starts_[received]);
    move(lane_.at(space_.data.data()), on_host(space_.staging.data()), starts_[received]);
  }

  void receive(range rows) {
    if (const std::size_t from = starts_[returned]; from != starts_[pinned])
      move(on_host(space_.staging.data() + from), lane_.at(space_.data.data() + from),
           starts_[pinned] - from);
    for (std::size_t n = 0; n < run_.what.items.size(); ++n) {
      const item& one = run_.what.items[n];
      const range own = one.writes() && one.array == nullptr ? one.own(rows) : range{};
      if (own.empty()) continue;
      const std::size_t offset = where_[n].address - space_.data.address() +
                                 one.bytes_of(own.begin - one.reach(rows).begin);
      committed = true;
      move(on_host(one.host_element(own.begin)),
           group_of(n) == pinned ? lane_.at(space_.data.data() + offset)
                                 : on_host(space_.staging.data() + offset),
           one.bytes_of(own.size()));
    }
  }

  [[gnu::noinline]] void move(location to, location from, std::size_t bytes) {
    const double start = clock();
    copy(to, from, bytes);
    if (to.device == from.device || bytes == 0) return;
    bytes_moved += bytes;
    if (run_.pool.trace != nullptr)
      trace(to.device != nullptr ? "upload" : "download", "transfer", start, bytes);
  }

  [[nodiscard]] double clock() const { return run_.pool.trace != nullptr ? now() : 0; }

  void trace_kernel(range piece, double start) {
    if (run_.pool.trace != nullptr)
      trace(run_.name(), "kernel", start,
            static_cast<std::size_t>(run_.cut.positions(piece).size()), "items");
  }

  OMPSPLIT_COLD void trace(std::string_view name, const char* category, double start,
                           std::size_t amount, const char* measure = "bytes") {
    events += run_.pool.trace->event(lane_.track, number_, name, category, start, measure,
                                     to_index(amount));
  }

  [[noreturn]] OMPSPLIT_COLD static void no_room(const char* what) {
    throw memory_error(format("ompsplit: no memory for %s", what));
  }

  const context& run_;
  std::size_t number_;
  const lane& lane_;
  image_build build_;
  workspace& space_;
  std::size_t piece_bytes_;
  std::uint64_t pinned_ = 0;
  std::array<std::size_t, groups> starts_{};
  std::array<binding, most_items> where_; // NOLINT(*-member-init): only the call's items are read
};

} // namespace ompsplit::detail
