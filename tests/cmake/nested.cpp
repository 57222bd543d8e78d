// The program's only parallel region is in a body. The optimiser must not delete it.
#include <ompsplit/ompsplit.hpp>

namespace os = ompsplit;

int main() {
  const os::index total = os::sum(os::pool(), 1000, [](os::index i) {
    os::index triangle = 0;
#pragma omp parallel for reduction(+ : triangle)
    for (os::index k = 0; k < i % 7; ++k) triangle += k;
    return triangle;
  });
  return total > 0 ? 0 : 1;
}
