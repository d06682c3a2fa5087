// `WeightNorm<Layer>` (Salimans and Kingma, 2016): weight = g v / |v|, with a norm for each entry of the weight's first
// dim. It uses only the public kit for authors of layers.
#pragma once

#include "ragtag/expr/operators.hpp"
#include "ragtag/module/make.hpp"
#include "ragtag/network/apply.hpp"
#include "ragtag/network/real_time.hpp"
#include "ragtag/network/streaming.hpp"
#include "ragtag/ops/elementwise/activations.hpp"
#include "ragtag/ops/reductions/reduce.hpp"

namespace RAGTAG_NAMESPACE {

/// Weight normalisation (Salimans and Kingma, 2016) of a layer that has a `weight`: `rt::WeightNorm{rt::Linear<In,
/// Out>{}}`. The layer is called with `weight_g * weight / |weight|`, with a norm for each entry of the weight's first
/// dim. Unlike in PyTorch's `weight_norm`, `weight_g` starts at 1, so each row starts with length 1. It streams and
/// runs in real time if the layer does.
template <class Layer>
class WeightNorm {
  template <class E, class Row, class... Columns>
  static Param<E, Row> one_for_each_row(const Tensor<E, Row, Columns...>&);

 public:
  using Input = InputOf<Layer>;
  using Output = OutputOf<Layer>;
  static constexpr bool frame_wise = FrameWise<Layer>;

  Layer layer;                                                           ///< its `weight` is the direction, v
  decltype(one_for_each_row(layer.weight)) weight_g{init::constant(1)};  ///< each row's length
  RAGTAG_MODULE(layer, weight_g);

  WeightNorm() = default;

  /// Takes over a layer.
  explicit WeightNorm(Layer inner) : layer(std::move(inner)) {}

  /// Calls the layer with the normalised weight. The dims in and out are the layer's.
  template <AnyTensor X, AnyOver... O>
  typename StageRule<Layer, X, O...>::Result operator()(const X& x, O... over) const {
    const ProfiledCall call(*this);
    return call_stage(normalized(), x, over...);
  }
  template <AnyTensor X, AnyOver... O>
  typename StageRule<Layer, X, O...>::Error operator()(const X&, O...) const;

  /// Hands the element-wise stages after it on to the layer.
  template <AnyTensor X, class Activation, AnyOver... O>
  static OutputType<Layer, X, O...> with_epilogue(const WeightNorm& self, const X& x, const Activation& activation,
                                                  O... over) {
    return ragtag::apply(x, over..., self.normalized(), activation);
  }

  using State = StreamState<Layer>;

  /// The state for the start of a stream.
  State initial_state() const { return initial_state_of(layer); }

  /// Streams a chunk through the layer.
  template <AnyTensor X, class Time>
  typename StageRule<Streamed<Layer>, X, Over<Time>>::Result operator()(const X& chunk, Over<Time> over,
                                                                        State& state) const {
    const ProfiledCall call(*this);
    return call_stage(streamed(normalized(), state), chunk, over);
  }
  template <AnyTensor X, class Time>
  typename StageRule<Streamed<Layer>, X, Over<Time>>::Error operator()(const X&, Over<Time>, State&) const;

  /// The state for real-time `step`s: the layer with its normalised weight, and that layer's state. It allocates.
  auto initial_state(FrameTag) const {
    const Inference inference;
    Layer fixed = normalized();
    auto state = initial_state_of(fixed, frame);
    return std::pair{std::move(fixed), std::move(state)};
  }

  /// One frame in real time: it neither allocates nor throws.
  template <class T, class D, class FrameState>
  auto step(const Frame<T, D>& x, FrameState& state) const noexcept {
    return step_stage(state.first, x, state.second);
  }

 private:
  Layer normalized() const { return with_replaced(layer, layer.weight, normalized_weight(layer.weight)); }

  /// Each row is first divided by its largest magnitude, so that its squares neither overflow nor vanish. The result
  /// does not depend on that divisor, which therefore needs no gradient.
  template <class E, class Row, class... Columns>
  Tensor<E, Row, Columns...> normalized_weight(const Tensor<E, Row, Columns...>& v) const {
    if constexpr (sizeof...(Columns) == 0) {
      return fuse([](auto value, auto g) { return g * value / abs(value); }, v, weight_g);
    } else {
      auto scaled = v / max<Columns...>(abs(detach(v)));
      auto factors = weight_g / sqrt(sum<Columns...>(square(scaled)));
      return std::move(scaled) * std::move(factors);
    }
  }
};

}  // namespace RAGTAG_NAMESPACE
