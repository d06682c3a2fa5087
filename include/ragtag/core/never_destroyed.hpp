// Static state that other static objects may use as they are destroyed.
#pragma once

#include "ragtag/core/config.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// It is not on the heap, so a library that is unloaded leaves nothing of it behind.
template <class T>
union NeverDestroyed {
  T value;

  explicit NeverDestroyed(auto... arguments) : value(arguments...) {}
  NeverDestroyed(const NeverDestroyed&) = delete;
  NeverDestroyed& operator=(const NeverDestroyed&) = delete;
  ~NeverDestroyed() {}  // NOLINT(modernize-use-equals-default): a union's would be deleted
};

}  // namespace RAGTAG_NAMESPACE::detail
