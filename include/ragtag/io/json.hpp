// As much JSON as a safetensors header or a line of a manifest has.
// A JSON library would double the core's compile time.
#pragma once

#include <charconv>
#include <string>
#include <string_view>

#include "ragtag/core/error.hpp"
#include "ragtag/core/function_ref.hpp"
#include "ragtag/core/parse_number.hpp"

namespace RAGTAG_NAMESPACE::detail {

inline bool is_utf8(std::string_view bytes) {
  for (std::size_t i = 0; i < bytes.size();) {
    const auto lead = static_cast<unsigned char>(bytes[i++]);
    if (lead < 0x80) continue;
    unsigned more = 1;  // continuation bytes
    if (lead >= 0xe0) more = 2;
    if (lead >= 0xf0) more = 3;
    if (lead < 0xc2 || lead > 0xf4 || i + more > bytes.size()) return false;
    unsigned code = lead & (0x3fU >> more);
    for (unsigned j = 0; j < more; ++j) {
      const auto next = static_cast<unsigned char>(bytes[i++]);
      if ((next & 0xc0U) != 0x80) return false;
      code = code << 6U | (next & 0x3fU);
    }
    const bool is_overlong = (more == 2 && code < 0x800) || (more == 3 && code < 0x10000);
    const bool is_surrogate = code >= 0xd800 && code < 0xe000;
    if (is_overlong || is_surrogate || code > 0x10ffff) return false;
  }
  return true;
}

RAGTAG_COLD inline std::string json_string(std::string_view value) {
  std::string out = "\"";
  for (const char c : value) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\') out += '\\';
    if (byte >= 0x20) {
      out += c;
    } else {
      out += byte < 0x10 ? "\\u000" : "\\u001";
      out += "0123456789abcdef"[byte & 0xfU];
    }
  }
  return out + '"';
}

/// Reads values in the order that the caller expects them, and throws `FileError` at any other.
class JsonReader {
 public:
  /// `complaint` starts each error's message.
  explicit JsonReader(std::string_view json, const char* complaint = "its header is not valid")
      : json_(json), complaint_(complaint) {}

  /// Calls `member(key)`, which must read the value.
  void object(FunctionRef<std::string&> member) {
    sequence('{', '}', [&] {
      std::string key = string();
      expect(':');
      member(key);
    });
  }

  void array(FunctionRef<> item) { sequence('[', ']', item); }

  /// A whole number that is not negative.
  Int count() {
    Int value = 0;
    peek();
    const auto [end, error] = parse_number(json_.data() + position_, json_.data() + json_.size(), value);
    if (error != std::errc{} || value < 0) reject("a whole number from 0 to 2^63");
    position_ = static_cast<std::size_t>(end - json_.data());
    return value;
  }

  double number() {
    double value = 0;
    peek();
    const auto [end, error] = parse_number(json_.data() + position_, json_.data() + json_.size(), value);
    if (error != std::errc{}) reject("a number");
    position_ = static_cast<std::size_t>(end - json_.data());
    return value;
  }

  std::string string() {
    expect('"');
    std::string value;
    for (char c = next(); c != '"'; c = next()) {
      if (c == '\\') unescape(value);
      else value += c;
    }
    return value;
  }

  bool null() {
    if (peek() != 'n' || json_.substr(position_, 4) != "null") return false;
    position_ += 4;
    return true;
  }

  void skip_value() {
    const char first = peek();
    if (first == '{') return object([&](std::string&) { skip_value(); });
    if (first == '[') return array([&] { skip_value(); });
    if (first == '"') return static_cast<void>(string());
    const std::size_t end = json_.find_first_of(",]} \t\r\n", position_);
    if (end == position_ || end == std::string_view::npos) reject("a value");
    position_ = end;
  }

  void expect_end() {
    peek();
    if (position_ < json_.size()) reject("the end");
  }

 private:
  static constexpr int max_depth = 32;

  [[noreturn]] void reject(std::string_view expected) const {
    fail<FileError>(complaint_, ": expected ", expected, " at byte ", position_);
  }

  char peek() {
    while (position_ < json_.size() && std::string_view(" \t\r\n").find(json_[position_]) != std::string_view::npos)
      ++position_;
    return position_ < json_.size() ? json_[position_] : '\0';
  }

  char next() {
    if (position_ == json_.size()) reject("more");
    return json_[position_++];
  }

  bool accept(char c) {
    if (peek() != c) return false;
    ++position_;
    return true;
  }

  void expect(char c) {
    if (!accept(c)) reject(std::string{'\'', c, '\''});
  }

  void sequence(char open, char close, FunctionRef<> item) {
    expect(open);
    if (++depth_ > max_depth) reject("less nesting");
    if (!accept(close)) {
      item();
      while (accept(',')) item();
      expect(close);
    }
    --depth_;
  }

  unsigned hex_unit() {
    unsigned unit = 0;
    const std::string_view digits = json_.substr(position_, 4);
    if (std::from_chars(digits.data(), digits.data() + digits.size(), unit, 16).ptr - digits.data() != 4)
      reject("four hex digits");
    position_ += 4;
    return unit;
  }

  void unescape(std::string& out) {
    const char c = next();
    if (const std::size_t simple = std::string_view("\"\\/bfnrt").find(c); simple != std::string_view::npos) {
      out += "\"\\/\b\f\n\r\t"[simple];
      return;
    }
    if (c != 'u') reject("an escape");
    unsigned code = hex_unit();
    if (code >= 0xd800 && code < 0xe000) {
      if (code >= 0xdc00 || next() != '\\' || next() != 'u') reject("a surrogate pair");
      const unsigned low = hex_unit();
      if (low < 0xdc00 || low >= 0xe000) reject("a surrogate pair");
      code = 0x10000 + ((code - 0xd800) << 10U) + (low - 0xdc00);
    }
    append_utf8(out, code);
  }

  static void append_utf8(std::string& out, unsigned code) {
    unsigned more = 0;  // continuation bytes
    if (code >= 0x80) more = 1;
    if (code >= 0x800) more = 2;
    if (code >= 0x10000) more = 3;
    out += static_cast<char>(more == 0 ? code : (0xff80U >> more) | (code >> (6 * more)));
    for (unsigned i = more; i > 0; --i) out += static_cast<char>(0x80U | ((code >> (6 * (i - 1))) & 0x3fU));
  }

  std::string_view json_;
  const char* complaint_;
  std::size_t position_ = 0;
  int depth_ = 0;
};

}  // namespace RAGTAG_NAMESPACE::detail
