// `Profile`: a scope that says which ops the time goes to.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "ragtag/core/list.hpp"
#include "ragtag/core/os.hpp"
#include "ragtag/core/timed_op.hpp"

namespace RAGTAG_NAMESPACE {

/// The time that all calls of one op took.
struct ProfiledOp {
  std::string name;             ///< such as "Linear"
  std::int64_t calls = 0;       ///< of its forward pass
  double forward_seconds = 0;   ///< of all calls together
  double backward_seconds = 0;  ///< likewise
  std::int64_t flop = 0;        ///< the operations of its matrix products on the CPU, in both passes

  /// Of both passes.
  double seconds() const { return forward_seconds + backward_seconds; }
};

namespace detail {

inline void add_call(ProfiledOp& op, bool backward, double seconds, Int flop) {
  if (backward) {
    op.backward_seconds += seconds;
  } else {
    ++op.calls;
    op.forward_seconds += seconds;
  }
  op.flop += flop;
}

}  // namespace detail

/// A scope that times the ops that this thread calls while it lives, forward and backward, like `torch.profiler`. On a
/// device, it gives the time to launch them. `rt::ModelProfile` also tells a model's members apart.
class Profile : protected detail::OpTimer {
 public:
  /// Starts to time this thread's ops.
  Profile() { ++detail::open_profiles; }
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  virtual ~Profile() { --detail::open_profiles; }

  /// The ops so far, the slowest first.
  std::vector<ProfiledOp> ops() const {
    std::vector<ProfiledOp> sorted(ops_.begin(), ops_.end());
    detail::sort_stably(sorted.data(), ops_.size(),
                        [](const auto& a, const auto& b) { return a.seconds() > b.seconds(); });
    return sorted;
  }

  /// A line for each op, and one for the rest of the time since the scope began.
  std::string table() const {
    const double total = elapsed();
    std::string lines = "op                   calls  forward ms  backward ms   share  GFLOP/s\n";
    char line[160];
    double rest = total;
    for (const ProfiledOp& op : ops()) {
      lines += op.name;
      lines.append(op.name.size() < 18 ? 18 - op.name.size() : 0, ' ');
      std::snprintf(line, sizeof line, " %7lld %11.3f %12.3f %6.1f%%", static_cast<long long>(op.calls),
                    1e3 * op.forward_seconds, 1e3 * op.backward_seconds, 100 * op.seconds() / total);
      lines += line;
      std::snprintf(line, sizeof line, " %8.1f\n", 1e-9 * static_cast<double>(op.flop) / op.seconds());
      lines += op.flop > 0 ? line : "\n";
      rest -= op.seconds();
    }
    std::snprintf(line, sizeof line, "%-26s %11.3f %19.1f%%\n", "outside ops", 1e3 * rest, 100 * rest / total);
    return lines + line;
  }

 protected:
  /// The seconds since the scope began.
  double elapsed() const { return detail::os::steady_seconds() - opened_; }

  /// Leaves the time so far out of the profile.
  void restart_clock() { opened_ = detail::os::steady_seconds(); }

  /// Called as an op begins.
  void start() override {
    ops_.reserve(ops_.size() + 1);  // so that `stop` need not grow it
    flop_before_ = detail::counted_flop;
    started_ = elapsed();
  }

 private:
  void stop(bool backward) noexcept override {
    const double seconds = elapsed() - started_;
    const std::int64_t flop = detail::counted_flop - flop_before_;
    ProfiledOp* op = ops_.begin();
    while (op != ops_.end() && op->name != running.name) ++op;
    if (op == ops_.end()) op = &ops_.emplace_back(ProfiledOp{.name = running.name});
    detail::add_call(*op, backward, seconds, flop);
    stopped(backward, started_, seconds, flop);
  }

  virtual void stopped(bool /*backward*/, double /*start*/, double /*seconds*/, std::int64_t /*flop*/) {}

  detail::List<ProfiledOp> ops_;
  double opened_ = detail::os::steady_seconds();
  double started_ = 0;
  std::int64_t flop_before_ = 0;
  detail::ProfileScope scope_{this};
};

}  // namespace RAGTAG_NAMESPACE
