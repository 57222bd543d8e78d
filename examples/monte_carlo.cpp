// Integrates exp(-|x|^2) over a cube in six dimensions, with an error estimate and a progress bar.
#include <ompsplit/ompsplit.hpp>

#include <array>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <numbers>
#include <string>

namespace os = ompsplit;

constexpr int dimensions = 6;

// SplitMix64's nth number, in [0, 1). With no state, a sample is the same on any device.
double uniform(os::index n) {
  std::uint64_t z = static_cast<std::uint64_t>(n + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return static_cast<double>((z ^ (z >> 31)) >> 11) * 0x1p-53;
}

void draw_bar(os::index done, os::index total) {
  std::string bar(static_cast<std::size_t>(50 * done / total), '#');
  bar.resize(50, '.');
  std::cout << '\r' << bar << ' ' << 100 * done / total << (done == total ? "%\n" : "%")
            << std::flush;
}

int main() try {
  constexpr os::index samples = 1 << 25;
  os::pool pool;

  // A std::array gives several sums in one pass.
  const auto [sum, squares] =
      os::sum(pool, samples, os::label("samples"), os::progress(draw_bar), [](os::index i) {
        double r2 = 0;
        for (int d = 0; d < dimensions; ++d) {
          const double x = uniform(i * dimensions + d);
          r2 += x * x;
        }
        const double f = std::exp(-r2);
        return std::array{f, f * f};
      });
  std::cout << pool.last_report();

  const double mean = sum / samples;
  const double deviation = std::sqrt((squares / samples - mean * mean) / samples);
  const double exact = std::pow(std::erf(1.0) / std::numbers::inv_sqrtpi / 2, dimensions);
  std::cout << "integral " << mean << " +- " << deviation << ", exact " << exact << '\n';
  return std::abs(mean - exact) < 4 * deviation ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
