// Builds and reads the short texts of messages, reports and settings.
#pragma once

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>

// Marks code that runs once or only on failure. Optimising it would be most of a user's build time.
#ifdef __clang__
#define OMPSPLIT_COLD [[gnu::cold, gnu::noinline, clang::optnone]]
#else
#define OMPSPLIT_COLD [[gnu::cold]]
#endif

namespace ompsplit::detail {

/// `printf` into a string. Streams and templates here would slow every user's build.
// NOLINTNEXTLINE(modernize-avoid-variadic-functions)
[[gnu::format(printf, 1, 2)]] OMPSPLIT_COLD inline std::string format(const char* pattern, ...) {
  std::va_list args;
  va_start(args, pattern);
  const auto size = static_cast<std::size_t>(std::vsnprintf(nullptr, 0, pattern, args));
  va_end(args);
  std::string text(size, '\0');
  va_start(args, pattern);
  std::vsnprintf(text.data(), size + 1, pattern, args);
  va_end(args);
  return text;
}

/// `text` in lower case and without white space, as settings are compared.
OMPSPLIT_COLD inline std::string normalized(std::string_view text) {
  std::string plain;
  for (const char c : text)
    if (c != ' ' && (c < '\t' || c > '\r'))
      plain += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return plain;
}

/// An environment variable's value; empty if it is not set.
inline std::string_view environment(const char* name) {
  const char* value =
      std::getenv(name); // NOLINT(concurrency-mt-unsafe): the library never sets one
  return value != nullptr ? value : "";
}

} // namespace ompsplit::detail
