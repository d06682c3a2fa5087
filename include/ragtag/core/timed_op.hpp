// How ops, products and layers report to an `rt::Profile`. Without one, that costs a load and a branch.
#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <string_view>

#include "ragtag/core/scoped.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// What the tape keeps of an op, so that a profile knows whose backward pass runs.
struct OpCall {
  const char* name = nullptr;  // lasts as long as the program; null for no op
  Int number = 0;              // of the forward call, if a profile has numbered it
};

/// A module and its first member have the same address, so it takes the type too to tell them apart.
struct ModuleId {
  const void* address = nullptr;
  const void* type = nullptr;
};

struct OpTimer {
  OpCall running;  // the outermost op; those inside count towards it

  virtual void start() = 0;
  virtual void stop(bool backward) noexcept = 0;

  /// The running op takes this parameter or buffer.
  virtual void note_leaf(std::uint64_t) {}

  /// A module's call begins. If this returns true, `leave` must follow.
  virtual bool enter(ModuleId) { return false; }
  virtual void leave() noexcept {}

 protected:
  ~OpTimer() = default;
};

using ProfileScope = Scoped<OpTimer, ScopeKind::profile>;

/// Products run on any thread, so these two are the whole program's.
RAGTAG_SHARED inline std::atomic<int> open_profiles{0};
RAGTAG_SHARED inline std::atomic<Int> counted_flop{0};

inline bool any_profile_is_open() { return open_profiles.load(std::memory_order_relaxed) > 0; }

inline void count_multiply_adds(Int count) {
  if (any_profile_is_open()) counted_flop.fetch_add(2 * count, std::memory_order_relaxed);
}

/// Times an op for its lifetime.
class TimedOp {
 public:
  /// The forward pass. The name must be a literal, or come from `lasting_name`.
  RAGTAG_CORE explicit TimedOp(const char* name) { start({.name = name}); }

  /// The backward pass of an earlier call.
  RAGTAG_CORE explicit TimedOp(const OpCall& forward) : backward_(true) { start(forward); }

  TimedOp(const TimedOp&) = delete;
  TimedOp& operator=(const TimedOp&) = delete;
  RAGTAG_CORE ~TimedOp() {
    if (timer_ == nullptr) return;
    timer_->stop(backward_);
    timer_->running = {};
  }

  static OpCall running() {
    const OpTimer* const timer = ProfileScope::current();
    return timer != nullptr ? timer->running : OpCall{};
  }

  static void note_leaf(std::uint64_t leaf) {
    if (!any_profile_is_open()) return;
    OpTimer* const timer = ProfileScope::current();
    if (timer != nullptr && timer->running.name != nullptr) timer->note_leaf(leaf);
  }

 private:
  void start(const OpCall& call) {
    OpTimer* const timer = ProfileScope::current();
    if (timer == nullptr || timer->running.name != nullptr || call.name == nullptr) return;
    timer->start();
    timer->running.name = call.name;
    if (backward_) timer->running.number = call.number;
    timer_ = timer;
  }

  OpTimer* timer_ = nullptr;
  bool backward_ = false;
};

/// Tells this thread's profile, if there is one, of a module's call for its lifetime.
class TimedModule {
 public:
  RAGTAG_CORE explicit TimedModule(ModuleId id) {
    if (!any_profile_is_open() || id.address == nullptr) return;
    OpTimer* const timer = ProfileScope::current();
    if (timer != nullptr && timer->running.name == nullptr && timer->enter(id)) timer_ = timer;
  }
  TimedModule(const TimedModule&) = delete;
  TimedModule& operator=(const TimedModule&) = delete;
  RAGTAG_CORE ~TimedModule() {
    if (timer_ != nullptr) timer_->leave();
  }

 private:
  OpTimer* timer_ = nullptr;
};

struct LastingName {
  std::string text;
  const LastingName* next;
};
RAGTAG_SHARED inline std::mutex lasting_names_mutex;
RAGTAG_SHARED inline const LastingName* lasting_names = nullptr;

/// A copy of a user's name for an op, or null if no profile is open. A tape may outlive both the user's text and the
/// profile, so each name is kept until the program ends.
RAGTAG_CORE const char* lasting_name(std::string_view name) {
  if (!any_profile_is_open()) return nullptr;
  const std::lock_guard lock(lasting_names_mutex);
  for (const LastingName* known = lasting_names; known != nullptr; known = known->next) {
    if (known->text == name) return known->text.c_str();
  }
  lasting_names = new LastingName{.text = std::string(name), .next = lasting_names};
  return lasting_names->text.c_str();
}

}  // namespace RAGTAG_NAMESPACE::detail
