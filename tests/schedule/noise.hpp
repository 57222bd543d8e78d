// Seeded timing noise that is the same with every standard library.
#pragma once

#include <cstdint>
#include <random>

namespace sim {

class noise {
public:
  explicit noise(std::uint64_t seed) : engine_(seed) {}

  /// From 0 up to 1.
  double uniform() { return static_cast<double>(engine_() >> 11U) * 0x1p-53; }

  /// A bell-shaped factor around 1.
  double factor(double deviation) {
    double sum = 0;
    for (int i = 0; i < 3; ++i) sum += uniform();
    return 1 + (2 * deviation * (sum - 1.5));
  }

  /// One launch in four takes twice as long.
  double launch(double latency) { return uniform() < 0.25 ? 2 * latency : latency; }

private:
  std::mt19937_64 engine_;
};

} // namespace sim
