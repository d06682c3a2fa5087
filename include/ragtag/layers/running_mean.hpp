// `RunningMean<D>`: a mean that follows the batches of training.
#pragma once

#include "ragtag/module/make.hpp"
#include "ragtag/module/profiled_call.hpp"
#include "ragtag/ops/normalization/batch_norm.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::RunningMean`.
struct RunningMeanOptions {
  double momentum = 0.1;      ///< mean += momentum * (batch's mean - mean)
  double initial = 0;         ///< the value that each entry starts at
  bool distribution = false;  ///< starts at the uniform distribution, 1 / size, instead
};

/// An exponential moving average of its input over all dims but `D`, as for label priors. Options:
/// `RunningMeanOptions`.
template <class D, class E = float>
struct RunningMean {
  RunningMeanOptions options;
  Buffer<E, D> mean;
  RAGTAG_MODULE(options, mean);

  RunningMean() = default;

  /// With options, which go in braces: `rt::RunningMean<D>{{.momentum = 0.01}}`.
  RunningMean(RunningMeanOptions chosen) : options(chosen) {
    check_probability("RunningMean", "momentum", options.momentum);
  }

  /// Called by `rt::make`. Chooses the initial value.
  void on_make(const auto& sizes) {
    const double initial = options.distribution ? 1 / static_cast<double>(sizes.template size<D>()) : options.initial;
    mean.set_default_initializer(init::constant(initial));
  }

  template <class X>
  using Rule = DimRule<Tensor<E, D>, FeatureRule<D, D, E, X>>;

  /// `..., D` to the running mean over `D`. In a training step, the optimiser's `update` then moves it towards this
  /// batch's mean.
  template <AnyTensor X>
  typename Rule<X>::Result operator()(const X& x) const {
    const ProfiledCall call(*this);
    if (!is_training()) return mean;
    const auto moments = detail::column_moments(detail::array_of(detail::moved_last<D>(x)));
    if (moments.frames > 0) mean.blend(Tensor<E, D>(moments.mean), options.momentum);
    return mean;
  }
  template <AnyTensor X>
  typename Rule<X>::Error operator()(const X&) const;
};

}  // namespace RAGTAG_NAMESPACE
