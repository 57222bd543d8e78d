// Quotes text for JSON.
#pragma once

#include <ompsplit/core/text.hpp>

#include <string>
#include <string_view>

namespace ompsplit::detail {

/// The length of the well-formed UTF-8 sequence that starts `text`, or 0.
OMPSPLIT_COLD inline std::size_t utf8_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  std::size_t length = 2;
  if (lead >= 0xE0) length = lead >= 0xF0 ? 4 : 3;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < length) return 0;
  unsigned code = lead & (0x7FU >> length);
  for (std::size_t k = 1; k < length; ++k) {
    const auto next = static_cast<unsigned char>(text[k]);
    if ((next & 0xC0U) != 0x80) return 0;
    code = code << 6U | (next & 0x3FU);
  }
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  return overlong || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000) ? 0 : length;
}

/// `text` as a JSON string. Bytes that are not UTF-8 are read as Latin-1.
OMPSPLIT_COLD inline std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text[0]);
    const std::size_t length = utf8_length(text);
    if (lead == '"' || lead == '\\') quoted += '\\';
    if (length == 0 || lead < 0x20)
      quoted += format("\\u%04x", lead);
    else
      quoted += text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  quoted += '"';
  return quoted;
}

} // namespace ompsplit::detail
