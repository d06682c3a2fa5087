// The three matrix products of y = x W' + b, for every layer that has such a map. W is outputs by inputs.
#pragma once

#include "ragtag/kernels/backend/kernels.hpp"
#include "ragtag/kernels/cpu/product/multiply.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// A matrix with a row for each frame, as products read it and as the tape keeps it for them: in mixed precision, it is
/// rounded.
template <class E>
class FrameMatrix {
 public:
  FrameMatrix() = default;

  /// All of `values`.
  FrameMatrix(const Storage& values, Int rows, Int columns, Rounding<E> rounding)
      : values_(values), rows_(rows), columns_(columns), rounding_(rounding) {
    if constexpr (std::is_same_v<Scalar<E>, float>) {
      if (rounding != nullptr) values_ = rounding->rounded(*rounding, values, rows, columns);
    }
  }

  Factor<E> factor() const {
    const bool is_rounded = rounding_ != nullptr;
    return {.data = values_.read(), .stride = is_rounded ? pairs_for(columns_) : columns_, .is_rounded = is_rounded};
  }

  /// A copy that no later write changes.
  FrameMatrix snapshot() const {
    FrameMatrix copy = *this;
    copy.values_.storage = values_.storage.snapshot();
    return copy;
  }

  /// As plain values again.
  Memory<E> restored() const {
    if constexpr (std::is_same_v<Scalar<E>, float>) {
      if (rounding_ != nullptr) return rounding_->widened(*rounding_, values_.storage, rows_, columns_);
    }
    return values_;
  }

 private:
  Memory<E> values_;
  Int rows_ = 0, columns_ = 0;
  Rounding<E> rounding_ = nullptr;
};

/// The form in which weights with so many inputs multiply, if they have one.
template <class E>
const CompactForm* multiplying_form(const Memory<E>& weight, Int inputs) {
  const CompactForm* const form = weight.storage.compact_form();
  return form != nullptr && form->columns == inputs && !form->is_of_filters ? form : nullptr;
}

/// `x` and `dy` have a row for each frame.
template <class E>
struct Affine {
  Memory<E> weight, bias;  // the bias may be missing
  Int inputs = 0, outputs = 0;
  Rounding<E> rounding = nullptr;

  Product<E> forward(Int rows, const Factor<E>& x, Out<E> y) const {
    return {.rows = rows,
            .columns = outputs,
            .depth = inputs,
            .a = x,
            .b = {.data = multiplying_form(weight, inputs) != nullptr ? In<E>{} : weight.read(),
                  .stride = inputs,
                  .transposed = true,
                  .weights = &weight.storage},
            .c = y,
            .bias = bias.read(),
            .rounding = rounding};
  }

  /// dx = dy W. Without `keeps_packing`, the weights take no more memory afterwards.
  Product<E> backward(Int rows, const Factor<E>& dy, Out<E> dx, bool keeps_packing = true) const {
    const bool is_compact = multiplying_form(weight, inputs) != nullptr && rounding == nullptr;
    return {.rows = rows,
            .columns = inputs,
            .depth = outputs,
            .a = dy,
            .b = {.data = is_compact ? In<E>{} : weight.read(),
                  .stride = inputs,
                  .weights = is_compact || keeps_packing ? &weight.storage : nullptr},
            .c = dx,
            .rounding = rounding};
  }

  /// dW = dy' x
  Product<E> weight_gradient(Int rows, Factor<E> dy, const Factor<E>& x, Out<E> dw) const {
    dy.transposed = true;
    return {.rows = outputs, .columns = inputs, .depth = rows, .a = dy, .b = x, .c = dw, .rounding = rounding};
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
