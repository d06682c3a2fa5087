// From the processor to a set's kernels. This is the one place that lists the sets.
//
//   const auto kernel = choose<T>([]<class Set>(Set) { return kernel_entry<Set, &scale<Set, T>>; });
//
// Sets below the compiler's flags are not compiled, since the program cannot run where they would be needed.
#pragma once

#include "ragtag/kernels/cpu/sets/processor.hpp"
#include "ragtag/kernels/cpu/sets/scalar.hpp"

// nvcc does not compile vectors. Its files' kernels have other names, lest the linker give them to every file.
#ifdef __CUDACC__
#define RAGTAG_CPU nvcc_kernels
#else
#define RAGTAG_CPU vector_kernels
#include "ragtag/kernels/cpu/sets/avx2.hpp"
#include "ragtag/kernels/cpu/sets/avx512.hpp"
#include "ragtag/kernels/cpu/sets/neon.hpp"
#include "ragtag/kernels/cpu/sets/simd128.hpp"
#include "ragtag/kernels/cpu/sets/sse2.hpp"
#endif

namespace RAGTAG_NAMESPACE {
namespace detail {

/// The address of `body`, a RAGTAG_INLINE function, compiled for `Set`.
template <class Set, auto body>
inline constexpr decltype(body) kernel_entry = &Set::template enter<body>;

inline namespace RAGTAG_CPU {

#if defined(__x86_64__) && !defined(__CUDACC__)

/// The set that needs no entry, so that any function can inline its operations.
using BaselineSet = Sse2;
/// The set that multiplies bfloat16, if the processor has it and `widest` is chosen. Void if there is none.
using Bfloat16Set = Avx512Bf16;

/// f(Set{}), which must have one type for all sets.
template <class F>
RAGTAG_INLINE auto with_set([[maybe_unused]] SetLevel level, const F& f) {
#ifndef __AVX2__
  if (level == SetLevel::sse2) return f(Sse2{});
#endif
#ifndef __AVX512F__
  if (level <= SetLevel::avx2) return f(Avx2{});
#endif
  return f(Avx512{});
}

/// `Set`, or its extension by dot products of bytes if the processor has them.
template <class Set, class F>
auto with_byte_dot(Set set, const F& f) {
  if constexpr (std::is_same_v<Set, Avx512>) return processor().has_byte_dot ? f(Avx512Vnni{}) : f(set);
  else if constexpr (std::is_same_v<Set, Avx2>) return processor().has_avx_vnni ? f(Avx2Vnni{}) : f(set);
  else return f(set);
}

#else

#if defined(__aarch64__) && !defined(__CUDACC__)
using BaselineSet = Neon;
using Bfloat16Set = NeonBf16;

template <class F>
auto with_byte_dot(Neon set, const F& f) {
  return processor().has_byte_dot ? f(NeonDot{}) : f(set);
}
#else
#ifdef __wasm_simd128__
using BaselineSet = Simd128;
#else
using BaselineSet = ScalarSet;
#endif
using Bfloat16Set = void;

template <class F>
auto with_byte_dot(BaselineSet set, const F& f) {
  return f(set);
}
#endif

template <class F>
RAGTAG_INLINE auto with_set(SetLevel, const F& f) {
  return f(BaselineSet{});
}

#endif

template <class T>
concept HasVectors = std::is_same_v<T, float> || std::is_same_v<T, double>;

template <class T>
using BaselineFor = std::conditional_t<HasVectors<T>, BaselineSet, ScalarSet>;

/// f(Set{}) for the set that kernels on values of type `T` use.
template <class T, class F>
RAGTAG_INLINE auto choose(const F& f) {
  if constexpr (HasVectors<T>) return with_set(processor().chosen, f);
  else return f(ScalarSet{});
}

}  // namespace RAGTAG_CPU
}  // namespace detail

inline namespace RAGTAG_CPU {

/// The instruction set that the CPU's kernels use: "sse2", "avx2", "avx512", "neon", "simd128" or "scalar". It is the
/// widest that the processor has. The environment variable RAGTAG_MAX_ISA caps it, though not below the compiler's own
/// flags.
inline std::string_view instruction_set() {
  detail::check_processor();
  return detail::choose<float>([]<class Set>(Set) { return Set::name; });
}

}  // namespace RAGTAG_CPU
}  // namespace RAGTAG_NAMESPACE
