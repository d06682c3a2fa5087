// `BatchNorm<D>`: normalises each entry of D over all real frames of the batch, or by running statistics.
#pragma once

#include "ragtag/expr/operators.hpp"
#include "ragtag/module/make.hpp"
#include "ragtag/module/profiled_call.hpp"
#include "ragtag/ops/normalization/batch_norm.hpp"
#include "ragtag/ops/reductions/reduce.hpp"
#include "ragtag/ops/streaming/real_time_states.hpp"
#include "ragtag/tensor/create.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::BatchNorm`.
struct BatchNormOptions {
  double epsilon = 1e-5;     ///< added to the variance
  double momentum = 0.1;     ///< running += momentum * (batch - running)
  bool scale = true;         ///< learns a scale, `weight`
  bool bias = true;          ///< learns a shift, `bias`
  bool unbiased = true;      ///< keeps an unbiased running variance, as PyTorch does; the batch's own is always biased
  double running_share = 0;  ///< the running statistics' share in those that training normalises by
  bool always_use_batch = false;  ///< normalises as in training outside it too
};

namespace detail {

inline void check_batch_norm(const BatchNormOptions& options) {
  check_not_negative("BatchNorm", "epsilon", options.epsilon);
  check_probability("BatchNorm", "momentum", options.momentum);
  check_probability("BatchNorm", "running_share", options.running_share);
}

/// Normalises each entry of the last axis. The scale and the shift may be missing. Also returns whether it asked for
/// the running statistics to be updated. A `running_override` is read in their place, but is not updated.
template <class E>
std::pair<Array<E>, bool> normalize_batch(const Array<E>& x, const BatchNormOptions& options, const Array<E>& scale,
                                          const Array<E>& shift, const Array<E>& running_mean,
                                          const Array<E>& running_variance,
                                          const std::optional<ColumnMoments<E>>& running_override = {}) {
  check_same("BatchNorm", x.shape.back(), Axis{{}, running_mean.size()});
  const Shape shape({x.shape.back()});
  const auto blend = [&](const Array<E>& a, double a_share, const Array<E>& b, double b_share) {
    Array<E> sum(shape);
    assign(flat<E>(shape.size()), sum.write(), cells(a.read()) * a_share + cells(b.read()) * b_share);
    return sum;
  };
  const double batch_share = is_training() || options.always_use_batch ? 1 - options.running_share : 0;
  ColumnMoments<E> used{.mean = running_mean.viewed_as(shape), .variance = running_variance.viewed_as(shape)};
  if (running_override) used = *running_override;
  const ColumnMoments<E> batch = is_training() || batch_share > 0 ? column_moments(x) : used;
  const bool updates_statistics = is_training() && batch.frames > 0;
  if (updates_statistics) {
    request_change(running_mean, batch.mean, 1 - options.momentum, options.momentum);
    const double bessel_correction = options.unbiased && batch.frames > 1 ? batch.frames / (batch.frames - 1) : 1;
    request_change(running_variance, batch.variance, 1 - options.momentum, options.momentum * bessel_correction);
  }
  if (batch_share == 1) {
    used = batch;
  } else if (batch_share > 0) {
    used = {.mean = blend(batch.mean, batch_share, used.mean, 1 - batch_share),
            .variance = blend(batch.variance, batch_share, used.variance, 1 - batch_share)};
  }
  const Array<E> weight = scale ? scale : filled<E>(shape, 1);
  const Array<E> bias = shift ? shift : filled<E>(shape, 0);
  return {batch_norm(x, used, batch, batch_share, weight, bias, options.epsilon), updates_statistics};
}

}  // namespace detail

/// Batch normalisation (Ioffe and Szegedy, 2015): `..., D` to the same dims. Each entry of `D` gets mean 0 and variance
/// 1 over all other dims, and then a learned scale and shift. It has the parameters and buffers of PyTorch's
/// `nn.BatchNorm1d` and its kin. Options: `BatchNormOptions`.
template <class D, class E = float>
struct BatchNorm {
  using Input = D;
  using Output = D;
  static constexpr bool frame_wise = true;

  BatchNormOptions options;
  std::optional<Param<E, D>> weight{std::in_place, init::constant(1)};
  std::optional<Param<E, D>> bias{std::in_place, init::constant(0)};
  Buffer<E, D> running_mean;
  Buffer<E, D> running_var{init::constant(1)};
  Buffer<E> num_batches_tracked;
  RAGTAG_MODULE(options, weight, bias, running_mean, running_var, num_batches_tracked);

  BatchNorm() = default;

  /// With options, which go in braces: `rt::BatchNorm<D>{{.momentum = 0.01}}`.
  BatchNorm(BatchNormOptions chosen) : options(chosen) { detail::check_batch_norm(options); }

  /// Called by `rt::make`. Checks the options, and fits the parameters to them.
  void on_make(const auto&) {
    detail::check_batch_norm(options);
    if (!options.scale) weight.reset();
    if (!options.bias) bias.reset();
    num_batches_tracked.set_optional(true);
  }

  /// Normalises by the batch's statistics in training, and else by the running ones. Those change in the optimiser's
  /// `update`, and not here.
  template <AnyTensor X>
  typename FeatureRule<D, D, E, X>::Result operator()(const X& x) const {
    const ProfiledCall call(*this);
    using detail::array_of;
    const detail::Array<E> none;
    auto [y, updates_statistics] =
        detail::normalize_batch(array_of(detail::moved_last<D>(x)), options, weight ? array_of(*weight) : none,
                                bias ? array_of(*bias) : none, array_of(running_mean), array_of(running_var));
    if (updates_statistics) num_batches_tracked.add(ones<E>());
    return detail::moved_back<PlainTensor<X>, D>(std::move(y));
  }
  template <AnyTensor X>
  typename FeatureRule<D, D, E, X>::Error operator()(const X&) const;

  /// The state for real-time `step`s, which use the running statistics as they are now.
  auto initial_state(FrameTag) const {
    if (options.always_use_batch) detail::fail("BatchNorm: with always_use_batch, it cannot take one frame at a time");
    detail::BatchNormFrames<E, D> state(detail::values_if_any(weight), detail::values_if_any(bias));
    for (std::size_t i = 0; i < state.scale.size(); ++i) {
      state.scale[i] /= std::sqrt(running_var.values()[i] + static_cast<E>(options.epsilon));
      state.mean[i] = running_mean.values()[i];
    }
    return state;
  }

  /// One frame in real time: it neither allocates nor throws.
  template <class T>
  Frame<T, D> step(const Frame<T, D>& x, detail::BatchNormFrames<T, D>& state) const noexcept {
    return state.step(x);
  }
};

}  // namespace RAGTAG_NAMESPACE
