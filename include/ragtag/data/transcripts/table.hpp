// The rows of a text file whose fields are separated by tabs, commas or the like.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "ragtag/data/text.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

enum class Quoting : std::uint8_t { none, closed, open };

/// Takes a field in quotes off the line. A quote that does not enclose the whole field is just text.
inline Quoting take_quoted(std::string_view& line, char separator, std::string& field) {
  const std::size_t open = line.find_first_not_of(' ');
  if (open == std::string_view::npos || line[open] != '"') return Quoting::none;
  for (std::size_t i = open + 1; i < line.size(); ++i) {
    const bool is_quote = line[i] == '"';
    if (is_quote) ++i;
    if (is_quote && line.substr(i, 1) != "\"") {  // two quotes stand for one
      const std::size_t end = std::min(line.find_first_not_of(' ', i), line.size());
      if (end < line.size() && line[end] != separator) return Quoting::none;
      line.remove_prefix(end);
      return Quoting::closed;
    }
    field += line[i];
  }
  return Quoting::open;
}

struct TableRow {
  std::vector<std::string> fields{};  ///< at least one, without the spaces around them
  Int line = 0;                       ///< counted from 1
  bool has_open_quote = false;

  /// Up to the last field that is not empty.
  std::size_t width() const {
    std::size_t count = fields.size();
    while (count > 0 && fields[count - 1].empty()) --count;
    return count;
  }

  Int filled() const {
    return std::ranges::count_if(fields, [](const std::string& field) { return !field.empty(); });
  }
};

inline TableRow split_row(std::string_view line, char separator, bool has_quoting = true) {
  TableRow row;
  while (true) {
    std::string field;
    const Quoting quoting = has_quoting ? take_quoted(line, separator, field) : Quoting::none;
    if (quoting != Quoting::closed) {
      row.has_open_quote |= quoting == Quoting::open;
      field = line.substr(0, line.find(separator));
      line.remove_prefix(field.size());
    }
    row.fields.emplace_back(trim(field));
    if (line.empty()) return row;
    line.remove_prefix(1);
  }
}

/// The row that starts at line `next`, which then moves past it. A field in quotes may go on over several lines, but
/// never over one for which `starts_a_row` holds: many tables do not escape the quotes in their text.
inline TableRow take_row(const std::vector<std::string>& lines, std::size_t& next, char separator,
                         const auto& starts_a_row) {
  constexpr std::size_t most_lines = 50;
  const std::size_t first = next;
  next = first + 1;
  TableRow row = split_row(lines[first], separator);
  std::string joined = row.has_open_quote ? lines[first] : "";
  for (std::size_t last = next; row.has_open_quote && last < std::min(lines.size(), first + most_lines); ++last) {
    if (starts_a_row(split_row(lines[last], separator))) break;
    joined.append("\n").append(lines[last]);
    TableRow longer = split_row(joined, separator);
    if (longer.has_open_quote) continue;
    row = std::move(longer);
    next = last + 1;
  }
  row.line = static_cast<Int>(first + 1);
  return row;
}

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
