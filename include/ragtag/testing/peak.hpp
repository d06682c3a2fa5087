// The machine's peak rates of arithmetic and of memory, to compare a benchmark's rate with.
#pragma once

#include <chrono>

#include "ragtag/kernels/backend/kernels.hpp"
#include "ragtag/kernels/cpu/bfloat16/table.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// The best of several runs of a task on every thread, in seconds. An unoptimised build is so slow that it gets fewer.
inline double best_seconds(int runs, FunctionRef<Int> task) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(250);
  double best = math::infinity;
  for (int run = 0; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    parallel_tasks(threads(), task);
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    if (std::chrono::steady_clock::now() > deadline) break;
  }
  return best;
}

/// Multiply-adds that never leave the registers. Returns how many float operations that were.
template <class Set>
RAGTAG_INLINE double run_multiply_adds(volatile float& opaque) {
  using V = VectorOf<float, Set>;
  constexpr int chains = Set::registers * 3 / 4;
  constexpr int steps = 1 << 19;
  V factor(float{opaque});  // g++ would keep a const one in memory, and run AVX2 at an eighth of its peak
  V sums[std::size_t{chains}];
  RAGTAG_UNROLL
  for (int i = 0; i < chains; ++i) sums[i] = V(float{opaque});
  for (int step = 0; step < steps; ++step) {
    RAGTAG_UNROLL
    for (int i = 0; i < chains; ++i) sums[i] = add_products<Set>(sums[i], factor, factor);
  }
  V total = factor;
  RAGTAG_UNROLL
  for (int i = 0; i < chains; ++i) total = total + sums[i];
  opaque = math::reduce_lanes(Add{}, total);
  constexpr int products = requires { Set::multiplies_pairs; } ? 2 : 1;
  return 2.0 * products * chains * steps * Set::template width<float>;
}

}  // namespace detail

/// Float operations a second on `rt::threads()` threads, in the processor's widest instruction set. That is the peak
/// even if RAGTAG_MAX_ISA keeps the kernels from it. While `rt::MixedPrecision` gives bfloat16, it is the peak of that.
inline double measure_peak_flops() {
  const auto multiply_adds = detail::with_set(detail::processor().widest, []<class Set>(Set) {
    using PairSet = std::conditional_t<std::is_base_of_v<Set, detail::Bfloat16Set>, detail::Bfloat16Set, Set>;
    if (detail::current_rounding<float>() != nullptr)
      return detail::kernel_entry<PairSet, &detail::run_multiply_adds<PairSet>>;
    return detail::kernel_entry<Set, &detail::run_multiply_adds<Set>>;
  });
  double operations = 0;
  const double seconds = detail::best_seconds(20, [&](detail::Int task) {
    volatile float opaque = 0.5F;
    const double done = multiply_adds(opaque);
    if (task == 0) operations = done;
  });
  return operations * threads() / seconds;
}

/// Bytes a second that `rt::threads()` threads read and write when they scale `bytes` of floats in place, over and
/// over. So the size decides which cache this measures.
inline double measure_peak_bytes(std::int64_t bytes) {
  const detail::Int per_thread = detail::round_up(detail::larger(bytes / 4 / threads(), 1), 16);
  const detail::Int passes = detail::ceil_div(1 << 22, per_thread);
  auto memory = detail::filled<float>(per_thread * threads(), 1);
  float* const values = memory.write();
  const double seconds = detail::best_seconds(8, [&](detail::Int part) {
    float* const part_values = values + part * per_thread;
    for (detail::Int pass = 0; pass < passes; ++pass)
      detail::assign(detail::flat<float>(per_thread), part_values, -detail::cells(part_values));
  });
  return static_cast<double>(8 * per_thread * passes * threads()) / seconds;
}

}  // namespace RAGTAG_NAMESPACE
