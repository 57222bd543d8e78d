// Sum, dot product and triad, built only so that their registers can be counted.
#include <ompsplit/ompsplit.hpp>

#include <vector>

namespace os = ompsplit;
using doubles = std::vector<double>;

double basic_sum(os::pool& pool, const doubles& xs) {
  return os::sum(pool, xs.size(), os::in(xs), [](os::index i, auto x) { return x[i]; });
}

double basic_dot(os::pool& pool, const doubles& xs, const doubles& ys) {
  return os::sum(pool, xs.size(), os::in(xs, ys),
                 [](os::index i, auto x, auto y) { return x[i] * y[i]; });
}

void basic_triad(os::pool& pool, double a, const doubles& xs, const doubles& ys, doubles& zs) {
  os::for_each(pool, xs.size(), os::in(xs, ys), os::out(zs),
               [a](os::index i, auto x, auto y, auto z) { z[i] = x[i] + (a * y[i]); });
}
