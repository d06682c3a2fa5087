// Stochastic gradient descent, with PyTorch's form of momentum.
#pragma once

#include "ragtag/optim/optimizer.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::Sgd`.
struct SgdOptions {
  Schedule learning_rate = 1e-3;  ///< a number, a schedule, or a function of the step
  double momentum = 0;            ///< velocity = momentum * velocity + gradient
  bool nesterov = false;          ///< steps along gradient + momentum * velocity, and not along the velocity
  double weight_decay = 0;        ///< an L2 penalty: the weights times this are added to the gradient
};

namespace detail {

template <class E>
struct SgdStep {
  double learning_rate;
  double momentum;
  double weight_decay;
  bool nesterov;
  In<E> gradient;
  Out<E> weights;
  Out<E> velocity;  // no velocity without momentum

  /// The same step, from some value of the gradient and of the parameter on.
  SgdStep from(Int first_of_gradient, Int first) const {
    SgdStep part = *this;
    part.gradient = gradient + first_of_gradient;
    part.weights = weights + first;
    if (velocity) part.velocity = velocity + first;
    return part;
  }

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    using V = typename At::Value;
    const V w = at.load(weights + at.index);
    V step = at.load(gradient + at.index) + math::all<V>(weight_decay) * w;
    if (velocity) {
      const V v = math::all<V>(momentum) * at.load(velocity + at.index) + step;
      at.store(velocity + at.index, v);
      step = nesterov ? step + math::all<V>(momentum) * v : v;
    }
    at.store(weights + at.index, w - math::all<V>(learning_rate) * step);
  }
};

struct SgdMethod {
  static constexpr const char* name = "Sgd";

  static void check(const SgdOptions& options) {
    check_not_negative(name, "momentum", options.momentum);
    check_not_negative(name, "weight_decay", options.weight_decay);
  }

  template <class E>
  static SgdStep<E> step(const SgdOptions& options, double learning_rate, double weight_decay, Array<E>& weights,
                         ParameterState& state, KernelBatch& batch) {
    const Out<E> velocity = options.momentum > 0 ? state.moment<E>(0, weights.shape, batch) : Out<E>{};
    return SgdStep<E>{.learning_rate = learning_rate,
                      .momentum = options.momentum,
                      .weight_decay = weight_decay,
                      .nesterov = options.nesterov,
                      .gradient = {},
                      .weights = weights.edit(),
                      .velocity = velocity};
  }
};

}  // namespace detail

/// Stochastic gradient descent, with the formula and the defaults of PyTorch's `optim.SGD`: `rt::Sgd
/// optimizer{{.learning_rate = 0.1, .momentum = 0.9}}`. Options: `SgdOptions`.
class Sgd : public detail::Optimizer<SgdOptions, detail::SgdMethod> {
 public:
  using Optimizer::Optimizer;
};

}  // namespace RAGTAG_NAMESPACE
