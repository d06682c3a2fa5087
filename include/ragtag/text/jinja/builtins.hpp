// The filters, tests, functions and methods that chat templates use. Any other is refused by name.
#pragma once

#include <ctime>

#include "ragtag/core/os.hpp"
#include "ragtag/text/jinja/values.hpp"

namespace RAGTAG_NAMESPACE::detail::jinja {

struct Call {
  std::string name;  // a method's starts with a dot
  std::vector<Value> arguments{};
  Value keywords = Value::object();

  /// Whether it has this name, from `least` to `most` arguments, and no keywords.
  bool is(std::string_view wanted, std::size_t least, std::size_t most) const {
    return name == wanted && arguments.size() >= least && arguments.size() <= most && keywords.empty();
  }
  bool is(std::string_view wanted, std::size_t count = 1) const { return is(wanted, count, count); }

  const Value& operator[](std::size_t i) const { return arguments[i]; }
  Value at_or(std::size_t i, const Value& otherwise) const { return i < arguments.size() ? arguments[i] : otherwise; }
  const std::string& string(std::size_t i) const { return string_of(arguments[i]); }

  [[noreturn]] void refuse(const char* kind) const {
    fail("the ", kind, " '", name, "' is not implemented, or not with these arguments");
  }
};

/// Strips the characters of the second argument, or else white space.
inline std::string stripped(const Call& call, bool left, bool right) {
  const auto is_dropped = [&](const CodePoint& character) {
    if (call.arguments.size() > 1) return call.string(1).find(character.bytes) != std::string::npos;
    return tokenizer::is_white_space(character) || (character.value >= 0x1C && character.value <= 0x1F);
  };
  const std::string whole = printed(call[0]);
  const std::string_view rest = left ? tokenizer::without_leading(whole, is_dropped) : whole;
  return std::string(right ? tokenizer::without_trailing(rest, is_dropped) : rest);
}

/// With the first `count` characters in upper case, and the rest in lower. Bytes that are no character stay.
inline std::string recased(std::string_view text, std::size_t count) {
  std::string result;
  for (std::size_t i = 0; !text.empty(); ++i) {
    const CodePoint next = take_code_point(text);
    if (next.value < 0) result += next.bytes;
    else tokenizer::append_character(result, i < count ? u_toupper(next.value) : u_tolower(next.value));
  }
  return result;
}

inline Value split_at(std::string_view text, const std::string& separator) {
  if (separator.empty()) fail("it splits at an empty string");
  Value parts = Value::array();
  for (std::size_t at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
    parts.push_back(std::string(text.substr(0, at)));
    text.remove_prefix(at + separator.size());
  }
  parts.push_back(std::string(text));
  return parts;
}

inline Value range_of(const Call& call) {
  const bool has_start = call.arguments.size() > 1;
  const Int end = integer_of(call[has_start ? 1 : 0]);
  const Int step = integer_of(call.at_or(2, 1));
  Value numbers = Value::array();
  for (Int i = has_start ? integer_of(call[0]) : 0; step > 0 ? i < end : i > end; i += step) {
    if (numbers.size() == 100000) fail("a range is too long");  // Jinja's own limit in a sandbox
    numbers.push_back(i);
  }
  return numbers;
}

inline std::string local_time_as(const std::string& format) {
  const std::tm parts = os::local_time(std::time(nullptr));
  std::string written(64 * format.size() + 1, '\0');
  written.resize(std::strftime(written.data(), written.size(), format.c_str(), &parts));
  return written;
}

inline Value apply_filter(const Call& call) {
  if (call.is("trim", 1, 2)) return stripped(call, true, true);
  if (call.is("length") || call.is("count")) return std::ssize(items_of(call[0]));
  if (call.is("list")) return items_of(call[0]);
  if (call.is("first")) return item_at(items_of(call[0]), 0);
  if (call.is("last")) return item_at(items_of(call[0]), -1);
  if (call.is("join", 1, 2)) return joined(items_of(call[0]), printed(call.at_or(1, "")));
  if (call.is("default", 2)) return call[is_undefined(call[0]) ? 1 : 0];
  if (call.is("string") || call.is("safe")) return printed(call[0]);
  if (call.is("lower")) return recased(printed(call[0]), 0);
  if (call.is("capitalize")) return recased(printed(call[0]), 1);
  if (call.is("upper")) return recased(printed(call[0]), std::string::npos);
  if (call.is("replace", 3)) return tokenizer::replaced(call.string(0), call.string(1), call.string(2));
  call.refuse("filter");
}

inline bool passes_test(const Call& call) {
  const Value& value = call[0];
  if (call.is("defined")) return !is_undefined(value);
  if (call.is("undefined")) return is_undefined(value);
  if (call.is("none")) return value.is_null();
  if (call.is("true") || call.is("false")) return value.is_boolean() && is_true(value) == call.is("true");
  if (call.is("string")) return value.is_string();
  if (call.is("mapping")) return value.is_object();
  if (call.is("iterable") || call.is("sequence"))
    return value.is_structured() || value.is_string() || is_undefined(value);
  if (call.is("even") || call.is("odd")) return (integer_of(value) % 2 == 0) == call.is("even");
  call.refuse("test");
}

inline Value call_function(const Call& call) {
  if (call.name == "namespace" && call.arguments.empty()) return call.keywords;
  if (call.is("raise_exception")) fail(printed(call[0]));
  if (call.is("range", 1, 3)) return range_of(call);
  if (call.is("strftime_now")) return local_time_as(call.string(0));
  if (call.is(".strip", 1, 2)) return stripped(call, true, true);
  if (call.is(".lstrip", 1, 2)) return stripped(call, true, false);
  if (call.is(".rstrip", 1, 2)) return stripped(call, false, true);
  if (call.is(".startswith", 2)) return call.string(0).starts_with(call.string(1));
  if (call.is(".endswith", 2)) return call.string(0).ends_with(call.string(1));
  if (call.is(".split", 2)) return split_at(call.string(0), call.string(1));
  if (call.is(".get", 2, 3)) return contains(call[0], call[1]) ? item_at(call[0], call[1]) : call.at_or(2, nullptr);
  if (call.is(".lower") || call.is(".upper") || call.is(".capitalize") || call.is(".replace", 3))
    return apply_filter({.name = call.name.substr(1), .arguments = call.arguments});
  call.refuse("function");
}

}  // namespace RAGTAG_NAMESPACE::detail::jinja
