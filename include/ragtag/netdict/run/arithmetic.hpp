// The kernels of the element-wise ops, the reductions and the products.
#pragma once

#include "ragtag/netdict/run/frame.hpp"
#include "ragtag/ops/elementwise/gradient_control.hpp"
#include "ragtag/ops/normalization/softmax.hpp"
#include "ragtag/ops/products/dot.hpp"
#include "ragtag/ops/reductions/argmax.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

struct Log1p {
  template <class V> RAGTAG_FORMULA V operator()(V x) const { return math::log1p(x); }
  template <class V> RAGTAG_FORMULA V backward(V dy, V x, V) const { return dy / (x + math::all<V>(1)); }
};

template <class E>
Array<E> function_of(Function kind, Array<E> x) {
  const auto with = [&](const auto& f) { return map(f(Argument<0>{}), std::move(x)); };
  switch (kind) {
    case Function::identity: return x;
    case Function::stop_gradient: return x.detached();
    case Function::abs: return with(ragtag::abs);
    case Function::ceil: return with(ragtag::ceil);
    case Function::cos: return with(ragtag::cos);
    case Function::elu: return with(elu);
    case Function::exp: return with(ragtag::exp);
    case Function::floor: return with(ragtag::floor);
    case Function::gelu: return with(gelu);
    case Function::gelu_tanh: return with(gelu_tanh);
    case Function::leaky_relu: return with(leaky_relu_with(0.2));
    case Function::log: return with(ragtag::log);
    case Function::log1p: return with(function(Log1p{}));
    case Function::log_sigmoid: return with(log_sigmoid);
    case Function::relu: return with(relu);
    case Function::selu: return with(selu);
    case Function::sigmoid: return with(sigmoid);
    case Function::silu: return with(silu);
    case Function::sin: return with(ragtag::sin);
    case Function::softplus: return with(softplus);
    case Function::softsign: return with(softsign);
    case Function::sqrt: return with(ragtag::sqrt);
    case Function::square: return with(square);
    case Function::tanh: return with(ragtag::tanh);
  }
  return x;
}

template <class E>
Array<E> compute(const op::Apply& op, KernelCall<E>& call) {
  return function_of(op.function, std::move(call.inputs[0]));
}

template <class E>
Operand<E> operand_of(const KernelCall<E>& call, int input, const Axes& places) {
  return {&call.inputs[input], call.places(input, places), true};
}

template <class E>
Array<E> compute(const op::Combine& op, KernelCall<E>& call) {
  const Operands<E, 2> operands{operand_of(call, 0, op.places[0]), operand_of(call, 1, op.places[1])};
  const auto with = [&](auto f) { return map("its inputs", formula(f, Argument<0>{}, Argument<1>{}), operands); };
  switch (op.kind) {
    case Operator::add: return with(Add{});
    case Operator::subtract: return with(Subtract{});
    case Operator::multiply: return with(Multiply{});
    case Operator::divide: return with(Divide{});
    case Operator::floor_divide: return with(FloorDivide{});
    case Operator::remainder: return with(Remainder{});
    case Operator::power: return with(Power{});
    case Operator::maximum: return with(Maximum{});
    case Operator::minimum: return with(Minimum{});
    case Operator::logical_and: return with(And{});
    case Operator::logical_or: return with(Or{});
    case Operator::equal: return with(Equal{});
    case Operator::not_equal: return with(NotEqual{});
    case Operator::less: return with(Less{});
    case Operator::less_equal: return with(LessEqual{});
    case Operator::greater: return with(Greater{});
    case Operator::greater_equal: return with(GreaterEqual{});
  }
  return {};
}

template <class E>
Array<E> compute(const op::Select& op, KernelCall<E>& call) {
  const Operands<E, 3> operands{operand_of(call, 0, op.places[0]), operand_of(call, 1, op.places[1]),
                                operand_of(call, 2, op.places[2])};
  return map("its inputs", Where<Argument<2>, Argument<0>, Argument<1>>{}, operands);
}

template <class E>
Array<E> compute(const op::ChangeGradient& op, KernelCall<E>& call) {
  if (op.range) return map(clip_gradient(op.range->first, op.range->second)(Argument<0>{}), call.inputs[0]);
  return map(scale_gradient(op.scale)(Argument<0>{}), call.inputs[0]);
}

/// With all axes but the batch as one.
template <class E>
Tensor<E, Batch, Frames> by_sequence(const Array<E>& x) {
  return typed<Tensor<E, Batch, Frames>>("its input", reshape(x, merged(x.shape, 1, x.shape.rank())));
}

template <class E>
Array<E> compute(const op::FilterGradient& op, KernelCall<E>& call) {
  return reshape(array_of(filter_gradient(by_sequence(call.inputs[0]), op.threshold)), call.inputs[0].shape);
}

template <class E>
Array<E> compute(const op::SyntheticGradient& op, KernelCall<E>& call) {
  const auto flat = [&](const Array<E>& x) { return Tensor<E, Inputs>(reshape(x, shape_of({x.size()}))); };
  return reshape(array_of(synthetic_gradient(flat(call.inputs[0]), flat(call.inputs[1]), op.loss_scale)),
                 call.inputs[0].shape);
}

template <class E>
Array<E> compute(const op::Drop& op, KernelCall<E>& call) {
  Array<E>& x = call.inputs[0];
  if (op.rate == 0 || !(is_training() || op.always)) return std::move(x);
  const auto factor = formula(DropoutFactor{op.rate, op.rate < 1 ? 1 / (1 - op.rate) : 0}, UniformNoise(call.rng()()));
  const Axes varying = op.varying.has(0) ? call.places(0, op.varying) : call.axes(op.varying);
  if (varying == x.shape.all()) return map(Argument<0>{} * factor, std::move(x));
  Array<E> mask(x.shape.pick(varying));
  assign(flat<E>(mask.size()), mask.write(), factor);
  return map("its inputs", Argument<0>{} * Argument<1>{},
             Operands<E, 2>{Operand<E>{&x, x.shape.all(), true}, {&mask, varying}});
}

template <class E>
Array<E> compute(const op::Augment& op, KernelCall<E>& call) {
  return is_training() ? spec_augment(call.inputs[0], op.options, call.rng()) : call.inputs[0];
}

template <class E>
Array<E> compute(const op::Reduce& op, KernelCall<E>& call) {
  const Array<E>& x = call.inputs[0];
  const Axes axes = call.axes(op.axes);
  if (op.mode == Reduction::sum) return sum_over(x, axes);
  if (op.mode == Reduction::mean) return mean_over(x, axes);
  return op.mode == Reduction::max ? extreme_over<Maximum>(x, axes) : extreme_over<Minimum>(x, axes);
}

template <class E>
Array<E> compute(const op::ArgExtreme& op, KernelCall<E>& call) {
  return numbers_from<E>(op.largest ? arg_extreme<Maximum>(call.inputs[0]) : arg_extreme<Minimum>(call.inputs[0]));
}

template <class E>
Array<E> compute(const op::Softmax& op, KernelCall<E>& call) {
  return op.log ? log_softmax_last(call.inputs[0]) : softmax_last(call.inputs[0]);
}

template <class E>
Array<E> compute(const op::RunningSum& op, KernelCall<E>& call) {
  return cumsum_along(call.inputs[0], call.axis(op.axis), op.options);
}

template <class E>
Array<E> compute(const op::Contract& op, KernelCall<E>& call) {
  const auto with_steps = [&](const Axes& labels, bool has_them) {
    constexpr int steps = 2 * max_rank;
    return has_them ? Axes{labels[0], steps} + (labels - Axes{labels[0]}) : labels;
  };
  return dot_labelled(call.inputs[0], with_steps(call.node.inputs[0]->all(), call.has_steps(0)), call.inputs[1],
                      with_steps(op.second, call.has_steps(1)), with_steps(op.result, call.steps != nullptr));
}

}  // namespace RAGTAG_NAMESPACE::detail::net
