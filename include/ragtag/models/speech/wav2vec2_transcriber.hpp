// From wav2vec2's logits to text.
#pragma once

#include "ragtag/models/ctc_tokens.hpp"
#include "ragtag/models/speech/pieces.hpp"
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
      : model(wav2vec2::load<E>(folder, options.model)), tokens(folder), beam_(options.beam.value_or(1)) {
    if (!options.language.empty()) throw Error("a language is only for Whisper");
    if (!model.lm_head) folder.config("config.json").reject("describes a model that was not trained for CTC");
    sample_rate = static_cast<int>(folder.feature_extractor().size("sampling_rate"));
    model.body().encoder.pos_conv_embed.fold();
  }

  /// By a greedy search, or a prefix beam search.
  std::vector<Transcript> decode(std::span<const Samples> pieces) const override {
    const auto scores = model(to<E>(signals_of(pieces)));
    const auto labels = beam_ == 1 ? ctc_greedy_search<Words>(scores, {.blank = tokens.blank})
                                   : ctc_beam_search<Words>(scores, {.beam = beam_, .blank = tokens.blank}).labels;
    std::vector<Transcript> transcripts(pieces.size());
    for (std::size_t i = 0; i < transcripts.size(); ++i) {
      for (const int label : labels.values(i)) transcripts[i].text += tokens.texts.data()[label];
    }
    return transcripts;
  }

 private:
  std::int64_t beam_;
};

}  // namespace RAGTAG_NAMESPACE::models
