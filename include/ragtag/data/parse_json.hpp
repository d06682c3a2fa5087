// The one way from the text of a net dict or a model's configuration to nlohmann JSON's values.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "ragtag/core/error.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

inline constexpr Int max_json_bytes = Int{1} << 22;
/// Values are copied, compared and printed by recursion, so deep nesting would overflow the stack.
inline constexpr Int max_json_depth = 64;

[[noreturn]] inline void reject_repeated_key(std::string_view name, std::vector<std::string> keys) {
  std::sort(keys.begin(), keys.end());
  const nlohmann::json repeated = *std::adjacent_find(keys.begin(), keys.end());
  fail(name, " has the key ", repeated.dump(), " twice");
}

}  // namespace detail

/// Parses JSON that may have comments. Throws an `Error` that starts with `name`, such as the file's path, if the text
/// is not JSON, is longer than `max_bytes` (4 MiB), is nested more than 64 deep, or has an object with a key twice.
inline nlohmann::json parse_json(std::string_view text, std::string_view name,
                                 std::int64_t max_bytes = detail::max_json_bytes) {
  using Event = nlohmann::json::parse_event_t;
  if (std::ssize(text) > max_bytes) detail::fail(name, " may have ", max_bytes, " bytes, but has ", text.size());

  std::vector<std::vector<std::string>> keys;  // of each object that is open
  const auto check = [&](int depth, Event event, const nlohmann::json& parsed) {
    if (depth > detail::max_json_depth) detail::fail(name, " is nested more than ", detail::max_json_depth, " deep");
    if (event == Event::object_start) keys.emplace_back();
    if (event == Event::key) keys.back().push_back(parsed.get<std::string>());
    if (event == Event::object_end) {
      if (parsed.size() < keys.back().size()) detail::reject_repeated_key(name, keys.back());
      keys.pop_back();
    }
    return true;
  };
  try {
    return nlohmann::json::parse(text, check, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();  // as "[json.exception.parse_error.101] parse error at ..."
    detail::fail(name, " is cut off, or is not JSON: ", message.substr(message.find(']') + 2));
  }
}

}  // namespace RAGTAG_NAMESPACE
