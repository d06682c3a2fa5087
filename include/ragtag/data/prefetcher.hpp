// Loads batches on a background thread, a few ahead of their use.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <thread>

#include "ragtag/data/batches.hpp"

namespace RAGTAG_NAMESPACE {

/// Loads the batches of a plan in order on a background thread, up to two ahead of `next()`, as a data loader's worker
/// does. Batch `i` is loaded with a generator that depends on the seed and `i` alone. In WebAssembly without
/// threads, `next()` loads it.
template <class B>
class Prefetcher {
 public:
  /// Starts loading at the batch `first` of `plan`. `loading` seeds the random draws of the data set's loader.
  Prefetcher(Dataset<B> data, BatchPlan plan, Seed loading = {}, std::size_t first = 0)
      : data_(std::move(data)), plan_(std::move(plan)), seed_(loading), next_to_load_(first) {
    if (detail::os::has_threads) thread_ = std::thread([this] { load_all(); });
  }
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher() {
    change([&] { cancelled_ = true; });
    if (thread_.joinable()) thread_.join();
  }

  /// Waits for the next batch. Empty after the last. It throws what loading this batch threw.
  std::optional<B> next() {
    if (!thread_.joinable()) return next_to_load_ < plan_.size() ? std::optional<B>(load_next()) : std::nullopt;
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !ready_.empty() || ended_; });
    if (ready_.empty() && error_) std::rethrow_exception(error_);
    if (ready_.empty()) return {};
    B batch = std::move(ready_.front());
    ready_.pop_front();
    changed_.notify_all();
    return batch;
  }

 private:
  static constexpr std::size_t ahead = 2;

  void change(const auto& action) {
    const std::scoped_lock lock(mutex_);
    action();
    changed_.notify_all();
  }

  bool wait_for_room() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return ready_.size() < ahead || cancelled_; });
    return !cancelled_;
  }

  B load_next() {
    Rng rng{Seed{detail::subkey(seed_.value, next_to_load_)}};
    return data_.load(plan_[next_to_load_++], rng);
  }

  void load_all() {
    const detail::FlushDenormals flush;
    const detail::OnThisThread leave_the_pool_to_training;
    std::exception_ptr error;
    try {
      while (next_to_load_ < plan_.size() && wait_for_room()) {
        B batch = load_next();
        change([&] { ready_.push_back(std::move(batch)); });
      }
    } catch (...) {
      error = std::current_exception();
    }
    change([&] {
      ended_ = true;
      error_ = error;
    });
  }

  Dataset<B> data_;
  BatchPlan plan_;
  Seed seed_;
  std::size_t next_to_load_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<B> ready_;
  std::exception_ptr error_;
  bool ended_ = false;
  bool cancelled_ = false;
  std::thread thread_;
};

}  // namespace RAGTAG_NAMESPACE
