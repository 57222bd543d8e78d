// The clusters, data and bodies that the MPI cases share.
#pragma once

#include "support.hpp"

#include <ompsplit/mpi.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <thread>

using os::mpi::cluster;
using test::same_bits;
using test::values;

inline int me = 0;
inline int ranks = 1;
inline int collectives = 0;
inline std::string before_init;

/// Uneven weights; rank 2 gets nothing.
inline cluster uneven(const char* pattern = "A=2,host@2=1") {
  return {MPI_COMM_WORLD, test::devices(pattern),
          std::array{3.0, 1.0, 0.0, 2.5}.at(static_cast<std::size_t>(me % 4))};
}
inline cluster even() { return {MPI_COMM_WORLD, "host@1"}; }
inline const os::pool& alone() {
  static const os::pool one("host@1");
  return one;
}

inline os::range widened(os::range rows, os::index by) { return {rows.begin - by, rows.end + by}; }

/// The rows of one global grid that a rank holds.
inline values<double> rough_rows(os::range rows, os::index width = 1) {
  values<double> made(rows.size() * width);
  for (os::index k = 0; k < made.count(); ++k) made[k] = test::rough((rows.begin * width) + k);
  return made;
}

inline std::string on_last(const std::string& text) {
  return "ompsplit: on rank " + std::to_string(ranks - 1) + ": " + text;
}

// Each body is written once, since every kernel costs build time.
double total(const auto& where, os::range rows, const auto& data) {
  return os::sum(where, rows, data, [](os::index i, auto x) { return x[i]; });
}
double total(const auto& where, const os::box<2>& cells, const auto& data) {
  return os::sum(where, cells, data, [](os::index i, os::index j, auto x) { return x(i, j); });
}
struct slope {
  double operator()(os::index i, auto x) const { return x[i + 1] - (0.5 * x[i - 1]); }
};
struct visit {
  void operator()(os::index i, auto seen) const { seen[i] += 1; }
};
struct spread {
  void operator()(os::index i, auto bins) const { bins.add(i % bins.size(), i); }
};
