// `measure_memory`: how much memory the tensors of some work take.
#pragma once

#include "ragtag/core/error.hpp"
#include "ragtag/core/pool.hpp"

namespace RAGTAG_NAMESPACE {

/// What some work took for tensors and the kernels' scratch buffers, on the host and on devices together. Other uses of
/// the heap are not counted.
struct MemoryUse {
  std::int64_t peak_bytes = 0;   ///< the most that was in use at once, beyond what was in use at the start
  std::int64_t allocations = 0;  ///< buffers taken from ragtag's pool, which mostly reuses freed ones
};

/// Calls `work()`, and returns what all threads of the program took meanwhile. Throws if another measurement runs.
template <class Work>
MemoryUse measure_memory(Work&& work) {
  detail::PoolCounters& counters = detail::pool_counters;
  if (counters.counting.exchange(true)) detail::fail("measure_memory: another measurement is running");
  counters.bytes = 0;
  counters.peak_bytes = 0;
  counters.allocations = 0;
  try {
    work();
  } catch (...) {
    counters.counting = false;
    throw;
  }
  const MemoryUse use{.peak_bytes = counters.peak_bytes, .allocations = counters.allocations};
  counters.counting = false;
  return use;
}

}  // namespace RAGTAG_NAMESPACE
