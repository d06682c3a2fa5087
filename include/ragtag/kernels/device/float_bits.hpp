// `std::bit_cast` for floats, which nvcc does not let device code call.
#pragma once

#include <cstring>

#include "ragtag/core/config.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class To, class From>
RAGTAG_FORMULA To with_same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to{};
  memcpy(&to, &from, sizeof to);
  return to;
}

RAGTAG_FORMULA std::uint32_t bits_of_float(float value) { return with_same_bits<std::uint32_t>(value); }
RAGTAG_FORMULA float float_of_bits(std::uint32_t bits) { return with_same_bits<float>(bits); }

}  // namespace RAGTAG_NAMESPACE::detail
