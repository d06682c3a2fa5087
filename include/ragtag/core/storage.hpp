// A counted handle on pooled bytes, on the host or a device.
#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include "ragtag/core/pool.hpp"

namespace ragtag::detail {

class Storage {
 public:
  /// Something costly that was worked out from the bytes, such as packed weights. A write discards it.
  struct Derived;
  static constexpr int derived_slots = 2;

  Storage() = default;
  Storage(BufferPool& pool, BufferPool::Buffer buffer) : block_(new Block{&pool, buffer}) {}
  Storage(const Storage& other) : block_(other.block_) {
    if (block_ != nullptr) block_->owners.fetch_add(1, std::memory_order_relaxed);
  }
  Storage(Storage&& other) noexcept : block_(std::exchange(other.block_, nullptr)) {}
  Storage& operator=(Storage other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  ~Storage() {
    if (block_ != nullptr) release(block_);
  }

  explicit operator bool() const { return block_ != nullptr; }
  bool unique() const { return block_->owners.load(std::memory_order_acquire) == 1; }
  const void* read() const { return block_->buffer.data; }
  void* write() {
    discard_derived(*block_);
    return block_->buffer.data;
  }

  const Derived* derived(int slot) const { return block_->derived[slot].load(std::memory_order_acquire); }

  /// Threads that share a model may race to fill a slot: the first one wins.
  void keep_derived(int slot, const Derived& value) const;

 private:
  struct Block {
    BufferPool* pool;
    BufferPool::Buffer buffer;
    std::atomic<Int> owners{1};
    std::atomic<Derived*> derived[derived_slots]{};
  };

  static void discard_derived(Block& block);
  static void release(Block* block);

  Block* block_ = nullptr;
};

struct Storage::Derived {
  Storage bytes;
  std::array<Int, 3> recipe;  // what its maker needs to tell that this is the form it wants
};

inline void Storage::keep_derived(int slot, const Derived& value) const {
  auto* fresh = new Derived(value);
  Derived* vacant = nullptr;
  if (!block_->derived[slot].compare_exchange_strong(vacant, fresh)) delete fresh;
}

[[gnu::noinline]] inline void Storage::discard_derived(Block& block) {
  for (auto& slot : block.derived) {
    if (slot.load(std::memory_order_relaxed) != nullptr) delete slot.exchange(nullptr);
  }
}

[[gnu::noinline]] inline void Storage::release(Block* block) {
  if (block->owners.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  discard_derived(*block);
  block->pool->put_back(block->buffer);
  delete block;
}

}  // namespace ragtag::detail
