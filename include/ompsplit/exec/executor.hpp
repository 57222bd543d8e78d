// What algorithms need of the thing that they run on.
#pragma once

#include <ompsplit/core/combine_tree.hpp>
#include <ompsplit/exec/call.hpp>
#include <ompsplit/exec/driver.hpp>
#include <ompsplit/pool/pool.hpp>

#include <type_traits>

namespace ompsplit::detail {

/// Specialised for each kind of executor.
template <class Where>
struct runner;

template <>
struct runner<pool> {
  /// Runs this process's rows of a call. `partials` are split_reduce's, for a cluster to exchange.
  static void run(const pool& devices, const call& what, job& code, auto&... /*partials*/) {
    execute(*devices.state(), what, code);
  }

  /// The same for a reduction, whose result it returns.
  template <reducer R, class Job>
    requires std::derived_from<Job, job>
  static R::value_type reduce(const pool& devices, const call& what, Job& code, const R& rule) {
    run(devices, what, code);
    return code.tree().total(rule);
  }
};

/// A pool or a cluster.
template <class Where>
concept executor = requires(Where& where, call& what, job& code) {
  runner<std::remove_cvref_t<Where>>::run(where, what, code);
};

} // namespace ompsplit::detail
