// A running estimate of a noisy time.
#pragma once

#include <ompsplit/core/range.hpp>

namespace ompsplit::detail {

/// Ignores a slow first sample and lone outliers, averages noise, and follows a lasting change
/// after two samples.
class estimate {
public:
  void add(double sample) {
    if (samples_ < 2) {
      value_ = samples_ == 0 ? sample : lesser(sample, last_);
      last_ = value_;
    } else {
      const double median = within(sample, lesser(last_, older_), greater(last_, older_));
      const bool jumped = median > 1.25 * value_ || 1.25 * median < value_;
      value_ = jumped ? median : value_ + ((median - value_) / lesser(samples_, 6));
    }
    older_ = last_;
    last_ = sample;
    samples_ = lesser(samples_ + 1, 100);
  }

  [[nodiscard]] double value() const { return value_; }
  [[nodiscard]] double last() const { return last_; }
  [[nodiscard]] int samples() const { return samples_; }
  [[nodiscard]] bool known() const { return samples_ > 0; }

private:
  double value_ = 0;
  double last_ = 0;
  double older_ = 0;
  int samples_ = 0;
};

} // namespace ompsplit::detail
