// The library's exceptions.
#pragma once

#include <concepts>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>

#include "ragtag/core/config.hpp"

namespace RAGTAG_NAMESPACE {

/// The base of every exception that ragtag throws.
struct RAGTAG_SHARED Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Sizes or lengths disagree in a way that only shows at run time.
struct RAGTAG_SHARED ShapeError : Error {
  using Error::Error;
};

/// A file cannot be read or written, or does not hold what it should.
struct RAGTAG_SHARED FileError : Error {
  using Error::Error;
};

namespace detail {

/// A string or a number in a message. Every check in the library has a message to build, and all share one function.
class TextPart {
 public:
  TextPart(const char* words) : kind_(Kind::terminated), words_(words) {}
  TextPart(std::string_view words) : kind_(Kind::words), words_(words.data()), whole_(words.size()) {}
  TextPart(const std::string& words) : TextPart(std::string_view(words)) {}
  TextPart(double number) : kind_(Kind::real), real_(number) {}
  template <std::integral T>
  TextPart(T number)
      : kind_(std::is_signed_v<T> ? Kind::integer : Kind::natural), whole_(static_cast<std::uint64_t>(number)) {}

  RAGTAG_CORE void append_to(std::string& out) const {
    char digits[32];
    switch (kind_) {
      case Kind::terminated: out += words_; return;
      case Kind::words: out.append(words_, whole_); return;
      case Kind::real: std::snprintf(digits, sizeof digits, "%g", real_); return append_with_point(out, digits);
      case Kind::integer: std::snprintf(digits, sizeof digits, "%lld", static_cast<long long>(whole_)); break;
      case Kind::natural: std::snprintf(digits, sizeof digits, "%llu", static_cast<unsigned long long>(whole_)); break;
    }
    out += digits;
  }

 private:
  enum class Kind : std::uint8_t { terminated, words, real, integer, natural };

  /// The host program's locale may have put a comma, or several bytes, in the place of the decimal point.
  static void append_with_point(std::string& out, std::string_view digits) {
    const std::size_t point = digits.find_first_not_of("0123456789+-einfa()d");
    out += digits.substr(0, point);
    if (point != std::string_view::npos) (out += '.') += digits.substr(digits.find_first_of("0123456789", point));
  }

  Kind kind_;
  const char* words_ = nullptr;
  union {
    std::uint64_t whole_ = 0;  // or the length of the words
    double real_;
  };
};

inline void append(std::string& out, const TextPart& part) { part.append_to(out); }

RAGTAG_CORE std::string joined(std::initializer_list<TextPart> parts) {
  std::string out;
  for (const TextPart& part : parts) part.append_to(out);
  return out;
}

/// Joins strings and numbers.
template <class... Parts>
std::string text(Parts... parts) {
  return joined({parts...});
}

template <class Kind>
[[noreturn]] RAGTAG_COLD RAGTAG_NOINLINE void throw_joined(std::initializer_list<TextPart> parts) {
  throw Kind(joined(parts));
}

template <class Kind = Error, class... Parts>
[[noreturn]] RAGTAG_COLD void fail(Parts... parts) {
  throw_joined<Kind>({parts...});
}

}  // namespace detail

/// Throws an `rt::Error` unless `value >= 0`. The message names the layer or op, and its option.
inline void check_not_negative(const char* owner, const char* option, auto value) {
  if (!(value >= 0)) detail::fail(owner, ": ", option, " must not be negative, but is ", value);
}

/// As `check_not_negative`, unless `value > 0`.
inline void check_positive(const char* owner, const char* option, auto value) {
  if (!(value > 0)) detail::fail(owner, ": ", option, " must be positive, but is ", value);
}

/// As `check_not_negative`, unless `value` is from 0 to 1.
inline void check_probability(const char* owner, const char* option, double value) {
  if (!(value >= 0 && value <= 1)) detail::fail(owner, ": ", option, " must be from 0 to 1, but is ", value);
}

/// Throws an `rt::ShapeError` unless a number of parts divides a size: `check_divides("Layer", "heads", 4, "D", 30)`.
inline void check_divides(const char* owner, const char* part, std::int64_t parts, std::string_view whole,
                          std::int64_t size) {
  if (parts < 1 || size % parts != 0)
    detail::fail<ShapeError>(owner, ": ", part, " (", parts, ") must divide the size of ", whole, " (", size, ")");
}

}  // namespace RAGTAG_NAMESPACE
