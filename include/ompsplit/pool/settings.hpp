// The environment variables that a pool reads when it is built.
#pragma once

#include <ompsplit/core/error.hpp>
#include <ompsplit/core/text.hpp>
#include <ompsplit/device/memory.hpp>

#include <unistd.h>

#include <charconv>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string>
#include <string_view>

namespace ompsplit::detail {

enum class checking : std::uint8_t { none, first_call, all };

OMPSPLIT_COLD inline bool is_one_of(std::string_view text,
                                    std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) // NOLINT(readability-use-anyofallof)
    if (text == word) return true;
  return false;
}

OMPSPLIT_COLD inline bool means_yes(std::string_view text) {
  return is_one_of(text, {"1", "on", "yes", "true"});
}
OMPSPLIT_COLD inline bool means_no(std::string_view text) {
  return is_one_of(text, {"0", "off", "no", "false", "none"});
}

/// Takes a number that is finite and not negative from the start of `text`; -1 if there is none.
OMPSPLIT_COLD inline double take_number(std::string_view& text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double value = -1;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return failure == std::errc{} && value >= 0 && value < 1e300 ? value : -1;
}

[[noreturn]] OMPSPLIT_COLD inline void refuse_setting(const char* name, const char* expected) {
  throw usage_error(format("ompsplit: %s is \"%s\", but must be %s", name,
                           std::string(environment(name)).c_str(), expected));
}

/// Refuses a variable that is one of the library's but for its case or a final "s".
OMPSPLIT_COLD inline void refuse_misspelt_variables() {
  const auto stem = [](std::string_view name) {
    std::string plain = normalized(name);
    if (plain.ends_with('s')) plain.pop_back();
    return plain;
  };
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    for (const char* known : {"OMPSPLIT_DEVICES", "OMPSPLIT_CHECK", "OMPSPLIT_VERIFY",
                              "OMPSPLIT_MEMORY", "OMPSPLIT_TRACE"})
      if (name != known && stem(name) == stem(known))
        throw usage_error(
            format("ompsplit: the variable %s is not known; write %s", name.c_str(), known));
  }
}

struct settings {
  checking check = checking::first_call;
  bool verify = false;
  std::size_t memory_cap = no_cap;

  OMPSPLIT_COLD static settings from_environment() {
    refuse_misspelt_variables();
    settings read;
    const std::string check = normalized(environment("OMPSPLIT_CHECK"));
    if (check == "all")
      read.check = checking::all;
    else if (means_no(check))
      read.check = checking::none;
    else if (!means_yes(check) && !is_one_of(check, {"", "first", "sample"}))
      refuse_setting("OMPSPLIT_CHECK", "all, first or none");

    const std::string verify = normalized(environment("OMPSPLIT_VERIFY"));
    read.verify = means_yes(verify);
    if (!read.verify && !verify.empty() && !means_no(verify))
      refuse_setting("OMPSPLIT_VERIFY", "1 or 0");

    const std::string memory = normalized(environment("OMPSPLIT_MEMORY"));
    if (!memory.empty()) read.memory_cap = bytes_in(memory);
    return read;
  }

private:
  /// K, M, G and T count in powers of 1024; kB, MB, GB and TB in powers of 1000.
  OMPSPLIT_COLD static std::size_t bytes_in(std::string_view text) {
    double bytes = take_number(text);
    const std::size_t power =
        text.empty() ? std::string_view::npos : std::string_view("kmgt").find(text[0]);
    if (power != std::string_view::npos) {
      text.remove_prefix(1);
      for (std::size_t n = 0; n <= power; ++n) bytes *= text == "b" ? 1000 : 1024;
      if (text.starts_with('i')) text.remove_prefix(1);
    }
    if (bytes < 1 || !is_one_of(text, {"", "b", "bytes"}))
      refuse_setting("OMPSPLIT_MEMORY", "a size above zero, such as 512MiB or 1.5GB");
    return bytes < 1e19 ? static_cast<std::size_t>(bytes) : no_cap;
  }
};

} // namespace ompsplit::detail
