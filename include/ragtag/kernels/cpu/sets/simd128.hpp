// WebAssembly's vectors, for a build with -msimd128. A module cannot ask for them as it runs.
#pragma once

#ifdef __wasm_simd128__
#include <wasm_simd128.h>

#include "ragtag/kernels/cpu/sets/scalar.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct Simd128 {
  static constexpr const char* name = "simd128";
  static constexpr int bytes = 16, registers = 16;  // as on x86, the fewest that an engine has
  static constexpr Int cache_bytes = 512 << 10;
  static constexpr bool has_halves = false;

  RAGTAG_DETAIL_COMMON_OPERATIONS(Simd128, , "+r")
  RAGTAG_DETAIL_MASKS_AS_VECTORS()
  RAGTAG_DETAIL_PARTIAL_MOVES_OUT_OF_LINE

  template <class T>
  static V<T> broadcast(T x) {
    if constexpr (std::is_integral_v<T>) return wrap<T>(wasm_i32x4_splat(x));
    else if constexpr (sizeof(T) == 4) return wrap<T>(wasm_f32x4_splat(x));
    else return wrap<T>(wasm_f64x2_splat(x));
  }

  template <class T>
  static V<T> multiply_add(V<T> a, V<T> b, V<T> c) {
    return wrap<T>(a.all * b.all + c.all);
  }

  template <class T>
  static V<T> sqrt(V<T> x) {
    if constexpr (sizeof(T) == 4) return wrap<T>(wasm_f32x4_sqrt(raw(x)));
    else return wrap<T>(wasm_f64x2_sqrt(raw(x)));
  }

  // The pseudo-maximum and -minimum give their first operand if either is NaN.
  template <class T>
  static V<T> at_least(V<T> x, V<T> bound) {
    if constexpr (sizeof(T) == 4) return wrap<T>(wasm_f32x4_pmax(raw(x), raw(bound)));
    else return wrap<T>(wasm_f64x2_pmax(raw(x), raw(bound)));
  }
  template <class T>
  static V<T> at_most(V<T> x, V<T> bound) {
    if constexpr (sizeof(T) == 4) return wrap<T>(wasm_f32x4_pmin(raw(x), raw(bound)));
    else return wrap<T>(wasm_f64x2_pmin(raw(x), raw(bound)));
  }

  template <class T>
  static V<T> select(Mask<T> mask, V<T> yes, V<T> no) {
    return wrap<T>(wasm_v128_bitselect(raw(yes), raw(no), raw(mask.holds)));
  }
  template <class T>
  static bool any(Mask<T> mask) {
    return wasm_v128_any_true(raw(mask.holds));
  }

  /// The even bytes and the odd ones are each widened to 16 bits in place.
  template <class T>
  static V<T> add_byte_products(V<T> sum, V<T> a, V<T> b) {
    const auto even = [](V<T> x) { return wasm_i16x8_shr(wasm_i16x8_shl(raw(x), 8), 8); };
    const auto odd = [](V<T> x) { return wasm_i16x8_shr(raw(x), 8); };
    return sum + wrap<T>(wasm_i32x4_dot_i16x8(even(a), even(b))) + wrap<T>(wasm_i32x4_dot_i16x8(odd(a), odd(b)));
  }
  static constexpr int byte_offset = 0;
  static constexpr RegisterTile byte_tile{.rows = 4, .vectors = 2};

 private:
  template <class T>
  static v128_t raw(V<T> x) {
    return reinterpret_cast<v128_t>(x.bits);
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
#endif
