// The one driver: every algorithm's calls come through `execute`.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/data/validate.hpp>
#include <ompsplit/exec/access_check.hpp>
#include <ompsplit/exec/call.hpp>
#include <ompsplit/exec/offers.hpp>
#include <ompsplit/exec/residency.hpp>
#include <ompsplit/exec/round.hpp>
#include <ompsplit/exec/tallies.hpp>
#include <ompsplit/exec/verify.hpp>
#include <ompsplit/exec/vetting.hpp>
#include <ompsplit/schedule/balancer.hpp>
#include <ompsplit/schedule/planner.hpp>
#include <ompsplit/schedule/weights.hpp>

#include <cstddef>
#include <string>
#include <vector>

namespace ompsplit::detail {

/// Decides who runs what, and runs rounds until every tile is done.
class driver {
public:
  explicit driver(const context& run)
      : run_(run), lanes_(run.pool.lanes), parts_(lanes_.size()), strikes_(lanes_.size()),
        meter_(run) {}

  /// Rows of arrays run on the lanes that own them.
  [[gnu::noinline]] void run_resident(const item& anchor) {
    const residency home(run_, anchor);
    for (;;) {
      if (!home.assign(parts_)) refuse();
      staff(run_, parts_, true);
      const bool planned = plan_sole_host();
      round work(run_, parts_, meter_);
      std::size_t n = 0;
      while (n < lanes_.size() &&
             (parts_[n].workers == 0 || (usable(n) && work.reserve(n, home.owned(n)))))
        ++n;
      if (n < lanes_.size()) {
        if (lanes_[n].trouble.empty())
          lanes_[n].trouble = "an allocation failed, so its share was cut";
        home.cuts().squeeze(n);
        continue;
      }
      for (n = 0; n < lanes_.size(); ++n) {
        const verdict why = home.cuts().why(n);
        lanes_[n].last.idle_because =
            why != verdict::takes_part ? explain(why) : "it owns none of these rows";
      }
      work.run(nullptr);
      if (!work.undone.ranges().empty()) refuse();
      if (planned) record(work, nullptr);
      home.learn(parts_, work.seconds());
      return;
    }
  }

  /// Host data goes wherever the work does, so another lane can take over from one that fails.
  [[gnu::noinline]] void run_travelling() {
    for (std::size_t n = 0; n < lanes_.size(); ++n) {
      const bool shunned = run_.pool.calls < run_.history.lanes[n].shunned_until;
      if (!usable(n) || shunned || !can_hold(run_, lanes_[n])) strikes_[n] = out;
      lanes_[n].last.idle_because =
          shunned ? "it failed in a recent call" : explain(verdict::cannot_hold);
    }
    bool first = true;
    for (pending_.insert(run_.tiles); !pending_.ranges().empty(); first = false) {
      const range tiles = pending_.ranges().front();
      for (part& share : parts_) share = {};
      if (first && !run_.pool.fixed_weights)
        run_adaptive();
      else
        run_weighted(tiles, first);
    }
  }

  void finish() const { meter_.finish(); }

private:
  static constexpr char out = 2; ///< strikes

  [[nodiscard]] bool usable(std::size_t n) const {
    const lane& one = lanes_[n];
    return one.is_host() ||
           (one.checked && one.sound() &&
            (run_.code.hands_over || run_.history.lanes[n].build != image_build::unknown));
  }

  /// Asks the planner which of the lanes that `offered` admits should run, with how many workers.
  template <std::predicate<std::size_t> Offered>
  int plan(const Offered& offered) {
    offers_.resize(lanes_.size());
    plans_.resize(lanes_.size());
    for (std::size_t n = 0; n < lanes_.size(); ++n)
      offers_[n] =
          offered(n) ? offer_of(run_, lanes_[n], parts_[n], meter_) : lane_offer{.limit = 0};
    return choose();
  }

  [[gnu::noinline]] int choose() {
    const index units = run_.tiles.size() / unit();
    run_.history.rates.choose(
        {units, static_cast<double>(run_.what.own_indices().count()) / static_cast<double>(units),
         run_.threads, team_limit(), 2e-6, run_.code.hands_over},
        offers_, plans_);
    int taking_part = 0;
    for (std::size_t n = 0; n < lanes_.size(); ++n) {
      const int workers = plans_[n].workers;
      if (workers != 0) ++taking_part;
      if (offers_[n].limit != 0) lanes_[n].last.idle_because = explain(plans_[n].why);
      parts_[n].workers = workers;
      parts_[n].tiles = workers != 0 ? run_.tiles : range{};
      parts_[n].rate = plans_[n].rate * static_cast<double>(unit());
    }
    // The host alone deals single tiles, so a few long rows still keep all its threads busy.
    // A device alone, with nothing to stream, needs one launch.
    for (std::size_t n = 0; n < lanes_.size() && taking_part == 1; ++n) {
      int& workers = parts_[n].workers;
      if (offers_[n].host && workers == units && unit() > 1)
        workers = static_cast<int>(
            lesser<index>(lesser(offers_[n].workers, team_limit()), run_.tiles.size()));
      if (!offers_[n].host && !run_.streams) workers = lesser(workers, 1);
    }
    return taking_part;
  }

  [[nodiscard]] index unit() const { return run_.cut.per_band; }

  /// If the host has all the work, the planner knows whether threads repay their start.
  bool plan_sole_host() {
    for (std::size_t sole = 0; sole < lanes_.size(); ++sole)
      if (parts_[sole].tiles == run_.tiles && lanes_[sole].is_host())
        return plan([sole](std::size_t n) { return n == sole; }) == 1;
    return false;
  }

  [[gnu::noinline]] void record(const round& work, const balancer* dealt) {
    std::vector<lane_outcome> outcomes(lanes_.size());
    for (std::size_t n = 0; n < lanes_.size(); ++n)
      outcomes[n] = {parts_[n].tiles_done / unit(), parts_[n].chunks,
                     parts_[n].busy * greater(plans_[n].workers, 1) /
                         greater(parts_[n].workers, 1)};
    run_.history.rates.record(outcomes, work.seconds(), dealt);
  }

  void run_adaptive() {
    const int taking_part = plan([this](std::size_t n) { return strikes_[n] < out; });
    round work(run_, parts_, meter_);
    if (taking_part == 0) return; // the next round finds out why
    if (taking_part == 1) {
      if (attempt(work, run_.tiles, nullptr)) record(work, nullptr);
      return;
    }
    balancer policy(run_.tiles.size() / unit(), offers_, plans_, run_.history.rates.flat());
    shared_cursor cursor(policy, run_.tiles, unit());
    if (attempt(work, run_.tiles, &cursor)) record(work, &policy);
  }

  [[gnu::noinline]] void run_weighted(range tiles, bool first) {
    const index bands = tiles.size() / unit();
    std::vector<double> weights(lanes_.size());
    std::vector<index> capacity(lanes_.size());
    std::vector<index> cuts(lanes_.size() + 1);
    for (std::size_t n = 0; n < lanes_.size(); ++n) {
      weights[n] = run_.pool.fixed_weights ? lanes_[n].weight : 1;
      capacity[n] = strikes_[n] < out ? bands : 0;
    }
    if (!cut_by_weight(bands, weights, capacity, cuts)) refuse();
    for (std::size_t n = 0; n < lanes_.size(); ++n) {
      parts_[n].tiles = shifted({cuts[n] * unit(), cuts[n + 1] * unit()}, tiles.begin);
      if (first && capacity[n] != 0)
        lanes_[n].last.idle_because =
            weights[n] == 0 ? "its weight is 0" : "its share rounds to nothing";
    }
    staff(run_, parts_, false);
    const bool planned = first && plan_sole_host();
    for (std::size_t n = 0; n < lanes_.size(); ++n)
      if (strikes_[n] != 0) parts_[n].workers = lesser(parts_[n].workers, 1);
    round work(run_, parts_, meter_);
    if (attempt(work, tiles, nullptr) && planned) record(work, nullptr);
  }

  /// Runs a round, and leaves pending what it did not finish. True if nothing failed.
  [[gnu::noinline]] bool attempt(round& work, range tiles, shared_cursor* cursor) {
    for (std::size_t n = 0; n < lanes_.size(); ++n)
      if (parts_[n].workers != 0 && !work.reserve(n, {})) {
        lanes_[n].trouble = "no memory for the whole(...) data";
        strike(n, out);
        return false;
      }
    work.run(cursor);
    pending_.erase(tiles);
    if (work.undone.ranges().empty()) return true;
    // A host thread can fail in the middle of a band, and only the host can finish it there.
    for (const range left : work.undone.ranges())
      if (left.begin % unit() != 0 || left.end % unit() != 0) refuse();
    for (const range left : work.undone.ranges()) pending_.insert(left);
    for (std::size_t n = 0; n < lanes_.size(); ++n)
      if (parts_[n].failed != part::failure::none)
        strike(n, parts_[n].failed == part::failure::memory ? 1 : out);
    return false;
  }

  /// A lane that is short of memory gets one more try, with everything else moved out of its way.
  OMPSPLIT_COLD void strike(std::size_t n, char count) {
    strikes_[n] = static_cast<char>(strikes_[n] + count);
    if (strikes_[n] < out)
      run_.pool.make_room(n);
    else if (!run_.pool.fixed_weights && !lanes_[n].is_host())
      run_.history.lanes[n].shunned_until = run_.pool.calls + 16;
  }

  [[noreturn]] OMPSPLIT_COLD void refuse() const {
    std::string message = "ompsplit: no device can finish this call";
    bool memory = true;
    for (std::size_t n = 0; n < lanes_.size(); ++n) {
      const lane& one = lanes_[n];
      const std::string& cause = one.sound() ? one.trouble : one.failure;
      const char* fallback =
          one.last.items != 0 ? "it finished its own part" : explain(verdict::cannot_hold);
      message += format("\n  %s: %s", run_.pool.listing[n].name.c_str(),
                        cause.empty() ? fallback : cause.c_str());
      if (one.memory.cap != no_cap)
        message += format(" (its memory cap is %zu bytes)", one.memory.cap);
      memory = memory && one.sound() && !cause.starts_with("copying");
      run_.history.lanes[n].shunned_until = 0;
    }
    if (memory) throw memory_error(message);
    throw device_error(message);
  }

  const context& run_;
  std::vector<lane>& lanes_;
  std::vector<part> parts_;
  std::vector<char> strikes_;
  std::vector<lane_offer> offers_;
  std::vector<lane_plan> plans_;
  range_set pending_;
  progress_meter meter_;
};

/// The checks that come before work: of the devices, and of the body's accesses.
OMPSPLIT_COLD inline void inspect(const context& run) {
  const settings& options = run.pool.options;
  if (!run.history.vetted) vet_lanes(run);
  if (!run.what.items.empty() && options.check != checking::none &&
      (options.check == checking::all || !run.history.vetted))
    access_check(run, options.check == checking::all).run();
  if (options.verify) verify_lanes(run);
  run.history.vetted = true;
  for (const lane& one : run.pool.lanes)
    run.history.vetted = run.history.vetted && one.trouble.empty();
}

/// Runs `code` over the rows of `what`. Its results stay in `code`.
[[gnu::noinline]] inline void execute(pool_state& pool, const call& what, job& code) {
  const pool_turn turn(pool);
  const double start = now();
  validate(what.indices);
  const space own = what.own_indices();
  ++pool.calls;
  for (const item& one : what.items)
    if (one.array != nullptr && one.array->pool.get() == &pool) one.array->last_call = pool.calls;
  validator(pool, own, what.items).run();

  pool.last_label = what.label;
  pool.last_items = own.count();
  pool.last_seconds = 0;
  for (lane& one : pool.lanes) {
    one.last = {.idle_because = "there was nothing to do"};
    one.trouble.clear();
  }
  if (own.count() == 0) return;

  const item* const anchor = anchor_of(what.items);
  const context run{pool, what, code, pool.history_of(code.key, own.count(), anchor != nullptr)};
  if (run.tallies) discard_tallies(pool);
  if (!run.history.vetted || pool.options.check == checking::all || pool.options.verify)
    inspect(run);
  for (std::size_t n = 0; n < pool.lanes.size(); ++n)
    pool.lanes[n].last.unoptimised = run.history.lanes[n].build == image_build::heap_bound;
  driver work(run);
  if (anchor != nullptr)
    work.run_resident(*anchor);
  else
    work.run_travelling();
  if (run.tallies) close_tallies(run);
  pool.last_seconds = now() - start;
  work.finish();
}

} // namespace ompsplit::detail
