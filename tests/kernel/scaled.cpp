// Compiled twice, with two factors: its two kernels differ in nothing that their names could show.
#include <ompsplit/ompsplit.hpp>

#ifndef FACTOR
#define FACTOR 2
#define SCALED_SUM doubled_sum
#endif

ompsplit::index SCALED_SUM(const ompsplit::pool& pool) {
  return ompsplit::sum(pool, 100, [](ompsplit::index i) { return FACTOR * i; });
}
