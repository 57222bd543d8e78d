// Runs the lanes' parts on a team of workers, and finds what they left undone.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/list_view.hpp>
#include <ompsplit/core/range_set.hpp>
#include <ompsplit/core/small_list.hpp>
#include <ompsplit/device/locality.hpp>
#include <ompsplit/exec/call.hpp>
#include <ompsplit/exec/dealer.hpp>
#include <ompsplit/exec/part.hpp>
#include <ompsplit/exec/progress.hpp>
#include <ompsplit/exec/supply.hpp>
#include <ompsplit/exec/worker.hpp>
#include <ompsplit/pool/team.hpp>

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string_view>

namespace ompsplit::detail {

class round {
public:
  round(const context& run, list_view<part> parts, progress_meter& meter)
      : run_(run), parts_(parts), meter_(meter), data_(run, parts) {}

  range_set undone; ///< tiles that no worker finished, and that may be run again

  [[nodiscard]] double seconds() const { return seconds_; }

  /// Allocates what a lane needs, if need be by moving other arrays out. False if it cannot.
  [[gnu::noinline]] bool reserve(std::size_t lane, range owned) {
    if (try_reserve(lane, owned)) return true;
    run_.pool.make_room(lane);
    if (try_reserve(lane, owned)) return true;
    // The call's own arrays may hold more rows than it needs.
    for (const item& one : run_.what.items)
      if (one.array != nullptr) one.array->vacate(lane);
    return try_reserve(lane, owned);
  }

  /// Workers take from `cursor` if there is one, and otherwise from their lane's part.
  [[gnu::noinline]] void run(shared_cursor* cursor) {
    cursor_ = cursor;
    const double start = now();
    try {
      data_.deliver();
      hire();
      run_.code.expect(seats_.size());
      start_ = now();
      run_tasks(seats_.size(), run_.threads, [this](std::size_t n) { work(n); });
    } catch (...) {
      account();
      data_.commit(false);
      throw;
    }
    seconds_ = now() - start - data_.one_off;
    account();
    data_.commit(undone.ranges().empty());
  }

private:
  /// A worker's place in the team. Each is written by one thread, so each has its own cache line.
  struct alignas(64) seat {
    std::uint32_t lane = 0;
    std::uint32_t first_mate = 0; ///< the first seat of its lane
    workspace* space = nullptr;
    bool edges = false;
    bool helps = false; ///< with other slices; not if each is one take, as looking would cost more
    slice own{};
    alignas(64) range chunk{}; ///< what is left of the present one
    index tiles = 0;
    index items = 0;
    index chunks = 0;
    std::size_t bytes = 0;
    double busy = 0;
    double finished = 0;
  };

  bool try_reserve(std::size_t number, range owned) {
    if (!data_.reserve(number, owned)) return false;
    lane& one = run_.pool.lanes[number];
    // Rows of arrays cannot pass to another lane once work has begun, so the workers' own buffers
    // must exist before it does.
    if (owned.empty() || (one.is_host() && !run_.tallies)) return true;
    bool halos = false;
    for (const item& declared : run_.what.items)
      halos = halos || declared.before + declared.after != 0;
    part& share = parts_[number];
    const bool streams = run_.streams && !one.is_host();
    const range largest = streams ? run_.largest_band(share.tiles) : range{};
    try {
      for (int member = 0; member < share.workers + (halos && parts_.size() > 1 ? 1 : 0);
           ++member) {
        workspace& space = one.workspace_of(static_cast<std::size_t>(member));
        worker hand(run_, 0, number, space, data_.bindings(number), share.piece_bytes);
        hand.prepare(share.tiles);
        if (!streams) continue;
        hand.prepare(largest);
        share.piece_bytes = lesser(share.piece_bytes, space.data.size()); // so that it never grows
      }
    } catch (const memory_error&) {
      return false;
    }
    return true;
  }

  /// Seats each lane's workers in turn, and cuts its interior into their slices.
  void hire() {
    std::size_t n = 0;
    for (std::size_t number = 0; number < parts_.size(); ++number) {
      const part& share = parts_[number];
      lane& one = run_.pool.lanes[number];
      const std::size_t first = n;
      for (int member = 0; member < share.workers + (share.has_edges() ? 1 : 0); ++member, ++n) {
        seats_.push_back({});
        seat& next = seats_[n];
        next.lane = static_cast<std::uint32_t>(number);
        next.first_mate = static_cast<std::uint32_t>(first);
        next.space = &one.workspace_of(n - first);
        next.edges = member == share.workers;
        if (cursor_ != nullptr || next.edges) continue;
        next.own = slice_for(one, share, member);
        next.helps = !next.own.is_one_take();
      }
    }
  }

  [[nodiscard]] slice slice_for(const lane& one, const part& share, int member) const {
    // Host threads can share a long row. A device holds whole rows.
    const index unit = one.is_host() && !run_.code.hands_over ? 1 : run_.cut.per_band;
    const index units = share.interior().size() / unit;
    const auto start = [&](index k) {
      return share.interior().begin +
             (((units / share.workers * k) + lesser(k, units % share.workers)) * unit);
    };
    const index each = ceil_div(units, share.workers);
    index least = each;
    if (share.workers > 1 && one.is_host()) // a take should cost little beside its work
      least = greater(each / (share.rate > 0 ? 64 : 16), static_cast<index>(share.rate * 3e-5));
    if (share.workers > 1 && !one.is_host()) least = bands_in(run_, share.piece_bytes);
    index most = one.is_host() ? index_limit : least;
    if (!run_.code.hands_over || !run_.pool.fixed_weights)
      most = lesser(most, meter_.most_tiles(one) / unit);
    most = within<index>(most, 1, greater<index>(each, 1));
    return {{start(member), start(member + 1)}, unit, within<index>(least, 1, most), most};
  }

  /// The next chunk for seat `n`, which has emptied `turn` slices or edges.
  range next_chunk(std::size_t n, std::size_t& turn) {
    const seat& me = seats_[n];
    const part& share = parts_[me.lane];
    if (me.edges) {
      while (turn < 2)
        if (const range edge = share.edges[turn++]; !edge.empty()) return edge;
      return {};
    }
    if (cursor_ != nullptr) return cursor_->take(n);
    const auto mates = static_cast<std::size_t>(share.workers);
    for (; turn < (me.helps ? mates : 1); ++turn)
      if (const range taken =
              seats_[me.first_mate + ((n - me.first_mate + turn) % mates)].own.take();
          !taken.empty())
        return taken;
    return {};
  }

  void work(std::size_t n) {
    const lane& one = run_.pool.lanes[seats_[n].lane];
    if (run_.streams && !one.is_host()) {
      const near_device nearby(*one.device);
      work_here(n);
    } else {
      work_here(n);
    }
  }

  [[gnu::noinline]] void work_here(std::size_t n) {
    seat& me = seats_[n];
    const part& share = parts_[me.lane];
    worker hand(run_, n, me.lane, *me.space, data_.bindings(me.lane), share.piece_bytes);
    const double start = now();
    try {
      if (me.edges) {
        hand.committed = true;
        share.halo.run_here(run_.pool, n, me.space->staging);
        hand.committed = false;
      }
      for (std::size_t turn = 0; !__atomic_load_n(&stop_, __ATOMIC_RELAXED);) {
        const range taken = me.chunk = next_chunk(n, turn);
        if (taken.empty()) break;
        const index items = run_.cut.positions(taken).size();
        me.tiles += taken.size();
        me.items += items;
        ++me.chunks;
        // Waiting for the cursor says nothing about a lane's speed.
        const double taken_at = cursor_ != nullptr ? now() : 0;
        hand.run(me.chunk);
        if (cursor_ != nullptr) me.busy += now() - taken_at;
        meter_.add(items);
      }
    } catch (...) {
      give_up(n, hand.committed || me.edges || me.chunk.empty());
    }
    me.bytes = hand.bytes_moved;
    me.finished = now() - start_;
    if (cursor_ == nullptr) me.busy = me.finished - (start - start_);
    if (run_.pool.trace != nullptr) run_.pool.trace->write(hand.events);
  }

  /// Handles the exception in flight. Others can take over from a device, unless `fatal`.
  OMPSPLIT_COLD void give_up(std::size_t n, bool fatal) {
    seat& me = seats_[n];
    me.items -= run_.cut.positions(me.chunk).size();
    if (cursor_ != nullptr) cursor_->drop(n);
    try {
      throw;
    } catch (const device_error& failure) {
      if (!fatal) {
        const std::scoped_lock lock(mutex_);
        parts_[me.lane].failed = dynamic_cast<const memory_error*>(&failure) != nullptr
                                     ? part::failure::memory
                                     : part::failure::transfer;
        run_.pool.lanes[me.lane].trouble = failure.what() + std::string_view("ompsplit: ").size();
        return;
      }
    } catch (...) { // NOLINT(bugprone-empty-catch): rethrown below
    }
    __atomic_store_n(&stop_, true, __ATOMIC_RELAXED);
    throw;
  }

  [[gnu::noinline]] void account() {
    for (const seat& one : seats_) { // so that the cache misses overlap
      __builtin_prefetch(&one.own);
      __builtin_prefetch(&one.chunk);
    }
    if (cursor_ != nullptr) undone.insert(cursor_->rest());
    for (const seat& one : seats_) {
      undone.insert(one.chunk);
      undone.insert(one.own.rest());
      part& share = parts_[one.lane];
      share.tiles_done += one.tiles;
      share.chunks += one.chunks;
      share.busy += one.busy;
      share.finished = greater(share.finished, one.finished);
      lane_activity& did = run_.pool.lanes[one.lane].last;
      did.workers = greater(did.workers, share.workers);
      did.items += one.items;
      did.chunks += one.chunks;
      did.busy += one.edges ? 0 : one.busy;
      did.bytes += one.bytes;
    }
  }

  const context& run_;
  list_view<part> parts_;
  progress_meter& meter_;
  supply data_;
  shared_cursor* cursor_ = nullptr;
  std::mutex mutex_; ///< guards the record of failures
  bool stop_ = false;
  double start_ = 0;
  double seconds_ = 0;
  small_list<seat, 32> seats_;
};

} // namespace ompsplit::detail
