// `LayerNorm<D>`: mean 0 and variance 1 along D, then a learned scale and shift.
#pragma once

#include <optional>

#include "ragtag/module/make.hpp"
#include "ragtag/ops/normalization/layer_norm.hpp"
#include "ragtag/ops/streaming/real_time_states.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::LayerNorm`.
struct LayerNormOptions {
  double epsilon = 1e-5;  ///< added to the variance
  bool bias = true;       ///< learns a shift
};

/// Layer normalisation (Ba and others, 2016): mean 0 and variance 1 along `D`, then a learned scale and shift.
/// PyTorch's `nn.LayerNorm`. Options: `LayerNormOptions`.
template <class D, class E = float>
struct LayerNorm {
  using Input = D;
  using Output = D;
  static constexpr bool frame_wise = true;

  LayerNormOptions options;
  Param<E, D> weight{init::constant(1)};
  std::optional<Param<E, D>> bias{std::in_place, init::constant(0)};
  RAGTAG_MODULE(options, weight, bias);

  LayerNorm() = default;

  /// With options, which go in braces: `rt::LayerNorm<D>{{.bias = false}}`.
  LayerNorm(LayerNormOptions chosen) : options(chosen) { check_not_negative("LayerNorm", "epsilon", options.epsilon); }

  /// Called by `rt::make`. Checks the options, and fits the parameters to them.
  void on_make(const auto&) {
    check_not_negative("LayerNorm", "epsilon", options.epsilon);
    if (!options.bias) bias.reset();
  }

  /// `..., D` to the same dims.
  template <AnyTensor X>
  typename FeatureRule<D, D, E, X>::Result operator()(const X& x) const {
    const auto& scale = detail::array_of(weight);
    const auto shift = bias ? detail::array_of(*bias) : detail::Array<E>();
    return detail::moved_back<PlainTensor<X>, D>(
        detail::layer_norm(detail::array_of(detail::moved_last<D>(x)), scale, shift, options.epsilon));
  }
  template <AnyTensor X>
  typename FeatureRule<D, D, E, X>::Error operator()(const X&) const;

  /// The state for real-time `step`s. It allocates, and copies the weights.
  auto initial_state(FrameTag) const {
    return detail::NormFrames<E, D>(weight.values().data(), detail::values_if_any(bias), options.epsilon,
                                    /*centers=*/true);
  }

  /// One frame in real time: it neither allocates nor throws.
  template <class T>
  Frame<T, D> step(const Frame<T, D>& x, detail::NormFrames<T, D>& state) const noexcept {
    return state.step(x);
  }
};

}  // namespace RAGTAG_NAMESPACE
