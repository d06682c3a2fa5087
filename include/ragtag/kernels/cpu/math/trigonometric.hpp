// sin and cos for vectors. The angle is reduced by quarter turns, as Cody and Waite do it, and the rest is Taylor's
// series. An angle that is too large for that goes to the standard library.
#pragma once

#include <cmath>

#include "ragtag/kernels/cpu/math/lanes.hpp"

namespace RAGTAG_NAMESPACE::detail::math {

template <class T>
struct QuarterTurn;

/// Pi / 2 in four parts. The first three multiply exactly with the count of quarter turns in an angle below the limit.
template <>
struct QuarterTurn<float> {
  static constexpr float parts[] = {0x1.922p+0F, -0x1.2aep-18F, -0x1.deap-31F, 0x1.184698p-44F}, limit = 6400;
};
template <>
struct QuarterTurn<double> {
  static constexpr double parts[] = {0x1.921fb54p+0, 0x1.10b461p-30, 0x1.a62633p-58, 0x1.45c06e0e68948p-86};
  static constexpr double limit = 1e8;
};

/// sin(angle + ahead pi / 2), for an angle from zero to the limit.
template <unsigned ahead, class T, class Set>
RAGTAG_INLINE Vector<T, Set> shifted_sine(Vector<T, Set> angle) {
  using V = Vector<T, Set>;
  const V rounder(Format<T>::rounder);
  const V one(T{1});
  const V rounded = Set::as_rounded(Set::multiply_add(angle, V(static_cast<T>(0.63661977236758134308)), rounder));
  const V quarters = Set::as_rounded(rounded - rounder);
  V r = angle;
  RAGTAG_UNROLL
  for (const T part : QuarterTurn<T>::parts) r = Set::as_rounded(Set::multiply_add(quarters, V(-part), r));

  const V square = r * r;
  V odd;
  V even;
  if constexpr (sizeof(T) == 4) {
    odd = polynomial(square, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880);
    even = polynomial(square, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800);
  } else {
    odd = polynomial(square, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800, 1. / 6227020800,
                     -1. / 1307674368000, 1. / 355687428096000);
    even = polynomial(square, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800, 1. / 479001600, -1. / 87178291200,
                      1. / 20922789888000);
  }
  const V sine = Set::multiply_add(r * square, odd, r);
  const V cosine = Set::multiply_add(square, even, one);

  // The quadrant's lowest bit picks the cosine, and its next the sign.
  const V quadrant = Set::add_to_bits(rounded, ahead);
  const auto is_even = (Set::template shift_left<Format<T>::bits - 1>(quadrant) | one) == one;
  return Set::select(is_even, sine, cosine) ^ sign_bit(Set::template shift_left<Format<T>::bits - 2>(quadrant));
}

template <bool is_sine, class T>
RAGTAG_NOINLINE void mend_large_angles(const T* angles, int count, T* results) {
  for (int i = 0; i < count; ++i) {
    if (std::abs(angles[i]) > QuarterTurn<T>::limit) results[i] = is_sine ? std::sin(angles[i]) : std::cos(angles[i]);
  }
}

template <bool is_sine, class T, class Set>
RAGTAG_INLINE Vector<T, Set> sine_or_cosine(Vector<T, Set> x) {
  using V = Vector<T, Set>;
  const V angle = abs(x);
  V y = shifted_sine<is_sine ? 0 : 1>(angle);
  if constexpr (is_sine) y = y ^ sign_bit(x);
  if (!Set::any(angle > V(QuarterTurn<T>::limit))) return y;
  T angles[std::size_t{V::width}];
  T results[std::size_t{V::width}];
  Set::store(angles, x);
  Set::store(results, y);
  mend_large_angles<is_sine>(angles, V::width, results);
  return Set::load(results);
}

template <class T, class Set>
RAGTAG_INLINE Vector<T, Set> sin(Vector<T, Set> x) {
  return sine_or_cosine<true>(x);
}
template <class T, class Set>
RAGTAG_INLINE Vector<T, Set> cos(Vector<T, Set> x) {
  return sine_or_cosine<false>(x);
}

}  // namespace RAGTAG_NAMESPACE::detail::math
