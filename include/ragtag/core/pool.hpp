// Keeps freed buffers for reuse, so that a training step asks the system for no memory.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <mutex>

#include "ragtag/core/host_heap.hpp"
#include "ragtag/core/list.hpp"
#include "ragtag/core/recent_steps.hpp"

#if defined(__SANITIZE_ADDRESS__)
#define RAGTAG_DETAIL_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define RAGTAG_DETAIL_ASAN
#endif
#endif
#ifdef RAGTAG_DETAIL_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace RAGTAG_NAMESPACE::detail {

/// Tells AddressSanitizer that only the first `used` bytes of a buffer may be touched.
inline void guard_buffer([[maybe_unused]] void* data, [[maybe_unused]] std::size_t used,
                         [[maybe_unused]] std::size_t bytes) {
#ifdef RAGTAG_DETAIL_ASAN
  __asan_poison_memory_region(data, bytes);
  __asan_unpoison_memory_region(data, used);
#endif
}

/// What all pools together have lent since counting began, for `rt::measure_memory`.
struct PoolCounters {
  std::atomic<bool> counting{false};
  std::atomic<Int> bytes{0};
  std::atomic<Int> peak_bytes{0};
  std::atomic<Int> allocations{0};

  void count_lent(std::size_t size) {
    if (!counting.load(std::memory_order_relaxed)) return;
    ++allocations;
    const Int now = bytes += static_cast<Int>(size);
    Int peak = peak_bytes;
    while (now > peak && !peak_bytes.compare_exchange_weak(peak, now)) {
    }
  }

  void count_returned(std::size_t size) {
    if (counting.load(std::memory_order_relaxed)) bytes -= static_cast<Int>(size);
  }
};
RAGTAG_SHARED inline PoolCounters pool_counters;

class BufferPool {
 public:
  struct Buffer {
    void* data = nullptr;
    std::size_t bytes = 0;
  };

  /// Of the host's heap. It holds no pointer to code, so it outlives any shared library that has used it. Its buffers
  /// add up to little more than the peak, and the idle ones to no more than `idle_limit()`.
  BufferPool() = default;

  /// Of a device, which keeps all its buffers until memory runs out. `obtain` then returns null.
  BufferPool(void* (*obtain)(std::size_t), void (*give_back)(void*, std::size_t))
      : obtain_(obtain), give_back_(give_back) {}

  /// Stands for a program or a shared library that uses the pool. After the last of them, it keeps no buffer.
  class User {
   public:
    explicit User(BufferPool& pool) : pool_(pool) { ++pool_.users_; }
    User(const User&) = delete;
    User& operator=(const User&) = delete;
    ~User() {
      if (--pool_.users_ == 0) pool_.release_idle();
    }

   private:
    BufferPool& pool_;
  };

  /// A buffer of at least `used` bytes; its data is null if there is none to be had.
  RAGTAG_CORE Buffer take(std::size_t used) {
    const std::lock_guard lock(mutex_);
    if (used > largest) return {};
    const std::size_t wanted = class_of(used);
    // Batches differ in size from step to step, so a buffer up to twice too large will do.
    for (std::size_t size_class = wanted; size_class <= wanted + classes_per_octave; ++size_class) {
      if (!idle_[size_class].empty()) return lend({pop(size_class), bytes_of(size_class)}, used);
    }
    const std::size_t bytes = bytes_of(wanted);
    const std::size_t needed = lent_bytes_ + bytes;
    const std::size_t peak = needed > peak_bytes_ ? needed : peak_bytes_;
    const std::size_t slack = (peak - settled_bytes_) / 4 + settled_bytes_ / 16;
    if (is_on_host()) shrink_to(peak + slack - needed);
    void* data = new_buffer(bytes);
    if (data == nullptr) {
      shrink_to(0);
      data = new_buffer(bytes);
    }
    return data == nullptr ? Buffer{} : lend({data, bytes}, used);
  }

  RAGTAG_CORE void put_back(Buffer buffer) {
    const std::lock_guard lock(mutex_);
    if (is_on_host()) guard_buffer(buffer.data, 0, buffer.bytes);
    idle_[class_of(buffer.bytes)].push_back(buffer.data);
    lent_bytes_ -= buffer.bytes;
    pool_counters.count_returned(buffer.bytes);
    idle_bytes_ += buffer.bytes;
    if (is_on_host() && (idle_bytes_ > kept_anyway_ || users_ == 0)) return_to_system(idle_limit());
  }

  RAGTAG_CORE void release_idle() {
    const std::lock_guard lock(mutex_);
    return_to_system(0);
    peak_bytes_ = settled_bytes_ = lent_bytes_;
    steps_ = {};
  }

  void keep_anyway(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    kept_anyway_ = bytes;
    return_to_system(idle_limit());
  }

  RAGTAG_CORE void note_backward_pass() {
    const std::lock_guard lock(mutex_);
    steps_.add(lent_bytes_);
  }

  std::size_t idle_bytes() {
    const std::lock_guard lock(mutex_);
    return idle_bytes_;
  }

  std::size_t lent_bytes() {
    const std::lock_guard lock(mutex_);
    return lent_bytes_;
  }

  std::size_t peak_bytes() {
    const std::lock_guard lock(mutex_);
    return peak_bytes_;
  }

 private:
  // Sizes run 256, 320, 384, 448, 512, 640, ...: rounding up wastes at most a fifth.
  static constexpr std::size_t classes_per_octave = 4;
  static constexpr std::size_t smallest = 256;
  static constexpr std::size_t largest = SIZE_MAX / 2;

  bool is_on_host() const { return obtain_ == nullptr; }
  void* new_buffer(std::size_t bytes) const { return is_on_host() ? HostHeap::obtain(bytes) : obtain_(bytes); }

  /// While a large batch is under way, its layers reuse as much as is lent. Once it is over, that goes too, unless a
  /// training loop keeps coming back for it.
  std::size_t idle_limit() const {
    if (users_ == 0) return 0;
    const std::size_t for_steps = steps_.needed_bytes();
    return std::max({kept_anyway_, lent_bytes_ - std::min(lent_bytes_, settled_bytes_),
                     for_steps - std::min(for_steps, lent_bytes_)});
  }

  static std::size_t bytes_of(std::size_t size_class) {
    const std::size_t step = (smallest / classes_per_octave) << (size_class / classes_per_octave);
    return step * (classes_per_octave + size_class % classes_per_octave);
  }

  static std::size_t class_of(std::size_t bytes) {
    if (bytes <= smallest) return 0;
    auto size_class = classes_per_octave * static_cast<std::size_t>(std::countr_zero(std::bit_floor(bytes / smallest)));
    while (bytes_of(size_class) < bytes) ++size_class;
    return size_class;
  }

  Buffer lend(Buffer buffer, std::size_t used) {
    if (is_on_host()) guard_buffer(buffer.data, used, buffer.bytes);
    lent_bytes_ += buffer.bytes;
    pool_counters.count_lent(buffer.bytes);
    if (lent_bytes_ > peak_bytes_) peak_bytes_ = lent_bytes_;
    return buffer;
  }

  void* pop(std::size_t size_class) {
    void* data = idle_[size_class].back();
    idle_[size_class].pop_back();
    idle_bytes_ -= bytes_of(size_class);
    return data;
  }

  void drop_idle(std::size_t size_class, bool to_system) {
    if (is_on_host()) HostHeap::give_back(pop(size_class), bytes_of(size_class), to_system);
    else give_back_(pop(size_class), bytes_of(size_class));
  }

  /// To make room for another size. Small buffers go first: a larger one can stand in for them.
  void shrink_to(std::size_t bytes) {
    for (std::size_t size_class = 0; idle_bytes_ > bytes; ++size_class) {
      while (idle_bytes_ > bytes && !idle_[size_class].empty()) drop_idle(size_class, false);
    }
  }

  /// Large buffers go first: they are the least likely to be wanted again.
  void return_to_system(std::size_t bytes_to_keep) {
    if (bytes_to_keep > 0 && idle_bytes_ <= bytes_to_keep) return;
    for (std::size_t size_class = idle_.size(); size_class-- > 0;) {
      while (idle_bytes_ > bytes_to_keep && !idle_[size_class].empty()) drop_idle(size_class, true);
      if (bytes_to_keep == 0) idle_[size_class] = {};
    }
  }

  void* (*obtain_)(std::size_t) = nullptr;
  void (*give_back_)(void*, std::size_t) = nullptr;
  std::atomic<int> users_{0};
  std::size_t kept_anyway_ = std::size_t{256} << 20U;
  RecentSteps steps_;
  std::mutex mutex_;
  std::array<List<void*>, 64 * classes_per_octave> idle_;
  std::size_t lent_bytes_ = 0, idle_bytes_ = 0, peak_bytes_ = 0;
  std::size_t settled_bytes_ = 0;  // lent at the last release, such as weights, which need little slack
};

}  // namespace RAGTAG_NAMESPACE::detail
