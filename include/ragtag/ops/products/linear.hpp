// y = activation(x W' + b) along the last axis, with the activation in the product's epilogue.
#pragma once

#include "ragtag/ops/products/epilogue.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Whether `rt::quantize` has rounded these weights.
template <class E>
bool has_int8_form(const Array<E>& weight) {
  const CompactForm* const form = weight.storage.compact_form();
  return form != nullptr && form->bits() <= 8;
}

/// In the precision of this thread's scope, unless the weights have fewer bits still.
template <class E>
Affine<E> affine_of(const Array<E>& weight, const Array<E>& bias) {
  return Affine<E>{.weight = Memory<E>(weight.storage),
                   .bias = Memory<E>(bias.storage),
                   .inputs = weight.shape[1].size,
                   .outputs = weight.shape[0].size,
                   .rounding = has_int8_form(weight) ? nullptr : current_rounding<E>()};
}

/// Sends dy on to the inputs of y = x W' + b.
template <class E>
class LinearGradient {
 public:
  LinearGradient(const Array<E>& x, const FrameMatrix<E>& frames, const Array<E>& weight, const Array<E>& bias)
      : to_x_(gradient_edge(x)), to_weight_(gradient_edge(weight)), to_bias_(gradient_edge(bias)) {
    if (!*this) return;
    affine_ = affine_of(weight, {});
    if (!to_weight_ && weight.storage.compact_form() != nullptr)
      affine_.rounding = nullptr;  // or they would be restored for good
    x_shape_ = x.shape;
    weight_shape_ = weight.shape;
    bias_shape_ = bias.shape;
    if (to_weight_) x_ = frames.snapshot();
  }

  explicit operator bool() const { return to_x_ || to_weight_ || to_bias_; }

  void operator()(const Array<E>& dy) const {
    const Int rows = x_shape_.rows(x_shape_.rank() - 1);
    if (to_bias_) {  // before the products push dy out of the cache
      Array<E> db(bias_shape_);
      sum_columns<E>(rows, affine_.outputs, cells(dy.read()), db.write());
      to_bias_.add(std::move(db));
    }
    const FrameMatrix<E> frames = frames_of(dy, affine_.rounding);
    if (to_x_) {
      Array<E> dx(x_shape_);
      multiply(affine_.backward(rows, frames.factor(), dx.write(), /*keeps_packing=*/static_cast<bool>(to_weight_)));
      to_x_.add(std::move(dx));
    }
    if (to_weight_) {
      Array<E> dw(weight_shape_);
      multiply(affine_.weight_gradient(rows, frames.factor(), x_.factor(), dw.write()));
      to_weight_.add(std::move(dw));
    }
  }

 private:
  GradientEdge<E> to_x_, to_weight_, to_bias_;
  Affine<E> affine_;
  FrameMatrix<E> x_;
  Shape x_shape_, weight_shape_, bias_shape_;
};

/// `weight` is [out, in], and `bias` may be missing. The result's last axis is the weight's first.
template <class E, class F = Argument<0>>
Array<E> linear(std::string_view op, const Array<E>& x, const Array<E>& weight, const Array<E>& bias,
                const F& activation = {}) {
  const TimedOp timed("Linear");
  check_same(op, x.shape.back(), weight.shape[1]);
  if (bias) check_same(op, weight.shape[0], bias.shape[0]);
  const Affine<E> affine = affine_of(weight, bias);
  const Int rows = x.shape.rows(x.shape.rank() - 1);
  const FrameMatrix<E> frames(x.storage, rows, affine.inputs, affine.rounding);
  return with_activation<E>(
      x.shape.with_back(weight.shape[0]), activation, affine.rounding, LinearGradient<E>(x, frames, weight, bias),
      [&](Out<E> z, const auto&... epilogue) { multiply(affine.forward(rows, frames.factor(), z), epilogue...); });
}

}  // namespace RAGTAG_NAMESPACE::detail
