// A dot product on several devices at once, with the same bits as the host gives alone.
#include <ompsplit/ompsplit.hpp>

#include <cmath>
#include <cstdio>
#include <iostream>
#include <vector>

namespace os = ompsplit;

int main() try {
  const std::size_t n = 1 << 23;
  std::vector<double> x(n), y(n);
  for (std::size_t i = 0; i < n; ++i) {
    x[i] = 1.0 / static_cast<double>(i + 1);
    y[i] = 1.0 / static_cast<double>(i + 2);
  }
  const auto dot = [&](os::pool& pool) {
    return os::sum(pool, n, os::in(x, y), os::label("dot"),
                   [](os::index i, auto a, auto b) { return a[i] * b[i]; });
  };

  os::pool pool; // every usable GPU and the host, or what OMPSPLIT_DEVICES says
  const double result = dot(pool);
  std::cout << pool.last_report();

  os::pool host("host@1");
  const bool same = result == dot(host);
  std::printf("dot = %.17g, %s one host thread\n", result,
              same ? "the same bits as on" : "DIFFERENT from");
  // The terms telescope to 1 - 1 / (n + 1).
  return same && std::abs(result - (1 - 1.0 / (n + 1))) < 1e-14 ? 0 : 1;
} catch (const os::error& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
