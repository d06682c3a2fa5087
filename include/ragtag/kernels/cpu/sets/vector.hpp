// One register's worth of numbers, in any instruction set.
//
// A set is a struct of operations on such vectors, each compiled for that set by a `target` attribute. Kernels are
// templates over the set and have no target of their own: `Set::enter` inlines a kernel, and then its operations, into
// a function that has one. So the rest of a program, and the standard library, stay compiled for the user's flags.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "ragtag/core/config.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The bits of a half-precision number.
enum class Half : std::uint16_t {};
/// The bits of a bfloat16, which are the upper half of a float's.
enum class Bfloat : std::uint16_t {};

/// The unsigned integer that has the size of a float or a double.
template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

template <class T, class Set>
struct Vector;

// Other compilers have no vector types, and use the scalar set.
#ifdef __GNUC__
template <class T, class Set>
struct Vector {
  using value_type = T;
  static constexpr int width = Set::bytes / sizeof(T);

  // NOLINTBEGIN(modernize-use-using): g++ ignores these attributes on an alias of a dependent type
  typedef T Register __attribute__((vector_size(Set::bytes), aligned(1), may_alias));
  typedef BitsOf<T> Bits __attribute__((vector_size(Set::bytes), aligned(1), may_alias));
  // NOLINTEND(modernize-use-using)

  // With the array among its members, a vector is passed in the same way under every target. So a call that is not
  // inlined, as at -O0, cannot disagree about registers.
  union {
    Register all;
    Bits bits;
    T lanes[std::size_t{width}];
  };

  Vector() = default;
  /// `value` in every lane.
  RAGTAG_INLINE explicit Vector(T value) : Vector(Set::broadcast(value)) {}
};
#endif

/// The result of a comparison, which only `select` and `any` read.
template <class T, class Set>
struct LaneMask {
  typename Set::template MaskBits<T> holds;
};

}  // namespace RAGTAG_NAMESPACE::detail

// NOLINTBEGIN(bugprone-macro-parentheses)

#define RAGTAG_DETAIL_VECTOR_OPERATOR(TARGET, symbol, member) \
  template <class T>                                          \
  TARGET friend V<T> operator symbol(V<T> a, V<T> b) {        \
    V<T> y;                                                   \
    y.member = a.member symbol b.member;                      \
    return y;                                                 \
  }

#define RAGTAG_DETAIL_VECTOR_COMPARISON(TARGET, symbol)                       \
  template <class T>                                                          \
  TARGET friend Mask<T> operator symbol(V<T> a, V<T> b) {                     \
    Mask<T> mask;                                                             \
    mask.holds.bits = reinterpret_cast<decltype(a.bits)>(a.all symbol b.all); \
    return mask;                                                              \
  }

/// The entry of a kernel: it runs `body`, with all that this calls inlined and compiled for the target.
#define RAGTAG_DETAIL_KERNEL_ENTRY(TARGET)                                            \
  template <auto body, class Result, class... Arguments>                              \
  RAGTAG_FLATTEN RAGTAG_NOINLINE TARGET static Result enter(Arguments... arguments) { \
    return body(arguments...);                                                        \
  }

/// The members of a set that the compiler's vector types provide. A macro, since a target cannot be a template's
/// argument. `REGISTER` is the constraint that names a vector register in inline assembly.
#define RAGTAG_DETAIL_COMMON_OPERATIONS(Set, TARGET, REGISTER)                   \
  template <class T>                                                             \
  using V = Vector<T, Set>;                                                      \
  template <class T>                                                             \
  using Mask = LaneMask<T, Set>;                                                 \
  template <class T>                                                             \
  static constexpr int width = bytes / sizeof(T);                                \
                                                                                 \
  RAGTAG_DETAIL_KERNEL_ENTRY(TARGET)                                             \
  RAGTAG_DETAIL_VECTOR_OPERATOR(TARGET, +, all)                                  \
  RAGTAG_DETAIL_VECTOR_OPERATOR(TARGET, -, all)                                  \
  RAGTAG_DETAIL_VECTOR_OPERATOR(TARGET, *, all)                                  \
  RAGTAG_DETAIL_VECTOR_OPERATOR(TARGET, /, all)                                  \
  RAGTAG_DETAIL_VECTOR_OPERATOR(TARGET, &, bits)                                 \
  RAGTAG_DETAIL_VECTOR_OPERATOR(TARGET, |, bits)                                 \
  RAGTAG_DETAIL_VECTOR_OPERATOR(TARGET, ^, bits)                                 \
                                                                                 \
  template <class T>                                                             \
  TARGET friend V<T> operator-(V<T> x) {                                         \
    V<T> y;                                                                      \
    y.all = -x.all;                                                              \
    return y;                                                                    \
  }                                                                              \
                                                                                 \
  /* These three take each lane's bits as an unsigned integer. */                \
  template <class T>                                                             \
  TARGET static V<T> add_to_bits(V<T> x, BitsOf<T> amount) {                     \
    V<T> y;                                                                      \
    y.bits = x.bits + amount;                                                    \
    return y;                                                                    \
  }                                                                              \
  template <int count, class T>                                                  \
  TARGET static V<T> shift_left(V<T> x) {                                        \
    V<T> y;                                                                      \
    y.bits = x.bits << count;                                                    \
    return y;                                                                    \
  }                                                                              \
  template <int count, class T>                                                  \
  TARGET static V<T> shift_right(V<T> x) {                                       \
    V<T> y;                                                                      \
    y.bits = x.bits >> count;                                                    \
    return y;                                                                    \
  }                                                                              \
                                                                                 \
  /* From 32-bit integers: their values, and the floats that have their bits. */ \
  template <class T>                                                             \
  TARGET static V<float> to_floats(V<T> x) {                                     \
    V<float> y;                                                                  \
    y.all = __builtin_convertvector(x.all, decltype(y.all));                     \
    return y;                                                                    \
  }                                                                              \
  template <class T>                                                             \
  TARGET static V<float> as_floats(V<T> x) {                                     \
    V<float> y;                                                                  \
    y.bits = x.bits;                                                             \
    return y;                                                                    \
  }                                                                              \
                                                                                 \
  /* Keeps -fassociative-math from undoing a rounding that is meant. */          \
  template <class T>                                                             \
  TARGET static V<T> as_rounded(V<T> x) {                                        \
    auto value = x.all;                                                          \
    asm("" : REGISTER(value));                                                   \
    x.all = value;                                                               \
    return x;                                                                    \
  }                                                                              \
                                                                                 \
  template <class T>                                                             \
  TARGET static V<T> load(const T* from) {                                       \
    V<T> y;                                                                      \
    y.all = *reinterpret_cast<const typename V<T>::Register*>(from);             \
    return y;                                                                    \
  }                                                                              \
  template <class T>                                                             \
  TARGET static void store(T* to, V<T> x) {                                      \
    *reinterpret_cast<typename V<T>::Register*>(to) = x.all;                     \
  }                                                                              \
                                                                                 \
  /* Lane i of the result is lane `picked[i]` of a's and b's lanes in a row. */  \
  template <int... picked, class T>                                              \
  TARGET static V<T> shuffle(V<T> a, V<T> b) {                                   \
    V<T> y;                                                                      \
    y.all = __builtin_shufflevector(a.all, b.all, picked...);                    \
    return y;                                                                    \
  }                                                                              \
                                                                                 \
  /* From an intrinsic's result. */                                              \
  template <class T>                                                             \
  [[gnu::always_inline]] TARGET static V<T> wrap(auto value) {                   \
    V<T> y;                                                                      \
    y.all = reinterpret_cast<decltype(y.all)>(value);                            \
    return y;                                                                    \
  }

/// For a set without mask registers: a comparison sets all bits of the lanes where it holds.
#define RAGTAG_DETAIL_MASKS_AS_VECTORS(TARGET) \
  template <class T>                           \
  using MaskBits = V<T>;                       \
  RAGTAG_DETAIL_VECTOR_COMPARISON(TARGET, ==)  \
  RAGTAG_DETAIL_VECTOR_COMPARISON(TARGET, <)   \
  RAGTAG_DETAIL_VECTOR_COMPARISON(TARGET, <=)  \
  RAGTAG_DETAIL_VECTOR_COMPARISON(TARGET, >)   \
  RAGTAG_DETAIL_VECTOR_COMPARISON(TARGET, >=)

/// For a set without masked moves. Lane by lane, they would be a quarter of each kernel's code. A count is constant for
/// a real-time frame.
#define RAGTAG_DETAIL_PARTIAL_MOVES_OUT_OF_LINE                                                             \
  template <class T>                                                                                        \
  static V<T> load(const T* from, int count) {                                                              \
    if (!__builtin_constant_p(count)) return load_lanes(from, count);                                       \
    V<T> y{T{0}};                                                                                           \
    RAGTAG_UNROLL                                                                                           \
    for (int lane = 0; lane < width<T>; ++lane) y.all[lane] = lane < count ? from[lane] : 0;                \
    return y;                                                                                               \
  }                                                                                                         \
  template <class T>                                                                                        \
  static void store(T* to, V<T> x, int count) {                                                             \
    if (__builtin_constant_p(count)) std::memcpy(to, x.lanes, static_cast<std::size_t>(count) * sizeof(T)); \
    else store_lanes(to, x, count);                                                                         \
  }                                                                                                         \
  template <class T>                                                                                        \
  RAGTAG_NOINLINE static V<T> load_lanes(const T* from, int count) {                                        \
    V<T> y{T{0}};                                                                                           \
    for (int lane = 0; lane < count; ++lane) y.all[lane] = from[lane];                                      \
    return y;                                                                                               \
  }                                                                                                         \
  template <class T>                                                                                        \
  RAGTAG_NOINLINE static void store_lanes(T* to, V<T> x, int count) {                                       \
    for (int lane = 0; lane < count; ++lane) to[lane] = x.all[lane];                                        \
  }

// NOLINTEND(bugprone-macro-parentheses)
