// A running estimate of a noisy time.
#pragma once

#include <ompsplit/core/range.hpp>

namespace ompsplit::detail {

/// A mean that ignores a slow first sample, clips outliers, and starts again after a lasting
/// change.
class estimate {
public:
  /// `jitter` is how far a sample may stray for no reason, beyond a fifth of the value.
  void add(double sample, double jitter) {
    if (samples_ < 2) {
      // The second sample replaces the first unless it is an outlier itself.
      if (samples_++ == 0 || sample < 1.2 * value_ + jitter) value_ = sample;
      return;
    }
    const double band = (0.2 * greater(value_, -value_)) + jitter;
    const double usual = within(sample, value_ - band, value_ + band);
    const int side = (sample > usual ? 1 : 0) - (sample < usual ? 1 : 0);
    if (side * strays_ <= 0) strays_ = 0;
    least_stray_ = strays_ == 0 ? sample : lesser(least_stray_, sample);
    strays_ += side;
    // Outliers are slow, so a fall is believed sooner than a rise.
    if (strays_ == 3 || strays_ == -2) {
      *this = {least_stray_, 2};
      return;
    }
    value_ += (usual - value_) / samples_;
    samples_ = lesser(samples_ + 1, memory);
  }

  estimate() = default;
  [[nodiscard]] double value() const { return value_; }
  /// How far off a `time` derived from the value may be.
  [[nodiscard]] double doubt(double time, double jitter) const {
    const double count = greater(samples_, 1);
    return (0.04 * time / __builtin_sqrt(count)) + (2 * jitter / count);
  }
  /// The latest samples were far slower, and it is too soon to tell an outlier from a change.
  [[nodiscard]] bool shaken() const { return strays_ > 0 && least_stray_ > 2 * value_; }
  [[nodiscard]] int samples() const { return samples_; }
  [[nodiscard]] bool known() const { return samples_ > 0; }

private:
  static constexpr int memory = 32;

  estimate(double value, int samples) : value_(value), samples_(samples) {}

  double value_ = 0;
  double least_stray_ = 0;
  int samples_ = 0;
  int strays_ = 0; ///< Samples in a row above the band, or, negated, below it.
};

} // namespace ompsplit::detail
