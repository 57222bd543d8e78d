// LLVM 22 leaves `returned` on AMD's heap and stores it at a wrong address. The kernel must say so.
#include "locals.hpp"

#include <ompsplit/ompsplit.hpp>

namespace os = ompsplit;

int main() {
  const double total = os::sum(os::pool(), 1000, [](os::index i) {
    const auto returned = powers(i);
    double x = returned[static_cast<std::size_t>(i % 24)];
    halve(&x);
    return x;
  });
  return total > 0 ? 0 : 1;
}
