// Combines the results of tiles in a binary tree by tile number, in whatever order they arrive.
#pragma once

#include <ompsplit/core/list_view.hpp>
#include <ompsplit/core/range.hpp>
#include <ompsplit/core/small_list.hpp>

#include <concepts>
#include <cstddef>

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
class combine_tree {
public:
  using value_type = R::value_type;
  using node = tree_node<value_type>;

  // NOLINTNEXTLINE(modernize-use-equals-default): that would let callers zero `nodes_`
  combine_tree() {}

  void push(const R& rule, node next) {
    while (!nodes_.empty() && (R::exact || siblings(nodes_.back(), next))) {
      const node& left = nodes_.back();
      next = {left.first, R::exact ? 1 : left.count * 2, rule.combine(left.value, next.value)};
      nodes_.pop_back();
    }
    nodes_.push_back(next);
  }

  /// Whether `other` can simply be pushed.
  [[nodiscard]] bool precedes(list_view<const node> other) const {
    return R::exact || other.empty() || nodes_.empty() || nodes_.back().first < other[0].first;
  }

  /// Asks the cache for the first nodes.
  void prefetch() const {
    for (int offset = 0; offset < 256; offset += 64)
      __builtin_prefetch(reinterpret_cast<const char*>(this) + offset);
  }

  /// Takes in the nodes of `other`, which holds none of the same tiles.
  void merge(const R& rule, list_view<const node> other) {
    node_list own;
    if (!precedes(other)) {
      for (const node& old : nodes_) own.push_back(old);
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
    if (precedes({&next, 1}))
      push(rule, next);
    else
      merge(rule, {&next, 1});
  }

  /// Inserts `values`, each the result of `each` of the `tiles`, and overwrites them. Returns their
  /// end.
  [[gnu::noinline]] value_type* insert_run(const R& rule, range tiles, index each,
                                           value_type* values) {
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
    return values;
  }

  [[nodiscard]] list_view<const node> nodes() const { return nodes_; }

  /// The nodes, folded from the left. Once every tile is in, they depend on the tiling alone.
  [[nodiscard]] value_type total(const R& rule) const {
    value_type result = rule.identity();
    for (const node& next : nodes_) result = rule.combine(result, next.value);
    return result;
  }

private:
  /// In place, because freeing memory that another thread has written is slow.
  using node_list = small_list<node, within<std::size_t>(1024 / sizeof(node), 2, 24)>;

  static bool siblings(const node& left, const node& right) {
    return left.count == right.count && left.first + left.count == right.first &&
           (left.first & left.count) == 0;
  }

  node_list nodes_;
};

} // namespace ompsplit::detail
