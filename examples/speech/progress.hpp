// Progress on standard error: a bar on a terminal, and an occasional plain line in a log.
#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string>
#include <utility>

namespace speech {

class Progress {
 public:
  Progress(std::string title, std::size_t total) : title_(std::move(title)), total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void clear() {
    if (on_terminal_ && std::exchange(shown_at_, -1) >= 0) std::fputs("\r\033[K", stderr);
  }

  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  void advance(std::size_t count = 1) {
    done_ += count;
    const double now = seconds();
    if (now - shown_at_ < (on_terminal_ ? 0.1 : 10.0)) return;
    shown_at_ = now;
    constexpr std::size_t width = 30;
    const std::string bar(width * done_ / total_, '#');
    std::fprintf(stderr, "%s%s [%-*s] %zu/%zu, %.0f s left%s", on_terminal_ ? "\r" : "", title_.c_str(), int{width},
                 bar.c_str(), done_, total_, now * static_cast<double>(total_ - done_) / static_cast<double>(done_),
                 on_terminal_ ? "\033[K" : "\n");
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::string title_;
  std::size_t total_, done_ = 0;
  bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  Clock::time_point start_ = Clock::now();
  double shown_at_ = -1;
};

}  // namespace speech
