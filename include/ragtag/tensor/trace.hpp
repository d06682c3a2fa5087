// What a tensor knows of the tape.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>

#include "ragtag/core/error.hpp"
#include "ragtag/core/list.hpp"
#include "ragtag/core/scoped.hpp"
#include "ragtag/core/type_name.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The part of a tape that its tensors keep, to tell whether it has ended.
struct TapeLife {
  std::atomic<bool> alive{true};
  std::thread::id thread = std::this_thread::get_id();
};

/// Identifies a parameter or a watched tensor: what a gradient is kept under.
using LeafId = std::uint64_t;

RAGTAG_SHARED inline std::atomic<LeafId> leaves_made{0};

struct RecordingBase {
  std::shared_ptr<TapeLife> life = std::make_shared<TapeLife>();
  /// Parameters that a thread without any scope has used meanwhile. Their gradients may lack that use.
  List<LeafId> missed{};
  RecordingBase* next_open = nullptr;
  bool has_met_other_tape = false;  // it took a tensor of an outer tape as a constant
};

using RecordingScope = Scoped<RecordingBase, ScopeKind::recording>;

/// The tapes that are recording, on all threads.
class OpenTapes {
 public:
  RAGTAG_CORE void add(RecordingBase& tape) {
    const std::lock_guard lock(mutex_);
    tape.next_open = first_.exchange(&tape);
  }

  RAGTAG_CORE void remove(RecordingBase& tape) {
    const std::lock_guard lock(mutex_);
    if (first_ == &tape) first_ = tape.next_open;
    for (RecordingBase* open = first_; open != nullptr; open = open->next_open) {
      if (open->next_open == &tape) open->next_open = tape.next_open;
    }
  }

  RAGTAG_CORE void note_unrecorded_use(LeafId parameter) {
    if (first_.load(std::memory_order_relaxed) == nullptr) return;
    const std::lock_guard lock(mutex_);
    for (RecordingBase* open = first_; open != nullptr; open = open->next_open) {
      if (!open->missed.contains(parameter)) open->missed.push_back(parameter);
    }
  }

 private:
  std::mutex mutex_;
  std::atomic<RecordingBase*> first_{nullptr};
};

RAGTAG_SHARED inline OpenTapes open_tapes;

/// The tape on which this thread's use of a trainable parameter is recorded, if there is one.
inline RecordingBase* tape_for_parameter(LeafId parameter) {
  if (!RecordingScope::is_set()) open_tapes.note_unrecorded_use(parameter);
  return RecordingScope::current();
}

class Trace {
 public:
  Trace() = default;

  static Trace of_parameter(bool trainable) {
    Trace trace;
    trace.leaf_ = ++leaves_made;
    trace.role_ = trainable ? Role::parameter : Role::frozen;
    return trace;
  }

  /// For a stand-in of a buffer, whose requests for change must reach the buffer itself.
  static Trace of_buffer(const Trace& original) {
    Trace trace;
    trace.leaf_ = original.leaf_;
    trace.role_ = Role::frozen;
    return trace;
  }

  static Trace of_watched(const RecordingBase& tape) {
    Trace trace;
    trace.leaf_ = ++leaves_made;
    trace.life_ = tape.life;
    return trace;
  }

  static Trace of_result(const RecordingBase& tape, Int slot) {
    Trace trace;
    trace.slot_ = slot;
    trace.life_ = tape.life;
    return trace;
  }

  /// A copy of a parameter is its value as read now: tied to it on the current tape, and on no later one.
  RAGTAG_CORE Trace(const Trace& other) : life_(other.life_), slot_(other.slot_), leaf_(other.leaf_) {
    if (!other.is_parameter()) return;
    const RecordingBase* tape = other.role_ == Role::parameter ? tape_for_parameter(leaf_) : nullptr;
    if (tape != nullptr) life_ = tape->life;
    else leaf_ = 0;
  }
  Trace& operator=(const Trace& other) { return this == &other ? *this : *this = Trace(other); }
  Trace(Trace&&) noexcept = default;
  Trace& operator=(Trace&&) noexcept = default;
  RAGTAG_NOINLINE ~Trace() = default;

  LeafId leaf() const { return leaf_; }
  Int slot() const { return slot_; }
  bool is_parameter() const { return role_ != Role::value; }
  void set_trainable(bool trainable) { role_ = trainable ? Role::parameter : Role::frozen; }
  bool on_live_tape() const { return life_ && life_->alive; }

  /// The tape that records what is done with this tensor, if there is one.
  RAGTAG_CORE RecordingBase* tape() const {
    if (role_ == Role::parameter) return tape_for_parameter(leaf_);
    if (!on_live_tape()) return nullptr;
    RecordingBase* current = RecordingScope::current();
    if (current != nullptr && current->life == life_) return current;
    if (life_->thread != std::this_thread::get_id()) {
      fail("a tensor is used on one thread while its tape lives on another; pass rt::detach(x), or end the tape first");
    }
    if (current != nullptr) current->has_met_other_tape = true;
    return nullptr;
  }

 private:
  enum class Role : std::uint8_t { value, parameter, frozen };

  std::shared_ptr<TapeLife> life_;
  Int slot_ = -1;
  LeafId leaf_ = 0;
  Role role_ = Role::value;
};

}  // namespace RAGTAG_NAMESPACE::detail
