// AVX-512 as x86-64-v4 has it: Intel's servers from Skylake on, and AMD's processors from Zen 4 on.
//
// Some intrinsics are used in their masked form with all lanes on, which compiles to the same instruction: g++ 12 takes
// the deliberately undefined operand of the plain form for a fault, and warns.
#pragma once

#ifdef __x86_64__
#include <immintrin.h>

#include "ragtag/kernels/cpu/sets/scalar.hpp"

#define RAGTAG_DETAIL_AVX512 [[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,avx2,fma,f16c")]]
#define RAGTAG_DETAIL_AVX512_VNNI [[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,avx2,fma,f16c,avx512vnni")]]
#define RAGTAG_DETAIL_AVX512_BF16 [[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,avx2,fma,f16c,avx512bf16")]]

namespace RAGTAG_NAMESPACE::detail {

struct Avx512 {
  static constexpr const char* name = "avx512";
  static constexpr int bytes = 64, registers = 32;
  static constexpr Int cache_bytes = 1024 << 10;
  static constexpr bool has_halves = true, has_mask_registers = true;

  RAGTAG_DETAIL_COMMON_OPERATIONS(Avx512, RAGTAG_DETAIL_AVX512, "+v")

  template <class T>
  RAGTAG_DETAIL_AVX512 static V<T> broadcast(T x) {
    if constexpr (std::is_integral_v<T>) return wrap<T>(_mm512_set1_epi32(x));
    else if constexpr (sizeof(T) == 4) return wrap<T>(_mm512_set1_ps(x));
    else return wrap<T>(_mm512_set1_pd(x));
  }

  template <class T>
  RAGTAG_DETAIL_AVX512 static V<T> load(const T* from, int count) {
    if constexpr (sizeof(T) == 4) return wrap<T>(_mm512_maskz_loadu_ps(static_cast<__mmask16>((1 << count) - 1), from));
    else return wrap<T>(_mm512_maskz_loadu_pd(static_cast<__mmask8>((1 << count) - 1), from));
  }
  template <class T>
  RAGTAG_DETAIL_AVX512 static void store(T* to, V<T> x, int count) {
    if constexpr (sizeof(T) == 4) _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1 << count) - 1), x.all);
    else _mm512_mask_storeu_pd(to, static_cast<__mmask8>((1 << count) - 1), x.all);
  }

  template <std::same_as<float> T>
  RAGTAG_DETAIL_AVX512 static V<T> widen(const Half* from) {
    return wrap<T>(_mm512_maskz_cvtph_ps(0xffff, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from))));
  }
  template <std::same_as<float> T>
  RAGTAG_DETAIL_AVX512 static void narrow(Half* to, V<T> x) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                        _mm512_maskz_cvtps_ph(0xffff, x.all, _MM_FROUND_TO_NEAREST_INT));
  }

  template <class T>
  RAGTAG_DETAIL_AVX512 static V<T> multiply_add(V<T> a, V<T> b, V<T> c) {
    if constexpr (sizeof(T) == 4) return wrap<T>(_mm512_fmadd_ps(a.all, b.all, c.all));
    else return wrap<T>(_mm512_fmadd_pd(a.all, b.all, c.all));
  }

  template <class T>
  RAGTAG_DETAIL_AVX512 static V<T> sqrt(V<T> x) {
    if constexpr (sizeof(T) == 4) return wrap<T>(_mm512_maskz_sqrt_ps(0xffff, x.all));
    else return wrap<T>(_mm512_maskz_sqrt_pd(0xff, x.all));
  }

  template <class T>
  RAGTAG_DETAIL_AVX512 static V<T> at_least(V<T> x, V<T> bound) {
    if constexpr (sizeof(T) == 4) return wrap<T>(_mm512_maskz_max_ps(0xffff, bound.all, x.all));
    else return wrap<T>(_mm512_maskz_max_pd(0xff, bound.all, x.all));
  }
  template <class T>
  RAGTAG_DETAIL_AVX512 static V<T> at_most(V<T> x, V<T> bound) {
    if constexpr (sizeof(T) == 4) return wrap<T>(_mm512_maskz_min_ps(0xffff, bound.all, x.all));
    else return wrap<T>(_mm512_maskz_min_pd(0xff, bound.all, x.all));
  }

  template <class T>
  using MaskBits = std::conditional_t<sizeof(T) == 4, __mmask16, __mmask8>;

  template <int predicate, class T>
  RAGTAG_DETAIL_AVX512 static Mask<T> compare(V<T> a, V<T> b) {
    if constexpr (sizeof(T) == 4) return {_mm512_cmp_ps_mask(a.all, b.all, predicate)};
    else return {_mm512_cmp_pd_mask(a.all, b.all, predicate)};
  }
  template <class T> RAGTAG_INLINE friend Mask<T> operator==(V<T> a, V<T> b) { return compare<_CMP_EQ_OQ>(a, b); }
  template <class T> RAGTAG_INLINE friend Mask<T> operator<(V<T> a, V<T> b) { return compare<_CMP_LT_OQ>(a, b); }
  template <class T> RAGTAG_INLINE friend Mask<T> operator<=(V<T> a, V<T> b) { return compare<_CMP_LE_OQ>(a, b); }
  template <class T> RAGTAG_INLINE friend Mask<T> operator>(V<T> a, V<T> b) { return compare<_CMP_GT_OQ>(a, b); }
  template <class T> RAGTAG_INLINE friend Mask<T> operator>=(V<T> a, V<T> b) { return compare<_CMP_GE_OQ>(a, b); }

  template <class T>
  RAGTAG_DETAIL_AVX512 static V<T> select(Mask<T> mask, V<T> yes, V<T> no) {
    if constexpr (sizeof(T) == 4) return wrap<T>(_mm512_mask_blend_ps(mask.holds, no.all, yes.all));
    else return wrap<T>(_mm512_mask_blend_pd(mask.holds, no.all, yes.all));
  }
  template <class T>
  static bool any(Mask<T> mask) {
    return mask.holds != 0;
  }

  /// With a's sign moved to b, no pair of products overflows 16 bits.
  template <class T>
  RAGTAG_DETAIL_AVX512 static V<T> add_byte_products(V<T> sum, V<T> a, V<T> b) {
    const auto left = reinterpret_cast<__m512i>(a.all);
    const auto right = reinterpret_cast<__m512i>(b.all);
    const __m512i signed_right = _mm512_mask_sub_epi8(right, _mm512_movepi8_mask(left), _mm512_setzero_si512(), right);
    const __m512i pairs = _mm512_maddubs_epi16(_mm512_abs_epi8(left), signed_right);
    return sum + wrap<T>(_mm512_madd_epi16(pairs, _mm512_set1_epi16(1)));
  }
  static constexpr int byte_offset = 0;
  static constexpr RegisterTile byte_tile{.rows = 5, .vectors = 4};
};

/// With VNNI, whose dot product takes unsigned bytes on the left.
struct Avx512Vnni : Avx512 {
  RAGTAG_DETAIL_KERNEL_ENTRY(RAGTAG_DETAIL_AVX512_VNNI)

  template <class T>
  RAGTAG_DETAIL_AVX512_VNNI static V<T> add_byte_products(V<T> sum, V<T> a, V<T> b) {
    return wrap<T>(_mm512_dpbusd_epi32(reinterpret_cast<__m512i>(sum.all), reinterpret_cast<__m512i>(a.all),
                                       reinterpret_cast<__m512i>(b.all)));
  }
  static constexpr int byte_offset = 128;
  static constexpr RegisterTile byte_tile{.rows = 6, .vectors = 4};
};

/// With AVX-512 BF16. A lane of pairs holds the bits of two bfloat16s, the first in its lower half.
struct Avx512Bf16 : Avx512 {
  RAGTAG_DETAIL_KERNEL_ENTRY(RAGTAG_DETAIL_AVX512_BF16)
  static constexpr bool multiplies_pairs = true;

  /// Adds the two products of a's and b's pairs to each lane of `sum`.
  template <class T>
  RAGTAG_DETAIL_AVX512_BF16 static V<T> add_pair_products(V<T> sum, V<T> a, V<T> b) {
    return wrap<T>(_mm512_dpbf16_ps(sum.all, reinterpret_cast<__m512bh>(a.all), reinterpret_cast<__m512bh>(b.all)));
  }

  /// The lanes of `first` and then those of `second`, rounded to the nearest, or to the even one in a tie.
  template <class T>
  RAGTAG_DETAIL_AVX512_BF16 static V<T> round_to_pairs(V<T> first, V<T> second) {
    return wrap<T>(_mm512_cvtne2ps_pbh(second.all, first.all));
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
#endif
