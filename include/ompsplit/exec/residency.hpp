// Finds the partition of a call's arrays, and from it the tiles that each lane runs.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/list_view.hpp>
#include <ompsplit/data/partition.hpp>
#include <ompsplit/exec/call.hpp>
#include <ompsplit/exec/part.hpp>

#include <cstddef>
#include <memory>
#include <vector>

namespace ompsplit::detail {

/// The largest array that is declared by rows; null if there is none.
inline const item* anchor_of(list_view<const item> items) {
  const item* anchor = nullptr;
  for (const item& one : items)
    if (one.by_rows() && one.array != nullptr &&
        (anchor == nullptr || one.array->bytes() > anchor->array->bytes()))
      anchor = &one;
  return anchor;
}

class residency {
public:
  /// The call's arrays all join the partition that already has the most data.
  residency(const context& run, const item& anchor)
      : run_(run), anchor_(anchor), extent_(anchor.width() != 0 ? anchor.extent() : run.what.rows) {
    const array_state* leader = anchor.array;
    for (const item& one : run.what.items) {
      if (!one.by_rows() || one.array == nullptr || !one.array->cuts()) continue;
      if (!leader->cuts() || one.array->cuts()->bytes() > leader->cuts()->bytes())
        leader = one.array;
    }
    if (!leader->cuts()) found();
    for (const item& one : run.what.items)
      if (one.by_rows() && one.array != nullptr && one.array->cuts() != leader->cuts())
        one.array->adopt(leader->cuts());
  }

  [[nodiscard]] partition& cuts() const { return *anchor_.array->cuts(); }

  /// The rows that a lane owns, with the cuts moved to the nearest band of this call.
  [[nodiscard]] range owned(std::size_t lane) const { return {rounded(lane), rounded(lane + 1)}; }

  /// False if no lane has room.
  [[nodiscard]] bool assign(list_view<part> parts) const {
    if (!cuts().fit(run_.fixed_bytes())) return false;
    for (std::size_t n = 0; n < parts.size(); ++n)
      parts[n] = {.tiles = run_.cut.tiles_of(intersect(owned(n), run_.what.rows))};
    return true;
  }

  /// Lets the partition move its cuts, unless the call was too thin to say much.
  [[gnu::noinline]] void learn(list_view<const part> parts, double seconds) const {
    const space& indices = run_.what.indices;
    if (run_.pool.fixed_weights || parts.size() == 1 ||
        run_.what.rows.size() < extent_.size() / 2 ||
        (indices.rank > 1 && indices.rank == anchor_.rank && indices.width() < anchor_.width() / 8))
      return;
    std::vector<resident_outcome> outcomes(parts.size());
    for (std::size_t n = 0; n < parts.size(); ++n)
      outcomes[n] = {static_cast<double>(run_.cut.rows_of(parts[n].tiles).size()) /
                         static_cast<double>(run_.what.rows.size()),
                     parts[n].finished};
    cuts().record(&run_.history, outcomes, seconds);
  }

private:
  /// Cuts fall where a reduction over all the rows would cut, so that it moves nothing.
  OMPSPLIT_COLD void found() const {
    space all{.rows = extent_};
    if (run_.what.indices.rank > 1) all.columns = {0, greater<index>(anchor_.width(), 1)};
    std::size_t touched = 0;
    for (const item& one : run_.what.items) touched += one.bytes_of(one.size);
    anchor_.array->adopt(std::make_shared<partition>(run_.pool, extent_, tiling::for_fold(all).band,
                                                     static_cast<double>(touched)));
  }

  [[nodiscard]] index rounded(std::size_t lane) const {
    const index row = cuts().cut(lane, extent_);
    if (row == index_limit || row == -index_limit) return row;
    return floor_div(row + (run_.cut.band / 2), run_.cut.band) * run_.cut.band;
  }

  const context& run_;
  const item& anchor_;
  range extent_;
};

} // namespace ompsplit::detail
