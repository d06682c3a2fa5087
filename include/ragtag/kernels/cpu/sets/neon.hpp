// NEON, which every 64-bit Arm processor has.
#pragma once

#ifdef __aarch64__
#include <arm_neon.h>

#include "ragtag/kernels/cpu/sets/scalar.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct Neon {
  static constexpr const char* name = "neon";
  static constexpr int bytes = 16, registers = 32;
  static constexpr Int cache_bytes = 512 << 10;
  static constexpr bool has_halves = true;

  RAGTAG_DETAIL_COMMON_OPERATIONS(Neon, , "+w")
  RAGTAG_DETAIL_MASKS_AS_VECTORS()

  /// It has no masked moves.
  template <class T>
  static V<T> load(const T* from, int count) {
    V<T> y{T{0}};
    RAGTAG_UNROLL
    for (int lane = 0; lane < width<T>; ++lane) {
      if (lane < count) y.all[lane] = from[lane];
    }
    return y;
  }
  template <class T>
  static void store(T* to, V<T> x, int count) {
    RAGTAG_UNROLL
    for (int lane = 0; lane < width<T>; ++lane) {
      if (lane < count) to[lane] = x.all[lane];
    }
  }

  template <class T>
  static V<T> broadcast(T x) {
    if constexpr (std::is_integral_v<T>) return wrap<T>(vdupq_n_s32(x));
    else if constexpr (sizeof(T) == 4) return wrap<T>(vdupq_n_f32(x));
    else return wrap<T>(vdupq_n_f64(x));
  }

  template <std::same_as<float> T>
  static V<T> widen(const Half* from) {
    return wrap<T>(vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(reinterpret_cast<const std::uint16_t*>(from)))));
  }
  template <std::same_as<float> T>
  static void narrow(Half* to, V<T> x) {
    const float16x4_t halves = vcvt_f16_f32(x.all);
    std::memcpy(to, &halves, sizeof halves);
  }

  template <class T>
  static V<T> multiply_add(V<T> a, V<T> b, V<T> c) {
    if constexpr (sizeof(T) == 4) return wrap<T>(vfmaq_f32(c.all, a.all, b.all));
    else return wrap<T>(vfmaq_f64(c.all, a.all, b.all));
  }

  template <class T>
  static V<T> sqrt(V<T> x) {
    if constexpr (sizeof(T) == 4) return wrap<T>(vsqrtq_f32(x.all));
    else return wrap<T>(vsqrtq_f64(x.all));
  }

  // Arm's max and min would let a NaN in the bound through too.
  template <class T>
  static V<T> at_least(V<T> x, V<T> bound) {
    return select(x < bound, bound, x);
  }
  template <class T>
  static V<T> at_most(V<T> x, V<T> bound) {
    return select(x > bound, bound, x);
  }

  template <class T>
  static V<T> select(Mask<T> mask, V<T> yes, V<T> no) {
    if constexpr (sizeof(T) == 4) return wrap<T>(vbslq_f32(mask.holds.bits, yes.all, no.all));
    else return wrap<T>(vbslq_f64(mask.holds.bits, yes.all, no.all));
  }
  template <class T>
  static bool any(Mask<T> mask) {
    return vmaxvq_u32(reinterpret_cast<uint32x4_t>(mask.holds.bits)) != 0;
  }

  template <class T>
  static V<T> add_byte_products(V<T> sum, V<T> a, V<T> b) {
    const int8x16_t left = vreinterpretq_s8_s32(a.all);
    const int8x16_t right = vreinterpretq_s8_s32(b.all);
    const int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(left), vget_low_s8(right)), vmull_high_s8(left, right));
    return wrap<T>(vpadalq_s16(sum.all, pairs));
  }
  static constexpr int byte_offset = 0;
  static constexpr RegisterTile byte_tile{.rows = 4, .vectors = 4};
};

// The extensions' instructions are given by their encodings. A mnemonic needs a target of Armv8.2, and g++ inlines
// nothing into a function with that target if the user's flags have an extension that it lacks. This gives the
// assembler each register's number, by its name.
#define RAGTAG_DETAIL_REGISTER_NUMBERS                                                             \
  ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" \
  ".set .Lragtag_v\\n, \\n\n"                                                                      \
  ".endr\n"

/// With the dot products of Armv8.2.
struct NeonDot : Neon {
  template <class T>
  static V<T> add_byte_products(V<T> sum, V<T> a, V<T> b) {
    int32x4_t total = sum.all;
    const int32x4_t left = a.all;
    const int32x4_t right = b.all;
    asm(RAGTAG_DETAIL_REGISTER_NUMBERS
        ".inst 0x4e809400 + .Lragtag_%0 + (.Lragtag_%1 << 5) + (.Lragtag_%2 << 16)"  // sdot
        : "+w"(total)
        : "w"(left), "w"(right));
    return wrap<T>(total);
  }
};

/// With the bfloat16 of Armv8.6. The operations are those of `Avx512Bf16`.
struct NeonBf16 : Neon {
  static constexpr bool multiplies_pairs = true;

  template <class T>
  static V<T> add_pair_products(V<T> sum, V<T> a, V<T> b) {
    float32x4_t total = sum.all;
    const float32x4_t left = a.all;
    const float32x4_t right = b.all;
    asm(RAGTAG_DETAIL_REGISTER_NUMBERS
        ".inst 0x6e40fc00 + .Lragtag_%0 + (.Lragtag_%1 << 5) + (.Lragtag_%2 << 16)"  // bfdot
        : "+w"(total)
        : "w"(left), "w"(right));
    return wrap<T>(total);
  }

  template <class T>
  static V<T> round_to_pairs(V<T> first, V<T> second) {
    float32x4_t pairs;
    const float32x4_t lower = first.all;
    const float32x4_t upper = second.all;
    asm(RAGTAG_DETAIL_REGISTER_NUMBERS
        ".inst 0x0ea16800 + .Lragtag_%0 + (.Lragtag_%1 << 5)\n"  // bfcvtn
        ".inst 0x4ea16800 + .Lragtag_%0 + (.Lragtag_%2 << 5)"    // bfcvtn2
        : "=&w"(pairs)
        : "w"(lower), "w"(upper));
    return wrap<T>(pairs);
  }
};

#undef RAGTAG_DETAIL_REGISTER_NUMBERS

}  // namespace RAGTAG_NAMESPACE::detail
#endif
