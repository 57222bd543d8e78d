// Cuts a run of units in proportion to fixed weights.
#pragma once

#include <ompsplit/core/list_view.hpp>
#include <ompsplit/core/range.hpp>

#include <cstddef>

namespace ompsplit::detail {

/// Lane `i` gets `cuts[i]` up to `cuts[i + 1]`, at most `capacity[i]` units. What a lane cannot
/// hold goes to the others, and to those of weight zero last. Weights are finite. Returns false if
/// the units do not fit.
[[gnu::cold, gnu::noinline]] inline bool cut_by_weight(index units, list_view<const double> weights,
                                                       list_view<const index> capacity,
                                                       list_view<index> cuts) {
  __extension__ using wide = unsigned __int128;
  constexpr index open = -1;
  const list_view<index> sizes(cuts.data() + 1, cuts.size() - 1);
  double heaviest = 0;
  for (const double weight : weights) heaviest = greater(heaviest, weight);
  int exponent = 0;
  __builtin_frexp(heaviest, &exponent);

  // Scaling by a power of two keeps the ratios exact.
  bool last_resort = false;
  const auto weight = [&](std::size_t i) -> wide {
    if (sizes[i] != open) return 0;
    if (weights[i] > 0)
      return static_cast<wide>(__builtin_ceil(__builtin_ldexp(weights[i], 53 - exponent)));
    return last_resort ? 1 : 0;
  };

  for (index& size : sizes) size = open;
  auto left = static_cast<wide>(units);
  wide total = 0;
  for (bool settled = false; !settled;) {
    total = 0;
    for (std::size_t i = 0; i < sizes.size(); ++i) total += weight(i);
    if (total == 0 && left > 0) {
      if (last_resort) return false;
      last_resort = true;
      continue;
    }
    settled = true;
    for (std::size_t i = 0; i < sizes.size() && settled; ++i) {
      const auto most = within<index>(capacity[i], 0, units);
      if (left * weight(i) <= static_cast<wide>(most) * total) continue;
      sizes[i] = most;
      left -= static_cast<wide>(most);
      settled = false;
    }
  }

  // Rounding the running sum, not each size, makes the sizes add up.
  cuts[0] = 0;
  wide passed = 0;
  index full = 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    passed += weight(i);
    full += greater<index>(sizes[i], 0);
    sizes[i] =
        full + (total == 0 ? 0 : static_cast<index>(((left * passed) + (total / 2)) / total));
  }
  return true;
}

} // namespace ompsplit::detail
