// Builds line-ups of lanes and crews, and predicts their times from each lane's measured rate.
#pragma once

#include <ompsplit/core/list_view.hpp>
#include <ompsplit/core/range.hpp>
#include <ompsplit/schedule/estimate.hpp>
#include <ompsplit/schedule/offer.hpp>

#include <cstddef>
#include <vector>

namespace ompsplit::detail {

/// A way to pick a line-up.
struct recipe {
  enum class hosts : unsigned char { none, one_thread, crew };
  /// `leader` and `soloist` recall the best line-up so far, and the best of one device.
  enum class devices : unsigned char { none, best, useful, all, leader, soloist };
  hosts host = hosts::none;
  devices device = devices::none;
  int sixths = 6; ///< The part of its largest crew that a device gets; at least one worker.
};

/// Devices join fastest first, so these counts tell line-ups apart.
struct headcount {
  int host_workers = 0;
  int devices = 0;
  int device_workers = 0;
  std::size_t sole_device = 0; ///< Which one, if there is just one.
  friend bool operator==(headcount, headcount) = default;
};

struct lineup {
  headcount heads;
  double overhead = 0; ///< Seconds that do not depend on the job's size.
  double jitter = 0;   ///< Its longest launch latency, which can double for no reason.
  double time = never; ///< Hopeful: it ignores contention, and an unmeasured lane takes no time.
};

/// What is known of each lane for one body and size class.
class roster {
public:
  [[nodiscard]] std::size_t size() const { return lanes_.size(); }

  [[gnu::cold, gnu::noinline]] void reset(std::size_t lanes) {
    lanes_ = std::vector<lane>(lanes);
    for (std::size_t i = 0; i < lanes; ++i) lanes_[i].number = lanes_[i].ranked = i;
  }

  /// Notes the offers. Returns whether they differ enough to need a new line-up.
  bool offer(list_view<const lane_offer> offers) {
    bool changed = false;
    bool host_found = false;
    for (std::size_t i = 0; i < offers.size(); ++i) {
      lane_offer& old = lanes_[i].offer;
      changed =
          changed || old.workers != offers[i].workers || (old.limit > 0) != (offers[i].limit > 0);
      old = offers[i];
      // A second host lane is planned like a device.
      old.host = old.host && !host_found;
      host_found = host_found || old.host;
    }
    return changed;
  }

  /// Sorts the lanes by their time alone. Near ties keep their order, so that noise moves nothing.
  [[gnu::cold, gnu::noinline]] void rank(const job_shape& job, double clock) {
    // Lanes never measured on a full chunk may lead only a few at a time, or a machine with many
    // devices would do nothing but try them.
    index auditions = 3 + lesser(calls_ / 64, static_cast<index>(clock / (10 * start_up)));
    for (const lane& l : lanes_) auditions -= l.proven && !l.offer.host ? 1 : 0;
    for (lane& l : lanes_) {
      const auto work = static_cast<double>(greater(job.units, l.offer.fill));
      const double hoped = work * cost(l, job, device_crew(l, job, 6, job.threads));
      // Among many, a lane with no measurement at all waits for a call that uses them all.
      const bool waits = !l.cost.known() && size() > 4 && job.team_limit > 1;
      l.alone =
          l.proven || (auditions > 0 && !waits) ? l.offer.setup + l.offer.latency + hoped : never;
    }
    for (std::size_t i = 1; i < size(); ++i)
      for (std::size_t j = i; j > 0 && 1.02 * at(j).alone < at(j - 1).alone; --j) {
        const std::size_t faster = lanes_[j].ranked;
        lanes_[j].ranked = lanes_[j - 1].ranked;
        lanes_[j - 1].ranked = faster;
      }
  }

  /// Makes the recipe's line-up the current one.
  [[gnu::cold, gnu::noinline]] lineup pick(const job_shape& job, recipe how) {
    const bool kept = how.device >= recipe::devices::leader;
    int devices = 0;
    lane* host = nullptr;
    for (lane& l : lanes_) {
      l.workers = 0;
      l.why = job.team_limit > 1 ? verdict::would_delay : verdict::no_thread;
      if (l.offer.limit <= 0)
        l.why = verdict::cannot_hold;
      else if (!l.offer.host)
        ++devices;
      else if (kept ? l.kept(how.device) > 0 : how.host != recipe::hosts::none)
        host = &l;
    }

    if (how.device == recipe::devices::none) devices = 0;
    if (how.device == recipe::devices::best) devices = lesser(devices, 1);

    forecast sum;
    int threads = job.threads;
    int room = greater(job.team_limit, 1);
    // Each device has a fair part of the threads, and leaves the host one.
    const int each = (lesser(threads, room) - (host != nullptr ? 1 : 0)) / greater(devices, 1);
    for (std::size_t i = 0; i < size() && sum.result.heads.devices < devices; ++i) {
      lane& l = at(i);
      if (l.offer.host || l.offer.limit <= 0 || (kept && l.kept(how.device) == 0)) continue;
      // A job that cannot fill one device has no use for many.
      if (sum.result.heads.devices >= (l.offer.fill < job.units ? job.units : 16)) continue;
      const int crew =
          kept ? l.kept(how.device) : lesser(device_crew(l, job, how.sixths, each), room);
      if (crew == 0) {
        l.why = verdict::no_thread;
        continue;
      }
      const forecast with = joined(sum, l, job, crew);
      // Launches get in each other's way, so a device must gain a little to be worth having.
      const double margin = l.offer.latency * (l.cost.known() ? 0.125 : 4);
      const bool gains = with.result.time + margin < sum.result.time;
      if (how.device == recipe::devices::useful && !gains) continue;
      sum = with;
      l.workers = crew;
      room -= crew;
      if (!l.offer.pinned_crew) threads -= crew;
    }
    if (host != nullptr) {
      if (!host->offer.pinned_crew) room = within(threads, 0, room);
      const int most = how.host == recipe::hosts::crew ? host->offer.workers : 1;
      host->workers = kept ? host->kept(how.device) : lesser(most, room);
      if (host->workers > 0)
        sum = joined(sum, *host, job, host->workers);
      else
        host->why = verdict::no_thread;
    }
    if (sum.result.heads.host_workers + sum.result.heads.device_workers > 1) {
      sum.result.overhead += job.fork;
      sum.result.time += job.fork;
    }
    return sum.result;
  }

  /// Remembers the current line-up as the leader or the soloist.
  void keep(recipe::devices as) {
    for (lane& l : lanes_) l.kept(as) = l.workers;
  }

  void forget_kept() {
    for (lane& l : lanes_) l.as_leader = l.as_soloist = 0;
  }

  /// Writes out the current line-up. `small` says that the job is not worth a launch, and `afresh`
  /// that lanes which sat idle must be measured again.
  void plan(const job_shape& job, bool small, bool afresh, list_view<lane_plan> out) const {
    for (std::size_t i = 0; i < out.size(); ++i) {
      const lane& l = lanes_[i];
      if (l.workers == 0) {
        out[i] = {0, small && l.why != verdict::cannot_hold ? verdict::job_too_small : l.why, 0};
        continue;
      }
      const double unit = l.cost.value() * job.items_per_unit * greater(l.workers, l.crew);
      const bool trusted = unit > 0 && !l.cost.shaken() && !(afresh && l.idle);
      out[i] = {l.workers, verdict::takes_part, trusted ? 1 / unit : 0};
    }
  }

  /// Learns from a call of the current line-up. Returns whether it had to start workers.
  bool record(const job_shape& job, bool afresh, list_view<const lane_outcome> outcomes) {
    ++calls_;
    bool any_cold = false;
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      lane& l = lanes_[i];
      const lane_outcome& done = outcomes[i];
      const bool stale = afresh && l.idle;
      l.idle = done.units <= 0;
      if (l.idle || l.workers == 0) continue;
      const auto chunks = static_cast<double>(done.chunks);
      const double units =
          greater(static_cast<double>(done.units), chunks * static_cast<double>(l.offer.fill));
      const double time = working_time(done.busy, chunks * l.offer.latency) / l.workers;
      // The host's threads all start with its first team.
      const bool cold = l.workers > l.largest_crew && (!l.offer.host || l.largest_crew < 2);
      l.largest_crew = greater(l.largest_crew, l.workers);
      any_cold = any_cold || cold;
      if (cold && time < 4 * start_up) continue;

      const double per_item = 1 / (units * job.items_per_unit);
      if (stale || l.crew != l.workers) l.cost = {};
      l.crew = l.workers;
      l.proven = l.proven || done.units >= lesser(l.offer.fill, job.units);
      l.cost.add(time * per_item, l.offer.latency * per_item);
      // Launches are often late and never early, so quick calls tell most about a lane.
      const double drifted = l.quick + ((l.cost.value() - l.quick) / 8);
      l.quick = lesser(time * per_item, l.cost.samples() == 1 ? never : drifted);
      l.hoped = greater(l.quick - l.cost.doubt(l.quick, l.offer.latency * per_item), l.quick / 8);
    }
    return any_cold;
  }

  /// Whether a lane of the current line-up got no work in the last call.
  [[nodiscard]] bool any_idle() const {
    bool any = false;
    for (const lane& l : lanes_) any = any || (l.idle && l.workers > 0);
    return any;
  }

private:
  /// The most that starting threads, loading code and pinning buffers is assumed to add to a call.
  static constexpr double start_up = 0.02;

  struct lane {
    std::size_t number = 0;
    lane_offer offer;
    estimate cost;    ///< Seconds an item, for the whole lane with `crew` workers.
    double quick = 0; ///< The same, in its quicker calls.
    double hoped = 0; ///< The least that it may really be.
    int crew = 0;
    int largest_crew = 0;
    bool proven = false;    ///< It has been measured on a full chunk.
    bool idle = false;      ///< It got no work in the last call.
    double alone = 0;       ///< What it is ranked by.
    std::size_t ranked = 0; ///< The lane that has this position in the ranking.
    int as_leader = 0;
    int as_soloist = 0;
    int workers = 0;
    verdict why = verdict::would_delay;

    int& kept(recipe::devices as) { return as == recipe::devices::leader ? as_leader : as_soloist; }
  };

  /// A line-up in the making.
  struct forecast {
    lineup result;
    double rate = 0;
    double missed = 0;  ///< Units that the lanes could have done during their overheads.
    double longest = 0; ///< The longest that any lane needs for a single chunk.
  };

  lane& at(std::size_t rank) { return lanes_[lanes_[rank].ranked]; }

  /// At least one worker, and no more than `most` or than the job has full chunks.
  static int device_crew(const lane& l, const job_shape& job, int sixths, int most) {
    if (l.offer.pinned_crew) return greater(l.offer.workers, 1);
    const index chunks = ceil_div(job.units, greater<index>(l.offer.fill, 1));
    return static_cast<int>(
        within<index>(chunks, 1, greater(lesser(l.offer.workers * sixths / 6, most), 1)));
  }

  /// Seconds a unit. Hopes that more workers gain in full, and that fewer lose only a part.
  static double cost(const lane& l, const job_shape& job, int workers) {
    const double fewer = static_cast<double>(l.crew) / greater(workers, 1);
    const double item = l.hoped * lesser(fewer, __builtin_sqrt(fewer));
    return greater(item * job.items_per_unit, 1e-30);
  }

  static forecast joined(forecast sum, const lane& l, const job_shape& job, int workers) {
    const double overhead = l.offer.setup + l.offer.latency;
    const double unit = cost(l, job, workers);
    sum.rate += 1 / unit;
    sum.missed += overhead / unit;
    sum.longest = greater(sum.longest, overhead + (static_cast<double>(l.offer.fill) * unit));
    lineup& result = sum.result;
    result.time = greater(sum.longest, (static_cast<double>(job.units) + sum.missed) / sum.rate);
    result.overhead = greater(result.overhead, overhead);
    if (l.offer.host) {
      result.heads.host_workers = workers;
    } else {
      result.heads.device_workers += workers;
      result.heads.sole_device = ++result.heads.devices == 1 ? l.number : 0;
      result.jitter = greater(result.jitter, l.offer.latency);
    }
    return sum;
  }

  std::vector<lane> lanes_;
  index calls_ = 0;
};

} // namespace ompsplit::detail
