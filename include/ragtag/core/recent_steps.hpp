// How much memory a training loop keeps needing.
#pragma once

#include <algorithm>
#include <array>

#include "ragtag/core/os.hpp"

namespace RAGTAG_NAMESPACE::detail {

class RecentSteps {
 public:
  /// `bytes` are in use as a backward pass begins.
  void add(std::size_t bytes) {
    if (have_ended()) in_use_ = {};
    in_use_[count_++ % in_use_.size()] = bytes;
    last_time_ = os::steady_seconds();
  }

  /// A size that only one step had does not count. The backward pass and the pool's rounding may add half again.
  std::size_t needed_bytes() const {
    std::size_t most = 0;
    std::size_t second = 0;
    for (const std::size_t bytes : in_use_) {
      second = std::max(second, std::min(most, bytes));
      most = std::max(most, bytes);
    }
    return have_ended() ? 0 : second + second / 2;
  }

 private:
  /// A step that takes a minute hardly notices that its memory is new.
  bool have_ended() const { return os::steady_seconds() - last_time_ > 60; }

  std::array<std::size_t, 8> in_use_{};
  std::size_t count_ = 0;
  double last_time_ = 0;
};

}  // namespace RAGTAG_NAMESPACE::detail
