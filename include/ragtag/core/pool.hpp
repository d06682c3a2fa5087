// Keeps freed buffers for reuse, so that a training step asks the system for no memory.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <mutex>

#include "ragtag/core/list.hpp"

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

  /// Either way, idle buffers are given back when memory runs out.
  enum class Keeps : std::uint8_t { about_the_peak, everything };

  /// `obtain` returns null when no memory is left. Only memory from the host's heap can be `guarded`.
  BufferPool(void* (*obtain)(std::size_t), void (*give_back)(void*, std::size_t), Keeps keeps, bool guarded = false)
      : obtain_(obtain), give_back_(give_back), keeps_(keeps), guarded_(guarded) {}

  /// A buffer of at least `used` bytes; its data is null if there is none to be had.
  RAGTAG_CORE Buffer take(std::size_t used) {
    const std::lock_guard lock(mutex_);
    const std::size_t wanted = class_of(used);
    // Batches differ in size from step to step, so a buffer up to twice too large will do.
    for (std::size_t size_class = wanted; size_class <= wanted + classes_per_octave; ++size_class) {
      if (!idle_[size_class].empty()) return lend({pop(size_class), bytes_of(size_class)}, used);
    }
    const std::size_t bytes = bytes_of(wanted);
    const std::size_t needed = lent_bytes_ + bytes;
    const std::size_t peak = needed > peak_bytes_ ? needed : peak_bytes_;
    const std::size_t slack = (peak - settled_bytes_) / 4 + settled_bytes_ / 16;
    if (keeps_ == Keeps::about_the_peak) shrink_to(peak + slack - needed);
    void* data = obtain_(bytes);
    if (data == nullptr) {
      shrink_to(0);
      data = obtain_(bytes);
    }
    return data == nullptr ? Buffer{} : lend({data, bytes}, used);
  }

  RAGTAG_CORE void put_back(Buffer buffer) {
    const std::lock_guard lock(mutex_);
    if (guarded_) guard_buffer(buffer.data, 0, buffer.bytes);
    idle_[class_of(buffer.bytes)].push_back(buffer.data);
    lent_bytes_ -= buffer.bytes;
    pool_counters.count_returned(buffer.bytes);
    idle_bytes_ += buffer.bytes;
  }

  void release_idle() {
    const std::lock_guard lock(mutex_);
    shrink_to(0);
    peak_bytes_ = settled_bytes_ = lent_bytes_;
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
    if (guarded_) guard_buffer(buffer.data, used, buffer.bytes);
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

  /// Small buffers go first: a larger one can stand in for them.
  void shrink_to(std::size_t bytes) {
    for (std::size_t size_class = 0; idle_bytes_ > bytes; ++size_class) {
      while (idle_bytes_ > bytes && !idle_[size_class].empty()) give_back_(pop(size_class), bytes_of(size_class));
    }
  }

  void* (*obtain_)(std::size_t);
  void (*give_back_)(void*, std::size_t);
  Keeps keeps_;
  bool guarded_;
  std::mutex mutex_;
  std::array<List<void*>, 64 * classes_per_octave> idle_;
  std::size_t lent_bytes_ = 0, idle_bytes_ = 0, peak_bytes_ = 0;
  std::size_t settled_bytes_ = 0;  // lent at the last release, such as weights, which need little slack
};

}  // namespace RAGTAG_NAMESPACE::detail
