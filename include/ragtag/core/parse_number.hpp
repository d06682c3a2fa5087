// `std::from_chars`, also where the standard library has none for floats, as libc++ before release 20.
#pragma once

#include <charconv>

#include "ragtag/core/config.hpp"

#ifndef __cpp_lib_to_chars
#include <cerrno>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <string>
#include <string_view>
#if __has_include(<xlocale.h>)
#include <xlocale.h>
#endif
#endif

namespace RAGTAG_NAMESPACE::detail {

/// It ignores the program's locale.
template <class T>
std::from_chars_result parse_number(const char* first, const char* last, T& value) {
#ifndef __cpp_lib_to_chars
  if constexpr (std::is_floating_point_v<T>) {
    // `strtod` needs a terminated string, and would also take leading spaces, a plus and hexadecimal.
    const std::string_view text(first, static_cast<std::size_t>(last - first));
    const std::string digits(text.substr(0, text.find_first_not_of("0123456789.+-eEinfatyINFATY")));
    static const locale_t c_locale = newlocale(LC_ALL_MASK, "C", locale_t{});
    char* end = nullptr;
    errno = 0;
    const T parsed = sizeof(T) == 4 ? static_cast<T>(strtof_l(digits.c_str(), &end, c_locale))
                                    : static_cast<T>(strtod_l(digits.c_str(), &end, c_locale));
    if (end == digits.c_str() || digits[0] == '+') return {first, std::errc::invalid_argument};
    const char* const after = first + (end - digits.c_str());
    if (errno == ERANGE && (parsed == 0 || std::isinf(parsed))) return {after, std::errc::result_out_of_range};
    value = parsed;
    return {after, std::errc{}};
  } else
#endif
    return std::from_chars(first, last, value);
}

}  // namespace RAGTAG_NAMESPACE::detail
