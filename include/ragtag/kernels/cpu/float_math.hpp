// The functions that networks spend their time in, for vectors of floats. Unlike xsimd's, these have no branches.
// The polynomials are minimax fits, and the results are within a few units in the last place.
#pragma once

#include "ragtag/kernels/cpu/simd.hpp"

#ifdef RAGTAG_XSIMD
namespace ragtag::detail::math {

/// From the constant term up.
template <class... Higher>
RAGTAG_FORMULA Floats polynomial(Floats x, float lowest, Higher... higher) {
  if constexpr (sizeof...(Higher) == 0) return Floats(lowest);
  else return multiply_add(polynomial(x, higher...), x, Floats(lowest));
}

/// exp(x) = power (1 + excess), for x from -88 to 89. At those ends the power is zero and infinity.
struct SplitExp {
  Floats power, excess;

  RAGTAG_FORMULA explicit SplitExp(Floats x) {
    // Adding this rounds to a whole number, and leaves a float's biased exponent in the lowest bits.
    const Floats rounder(0x1.8p23F + 127);
    using Register = Floats::register_type;
    Register shifted = multiply_add(x, Floats(1.44269504F), rounder);
    // Or -fassociative-math would cancel the rounding.
#ifdef __aarch64__
    asm("" : "+w"(shifted));
#else
    asm("" : "+v"(shifted));
#endif
    const Floats octaves = Floats(shifted) - rounder;
    using Bits [[gnu::vector_size(sizeof(Floats))]] = std::uint32_t;
    power = reinterpret_cast<Register>(reinterpret_cast<Bits>(shifted) << 23U);
    // ln 2 in two parts, of which the first multiplies exactly.
    const Floats r = multiply_add(octaves, Floats(2.12194440e-4F), multiply_add(octaves, Floats(-0.693359375F), x));
    const Floats square = r * r;
    const Floats high = multiply_add(square, Floats(1.38825190e-3F), polynomial(r, 4.16672006e-2F, 8.36656056e-3F));
    excess = multiply_add(square, multiply_add(square, high, polynomial(r, 0.49999997F, 0.166665435F)), r);
  }
};

/// Zero below -87.7, and infinity above 88.4.
RAGTAG_FORMULA Floats exp(Floats x) {
  const SplitExp split(at_most(at_least(x, Floats(-88.0F)), Floats(89.0F)));
  return split.power * (split.excess + Floats(1.0F));
}

/// e / (e + 2), where e = exp(2 |x|) - 1.
RAGTAG_FORMULA Floats tanh(Floats x) {
  const Floats sign = x & Floats(-0.0F), size = at_most(x ^ sign, Floats(10.0F));
  const SplitExp split(size + size);
  const Floats e = multiply_add(split.power, split.excess, split.power - Floats(1.0F));
  return (e / (e + Floats(2.0F))) | sign;
}

/// P(X < x) for a standard normal X. The fit is to the tail's logarithm, and keeps falling beyond its range.
RAGTAG_FORMULA Floats normal_probability(Floats x) {
  const Floats logarithm =
      polynomial(abs(x), -0.693147181F, -0.797889345F, -0.318255126F, -0.0365396325F, 5.13394054e-3F, -2.85084135e-4F,
                 -4.89627903e-5F, 1.04872626e-5F, -5.89088747e-7F);
  const SplitExp split(at_least(logarithm, Floats(-88.0F)));
  const Floats tail = multiply_add(split.power, split.excess, split.power);
  return select(x < Floats(0.0F), tail, Floats(1.0F) - tail);
}

}  // namespace ragtag::detail::math
#endif
