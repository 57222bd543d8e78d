// Picks words and numbers out of system texts.
#pragma once

#include <ompsplit/core/text.hpp>

#include <cstdlib>
#include <string>
#include <string_view>

namespace ompsplit::detail {

/// Removes and returns the text up to the next `separator`, which is dropped.
OMPSPLIT_COLD inline std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view item = text.substr(0, text.find(separator));
  text.remove_prefix(item.size() < text.size() ? item.size() + 1 : item.size());
  return item;
}

OMPSPLIT_COLD inline bool has_text(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

OMPSPLIT_COLD inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

/// The number that starts `text`, decimal or with "0x"; 0 if there is none.
OMPSPLIT_COLD inline unsigned leading_number(std::string_view text) {
  char digits[24] = {};
  text.copy(digits, sizeof digits - 1);
  return static_cast<unsigned>(std::strtoul(digits, nullptr, text.starts_with("0x") ? 16 : 10));
}

/// The value on the first line that reads "key value", "key : value" or "key=value".
OMPSPLIT_COLD inline std::string_view field(std::string_view lines, std::string_view key) {
  while (!lines.empty()) {
    const std::string_view line = take_until(lines, '\n');
    if (!line.starts_with(key)) continue;
    const std::size_t value = line.find_first_not_of(" \t:=", key.size());
    if (value != key.size() && value != std::string_view::npos) return line.substr(value);
  }
  return {};
}

} // namespace ompsplit::detail
