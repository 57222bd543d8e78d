// Prints the sum of the numbers below 1,000.
#include <ompsplit/ompsplit.hpp>

#include <cstdio>

namespace os = ompsplit;

int main() {
  os::pool pool;
  std::printf("%g\n", os::sum(pool, 1000, [](os::index i) { return static_cast<double>(i); }));
}
