// From wav2vec2's logits to text.
#pragma once

#include "ragtag/models/ctc_tokens.hpp"
#include "ragtag/models/speech/transcript_stream.hpp"
#include "ragtag/models/wav2vec2.hpp"

namespace RAGTAG_NAMESPACE::models {

/// A `Transcriber` with a wav2vec2 or HuBERT model that was trained for CTC.
template <class E = float>
class Wav2vec2Transcriber : public Transcriber {
 public:
  wav2vec2::Model<E> model;  ///< its position convolution is folded
  CtcTokens tokens;          ///< what its classes stand for

  /// Loads all from a folder.
  explicit Wav2vec2Transcriber(const ModelFolder& folder, const TranscribeOptions& options = {})
      : model(wav2vec2::load<E>(folder, options.model)),
        tokens(folder),
        beam_(options.beam.value_or(1)),
        gives_times_(options.times) {
    options.refuse_those_for_whisper();
    if (!model.lm_head) folder.config("config.json").reject("describes a model that was not trained for CTC");
    sample_rate = static_cast<int>(folder.feature_extractor().size("sampling_rate"));
    model.body().encoder.pos_conv_embed.fold();
    load_detector(options);
  }

  /// By a greedy search, or a prefix beam search.
  std::vector<Transcript> decode(std::span<const Piece> pieces) const override {
    std::vector<Samples> sounds;
    for (const Piece& piece : pieces) sounds.push_back(piece.samples);
    const auto scores = model(to<E>(signals_of(sounds)));
    const auto labels = beam_ == 1 ? ctc_greedy_search<Words>(scores, {.blank = tokens.blank})
                                   : ctc_beam_search<Words>(scores, {.beam = beam_, .blank = tokens.blank}).labels;
    std::vector<Transcript> transcripts(pieces.size());
    for (std::size_t i = 0; i < transcripts.size(); ++i) {
      for (const int label : labels.values(i)) transcripts[i].text += tokens.texts.data()[label];
    }
    if (!gives_times_) return transcripts;
    const auto path = ctc_align(scores, labels, {.blank = tokens.blank}).labels;
    const auto probabilities = to<float>(exp(-cross_entropy(scores, path)));
    for (std::size_t i = 0; i < transcripts.size(); ++i)
      transcripts[i].words =
          words_along(path.values(i), probabilities.values(i), static_cast<double>(sounds[i].size()) / sample_rate);
    return transcripts;
  }

 private:
  /// A word lasts from the first frame of its first label to the last of its last. `path` has each frame's label.
  std::vector<TimedWord> words_along(std::span<const int> path, std::span<const float> probabilities,
                                     double seconds) const {
    std::vector<TimedWord> words;
    const double frame = seconds / static_cast<double>(path.size() + 1);  // the last samples make no frame
    double frames_in_word = 0;
    for (std::size_t t = 0; t < path.size(); ++t) {
      const std::string& text = tokens.texts.data()[path[t]];
      if (path[t] != tokens.blank && text == " ") frames_in_word = 0;
      if (path[t] == tokens.blank || text == " ") continue;
      if (frames_in_word == 0) words.push_back({.text = " ", .start = static_cast<double>(t) * frame});
      TimedWord& word = words.back();
      if (t == 0 || path[t] != path[t - 1]) word.text += text;
      word.end = static_cast<double>(t + 1) * frame;
      frames_in_word += 1;
      word.probability += (probabilities[t] - word.probability) / frames_in_word;
    }
    return words;
  }

  std::int64_t beam_;
  bool gives_times_;
};

}  // namespace RAGTAG_NAMESPACE::models
