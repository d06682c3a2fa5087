// A Transformer decoder that scores whole label sequences against an encoder's output. Trained beside CTC (Kim and
// others, 2017), it rescores the best hypotheses of CTC's search in one pass (Yao and others, 2021).
#pragma once

#include "ragtag/layers/embedding.hpp"
#include "ragtag/layers/transformer.hpp"
#include "ragtag/losses/cross_entropy.hpp"
#include "ragtag/ops/indexing/pad.hpp"
#include "ragtag/ops/reductions/reduce.hpp"

namespace RAGTAG_NAMESPACE {

/// Pre-norm decoder layers between an embedding and an output layer. Its classes are `WithBlank<Vocab>`, where the last
/// stands for the start and the end of a sequence. It adds sinusoidal positions to the labels and to the memory.
template <class Vocab, class D, class Heads, class Inner, class E = float>
struct AttentionDecoder {
  using Classes = WithBlank<Vocab>;

  Embedding<Classes, D, E> embedding;
  std::vector<TransformerDecoderLayer<D, Heads, Inner, E>> layers;
  LayerNorm<D, E> norm;
  Linear<D, Classes, E> output;
  RAGTAG_MODULE(embedding, layers, norm, output);

  /// `dropout` is that of each layer.
  explicit AttentionDecoder(std::int64_t layer_count = 1, double dropout = 0.1) {
    check_positive("AttentionDecoder", "the number of layers", layer_count);
    while (std::ssize(layers) < layer_count)
      layers.emplace_back(TransformerOptions{.dropout = dropout, .norm_first = true});
  }

  /// Minus the log probability of each sequence's labels and its end, given the encoder's output.
  template <class Words, class Time>
  Tensor<E, Batch> loss(const Tensor<E, Batch, Time, D>& memory, const Tensor<Index<Vocab>, Batch, Words>& labels,
                        double label_smoothing = 0) const {
    const Size<Vocab> vocabulary{size<Vocab>(labels)};
    const auto boundary = static_cast<double>(vocabulary.value);
    const auto classes = as_labels<Classes>(labels, vocabulary);
    const auto placed = add_sinusoidal_positions<D>(memory, over<Time>);
    auto x = add_sinusoidal_positions<D>(embedding(pad<Words>(classes, {.left = 1, .value = boundary})), over<Words>);
    for (const auto& layer : layers) x = layer(x, placed, over<Words, Time>);
    const auto targets = pad<Words>(classes, {.right = 1, .value = boundary});
    return sum<Words>(cross_entropy(output(norm(x)), targets, {.label_smoothing = label_smoothing}));
  }
};

}  // namespace RAGTAG_NAMESPACE
