// Splits a range over devices for code that has its own pragmas.
#pragma once

#include <ompsplit/algorithm/invoke.hpp>
#include <ompsplit/algorithm/options.hpp>
#include <ompsplit/algorithm/reduce.hpp>
#include <ompsplit/device/machine.hpp>

#include <omp.h>

#include <concepts>
#include <cstddef>
#include <mutex>
#include <type_traits>
#include <utility>
#include <vector>

namespace ompsplit {
namespace detail {

/// Lets a callback start a team of `threads` of its own, although it runs inside the driver's.
class nested_threads {
public:
  nested_threads(int threads, bool in_driver_team) {
#ifdef __clang__
    // A thread that has worked in a `teams` region keeps its size, and LLVM's runtime aborts if the
    // thread then starts one with no `num_teams`. A region that has the clause clears it.
    if (in_driver_team) {
#pragma omp teams num_teams(1) thread_limit(1)
      static_cast<void>(omp_get_team_num());
    }
#endif
    omp_set_num_threads(threads);
    if (in_driver_team) omp_set_max_active_levels(greater(levels_, omp_get_active_level() + 2));
  }
  nested_threads(const nested_threads&) = delete;
  nested_threads& operator=(const nested_threads&) = delete;
  ~nested_threads() {
    omp_set_num_threads(threads_);
    omp_set_max_active_levels(levels_);
  }

private:
  int threads_ = omp_get_max_threads();
  int levels_ = omp_get_max_active_levels();
};

template <std::invocable<int, range> Callback>
class split_job final : public job {
public:
  split_job(const void* body, Callback& callback)
      : job(body, 0, content::opaque, true), callback_(callback),
        devices_(this_machine().devices.size()) {}

  void hand_over(int device, range rows, int threads) override {
    // A device that is listed twice has two lanes, but one callback at a time.
    const std::scoped_lock lock(devices_[static_cast<std::size_t>(device)]);
    const nested_threads allowed(threads, omp_get_level() > level_);
    callback_(device, rows);
  }

private:
  Callback& callback_;
  std::vector<std::mutex> devices_;
  int level_ = omp_get_level();
};

/// What callbacks returned, by their first rows, and how to combine it.
template <std::move_constructible T, std::invocable<T, T> Combine>
struct split_results {
  Combine& combine;
  std::vector<std::pair<index, T>> partials{};
};

/// `Key` tells callbacks apart, so that each has its own rates.
template <class Key, executor Where, std::invocable<int, range> Callback, class... Argument>
void hand_out(Where& where, const space& indices, auto&& results, Callback&& callback,
              const Argument&... arguments) {
  static_assert(((call_option<Argument> ? 0 : 1) + ...) == 1,
                "ompsplit: split takes no data declarations; map the data in the callback");
  call what = make_call(indices);
  const auto take = [&]<class T>(const T& argument) {
    if constexpr (call_option<T>) argument.apply(what);
  };
  (take(arguments), ...);
  split_job<std::remove_reference_t<Callback>> code(&key_of<Key>, callback);
  runner<std::remove_const_t<Where>>::run(where, what, code, results);
}

} // namespace detail

/// Calls the last argument as `callback(device, rows)`, on the host, until the indices are covered.
/// Under a box, `rows` is part of its first dimension.
template <detail::executor Where, detail::index_space Indices, class... Argument>
  requires(sizeof...(Argument) > 0)
void split(Where&& where, const Indices& indices, Argument&&... arguments) {
  auto& callback = detail::last_of(arguments...);
  detail::hand_out<decltype(callback)>(where, detail::to_space(indices), detail::no_result{},
                                       callback, arguments...);
}

/// The same, and combines what the callbacks return from `identity` on, in index order.
template <detail::executor Where, detail::index_space Indices, std::move_constructible T,
          std::invocable<T, T> Combine, class... Argument>
  requires(sizeof...(Argument) > 0)
[[nodiscard]] T split_reduce(Where&& where, const Indices& indices, T identity, Combine combine,
                             Argument&&... arguments) {
  auto& callback = detail::last_of(arguments...);
  static_assert(detail::keeps_value<std::invoke_result_t<decltype(callback), int, range>, T>,
                "ompsplit: the identity's type cannot hold what the callback returns; give it that "
                "type, as in 0.0 rather than 0");
  detail::split_results<T, Combine> results{combine};
  auto& partials = results.partials;
  std::mutex adding;
  detail::hand_out<decltype(callback)>(
      where, detail::to_space(indices), results,
      [&](int device, range rows) {
        auto partial = static_cast<T>(callback(device, rows));
        const std::scoped_lock lock(adding);
        auto place = partials.end();
        while (place != partials.begin() && (place - 1)->first > rows.begin) --place;
        partials.emplace(place, rows.begin, std::move(partial));
      },
      arguments...);
  for (auto& partial : partials)
    identity = static_cast<T>(combine(std::move(identity), std::move(partial.second)));
  return identity;
}

} // namespace ompsplit
