// The Conformer's block (Gulati and others, 2020). It uses only the public kit for authors of layers.
#pragma once

#include "ragtag/layers/attention.hpp"
#include "ragtag/layers/batch_norm.hpp"
#include "ragtag/layers/conv.hpp"
#include "ragtag/layers/dropout.hpp"
#include "ragtag/layers/layer_norm.hpp"
#include "ragtag/network/apply.hpp"
#include "ragtag/ops/elementwise/glu.hpp"
#include "ragtag/ops/shape/reshape.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::ConformerLayer`.
struct ConformerOptions {
  std::int64_t kernel = 31;                   ///< the width of the depthwise convolution
  bool causal = false;                        ///< attention and convolution see no later frame; streaming needs this
  double dropout = 0.1;                       ///< the rate for the attention weights and within each block, in training
  Positions positions = Positions::relative;  ///< none, rotary or relative
  std::int64_t max_distance = 16;             ///< for relative positions: farther keys count as this far
  double rotary_base = 10000;                 ///< for rotary positions: the base of the wavelengths
  std::optional<std::int64_t> window{};       ///< attention sees only frames fewer than so many positions away

  /// The self-attention's share of them.
  AttentionOptions attention() const {
    return {.causal = causal,
            .dropout = dropout,
            .positions = positions,
            .max_distance = max_distance,
            .rotary_base = rotary_base,
            .window = window};
  }

  bool operator==(const ConformerOptions&) const = default;
};

/// A Conformer block (Gulati and others, 2020): half a feed-forward step, self-attention, a convolution block, another
/// half step, and a layer norm. The size of `Heads` is the number of heads, and `Inner` is the width of the
/// feed-forward steps. Options: `ConformerOptions`.
template <class D, class Heads, class Inner, class E = float>
struct ConformerLayer {
  using Input = D;
  using Output = D;

  /// The parameters of one of the two feed-forward steps.
  struct FeedForward {
    LayerNorm<D, E> norm;
    Linear<D, Inner, E> linear1;
    Linear<Inner, D, E> linear2;
    RAGTAG_MODULE(norm, linear1, linear2);
  };

  ConformerOptions options;
  ConformerOptions applied_options = options;  ///< lets `on_make` tell whether `options` have changed
  FeedForward ffn1{};
  FeedForward ffn2{};
  LayerNorm<D, E> attention_norm;
  LayerNorm<D, E> conv_norm;
  LayerNorm<D, E> final_norm;
  SelfAttention<D, Heads, E> self_attn{options.attention()};
  Linear<D, Times<D, 2>, E> pointwise1;
  Conv1d<D, D, E> depthwise_conv{
      {.kernel = options.kernel, .padding = options.causal ? causal : same, .groups = depthwise}};
  BatchNorm<D, E> batch_norm;
  Linear<D, D, E> pointwise2;
  Dropout dropout{options.dropout};
  RAGTAG_MODULE(options, applied_options, ffn1, ffn2, attention_norm, conv_norm, final_norm, self_attn, pointwise1,
                depthwise_conv, batch_norm, pointwise2, dropout);

  ConformerLayer() = default;

  /// With options, which go in braces: `rt::ConformerLayer<D, Heads, Inner>{{.kernel = 15}}`.
  ConformerLayer(ConformerOptions chosen) : options(chosen) {}

  /// Called by `rt::make`. Passes `options` on to the members, if they were changed after construction.
  void on_make(const auto&) {
    pointwise1.weight.set_parts(2);  // the GLU's values and gates
    pointwise1.bias->set_parts(2);
    if (options == applied_options) return;
    applied_options = options;
    self_attn.options = options.attention();
    depthwise_conv.options.kernel = options.kernel;
    depthwise_conv.options.padding = options.causal ? causal : same;
    dropout = Dropout{options.dropout};
  }

  template <class X, class Time>
  using Rule = SequenceRule<D, D, E, X, Time>;

  /// `..., Time, D` to the same dims.
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Result operator()(const X& input, Over<Time> over) const {
    const ProfiledCall call(*this);
    return run(MovedLast<X, Time, D>(input), over, self_attn, depthwise_conv);
  }
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Error operator()(const X&, Over<Time>) const;

  /// A call without `over<...>` is a compile error.
  template <AnyTensor X>
  NeedsOver<X> operator()(const X&) const;

  /// For streaming: the keys and values so far, and the frames that the convolution still needs.
  struct State {
    KeyValueCache<E> attention;
    StreamBuffer convolution;
    RAGTAG_STATE(attention, convolution);
  };

  /// The state for the start of a stream.
  State initial_state() const { return {}; }

  template <class X, class Time>
  using StreamRule = SequenceRule<D, D, E, X, Time, SameDims<Types<Batch, Time, D>, DimsOf<X>>>;

  /// Streams a chunk over `Batch, Time, D`. The layer must be causal.
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Result operator()(const X& chunk, Over<Time> over, State& state) const {
    const ProfiledCall call(*this);
    return run(Tensor<E, Batch, Time, D>(chunk), over, streamed(self_attn, state.attention),
               streamed(depthwise_conv, state.convolution));
  }
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Error operator()(const X&, Over<Time>, State&) const;

  /// The block, with stages in the place of `self_attn` and `depthwise_conv`. Each is called as `stage(x, over)`.
  template <class X, class O, class Attention, class Convolution>
  X run(const X& input, O over, const Attention& attention, const Convolution& convolution) const {
    X x = half_step(ffn1, input);
    x += dropout(attention(attention_norm(x), over));
    const auto gated = glu<D, Times<D, 2>>(pointwise1(conv_norm(x)));
    x += dropout(pointwise2(silu(batch_norm(convolution(gated, over)))));
    return final_norm(half_step(ffn2, x));
  }

 private:
  /// x + feed_forward(x) / 2
  template <class X>
  X half_step(const FeedForward& block, const X& x) const {
    auto y = ragtag::apply(x, block.norm, block.linear1, silu, dropout, block.linear2, dropout);
    return fuse([](auto before, auto change) { return before + 0.5 * change; }, x, std::move(y));
  }
};

}  // namespace RAGTAG_NAMESPACE
