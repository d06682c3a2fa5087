// Compiler switches that every other header relies on.
#pragma once

#include <cstdint>

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "ragtag needs infinities (masks, impossible CTC paths): build without -ffast-math and -ffinite-math-only"
#endif

// The inline namespace is named for the release, so that two releases can share a process.
#define RAGTAG_NAMESPACE ragtag::inline v0_2

// The attributes that only some compilers have. Outside the instruction sets' own files, no other header names one.
//
//   RAGTAG_SHARED       state that a program and its shared libraries hold in common, even under -fvisibility=hidden
//   RAGTAG_PER_MODULE   state of which each has its own, since it refers to code that may be unloaded
#ifdef __GNUC__
#define RAGTAG_NOINLINE [[gnu::noinline]]
#define RAGTAG_COLD [[gnu::cold]]
#define RAGTAG_FLATTEN [[gnu::flatten]]
#define RAGTAG_PREFETCH(...) __builtin_prefetch(__VA_ARGS__)
#define RAGTAG_SIGNATURE __PRETTY_FUNCTION__
#else
#define RAGTAG_NOINLINE __declspec(noinline)
#define RAGTAG_COLD
#define RAGTAG_FLATTEN
#define RAGTAG_PREFETCH(...) static_cast<void>(0)
#define RAGTAG_SIGNATURE __FUNCSIG__
#endif
#if defined(__GNUC__) && !defined(_WIN32)
#define RAGTAG_SHARED __attribute__((visibility("default")))
#define RAGTAG_PER_MODULE __attribute__((visibility("hidden")))
#else
#define RAGTAG_SHARED
#define RAGTAG_PER_MODULE
#endif

// RAGTAG_INLINE marks a part of a CPU kernel, which takes on the instruction set of the entry that it is inlined into.
// g++ flattens an entry all the way down, and builds faster if it is left to that; clang goes one call deep.
#ifdef __clang__
#define RAGTAG_INLINE __attribute__((always_inline)) inline
#else
#define RAGTAG_INLINE inline
#endif

// RAGTAG_FORMULA marks such a part that a device runs too.
#ifdef __CUDACC__
#define RAGTAG_FORMULA __host__ __device__ __forceinline__
#else
#define RAGTAG_FORMULA RAGTAG_INLINE
#endif

#define RAGTAG_DETAIL_PRAGMA(...) _Pragma(#__VA_ARGS__)
#if defined(__CUDA_ARCH__)
#define RAGTAG_UNROLL_BY(count) RAGTAG_DETAIL_PRAGMA(unroll count)
#elif defined(__CUDACC__) || !defined(__GNUC__)
#define RAGTAG_UNROLL_BY(count)
#else
#define RAGTAG_UNROLL_BY(count) RAGTAG_DETAIL_PRAGMA(GCC unroll count)
#endif
// At -O2, g++ keeps an array of accumulators in registers only if told to unroll.
#define RAGTAG_UNROLL RAGTAG_UNROLL_BY(32)

// RAGTAG_CORE marks a function of the untyped core, which is too long to inline. `ragtag::compiled` holds these, and
// g++ then compiles them nowhere else: gnu_inline leaves the definition to the library, and O0 drops the body unread.
#ifndef __GNUC__
#define RAGTAG_CORE RAGTAG_NOINLINE inline
#elif defined(RAGTAG_DEFINE_CORE)
#define RAGTAG_CORE __attribute__((used, noinline)) inline
#elif defined(RAGTAG_COMPILED) && !defined(__clang__) && !defined(__CUDACC__)
#define RAGTAG_CORE __attribute__((gnu_inline, optimize("O0"))) inline
#else
#define RAGTAG_CORE __attribute__((noinline)) inline
#endif

// RAGTAG_SETUP marks a public function that calls cold ones, which compile sooner. It keeps the compiler from taking
// all that follows the call for cold too, and so from optimising the user's own loops for size.
#ifndef __GNUC__
#define RAGTAG_SETUP RAGTAG_NOINLINE
#elif defined(__clang__) || defined(__CUDACC__)
#define RAGTAG_SETUP __attribute__((noinline))
#else
#define RAGTAG_SETUP __attribute__((noipa))
#endif

namespace RAGTAG_NAMESPACE::detail {

/// Every size, offset and index: a transducer's lattice outgrows 32 bits.
using Int = std::int64_t;

RAGTAG_FORMULA constexpr Int ceil_div(Int a, Int b) { return (a + b - 1) / b; }
RAGTAG_FORMULA constexpr Int round_up(Int a, Int multiple) { return ceil_div(a, multiple) * multiple; }
RAGTAG_FORMULA constexpr Int smaller(Int a, Int b) { return a < b ? a : b; }
RAGTAG_FORMULA constexpr Int larger(Int a, Int b) { return a > b ? a : b; }

}  // namespace RAGTAG_NAMESPACE::detail
