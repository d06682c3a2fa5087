// SSE2, which every x86-64 processor has.
#pragma once

#ifdef __x86_64__
#include <emmintrin.h>

#include "ragtag/kernels/cpu/sets/scalar.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct Sse2 {
  static constexpr const char* name = "sse2";
  static constexpr int bytes = 16, registers = 16;
  static constexpr Int cache_bytes = 512 << 10;
  static constexpr bool has_halves = false;

  RAGTAG_DETAIL_COMMON_OPERATIONS(Sse2, , "+x")
  RAGTAG_DETAIL_MASKS_AS_VECTORS()
  RAGTAG_DETAIL_PARTIAL_MOVES_OUT_OF_LINE

  template <class T>
  static V<T> broadcast(T x) {
    if constexpr (std::is_integral_v<T>) return wrap<T>(_mm_set1_epi32(x));
    else if constexpr (sizeof(T) == 4) return wrap<T>(_mm_set1_ps(x));
    else return wrap<T>(_mm_set1_pd(x));
  }

  template <class T>
  static V<T> multiply_add(V<T> a, V<T> b, V<T> c) {
    return wrap<T>(a.all * b.all + c.all);
  }

  template <class T>
  static V<T> sqrt(V<T> x) {
    if constexpr (sizeof(T) == 4) return wrap<T>(_mm_sqrt_ps(x.all));
    else return wrap<T>(_mm_sqrt_pd(x.all));
  }

  // x86's max and min give their second operand if either is NaN.
  template <class T>
  static V<T> at_least(V<T> x, V<T> bound) {
    if constexpr (sizeof(T) == 4) return wrap<T>(_mm_max_ps(bound.all, x.all));
    else return wrap<T>(_mm_max_pd(bound.all, x.all));
  }
  template <class T>
  static V<T> at_most(V<T> x, V<T> bound) {
    if constexpr (sizeof(T) == 4) return wrap<T>(_mm_min_ps(bound.all, x.all));
    else return wrap<T>(_mm_min_pd(bound.all, x.all));
  }

  template <class T>
  static V<T> select(Mask<T> mask, V<T> yes, V<T> no) {
    return wrap<T>((mask.holds.bits & yes.bits) | (~mask.holds.bits & no.bits));
  }
  template <class T>
  static bool any(Mask<T> mask) {
    return _mm_movemask_epi8(reinterpret_cast<__m128i>(mask.holds.bits)) != 0;
  }

  /// The even bytes and the odd ones are each widened to 16 bits in place.
  template <class T>
  static V<T> add_byte_products(V<T> sum, V<T> a, V<T> b) {
    const auto even = [](V<T> x) { return _mm_srai_epi16(_mm_slli_epi16(reinterpret_cast<__m128i>(x.all), 8), 8); };
    const auto odd = [](V<T> x) { return _mm_srai_epi16(reinterpret_cast<__m128i>(x.all), 8); };
    return sum + wrap<T>(_mm_madd_epi16(even(a), even(b))) + wrap<T>(_mm_madd_epi16(odd(a), odd(b)));
  }
  static constexpr int byte_offset = 0;
  static constexpr RegisterTile byte_tile{.rows = 4, .vectors = 2};
};

}  // namespace RAGTAG_NAMESPACE::detail
#endif
