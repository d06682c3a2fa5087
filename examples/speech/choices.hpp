// What `speech train` chooses from the corpus, for each flag that it is not given.
#pragma once

#include <sstream>

#include "commands.hpp"
#include "data.hpp"

namespace speech {

/// Sets options, and keeps what it set: as flags to print, and in the notes for --resume.
class Choices {
 public:
  explicit Choices(std::map<std::string, std::string>& notes) : notes_(notes) {}

  bool is_given(const std::string& flag) const {
    return notes_.contains("option" + flag) && !notes_.at("option" + flag).empty();
  }

  template <class T>
  void choose(const std::string& flag, T& option, const std::type_identity_t<T>& value) {
    if (is_given(flag)) return;
    option = value;
    std::ostringstream text;
    text << value;
    notes_["option" + flag] = text.str();
    flags_ += " " + flag + " " + text.str();
  }

  /// Each with a space before it.
  const std::string& flags() const { return flags_; }

 private:
  std::map<std::string, std::string>& notes_;
  std::string flags_;
};

/// A checkpoint of an earlier release lacks options that were fixed then, or had a default that is now a choice.
std::map<std::string, std::string> with_former_defaults(std::map<std::string, std::string> checkpoint);

/// What must be settled before the audio is read: how much of it to read, and at which rate.
void choose_reading(TrainArguments&, const std::vector<rt::Utterance>&, Choices&);
/// The units, and the kind and size of the model.
void choose_model(TrainArguments&, const Recordings&, Choices&);
/// Batches, the schedule, regularisation and the cache.
void choose_training(TrainArguments&, const Recordings&, const Machine&, Choices&);

}  // namespace speech
