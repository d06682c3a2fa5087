// `Linear<In, Out>`: y = x W' + b along the dim In, which becomes Out.
#pragma once

#include <optional>

#include "ragtag/module/make.hpp"
#include "ragtag/ops/products/linear.hpp"
#include "ragtag/ops/streaming/real_time_states.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::Linear`.
struct LinearOptions {
  bool bias = true;  ///< adds a learned bias
};

/// y = x W' + b along the dim `In`, which becomes `Out`. The two may be the same dim. It has the parameters and the
/// initial values of PyTorch's `nn.Linear`. Options: `LinearOptions`.
template <class In, class Out, class E = float>
struct Linear {
  using Input = In;
  using Output = Out;
  static constexpr bool frame_wise = true;

  Param<E, Out, std::conditional_t<std::is_same_v<In, Out>, Twin<In>, In>> weight;
  std::optional<Param<E, Out>> bias{std::in_place};
  RAGTAG_MODULE(weight, bias);

  Linear() = default;

  /// With options, which go in braces: `rt::Linear<In, Out>{{.bias = false}}`.
  Linear(LinearOptions options) {
    if (!options.bias) bias.reset();
  }

  /// Called by `rt::make`. Chooses the bias's initialiser, which depends on the size of `In`.
  void on_make(const auto& sizes) {
    if (bias) bias->set_default_initializer(init::fan_in_uniform(sizes.template size<In>()));
  }

  /// `..., In` to `..., Out`.
  template <AnyTensor X>
  typename FeatureRule<In, Out, E, X>::Result operator()(const X& x) const {
    return activated(x, detail::Argument<0>{});
  }
  template <AnyTensor X>
  typename FeatureRule<In, Out, E, X>::Error operator()(const X&) const;

  /// The state for real-time `step`s. It allocates, and copies the weights.
  auto initial_state(FrameTag) const {
    return detail::LinearFrames<E, In, Out>(weight.values().data(), detail::values_if_any(bias));
  }

  /// One frame in real time: it neither allocates nor throws.
  template <class T>
  Frame<T, Out> step(const Frame<T, In>& x, detail::LinearFrames<T, In, Out>& state) const noexcept {
    return state.step(x);
  }

  /// What `rt::compact` and `rt::quantize` replace.
  friend auto& product_weights(Linear& layer) { return layer.weight; }

  /// The layer's result with an element-wise `activation` fused into its product. Chains and `rt::apply` call this.
  template <class X, class Activation>
  static typename FeatureRule<In, Out, E, X>::Result with_epilogue(const Linear& layer, const X& x,
                                                                   const Activation& activation) {
    return layer.activated(x, activation(detail::Argument<0>{}));
  }

 private:
  template <class X, class F>
  auto activated(const X& x, const F& activation) const {
    const detail::Array<E> none;
    auto y = detail::linear("Linear", detail::array_of(detail::moved_last<In>(x)), detail::array_of(weight),
                            bias ? detail::array_of(*bias) : none, activation);
    return detail::moved_back<detail::ResultOf<FeatureRule<In, Out, E, X>>, Out>(std::move(y));
  }
};

}  // namespace RAGTAG_NAMESPACE
