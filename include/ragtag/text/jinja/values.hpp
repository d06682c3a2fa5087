// A template's values are JSON values, with Python's operators.
#pragma once

#include <nlohmann/json.hpp>

#include "ragtag/text/tokenizer/utf8.hpp"

namespace RAGTAG_NAMESPACE::detail::jinja {

using Value = nlohmann::json;

inline Value undefined() { return Value::value_t::discarded; }
inline bool is_undefined(const Value& value) { return value.is_discarded(); }

[[noreturn]] inline void reject_value(const char* wanted, const Value& value) {
  fail(wanted, " is needed where it has ", is_undefined(value) ? "an undefined value" : value.type_name());
}

inline const std::string& string_of(const Value& value) {
  if (!value.is_string()) reject_value("a string", value);
  return value.get_ref<const std::string&>();
}

/// It is small enough that no sum or product of two overflows.
inline Int integer_of(const Value& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (!value.is_number_integer() || std::abs(value.get<double>()) > 1e9) reject_value("a small integer", value);
  return value.get<Int>();
}

inline bool is_true(const Value& value) {
  if (value.is_string()) return !string_of(value).empty();
  if (value.is_boolean() || value.is_number()) return integer_of(value) != 0;
  return value.is_structured() && !value.empty();
}

inline std::string printed(const Value& value) {
  if (is_undefined(value)) return "";
  if (value.is_null()) return "None";
  if (value.is_boolean()) return is_true(value) ? "True" : "False";
  return value.is_number() ? value.dump() : string_of(value);
}

/// What a loop goes through: a list's items, a dict's keys, or a string's characters.
inline Value items_of(const Value& value) {
  if (value.is_array()) return value;
  Value items = Value::array();
  if (value.is_object()) {
    for (auto entry = value.begin(); entry != value.end(); ++entry) items.push_back(entry.key());
  } else if (!is_undefined(value)) {
    for (std::string_view rest = string_of(value); !rest.empty();)
      items.push_back(std::string(take_code_point(rest).bytes));
  }
  return items;
}

inline std::string joined(const Value& items, const std::string& separator) {
  std::vector<std::string> parts;
  std::size_t bytes = separator.size() + items.size();
  for (const Value& item : items) bytes += parts.emplace_back(printed(item)).size();
  tokenizer::check_growth(static_cast<std::uint64_t>(separator.size()) * items.size(), bytes);
  return join(parts, separator);
}

inline Value item_at(const Value& value, const Value& index) {
  if (is_undefined(value)) reject_value("a list or a dict", value);
  if (index.is_string()) return value.contains(string_of(index)) ? value[string_of(index)] : undefined();
  if (value.is_string()) return item_at(items_of(value), index);
  const Int count = value.is_array() ? std::ssize(value) : 0;
  const Int position = integer_of(index) + (integer_of(index) < 0 ? count : 0);
  return position >= 0 && position < count ? value[static_cast<std::size_t>(position)] : undefined();
}

/// A bound that was left out is undefined.
inline Value sliced(const Value& value, const Value& start, const Value& end, const Value& step) {
  const Value items = items_of(value);
  const Int count = std::ssize(items);
  const Int stride = is_undefined(step) ? 1 : integer_of(step);
  if (stride == 0) fail("a slice has the step 0");
  const Int lowest = stride > 0 ? 0 : -1;
  const Int highest = lowest + count;
  const auto bound = [&](const Value& given, Int otherwise) {
    if (is_undefined(given)) return otherwise;
    return std::clamp(integer_of(given) + (integer_of(given) < 0 ? count : 0), lowest, highest);
  };
  const Int last = bound(end, stride > 0 ? highest : lowest);
  Value part = Value::array();
  for (Int i = bound(start, stride > 0 ? lowest : highest); stride > 0 ? i < last : i > last; i += stride)
    part.push_back(items[static_cast<std::size_t>(i)]);
  return value.is_string() ? Value(joined(part, "")) : part;
}

inline bool are_equal(const Value& a, const Value& b) {
  if ((a.is_boolean() || a.is_number()) && (b.is_boolean() || b.is_number())) return integer_of(a) == integer_of(b);
  return is_undefined(a) ? is_undefined(b) : a == b;
}

inline bool contains(const Value& whole, const Value& part) {
  if (whole.is_string()) return string_of(whole).find(string_of(part)) != std::string::npos;
  const Value items = items_of(whole);
  return std::any_of(items.begin(), items.end(), [&](const Value& item) { return are_equal(item, part); });
}

inline Value of_integers(const std::string& name, Int a, Int b) {
  if (name == "+") return a + b;
  if (name == "-") return a - b;
  if (name == "*") return a * b;
  if (name == "<") return a < b;
  if (name == "<=") return a <= b;
  if (name == ">") return a > b;
  if (name == ">=") return a >= b;
  if (b == 0) fail("it divides by 0");
  const Int remainder = (a % b + b) % b;  // with the divisor's sign
  return name == "%" ? remainder : (a - remainder) / b;
}

/// All operators between two values but `and` and `or`.
inline Value operated(const std::string& name, Value a, const Value& b) {
  if (name == "==" || name == "!=") return are_equal(a, b) == (name == "==");
  if (name == "in") return contains(b, a);
  if (name == "~") return printed(a) + printed(b);
  if (name == "+" && a.is_string()) return string_of(a) + string_of(b);
  if (name != "+" || !a.is_array() || !b.is_array()) return of_integers(name, integer_of(a), integer_of(b));
  for (const Value& item : b) a.push_back(item);
  return a;
}

}  // namespace RAGTAG_NAMESPACE::detail::jinja
