// The library's exceptions.
#pragma once

#include <concepts>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>

#include "ragtag/core/config.hpp"

namespace ragtag {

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

inline void append(std::string& out, std::string_view part) { out += part; }
inline void append(std::string& out, std::integral auto part) { out += std::to_string(part); }
inline void append(std::string& out, double part) {
  char digits[32];
  std::snprintf(digits, sizeof digits, "%g", part);
  out += digits;
}

/// Joins strings and numbers.
template <class... Parts>
std::string text(Parts... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

template <class Kind = Error, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Parts... parts) {
  throw Kind(text(parts...));
}

}  // namespace detail
}  // namespace ragtag
