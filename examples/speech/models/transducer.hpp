// A causal transducer: no step looks ahead, so it follows a recording chunk by chunk.
#pragma once

#include <ragtag/speech.hpp>

#include "ctc.hpp"

namespace speech {

struct Band : rt::Ragged {};  // of the lattice, in one frame

template <class E>
struct Transducer {
  using Input = rt::Tensor<E, Batch, Time, Bands>;
  using Frames = rt::Tensor<E, Batch, Time, Hidden>;
  static constexpr std::int64_t chunk_frames = 32;

  static auto make_encoder(int layers, double dropout) {
    return rt::Conv1d<Bands, Hidden, E>{{.kernel = 8, .stride = 4, .padding = rt::causal}} | rt::relu |
           rt::LayerNorm<Hidden, E>{} |
           rt::repeat(layers, rt::residual(rt::Dropout{dropout} | rt::Lstm<Hidden, Hidden, E>{})) |
           rt::Linear<Hidden, Hidden, E>{};
  }
  /// It sees only the last two labels: one that saw them all would learn a small set's transcripts by heart.
  static auto make_predictor() {
    return rt::Embedding<Classes, Hidden, E>{} | rt::Dropout{0.3} |
           rt::Conv1d<Hidden, Hidden, E>{{.kernel = 2, .padding = rt::causal}};
  }

  /// The joiner that only adds, whose paths show which part of the lattice matters.
  struct Pruner {
    rt::Linear<Hidden, Classes, E> frames;
    rt::Linear<Hidden, Classes, E> labels;
    int width = 0;
    RAGTAG_MODULE(frames, labels, width);
  };

  rt::BatchNorm<Bands, E> norm;
  rt::SpecAugment<Bands> augment;
  decltype(make_encoder(0, 0)) encoder;
  decltype(make_predictor()) predictor = make_predictor();
  rt::Linear<Hidden, Classes, E> output;
  rt::Linear<Hidden, Classes, E> ctc_output;  // only in training, where it gets the encoder going
  std::optional<Pruner> pruner;               // likewise
  RAGTAG_MODULE(norm, augment, encoder, predictor, output, ctc_output, pruner);

  auto join(const auto& frames, const auto& predictions) const {
    return output(rt::fuse([](auto a, auto b) { return rt::tanh(a + b); }, frames, predictions));
  }

  auto encode(const Input& features) const { return encoder(augment(norm(features), over_time), over_time); }

  /// For each count of labels so far.
  rt::Tensor<E, Batch, Words, Hidden> predict(const Transcripts& words) const {
    const rt::Size<Vocab> vocabulary{rt::size<Vocab>(words)};
    const auto seen = rt::pad<Words>(rt::as_labels<Classes>(words, vocabulary),
                                     {.left = 1, .value = static_cast<double>(vocabulary.value)});
    return predictor(seen, rt::over<Words>);
  }

  /// The logits for each frame and each count of labels so far.
  auto lattice(const Frames& frames, const Transcripts& words) const {
    const auto predictions = predict(words);
    return join(rt::expand<Words>(frames, rt::lengths<Words>(predictions)), predictions);
  }

  void add_losses(const Input& features, const Transcripts& words, rt::Losses<E>& losses) const {
    const Frames frames = encode(features);
    if (pruner) {
      const auto predictions = predict(words);
      const auto [rough, positions] =
          rt::prune_transducer<Band>(pruner->frames(frames), pruner->labels(predictions), words, pruner->width);
      losses.add("loss", rt::pruned_transducer_loss(join(rt::gather(predictions, positions), frames), words, positions),
                 words);
      losses.add("pruning", rough, words, {.scale = 0.5});
    } else {
      losses.add("loss", rt::transducer_loss(lattice(frames, words), words), words);
    }
    losses.add("ctc", rt::ctc_loss(ctc_output(frames), words), words, {.scale = 0.5});
  }

  Heard listen(const Input& features) const {
    auto state = encoder.initial_state();
    std::vector<Frames> chunks;
    const std::int64_t longest = std::ranges::max(rt::lengths<Time>(features));
    for (std::int64_t first = 0; first < longest; first += chunk_frames)
      chunks.push_back(
          encoder(norm(rt::slice<Time>(features, {.start = first, .end = first + chunk_frames})), over_time, state));
    return [this, chunks, count = rt::size<Batch>(features)](const Search& options) {
      return search(chunks, count, options);
    };
  }

  Findings search(const std::vector<Frames>& chunks, std::int64_t count, const Search& options) const {
    const std::int64_t blank = rt::size<Classes>(output.weight) - 1;
    const rt::Tensor<rt::Index<Classes>, Batch> blanks{std::vector(static_cast<std::size_t>(count), blank),
                                                       rt::Size<Batch>{count}, rt::Size<Vocab>{blank}};
    const auto step = [&](const auto& labels, auto& state) { return predictor.step(labels, state); };
    const auto joint = [&](const auto& frames, const auto& predictions) { return join(frames, predictions); };
    rt::TransducerSearch beam(blanks, predictor.initial_state(), step, joint,
                              {.beam = options.beam, .n_best = options.beam, .scorer = options.scorer});
    for (const Frames& chunk : chunks) beam.advance(chunk);
    return findings_of(beam.template best<Words>());
  }

  std::vector<Steps> align(const Input& features, const Transcripts& words) const {
    const auto [steps, loss] = rt::transducer_align(lattice(encode(features), words), words);
    std::vector<Steps> spans;
    for (const int step : steps.values()) spans.push_back({.first = step, .last = step + 1});
    return std::isfinite(rt::item(rt::sum(loss))) ? spans : std::vector<Steps>{};
  }

  static Transducer make(const Settings& settings, rt::Seed seed) {
    Transducer model;
    model.augment = spec_augment_for(settings);
    model.encoder = make_encoder(settings.layers, settings.regularization.dropout);
    if (settings.prune > 0) model.pruner.emplace().width = settings.prune;
    return rt::make(std::move(model), seed, rt::Size<Bands>{mel_bands}, rt::Size<Hidden>{settings.hidden},
                    rt::Size<Vocab>{settings.vocabulary.size()});
  }
};

}  // namespace speech
