// Learning rates that change with the number of updates made so far.
#pragma once

#include <charconv>
#include <cmath>
#include <functional>
#include <numbers>

#include "ragtag/core/error.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// How a schedule was made, such as "cosine_decay(0.1, 40, 0)". A checkpoint holds this in place of the function.
struct ScheduleCall {
  std::string text;
};

/// Such as "0.1, 40". Each number reads back exactly.
inline std::string format_numbers(std::initializer_list<double> numbers) {
  std::string list;
  for (const double number : numbers) {
    char digits[32];
    const char* const end = std::to_chars(digits, digits + sizeof digits, number).ptr;
    list.append(list.empty() ? "" : ", ").append(digits, static_cast<std::size_t>(end - digits));
  }
  return list;
}

inline ScheduleCall schedule_call(const std::string& name, const std::string& arguments) {
  return {name + "(" + arguments + ")"};
}

}  // namespace detail

/// A learning rate: a constant, or any function of the step, which counts from 0. It does the work of PyTorch's
/// `lr_scheduler`.
class Schedule {
 public:
  /// A constant rate.
  Schedule(double rate) : constant_(rate) {}

  /// A function of your own from the step to the rate. A checkpoint cannot hold it.
  template <class F>
    requires(std::is_invocable_r_v<double, const F&, std::int64_t> && !std::is_same_v<F, Schedule>)
  Schedule(F rate_at) : Schedule(std::move(rate_at), detail::ScheduleCall{"function(step)"}) {}

  /// For the library's schedules, which a checkpoint holds as their calls.
  Schedule(std::function<double(std::int64_t)> rate_at, detail::ScheduleCall call)
      : function_(std::move(rate_at)), call_(std::move(call.text)) {}

  /// The rate at a step. It throws if that is negative or not finite.
  double operator()(std::int64_t step) const {
    const double rate = function_ ? function_(step) : constant_;
    if (!(rate >= 0) || std::isinf(rate))
      detail::fail("the learning rate must be finite and not negative, but at step ", step, " is ", rate);
    return rate;
  }

  /// Empty for a constant.
  friend const std::string& call_of(const Schedule& schedule) { return schedule.call_; }

  /// The call, or the constant.
  friend std::string description_of(const Schedule& schedule) {
    return schedule.function_ ? schedule.call_ : detail::format_numbers({schedule.constant_});
  }

 private:
  double constant_ = 0;
  std::function<double(std::int64_t)> function_;
  std::string call_;
};

namespace detail {

/// From `from` at 0 to `to` at `end`, along half a cosine, and `to` from there on.
inline double cosine_anneal(double from, double to, double position, double end) {
  return position >= end ? to : to + (from - to) * (1 + std::cos(std::numbers::pi * position / end)) / 2;
}

}  // namespace detail

/// From `peak` down to `last` in `steps` steps, along half a cosine, and `last` from then on. Over those steps it is
/// PyTorch's `CosineAnnealingLR`.
inline Schedule cosine_decay(double peak, std::int64_t steps, double last = 0) {
  check_positive("cosine_decay", "the number of steps", steps);
  const auto end = static_cast<double>(steps);
  const auto rate_at = [=](std::int64_t step) {
    return detail::cosine_anneal(peak, last, static_cast<double>(step), end);
  };
  return {rate_at, detail::schedule_call("cosine_decay", detail::format_numbers({peak, end, last}))};
}

/// `rate`, multiplied by `factor` after every `steps` steps. PyTorch's `StepLR`.
inline Schedule step_decay(double rate, std::int64_t steps, double factor) {
  check_positive("step_decay", "the number of steps", steps);
  const auto rate_at = [=](std::int64_t step) {
    const std::int64_t decays = step / steps;
    return rate * std::pow(factor, static_cast<double>(decays));
  };
  return {rate_at,
          detail::schedule_call("step_decay", detail::format_numbers({rate, static_cast<double>(steps), factor}))};
}

/// Rises linearly to the first rate of `then` in `steps` steps, and then follows `then` from its start.
inline Schedule warmup(std::int64_t steps, Schedule then) {
  check_positive("warmup", "the number of steps", steps);
  const auto call = detail::schedule_call("warmup", std::to_string(steps) + ", " + description_of(then));
  const auto rate_at = [steps, then = std::move(then)](std::int64_t step) {
    return step < steps ? then(0) * static_cast<double>(step + 1) / static_cast<double>(steps) : then(step - steps);
  };
  return {rate_at, call};
}

/// PyTorch's OneCycleLR: from peak / 25 up to `peak` in the first `rising_share` of the steps, then to nearly 0.
inline Schedule one_cycle(double peak, std::int64_t steps, double rising_share = 0.3) {
  check_positive("one_cycle", "the number of steps", steps);
  check_probability("one_cycle", "the rising share", rising_share);
  const double peak_step = rising_share * static_cast<double>(steps) - 1;
  const double end = static_cast<double>(steps) - 1;
  const auto rate_at = [=](std::int64_t step) {
    const auto position = static_cast<double>(step);
    return position <= peak_step ? detail::cosine_anneal(peak / 25, peak, position, peak_step)
                                 : detail::cosine_anneal(peak, peak / 25e4, position - peak_step, end - peak_step);
  };
  return {rate_at,
          detail::schedule_call("one_cycle", detail::format_numbers({peak, static_cast<double>(steps), rising_share}))};
}

}  // namespace RAGTAG_NAMESPACE
