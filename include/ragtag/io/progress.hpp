// Progress on standard error: a bar on a terminal, and an occasional plain line in a log.
#pragma once

#include <chrono>
#include <cstdio>
#include <string>
#include <utility>

#include "ragtag/core/os.hpp"

namespace RAGTAG_NAMESPACE {

/// Shows the progress of a long job on standard error, with its rate and the time left: as a bar on a terminal, and as
/// a line every 10 seconds in a log.
class Progress {
 public:
  /// Counts `unit`s from `done` up to `total`. With an empty title it shows nothing.
  Progress(std::string title, std::int64_t total, std::string unit, std::int64_t done = 0)
      : title_(std::move(title)), unit_(std::move(unit)), total_(total), first_(done), done_(done) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  /// Takes the bar off the terminal, so that a line can be printed.
  void clear() {
    if (!on_terminal_) return;
    if (shown_at_ > 0) std::fputs("\r\033[K", stderr);
    shown_at_ = 0;
  }

  /// The time since it was constructed.
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  /// Counts so many more units as done, and shows that if it is time to.
  void advance(std::int64_t count = 1) {
    done_ += count;
    const double now = seconds();
    const double interval = on_terminal_ ? 0.1 : 10.0;
    if (title_.empty() || done_ == first_ || now - shown_at_ < interval) return;
    shown_at_ = now;
    const double share = static_cast<double>(done_) / static_cast<double>(detail::larger(total_, done_));
    const double rate = static_cast<double>(done_ - first_) / now;
    constexpr int width = 24;
    const std::string bar(static_cast<std::size_t>(width * share), '#');
    if (on_terminal_) std::fprintf(stderr, "\r%s [%-*s]", title_.c_str(), width, bar.c_str());
    else std::fprintf(stderr, "%s:", title_.c_str());
    std::fprintf(stderr, " %.0f%%, %.0f %s/s, %.0f s left%s", 100 * share, rate, unit_.c_str(),
                 static_cast<double>(total_ - done_) / rate, on_terminal_ ? "\033[K" : "\n");
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::string title_;
  std::string unit_;
  std::int64_t total_;
  std::int64_t first_;
  std::int64_t done_;
  bool on_terminal_ = detail::os::errors_go_to_terminal();
  Clock::time_point start_ = Clock::now();
  double shown_at_ = 0;
};

}  // namespace RAGTAG_NAMESPACE
