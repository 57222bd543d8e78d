// Cuts rows among ranks, and remembers the cuts so that later calls follow the user's data.
#pragma once

#include <ompsplit/core/list_view.hpp>
#include <ompsplit/core/range.hpp>
#include <ompsplit/core/space.hpp>
#include <ompsplit/core/text.hpp>
#include <ompsplit/core/tiling.hpp>
#include <ompsplit/schedule/weights.hpp>

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

namespace ompsplit::detail {

/// Where the rows of all ranks meet.
class rank_cuts {
public:
  /// The most rows by which an end of another share may differ, if it is to use these cuts.
  static constexpr index most_slack = 8;

  OMPSPLIT_COLD rank_cuts(const space& indices, list_view<const double> speeds)
      : rows_(indices.rows), band_(widest_band(indices)), cuts_(speeds.size() + 1) {
    const index first = floor_div(rows_.begin, band_);
    const index bands = rows_.empty() ? 0 : ceil_div(rows_.end, band_) - first;
    const std::vector<index> capacity(speeds.size(), bands);
    cut_by_weight(bands, speeds, capacity, cuts_);
    // Rows beyond the ends go to the ranks that have the ends.
    for (index& cut : cuts_)
      if (cut == 0 || cut == bands)
        cut = cut == 0 ? -index_limit : index_limit;
      else
        cut = (first + cut) * band_;
    cuts_.back() = index_limit;
  }

  /// The rows that were cut in proportion.
  [[nodiscard]] range rows() const { return rows_; }
  /// Every cut is a multiple of this.
  [[nodiscard]] index band() const { return band_; }

  /// A rank's part of `rows`. Even if it is empty, it starts where the previous rank's part ends.
  [[nodiscard]] range part(range rows, int rank) const {
    const auto n = static_cast<std::size_t>(rank);
    return {within(cuts_[n], rows.begin, rows.end), within(cuts_[n + 1], rows.begin, rows.end)};
  }

  /// How far the ends of `rows` are from those that were cut.
  [[nodiscard]] index distance(range rows) const {
    const auto gap = [](index a, index b) { return greater(a - b, b - a); };
    return greater(gap(rows.begin, rows_.begin), gap(rows.end, rows_.end));
  }
  [[nodiscard]] bool suit(range rows) const {
    return distance(rows) <= lesser(most_slack, rows_.size() / 4);
  }

private:
  /// The longest band of any reduction over about these rows, or fewer, that is at least half as
  /// wide. Bands never grow with fewer rows, and no width has longer ones than a power of two that
  /// is below it or the next above it.
  static index widest_band(const space& indices) {
    const index width = floor_power_of_two(indices.width() - 1);
    const index rows = lesser(indices.rows.size() + (2 * most_slack), index_limit / width);
    return tiling::for_fold({2, {0, rows}, {0, width}}).band;
  }

  range rows_;
  index band_;
  std::vector<index> cuts_;
};

/// Some rows, and how they are divided.
struct row_share {
  range rows;
  std::shared_ptr<const rank_cuts> cuts;
};

/// The shares that the user has asked for.
class share_book {
public:
  std::vector<double> speeds; ///< of each rank

  /// The share of exactly these rows, which then never changes.
  OMPSPLIT_COLD row_share enter(const space& indices) {
    validate(indices);
    const std::scoped_lock lock(mutex_);
    for (const row_share& known : shares_)
      if (known.rows == indices.rows) return known;
    return shares_.emplace_back(draw_up(indices));
  }

  /// The smallest share that holds the rows of a call; failing that, what `enter` would give.
  [[nodiscard]] row_share followed_by(const space& indices) {
    const std::scoped_lock lock(mutex_);
    const row_share* best = nullptr;
    for (const row_share& known : shares_)
      if (covers(known.rows, indices.rows) &&
          (best == nullptr || known.rows.size() < best->rows.size()))
        best = &known;
    return best != nullptr ? *best : draw_up(indices);
  }

private:
  /// Nearly equal rows get the same cuts, so that staggered grids and interiors line up.
  [[nodiscard]] row_share draw_up(const space& indices) const {
    const range rows = indices.rows;
    row_share made{rows, nullptr};
    for (const row_share& known : shares_)
      if (known.cuts->suit(rows) &&
          (!made.cuts || known.cuts->distance(rows) < made.cuts->distance(rows)))
        made.cuts = known.cuts;
    if (!made.cuts) made.cuts = std::make_shared<const rank_cuts>(indices, speeds);
    return made;
  }

  std::mutex mutex_; ///< callbacks may ask for shares
  std::vector<row_share> shares_;
};

} // namespace ompsplit::detail
