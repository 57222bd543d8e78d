// Gives each kernel a name that is the same on the host and the device, and unique in a program.
//
// Clang names a kernel after the function that holds the region, template arguments included. A
// body's type cannot be among them. Lambdas are numbered separately in each compiler pass, so a
// launch could miss its kernel or run another. And types private to two files can have one name, so
// the linker would keep one kernel for both. The function takes a number instead, and finds the
// type from it.
#pragma once

#include <ompsplit/core/content.hpp>
#include <ompsplit/core/error.hpp>
#include <ompsplit/core/text.hpp>

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

// Tells apart two compilations of one source file in a program. The CMake target sets it.
#ifndef OMPSPLIT_UNIT
#define OMPSPLIT_UNIT 0
#endif
#define OMPSPLIT_QUOTE_AS_IS(...) #__VA_ARGS__
#define OMPSPLIT_QUOTE(...) OMPSPLIT_QUOTE_AS_IS(__VA_ARGS__)

namespace ompsplit::detail {

/// An address that no other `T` has. It is not constant, so that no linker folds two of them.
template <class T>
inline char key_of = 0;

template <char... Letter>
struct written_at {};

#ifdef __clang__

/// "file.cpp:12:34" for a lambda, and otherwise the start of the type's name.
template <class Body>
consteval std::string_view description() {
  std::string_view text = __PRETTY_FUNCTION__;
  text.remove_suffix(1);
  text.remove_prefix(text.find("Body = ") + 7);
  if (text.ends_with(')'))
    text = text.substr(text.find_last_of("/ ") + 1, text.size() - text.find_last_of("/ ") - 2);
  return text.substr(0, 64);
}

template <class Body, std::size_t... I>
written_at<description<Body>()[I]...> spell(std::index_sequence<I...>);

/// Goes into a kernel's name too, for profilers and for `ompsplit-info --kernels`.
template <class Body>
using body_label = decltype(spell<Body>(std::make_index_sequence<description<Body>().size()>{}));

template <std::uint64_t Number>
struct numbered_kernel {
  friend auto kernel_type(numbered_kernel);
  static inline const void* owner = nullptr;
  static inline bool contested = false;
};

template <class K, std::uint64_t Number>
struct number_claim {
  friend auto kernel_type(numbered_kernel<Number> /*name*/) { return std::type_identity<K>{}; }
};

/// A hash of the source file's name and of `K` as text, where a lambda is its place in the source.
template <class K>
consteval std::uint64_t first_number() {
  std::uint64_t hash = sizeof(K);
  for (const char* text : {__BASE_FILE__, OMPSPLIT_QUOTE(OMPSPLIT_UNIT), __PRETTY_FUNCTION__})
    for (; *text != '\0'; ++text) hash = hashed(hash, static_cast<unsigned char>(*text));
  return hash;
}

/// One lambda in several instances of a template has one text, so it takes the next free number.
template <class K, std::uint64_t Number = first_number<K>()>
auto claim_name() {
  if constexpr (requires { kernel_type(numbered_kernel<Number>{}); }) {
    return claim_name<K, Number + 1>();
  } else {
    static_cast<void>(sizeof(number_claim<K, Number>));
    return numbered_kernel<Number>{};
  }
}

template <class K>
using kernel_name = decltype(claim_name<K>());
template <class Name>
using named_kernel = decltype(kernel_type(Name{}))::type;

/// Runs as the program starts, and notices two kernels with one name.
template <class K, class Name>
inline const bool name_registered = [] {
  Name::contested = Name::contested || Name::owner != nullptr;
  Name::owner = &key_of<K>;
  return true;
}();

[[noreturn]] OMPSPLIT_COLD inline void refuse_contested_name() {
  throw usage_error(
      "ompsplit: one source file is in this program twice, and the linker cannot tell "
      "its kernels apart; compile each copy with its own -DOMPSPLIT_UNIT=name");
}

template <class K>
void check_name() {
  if (name_registered<K, kernel_name<K>> && kernel_name<K>::contested) refuse_contested_name();
}

#else // GCC compiles once for all processors, and keeps private names apart.

template <class Body>
using body_label = written_at<>;
template <class K>
using kernel_name = std::type_identity<K>;
template <class Name>
using named_kernel = Name::type;
template <class K>
void check_name() {}

#endif

} // namespace ompsplit::detail
