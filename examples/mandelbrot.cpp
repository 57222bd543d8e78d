// Draws the Mandelbrot set, whose rows differ widely in cost. Each device's rows get its own tint.
#include "picture.hpp"

#include <ompsplit/ompsplit.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>
#include <vector>

namespace os = ompsplit;

constexpr int height = 768, width = 1024, limit = 500;

int escape_time(os::index pixel) {
  const os::index row = pixel / width, column = pixel % width;
  const double re = -2.25 + 3.2 * static_cast<double>(column) / width;
  const double im = 1.2 - 2.4 * static_cast<double>(row) / height;
  double x = 0, y = 0;
  int steps = 0;
  for (; steps < limit && x * x + y * y <= 4; ++steps) {
    const double next = x * x - y * y + re;
    y = 2 * x * y + im;
    x = next;
  }
  return steps;
}

int main() try {
  std::vector<int> image(std::size_t{height} * width), artist(height);
  int* const steps = image.data();

  // Unlike for_each, split tells its callback which device has which rows.
  os::pool pool;
  os::split(pool, os::box{{0, 0}, {height, width}}, [&](int device, os::range rows) {
    const os::index begin = rows.begin * width, end = rows.end * width;
#pragma omp target teams distribute parallel for device(device)                                    \
    map(from : steps[begin : end - begin])
    for (os::index pixel = begin; pixel < end; ++pixel) steps[pixel] = escape_time(pixel);
    std::fill(artist.begin() + rows.begin, artist.begin() + rows.end, device);
  });
  std::cout << pool.last_report();

  constexpr std::array<colour, 6> tints{
      {{1, 0.5, 0.1}, {0.2, 0.9, 0.3}, {1, 0.2, 0.3}, {1, 0.9, 0.2}, {0.2, 0.5, 1}, {0.8, 0.3, 1}}};
  constexpr std::array names{"orange", "green", "red", "yellow", "blue", "purple"};
  const auto tint_of = [&](int device) { return static_cast<std::size_t>(device) % tints.size(); };
  for (const os::lane_info& lane : pool.lanes())
    std::cout << lane.name << " is " << names[tint_of(lane.device->number)] << '\n';
  write_picture("mandelbrot.bmp", height, width, [&](int row, int column) {
    const colour tint = tints[tint_of(artist[static_cast<std::size_t>(row)])];
    const int n = steps[row * width + column];
    const double light = n == limit ? 0.1 : 0.3 + std::log(n) / 4;
    return colour{light * tint.red, light * tint.green, light * tint.blue};
  });

  for (os::index pixel = 0; pixel < std::ssize(image); pixel += 97)
    if (steps[pixel] != escape_time(pixel)) return 1;
  return 0;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
