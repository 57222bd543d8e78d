// Shares resident rows among lanes, and moves them only when that repays the transfer.
#pragma once

#include <ompsplit/core/list_view.hpp>
#include <ompsplit/core/range.hpp>
#include <ompsplit/schedule/offer.hpp>
#include <ompsplit/schedule/workload.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ompsplit::detail {

/// Each lane owns one run of rows, in lane order. Allocates only when it is built.
class placement {
public:
  /// `bytes` is what the first call touches.
  [[gnu::cold, gnu::noinline]] placement(list_view<const resident_lane> lanes, double bytes)
      : work_(lanes), size_(lanes.size()), most_(size_, 1.0), shares_(size_), costs_(size_),
        trial_(size_), best_(size_), bytes_(bytes) {
    guess();
    adopt();
  }

  /// They add up to 1. A lane with 0 sits out.
  [[nodiscard]] list_view<const double> shares() const { return shares_; }

  [[nodiscard]] verdict why(int lane) const {
    const auto i = static_cast<std::size_t>(lane);
    if (shares_[i] > 0) return verdict::takes_part;
    if (most_[i] <= 0) return verdict::cannot_hold;
    for (std::size_t j = 0; j < size_; ++j)
      if (shares_[j] == 1 && work_.lane(j).host && bytes_ < small_job * work_.lane(j).prior)
        return verdict::job_too_small;
    return verdict::would_delay;
  }

  /// Sets the largest share that each lane's memory can hold. If these add up to less than 1, the
  /// shares are in proportion to them.
  void limit(list_view<const double> most) {
    bool fits = true;
    for (std::size_t i = 0; i < size_; ++i) {
      most_[i] = within(most[i], 0.0, 1.0);
      fits = fits && shares_[i] <= most_[i] * (1 + 1e-12);
    }
    if (fits) return;
    if (search() == never) guess();
    adopt();
  }

  /// Learns from a call. `wall` includes the halo exchange but not a move of the cuts; `bytes` is
  /// the size of all the arrays. Returns whether the shares changed.
  bool record(std::uintptr_t body, list_view<const resident_outcome> outcomes, double wall,
              double bytes) {
    bytes_ = bytes;
    clock_ += wall;
    window_ += work_.record(body, outcomes, wall, shares_);
    // Reviews are spaced so that they cost next to nothing.
    return ++calls_ >= 4 && window_ >= 2e-4 * static_cast<double>(size_) && review();
  }

private:
  /// Smaller gains, and smaller shares beside the largest, are lost in noise.
  static constexpr double least_gain = 0.01;

  /// Finds the best shares by the priors alone.
  [[gnu::cold, gnu::noinline]] void guess() {
    double exchange = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      costs_[i] = greater(bytes_, 1.0) / work_.lane(i).prior;
      exchange = greater(exchange, 2 * work_.lane(i).latency);
    }
    least_ = never;
    for (std::size_t i = 0; i < size_; ++i) consider_alone(i, work_.lane(i).latency + costs_[i]);
    aim_early(1.5); // a prior can be out by that much
    consider(balance() + exchange);
  }

  /// A slow lane costs much when it is late and little when it is early, so it is counted slower.
  [[gnu::cold, gnu::noinline]] void aim_early(double margin) {
    double cheapest = never;
    for (const double cost : costs_) cheapest = lesser(cheapest, cost);
    for (double& cost : costs_) cost += margin * (cost - cheapest);
  }

  /// Finds the best of each body's own balance and each lane alone. Returns its time, or `never`
  /// if nothing has been measured.
  [[gnu::cold, gnu::noinline]] double search() {
    least_ = never;
    for (std::size_t b = 0; b < workload::bodies; ++b) {
      if (!work_.called(b)) continue;
      for (std::size_t i = 0; i < size_; ++i) costs_[i] = work_.cost(i, b);
      aim_early(0.05);
      balance();
      consider(work_.time(trial_));
    }
    for (std::size_t i = 0; i < size_ && least_ < never; ++i)
      consider_alone(i, work_.time_alone(i));
    return least_;
  }

  void consider(double time) {
    if (time >= least_) return;
    least_ = time;
    best_.swap(trial_);
  }

  void consider_alone(std::size_t lane, double time) {
    if (most_[lane] < 1 || time >= least_) return;
    for (std::size_t i = 0; i < size_; ++i) trial_[i] = i == lane ? 1 : 0;
    consider(time);
  }

  /// Sets the trial shares to what each lane can do in `time`, and returns their sum.
  double fill(double time) {
    double sum = 0;
    for (std::size_t i = 0; i < size_; ++i)
      sum += trial_[i] = within((time - work_.lane(i).latency) / costs_[i], 0.0, most_[i]);
    return sum;
  }

  /// Sets the trial shares so that all lanes finish together, and returns when they do.
  [[gnu::cold, gnu::noinline]] double balance() {
    double early = 0;
    double late = 0;
    for (std::size_t i = 0; i < size_; ++i)
      late = greater(late, work_.lane(i).latency + (2 * costs_[i]));
    for (int step = 0; step < 60 && late - early > 1e-4 * late; ++step) {
      const double middle = (early + late) / 2;
      (fill(middle) < 1 ? early : late) = middle;
    }
    fill(late);
    std::size_t largest = 0;
    for (std::size_t i = 0; i < size_; ++i) largest = trial_[i] > trial_[largest] ? i : largest;
    for (double& share : trial_) {
      if (share >= least_gain * trial_[largest] || trial_[largest] + share > most_[largest])
        continue;
      trial_[largest] += share;
      share = 0;
    }
    double sum = 0;
    for (const double share : trial_) sum += share;
    for (double& share : trial_) share = sum > 0 ? share / sum : 1 / static_cast<double>(size_);
    return late;
  }

  /// Seconds to go from the current shares to the best ones.
  [[nodiscard]] double move_time() const {
    double sum = 2e-4;
    double from = 0;
    double to = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      const double kept =
          greater(lesser(from + shares_[i], to + best_[i]) - greater(from, to), 0.0);
      sum += bytes_ * (shares_[i] + best_[i] - (2 * kept)) / work_.lane(i).link;
      // Rows that stay are copied into a buffer of the new size.
      sum += bytes_ * 2 * kept / work_.lane(i).prior;
      from += shares_[i];
      to += best_[i];
    }
    return sum;
  }

  /// Moves once the time lost to the current shares would have paid for the move.
  [[gnu::cold, gnu::noinline]] bool review() {
    if (clock_ >= forget_at_) {
      work_.forget_all_but(shares_);
      forget_at_ = never;
    }
    work_.age();
    const double gain = search() < never ? 1 - (least_ / work_.time(shares_)) : 0;
    regret_ = greater(regret_ + ((gain - least_gain) * window_), 0.0);
    window_ = 0;
    calls_ = 0;
    if (gain < least_gain) return false;
    const double price = move_time();
    if (regret_ < price) return false;
    // Trying it all again costs about as much, so wait until that is half a percent of the time.
    forget_at_ = (forget_at_ == never ? clock_ : forget_at_) + (200 * (price + regret_));
    adopt();
    return true;
  }

  void adopt() {
    for (std::size_t i = 0; i < size_; ++i) shares_[i] = best_[i];
    regret_ = 0;
  }

  workload work_;
  std::size_t size_;
  std::vector<double> most_;
  std::vector<double> shares_;
  std::vector<double> costs_; ///< Seconds for all rows: what `balance` works from.
  std::vector<double> trial_;
  std::vector<double> best_;
  double least_ = never; ///< The time of `best_`.
  double bytes_;
  double clock_ = 0;  ///< The sum of all calls' times.
  double window_ = 0; ///< The same, since the last review.
  int calls_ = 0;     ///< Since the last review.
  double regret_ = 0; ///< Seconds that better shares would have saved.
  double forget_at_ = never;
};

} // namespace ompsplit::detail
