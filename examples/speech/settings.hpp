// What a trained model needs beside its weights. It is stored in the same file, so the two always match.
#pragma once

#include <map>
#include <ragtag/text.hpp>

namespace speech {

namespace rt = ragtag;

/// What acts only in training, and is not stored with the model.
struct Regularization {
  double dropout = 0;
  int time_masks = 0;
  double intermediate_ctc = 0;  // the share of CTC's loss that the middle layer gets
};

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

struct Settings {
  std::string model = "blstm";  // or "conformer", "transducer", "wav2vec2" or "whisper"
  int sample_rate = 8000;
  int hidden = 128;  // units in each direction, or the width of the other models
  int layers = 2;
  int decoder_layers = 0;          // of a Conformer's attention decoder
  int chunk = 0;                   // in milliseconds, for a Conformer that streams
  int prune = 0;                   // the label positions that a transducer's joiner sees in each step; 0 for all
  std::string normalize = "none";  // as the flag has it
  rt::Vocabulary vocabulary{};
  std::string subword_model{};  // SentencePiece's bytes
  std::vector<int> classes{};   // wav2vec2's for each label, and then for the blank; the first release stored none
  Regularization regularization{};
  Pretraining pretraining{};

  bool causal() const { return model == "transducer" || chunk > 0; }
  /// Then each sample is a frame.
  bool pretrained() const { return model == "wav2vec2" || is_whisper(); }
  /// It has a tokenizer in place of a vocabulary.
  bool is_whisper() const { return model == "whisper"; }
  std::int64_t label_count() const { return is_whisper() ? pretraining.tokens : vocabulary.size(); }
  std::vector<int> labels_of(const std::string& transcript) const {
    return is_whisper() ? pretraining.tokenize(transcript) : vocabulary.encode(transcript);
  }
  /// Samples from frame to frame, and frames in one step of the model.
  int hop() const { return pretrained() ? 1 : sample_rate / 100; }
  int stride() const { return pretrained() ? 320 : model == "blstm" ? 3 : 4; }
  std::int64_t frames_of(std::int64_t samples) const { return samples == 0 ? 0 : 1 + samples / hop(); }

  std::map<std::string, std::string> to_metadata() const;
  static Settings from_metadata(const std::map<std::string, std::string>& metadata, const std::string& file);
};

/// From "none", or from some of "lower", "upper" and "punctuation" between commas.
rt::TextNormalization normalization_named(const std::string& names);

inline const std::vector<std::string> model_kinds{"blstm", "conformer", "transducer"};
inline const std::vector<std::string> unit_kinds{"words", "characters", "subwords"};  // in the order of `rt::Units`
inline constexpr int min_sample_rate = 4000;
inline constexpr int max_sample_rate = 96000;
inline constexpr int max_hidden = 4096;
inline constexpr int max_layers = 32;
inline constexpr int max_chunk = 60'000;
inline constexpr int max_prune = 1000;
inline constexpr int conformer_step = 40;  // in milliseconds

inline rt::Units units_named(const std::string& name) {
  return static_cast<rt::Units>(std::ranges::find(unit_kinds, name) - unit_kinds.begin());
}

}  // namespace speech
