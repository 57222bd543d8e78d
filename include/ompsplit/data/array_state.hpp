// Where an array's elements are, and which copies of them are current.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/range_set.hpp>
#include <ompsplit/data/moves.hpp>
#include <ompsplit/data/partition.hpp>
#include <ompsplit/device/memory.hpp>
#include <ompsplit/pool/state.hpp>

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

namespace ompsplit::detail {

/// A periodic halo reaches up to one period past either end of its data. These are the parts of
/// `elements` before, inside and after the data, each moved to where it really is.
constexpr std::array<range, 3> unwrapped(range elements, index size) {
  return {shifted(intersect(elements, {-size, 0}), size), intersect(elements, {0, size}),
          shifted(intersect(elements, {size, 2 * size}), -size)};
}

/// A lane's copy of part of an array.
struct mirror {
  lane* owner = nullptr; ///< null on the host
  buffer memory{};
  range window{}; ///< the elements it has room for, each once; may pass the ends, as a halo does
  range_set current{};
  range_set arriving{}; ///< planned, and current once the moves have run
};

/// Every element is current in at least one mirror. The host's mirror has room for all of them, in
/// pages that cost nothing until they are written. Callers hold the pool's turn.
class array_state final : public tenant {
public:
  const std::shared_ptr<pool_state> pool;
  const std::size_t element_size;
  const index size;
  bool ascending = false; ///< checked as offsets, and not written since
  range_set outdated;     ///< elements that another MPI rank has written since this one did

  OMPSPLIT_COLD array_state(const std::shared_ptr<pool_state>& owner, std::size_t element,
                            index count)
      : pool(owner), element_size(element), size(count), mirrors_(owner->lanes.size() + 1) {
    if (!home().memory.reserve(greater<std::size_t>(bytes(), 1)))
      throw memory_error(
          format("ompsplit: the host has no room for an array of %zu bytes", bytes()));
    home().window = {0, size};
    home().current.insert(home().window);
    for (std::size_t n = 0; n < pool->lanes.size(); ++n) {
      lane& one = pool->lanes[n];
      mirrors_[n].owner = &one;
      mirrors_[n].memory = buffer(place::device, one.device->number, &one.memory);
    }
    const std::scoped_lock lock(pool->tenants_mutex);
    pool->tenants.push_back(this);
  }
  array_state(const array_state&) = delete;
  array_state& operator=(const array_state&) = delete;
  OMPSPLIT_COLD ~array_state() {
    const std::scoped_lock lock(pool->tenants_mutex);
    std::erase(pool->tenants, this);
    if (cuts_) cuts_->leave(bytes());
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_of(size); }
  [[nodiscard]] std::size_t bytes_of(index count) const {
    return static_cast<std::size_t>(count) * element_size;
  }

  [[nodiscard]] const std::shared_ptr<partition>& cuts() const { return cuts_; }
  OMPSPLIT_COLD void adopt(const std::shared_ptr<partition>& shared) {
    shared->join(bytes());
    if (cuts_) cuts_->leave(bytes());
    cuts_ = shared;
  }

  mirror& home() { return mirrors_.back(); }
  mirror& on(std::size_t lane) { return pool->lanes[lane].is_host() ? home() : mirrors_[lane]; }

  /// Gives `copy` room for `needed`, and for `wanted` too if it has to be reallocated anyway. False
  /// if the device has no room.
  bool cover(mirror& copy, range needed, range wanted) {
    if (copy.window == range{0, size} || covers(copy.window, needed)) return true;
    return reallocate(copy, hull(needed, wanted));
  }

  /// Adds the moves that make `elements` current in `to`. `settle` must follow them.
  [[gnu::noinline]] void plan_refresh(mirror& to, range elements, move_list& moves) {
    for (const range part : unwrapped(elements, size))
      for (range gap = missing(to, part); !gap.empty(); gap = missing(to, {gap.end, part.end})) {
        plan_read(gap, address(to, gap.begin), to.owner, moves);
        to.arriving.insert(gap);
      }
  }

  [[nodiscard]] bool has(const mirror& copy, range elements) const {
    const std::array parts = unwrapped(elements, size);
    return missing(copy, parts[0]).empty() && missing(copy, parts[1]).empty() &&
           missing(copy, parts[2]).empty();
  }

  /// Ends what `plan_refresh` began, once the moves have run or failed.
  [[gnu::noinline]] void settle(bool arrived) {
    for (mirror& copy : mirrors_) {
      if (arrived)
        for (const range part : copy.arriving.ranges()) copy.current.insert(part);
      copy.arriving.clear();
    }
  }

  /// Makes every copy of `elements` stale but the one in `writer`.
  [[gnu::noinline]] void written(mirror& writer, range elements) {
    writer.current.insert(elements);
    for (mirror& copy : mirrors_)
      if (&copy != &writer) copy.current.erase(elements);
    outdated.erase(elements);
    ascending = false;
  }

  /// Makes `elements` current on the host, and returns the host's first element.
  [[gnu::noinline]] std::byte* fetch(range elements) {
    if (!has(home(), elements)) {
      move_list moves;
      plan_refresh(home(), elements, moves);
      settle(false);
      moves.run(*pool);
      for (const range part : unwrapped(elements, size)) home().current.insert(part);
    }
    return home().memory.data();
  }

  /// Adds the moves that copy `elements` to `to`, each from the nearest current copy.
  [[gnu::noinline]] void plan_read(range elements, location to, lane* via, move_list& moves) {
    while (!elements.empty()) {
      const mirror* source = &home();
      range run{};
      int best = -1;
      for (const mirror& copy : mirrors_) {
        const range held = copy.current.first_in(elements);
        int nearness = copy.owner == nullptr ? 1 : 0;
        if (copy.owner != nullptr && copy.owner->device == to.device) nearness = 2;
        if (held.empty() || held.begin != elements.begin || nearness <= best) continue;
        source = &copy;
        run = held;
        best = nearness;
      }
      moves.add(to, address(*source, run.begin), bytes_of(run.size()),
                via != nullptr ? via : source->owner);
      to.address += bytes_of(run.size());
      elements.begin = run.end;
    }
  }

  OMPSPLIT_COLD void vacate(std::size_t lane) override {
    if (!pool->lanes[lane].is_host()) empty(mirrors_[lane]);
  }

private:
  [[nodiscard]] location address(const mirror& copy, index element) const {
    const index offset = element - copy.window.begin;
    const index wrapped = offset + (offset < 0 ? size : 0) - (offset >= size ? size : 0);
    return {copy.owner != nullptr ? copy.owner->device : nullptr,
            copy.memory.data() + bytes_of(wrapped)};
  }

  /// The first run of `elements` that `copy` neither has nor is about to get.
  [[gnu::noinline]] static range missing(const mirror& copy, range elements) {
    for (;;) {
      const range stale = copy.current.first_gap(elements);
      const range gap = copy.arriving.first_gap(stale);
      if (stale.empty() || !gap.empty()) return gap;
      elements.begin = stale.end;
    }
  }

  /// Saves on the host whatever only `copy` has, apart from `kept`.
  OMPSPLIT_COLD void rescue(const mirror& copy, const range_set& kept) {
    range_set only = copy.current;
    for (const range part : kept.ranges()) only.erase(part);
    for (const mirror& other : mirrors_)
      if (&other != &copy)
        for (const range part : other.current.ranges()) only.erase(part);
    for (const range part : only.ranges()) fetch(part);
  }

  OMPSPLIT_COLD void empty(mirror& copy) {
    rescue(copy, {});
    copy.current.clear();
    copy.window = {};
    copy.memory.release();
  }

  OMPSPLIT_COLD bool reallocate(mirror& copy, range needed) {
    // Slack absorbs halos and small moves of the cuts. A round start keeps accesses aligned.
    const index slack = needed.size() / 32;
    const range roomy{floor_div(needed.begin - slack, 256) * 256, needed.end + slack};
    for (range window : {hull(needed, intersect(roomy, {0, size})), needed}) {
      if (window.size() >= size) window = {0, size};
      mirror next{copy.owner, copy.memory.sibling(), window};
      if (!next.memory.reserve(bytes_of(window.size()))) {
        empty(copy); // the device may have room for one of the two
        if (!next.memory.reserve(bytes_of(window.size()))) continue;
      }
      for (const range held : copy.current.ranges())
        for (const range part : unwrapped(window, size))
          if (const range kept = intersect(held, part); !kept.empty()) {
            detail::copy(address(next, kept.begin), address(copy, kept.begin),
                         bytes_of(kept.size()));
            next.current.insert(kept);
          }
      rescue(copy, next.current);
      copy = std::move(next);
      return true;
    }
    return false;
  }

  std::vector<mirror> mirrors_; ///< one for each lane, then the host's, which host lanes share
  std::shared_ptr<partition> cuts_;
};

} // namespace ompsplit::detail
