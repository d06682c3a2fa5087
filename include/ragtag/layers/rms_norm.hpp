// `RmsNorm<D>`: a root mean square of 1 along D, then a learned scale.
#pragma once

#include <limits>
#include <optional>

#include "ragtag/module/make.hpp"
#include "ragtag/ops/normalization/layer_norm.hpp"
#include "ragtag/ops/streaming/real_time_states.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::RmsNorm`.
struct RmsNormOptions {
  std::optional<double> epsilon{};  ///< by default the element type's machine epsilon, or that of a loaded file
};

/// x / sqrt(mean(x^2) + epsilon) along `D`, then a learned scale (Zhang and Sennrich, 2019). PyTorch's `nn.RMSNorm`.
/// Options: `RmsNormOptions`.
template <class D, class E = float>
struct RmsNorm {
  using Input = D;
  using Output = D;
  static constexpr bool frame_wise = true;

  RmsNormOptions options;
  Param<E, D> weight{init::constant(1)};
  RAGTAG_MODULE(options, weight);

  RmsNorm() = default;

  /// With options, which go in braces: `rt::RmsNorm<D>{{.epsilon = 1e-6}}`.
  RmsNorm(RmsNormOptions chosen) : options(chosen) { check_options(); }

  /// Called by `rt::make`. Checks the options, and has the default epsilon saved with the weight.
  void on_make(const auto&) {
    check_options();
    auto& saved = untyped(weight).options.saved_default;
    if (!saved) saved = default_epsilon;
  }

  /// The epsilon in use: that of the options, or else that of a loaded file, or else the element type's machine
  /// epsilon.
  double epsilon() const { return options.epsilon.value_or(saved_default_of(weight).value_or(default_epsilon).value); }

  /// `..., D` to the same dims.
  template <AnyTensor X>
  typename FeatureRule<D, D, E, X>::Result operator()(const X& x) const {
    const auto& scale = detail::array_of(weight);
    return detail::moved_back<PlainTensor<X>, D>(detail::layer_norm(detail::array_of(detail::moved_last<D>(x)), scale,
                                                                    /*shift=*/{}, epsilon(),
                                                                    /*centers=*/false));
  }
  template <AnyTensor X>
  typename FeatureRule<D, D, E, X>::Error operator()(const X&) const;

  /// The state for real-time `step`s. It allocates, and copies the weights.
  auto initial_state(FrameTag) const {
    return detail::NormFrames<E, D>(weight.values().data(), nullptr, epsilon(), /*centers=*/false);
  }

  /// One frame in real time: it neither allocates nor throws.
  template <class T>
  Frame<T, D> step(const Frame<T, D>& x, detail::NormFrames<T, D>& state) const noexcept {
    return state.step(x);
  }

 private:
  static constexpr detail::SavedDefault default_epsilon{.today = std::numeric_limits<detail::Scalar<E>>::epsilon(),
                                                        .in_old_files = 1e-5};

  void check_options() const { check_not_negative("RmsNorm", "epsilon", options.epsilon.value_or(0)); }
};

}  // namespace RAGTAG_NAMESPACE
