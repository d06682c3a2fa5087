// A Conformer with CTC. It may attend in chunks, so that it streams, and may have an attention decoder that rescores.
#pragma once

#include "ragtag/models/recognizers/ctc.hpp"
#include "ragtag/speech.hpp"

namespace RAGTAG_NAMESPACE::models::recognizer {

/// Those of a `Conformer`'s attention.
struct Heads : Dim<4> {};

/// The recogniser "conformer".
template <class E = float>
struct Conformer : WithCtc<Conformer<E>> {
  using Input = Tensor<E, Batch, Time, Bands>;
  using Frames = Tensor<E, Batch, Time, Hidden>;
  using Block = ConformerLayer<Hidden, Heads, Inner, E>;
  using ChunkedBlock = ChunkedConformerLayer<Hidden, Heads, Inner, E>;

  std::optional<BatchNorm<Bands, E>> norm;  // a stream's features are not normalised by their recording
  SpecAugment<Bands> augment;
  ConvSubsampling<Bands, Hidden, E> subsample;
  Repeat<Block> blocks;  // one of these two is empty
  Repeat<ChunkedBlock> chunked_blocks;
  Linear<Hidden, Classes, E> output;
  std::optional<AttentionDecoder<Vocab, Hidden, Heads, Inner, E>> decoder;
  double intermediate_ctc = 0;
  RAGTAG_MODULE(norm, augment, subsample, blocks, chunked_blocks, output, decoder, intermediate_ctc);

  Encoded<E> encode(const Input& features) const {
    Encoded<E> encoded{subsample(augment(norm ? (*norm)(features) : features, over<Time>), over<Time>)};
    const auto run = [&](const auto& stages) {
      for (std::size_t i = 0; i < stages.size(); ++i) {
        if (i == stages.size() / 2) encoded.middle = encoded.last;
        encoded.last = stages[i](encoded.last, over<Time>);
      }
    };
    run(blocks.stages);
    run(chunked_blocks.stages);
    return encoded;
  }

  auto operator()(const Input& features) const { return output(encode(features).last); }

  void add_losses(const Input& features, const Transcripts& words, Losses<E>& losses) const {
    const Encoded<E> encoded = encode(features);
    add_ctc_losses(encoded, output, intermediate_ctc, words, losses);
    if (decoder) losses.add("attention", decoder_loss(encoded.last, words, /*label_smoothing=*/0.1), words);
  }

  Heard listen(const Input& features) const {
    const Frames frames = chunked_blocks.stages.empty() ? encode(features).last : encode_as_stream(features);
    return [this, logits = output(frames), memory = decoder ? frames : Frames{}](const Search& search) {
      Findings findings = search_ctc(logits, search);
      for (std::size_t i = 0; decoder && search.decoder_weight > 0 && i < findings.size(); ++i)
        rescore(findings[i], take(memory, std::vector(findings[i].size(), i)), search.decoder_weight);
      return findings;
    };
  }

  static Conformer make(const Design& design, Seed seed) {
    constexpr int history = 1280;  // in milliseconds, for each layer
    const ConformerOptions options{.kernel = 15, .dropout = design.regularization.dropout};
    Conformer model;
    model.augment = spec_augment_for(design);
    model.intermediate_ctc = design.regularization.intermediate_ctc;
    if (design.chunk > 0) {
      const ChunkOptions chunks{.frames = design.chunk / conformer_step,
                                .history = std::max(1, history / design.chunk)};
      model.norm.emplace();
      model.chunked_blocks = repeat(design.layers, ChunkedBlock{chunks, options});
    } else {
      model.blocks = repeat(design.layers, Block{options});
    }
    if (design.decoder_layers > 0) model.decoder.emplace(design.decoder_layers, options.dropout);
    return ragtag::make(std::move(model), seed, Size<Bands>{mel_bands}, Size<Hidden>{design.hidden},
                        Size<Inner>{4 * design.hidden}, Size<Vocab>{design.vocabulary.size()});
  }

 private:
  Tensor<E, Batch> decoder_loss(const Frames& memory, const Transcripts& words, double label_smoothing) const {
    return sum<Words>(
        cross_entropy((*decoder)(memory, words), decoder->targets(words), {.label_smoothing = label_smoothing}));
  }

  /// The same frames as `encode` gives, from one chunk of the features at a time. A step of the subsampling reaches
  /// three frames back, so each chunk comes with the step before it, whose result is dropped.
  Frames encode_as_stream(const Input& features) const {
    constexpr std::int64_t stride = 4;
    const std::int64_t chunk = stride * chunked_blocks.stages[0].chunks.frames;
    const std::int64_t longest = std::ranges::max(lengths<Time>(features));
    auto state = chunked_blocks.initial_state();
    std::vector<Frames> results;
    for (std::int64_t first = 0; first == 0 || first < longest; first += chunk) {
      const std::int64_t overlap = first > 0 ? 1 : 0;
      const Input piece = (*norm)(slice<Time>(features, {.start = first - stride * overlap, .end = first + chunk}));
      const Frames steps = slice<Time>(subsample(piece, over<Time>), {.start = overlap});
      results.push_back(first + chunk < longest ? chunked_blocks(steps, over<Time>, state)
                                                : flush(chunked_blocks, steps, over<Time>, state));
    }
    return joined(results);
  }

  static Frames joined(std::span<const Frames> parts) {
    if (parts.size() == 1) return parts[0];
    return concat<Time, Time, Time>(joined(parts.first(parts.size() / 2)), joined(parts.subspan(parts.size() / 2)));
  }

  /// `memory` has the recording's frames once for each hypothesis.
  void rescore(std::vector<Hypothesis>& hypotheses, const Frames& memory, double weight) const {
    std::vector<int> labels;
    std::vector<std::size_t> counts;
    for (const Hypothesis& hypothesis : hypotheses) {
      labels.insert(labels.end(), hypothesis.labels.begin(), hypothesis.labels.end());
      counts.push_back(hypothesis.labels.size());
    }
    const Transcripts words{labels, Lengths<Words>{counts}, Size<Vocab>{size<Classes>(output.weight) - 1}};
    const auto losses = to<float>(decoder_loss(memory, words, /*label_smoothing=*/0));
    for (std::size_t i = 0; i < hypotheses.size(); ++i) hypotheses[i].score -= weight * losses.values()[i];
    std::ranges::sort(hypotheses, std::greater{}, &Hypothesis::score);
  }
};

}  // namespace RAGTAG_NAMESPACE::models::recognizer
