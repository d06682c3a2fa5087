// An optimiser's options as text, which a checkpoint holds.
#pragma once

#include "ragtag/io/metadata.hpp"
#include "ragtag/optim/adam.hpp"
#include "ragtag/optim/sgd.hpp"
#include "ragtag/train/stored_schedule.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The options at the time of saving, and those that `rt::train` was handed.
inline constexpr const char* current_options = "ragtag.options.";
inline constexpr const char* given_options = "ragtag.train.given.";

/// The schedule with which the program began to update.
inline constexpr const char* first_schedule_key = "ragtag.first_learning_rate";

/// Calls `f(name, option)`. The bindings do not compile if an option is left out.
template <class Options, class F>
void for_each_option(Options& options, const F& f) {
  if constexpr (std::is_same_v<std::remove_const_t<Options>, SgdOptions>) {
    auto& [learning_rate, momentum, nesterov, weight_decay] = options;
    f("learning_rate", learning_rate);
    f("momentum", momentum);
    f("nesterov", nesterov);
    f("weight_decay", weight_decay);
  } else if constexpr (std::is_same_v<std::remove_const_t<Options>, AdamOptions>) {
    auto& [learning_rate, beta1, beta2, epsilon, weight_decay, nesterov] = options;
    f("learning_rate", learning_rate);
    f("beta1", beta1);
    f("beta2", beta2);
    f("epsilon", epsilon);
    f("weight_decay", weight_decay);
    f("nesterov", nesterov);
  } else {
    auto& [learning_rate, beta1, beta2, epsilon, weight_decay] = options;
    f("learning_rate", learning_rate);
    f("beta1", beta1);
    f("beta2", beta2);
    f("epsilon", epsilon);
    f("weight_decay", weight_decay);
  }
}

inline std::string option_text(double number) { return exact_text(number); }
inline std::string option_text(bool flag) { return flag ? "1" : "0"; }
inline std::string option_text(const Schedule& schedule) { return description_of(schedule); }

inline void read_option(double& number, const Metadata& stored, const std::string& key, std::string_view source) {
  number = number_in<double>(stored, key, source);
}

inline void read_option(bool& flag, const Metadata& stored, const std::string& key, std::string_view source) {
  flag = number_in<int>(stored, key, source) != 0;
}

/// A file cannot hold a function of the user's. If the program's schedule is not the file's, it becomes one that throws
/// when it is used.
inline void read_option(Schedule& schedule, const Metadata& stored, const std::string& key, std::string_view source) {
  const std::string& description = stored.at(key);
  if (description == description_of(schedule)) return;
  if (std::optional<Schedule> described = schedule_described_by(description)) {
    schedule = std::move(*described);
    return;
  }
  if (!description.ends_with(')')) fail<FileError>(source, " has the impossible ", key, " '", description, "'");
  const std::string message =
      text("the learning rate of ", source, " is ", description, ", but the optimiser had ", description_of(schedule),
           "; make it with the same schedule, or set options.learning_rate after loading");
  schedule = Schedule([message](std::int64_t) -> double { fail(message); }, ScheduleCall{description});
}

/// Whether the program now states another schedule than it began with, as it does to train for longer.
/// A number does not count, since that is also what an optimiser has by default.
inline bool is_new_schedule(const Schedule& schedule, const Metadata& stored) {
  const auto first = stored.find(first_schedule_key);
  return first == stored.end() || (!call_of(schedule).empty() && call_of(schedule) != first->second);
}

template <class Options>
Metadata options_as_metadata(const Options& options, const char* prefix) {
  Metadata metadata;
  for_each_option(options,
                  [&](const char* name, const auto& option) { metadata[text(prefix, name)] = option_text(option); });
  return metadata;
}

/// An option stays as it is if the checkpoint lacks it, as those of the first release do. So does one that the program
/// means to change: a new schedule, or whatever `rt::train` is now handed with another value than before.
template <class Options>
Options restored_options(const Options& in_program, const Metadata& stored, bool for_trainer, std::string_view source) {
  Options options = in_program;
  for_each_option(options, [&](const char* name, auto& option) {
    const std::string key = text(current_options, name);
    const auto given = stored.find(text(given_options, name));
    const bool is_changed = for_trainer && given != stored.end() && given->second != option_text(option);
    if (stored.contains(key) && !is_changed) read_option(option, stored, key, source);
  });
  if (!for_trainer && is_new_schedule(in_program.learning_rate, stored))
    options.learning_rate = in_program.learning_rate;
  return options;
}

}  // namespace RAGTAG_NAMESPACE::detail
