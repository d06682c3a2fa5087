// Makes a schedule again from the description that a checkpoint holds.
#pragma once

#include <optional>

#include "ragtag/core/list.hpp"
#include "ragtag/core/parse_number.hpp"
#include "ragtag/optim/schedule.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The inverse of `format_numbers`. Empty if the text is anything else.
inline List<double> parse_numbers(std::string_view list) {
  List<double> numbers;
  for (;;) {
    const std::string_view digits = list.substr(0, list.find(", "));
    const char* const first = digits.data();
    const char* const end = first + digits.size();
    double number = 0;
    const auto parsed = parse_number(first, end, number);
    if (parsed.ec != std::errc{} || parsed.ptr != end) return {};
    numbers.push_back(number);
    if (digits.size() == list.size()) return numbers;
    list.remove_prefix(digits.size() + 2);
  }
}

/// The inverse of `description_of`. There is none if a function of the user's is part of the schedule.
inline std::optional<Schedule> schedule_described_by(std::string_view description) {
  constexpr std::size_t longest = 1000;  // this bounds the recursion
  if (const List<double> constant = parse_numbers(description); constant.size() == 1) return constant[0];
  const std::size_t bracket = description.find('(');
  if (bracket == std::string_view::npos || !description.ends_with(')') || description.size() > longest) return {};
  const std::string_view name = description.substr(0, bracket);
  const std::string_view arguments = description.substr(bracket + 1, description.size() - bracket - 2);
  const auto is_count = [](double steps) { return steps >= 1 && steps < 0x1p63; };

  if (const std::size_t comma = arguments.find(", "); name == "warmup" && comma != std::string_view::npos) {
    const List<double> steps = parse_numbers(arguments.substr(0, comma));
    const std::optional<Schedule> then = schedule_described_by(arguments.substr(comma + 2));
    if (steps.empty() || !is_count(steps[0]) || !then) return {};
    return warmup(static_cast<Int>(steps[0]), *then);
  }
  const List<double> numbers = parse_numbers(arguments);
  if (numbers.size() != 3 || !is_count(numbers[1])) return {};
  const auto steps = static_cast<Int>(numbers[1]);
  if (name == "cosine_decay") return cosine_decay(numbers[0], steps, numbers[2]);
  if (name == "step_decay") return step_decay(numbers[0], steps, numbers[2]);
  if (name == "one_cycle") return one_cycle(numbers[0], steps, numbers[2]);
  return {};
}

}  // namespace RAGTAG_NAMESPACE::detail
