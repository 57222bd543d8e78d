// Gives each lane what it needs before its workers start: rows of arrays, and `whole` data.
#pragma once

#include <ompsplit/core/list_view.hpp>
#include <ompsplit/data/array_state.hpp>
#include <ompsplit/data/moves.hpp>
#include <ompsplit/exec/call.hpp>
#include <ompsplit/exec/part.hpp>
#include <ompsplit/pool/team.hpp>

#include <cstddef>
#include <vector>

namespace ompsplit::detail {

class supply {
public:
  supply(const context& run, list_view<part> parts)
      : run_(run), items_(run.what.items), parts_(parts), bound_(parts.size() * items_.size()) {}

  /// Seconds spent on rows that changed lanes: a cost of this call, but not of the next.
  double one_off = 0;

  [[nodiscard]] const binding* bindings(std::size_t lane) const {
    return bound_.data() + (lane * items_.size());
  }

  /// Allocates what lane `number` needs. It owns the rows `owned`, and keeps room for all of them.
  [[gnu::noinline]] bool reserve(std::size_t number, range owned) {
    lane& one = run_.pool.lanes[number];
    if (one.is_host()) return true;
    const range rows = run_.cut.rows_of(parts_[number].tiles);
    std::size_t wholes = 0;
    for (const item& declared : items_) {
      if (declared.mode == access::accumulate) continue;
      if (declared.array == nullptr) {
        if (!declared.by_rows()) wholes += aligned(declared.bytes_of(declared.size));
        continue;
      }
      range needed{};
      for (const item& same : items_)
        if (same.array == declared.array) needed = hull(needed, same.reach(rows));
      // Only the offsets of this call's rows are known to be sound.
      const range wanted =
          declared.segmented() ? needed : declared.reach(intersect(owned, declared.extent()));
      if (!declared.array->cover(declared.array->on(number), needed, wanted)) return false;
    }
    return one.wholes.reserve(wholes);
  }

  /// Moves whatever is stale, except the halos that lanes will fetch beside their interiors.
  [[gnu::noinline]] void deliver() {
    move_list moves;
    for (std::size_t n = 0; n < parts_.size(); ++n)
      if (parts_[n].workers != 0) plan(n, moves, true);
    const auto rows_moved = static_cast<double>(moves.bytes());
    for (std::size_t n = 0; n < parts_.size(); ++n)
      if (parts_[n].workers != 0) plan(n, moves, false);
    for (std::size_t n = 0; n < parts_.size(); ++n)
      if (parts_[n].workers != 0 && !find_edges(n)) plan_halos(n, moves);
    if (!moves.empty()) {
      const double start = now();
      moves.run(run_.pool);
      one_off = (now() - start) * rows_moved / static_cast<double>(moves.bytes());
      settle(true);
    }
    for (std::size_t n = 0; n < parts_.size(); ++n)
      if (parts_[n].has_edges()) plan_halos(n, parts_[n].halo);
  }

  /// Records what the round wrote. After a failure, each element holds its old value or its new
  /// one.
  [[gnu::noinline]] void commit(bool finished) {
    settle(finished);
    for (const item& one : items_) {
      if (one.array == nullptr || !one.writes()) continue;
      for (std::size_t n = 0; n < parts_.size(); ++n) {
        if (parts_[n].workers == 0) continue;
        mirror& copy = one.array->on(n);
        range own = one.own(run_.cut.rows_of(parts_[n].tiles));
        while (!own.empty()) {
          const range written = finished ? own : copy.current.first_in(own);
          if (written.empty()) break;
          one.array->written(copy, written);
          own.begin = written.end;
        }
      }
    }
  }

private:
  void settle(bool arrived) {
    for (const item& one : items_)
      if (one.array != nullptr) one.array->settle(arrived);
  }

  /// Plans a lane's own rows, or else the rest.
  [[gnu::noinline]] void plan(std::size_t number, move_list& moves, bool own_rows) {
    lane& one = run_.pool.lanes[number];
    const range rows = run_.cut.rows_of(parts_[number].tiles);
    const std::size_t before = moves.bytes();
    std::byte* next_whole = one.wholes.data();
    for (std::size_t n = 0; n < items_.size(); ++n) {
      const item& declared = items_[n];
      if (declared.mode == access::accumulate || declared.by_rows() != own_rows) continue;
      binding& where = bound_[(number * items_.size()) + n];
      if (declared.array != nullptr) {
        mirror& copy = declared.array->on(number);
        where = declared.bind(copy.memory.data(), copy.window.begin);
        if (declared.reads(run_.what.indices))
          declared.array->plan_refresh(copy, own_rows ? declared.own(rows) : declared.reach(rows),
                                       moves);
      } else if (one.is_host()) {
        where = declared.bind(declared.host, declared.host_origin);
      } else if (!own_rows) {
        where = declared.bind(next_whole, 0);
        moves.add(one.at(next_whole), on_host(declared.host), declared.bytes_of(declared.size),
                  &one);
        next_whole += aligned(declared.bytes_of(declared.size));
      }
    }
    one.last.bytes += moves.bytes() - before;
  }

  /// Sets the tiles that wait for stale halos, if those are best fetched beside the interior.
  bool find_edges(std::size_t number) {
    part& share = parts_[number];
    const range rows = run_.cut.rows_of(share.tiles);
    index low = 0;
    index high = 0;
    bool in_place = false;
    for (const item& one : items_) {
      if (one.array == nullptr || (one.before == 0 && one.after == 0)) continue;
      const range own = one.own(rows);
      const range all = one.with_halo(rows);
      const mirror& copy = one.array->on(number);
      if (!one.array->has(copy, {all.begin, own.begin})) low = greater(low, one.before);
      if (!one.array->has(copy, {own.end, all.end})) high = greater(high, one.after);
      in_place = in_place || one.writes();
    }
    if (low == 0 && high == 0) return false;

    // The edges have one worker, so they must be small beside the others' slices. Host lanes share
    // a mirror, so with two of them one could need rows that the other has yet to fetch.
    int hosts = 0;
    for (const lane& other : run_.pool.lanes) hosts += other.is_host() ? 1 : 0;
    share.edges = {run_.cut.tiles_of({rows.begin, rows.begin + lesser(low, rows.size())}),
                   run_.cut.tiles_of({rows.end - lesser(high, rows.size()), rows.end})};
    if (in_place || parts_.size() == 1 || team_limit() == 1 ||
        (hosts > 1 && run_.pool.lanes[number].is_host()) ||
        (share.edges[0].size() + share.edges[1].size()) * 4 * share.workers > share.tiles.size())
      share.edges = {};
    return share.has_edges();
  }

  void plan_halos(std::size_t number, move_list& moves) {
    const range rows = run_.cut.rows_of(parts_[number].tiles);
    const std::size_t before = moves.bytes();
    for (const item& one : items_)
      if (one.array != nullptr && (one.before != 0 || one.after != 0))
        one.array->plan_refresh(one.array->on(number), one.reach(rows), moves);
    run_.pool.lanes[number].last.bytes += moves.bytes() - before;
  }

  const context& run_;
  list_view<const item> items_;
  list_view<part> parts_;
  std::vector<binding> bound_;
};

} // namespace ompsplit::detail
