// Holds a report as rows of named values, and prints it for people or as JSON.
#pragma once

#include <ompsplit/core/json.hpp>
#include <ompsplit/core/text.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace info {

using ompsplit::detail::format;
using ompsplit::detail::json_string;

/// One value, in both forms. With no text, it is only in the JSON.
struct cell {
  std::string key, json, text;
};

inline cell unknown(const char* key) { return {key, "null", "-"}; }

/// An empty `value` is unknown.
inline cell word(const char* key, const std::string& value) {
  return value.empty() ? unknown(key) : cell{key, json_string(value), value};
}

inline cell figure(const char* key, std::optional<std::size_t> value) {
  return value ? cell{key, std::to_string(*value), std::to_string(*value)} : unknown(key);
}

inline cell figure_if(const char* key, bool known, int value) {
  return known ? figure(key, static_cast<std::size_t>(value)) : unknown(key);
}

using row = std::vector<cell>;

struct table {
  std::string key;
  std::vector<row> rows;
  std::string prose; ///< Shown to people in place of the columns, if there is any.
};

inline std::string as_json(const std::vector<table>& tables) {
  std::string out;
  for (const table& part : tables) {
    out += format("%s\n  %s: [", out.empty() ? "{" : ",", json_string(part.key).c_str());
    for (const row& cells : part.rows) {
      out += &cells == part.rows.data() ? "\n    {" : ",\n    {";
      for (const cell& value : cells)
        out += format("%s%s: %s", &value == cells.data() ? "" : ", ",
                      json_string(value.key).c_str(), value.json.c_str());
      out += '}';
    }
    out += part.rows.empty() ? "]" : "\n  ]";
  }
  return out + "\n}\n";
}

inline std::string heading(std::string key) {
  std::replace(key.begin(), key.end(), '_', ' ');
  return key;
}

inline std::string as_columns(std::vector<row> rows) {
  for (row& cells : rows)
    std::erase_if(cells, [](const cell& value) { return value.text.empty(); });
  row header = rows.front();
  for (cell& value : header) value.text = heading(value.key);
  rows.insert(rows.begin(), header);
  std::vector<std::size_t> widths(header.size());
  for (const row& cells : rows)
    for (std::size_t k = 0; k + 1 < cells.size(); ++k)
      widths[k] = std::max(widths[k], cells[k].text.size());
  std::string out;
  for (const row& cells : rows) {
    for (std::size_t k = 0; k < cells.size(); ++k)
      out += format("  %-*s", static_cast<int>(widths[k]), cells[k].text.c_str());
    out += '\n';
  }
  return out;
}

inline std::string as_text(const std::vector<table>& tables) {
  std::string out;
  for (const table& part : tables) {
    out += format("%s%s:", out.empty() ? "" : "\n", heading(part.key).c_str());
    if (part.rows.empty())
      out += " none\n";
    else
      out += '\n' + (part.prose.empty() ? as_columns(part.rows) : part.prose);
  }
  return out;
}

} // namespace info
