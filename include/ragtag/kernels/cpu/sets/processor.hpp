// Which instruction set the kernels use: the widest that the processor has, unless RAGTAG_MAX_ISA caps it.
#pragma once

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "ragtag/core/error.hpp"
#include "ragtag/kernels/cpu/sets/x86_features.hpp"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace RAGTAG_NAMESPACE::detail {

/// This architecture's sets, from the narrowest up.
#if defined(__x86_64__)
enum class SetLevel : std::uint8_t { sse2, avx2, avx512 };
inline constexpr const char* set_names[] = {"sse2", "avx2", "avx512"};
#elif defined(__aarch64__)
enum class SetLevel : std::uint8_t { neon };
inline constexpr const char* set_names[] = {"neon"};
#elif defined(__wasm_simd128__)
enum class SetLevel : std::uint8_t { simd128 };
inline constexpr const char* set_names[] = {"simd128"};
#else
enum class SetLevel : std::uint8_t { scalar };
inline constexpr const char* set_names[] = {"scalar"};
#endif

struct alignas(8) Processor {
  bool is_known = false;
  bool cap_is_valid = true;
  SetLevel widest{};
  SetLevel chosen{};
  /// Dot products of bytes in the widest vectors (VNNI, or Arm's), and in those of AVX2.
  bool has_byte_dot = false, has_avx_vnni = false;
  /// AMD's cores convert from half precision in units that a product leaves idle.
  bool widens_halves_freely = false;
  /// Dot products of bfloat16 pairs that are faster than floats. Intel's cores have the instruction, but run it more
  /// slowly than two multiply-adds.
  bool has_fast_bfloat16 = false;
};

RAGTAG_COLD RAGTAG_NOINLINE inline Processor detect_processor() noexcept {
  Processor found{.is_known = true};
#if defined(__x86_64__)
  const auto has = [features = x86::detect_features()](x86::Features all) { return (features & all) == all; };
  found.widest = has(x86::avx512_set) ? SetLevel::avx512 : has(x86::avx2_set) ? SetLevel::avx2 : SetLevel::sse2;
  found.has_byte_dot = has(1U << x86::avx512vnni);
  found.has_avx_vnni = has(1U << x86::avxvnni);
  found.widens_halves_freely = x86::is_amd();
  found.has_fast_bfloat16 = has(1U << x86::avx512bf16) && x86::is_amd();
#elif defined(__ARM_FEATURE_DOTPROD)
  found.has_byte_dot = true;
#elif defined(__aarch64__) && defined(__linux__)
  found.has_byte_dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#endif
#if defined(__aarch64__) && defined(HWCAP2_BF16)
  found.has_fast_bfloat16 = (getauxval(AT_HWCAP2) & HWCAP2_BF16) != 0;
#endif
  found.chosen = found.widest;
  const char* const cap = std::getenv("RAGTAG_MAX_ISA");
  if (cap == nullptr || *cap == 0) return found;
  found.cap_is_valid = false;
  for (std::size_t level = 0; level < std::size(set_names); ++level) {
    if (std::strcmp(cap, set_names[level]) != 0) continue;
    found.cap_is_valid = true;
    if (static_cast<SetLevel>(level) < found.widest) found.chosen = static_cast<SetLevel>(level);
  }
  return found;
}

RAGTAG_SHARED inline std::atomic<Processor> known_processor{Processor{}};

/// It takes no lock even at the first call, so real-time code may ask. Threads that race find the same.
inline Processor processor() noexcept {
  Processor found = known_processor.load(std::memory_order_relaxed);
  if (!found.is_known) [[unlikely]] {
    found = detect_processor();
    known_processor.store(found, std::memory_order_relaxed);
  }
  return found;
}

[[noreturn]] RAGTAG_COLD inline void fail_on_cap() {
  std::string names;
  for (const char* name : set_names) names += text(names.empty() ? "" : ", ", name);
  const char* const cap = std::getenv("RAGTAG_MAX_ISA");
  fail("RAGTAG_MAX_ISA must be one of ", names, ", but is '", cap != nullptr ? cap : "", "'");
}

/// Runs before each tensor is made.
inline void check_processor() {
#ifdef __x86_64__
  if (x86::missing_feature_message[0] != 0) throw Error(x86::missing_feature_message);
#endif
  if (!processor().cap_is_valid) fail_on_cap();
}

}  // namespace RAGTAG_NAMESPACE::detail
