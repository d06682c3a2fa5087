// The signals that ask a run to stop.
#pragma once

#include <atomic>

#include "ragtag/core/os.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// While it lives, SIGINT and SIGTERM only set a flag. Another SIGINT ends the process, in case the run is stuck.
class StopSignals {
 public:
  StopSignals() { raised_at() = 0; }

  bool raised() const { return raised_at() != 0; }

 private:
  static void handle(int signal) {
    constexpr std::int64_t echo_milliseconds = 500;  // `timeout` and its like send one signal twice
    const std::int64_t now = 1 + static_cast<std::int64_t>(1000 * os::steady_seconds());
    if (raised_at() == 0) raised_at() = now;
    if (signal != SIGINT || now - raised_at() < echo_milliseconds) return;
    std::signal(SIGINT, SIG_DFL);
    std::raise(SIGINT);
  }

  static std::atomic<std::int64_t>& raised_at() {
    static constinit std::atomic<std::int64_t> milliseconds{0};
    return milliseconds;
  }

  os::SignalHandler<SIGINT, handle> interrupt_;
  os::SignalHandler<SIGTERM, handle> terminate_;
};

}  // namespace RAGTAG_NAMESPACE::detail
