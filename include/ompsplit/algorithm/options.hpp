// Extras that any call may list before its body.
#pragma once

#include <ompsplit/core/range.hpp>
#include <ompsplit/exec/call.hpp>

#include <concepts>
#include <string>
#include <string_view>
#include <utility>

namespace ompsplit {

/// Names a call in the report and the trace.
class label {
public:
  explicit label(std::string_view text) : text_(text) {}
  void apply(detail::call& what) const { what.label = text_; }

private:
  std::string text_;
};

/// Calls `callback(done, total)` on the host as items finish, never twice at once, and last with
/// `done == total`. An exception from it ends the call.
template <std::invocable<index, index> Callback>
class progress {
public:
  explicit progress(Callback callback) : callback_(std::move(callback)) {}

  void apply(detail::call& what) const {
    what.progress_callback = this;
    what.progress = [](const void* self, index done, index total) {
      static_cast<const progress*>(self)->callback_(done, total);
    };
  }

private:
  mutable Callback callback_;
};

namespace detail {

template <class T>
concept call_option = requires(const T& option, call& what) { option.apply(what); };

template <class First, class... Rest>
constexpr auto& last_of([[maybe_unused]] First& first, Rest&... rest) {
  if constexpr (sizeof...(Rest) == 0)
    return first;
  else
    return last_of(rest...);
}

} // namespace detail
} // namespace ompsplit
