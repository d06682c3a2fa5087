// Workers that share the tasks of one job at a time with the thread that brought it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "ragtag/core/denormals.hpp"
#include "ragtag/core/error.hpp"
#include "ragtag/core/function_ref.hpp"
#include "ragtag/core/list.hpp"
#include "ragtag/core/os.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// True while this thread runs a task; parallel loops inside a task run on the spot.
RAGTAG_SHARED inline thread_local bool inside_task = false;

class ThreadPool {
 public:
  explicit ThreadPool(int threads) : threads_(threads) {}

  int threads() const { return threads_.load(std::memory_order_relaxed); }

  void resize(int threads) {
    const std::lock_guard turn(turn_);
    stop_workers();
    threads_ = threads;
  }

  /// Runs task(0) to task(count - 1). Returns false at once if another thread's job has the workers.
  bool try_run(Int count, FunctionRef<Int> task) {
    const std::unique_lock turn(turn_, std::try_to_lock);
    if (!turn) return false;
    if (workers_.size() + 1 < threads()) start_workers();
    task_ = task;
    count_ = count;
    unfinished_.store(count, std::memory_order_relaxed);
    unclaimed_ = count;
    if (sleepers_ > 0) wake_workers();
    work();
    for (int spins = 0; unfinished_.load(std::memory_order_acquire) > 0;) idle(spins);
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
    return true;
  }

 private:
  // Waking a sleeper costs 30 to 100 microseconds, more than most kernels take. So a worker waits awake
  // for the next kernel: some 20 microseconds of pauses, then about a millisecond of yielding its core.
  static constexpr int pausing_spins = 1000;
  static constexpr int waking_spins = 4000;

  static void idle(int& spins) {
    if (spins < waking_spins) ++spins;
    if (spins > pausing_spins) return std::this_thread::yield();
#if defined(__x86_64__)
    asm volatile("pause");
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  /// A claimed task keeps its job alive, so the job's fields are read only after the claim.
  void work() {
    for (Int left = unclaimed_; left > 0; left = unclaimed_) {
      if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
      try {
        task_(count_ - left);
      } catch (...) {
        const std::lock_guard lock(mutex_);
        if (!failure_) failure_ = std::current_exception();
      }
      unfinished_.fetch_sub(1, std::memory_order_release);
    }
  }

  void serve() {
    const FlushDenormals flush;
    inside_task = true;
    const auto called = [this] { return unclaimed_ > 0 || stopping_; };
    while (!stopping_) {
      for (int spins = 0; spins < waking_spins && !called();) idle(spins);
      if (!called()) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        if (!called()) wake_.wait(lock);
        --sleepers_;
      }
      work();
    }
  }

  void wake_workers() {
    if (os::process_id() != owner_) return;  // after fork() the workers are gone, and the caller does every task
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }

  /// The workers run the code of the program or the shared library that starts them, so they end when that does. The
  /// next job of another starts them again.
  RAGTAG_PER_MODULE void start_workers() {
    static bool is_unloading = false;
    struct AtUnload {
      ThreadPool* pool;
      ~AtUnload() {
        is_unloading = true;
        if (!os::ModulePin::is_needed) pool->resize(pool->threads());
      }
    };
    if (is_unloading) return;
    static const AtUnload at_unload{this};
    pin_.hold();
    try {
      while (workers_.size() + 1 < threads()) {
        if (workers_.empty()) owner_ = os::process_id();
        workers_.reserve(threads());  // so that a thread that has started always has a place
        workers_.emplace_back([this] { serve(); });
      }
    } catch (const std::system_error& error) {
      fail("cannot start ", threads(), " threads (", error.what(), "); ask for fewer with rt::set_threads");
    }
  }

  void stop_workers() {
    if (os::process_id() != owner_) return;
    stopping_ = true;
    wake_workers();
    for (auto& worker : workers_) worker.join();
    workers_ = {};
    pin_.let_go();
    stopping_ = false;
  }

  alignas(64) std::atomic<Int> unclaimed_{0};
  FunctionRef<Int> task_;
  Int count_ = 0;
  std::atomic<bool> stopping_{false};
  alignas(64) std::atomic<Int> unfinished_{0};
  alignas(64) std::atomic<int> threads_;
  std::atomic<int> sleepers_{0};
  int owner_ = 0;  // the process that has the workers
  os::ModulePin pin_;
  std::mutex turn_, mutex_;
  std::condition_variable wake_;
  std::exception_ptr failure_;
  List<std::thread> workers_;
};

}  // namespace RAGTAG_NAMESPACE::detail
