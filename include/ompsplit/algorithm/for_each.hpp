// A loop with no result.
#pragma once

#include <ompsplit/algorithm/invoke.hpp>

namespace ompsplit {

/// Runs the body, the last argument, once for each index.
template <detail::executor Where, detail::index_space Indices, class... Argument>
void for_each(Where&& where, const Indices& indices, const Argument&... arguments) {
  detail::invoke(where, indices, detail::no_result{}, arguments...);
}

} // namespace ompsplit
