// A model in its folder, and how recordings go through it.
#pragma once

#include "commands.hpp"
#include "memory.hpp"
#include "models/recognizer.hpp"

namespace speech {

inline std::filesystem::path checkpoint_in(const std::filesystem::path& folder) {
  return folder / "checkpoint.safetensors";
}

/// Better to fail now than after reading all audio.
void check_device(const Machine&);

std::unique_ptr<Recognizer> recognizer_for(const Settings&, rt::Seed, const Machine&);

class Trained {
 public:
  /// A folder that `speech train` wrote, whose checkpoint serves until it has a finished model; or a pretrained one.
  Trained(const std::filesystem::path& folder, const Machine& machine);

  const std::filesystem::path& file() const { return file_; }
  const Settings& settings() const { return settings_; }

  /// Runs the model on one batch after the other, and gives `use` the means to search each. A recording that is too
  /// long for memory is named on standard error and taken for silence; with `skip_unreadable`, so is a file that cannot
  /// be read. Returns how many there were.
  int listen(std::span<const rt::Utterance> utterances, bool skip_unreadable,
             const std::function<void(Heard)>& use) const;

  /// Where each label lies, and the number of frames. Empty, with a message on standard error, if they cannot be
  /// placed.
  std::optional<std::pair<std::vector<Steps>, std::int64_t>> align(const rt::Utterance&,
                                                                   const std::vector<int>& labels) const;

 private:
  /// Empty, with a message on standard error, if the task would not fit in memory.
  std::optional<std::vector<float>> read_within_memory(const rt::Utterance&, Task, std::int64_t labels) const;

  Machine machine_;
  std::filesystem::path file_;
  Settings settings_;
  std::unique_ptr<Recognizer> recognizer_;
};

}  // namespace speech
