// The order of a reduction that docs/guarantees.md states, apart from the library's own code.
#pragma once

#include "support.hpp"

#include <algorithm>
#include <bit>
#include <functional>

namespace test {

/// The sum of `rough` over `r`.
inline double documented_sum(os::range r) {
  const auto floor2 = [](os::index n) {
    return static_cast<os::index>(
        std::bit_floor(static_cast<std::uint64_t>(std::max<os::index>(n, 1))));
  };
  const os::index tile = std::max({std::min<os::index>(floor2(r.size() / 32), 256),
                                   std::min<os::index>(floor2(r.size() / 1024), 1024),
                                   std::min<os::index>(floor2(r.size() / 8192), 32768)});
  const std::function<double(os::index, os::index)> tree = [&](os::index first, os::index count) {
    if (count > 1) return tree(first, count / 2) + tree(first + (count / 2), count / 2);
    values<double> lanes(256);
    values<double> columns(16);
    for (os::index n = 0; n < tile; ++n)
      if (r.contains((first * tile) + n)) lanes[n % 256] += rough((first * tile) + n);
    for (os::index n = 0; n < 256; ++n) columns[n % 16] += lanes[n];
    for (os::index half = 8; half > 0; half /= 2)
      for (os::index n = 0; n < half; ++n) columns[n] += columns[n + half];
    return columns[0];
  };
  double total = 0;
  const os::index end = os::detail::ceil_div(r.end, tile);
  for (os::index t = os::detail::floor_div(r.begin, tile); t < end && !r.empty();) {
    os::index count = 1;
    while (t % (2 * count) == 0 && t + (2 * count) <= end) count *= 2;
    total += tree(t, count);
    t += count;
  }
  return total;
}

} // namespace test
