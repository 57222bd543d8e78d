// Finds two indices of one call that share an element which one of them writes.
#pragma once

#include <ompsplit/exec/call.hpp>
#include <ompsplit/exec/sample.hpp>

#include <concepts>
#include <cstddef>
#include <cstring>
#include <string>

namespace ompsplit::detail {

/// A view hands out references, so it cannot tell a read or a write from the taking of an address.
/// This changes the element, runs the body and looks at what follows.
class race_check {
public:
  OMPSPLIT_COLD explicit race_check(const context& run)
      : run_(run), indices_(run.what.own_indices()), near_(run.what.items), far_(run.what.items) {}

  /// Index `p` touched `element` of written item `n`, which is not its own. Returns another index
  /// that writes it, or `p` if none is found or if it does not matter to `p`.
  OMPSPLIT_COLD point rival(point p, std::size_t n, index element) {
    const item& one = run_.what.items[n];
    point other{one.first + (element / one.width()), p.j, p.k};
    if (indices_.rank > 1 && one.rank > 1) other.j = element % one.width() / one.layers;
    if (indices_.rank > 2 && one.rank > 2) other.k = element % one.layers;
    if (!indices_.columns.contains(other.j) || !indices_.layers.contains(other.k) ||
        !indices_.rows.contains(other.i))
      return p;
    if (other == p) // the item has fewer dimensions than the box, so try the ends of the line
      other = indices_.at(((p.i - indices_.rows.begin) * indices_.width()) +
                          (p.j == indices_.columns.begin && p.k == indices_.layers.begin
                               ? indices_.width() - 1
                               : 0));
    if (other == p || !writes(far_, other, n, element)) return p;
    return writes(near_, p, n, element) || reads(p, n, element) ? other : p;
  }

private:
  OMPSPLIT_COLD static std::string bytes(const item& one, range elements) {
    return {reinterpret_cast<const char*>(one.host_element(elements.begin)),
            one.bytes_of(elements.size())};
  }
  OMPSPLIT_COLD static void restore(const item& one, index element, const std::string& saved) {
    std::memcpy(one.host_element(element), saved.data(), saved.size());
  }

  template <std::floating_point T>
  OMPSPLIT_COLD static void raise(std::byte* number) {
    T value;
    std::memcpy(&value, number, sizeof value);
    value = (value * 2) + (value < 0 ? -1 : 1);
    std::memcpy(number, &value, sizeof value);
  }

  /// False if the element's type allows no change that is sure to be harmless.
  OMPSPLIT_COLD static bool disturb(const item& one, index element) {
    if (one.kind == content::floats) raise<float>(one.host_element(element));
    if (one.kind == content::doubles) raise<double>(one.host_element(element));
    return one.kind == content::floats || one.kind == content::doubles;
  }

  /// The element is disturbed first, or writing zero over zero would go unseen.
  OMPSPLIT_COLD bool writes(sample& data, point p, std::size_t n, index element) const {
    if (!data.loaded.contains(p.i)) data.load({p.i, p.i + 1});
    const item& one = data.items[n];
    const std::string saved = bytes(one, {element, element + 1});
    disturb(one, element);
    const std::string before = bytes(one, {element, element + 1});
    data.run(run_, p);
    const bool changed =
        one.kind != content::opaque && bytes(one, {element, element + 1}) != before;
    restore(one, element, saved);
    return changed;
  }

  /// Whether what `p` writes to its own elements depends on `element`.
  OMPSPLIT_COLD bool reads(point p, std::size_t n, index element) {
    const item& one = near_.items[n];
    const range own = own_elements(one, indices_, p);
    const std::string saved = bytes(one, {element, element + 1});
    const std::string start = bytes(one, own);
    std::array<std::string, 3> outcomes;
    for (std::size_t trial = 0; trial < outcomes.size(); ++trial) {
      if (trial == 1 && !disturb(one, element) && one.kind == content::integers)
        *one.host_element(element) ^= std::byte{1};
      near_.run(run_, p);
      outcomes[trial] = bytes(one, own);
      restore(one, element, saved);
      restore(one, own.begin, start);
    }
    return outcomes[0] == outcomes[2] && outcomes[0] != outcomes[1];
  }

  const context& run_;
  space indices_;
  sample near_; ///< the row of the index in question
  sample far_;  ///< its rival's
};

} // namespace ompsplit::detail
