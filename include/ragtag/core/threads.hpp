// The thread count, and the parallel loops that CPU kernels are written in.
#pragma once

#include <cstdlib>

#include "ragtag/core/executor.hpp"
#include "ragtag/core/never_destroyed.hpp"
#include "ragtag/core/timed_op.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

inline constexpr int max_threads = 1024;

inline int default_threads() {
  if (const char* setting = std::getenv("RAGTAG_THREADS"); setting != nullptr && *setting != 0) {
    char* end = nullptr;
    const long count = std::strtol(setting, &end, 10);
    if (*end != 0 || count < 1 || count > max_threads) {
      fail("RAGTAG_THREADS must be a number from 1 to ", max_threads, ", but is '", setting, "'");
    }
    return static_cast<int>(count);
  }
  return static_cast<int>(smaller(os::usable_cpus(), max_threads));
}

RAGTAG_SHARED inline ThreadPool& thread_pool() {
  static NeverDestroyed<ThreadPool> pool(default_threads());
  return pool.value;
}

RAGTAG_CORE int threads_here() {
  const Executor* const executor = ExecutorScope::current();
  return executor != nullptr ? executor->threads() : thread_pool().threads();
}

/// Runs task(0) to task(count - 1), in any order and with denormals flushed.
RAGTAG_CORE void parallel_tasks(Int count, FunctionRef<Int> task) {
  const auto run_here = [&] {
    for (Int i = 0; i < count; ++i) task(i);
  };
  if (inside_task) return run_here();
  // The host's pool may run its other work on this thread meanwhile, so only our tasks change the thread's modes.
  if (Executor* const executor = count > 1 ? ExecutorScope::current() : nullptr) return run_on(*executor, count, task);
  const FlushDenormals flush;
  const OnThisThread nested_loops;
  if (count < 2 || thread_pool().threads() < 2 || !thread_pool().try_run(count, task)) run_here();
}

/// Work is counted in elements through a light kernel. Handing a task to another core costs about
/// a microsecond, the time of this many.
inline constexpr Int work_per_task = 16384;

/// How many threads `work` keeps busy.
inline Int threads_for(Int work) {
  if (work < 2 * work_per_task || inside_task) return 1;
  return smaller(threads_here(), work / work_per_task);
}

/// Tasks for work that keeps so many threads busy. With one, they all run here.
RAGTAG_CORE void run_tasks(Int count, Int threads, FunctionRef<Int> task) {
  if (threads > 1) return parallel_tasks(count, task);
  parallel_tasks(1, [&](Int) { parallel_tasks(count, task); });
}

/// Splits [0, count) into one range a thread, and calls body(begin, end) on each.
RAGTAG_CORE void parallel_ranges(Int count, Int work, FunctionRef<Int, Int> body) {
  const Int parts = smaller(count, threads_for(work));
  parallel_tasks(parts, [&](Int part) { body(count * part / parts, count * (part + 1) / parts); });
}

}  // namespace detail

/// The threads that CPU kernels use, the caller included: RAGTAG_THREADS, or else one for each CPU that it may use.
/// Within `rt::UseExecutor`, they are the executor's.
inline int threads() { return detail::threads_here(); }

/// Sets how many threads CPU kernels use, the caller included, from 1 to 1024. It holds for the whole program.
inline void set_threads(int count) {
  if (count < 1 || count > detail::max_threads) {
    detail::fail("set_threads: the count must be from 1 to ", detail::max_threads, ", but is ", count);
  }
  if (count > 1 && !detail::os::has_threads) detail::fail("set_threads: this program was built without -pthread");
  detail::thread_pool().resize(count);
}

}  // namespace RAGTAG_NAMESPACE
