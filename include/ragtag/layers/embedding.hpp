// `Embedding<Vocab, Out>`: labels of Vocab become vectors along the new last dim Out.
#pragma once

#include "ragtag/module/make.hpp"
#include "ragtag/ops/indexing/embedding.hpp"
#include "ragtag/ops/products/linear.hpp"

namespace RAGTAG_NAMESPACE {

/// A table with a learned vector along `Out` for each label of `Vocab`, initialised from the standard normal
/// distribution. PyTorch's `nn.Embedding`.
template <class Vocab, class Out, class E = float>
struct Embedding {
  using Output = Out;
  static constexpr bool frame_wise = true;

  Param<E, Vocab, Out> weight{init::normal()};
  RAGTAG_MODULE(weight);

  template <class X>
  using Rule = detail::Gives<E, detail::Join<DimsOf<X>, Types<Out>>, SameElement<Index<Vocab>, ElementOf<X>>>;

  /// Labels of `Vocab` over `...` to their vectors over `..., Out`.
  template <AnyTensor X>
  typename Rule<X>::Result operator()(const X& labels) const {
    return detail::ResultOf<Rule<X>>(detail::embed(detail::array_of(labels), detail::array_of(weight)));
  }
  template <AnyTensor X>
  typename Rule<X>::Error operator()(const X&) const;

  /// An output layer with tied weights: `..., Out` to `..., Vocab`, by the product of `x` with each label's vector.
  template <AnyTensor X>
  typename FeatureRule<Out, Vocab, E, X>::Result logits(const X& x) const {
    auto y = detail::linear<E>("Embedding", detail::array_of(detail::moved_last<Out>(x)), detail::array_of(weight), {});
    return detail::moved_back<detail::ResultOf<FeatureRule<Out, Vocab, E, X>>, Vocab>(std::move(y));
  }
  template <AnyTensor X>
  typename FeatureRule<Out, Vocab, E, X>::Error logits(const X&) const;

  /// What `rt::compact` and `rt::quantize` replace.
  friend auto& product_weights(Embedding& layer) { return layer.weight; }
  /// Its rows are read one by one, and it may be the output layer too, so it never gets fewer than 8 bits.
  friend void is_a_table(const Embedding&) {}
};

}  // namespace RAGTAG_NAMESPACE
