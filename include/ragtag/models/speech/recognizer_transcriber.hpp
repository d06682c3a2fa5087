// From samples to text, with a model that `speech train` made.
#pragma once

#include <variant>

#include "ragtag/data/dataset.hpp"
#include "ragtag/models/recognizer.hpp"
#include "ragtag/models/speech/steady_sound.hpp"
#include "ragtag/models/speech/transcript_stream.hpp"

namespace RAGTAG_NAMESPACE::models {

/// A `Transcriber` with a BLSTM, a Conformer or a transducer that `speech train` made.
template <class E = float>
class RecognizerTranscriber : public Transcriber {
 public:
  recognizer::Design design;  ///< from the file's metadata
  recognizer::Search search;  ///< its `scorer` may be given a language model
  std::variant<recognizer::Blstm<E>, recognizer::Conformer<E>, recognizer::Transducer<E>> model;

  /// Loads the folder's model.safetensors.
  explicit RecognizerTranscriber(const ModelFolder& folder, const TranscribeOptions& options = {})
      : gives_times_(options.times) {
    options.refuse_those_for_whisper();
    const std::string file =
        (options.model.file.empty() ? folder.file("model.safetensors") : options.model.file).string();
    design = recognizer::Design::from_metadata(load_metadata(file), file);
    if (design.model == "blstm") model = loaded<recognizer::Blstm<E>>(file, options.model.weights);
    else if (design.model == "conformer") model = loaded<recognizer::Conformer<E>>(file, options.model.weights);
    else model = loaded<recognizer::Transducer<E>>(file, options.model.weights);

    search.beam = static_cast<int>(options.beam.value_or(design.decoder_layers > 0 ? 10 : 1));
    search.decoder_weight = 1;
    sample_rate = design.sample_rate;
    longest_piece = 20 * static_cast<std::size_t>(sample_rate);  // they learn from sentences
    batch_samples = 4 * longest_piece;
    load_detector(options);
  }

  /// Whether a folder holds such a model, and not a pretrained or a fine-tuned one.
  static bool is_in(const ModelFolder& folder) {
    if (!folder.has("model.safetensors")) return false;
    return std::ranges::count(recognizer::model_kinds,
                              load_metadata(folder.file("model.safetensors"))["speech.model"]) > 0;
  }

  /// A steady sound gets no text: features that are normalised by their recording make any noise as loud as speech.
  std::vector<Transcript> decode(std::span<const Piece> pieces) const override {
    std::vector<recognizer::Features> features;
    for (const Piece& piece : pieces) features.push_back(design.features_of(piece.samples));
    const auto find = [&](const auto& own) { return own.listen(to<E>(concat_batches(features)))(search); };
    const recognizer::Findings findings = std::visit(find, model);
    std::vector<Transcript> transcripts(pieces.size());
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      const std::vector<int>& labels = findings[i][0].labels;
      if (labels.empty() || detail::is_steady(pieces[i].samples, sample_rate)) continue;
      transcripts[i].text = design.vocabulary.decode(labels);
      if (gives_times_) transcripts[i].words = words_of(features[i], labels);
    }
    return transcripts;
  }

 private:
  template <class Model>
  Model loaded(const std::string& file, Weights weights) const {
    Model made = Model::make(design, Seed{1});
    load(made, file);
    if (weights < Weights::int8) return made;
    if constexpr (std::is_floating_point_v<E>) quantize(made, weights);
    else throw Error("quantised weights are only for the CPU");
    return made;
  }

  std::vector<TimedWord> words_of(const recognizer::Features& features, const std::vector<int>& labels) const {
    const recognizer::Transcripts words{labels, Lengths<Words>{labels.size()},
                                        Size<recognizer::Vocab>{design.vocabulary.size()}};
    const auto steps = std::visit([&](const auto& own) { return own.align(to<E>(features), words); }, model);
    if (steps.size() != labels.size()) throw Error("the model gives scores that are not finite");
    const double frame_seconds = static_cast<double>(design.samples_per_frame()) / sample_rate;
    return recognizer::timed_words(design.vocabulary, labels, steps, design.frames_per_step() * frame_seconds,
                                   static_cast<double>(lengths<Time>(features)[0] - 1) * frame_seconds);
  }

  bool gives_times_;
};

}  // namespace RAGTAG_NAMESPACE::models
