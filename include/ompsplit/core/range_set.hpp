// A set of indices, kept as sorted ranges that do not touch.
#pragma once

#include <ompsplit/core/range.hpp>

#include <cstddef>
#include <vector>

namespace ompsplit::detail {

class range_set {
public:
  [[nodiscard]] const std::vector<range>& ranges() const { return ranges_; }
  void clear() { ranges_.clear(); }

  /// The first run of `r` that is in the set; empty if none is.
  [[nodiscard]] range first_in(range r) const {
    const std::size_t n = first_ending_after(r.begin);
    return n == ranges_.size() ? range{} : intersect(ranges_[n], r);
  }

  /// The first run of `r` that is not in the set; empty if all of `r` is.
  [[nodiscard]] range first_gap(range r) const {
    range held = first_in(r);
    if (!held.empty() && held.begin == r.begin) {
      r.begin = held.end;
      held = first_in(r);
    }
    return {r.begin, held.empty() ? r.end : held.begin};
  }

  void insert(range r) {
    if (first_gap(r).empty()) return;
    const std::size_t first = first_ending_after(r.begin - 1);
    std::size_t last = first;
    for (; last < ranges_.size() && ranges_[last].begin <= r.end; ++last)
      r = hull(r, ranges_[last]);
    replace(first, last, r, {});
  }

  void erase(range r) {
    if (first_in(r).empty()) return;
    const std::size_t first = first_ending_after(r.begin);
    std::size_t last = first;
    while (last < ranges_.size() && ranges_[last].begin < r.end) ++last;
    replace(first, last, {ranges_[first].begin, r.begin}, {r.end, ranges_[last - 1].end});
  }

private:
  [[nodiscard]] std::size_t first_ending_after(index i) const {
    std::size_t n = 0;
    for (std::size_t end = ranges_.size(); n < end;)
      if (const std::size_t middle = (n + end) / 2; ranges_[middle].end <= i)
        n = middle + 1;
      else
        end = middle;
    return n;
  }

  [[gnu::noinline]] void replace(std::size_t first, std::size_t last, range low, range high) {
    auto at = ranges_.erase(ranges_.begin() + static_cast<std::ptrdiff_t>(first),
                            ranges_.begin() + static_cast<std::ptrdiff_t>(last));
    for (const range r : {high, low})
      if (!r.empty()) at = ranges_.insert(at, r);
  }

  std::vector<range> ranges_;
};

} // namespace ompsplit::detail
