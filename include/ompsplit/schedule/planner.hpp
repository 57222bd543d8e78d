// Chooses which lanes take part in a call, by comparing whole calls of a few line-ups.
#pragma once

#include <ompsplit/core/range.hpp>
#include <ompsplit/schedule/balancer.hpp>
#include <ompsplit/schedule/estimate.hpp>
#include <ompsplit/schedule/offer.hpp>
#include <ompsplit/schedule/roster.hpp>

#include <array>

#include <cstddef>
#include <span>

namespace ompsplit::detail {

/// One for each body and size class. Allocates only when the number of lanes changes.
class planner {
public:
  /// Every lane sits out only if none can hold the data.
  void choose(const job_shape& job, std::span<const lane_offer> offers, std::span<lane_plan> out) {
    if (offers.size() != roster_.size()) {
      *this = {};
      roster_.reset(offers.size());
      items_ = items(job);
    }
    const bool changed =
        roster_.offer(offers) || job.threads != job_.threads || job.team_limit != job_.team_limit;
    job_ = job;
    retrying_ = false;
    if (changed || (!repeat_ && clock_ >= next_review_)) review();
    roster_.plan(job, small_, retrying_, out);
  }

  /// Whether rates held along the range when the chosen line-up last ran.
  [[nodiscard]] bool flat() const { return histories_[current_].flat; }

  /// Learns from the call last chosen. `dealt` is null if one lane ran.
  void record(std::span<const lane_outcome> outcomes, double wall, const balancer* dealt) {
    const bool cold = roster_.record(job_, retrying_, outcomes);
    // The first call pays for the change of line-up, and the second shows what it can do.
    repeat_ = cold || retrying_;
    clock_ += wall;
    history& past = histories_[current_];
    past.flat = dealt != nullptr && !cold && dealt->was_flat();
    const double fixed = lesser(chosen_.overhead, wall);
    double time = fixed + ((wall - fixed) * items_ / items(job_));
    // A line-up that left a lane idle must not win by luck over the one without that lane.
    if (roster_.any_idle()) time = (1.05 * time) + chosen_.jitter;
    if (!past.time.known()) past.excuse = time > 1.5 * chosen_.time ? chosen_.time : never;
    past.time.add(time, chosen_.jitter);
    past.last_run = clock_;
    if (past.time.value() > rival_) next_review_ = 0;
  }

private:
  using hosts = recipe::hosts;
  using devices = recipe::devices;

  /// The first two open a large job and a small one.
  static constexpr std::array<recipe, 9> recipes{{{hosts::crew, devices::all, 3},
                                                  {hosts::crew, devices::none},
                                                  {hosts::one_thread, devices::none},
                                                  {hosts::none, devices::best, 6},
                                                  {hosts::none, devices::best, 0},
                                                  {hosts::none, devices::useful, 6},
                                                  {hosts::crew, devices::useful, 6},
                                                  {hosts::crew, devices::useful, 3},
                                                  {hosts::crew, devices::useful, 1}}};
  static constexpr double small_items = 32768;
  /// The part of all time that may be lost to retrying line-ups that were slower.
  static constexpr double retry_budget = 0.005;

  /// Times are scaled to a job of `items_`.
  struct history {
    headcount heads;
    estimate time;
    double excuse = never; ///< The prediction, if the first call was far slower.
    bool flat = false;

    double last_run = 0; ///< By `clock_`.
    int seen = -1;       ///< The last review that considered it.
  };

  struct option {
    recipe how;
    lineup forecast;
    history* past = nullptr;
  };

  static double items(const job_shape& job) {
    return greater(static_cast<double>(job.units) * job.items_per_unit, 1.0);
  }

  /// Finds the line-up's history, or starts one in place of the least recently considered.
  history& history_of(headcount heads) {
    history* oldest = histories_.data();
    for (history& past : histories_) {
      if (past.heads == heads) return past;
      if (past.seen < oldest->seen) oldest = &past;
    }
    *oldest = {};
    oldest->heads = heads;
    oldest->last_run = clock_;
    return *oldest;
  }

  /// The least that a line-up's next call can be hoped to take.
  static double hope(const option& o) {
    const history& past = *o.past;
    const double predicted = o.forecast.overhead + (0.9 * (o.forecast.time - o.forecast.overhead));

    if (!past.time.known()) return predicted;
    const double time = past.time.value();
    const double measured =
        greater(time - past.time.doubt(time, o.forecast.jitter), lesser(time, o.forecast.overhead));
    return past.time.samples() > 1 ? measured : lesser(measured, past.excuse);
  }

  [[gnu::cold]] void review() {
    job_shape job = job_;
    job.items_per_unit *= items_ / items(job_);
    roster_.rank(job, clock_);
    reviews_ = (reviews_ + 1) % (1 << 30);
    std::array<option, recipes.size()> all;
    std::size_t count = 0;
    for (const recipe how : recipes) {
      const lineup forecast = roster_.pick(job, how);
      if (forecast.heads == headcount{}) continue;
      history& past = history_of(forecast.heads);
      if (past.seen != reviews_) all[count++] = {how, forecast, &past};
      past.seen = reviews_;
    }
    next_review_ = 0;
    if (count == 0) return;

    const option& next = select({all.data(), count});
    current_ = static_cast<std::size_t>(next.past - histories_.data());
    chosen_ = roster_.pick(job, next.how);
    const double time = next.past->time.value();
    small_ = chosen_.heads.devices == 0 && (time > 0 ? time < small_job : items_ < small_items);
  }

  /// Picks a line-up that may beat the best, or one that is due a retry, or else the best.
  const option& select(std::span<const option> options) {
    const option* best = nullptr;
    const option* hopeful = options.data();
    for (const option& o : options) {
      const estimate& time = o.past->time;
      if (time.known() && (best == nullptr || time.value() < best->past->time.value())) best = &o;
      if (hope(o) < hope(*hopeful)) hopeful = &o;
    }
    if (best == nullptr) {
      for (const option& o : options)
        if (items_ < small_items && o.forecast.heads.devices == 0) return o;
      return options.front();
    }
    if (hopeful != best || best->past->time.samples() < 2) return *hopeful;

    const double time = best->past->time.value();
    double soonest = clock_ + lesser(clock_ / 2, 1000 * time);
    rival_ = never;
    for (const option& o : options) {
      if (&o == best || o.forecast.overhead > time) continue;
      rival_ = lesser(rival_, hope(o) + (time - hope(*best)));
      // A change of line-up also resizes the team and leaves caches cold.
      const double slower = greater(o.past->time.value(), o.forecast.time) - time;
      const double loss = (2 * greater(slower, 0.1 * time)) + (20 * job_.fork);
      const double due =
          o.past->last_run + (loss * static_cast<double>(options.size() - 1) / retry_budget);
      soonest = lesser(soonest, due);
      if (due > clock_) continue;
      o.past->time = {};
      retrying_ = true;
      return o;
    }
    next_review_ = soonest;
    return *best;
  }

  roster roster_;
  job_shape job_;
  lineup chosen_;
  std::size_t current_ = 0;
  double items_ = 1;       ///< In the first call.
  double clock_ = 0;       ///< The sum of all calls' times.
  double next_review_ = 0; ///< By `clock_`.
  double rival_ = never;   ///< A time beyond which another line-up looks better.
  int reviews_ = 0;
  bool retrying_ = false; ///< This call retries a line-up that was slower.
  bool repeat_ = false;   ///< The next call keeps the line-up.
  bool small_ = false;
  std::array<history, 16> histories_;
};

} // namespace ompsplit::detail
