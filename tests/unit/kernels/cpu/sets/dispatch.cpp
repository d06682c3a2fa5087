#include "support.hpp"

TEST_CASE("the instruction set is the processor's widest, or RAGTAG_MAX_ISA if that is narrower") {
#if defined(__x86_64__)
  const std::vector<std::string_view> sets{"sse2", "avx2", "avx512"};
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const std::size_t widest = __builtin_cpu_supports("avx512vl") ? 2 : has_avx2 ? 1 : 0;
  std::size_t expected = 0;
  const char* const cap = std::getenv("RAGTAG_MAX_ISA");
  while (expected < widest && (cap == nullptr || sets[expected] != cap)) ++expected;
#if defined(__AVX512F__)
  expected = 2;
#elif defined(__AVX2__)
  expected = std::max<std::size_t>(expected, 1);
#endif
  CHECK(rt::instruction_set() == sets[expected]);
#elif defined(__aarch64__)
  CHECK(rt::instruction_set() == "neon");
#elif defined(__wasm_simd128__)
  CHECK(rt::instruction_set() == "simd128");
#else
  CHECK(rt::instruction_set() == "scalar");
#endif
}
