// Transformer layers (Vaswani and others, 2017), with the parameters of PyTorch's. They use only the public kit for
// authors of layers.
#pragma once

#include "ragtag/layers/attention.hpp"
#include "ragtag/layers/dropout.hpp"
#include "ragtag/layers/layer_norm.hpp"
#include "ragtag/network/apply.hpp"
#include "ragtag/ops/elementwise/activations.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::TransformerEncoderLayer` and `rt::TransformerDecoderLayer`.
struct TransformerOptions {
  bool causal = false;                       ///< self-attention sees no later frame; a decoder layer's never does
  double dropout = 0.1;                      ///< the rate for the attention weights and within each block, in training
  Positions positions = Positions::none;     ///< of the self-attention: none, rotary or relative
  std::int64_t max_distance = 16;            ///< for relative positions: farther keys count as this far
  double rotary_base = 10000;                ///< for rotary positions: the base of the wavelengths
  bool norm_first = false;                   ///< pre-norm: normalises each block's input, and not the sum after it
  Activation activation = Activation::relu;  ///< of the feed-forward block: `relu` or `gelu`
  double epsilon = 1e-5;                     ///< of the layer norms
  std::optional<std::int64_t> window{};      ///< self-attention sees only frames fewer than so many positions away

  /// The self-attention's share of them.
  AttentionOptions attention(bool is_causal) const {
    return {.causal = is_causal,
            .dropout = dropout,
            .positions = positions,
            .max_distance = max_distance,
            .rotary_base = rotary_base,
            .window = window};
  }

  bool operator==(const TransformerOptions&) const = default;
};

/// The parts that `rt::TransformerEncoderLayer` and `rt::TransformerDecoderLayer` are both made of. Each takes the
/// layer, for its `options`, `dropout`, `linear1` and `linear2`.
struct TransformerSublayers {
  /// x + sublayer(x), with a layer norm before or after.
  template <class Layer, class Norm, class X, class Sublayer>
  static X add_and_norm(const Layer& layer, const Norm& norm, const X& x, const Sublayer& sublayer) {
    if (layer.options.norm_first) return x + layer.dropout(sublayer(norm(x)));
    return norm(x + layer.dropout(sublayer(x)));
  }

  /// The feed-forward block, with its skip connection and norm.
  template <class Layer, class Norm, class X>
  static X feed_forward(const Layer& layer, const Norm& norm, const X& input) {
    return add_and_norm(layer, norm, input, [&](const X& x) {
      const bool uses_gelu = layer.options.activation == Activation::gelu;
      auto hidden = uses_gelu ? ragtag::apply(x, layer.linear1, gelu) : ragtag::apply(x, layer.linear1, relu);
      return layer.linear2(layer.dropout(std::move(hidden)));
    });
  }
};

/// Self-attention and a feed-forward block, each with a skip connection and a layer norm. The size of `Heads` is the
/// number of heads, and `Inner` is the width of the feed-forward block. It has the parameters of PyTorch's
/// `nn.TransformerEncoderLayer`. Options: `TransformerOptions`.
template <class D, class Heads, class Inner, class E = float>
struct TransformerEncoderLayer {
  using Input = D;
  using Output = D;

  TransformerOptions options;
  TransformerOptions applied_options = options;  ///< lets `on_make` tell whether `options` have changed
  SelfAttention<D, Heads, E> self_attn{options.attention(options.causal)};
  Linear<D, Inner, E> linear1;
  Linear<Inner, D, E> linear2;
  LayerNorm<D, E> norm1{{.epsilon = options.epsilon}};
  LayerNorm<D, E> norm2{{.epsilon = options.epsilon}};
  Dropout dropout{options.dropout};
  RAGTAG_MODULE(options, applied_options, self_attn, linear1, linear2, norm1, norm2, dropout);

  TransformerEncoderLayer() = default;

  /// With options, which go in braces: `rt::TransformerEncoderLayer<D, Heads, Inner>{{.norm_first = true}}`.
  TransformerEncoderLayer(TransformerOptions chosen) : options(chosen) {}

  /// Called by `rt::make`. Passes `options` on to the members, if they were changed after construction.
  void on_make(const auto&) {
    if (options == applied_options) return;
    applied_options = options;
    self_attn.options = options.attention(options.causal);
    norm1.options.epsilon = options.epsilon;
    norm2.options.epsilon = options.epsilon;
    dropout = Dropout{options.dropout};
  }

  template <class X, class Time>
  using Rule = SequenceRule<D, D, E, X, Time>;

  /// `..., Time, D` to the same dims.
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Result operator()(const X& input, Over<Time> over) const {
    const ProfiledCall call(*this);
    return run(PlainTensor<X>(input), over);
  }
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Error operator()(const X&, Over<Time>) const;

  /// A call without `over<...>` is a compile error.
  template <AnyTensor X>
  NeedsOver<X> operator()(const X&) const;

  using State = KeyValueCache<E>;

  /// The state for the start of a stream.
  State initial_state() const { return {}; }

  template <class X, class Time>
  using StreamRule = SequenceRule<D, D, E, X, Time, SameDims<Types<Batch, Time, D>, DimsOf<X>>>;

  /// Streams a chunk over `Batch, Time, D`. The layer must be causal.
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Result operator()(const X& chunk, Over<Time> over, State& state) const {
    const ProfiledCall call(*this);
    return run(PlainTensor<X>(chunk), over, state);
  }
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Error operator()(const X&, Over<Time>, State&) const;

  /// One frame of each sequence, as `rt::scan` and `rt::beam_search` need it.
  Tensor<E, Batch, D> step(const Tensor<E, Batch, D>& x, State& state) const { return single_step(*this, x, state); }

 private:
  template <class X, class O, class... S>
  X run(const X& input, O over, S&... state) const {
    const X x = TransformerSublayers::add_and_norm(*this, norm1, input,
                                                   [&](const X& h) { return self_attn(h, over, state...); });
    return TransformerSublayers::feed_forward(*this, norm2, x);
  }
};

/// Causal self-attention, attention to an encoder's output, and a feed-forward block, each with a skip connection and a
/// layer norm. The size of `Heads` is the number of heads, and `Inner` is the width of the feed-forward block. It has
/// the parameters of PyTorch's `nn.TransformerDecoderLayer`. Options: `TransformerOptions`.
template <class D, class Heads, class Inner, class E = float>
struct TransformerDecoderLayer {
  TransformerOptions options;
  TransformerOptions applied_options = options;  ///< lets `on_make` tell whether `options` have changed
  SelfAttention<D, Heads, E> self_attn{options.attention(/*is_causal=*/true)};
  CrossAttention<D, Heads, E> multihead_attn{{.dropout = options.dropout}};
  Linear<D, Inner, E> linear1;
  Linear<Inner, D, E> linear2;
  LayerNorm<D, E> norm1{{.epsilon = options.epsilon}};
  LayerNorm<D, E> norm2{{.epsilon = options.epsilon}};
  LayerNorm<D, E> norm3{{.epsilon = options.epsilon}};
  Dropout dropout{options.dropout};
  RAGTAG_MODULE(options, applied_options, self_attn, multihead_attn, linear1, linear2, norm1, norm2, norm3, dropout);

  TransformerDecoderLayer() = default;

  /// With options, which go in braces: `rt::TransformerDecoderLayer<D, Heads, Inner>{{.norm_first = true}}`.
  TransformerDecoderLayer(TransformerOptions chosen) : options(chosen) {}

  /// Called by `rt::make`. Passes `options` on to the members, if they were changed after construction.
  void on_make(const auto&) {
    if (options == applied_options) return;
    applied_options = options;
    self_attn.options = options.attention(/*is_causal=*/true);
    multihead_attn.options.dropout = options.dropout;
    norm1.options.epsilon = options.epsilon;
    norm2.options.epsilon = options.epsilon;
    norm3.options.epsilon = options.epsilon;
    dropout = Dropout{options.dropout};
  }

  template <class X, class M, class Time, class Keys>
  using Rule = typename CrossAttention<D, Heads, E>::template Rule<X, M, Time, Keys>;

  /// `input` over `..., Time, D` and the encoder's `memory` over `..., Keys, D` give `..., Time, D`.
  template <AnyTensor X, AnyTensor M, class Time, class Keys>
  typename Rule<X, M, Time, Keys>::Result operator()(const X& input, const M& memory, Over<Time, Keys> both) const {
    const ProfiledCall call(*this);
    return run(
        PlainTensor<X>(input), [&](const auto& h) { return self_attn(h, over<Time>); },
        [&](const auto& h) { return multihead_attn(h, memory, both); });
  }
  template <AnyTensor X, AnyTensor M, class Time, class Keys>
  typename Rule<X, M, Time, Keys>::Error operator()(const X&, const M&, Over<Time, Keys>) const;

  /// For decoding: the keys and values of the frames so far, and those of the encoder's output.
  struct State {
    KeyValueCache<E> past;
    KeyValueCache<E> memory;
    RAGTAG_STATE(past, memory);
  };

  /// The state for decoding from an encoder's output over `Batch, Keys, D`.
  template <AnyTensor M, class Keys>
  State initial_state(const M& memory, Over<Keys> over) const {
    return {.past = {}, .memory = multihead_attn.remember(memory, over)};
  }

  template <class X, class Time>
  using StreamRule = SequenceRule<D, D, E, X, Time, SameDims<Types<Batch, Time, D>, DimsOf<X>>>;

  /// Decodes a chunk over `Batch, Time, D`, and adds it to the state.
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Result operator()(const X& chunk, Over<Time> over, State& state) const {
    const ProfiledCall call(*this);
    return run(
        PlainTensor<X>(chunk), [&](const auto& h) { return self_attn(h, over, state.past); },
        [&](const auto& h) { return multihead_attn(h, over, state.memory); });
  }
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Error operator()(const X&, Over<Time>, State&) const;

  /// One frame of each sequence, as `rt::scan` and `rt::beam_search` need it.
  Tensor<E, Batch, D> step(const Tensor<E, Batch, D>& x, State& state) const { return single_step(*this, x, state); }

 private:
  template <class X, class Self, class Cross>
  X run(X x, const Self& attend_to_past, const Cross& attend_to_memory) const {
    x = TransformerSublayers::add_and_norm(*this, norm1, x, attend_to_past);
    x = TransformerSublayers::add_and_norm(*this, norm2, x, attend_to_memory);
    return TransformerSublayers::feed_forward(*this, norm3, x);
  }
};

}  // namespace RAGTAG_NAMESPACE
