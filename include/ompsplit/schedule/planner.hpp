// Chooses which lanes take part in a call, by comparing whole calls of a few line-ups.
#pragma once

#include <ompsplit/core/list_view.hpp>
#include <ompsplit/core/range.hpp>
#include <ompsplit/schedule/balancer.hpp>
#include <ompsplit/schedule/estimate.hpp>
#include <ompsplit/schedule/offer.hpp>
#include <ompsplit/schedule/roster.hpp>

#include <array>
#include <cstddef>

namespace ompsplit::detail {

/// One for each body and size class. Allocates only when the number of lanes changes.
class planner {
public:
  /// Every lane sits out only if none can hold the data.
  void choose(const job_shape& job, list_view<const lane_offer> offers, list_view<lane_plan> out) {
    if (offers.size() != roster_.size()) reset(job, offers.size());
    const bool changed =
        roster_.offer(offers) || job.threads != job_.threads || job.team_limit != job_.team_limit;
    job_ = job;
    retrying_ = false;
    if (changed) {
      roster_.forget_kept();
      soloist_time_ = never;
    }
    if (changed || (!repeat_ && clock_ >= next_review_)) review();
    roster_.plan(job, small_, retrying_, out);
  }

  /// Whether rates held along the range when the chosen line-up last ran.
  [[nodiscard]] bool flat() const { return histories_[current_].flat; }

  /// Learns from the call last chosen. `dealt` is null if one lane ran.
  void record(list_view<const lane_outcome> outcomes, double wall, const balancer* dealt) {
    const bool cold = roster_.record(job_, retrying_, outcomes);
    clock_ += wall;
    history& past = histories_[current_];
    past.flat = dealt != nullptr && !cold && dealt->was_flat();
    const double fixed = lesser(chosen_.overhead, wall);
    double time = fixed + ((wall - fixed) * items_ / items(job_));
    // A line-up that left a lane idle must not win by luck over the one without that lane.
    if (roster_.any_idle()) time = (1.05 * time) + chosen_.jitter;
    const bool surprising = !past.time.known() && time > 1.5 * chosen_.time;
    past.time.add(time, chosen_.jitter);
    past.last_run = clock_;
    // A first call pays for the change of line-up, and the second shows what it can do.
    repeat_ = (cold && !repeat_) || retrying_ || surprising || past.time.shaken();

    const double best = histories_[best_].time.value();
    if (current_ == best_ && past.time.shaken()) past.patience = 4;
    if (calls_ < free_calls)
      ++calls_;
    else if (current_ != best_)
      lost_ += within(time - best, 0.0, 5 * best);
    // Winners stay in the race even if the next ranking leaves them out.
    if (current_ != best_ && past.time.value() < best) roster_.keep(devices::leader);
    const bool solo = chosen_.heads.devices == 1 && chosen_.heads.host_workers == 0;
    if (solo && (current_ == soloist_ || past.time.value() < soloist_time_)) {
      soloist_ = current_;
      soloist_time_ = past.time.value();
      roster_.keep(devices::soloist);
    }
    if (past.time.value() > rival_) next_review_ = 0;
  }

private:
  using hosts = recipe::hosts;
  using devices = recipe::devices;

  /// In the order that the opening call prefers them.
  static constexpr std::array<recipe, 11> recipes{{{hosts::crew, devices::all, 3},
                                                   {hosts::crew, devices::none},
                                                   {hosts::one_thread, devices::none},
                                                   {hosts::none, devices::best, 6},
                                                   {hosts::none, devices::best, 0},
                                                   {hosts::none, devices::useful, 6},
                                                   {hosts::crew, devices::useful, 6},
                                                   {hosts::crew, devices::useful, 3},
                                                   {hosts::crew, devices::useful, 1},
                                                   {hosts::crew, devices::leader},
                                                   {hosts::none, devices::soloist}}};
  static constexpr double small_items = 4096;
  /// After `free_calls`, this part of all time may be lost to line-ups other than the best.
  static constexpr double budget = 0.01;
  static constexpr int free_calls = 10;

  /// Times are scaled to a job of `items_`.
  struct history {
    headcount heads;
    estimate time;
    /// If it lost the lead to a few slow calls, it is retried after this many times its loss.
    double patience = never;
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

  [[gnu::cold, gnu::noinline]] void reset(const job_shape& job, std::size_t lanes) {
    *this = {};
    roster_.reset(lanes);
    items_ = items(job);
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

  /// Its measured time, unless one of its lanes has slowed down since.
  static double expected(const option& o) {
    return greater(o.past->time.value(), o.forecast.time / 2);
  }

  /// The least that a line-up's next call can be hoped to take.
  static double hope(const option& o) {
    const history& past = *o.past;
    const double predicted = o.forecast.overhead + (0.9 * (o.forecast.time - o.forecast.overhead));
    // In a short call with others, the host's threads mostly start up, and seem far too slow.
    if (!past.time.known() && o.how.host == hosts::crew && o.forecast.heads.devices == 0 &&
        predicted < 3e-4)
      return o.forecast.overhead + ((predicted - o.forecast.overhead) / 4);
    if (!past.time.known()) return predicted;
    const double time = expected(o);
    return greater(time - past.time.doubt(time, o.forecast.jitter),
                   lesser(time, o.forecast.overhead));
  }

  [[gnu::cold, gnu::noinline]] void review() {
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

    const option& next = select(job, {all.data(), count});
    current_ = position(next);
    chosen_ = roster_.pick(job, next.how);
    const double time = next.past->time.value();
    small_ = chosen_.heads.devices == 0 &&
             (time > 0 ? time < small_job : items_ < small_items && !job.costly);
  }

  [[nodiscard]] std::size_t position(const option& o) const {
    return static_cast<std::size_t>(o.past - histories_.data());
  }

  /// Opens with the host for a small job and with every lane for a large one.
  const option& select(const job_shape& job, list_view<const option> options) {
    const option* best = nullptr;
    for (const option& o : options)
      if (o.past->time.known() && (best == nullptr || expected(o) < expected(*best))) best = &o;
    if (best == nullptr) {
      for (const option& o : options)
        if (items_ < small_items && !job.costly && o.forecast.heads.devices == 0) return o;
      return options[0];
    }
    best_ = position(*best);
    roster_.pick(job, best->how);
    roster_.keep(devices::leader);
    const option* rival = challenger(*best, options);
    return rival != nullptr ? *rival : *best;
  }

  /// Picks a line-up that may beat the best, or one that is due a retry, or none.
  const option* challenger(const option& best, list_view<const option> options) {
    const double time = best.past->time.value();
    const bool solvent = lost_ <= budget * clock_;
    const option* hopeful = &best;
    for (const option& o : options)
      if (solvent && hope(o) < hope(*hopeful)) hopeful = &o;
    if (hopeful != &best || best.past->time.samples() < 2) return hopeful;

    double soonest = clock_ + lesser(clock_ / 2, 1000 * time);
    rival_ = never;
    for (const option& o : options) {
      if (&o == &best || o.forecast.overhead > time) continue;
      rival_ = lesser(rival_, greater(hope(o) + (time - hope(best)), solvent ? 0 : 1.1 * time));
      // A change of line-up also resizes the team and leaves caches cold.
      const double slower = greater(o.past->time.value(), o.forecast.time) - time;
      const double loss = (2 * greater(slower, 0.1 * time)) + (20 * job_.fork);
      // Retries aim at half of the budget, in equal parts for each line-up.
      const double wait = 2 * loss * static_cast<double>(options.size() - 1) / budget;
      const double due = o.past->patience * loss < wait
                             ? o.past->last_run + (o.past->patience * loss)
                             : greater(o.past->last_run + wait, lost_ / budget);
      soonest = lesser(soonest, due);
      if (due > clock_) continue;
      o.past->time = {};
      o.past->patience = lesser(4 * o.past->patience, never);
      retrying_ = true;
      return &o;
    }
    next_review_ = soonest;
    return nullptr;
  }

  roster roster_;
  job_shape job_;
  lineup chosen_;
  std::size_t current_ = 0;
  std::size_t best_ = 0;
  std::size_t soloist_ = 0;
  double soloist_time_ = never;
  int calls_ = 0;          ///< Up to `free_calls`.
  double lost_ = 0;        ///< To line-ups other than the best.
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
