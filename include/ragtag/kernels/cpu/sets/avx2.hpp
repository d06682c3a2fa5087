// AVX2 with FMA and F16C: Intel's processors from Haswell on, and AMD's from Excavator on.
#pragma once

#ifdef __x86_64__
#include <immintrin.h>

#include "ragtag/kernels/cpu/sets/scalar.hpp"

#define RAGTAG_DETAIL_AVX2 [[gnu::target("avx2,fma,f16c")]]
#define RAGTAG_DETAIL_AVX2_VNNI [[gnu::target("avx2,fma,f16c,avxvnni")]]

// On Windows, g++ aligns its stack to only 16 bytes, and yet spills wider vectors with aligned moves (its bug 54412).
// So the assembler is told to write the unaligned ones, which are as fast.
#if defined(_WIN32) && !defined(__clang__)
asm(".ifndef .Lragtag_unaligned_moves\n"
    ".set .Lragtag_unaligned_moves, 1\n"
    ".irp kind, ps, pd\n"
    ".macro vmova\\kind operands:vararg\nvmovu\\kind \\operands\n.endm\n"
    ".endr\n"
    ".irp bits, , 32, 64\n"
    ".macro vmovdqa\\bits operands:vararg\nvmovdqu\\bits \\operands\n.endm\n"
    ".endr\n"
    ".endif");
#endif

namespace RAGTAG_NAMESPACE::detail {

struct Avx2 {
  static constexpr const char* name = "avx2";
  static constexpr int bytes = 32, registers = 16;
  static constexpr Int cache_bytes = 512 << 10;
  static constexpr bool has_halves = true;

  RAGTAG_DETAIL_COMMON_OPERATIONS(Avx2, RAGTAG_DETAIL_AVX2, "+x")
  RAGTAG_DETAIL_MASKS_AS_VECTORS(RAGTAG_DETAIL_AVX2)

  template <class T>
  RAGTAG_DETAIL_AVX2 static V<T> broadcast(T x) {
    if constexpr (std::is_integral_v<T>) return wrap<T>(_mm256_set1_epi32(x));
    else if constexpr (sizeof(T) == 4) return wrap<T>(_mm256_set1_ps(x));
    else return wrap<T>(_mm256_set1_pd(x));
  }

  template <class T>
  RAGTAG_DETAIL_AVX2 static V<T> load(const T* from, int count) {
    if constexpr (sizeof(T) == 4) return wrap<T>(_mm256_maskload_ps(from, first_words(count)));
    else return wrap<T>(_mm256_maskload_pd(from, first_words(2 * count)));
  }
  template <class T>
  RAGTAG_DETAIL_AVX2 static void store(T* to, V<T> x, int count) {
    if constexpr (sizeof(T) == 4) _mm256_maskstore_ps(to, first_words(count), x.all);
    else _mm256_maskstore_pd(to, first_words(2 * count), x.all);
  }

  template <std::same_as<float> T>
  RAGTAG_DETAIL_AVX2 static V<T> widen(const Half* from) {
    return wrap<T>(_mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
  }
  template <std::same_as<float> T>
  RAGTAG_DETAIL_AVX2 static void narrow(Half* to, V<T> x) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_cvtps_ph(x.all, _MM_FROUND_TO_NEAREST_INT));
  }

  template <class T>
  RAGTAG_DETAIL_AVX2 static V<T> multiply_add(V<T> a, V<T> b, V<T> c) {
    if constexpr (sizeof(T) == 4) return wrap<T>(_mm256_fmadd_ps(a.all, b.all, c.all));
    else return wrap<T>(_mm256_fmadd_pd(a.all, b.all, c.all));
  }

  template <class T>
  RAGTAG_DETAIL_AVX2 static V<T> sqrt(V<T> x) {
    if constexpr (sizeof(T) == 4) return wrap<T>(_mm256_sqrt_ps(x.all));
    else return wrap<T>(_mm256_sqrt_pd(x.all));
  }

  template <class T>
  RAGTAG_DETAIL_AVX2 static V<T> at_least(V<T> x, V<T> bound) {
    if constexpr (sizeof(T) == 4) return wrap<T>(_mm256_max_ps(bound.all, x.all));
    else return wrap<T>(_mm256_max_pd(bound.all, x.all));
  }
  template <class T>
  RAGTAG_DETAIL_AVX2 static V<T> at_most(V<T> x, V<T> bound) {
    if constexpr (sizeof(T) == 4) return wrap<T>(_mm256_min_ps(bound.all, x.all));
    else return wrap<T>(_mm256_min_pd(bound.all, x.all));
  }

  template <class T>
  RAGTAG_DETAIL_AVX2 static V<T> select(Mask<T> mask, V<T> yes, V<T> no) {
    if constexpr (sizeof(T) == 4) return wrap<T>(_mm256_blendv_ps(no.all, yes.all, mask.holds.all));
    else return wrap<T>(_mm256_blendv_pd(no.all, yes.all, mask.holds.all));
  }
  template <class T>
  RAGTAG_DETAIL_AVX2 static bool any(Mask<T> mask) {
    return _mm256_movemask_epi8(reinterpret_cast<__m256i>(mask.holds.bits)) != 0;
  }

  /// With a's sign moved to b, no pair of products overflows 16 bits.
  template <class T>
  RAGTAG_DETAIL_AVX2 static V<T> add_byte_products(V<T> sum, V<T> a, V<T> b) {
    const auto left = reinterpret_cast<__m256i>(a.all);
    const auto right = reinterpret_cast<__m256i>(b.all);
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(left), _mm256_sign_epi8(right, left));
    return sum + wrap<T>(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
  }
  /// With a's bytes below 16, eight calls fit into the halves of a lane, which `add_halves` then adds up.
  template <class T>
  RAGTAG_DETAIL_AVX2 static V<T> add_nibble_products(V<T> halves, V<T> a, V<T> b) {
    const __m256i pairs = _mm256_maddubs_epi16(reinterpret_cast<__m256i>(a.all), reinterpret_cast<__m256i>(b.all));
    return as_rounded(wrap<T>(_mm256_add_epi16(reinterpret_cast<__m256i>(halves.all), pairs)));  // in this order
  }
  template <class T>
  RAGTAG_DETAIL_AVX2 static V<T> add_halves(V<T> halves) {
    return wrap<T>(_mm256_madd_epi16(reinterpret_cast<__m256i>(halves.all), _mm256_set1_epi16(1)));
  }
  static constexpr int byte_offset = 0;
  static constexpr RegisterTile byte_tile{.rows = 4, .vectors = 2};

 private:
  /// A mask of so many 32-bit words.
  RAGTAG_DETAIL_AVX2 static __m256i first_words(int count) {
    static constexpr std::int32_t ramp[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(ramp + 8 - count));
  }
};

/// With AVX-VNNI, whose dot product takes unsigned bytes on the left.
struct Avx2Vnni : Avx2 {
  RAGTAG_DETAIL_KERNEL_ENTRY(RAGTAG_DETAIL_AVX2_VNNI)

  template <class T>
  RAGTAG_DETAIL_AVX2_VNNI static V<T> add_byte_products(V<T> sum, V<T> a, V<T> b) {
    return wrap<T>(_mm256_dpbusd_avx_epi32(reinterpret_cast<__m256i>(sum.all), reinterpret_cast<__m256i>(a.all),
                                           reinterpret_cast<__m256i>(b.all)));
  }
  static constexpr int byte_offset = 128;
  static constexpr RegisterTile byte_tile{.rows = 6, .vectors = 2};
};

}  // namespace RAGTAG_NAMESPACE::detail
#endif
