// A host program's own thread pool, in place of the library's.
#pragma once

#include <atomic>
#include <exception>

#include "ragtag/core/scoped.hpp"
#include "ragtag/core/thread_pool.hpp"

namespace RAGTAG_NAMESPACE {

/// A thread pool that CPU kernels can run on, such as TBB's, Qt's or a game engine's. See `rt::UseExecutor`.
class Executor {
 public:
  /// Is called with a task's number. It can be copied, never throws, and never waits for another task.
  using Task = detail::FunctionRef<std::int64_t>;

  virtual ~Executor() = default;
  /// How many tasks are worth running at once.
  virtual int threads() const = 0;
  /// Calls `task(0)` to `task(count - 1)`, on any threads and in any order, and returns when all are done.
  virtual void run(std::int64_t count, Task task) = 0;
};

namespace detail {

using ExecutorScope = Scoped<Executor, ScopeKind::executor>;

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

/// The host's threads are left as they were found, and the first exception goes to the caller.
inline void run_on(Executor& executor, Int count, FunctionRef<Int> task) {
  std::atomic<bool> has_failed{false};
  std::exception_ptr failure;
  executor.run(count, [&](Int i) {
    const FlushDenormals flush;
    const OnThisThread nested_loops;
    try {
      task(i);
    } catch (...) {
      if (!has_failed.exchange(true)) failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace detail

/// While it lives, the CPU kernels that this thread calls run on `executor`, and the library starts no workers for
/// them.
class UseExecutor {
 public:
  /// The executor must outlive this.
  explicit UseExecutor(Executor& executor) : scope_(&executor) {
    check_positive("UseExecutor", "the executor's threads", executor.threads());
  }

 private:
  detail::ExecutorScope scope_;
};

}  // namespace RAGTAG_NAMESPACE
