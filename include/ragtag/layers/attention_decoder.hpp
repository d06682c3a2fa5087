// A Transformer decoder that scores whole label sequences against an encoder's output. Trained beside CTC (Kim and
// others, 2017), it rescores the best hypotheses of CTC's search in one pass (Yao and others, 2021).
#pragma once

#include "ragtag/layers/embedding.hpp"
#include "ragtag/layers/transformer.hpp"
#include "ragtag/ops/indexing/arange.hpp"
#include "ragtag/ops/indexing/pad.hpp"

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

  /// The logits for each of a sequence's labels and then for its end, given the labels before and the encoder's output.
  template <class Words, class Time>
  Tensor<E, Batch, Words, Classes> operator()(const Tensor<E, Batch, Time, D>& memory,
                                              const Tensor<Index<Vocab>, Batch, Words>& labels) const {
    const auto placed = add_sinusoidal_positions<D>(memory, over<Time>);
    auto x = add_sinusoidal_positions<D>(embedding(with_boundary(labels, {.left = 1})), over<Words>);
    for (const auto& layer : layers) x = layer(x, placed, over<Words, Time>);
    return output(norm(x));
  }

  /// What those logits should give, for `rt::cross_entropy`: the labels, and then the end.
  template <class Words>
  static Tensor<Index<Classes>, Batch, Words> targets(const Tensor<Index<Vocab>, Batch, Words>& labels) {
    return with_boundary(labels, {.right = 1});
  }

 private:
  template <class Words>
  static auto with_boundary(const Tensor<Index<Vocab>, Batch, Words>& labels, PadOptions where) {
    const Size<Vocab> vocabulary{size<Vocab>(labels)};
    where.value = static_cast<double>(vocabulary.value);
    return pad<Words>(as_labels<Classes>(labels, vocabulary), where);
  }
};

}  // namespace RAGTAG_NAMESPACE
