// Adam (Kingma and Ba, 2015) and AdamW (Loshchilov and Hutter, 2019): one pass over each parameter.
#pragma once

#include "ragtag/optim/optimizer.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::Adam`.
struct AdamOptions {
  Schedule learning_rate = 1e-3;  ///< a number, a schedule, or a function of the step
  double beta1 = 0.9;             ///< the decay of the gradient's moving average
  double beta2 = 0.999;           ///< the decay of its square's moving average
  double epsilon = 1e-8;          ///< added to the denominator
  double weight_decay = 0;        ///< an L2 penalty: the weights times this are added to the gradient
  bool nesterov = false;          ///< steps along the next moving average, as TensorFlow's Nadam does
};

/// Options of `rt::AdamW`.
struct AdamWOptions {
  Schedule learning_rate = 1e-3;  ///< a number, a schedule, or a function of the step
  double beta1 = 0.9;             ///< the decay of the gradient's moving average
  double beta2 = 0.999;           ///< the decay of its square's moving average
  double epsilon = 1e-8;          ///< added to the denominator
  double weight_decay = 0.01;     ///< each update multiplies the weights by 1 - learning rate * this
};

namespace detail {

template <class E>
struct AdamStep {
  double beta1;
  double beta2;
  double epsilon;
  double step_size;                      // the learning rate over 1 - beta1^steps
  double inverse_sqrt_bias_correction2;  // 1 / sqrt(1 - beta2^steps)
  double l2_decay;                       // Adam's weight decay
  double weight_factor;                  // AdamW's
  double lookahead;                      // the gradient's own share in the step: 1 - beta1 with Nesterov's momentum
  In<E> gradient;
  Out<E> weights;
  Out<E> exp_avg;
  Out<E> exp_avg_sq;

  /// The same step, from some value of the gradient and of the parameter on.
  AdamStep from(Int first_of_gradient, Int first) const {
    AdamStep part = *this;
    part.gradient = gradient + first_of_gradient;
    part.weights = weights + first;
    part.exp_avg = exp_avg + first;
    part.exp_avg_sq = exp_avg_sq + first;
    return part;
  }

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    using V = typename At::Value;
    using math::all;
    const V w = at.load(weights + at.index);
    const V g = at.load(gradient + at.index) + all<V>(l2_decay) * w;
    const V mean = all<V>(beta1) * at.load(exp_avg + at.index) + all<V>(1 - beta1) * g;
    const V square = all<V>(beta2) * at.load(exp_avg_sq + at.index) + all<V>(1 - beta2) * g * g;
    at.store(exp_avg + at.index, mean);
    at.store(exp_avg_sq + at.index, square);
    const V direction = mean + all<V>(lookahead) * (g - mean);
    at.store(
        weights + at.index,
        all<V>(weight_factor) * w - all<V>(step_size) * direction /
                                        (math::sqrt(square) * all<V>(inverse_sqrt_bias_correction2) + all<V>(epsilon)));
  }
};

template <bool decoupled>
struct AdamMethod {
  static constexpr const char* name = decoupled ? "AdamW" : "Adam";

  static void check(const auto& options) {
    check_decay_rate(name, "beta1", options.beta1);
    check_decay_rate(name, "beta2", options.beta2);
    check_not_negative(name, "epsilon", options.epsilon);
    check_not_negative(name, "weight_decay", options.weight_decay);
  }

  template <class E>
  static AdamStep<E> step(const auto& options, double learning_rate, double weight_decay, Array<E>& weights,
                          ParameterState& state, KernelBatch& batch) {
    const auto steps = static_cast<double>(state.steps);
    const double bias_correction1 = 1 - std::pow(options.beta1, steps);
    const double bias_correction2 = 1 - std::pow(options.beta2, steps);
    double lookahead = 0;
    if constexpr (!decoupled) lookahead = options.nesterov ? 1 - options.beta1 : 0;
    return AdamStep<E>{.beta1 = options.beta1,
                       .beta2 = options.beta2,
                       .epsilon = options.epsilon,
                       .step_size = learning_rate / bias_correction1,
                       .inverse_sqrt_bias_correction2 = 1 / std::sqrt(bias_correction2),
                       .l2_decay = decoupled ? 0 : weight_decay,
                       .weight_factor = decoupled ? 1 - learning_rate * weight_decay : 1,
                       .lookahead = lookahead,
                       .gradient = {},
                       .weights = weights.edit(),
                       .exp_avg = state.moment<E>(0, weights.shape, batch),
                       .exp_avg_sq = state.moment<E>(1, weights.shape, batch)};
  }
};

}  // namespace detail

/// Adam (Kingma and Ba, 2015), with the formula and the defaults of PyTorch's `optim.Adam`: `rt::Adam
/// optimizer{{.learning_rate = 1e-3}}`. Options: `AdamOptions`.
class Adam : public detail::Optimizer<AdamOptions, detail::AdamMethod<false>> {
 public:
  using Optimizer::Optimizer;
};

/// Adam with decoupled weight decay (Loshchilov and Hutter, 2019), with the formula and the defaults of PyTorch's
/// `optim.AdamW`. Options: `AdamWOptions`.
class AdamW : public detail::Optimizer<AdamWOptions, detail::AdamMethod<true>> {
 public:
  using Optimizer::Optimizer;
};

}  // namespace RAGTAG_NAMESPACE
