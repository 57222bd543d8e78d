// Runs the planner and the balancer on a modelled machine, in simulated time.
#pragma once

#include "noise.hpp"

#include <ompsplit/schedule/planner.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

namespace sim {

using namespace ompsplit::detail;
using ompsplit::index;
using ompsplit::range;

struct device {
  bool host = false;
  double speed = 0;   ///< Items a second; on the host, for one thread.
  double latency = 0; ///< Seconds a chunk.
  double fill = 1;    ///< Items.
  double link = 0;    ///< Bytes a second.
};

struct machine {
  std::string name;
  std::vector<device> devices;
  int threads = 16;
};

inline constexpr double fork_time = 4e-6;
inline constexpr double memory_bandwidth = 110e9;
inline constexpr double thread_bandwidth = 10e9;
inline constexpr double staging_bandwidth = 6.5e9; ///< Of one thread.
inline constexpr double staging_traffic = 2.2;     ///< Bytes of memory traffic for a staged byte.
inline constexpr double staging_buffer = 8 << 20;
inline constexpr double start_up = 5e-4; ///< Of a worker's first chunk ever.

/// The relative cost of an item at `x`, from 0 to 1 along the range.
using shape = double (*)(double x);
inline double even(double /*x*/) { return 1; }

struct job {
  double items = 0;
  shape cost = even;
  double bytes = 0;        ///< Of host data, for each item.
  double setup = 0;        ///< Seconds before a device's first chunk.
  std::size_t slowed = 0;  ///< This lane runs four times slower...
  double slow_at = never;  ///< ...from this time in each call.
  double stall_chance = 0; ///< That one chunk of a call stalls for ten times the call's work.
  double first_touch = 1;  ///< How many times slower page faults make the first call.
};

/// One body called again and again. Workers go through stages, and compete for resources.
class simulator {
public:
  simulator(machine on, std::uint64_t seed) : machine_(std::move(on)), noise_(seed) {}

  std::vector<lane_plan> plans;
  std::vector<lane_outcome> outcomes;

  /// Changes a lane from the next call on.
  device& lane(std::size_t number) { return machine_.devices[number]; }

  /// Returns the call's time.
  double call(const job& work) {
    prepare(work);
    planner_.choose(
        {units_, work.items / static_cast<double>(units_), machine_.threads, 1024, fork_time},
        offers_, plans);
    const double wall = run();
    planner_.record(outcomes, wall, balancer_ ? &*balancer_ : nullptr);
    return wall;
  }

  /// The time of a warm call on one lane with its best crew, without the planner.
  double alone(const job& work, std::size_t lane, int calls) {
    prepare(work);
    double best = never;
    for (const int crew : {1, offers_[lane].workers}) {
      plans.assign(offers_.size(), {});
      plans[lane].workers = crew;
      run();
      double sum = 0;
      for (int i = 0; i < calls; ++i) sum += run();
      best = std::min(best, sum / calls);
      if (offers_[lane].workers == 1) break;
    }
    return best;
  }

private:
  static constexpr std::size_t pieces = 400;
  static constexpr std::size_t memory = 0; ///< Then each lane's link, launch queue and cores.

  struct stage {
    double left = 0; ///< Seconds, if it had the resource to itself.
    std::size_t resource = memory;
    double load = 0;     ///< The part of a shared resource that it can use.
    bool queues = false; ///< It needs the resource to itself, and waits its turn.
  };

  struct worker {
    std::size_t lane = 0;
    int number = 0;
    std::size_t at = 0; ///< Its stage. The last one does the work.
    double since = -1;  ///< When it took its chunk.
    double entered = 0; ///< When it reached its stage.
    std::array<stage, 5> stages{};
  };

  void prepare(const job& work) {
    if (total_.empty() || work.cost != job_.cost) {
      total_.assign(1, 0);
      for (std::size_t i = 0; i < pieces; ++i)
        total_.push_back(total_.back() + work.cost((static_cast<double>(i) + 0.5) / pieces));
    }
    job_ = work;
    units_ = static_cast<index>(std::clamp(work.items / 2048, 32.0, 4e6));
    const double unit = work.items / static_cast<double>(units_);
    offers_.clear();
    for (const device& d : machine_.devices) {
      lane_offer offer{d.host, d.host ? machine_.threads : 1, false, d.latency};
      if (!d.host) offer.setup = work.setup;
      offer.fill = static_cast<index>(std::ceil(d.fill / unit));
      if (!d.host && work.bytes > 0) {
        offer.workers = 12;
        offer.limit = static_cast<index>(staging_buffer / work.bytes / unit);
      }
      offers_.push_back(offer);
    }
    plans.resize(offers_.size());
    started_.resize(offers_.size());
  }

  /// The part of the whole cost that lies before `unit`.
  [[nodiscard]] double cost_before(index unit) const {
    const double x = static_cast<double>(unit) / static_cast<double>(units_) * pieces;
    const std::size_t i = std::min(static_cast<std::size_t>(x), pieces - 1);
    return std::lerp(total_[i], total_[i + 1], x - static_cast<double>(i)) / total_.back();
  }

  /// Gives the worker its next chunk, if there is one.
  void take(worker& w, double now) {
    lane_outcome& outcome = outcomes[w.lane];
    if (w.since >= 0) outcome.busy += now - w.since;
    const index crew = plans[w.lane].workers;
    const index even_part =
        std::max(ceil_div(units_, crew == 1 ? 1 : 4 * crew), offers_[w.lane].fill);
    const range chunk =
        balancer_ ? balancer_->next(w.number, now)
                  : range{cursor_,
                          std::min(units_, cursor_ + std::min(offers_[w.lane].limit, even_part))};
    if (chunk.empty()) return;
    cursor_ = chunk.end;
    outcome.units += chunk.size();
    ++outcome.chunks;

    const device& d = machine_.devices[w.lane];
    const double items =
        job_.items * static_cast<double>(chunk.size()) / static_cast<double>(units_);
    const double cost = job_.items * (cost_before(chunk.end) - cost_before(chunk.begin));
    const double bytes = items * job_.bytes;
    const double slow = noise_.factor(0.03) * (calls_ == 0 ? job_.first_touch : 1);
    double work = slow * cost * std::max(d.fill / items, 1.0) / d.speed;
    double delay = 0;
    if (w.since < 0 && started_[w.lane] < crew) {
      ++started_[w.lane];
      delay = start_up;
    }
    if (chunk.contains(stall_at_)) delay += 10 * last_wall_;
    const std::size_t own = 1 + (3 * w.lane);
    if (d.host) {
      work = std::max(work, slow * bytes / thread_bandwidth);
      w.stages[3] = {delay + d.latency};
      w.stages[4] = {work, memory, bytes / work / memory_bandwidth};
    } else {
      w.stages = {{{delay},
                   {slow * bytes / staging_bandwidth, memory,
                    staging_traffic * staging_bandwidth / memory_bandwidth},
                   {bytes / d.link, own, 0, true},
                   {noise_.launch(d.latency), own + 1, 0.5},
                   {work, own + 2, 0, true}}};
    }
    w.at = d.host ? 3 : 0;
    w.since = now;
  }

  double run() {
    std::vector<worker> team;
    int lanes = 0;
    for (std::size_t lane = 0; lane < plans.size(); ++lane) {
      lanes += plans[lane].workers > 0 ? 1 : 0;
      for (int i = 0; i < plans[lane].workers; ++i)
        team.push_back({lane, static_cast<int>(team.size()), 4});
    }
    // Workers arrive in any order.
    for (worker& w : team)
      w.stages[4] = {offers_[w.lane].setup + (team.size() > 1 ? fork_time * noise_.uniform() : 0)};
    balancer_.reset();
    if (lanes > 1) balancer_.emplace(units_, offers_, plans, planner_.flat());
    outcomes.assign(plans.size(), {});
    cursor_ = 0;
    const bool stalls = noise_.uniform() < job_.stall_chance;
    stall_at_ = stalls ? static_cast<index>(noise_.uniform() * static_cast<double>(units_)) : -1;

    double now = 0;
    std::vector<double> load(1 + (3 * plans.size()));
    std::vector<const worker*> first(load.size());
    const auto slowness = [&](const worker& w) {
      const bool slowed = w.at == 4 && w.lane == job_.slowed && now >= job_.slow_at;
      const stage& s = w.stages[w.at];
      if (s.queues && first[s.resource] != &w) return never;
      return (slowed ? 4 : 1) * (s.load > 0 ? std::max(load[s.resource], 1.0) : 1);
    };
    while (!team.empty()) {
      std::ranges::fill(load, 0);
      std::ranges::fill(first, nullptr);
      for (const worker& w : team) {
        const stage& s = w.stages[w.at];
        load[s.resource] += s.load;
        if (first[s.resource] == nullptr || w.entered < first[s.resource]->entered)
          first[s.resource] = &w;
      }
      double step = now < job_.slow_at ? job_.slow_at - now : never;
      for (const worker& w : team) step = std::min(step, w.stages[w.at].left * slowness(w));
      for (worker& w : team) w.stages[w.at].left -= step / slowness(w);
      now += step;
      for (worker& w : team)
        while (w.at < w.stages.size() && w.stages[w.at].left < 1e-13) {
          w.entered = now;
          if (++w.at == w.stages.size()) take(w, now);
        }
      std::erase_if(team, [](const worker& w) { return w.at == w.stages.size(); });
    }
    ++calls_;
    if (!stalls) last_wall_ = now;
    return now;
  }

  machine machine_;
  noise noise_;
  job job_;
  index units_ = 0;
  index cursor_ = 0;
  index stall_at_ = -1;
  int calls_ = 0;
  double last_wall_ = 0;
  std::vector<double> total_; ///< The running sum of the cost along the range.
  std::vector<lane_offer> offers_;
  std::vector<int> started_; ///< Each lane's workers that have run before.
  planner planner_;
  std::optional<balancer> balancer_;
};

} // namespace sim
