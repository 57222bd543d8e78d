// Lets the algorithms run on a cluster, by merging the ranks' combine trees.
#pragma once

#include <ompsplit/algorithm/split.hpp>
#include <ompsplit/core/combine_tree.hpp>
#include <ompsplit/exec/executor.hpp>
#include <ompsplit/mpi/cluster.hpp>
#include <ompsplit/mpi/meeting.hpp>
#include <ompsplit/mpi/rank_call.hpp>

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <type_traits>

namespace ompsplit::detail {

/// Sends a tree as its node count and its nodes. `own()` gives this rank's tree.
template <reducer R, std::invocable Own>
class tree_list final : public node_list {
  using node = combine_tree<R>::node;

public:
  combine_tree<R> merged; ///< of all ranks, after the call

  tree_list(const R& rule, const Own& own) : rule_(rule), own_(own) {}

  /// A run of tiles has at most two nodes of each size.
  [[nodiscard]] std::size_t bytes_for(index tiles) const override {
    const auto sizes = static_cast<std::size_t>(std::bit_width(static_cast<std::uint64_t>(tiles)));
    return sizeof(std::size_t) + ((R::exact ? 1 : 2 * sizes) * sizeof(node));
  }

  void store(std::byte* to) const override { write(own_(), to); }
  void load(const std::byte* from) override { read(from, merged); }

  void merge(const std::byte* left, std::byte* right) const override {
    combine_tree<R> both;
    read(left, both);
    read(right, both);
    write(both, right);
  }

private:
  static void write(const combine_tree<R>& tree, std::byte* to) {
    const std::size_t count = tree.nodes().size();
    std::memcpy(to, &count, sizeof count);
    if (count != 0) std::memcpy(to + sizeof count, tree.nodes().data(), count * sizeof(node));
  }

  void read(const std::byte* from, combine_tree<R>& tree) const {
    const auto count = unpack<std::size_t>(from);
    for (std::size_t n = 0; n < count; ++n)
      tree.push(rule_, unpack<node>(from + sizeof count + (n * sizeof(node))));
  }

  const R& rule_;
  const Own& own_;
};

/// Makes a tree fold split_reduce's partials into one node, in the order that they are pushed.
template <class T, std::invocable<T, T> Combine>
struct in_order_rule {
  using value_type = T;
  static constexpr bool exact = true;

  Combine& function;

  /// Never called: split_reduce applies the identity itself, once.
  [[noreturn]] static T identity() { std::terminate(); }
  [[nodiscard]] T combine(T a, T b) const {
    return static_cast<T>(function(std::move(a), std::move(b)));
  }
};

template <>
struct runner<mpi::cluster> {
  static void run(const mpi::cluster& all, const call& what, job& code, no_result /*none*/ = {}) {
    rank_call(all, what, code, nullptr).run();
  }

  /// Leaves in `results` one partial for all ranks, or none if there were no rows.
  template <class T, class Combine>
  static void run(const mpi::cluster& all, const call& what, job& code,
                  split_results<T, Combine>& results) {
    static_assert(std::is_trivially_copyable_v<T>,
                  "ompsplit: a result must be trivially copyable to travel between ranks");
    const in_order_rule<T, Combine> rule{results.combine};
    const auto merged = merge(all, what, code, rule, [&] {
      combine_tree<in_order_rule<T, Combine>> own;
      for (const auto& [first, value] : results.partials) own.push(rule, {first, 1, value});
      return own;
    });
    results.partials.clear();
    for (const auto& node : merged.nodes()) results.partials.emplace_back(node.first, node.value);
  }

  template <reducer R, std::derived_from<job> Job>
  static R::value_type reduce(const mpi::cluster& all, const call& what, Job& code, const R& rule) {
    return merge(all, what, code, rule, [&]() -> auto& { return code.tree(); }).total(rule);
  }

private:
  template <reducer R, std::invocable Own>
  static combine_tree<R> merge(const mpi::cluster& all, const call& what, job& code, const R& rule,
                               const Own& own) {
    tree_list<R, Own> nodes(rule, own);
    rank_call(all, what, code, &nodes).run();
    return std::move(nodes.merged);
  }
};

} // namespace ompsplit::detail
