// A thread's innermost setting of some kind, such as the tape that records.
#pragma once

#include <type_traits>

#include "ragtag/core/config.hpp"

namespace RAGTAG_NAMESPACE::detail {

enum class ScopeKind : std::uint8_t { recording, training, ranks, summaries, profile, precision, executor, count };

struct ScopeLink {
  void* value;
  ScopeLink* outer;
};

RAGTAG_SHARED inline thread_local ScopeLink* innermost_scopes[static_cast<int>(ScopeKind::count)]{};

/// Makes a value current on this thread for its lifetime. Scopes may end in any order.
template <class T, ScopeKind kind>
class Scoped {
 public:
  explicit Scoped(T* value) : link_{const_cast<std::remove_const_t<T>*>(value), innermost()} { innermost() = &link_; }
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { end(); }

  void end() {
    ScopeLink** link = &innermost();
    while (*link != nullptr && *link != &link_) link = &(*link)->outer;
    if (*link != nullptr) *link = link_.outer;
  }

  static T* current() { return innermost() != nullptr ? static_cast<T*>(innermost()->value) : nullptr; }

  /// Whether this thread is in such a scope, even in one that holds no value.
  static bool is_set() { return innermost() != nullptr; }

  /// From now on this scope holds no value.
  void clear() { link_.value = nullptr; }

 private:
  static ScopeLink*& innermost() { return innermost_scopes[static_cast<int>(kind)]; }

  ScopeLink link_;
};

}  // namespace RAGTAG_NAMESPACE::detail
