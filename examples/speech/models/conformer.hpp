// A Conformer with CTC. It may attend in chunks, so that it streams, and may have an attention decoder that rescores.
#pragma once

#include <ragtag/speech.hpp>

#include "ctc.hpp"

namespace speech {

struct Inner : rt::Dim<> {};
struct Heads : rt::Dim<4> {};

template <class E>
struct Conformer : WithCtc<Conformer<E>> {
  using Input = rt::Tensor<E, Batch, Time, Bands>;
  using Frames = rt::Tensor<E, Batch, Time, Hidden>;
  using Block = rt::ConformerLayer<Hidden, Heads, Inner, E>;
  using ChunkedBlock = rt::ChunkedConformerLayer<Hidden, Heads, Inner, E>;

  std::optional<rt::BatchNorm<Bands, E>> norm;  // a stream's features are not normalised by their recording
  rt::SpecAugment<Bands> augment;
  rt::ConvSubsampling<Bands, Hidden, E> subsample;
  rt::Repeat<Block> blocks;  // one of these two is empty
  rt::Repeat<ChunkedBlock> chunked_blocks;
  rt::Linear<Hidden, Classes, E> output;
  std::optional<rt::AttentionDecoder<Vocab, Hidden, Heads, Inner, E>> decoder;
  double intermediate_ctc = 0;
  RAGTAG_MODULE(norm, augment, subsample, blocks, chunked_blocks, output, decoder, intermediate_ctc);

  Encoded<E> encode(const Input& features) const {
    Encoded<E> encoded{subsample(augment(norm ? (*norm)(features) : features, over_time), over_time)};
    const auto run = [&](const auto& stages) {
      for (std::size_t i = 0; i < stages.size(); ++i) {
        if (i == stages.size() / 2) encoded.middle = encoded.last;
        encoded.last = stages[i](encoded.last, over_time);
      }
    };
    run(blocks.stages);
    run(chunked_blocks.stages);
    return encoded;
  }

  auto operator()(const Input& features) const { return output(encode(features).last); }

  void add_losses(const Input& features, const Transcripts& words, rt::Losses<E>& losses) const {
    const Encoded<E> encoded = encode(features);
    add_ctc_losses(encoded, output, intermediate_ctc, words, losses);
    if (decoder) losses.add("attention", decoder_loss(encoded.last, words, /*label_smoothing=*/0.1), words);
  }

  Heard listen(const Input& features) const {
    const Frames frames = chunked_blocks.stages.empty() ? encode(features).last : encode_as_stream(features);
    return [this, logits = output(frames), memory = decoder ? frames : Frames{}](const Search& search) {
      Findings findings = search_ctc(logits, search);
      for (std::size_t i = 0; decoder && search.decoder_weight > 0 && i < findings.size(); ++i)
        rescore(findings[i], rt::take(memory, std::vector(findings[i].size(), i)), search.decoder_weight);
      return findings;
    };
  }

  static Conformer make(const Settings& settings, rt::Seed seed) {
    constexpr int history = 1280;  // in milliseconds, for each layer
    const rt::ConformerOptions options{.kernel = 15, .dropout = settings.regularization.dropout};
    Conformer model;
    model.augment = spec_augment_for(settings);
    model.intermediate_ctc = settings.regularization.intermediate_ctc;
    if (settings.chunk > 0) {
      const rt::ChunkOptions chunks{.frames = settings.chunk / conformer_step,
                                    .history = std::max(1, history / settings.chunk)};
      model.norm.emplace();
      model.chunked_blocks = rt::repeat(settings.layers, ChunkedBlock{chunks, options});
    } else {
      model.blocks = rt::repeat(settings.layers, Block{options});
    }
    if (settings.decoder_layers > 0) model.decoder.emplace(settings.decoder_layers, options.dropout);
    return rt::make(std::move(model), seed, rt::Size<Bands>{mel_bands}, rt::Size<Hidden>{settings.hidden},
                    rt::Size<Inner>{4 * settings.hidden}, rt::Size<Vocab>{settings.vocabulary.size()});
  }

 private:
  rt::Tensor<E, Batch> decoder_loss(const Frames& memory, const Transcripts& words, double label_smoothing) const {
    return rt::sum<Words>(
        rt::cross_entropy((*decoder)(memory, words), decoder->targets(words), {.label_smoothing = label_smoothing}));
  }

  /// The same frames as `encode` gives, from one chunk of the features at a time. A step of the subsampling reaches
  /// three frames back, so each chunk comes with the step before it, whose result is dropped.
  Frames encode_as_stream(const Input& features) const {
    constexpr std::int64_t stride = 4;
    const std::int64_t chunk = stride * chunked_blocks.stages[0].chunks.frames;
    const std::int64_t longest = std::ranges::max(rt::lengths<Time>(features));
    auto state = chunked_blocks.initial_state();
    std::vector<Frames> results;
    for (std::int64_t first = 0; first == 0 || first < longest; first += chunk) {
      const std::int64_t overlap = first > 0 ? 1 : 0;
      const Input piece = (*norm)(rt::slice<Time>(features, {.start = first - stride * overlap, .end = first + chunk}));
      const Frames steps = rt::slice<Time>(subsample(piece, over_time), {.start = overlap});
      results.push_back(first + chunk < longest ? chunked_blocks(steps, over_time, state)
                                                : rt::flush(chunked_blocks, steps, over_time, state));
    }
    return joined(results);
  }

  static Frames joined(std::span<const Frames> parts) {
    if (parts.size() == 1) return parts[0];
    return rt::concat<Time, Time, Time>(joined(parts.first(parts.size() / 2)), joined(parts.subspan(parts.size() / 2)));
  }

  /// `memory` has the recording's frames once for each hypothesis.
  void rescore(std::vector<Hypothesis>& hypotheses, const Frames& memory, double weight) const {
    std::vector<int> labels;
    std::vector<std::size_t> lengths;
    for (const Hypothesis& hypothesis : hypotheses) {
      labels.insert(labels.end(), hypothesis.labels.begin(), hypothesis.labels.end());
      lengths.push_back(hypothesis.labels.size());
    }
    const Transcripts words{labels, rt::Lengths<Words>{lengths}, rt::Size<Vocab>{rt::size<Classes>(output.weight) - 1}};
    const auto losses = rt::to<float>(decoder_loss(memory, words, /*label_smoothing=*/0));
    for (std::size_t i = 0; i < hypotheses.size(); ++i) hypotheses[i].score -= weight * losses.values()[i];
    std::ranges::sort(hypotheses, std::greater{}, &Hypothesis::score);
  }
};

}  // namespace speech
