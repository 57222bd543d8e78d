// Lets a cloud of stars fall together under gravity, and checks that its energy is conserved.
#include <ompsplit/ompsplit.hpp>

#include <array>
#include <cmath>
#include <iostream>
#include <random>
#include <vector>

namespace os = ompsplit;

constexpr int stars = 2048, steps = 20;
constexpr double mass = 1.0 / stars, dt = 0.01, softening = 0.01;

struct vec {
  double x, y, z;
};
vec operator+(vec a, vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
vec operator-(vec a, vec b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
vec operator*(double s, vec a) { return {s * a.x, s * a.y, s * a.z}; }
double square(vec a) { return a.x * a.x + a.y * a.y + a.z * a.z; }
double inverse_length(vec a) { return 1 / std::sqrt(square(a) + softening); }

int main() try {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): the same cloud on every run
  std::normal_distribution<double> normal(0, 0.5);
  std::vector<vec> cloud(stars);
  for (vec& star : cloud) star = {normal(random), normal(random), normal(random)};

  os::pool pool;
  os::array<vec> position(pool, cloud), velocity(pool, stars);

  const auto energies = [&] {
    return os::sum(pool, stars, os::whole(position), os::in(velocity),
                   [](os::index i, auto x, auto v) {
                     double potential = 0;
                     for (os::index j = 0; j < i; ++j)
                       potential -= mass * mass * inverse_length(x[j] - x[i]);
                     return std::array{mass * square(v[i]) / 2, potential};
                   });
  };
  const auto drift = [&] {
    os::for_each(pool, stars, os::inout(position), os::in(velocity),
                 [](os::index i, auto x, auto v) { x[i] = x[i] + dt / 2 * v[i]; });
  };

  const double start = energies()[1];
  for (int step = 1; step <= steps; ++step) {
    drift();
    // Every device reads all positions. Those that other devices moved arrive by themselves.
    os::for_each(pool, stars, os::whole(position), os::inout(velocity), os::label("forces"),
                 [](os::index i, auto x, auto v) {
                   vec pull{};
                   for (os::index j = 0; j < stars; ++j) {
                     const vec d = x[j] - x[i];
                     const double s = inverse_length(d);
                     pull = pull + s * s * s * d;
                   }
                   v[i] = v[i] + dt * mass * pull;
                 });
    if (step == steps) std::cout << pool.last_report();
    drift();
  }

  const auto [kinetic, potential] = energies();
  std::cout << "kinetic energy gained " << kinetic << ", potential energy lost "
            << start - potential << '\n';
  return kinetic > 0 && std::abs(kinetic + potential - start) < 1e-3 * kinetic ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
