// An activation that runs in the epilogue of a linear layer's or a convolution's product, and its place on the tape.
#pragma once

#include "ragtag/expr/map.hpp"
#include "ragtag/kernels/dense/affine.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// An array's last axis as the columns of a matrix.
template <class E>
FrameMatrix<E> frames_of(const Array<E>& x, Rounding<E> rounding) {
  return {x.storage.snapshot(), x.shape.rows(x.shape.rank() - 1), x.shape.back().size, rounding};
}

/// activation(z), where `compute(z, epilogue)` writes z and runs the epilogue on it; with no activation there is no
/// epilogue. Unless `gradient` is false, it is recorded, and gets the gradient of z.
template <class E, class F, class Gradient, class Compute>
Array<E> with_activation(const Shape& shape, const F& activation, Rounding<E> rounding, Gradient gradient,
                         const Compute& compute) {
  Array<E> y(shape);
  if constexpr (std::is_same_v<F, Argument<0>>) {
    compute(y.write());
    if (gradient) record(y, std::move(gradient));
  } else {
    Array<E> z = gradient && keeps_inputs<F> ? Array<E>(shape) : y;
    MapForward<E, 1, F> epilogue{.read = {}, .f = activation, .out = y.write()};
    epilogue.read.readers[0].data = z.read();
    compute(z.write(), epilogue);
    if (!gradient) return y;
    constexpr bool keeps_values = keeps_inputs<F> || keeps_output<F>;  // unless it keeps its inputs, z is y
    record(y, [gradient = std::move(gradient), activation,
               kept = keeps_values ? frames_of(z, rounding) : FrameMatrix<E>()](Array<E> dy) {
      Array<E> dz;
      {
        const Array<E> values(dy.shape, kept.restored());
        MapGradient<E, 1, F> through_activation(activation, {whole(values)});
        through_activation.keep_output(values);
        dz = std::move(through_activation(std::move(dy), {true})[0]);
      }
      if (dz) gradient(dz);
    });
  }
  return y;
}

}  // namespace RAGTAG_NAMESPACE::detail
