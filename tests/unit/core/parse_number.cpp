#include <clocale>
#include <ragtag/core/parse_number.hpp>

#include "support.hpp"

TEST_CASE("numbers are read as by std::from_chars, and read and written with a point in any locale") {
  const auto parsed = [](std::string_view text) {
    double value = -1;
    const auto [end, error] = rt::detail::parse_number(text.data(), text.data() + text.size(), value);
    return std::tuple{value, end - text.data(), error};
  };
  const auto is = [](double value, std::ptrdiff_t length, std::errc error = {}) {
    return std::tuple{value, length, error};
  };
  for (const char* locale : {"de_DE.UTF-8", "German", "C"}) {
    if (std::setlocale(LC_NUMERIC, locale) == nullptr) continue;
    CHECK((parsed("-1.25e2,5") == is(-125, 7)));
    CHECK((parsed(std::string_view("0.51").substr(0, 3)) == is(0.5, 3)));
    CHECK((parsed("-Infinity") == is(-inf, 9)));
    CHECK((parsed("0x10") == is(0, 1)));
    CHECK((parsed("1e999") == is(-1, 5, std::errc::result_out_of_range)));
    for (const char* text : {"", "+1", " 1", "e"}) CHECK((parsed(text) == is(-1, 0, std::errc::invalid_argument)));
    CHECK(rt::detail::text(-0.25, " ", 1.5e-20, " ", inf) == "-0.25 1.5e-20 inf");
  }
}
