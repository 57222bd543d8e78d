// Bodies that take the addresses of their locals. Those must not end up on a GPU's heap.
#include "locals.hpp"

#include <ompsplit/ompsplit.hpp>

#include <algorithm>
#include <array>

namespace os = ompsplit;

int main() {
  const os::pool pool;
  const auto moments = os::sum(pool, 1000, [](os::index i) {
    std::array<double, 64> v{};
    for (std::size_t k = 0; k < v.size(); ++k)
      v[k] = static_cast<double>(i) * static_cast<double>(k);
    return v;
  });
  const double total = os::sum(pool, 1000, [](os::index i) {
    double x = 0;
    const auto add = [&](os::index n) { x += static_cast<double>(n); };
    add(2 * i);
    halve(&x);
    return std::max(x, 0.0);
  });
  std::array<double, 24> bins{};
  os::for_each(pool, 1000, os::accumulate(bins), [](os::index i, auto tally) {
    const auto returned = powers(i);
    tally.add(i % 24, returned[static_cast<std::size_t>(i % 24)]);
  });
  return moments[1] == total ? 0 : 1;
}
