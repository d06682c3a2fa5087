// Mixed precision on any processor: the library's kernels, with a plain emulation of the two instructions.
#pragma once

#include "cpu_kernels.hpp"

namespace cpu_kernels {

/// The nearest bfloat16, or the even one in a tie.
inline float rounded(float value) {
  int exponent = 0;
  const float fraction = std::frexp(value, &exponent);
  return std::ldexp(std::nearbyint(std::ldexp(fraction, 8)), exponent - 8);
}

template <class Set>
struct EmulatedPairs : Set {
  using Floats = core::VectorOf<float, Set>;
  static constexpr bool multiplies_pairs = true, has_mask_registers = true;  // as with AVX-512

  RAGTAG_INLINE static Floats add_pair_products(Floats sum, Floats a, Floats b) {
    sum = Set::multiply_add(core::second_of_pairs<Set>(a), core::second_of_pairs<Set>(b), sum);
    return Set::multiply_add(Set::template shift_left<16>(a), Set::template shift_left<16>(b), sum);
  }

  RAGTAG_INLINE static Floats round_to_pairs(Floats first, Floats second) {
    constexpr int width = Floats::width;
    std::uint16_t halves[std::size_t{2} * width];
    for (int i = 0; i < 2 * width; ++i) {
      const float value = i < width ? first.lanes[i] : second.lanes[i - width];
      halves[i] = static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(rounded(value)) >> 16U);
    }
    Floats pairs;
    std::memcpy(pairs.lanes, halves, sizeof halves);
    return pairs;
  }
};

/// The emulation, and the processor's own instructions if it has them.
template <class T = float>
std::vector<core::Rounding<T>> roundings() {
  std::vector<core::Rounding<T>> all{
      core::choose<T>([]<class Set>(Set) { return &core::bfloat16_kernels_for<Set, EmulatedPairs<Set>, T>; })};
  if (rt::MixedPrecision::available()) all.push_back(core::bfloat16_kernels<T>());
  return all;
}

/// Within `allowed` times the largest magnitude that is expected.
inline void check_near(const Values& actual, const Values& expected, double allowed) {
  REQUIRE(actual.size() == expected.size());
  double largest = 0;
  double error = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    largest = std::max(largest, std::abs(expected[i]));
    if (const double difference = std::abs(actual[i] - expected[i]); !std::isnan(error) && !(difference <= error))
      error = difference;
  }
  CHECK(error <= allowed * largest);
}

}  // namespace cpu_kernels
