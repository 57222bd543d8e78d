// Solves the heat equation on a plate with cold edges. The grids stay on the devices throughout.
#include "picture.hpp"

#include <ompsplit/ompsplit.hpp>

#include <cmath>
#include <iostream>
#include <numbers>
#include <vector>

namespace os = ompsplit;

constexpr int ny = 384, nx = 512, steps = 1000;
constexpr double alpha = 0.2; // diffusivity * dt / dx^2

// A sine wave that fits the plate keeps its shape, and shrinks by a known factor at each step.
double wave(int down, int across, os::index i, os::index j, int step) {
  const double ky = down * std::numbers::pi / (ny - 1), kx = across * std::numbers::pi / (nx - 1);
  const double factor = 1 + 2 * alpha * (std::cos(ky) + std::cos(kx) - 2);
  return std::pow(factor, step) * std::sin(ky * static_cast<double>(i)) *
         std::sin(kx * static_cast<double>(j));
}

double exact(os::index i, os::index j, int step) {
  return 0.7 * wave(1, 1, i, j, step) + 0.3 * wave(2, 3, i, j, step) + 0.2 * wave(7, 9, i, j, step);
}

int main() try {
  os::pool pool;
  os::array<double, 2> now(pool, {ny, nx}), next(pool, {ny, nx}); // zeroed, so the edges are cold
  const os::box interior{{1, 1}, {ny - 1, nx - 1}};

  os::for_each(pool, interior, os::out(now),
               [](os::index i, os::index j, auto u) { u(i, j) = exact(i, j, 0); });
  for (int step = 0; step < steps; ++step) {
    os::for_each(pool, interior, os::in(now).halo(1), os::out(next), os::label("step"),
                 [](os::index i, os::index j, auto u, auto v) {
                   const double around = u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1);
                   v(i, j) = u(i, j) + alpha * (around - 4 * u(i, j));
                 });
    swap(now, next);
  }
  std::cout << pool.last_report();

  const double error = os::max(pool, interior, os::in(now), [](os::index i, os::index j, auto u) {
    return std::abs(u(i, j) - exact(i, j, steps));
  });
  std::cout << "largest error after " << steps << " steps: " << error << '\n';

  std::vector<double> plate(std::size_t{ny} * nx);
  now.copy_to(plate);
  write_picture("heat.bmp", ny, nx,
                [u = plate.data()](int i, int j) { return glow(u[i * nx + j]); });
  return error < 1e-11 ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
