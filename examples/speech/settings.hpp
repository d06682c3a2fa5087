// A recogniser's design, and what the program adds to it: pretrained models, and how text is prepared.
#pragma once

#include <map>
#include <ragtag/models/recognizer.hpp>
#include <ragtag/text.hpp>

namespace speech {

namespace rt = ragtag;
using namespace rt::models::recognizer;

/// AdamW under a one-cycle schedule.
struct Updates {
  double learning_rate = 0;
  double warm_up = 0;  // as a share of all updates
  double weight_decay = 0;
};

/// How a pretrained model is made. None of it is stored, since its folder tells.
struct Pretraining {
  std::string weights{};  // it is made from this file, and the others in that folder
  std::map<std::string, std::optional<std::string>> files{};  // for the folder of the fine-tuned model
  std::vector<int> former_classes{};  // for wav2vec2's new alphabet: each class's in the old output layer, or -1

  // Whisper's.
  std::string language{};
  std::function<std::vector<int>(const std::string&)> tokenize{};
  std::int64_t tokens = 0;
  std::int64_t most_samples = 0;
  std::int64_t most_labels = 0;
};

/// Its `model` may also be "wav2vec2" or "whisper".
struct Settings : Design {
  std::string normalize = "none";  // as the flag has it
  std::string subword_model;       // SentencePiece's bytes
  std::vector<int> classes;        // wav2vec2's for each label, and then for the blank; the first release stored none
  Pretraining pretraining;

  Settings() = default;
  Settings(Design design, const std::string& weights) : Design(std::move(design)), pretraining{.weights = weights} {}

  /// Then each sample is a frame.
  bool pretrained() const { return model == "wav2vec2" || is_whisper(); }
  /// It has a tokenizer in place of a vocabulary.
  bool is_whisper() const { return model == "whisper"; }
  std::int64_t label_count() const { return is_whisper() ? pretraining.tokens : vocabulary.size(); }
  std::vector<int> labels_of(const std::string& transcript) const {
    return is_whisper() ? pretraining.tokenize(transcript) : vocabulary.encode(transcript);
  }
  /// Samples from frame to frame, and frames in one step of the model.
  int hop() const { return pretrained() ? 1 : samples_per_frame(); }
  int stride() const { return pretrained() ? 320 : frames_per_step(); }
  std::int64_t frames_of(std::int64_t samples) const { return samples == 0 ? 0 : 1 + samples / hop(); }

  std::map<std::string, std::string> to_metadata() const;
  static Settings from_metadata(const std::map<std::string, std::string>& metadata, const std::string& file);
};

/// From "none", or from some of "lower", "upper" and "punctuation" between commas.
rt::TextNormalization normalization_named(const std::string& names);

}  // namespace speech
