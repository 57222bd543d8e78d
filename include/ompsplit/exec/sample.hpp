// A host-side stand-in for a call's data, on which a body can be tried without changing anything.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/list_view.hpp>
#include <ompsplit/exec/call.hpp>

#include <cstddef>
#include <cstring>
#include <vector>

namespace ompsplit::detail {

/// The elements that have the subscripts of index `p`; none if the item has too few dimensions.
OMPSPLIT_COLD inline range own_elements(const item& one, const space& indices, point p) {
  const range row = one.own({p.i, p.i + 1});
  if (indices.rank == 1) return row;
  if (one.rank < indices.rank || one.segmented()) return {row.begin, row.begin};
  return shifted({0, indices.rank == 2 ? one.layers : 1}, row.begin + (p.j * one.layers) + p.k);
}

class sample {
public:
  OMPSPLIT_COLD explicit sample(list_view<const item> declared)
      : items(declared.begin(), declared.end()), where(declared.size()), logs(declared.size()),
        declared_(declared), copies_(declared.size() + 1) {}
  // NOLINTNEXTLINE(modernize-use-equals-default): compiled once, not inlined
  OMPSPLIT_COLD ~sample() {}

  std::vector<item> items; ///< all in host memory; written ones are copies
  std::vector<binding> where;
  range loaded{};
  std::vector<access_log> logs; ///< of the latest `run`

  /// Makes the data of the global `rows` available. Bins start from zero, once.
  OMPSPLIT_COLD void load(range rows) {
    loaded = rows;

    for (std::size_t n = 0; n < items.size(); ++n) {
      const item& given = declared_[n];
      item& one = items[n];
      one.array = nullptr;
      if (given.mode == access::accumulate) {
        one.host = reserve(n, alignment + one.bytes_of(one.size)) + alignment;
      } else if (given.writes()) {
        range held = given.reach(rows);
        if (!covers({0, given.size}, held)) held = {0, given.size};
        one.host = reserve(n, one.bytes_of(held.size() + 1));
        one.host_origin = held.begin;
        if (given.mode == access::inout && !held.empty())
          std::memcpy(one.host, original(n, held), one.bytes_of(held.size()));
      } else if (given.array != nullptr) {
        one.host = given.array->fetch(given.reach(rows));
      }
      where[n] = one.bind(one.host, one.host_origin);
    }
  }

  /// Runs the body at `p`, which is in the loaded rows. Returns a hash of its value.
  OMPSPLIT_COLD std::uint64_t run(const context& call, point p) {
    std::size_t widest = 1; // a refused access gets a spare row
    for (const item& one : items)
      widest = greater(widest, one.bytes_of(one.by_rows() ? greater<index>(one.width(), 1) : 1));
    for (std::size_t n = 0; n < items.size(); ++n) {
      const item& one = items[n];
      const index origin = one.bind(nullptr, 0).origin;
      logs[n] = {
          .allowed =
              shifted(one.by_rows() ? one.with_halo({p.i, p.i + 1}) : range{0, one.size}, origin),
          .own = one.writes() ? shifted(own_elements(one, call.what.indices, p), origin) : range{},
          .period = one.periodic ? one.size : 0,
          .spare = reserve(items.size(), widest)};
    }
    return call.code.run_logged(p, where.data(), logs.data());
  }

  /// The user's own values of item `n`, from the first of `elements` on.
  [[nodiscard]] OMPSPLIT_COLD const std::byte* original(std::size_t n, range elements) const {
    const item& given = declared_[n];
    return (given.array != nullptr ? given.array->fetch(elements) : given.host) +
           given.bytes_of(elements.begin);
  }

private:
  OMPSPLIT_COLD std::byte* reserve(std::size_t n, std::size_t bytes) {
    if (!copies_[n].reserve(bytes))
      throw memory_error("ompsplit: the host has no room to check the call");
    return copies_[n].data();
  }

  list_view<const item> declared_;
  std::vector<buffer> copies_;
};

/// The `n`th of a sequence that starts with the ends of `r` and then spreads evenly over it.
constexpr index spread(range r, index n) {
  if (n < 2) return n == 0 ? r.begin : r.end - 1;
  const auto turn =
      static_cast<double>((static_cast<std::uint64_t>(n - 1) * 0x9E3779B97F4A7C15) >> 11U) *
      0x1p-53;
  return r.begin + lesser(static_cast<index>(turn * static_cast<double>(r.size())), r.size() - 1);
}

} // namespace ompsplit::detail
