// Shares the rows of resident arrays among lanes, and moves them only when that repays the
// transfer.
#pragma once

#include <ompsplit/core/range.hpp>
#include <ompsplit/schedule/estimate.hpp>
#include <ompsplit/schedule/offer.hpp>

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ompsplit::detail {

struct resident_lane {
  bool host = false;
  double latency = 0; ///< Seconds a call.
  double prior = 1;   ///< Guessed bytes a second.
  double link = 1;    ///< Bytes a second to move rows on or off.
};

struct resident_outcome {
  double share = 0; ///< Of this call's rows.
  double busy = 0;  ///< Seconds until the lane finished.
};

/// Each lane owns one run of rows, in lane order. Allocates only when it is built.
class placement {
public:
  /// `bytes` is what the first call touches.
  placement(std::span<const resident_lane> lanes, double bytes)
      : lanes_(lanes.size()), shares_(lanes.size()), bytes_(bytes) {
    for (std::size_t i = 0; i < lanes.size(); ++i) lanes_[i].given = lanes[i];
    guess();
  }

  /// They add up to 1. A lane with 0 sits out.
  [[nodiscard]] std::span<const double> shares() const { return shares_; }

  [[nodiscard]] verdict why(int number) const {
    const auto i = static_cast<std::size_t>(number);
    if (shares_[i] > 0) return verdict::takes_part;
    if (lanes_[i].most <= 0) return verdict::cannot_hold;
    for (std::size_t j = 0; j < lanes_.size(); ++j)
      if (shares_[j] == 1 && lanes_[j].given.host && bytes_ < 2e-4 * lanes_[j].given.prior)
        return verdict::job_too_small;
    return verdict::would_delay;
  }

  /// Sets the largest share that each lane's memory can hold. If these add up to less than 1, the
  /// shares are in proportion to them.
  void limit(std::span<const double> most) {
    bool fits = true;
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      lanes_[i].most = within(most[i], 0.0, 1.0);
      fits = fits && shares_[i] <= lanes_[i].most;
    }
    if (fits) return;
    if (clock_ == 0) {
      guess();
    } else {
      search();
      adopt();
    }
  }

  /// Learns from a call. `wall` includes the halo exchange but not a move of the cuts; `bytes` is
  /// the size of all the arrays. Returns whether the shares changed.
  bool record(std::uintptr_t id, std::span<const resident_outcome> outcomes, double wall,
              double bytes) {
    bytes_ = bytes;
    const std::size_t b = slot(id);
    body& called = bodies_[b];
    called.weight += 1;
    double slowest = 0;
    int used = 0;
    for (const resident_outcome& done : outcomes) used += done.share > 0 ? 1 : 0;
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      const resident_outcome& done = outcomes[i];
      if (done.share <= 0) continue;
      timing& t = lanes_[i].timings[b];
      const double latency = lanes_[i].given.latency;
      t.cost.add(working_time(done.busy, latency) / done.share);
      t.share = done.share;
      if (shares_[i] == 1) t.alone.add(wall);
      slowest = greater(slowest, latency + (done.share * t.cost.value()));
    }
    if (used > 1) called.extra.add(wall - slowest);

    // An outlier must not pass for time that better cuts would have saved.
    const double usual = used > 1 ? slowest + called.extra.value() : slowest;
    window_ += lesser(wall, 2 * greater(usual, 0.0));
    clock_ += wall;
    // Reviews are spaced so that they cost next to nothing.
    if (++calls_ < 4 || window_ < 2e-4 * static_cast<double>(lanes_.size())) return false;
    return review();
  }

private:
  static constexpr std::size_t most_bodies = 12;
  /// Smaller gains are lost in noise.
  static constexpr double least_gain = 0.01;

  /// One body on one lane.
  struct timing {
    estimate cost;    ///< Seconds of work, scaled to all the rows.
    double share = 1; ///< At which `cost` was measured.
    estimate alone;   ///< A whole call, when the lane had all the rows.
  };

  struct lane {
    resident_lane given;
    double most = 1;
    double cost = 0;  ///< Input of `balance`.
    double trial = 0; ///< Output of `balance`.
    double best = 0;  ///< Output of `search`.
    std::array<timing, most_bodies> timings;
  };

  struct body {
    std::uintptr_t id = 0;
    double weight = 0;  ///< Recent calls.
    estimate extra;     ///< What a shared call takes beyond its slowest lane.
    double traffic = 0; ///< The bytes that would explain its time on the largest owner.
  };

  /// Finds the body, or gives it the place of the one least called.
  std::size_t slot(std::uintptr_t id) {
    std::size_t rarest = 0;
    for (std::size_t b = 0; b < most_bodies; ++b) {
      if (bodies_[b].id == id) return b;
      if (bodies_[b].weight < bodies_[rarest].weight) rarest = b;
    }
    bodies_[rarest] = {};
    bodies_[rarest].id = id;
    for (lane& l : lanes_) l.timings[rarest] = {};
    return rarest;
  }

  /// Places the rows by the priors alone.
  void guess() {
    const lane* fastest = nullptr;
    double exchange = 0;
    for (lane& l : lanes_) {
      l.cost = greater(bytes_, 1.0) / l.given.prior;
      exchange = greater(exchange, 2 * l.given.latency);
      if (l.most == 1 &&
          (fastest == nullptr || l.given.latency + l.cost < fastest->given.latency + fastest->cost))
        fastest = &l;
    }
    const double shared = balance() + exchange;
    const bool alone = fastest != nullptr && fastest->given.latency + fastest->cost <= shared;
    for (lane& l : lanes_) l.best = alone ? static_cast<double>(&l == fastest) : l.trial;
    adopt();
  }

  /// Sets the trial shares so that all lanes finish together, and returns when they do.
  double balance() {
    const auto fill = [this](double time) {
      double sum = 0;
      for (lane& l : lanes_)
        sum += l.trial = within((time - l.given.latency) / l.cost, 0.0, l.most);
      return sum;
    };
    double early = 0;
    double late = 0;
    for (const lane& l : lanes_) late = greater(late, l.given.latency + (2 * l.cost));
    for (int step = 0; step < 60 && late - early > 1e-6 * late; ++step) {
      const double middle = (early + late) / 2;
      (fill(middle) < 1 ? early : late) = middle;
    }
    const double sum = fill(late);
    for (lane& l : lanes_)
      l.trial = sum > 0 ? l.trial / sum : 1 / static_cast<double>(lanes_.size());
    return late;
  }

  /// The least that the lane's work may take on all rows: a short call is mostly overhead.
  [[nodiscard]] static double hoped_cost(const lane& l, const timing& t) {
    const double overhead = (l.given.latency + 1e-5) / t.share;
    return greater(t.cost.value() - overhead, t.cost.value() / 8);
  }

  [[nodiscard]] double cost(const lane& l, std::size_t b) const {
    const estimate& measured = l.timings[b].cost;
    return measured.known() ? measured.value() : greater(bodies_[b].traffic / l.given.prior, 1e-9);
  }

  /// The time of the recent mix of calls on one lane; hopeful where it was not measured.
  [[nodiscard]] double time_alone(const lane& l) const {
    double sum = 0;
    for (std::size_t b = 0; b < most_bodies; ++b) {
      const timing& t = l.timings[b];
      const double hoped = l.given.latency + (t.cost.known() ? hoped_cost(l, t) : cost(l, b));
      sum += bodies_[b].weight * (t.alone.known() ? t.alone.value() : hoped);
    }
    return sum;
  }

  /// The time of the recent mix of calls on the trial shares.
  [[nodiscard]] double time_of_trial() const {
    for (const lane& l : lanes_)
      if (l.trial == 1) return time_alone(l);
    double sum = 0;
    for (std::size_t b = 0; b < most_bodies; ++b) {
      if (bodies_[b].weight == 0) continue;
      double slowest = 0;
      for (const lane& l : lanes_)
        if (l.trial > 0) slowest = greater(slowest, l.given.latency + (l.trial * cost(l, b)));
      sum += bodies_[b].weight * (slowest + greater(bodies_[b].extra.value(), 0.0));
    }
    return sum;
  }

  /// Finds the best of each body's own balance and each lane alone, and returns its time.
  double search() {
    for (std::size_t b = 0; b < most_bodies; ++b) {
      double largest = 0;
      for (std::size_t i = 0; i < lanes_.size(); ++i) {
        const timing& t = lanes_[i].timings[b];
        if (!t.cost.known() || shares_[i] <= largest) continue;
        largest = shares_[i];
        bodies_[b].traffic = hoped_cost(lanes_[i], t) * lanes_[i].given.prior;
      }
    }
    double least = never;
    for (std::size_t b = 0; b < most_bodies; ++b) {
      if (bodies_[b].weight == 0) continue;
      for (lane& l : lanes_) l.cost = cost(l, b);
      balance();
      const double time = time_of_trial();
      if (time >= least) continue;
      least = time;
      for (lane& l : lanes_) l.best = l.trial;
    }
    for (const lane& owner : lanes_) {
      const double time = owner.most == 1 ? time_alone(owner) : never;
      if (time >= least) continue;
      least = time;
      for (lane& l : lanes_) l.best = &l == &owner ? 1 : 0;
    }
    return least;
  }

  /// Seconds to go from the current shares to the best ones.
  [[nodiscard]] double move_time() const {
    double sum = 2e-4;
    double from = 0;
    double to = 0;
    for (std::size_t i = 0; i < lanes_.size(); ++i) {
      const lane& l = lanes_[i];
      const double kept = greater(lesser(from + shares_[i], to + l.best) - greater(from, to), 0.0);
      // Rows that stay are copied into a buffer of the new size.
      sum += bytes_ *
             (((shares_[i] + l.best - (2 * kept)) / l.given.link) + (2 * kept / l.given.prior));
      from += shares_[i];
      to += l.best;
    }
    return sum;
  }

  /// Moves once the time lost to the current shares would have paid for the move.
  bool review() {
    if (clock_ >= forget_at_) forget();
    const double least = search();
    for (std::size_t i = 0; i < lanes_.size(); ++i) lanes_[i].trial = shares_[i];
    const double gain = 1 - (least / time_of_trial());
    regret_ = greater(regret_ + ((gain - least_gain) * window_), 0.0);
    window_ = 0;
    calls_ = 0;
    for (body& b : bodies_) b.weight = b.weight > 1e-3 ? 0.9 * b.weight : 0;
    const double price = move_time();
    if (gain < least_gain || regret_ < price) return false;
    forget_at_ = (forget_at_ == never ? clock_ : forget_at_) + (200 * (price + regret_));
    adopt();
    return true;
  }

  /// Drops what was measured under other shares, so that a lane that has recovered gets its turn.
  void forget() {
    forget_at_ = never;
    for (std::size_t i = 0; i < lanes_.size(); ++i)
      for (std::size_t b = 0; b < most_bodies; ++b) {
        timing& t = lanes_[i].timings[b];
        if (shares_[i] == 0)
          t = {};
        else if (shares_[i] < 1)
          t.alone = {};
        else
          bodies_[b].extra = {};
      }
  }

  void adopt() {
    for (std::size_t i = 0; i < lanes_.size(); ++i) shares_[i] = lanes_[i].best;
    regret_ = 0;
  }

  std::vector<lane> lanes_;
  std::vector<double> shares_;
  std::array<body, most_bodies> bodies_;
  double bytes_;
  double clock_ = 0;  ///< The sum of all calls' times.
  double window_ = 0; ///< The same, since the last review.
  int calls_ = 0;     ///< Since the last review.
  double regret_ = 0; ///< Seconds that better shares would have saved.
  double forget_at_ = never;
};

} // namespace ompsplit::detail
