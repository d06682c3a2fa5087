// A counted handle on pooled bytes, on the host or a device.
#pragma once

#include <atomic>
#include <cstring>
#include <memory>
#include <utility>

#include "ragtag/core/error.hpp"
#include "ragtag/core/pool.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// A matrix in another form, which stands for its plain bytes until someone asks for them.
struct CompactForm {
  Int rows, columns;
  std::size_t row_bytes;
  bool is_of_filters = false;  // of a convolution; no other op can multiply by them
  bool is_in_blocks = false;   // rounded, with a scale for each block of a row
  std::once_flag restored{};

  CompactForm(Int count, Int length, std::size_t value_bytes)
      : rows(count), columns(length), row_bytes(static_cast<std::size_t>(length) * value_bytes) {}
  virtual ~CompactForm() = default;
  virtual void restore_row(Int row, void* out) const = 0;
  /// The bits that a value takes.
  virtual int bits() const = 0;
};

/// Stands for memory that is not the pool's. A subclass may own it, and is destroyed with the last handle.
struct ExternalMemory {
  void* data;
  bool writable;  ///< if not, it counts as shared, and so is copied before any write

  ExternalMemory(void* bytes, bool may_write) : data(bytes), writable(may_write) {}
  virtual ~ExternalMemory() = default;
};

class Storage {
 public:
  /// Something costly that was worked out from the bytes, such as packed weights. A write discards it.
  struct Derived;
  /// What tells one such thing from another.
  struct Layout {
    enum class Kind : std::uint8_t {
      panels,
      transposed_panels,
      rounded_rows,
      some_rows,
      some_columns,
      filters,
      winograd_filters
    };

    Kind kind;
    Int rows, columns;
    Int panel = 0;
    bool is_rounded = false;    // to bfloat16
    std::uint64_t variant = 0;  // a hash of whatever else it depends on

    bool operator==(const Layout&) const = default;
  };

  Storage() = default;
  Storage(BufferPool& pool, BufferPool::Buffer buffer) : block_(new Block{&pool, buffer}) {}
  Storage(BufferPool& pool, std::unique_ptr<CompactForm> form) : block_(new Block{&pool, {}, form.release()}) {}
  Storage(BufferPool& pool, std::unique_ptr<ExternalMemory> memory) : block_(new Block{&pool, {memory->data, 0}}) {
    block_->is_read_only = !memory->writable;
    block_->external = memory.release();
  }
  RAGTAG_CORE Storage(const Storage& other) : block_(other.block_) {
    if (block_ != nullptr) block_->owners.fetch_add(1, std::memory_order_relaxed);
  }
  Storage(Storage&& other) noexcept : block_(std::exchange(other.block_, nullptr)) {}
  Storage& operator=(Storage other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  RAGTAG_CORE ~Storage() {
    if (block_ != nullptr) release(block_);
  }

  explicit operator bool() const { return block_ != nullptr; }
  /// Whether the bytes may be changed in place.
  bool unique() const { return block_->owners.load(std::memory_order_acquire) == 1 && !block_->is_read_only; }
  bool is_read_only() const { return block_->is_read_only; }

  /// The bytes, or null if there are none.
  RAGTAG_CORE const void* read() const {
    if (block_ == nullptr) return nullptr;
    if (block_->form != nullptr) restore(*block_);
    return block_->buffer.data;
  }
  RAGTAG_CORE void* write() {
    if (block_ == nullptr) return nullptr;
    discard_derived(*block_);
    return block_->buffer.data;
  }

  /// These bytes are a parameter's as `rt::make` drew them, until the next write.
  void mark_as_initial() { block_->is_initial = true; }
  bool is_initial() const { return block_->is_initial; }

  /// A user has a span of these bytes, which are on the host, and may write through it at any time. So from now on
  /// nothing that is derived from them is kept, and a snapshot is a copy.
  void lend(std::size_t bytes) { block_->lent_bytes = bytes; }
  void end_loan() { block_->lent_bytes = 0; }
  RAGTAG_CORE Storage snapshot() const {
    if (block_ == nullptr || block_->lent_bytes == 0) return *this;
    const std::size_t bytes = block_->lent_bytes;
    Storage copy(*block_->pool, block_->pool->take(bytes));
    if (copy.block_->buffer.data == nullptr) fail("out of memory: cannot copy a tensor of ", bytes, " bytes");
    std::memcpy(copy.block_->buffer.data, block_->buffer.data, bytes);
    return copy;
  }

  /// Null for plain bytes, as after any write.
  const CompactForm* compact_form() const { return block_->form; }

  /// Null if none is kept. It lasts until the next write.
  const Storage* derived(const Layout& layout) const;

  /// Threads that share a model may race to keep the same thing: the first one wins.
  void keep_derived(const Layout& layout, const Storage& bytes) const;

 private:
  struct Block {
    BufferPool* pool;
    BufferPool::Buffer buffer;
    CompactForm* form = nullptr;
    std::atomic<Int> owners{1};
    std::atomic<Derived*> derived{nullptr};  // the newest of a list
    std::size_t lent_bytes = 0;
    ExternalMemory* external = nullptr;
    bool is_initial = false;
    bool is_read_only = false;
  };

  static void restore(Block& block);
  static void discard_derived(Block& block);
  static void release(Block* block);

  Block* block_ = nullptr;
};

struct Storage::Derived {
  Storage bytes;
  Layout layout;
  Derived* older;
};

RAGTAG_CORE const Storage* Storage::derived(const Layout& layout) const {
  for (const Derived* kept = block_->derived.load(std::memory_order_acquire); kept != nullptr; kept = kept->older) {
    if (kept->layout == layout) return &kept->bytes;
  }
  return nullptr;
}

RAGTAG_CORE void Storage::keep_derived(const Layout& layout, const Storage& bytes) const {
  if (block_->lent_bytes > 0 || block_->is_read_only) return;  // their owner may change them
  std::unique_ptr<Derived> fresh(new Derived{.bytes = bytes, .layout = layout, .older = block_->derived.load()});
  do {
    if (derived(layout) != nullptr) return;
  } while (!block_->derived.compare_exchange_weak(fresh->older, fresh.get()));
  (void)fresh.release();  // NOLINT(bugprone-unused-return-value): the list has it now
}

RAGTAG_CORE void Storage::restore(Block& block) {
  CompactForm& form = *block.form;
  std::call_once(form.restored, [&] {
    block.buffer = block.pool->take(static_cast<std::size_t>(form.rows) * form.row_bytes);
    if (block.buffer.data == nullptr) fail("out of memory: cannot restore a compact model's weights");
    for (Int row = 0; row < form.rows; ++row)
      form.restore_row(row, static_cast<char*>(block.buffer.data) + static_cast<std::size_t>(row) * form.row_bytes);
  });
}

RAGTAG_CORE void Storage::discard_derived(Block& block) {
  if (block.is_initial) block.is_initial = false;  // tasks may ask for one new buffer at once, and only read this
  if (block.form != nullptr) {
    restore(block);
    delete std::exchange(block.form, nullptr);
  }
  if (block.derived.load(std::memory_order_relaxed) == nullptr) return;
  for (const Derived* kept = block.derived.exchange(nullptr); kept != nullptr;) delete std::exchange(kept, kept->older);
}

RAGTAG_CORE void Storage::release(Block* block) {
  if (block->owners.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  delete std::exchange(block->form, nullptr);
  discard_derived(*block);
  if (block->buffer.bytes > 0) block->pool->put_back(block->buffer);
  delete block->external;
  delete block;
}

}  // namespace RAGTAG_NAMESPACE::detail
