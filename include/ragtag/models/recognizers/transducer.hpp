// A causal transducer: no step looks ahead, so it follows a recording chunk by chunk.
#pragma once

#include "ragtag/models/recognizers/ctc.hpp"
#include "ragtag/speech.hpp"

namespace RAGTAG_NAMESPACE::models::recognizer {

/// The part of a pruned lattice in one frame.
struct Band : Ragged {};

/// The recogniser "transducer".
template <class E = float>
struct Transducer {
  using Input = Tensor<E, Batch, Time, Bands>;
  using Frames = Tensor<E, Batch, Time, Hidden>;
  static constexpr std::int64_t chunk_frames = 32;

  static auto make_encoder(int layers, double dropout) {
    return Conv1d<Bands, Hidden, E>{{.kernel = 8, .stride = 4, .padding = causal}} | relu | LayerNorm<Hidden, E>{} |
           repeat(layers, residual(Dropout{dropout} | Lstm<Hidden, Hidden, E>{})) | Linear<Hidden, Hidden, E>{};
  }
  /// It sees only the last two labels: one that saw them all would learn a small set's transcripts by heart.
  static auto make_predictor() {
    return Embedding<Classes, Hidden, E>{} | Dropout{0.3} | Conv1d<Hidden, Hidden, E>{{.kernel = 2, .padding = causal}};
  }

  /// The joiner that only adds, whose paths show which part of the lattice matters.
  struct Pruner {
    Linear<Hidden, Classes, E> frames;
    Linear<Hidden, Classes, E> labels;
    int width = 0;
    RAGTAG_MODULE(frames, labels, width);
  };

  BatchNorm<Bands, E> norm;
  SpecAugment<Bands> augment;
  decltype(make_encoder(0, 0)) encoder;
  decltype(make_predictor()) predictor = make_predictor();
  Linear<Hidden, Classes, E> output;
  Linear<Hidden, Classes, E> ctc_output;  // only in training, where it gets the encoder going
  std::optional<Pruner> pruner;           // likewise
  RAGTAG_MODULE(norm, augment, encoder, predictor, output, ctc_output, pruner);

  auto join(const auto& frames, const auto& predictions) const {
    return output(fuse([](auto a, auto b) { return tanh(a + b); }, frames, predictions));
  }

  auto encode(const Input& features) const { return encoder(augment(norm(features), over<Time>), over<Time>); }

  /// For each count of labels so far.
  Tensor<E, Batch, Words, Hidden> predict(const Transcripts& words) const {
    const Size<Vocab> vocabulary{size<Vocab>(words)};
    const auto seen =
        pad<Words>(as_labels<Classes>(words, vocabulary), {.left = 1, .value = static_cast<double>(vocabulary.value)});
    return predictor(seen, over<Words>);
  }

  /// The logits for each frame and each count of labels so far.
  auto lattice(const Frames& frames, const Transcripts& words) const {
    const auto predictions = predict(words);
    return join(expand<Words>(frames, lengths<Words>(predictions)), predictions);
  }

  void add_losses(const Input& features, const Transcripts& words, Losses<E>& losses) const {
    const Frames frames = encode(features);
    if (pruner) {
      const auto predictions = predict(words);
      const auto [rough, positions] =
          prune_transducer<Band>(pruner->frames(frames), pruner->labels(predictions), words, pruner->width);
      losses.add("loss", pruned_transducer_loss(join(gather(predictions, positions), frames), words, positions), words);
      losses.add("pruning", rough, words, {.scale = 0.5});
    } else {
      losses.add("loss", transducer_loss(lattice(frames, words), words), words);
    }
    losses.add("ctc", ctc_loss(ctc_output(frames), words), words, {.scale = 0.5});
  }

  Heard listen(const Input& features) const {
    auto state = encoder.initial_state();
    std::vector<Frames> chunks;
    const std::int64_t longest = std::ranges::max(lengths<Time>(features));
    for (std::int64_t first = 0; first < longest; first += chunk_frames)
      chunks.push_back(
          encoder(norm(slice<Time>(features, {.start = first, .end = first + chunk_frames})), over<Time>, state));
    return
        [this, chunks, count = size<Batch>(features)](const Search& options) { return search(chunks, count, options); };
  }

  Findings search(const std::vector<Frames>& chunks, std::int64_t count, const Search& options) const {
    const std::int64_t blank = size<Classes>(output.weight) - 1;
    const Tensor<Index<Classes>, Batch> blanks{std::vector(static_cast<std::size_t>(count), blank), Size<Batch>{count},
                                               Size<Vocab>{blank}};
    const auto step = [&](const auto& labels, auto& state) { return predictor.step(labels, state); };
    const auto joint = [&](const auto& frames, const auto& predictions) { return join(frames, predictions); };
    TransducerSearch beam(blanks, predictor.initial_state(), step, joint,
                          {.beam = options.beam, .n_best = options.beam, .scorer = options.scorer});
    for (const Frames& chunk : chunks) beam.advance(chunk);
    return findings_of(beam.template best<Words>());
  }

  std::vector<Steps> align(const Input& features, const Transcripts& words) const {
    const Frames frames = encode(features);
    const auto [steps, loss] = transducer_align(lattice(frames, words), words);
    if (!std::isfinite(item(sum(loss)))) return {};
    const auto logits = join(gather(frames, steps), slice<Words>(predict(words), {.end = -1}));
    const auto labels = as_labels<Classes>(words, Size<Vocab>{size<Vocab>(words)});
    const auto probabilities = to<float>(exp(-cross_entropy(logits, labels)));
    std::vector<Steps> spans;
    for (const int step : steps.values())
      spans.push_back({.first = step, .last = step + 1, .probability = probabilities.values()[spans.size()]});
    return spans;
  }

  static Transducer make(const Design& design, Seed seed) {
    Transducer model;
    model.augment = spec_augment_for(design);
    model.encoder = make_encoder(design.layers, design.regularization.dropout);
    if (design.prune > 0) model.pruner.emplace().width = design.prune;
    return ragtag::make(std::move(model), seed, Size<Bands>{mel_bands}, Size<Hidden>{design.hidden},
                        Size<Vocab>{design.vocabulary.size()});
  }
};

}  // namespace RAGTAG_NAMESPACE::models::recognizer
