// Built without offload flags, and linked into the suite.
#include <ompsplit/ompsplit.hpp>

#include <vector>

namespace os = ompsplit;

void fill_without_offload(const os::pool& pool, std::vector<double>& y) {
  os::for_each(pool, y.size(), os::out(y), [](os::index i, auto v) { v[i] = 1; });
}
