// The thread count, and the parallel loops that CPU kernels are written in.
#pragma once

#include <sched.h>

#include <cstdio>
#include <cstdlib>

#include "ragtag/core/thread_pool.hpp"
#include "ragtag/core/timed_op.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

inline constexpr int max_threads = 1024;

/// The CPUs' worth of time that a container's quota grants, as in `docker run --cpus`.
inline int cpu_quota(const char* path = "/sys/fs/cgroup/cpu.max") {
  char line[64] = {};
  if (std::FILE* file = std::fopen(path, "re")) {
    if (std::fgets(line, sizeof line, file) == nullptr) line[0] = 0;
    std::fclose(file);
  }
  char* rest = nullptr;
  const Int quota = std::strtol(line, &rest, 10);
  const Int period = std::strtol(rest, nullptr, 10);
  return static_cast<int>(quota > 0 && period > 0 ? smaller(ceil_div(quota, period), max_threads) : max_threads);
}

inline int default_threads() {
  if (const char* setting = std::getenv("RAGTAG_THREADS"); setting != nullptr && *setting != 0) {
    char* end = nullptr;
    const long count = std::strtol(setting, &end, 10);
    if (*end != 0 || count < 1 || count > max_threads) {
      fail("RAGTAG_THREADS must be a number from 1 to ", max_threads, ", but is '", setting, "'");
    }
    return static_cast<int>(count);
  }
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    return static_cast<int>(smaller(CPU_COUNT(&allowed), cpu_quota()));
#endif
  return static_cast<int>(larger(1, std::thread::hardware_concurrency()));
}

/// The pool outlives every static object; at exit it only lets its workers go.
RAGTAG_SHARED inline ThreadPool& thread_pool() {
  struct Owner {
    ThreadPool* pool = new ThreadPool(default_threads());
    ~Owner() { pool->resize(1); }
  };
  static ThreadPool* const pool = [] {
    static const Owner owner;
    return owner.pool;
  }();
  return *pool;
}

/// While it lives, parallel loops run on the thread that meets them.
class OnThisThread {
 public:
  OnThisThread() = default;
  OnThisThread(const OnThisThread&) = delete;
  OnThisThread& operator=(const OnThisThread&) = delete;
  ~OnThisThread() { inside_task = before_; }

 private:
  bool before_ = std::exchange(inside_task, true);
};

/// Runs task(0) to task(count - 1), in any order and with denormals flushed.
RAGTAG_CORE void parallel_tasks(Int count, FunctionRef<Int> task) {
  const auto run_here = [&] {
    for (Int i = 0; i < count; ++i) task(i);
  };
  if (inside_task) return run_here();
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
  return smaller(thread_pool().threads(), work / work_per_task);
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
inline int threads() { return detail::thread_pool().threads(); }

/// Sets how many threads CPU kernels use, the caller included, from 1 to 1024. It holds for the whole program.
inline void set_threads(int count) {
  if (count < 1 || count > detail::max_threads) {
    detail::fail("set_threads: the count must be from 1 to ", detail::max_threads, ", but is ", count);
  }
  detail::thread_pool().resize(count);
}

}  // namespace RAGTAG_NAMESPACE
