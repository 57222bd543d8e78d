// Turns the arguments of an algorithm into a call and a kernel, or into a plain compile error.
#pragma once

#include <ompsplit/algorithm/options.hpp>
#include <ompsplit/core/content.hpp>
#include <ompsplit/core/space.hpp>
#include <ompsplit/data/declaration.hpp>
#include <ompsplit/device/self_check.hpp>
#include <ompsplit/exec/executor.hpp>
#include <ompsplit/kernel/job.hpp>

#include <array>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace ompsplit::detail {

template <class T>
concept data_declaration = requires { typename T::slots; };

template <class T>
struct slots_in {
  using type = slot_list<>;
};
template <data_declaration T>
struct slots_in<T> {
  using type = T::slots;
};

template <int Rank, class Body, argument_slot... Slot>
auto result_type(slot_list<Slot...> /*slots*/) {
  constexpr auto ask = []<class... Index>() {
    constexpr bool fits = std::is_invocable_v<const Body&, Index..., argument_t<Slot>...>;
    static_assert(fits,
                  "ompsplit: the body must not be mutable, and must take one os::index for each "
                  "dimension and then one view (auto) for each declared item, in order");
    if constexpr (fits)
      return std::type_identity<
          std::remove_cvref_t<std::invoke_result_t<const Body&, Index..., argument_t<Slot>...>>>{};
  };
  if constexpr (Rank == 1) return ask.template operator()<index>();
  if constexpr (Rank == 2) return ask.template operator()<index, index>();
  if constexpr (Rank == 3) return ask.template operator()<index, index, index>();
}

/// The declarations, options and body that follow the indices.
template <index_space Indices, class... Argument>
  requires(sizeof...(Argument) > 0)
struct signature {
  using body = std::remove_cvref_t<decltype(last_of(std::declval<Argument&>()...))>;
  using slots = decltype((slot_list<>{} + ... + typename slots_in<Argument>::type{}));

  static_assert(((data_declaration<Argument> || call_option<Argument> ? 0 : 1) + ...) == 1 &&
                    !data_declaration<body> && !call_option<body>,
                "ompsplit: wrap each piece of data in os::in, os::out, os::inout, os::whole or "
                "os::accumulate, and put the body last");
  static_assert(
      std::is_class_v<body>,
      "ompsplit: a device cannot call a host function through a pointer; call it from a lambda");
  static_assert(
      self_contained<body>,
      "ompsplit: the body captures a pointer, a reference, this or a container, which a "
      "device cannot reach; capture plain values by copy ([a] or [a = member]) and declare "
      "data with os::in, os::out, os::inout or os::whole");
  static_assert(slots::size <= most_items, "ompsplit: a call can declare at most 64 items");

  /// What the body returns.
  using result = decltype(result_type<rank_of<Indices>, body>(slots{}))::type;
};

template <int Rank, class Body, reducer R, argument_slot... Slot>
kernel_job<Rank, Body, R, Slot...> make_job(const Body& body, const R& rule,
                                            slot_list<Slot...> /*slots*/) {
  return {body, rule};
}

/// A call over `indices`, which checks devices with the kernel of the caller's source file.
template <std::derived_from<known_answers> File = this_file>
call make_call(const space& indices) {
  return {.indices = indices, .rows = indices.rows, .check_device = check_with<File>};
}

/// Runs a body over `indices`, and returns its values combined by `rule`.
template <executor Where, index_space Indices, reducer R, class... Argument>
auto invoke(Where& where, const Indices& indices, const R& rule, const Argument&... arguments) {
  using form = signature<Indices, Argument...>;
  static_assert(sizeof(typename R::value_type) <= largest_result,
                "ompsplit: a result can have at most 1024 bytes; use os::accumulate for more");
  std::array<item, form::slots::size> items;
  call what = make_call(to_space(indices));
  what.items = items;
  std::size_t count = 0;
  const auto take = [&]<class T>(const T& argument) {
    if constexpr (call_option<T>) argument.apply(what);
    if constexpr (data_declaration<T>)
      for (const item& one : argument.items) items[count++] = one;
  };
  (take(arguments), ...);

  auto code = make_job<rank_of<Indices>>(last_of(arguments...), rule, typename form::slots{});
  if constexpr (std::is_same_v<R, no_result>)
    runner<std::remove_const_t<Where>>::run(where, what, code);
  else
    return runner<std::remove_const_t<Where>>::reduce(where, what, code, rule);
}

} // namespace ompsplit::detail
