// Combines the results of tiles in a binary tree by tile number, in whatever order they arrive.
#pragma once

#include <ompsplit/core/range.hpp>

#include <concepts>
#include <cstddef>
#include <vector>

namespace ompsplit::detail {

/// How values are combined. `exact` says that no order can change the result.
template <class R>
concept reducer = requires(const R& r, R::value_type value) {
  { r.identity() } -> std::same_as<typename R::value_type>;
  { r.combine(value, value) } -> std::same_as<typename R::value_type>;
  { R::exact } -> std::convertible_to<bool>;
};

/// The result of `count` tiles from tile `first`. `count` is a power of two that divides `first`.
template <class T>
struct tree_node {
  index first;
  index count;
  T value;
};

/// Holds the largest complete subtrees so far: O(log n) nodes for each run of tiles.
template <reducer R>
class alignas(64) combine_tree {
public:
  using value_type = R::value_type;
  using node = tree_node<value_type>;

  /// Allocates ahead of the worker that fills it: freeing another thread's memory is slow.
  combine_tree() { nodes_.reserve(16); }

  void push(const R& rule, node next) {
    while (!nodes_.empty() && (R::exact || siblings(nodes_.back(), next))) {
      const node& left = nodes_.back();
      next = {left.first, R::exact ? 1 : left.count * 2, rule.combine(left.value, next.value)};
      nodes_.pop_back();
    }
    nodes_.push_back(next);
  }

  /// Takes in the nodes of `other`, which holds none of the same tiles.
  void merge(const R& rule, const std::vector<node>& other) {
    if (other.empty()) return;
    std::vector<node> own;
    if (!nodes_.empty() && other.front().first < nodes_.back().first) {
      own = nodes_;
      nodes_.clear();
    }
    std::size_t a = 0;
    std::size_t b = 0;
    while (a < own.size() || b < other.size()) {
      const bool mine = b == other.size() || (a < own.size() && own[a].first < other[b].first);
      push(rule, mine ? own[a++] : other[b++]);
    }
  }

  /// Pushes `next` wherever it belongs; `push` is for nodes that come in order.
  void insert(const R& rule, const node& next) {
    if (R::exact || nodes_.empty() || nodes_.back().first < next.first)
      push(rule, next);
    else
      merge(rule, {next});
  }

  /// Inserts `values`, each the result of `each` of the `tiles`, and overwrites them.
  [[gnu::noinline]] void insert_run(const R& rule, range tiles, index each, value_type* values) {
    while (!tiles.empty()) {
      index count = each; // the largest complete subtree that starts here
      while ((tiles.begin & count) == 0 && 2 * count <= tiles.size()) count *= 2;
      for (index left = count / each / 2; left > 0; left /= 2)
        for (index n = 0; n < left; ++n)
          values[n] = rule.combine(values[2 * n], values[(2 * n) + 1]);
      insert(rule, {tiles.begin, count, *values});
      values += count / each;
      tiles.begin += count;
    }
  }

  [[nodiscard]] const std::vector<node>& nodes() const { return nodes_; }

  /// The nodes, folded from the left. Once every tile is in, they depend on the tiling alone.
  [[nodiscard]] value_type total(const R& rule) const {
    value_type result = rule.identity();
    for (const node& next : nodes_) result = rule.combine(result, next.value);
    return result;
  }

private:
  static bool siblings(const node& left, const node& right) {
    return left.count == right.count && left.first + left.count == right.first &&
           (left.first & left.count) == 0;
  }

  std::vector<node> nodes_;
};

} // namespace ompsplit::detail
