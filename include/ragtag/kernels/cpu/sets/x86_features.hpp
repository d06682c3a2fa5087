// What an x86 processor can do, and what the files of this program were compiled to need.
//
// Files share their inline functions, and the linker keeps any one copy. So if one file is compiled with -mfma, the
// whole program may need FMA. That does no harm where the processor has it, since no layout depends on the flags. Where
// it has not, the program says so.
#pragma once

#ifdef __x86_64__
#include <cpuid.h>

#include <cstdio>

#include "ragtag/core/config.hpp"

// Each feature's name, the macro that the compiler defines if it may use it, and its word and bit in `cpuid`'s answers.
#define RAGTAG_DETAIL_X86_FEATURES(X)                                                                     \
  X(sse3, __SSE3__, basic, 0), X(ssse3, __SSSE3__, basic, 9), X(sse4_1, __SSE4_1__, basic, 19),           \
      X(sse4_2, __SSE4_2__, basic, 20), X(popcnt, __POPCNT__, basic, 23), X(movbe, __MOVBE__, basic, 22), \
      X(bmi, __BMI__, structured, 3), X(bmi2, __BMI2__, structured, 8), X(avx, __AVX__, basic, 28),       \
      X(fma, __FMA__, basic, 12), X(f16c, __F16C__, basic, 29), X(avx2, __AVX2__, structured, 5),         \
      X(avxvnni, __AVXVNNI__, structured_more, 4), X(avx512f, __AVX512F__, structured, 16),               \
      X(avx512bw, __AVX512BW__, structured, 30), X(avx512dq, __AVX512DQ__, structured, 17),               \
      X(avx512vl, __AVX512VL__, structured, 31), X(avx512vbmi, __AVX512VBMI__, structured_ecx, 1),        \
      X(avx512vnni, __AVX512VNNI__, structured_ecx, 11), X(avx512bf16, __AVX512BF16__, structured_more, 5)

// These functions must run on any processor, whichever file's copy of them is kept. So they call no inline function.
#define RAGTAG_DETAIL_ANY_X86 [[gnu::target("no-sse3,no-popcnt,no-movbe,no-bmi,no-bmi2,no-lzcnt"), gnu::noinline]]

namespace RAGTAG_NAMESPACE::detail::x86 {

#define RAGTAG_DETAIL_NAME(name, macro, word, bit) name
enum Feature : std::uint8_t { RAGTAG_DETAIL_X86_FEATURES(RAGTAG_DETAIL_NAME), feature_count };
#undef RAGTAG_DETAIL_NAME

/// A bit for each `Feature`.
using Features = std::uint32_t;

inline constexpr Features avx2_set = 1U << avx2 | 1U << fma | 1U << f16c;
inline constexpr Features avx512_set = avx2_set | 1U << avx512f | 1U << avx512bw | 1U << avx512dq | 1U << avx512vl;

enum CpuidWord : std::uint8_t { basic, structured, structured_ecx, structured_more };

struct FeatureBit {
  const char* name;
  CpuidWord word;
  unsigned bit;
};

#define RAGTAG_DETAIL_BIT(name, macro, word, bit) {#name, word, bit}
inline constexpr FeatureBit feature_bits[] = {RAGTAG_DETAIL_X86_FEATURES(RAGTAG_DETAIL_BIT)};
#undef RAGTAG_DETAIL_BIT

/// Those of this processor, less those whose registers the operating system does not save.
RAGTAG_DETAIL_ANY_X86 inline Features detect_features() {
  unsigned words[4] = {};
  unsigned last_leaf = 0;
  unsigned last_subleaf = 0;
  [[maybe_unused]] unsigned b = 0;
  [[maybe_unused]] unsigned c = 0;
  [[maybe_unused]] unsigned d = 0;
  [[maybe_unused]] unsigned unused = 0;
  __cpuid(0, last_leaf, b, c, d);
  __cpuid(1, unused, b, words[basic], d);
  if (last_leaf >= 7) __cpuid_count(7, 0, last_subleaf, words[structured], words[structured_ecx], d);
  if (last_subleaf >= 1) __cpuid_count(7, 1, words[structured_more], b, c, d);

  constexpr unsigned has_xgetbv = 1U << 27;
  constexpr unsigned ymm_state = 0x06;
  constexpr unsigned zmm_state = 0xe6;
  unsigned saved = 0;
  if ((words[basic] & has_xgetbv) != 0) asm("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  const unsigned usable = (saved & zmm_state) == zmm_state   ? feature_count
                          : (saved & ymm_state) == ymm_state ? avx512f
                                                             : avx;
  Features found = 0;
  for (unsigned i = 0; i < usable; ++i) found |= (words[feature_bits[i].word] >> feature_bits[i].bit & 1U) << i;
  return found;
}

RAGTAG_DETAIL_ANY_X86 inline bool is_amd() {
  [[maybe_unused]] unsigned last_leaf = 0;
  [[maybe_unused]] unsigned vendor = 0;
  [[maybe_unused]] unsigned c = 0;
  [[maybe_unused]] unsigned d = 0;
  __cpuid(0, last_leaf, vendor, c, d);
  return vendor == signature_AMD_ebx;
}

/// Empty unless a file needs what this processor lacks. That is no reason for another plug-in to fail.
RAGTAG_PER_MODULE inline char missing_feature_message[200];

/// The message is printed too, since the program may meet an illegal instruction before its first tensor.
RAGTAG_DETAIL_ANY_X86 RAGTAG_PER_MODULE inline bool require(Features needed) {
  const Features missing = needed == 0 ? 0 : needed & ~detect_features();
  if (missing == 0 || missing_feature_message[0] != 0) return missing == 0;
  unsigned newest = 0;
  while (missing >> newest > 1) ++newest;
  __builtin_snprintf(missing_feature_message, sizeof missing_feature_message,
                     "this program has a file built for %s, which this processor lacks; build every file that "
                     "includes ragtag without -march and -m flags",
                     feature_bits[newest].name);
  __builtin_fprintf(stderr, "ragtag: %s\n", missing_feature_message);
  return false;
}

#define RAGTAG_DETAIL_QUOTE(text) #text
#define RAGTAG_DETAIL_IS_ON(name, macro, word, bit) (RAGTAG_DETAIL_QUOTE(macro)[0] == '1' ? 1U << (name) : 0U)

/// This file's. It compiles no set below its flags, and so needs all of the lowest set that it has.
static constexpr Features features_of_flags = [] {
  constexpr Features flags[] = {RAGTAG_DETAIL_X86_FEATURES(RAGTAG_DETAIL_IS_ON)};
  Features all = (flags[avx512f] != 0 ? avx512_set : 0) | (flags[avx2] != 0 ? avx2_set : 0);
  for (const Features flag : flags) all |= flag;
  return all;
}();

#undef RAGTAG_DETAIL_IS_ON
#undef RAGTAG_DETAIL_QUOTE

[[maybe_unused]] static const bool runs_this_file = require(features_of_flags);

}  // namespace RAGTAG_NAMESPACE::detail::x86

#undef RAGTAG_DETAIL_ANY_X86
#undef RAGTAG_DETAIL_X86_FEATURES
#endif
