// `rt::conv1d`: a convolution with weights that are computed, and not a layer's own.
#pragma once

#include "ragtag/ops/convolution/convolution.hpp"

namespace RAGTAG_NAMESPACE {

/// The options of `rt::conv1d`.
struct Conv1dOptions {
  std::int64_t stride = 1;    ///< input frames from one output frame to the next
  std::int64_t dilation = 1;  ///< input frames from one tap to the next
  Padding padding = valid;    ///< zeros around each sequence
};

/// A convolution along `Time` with weights that the caller computed, from `Batch, Time, In` to `Batch, Time, Out`. The
/// weights are over `Out`, the inputs of a group and the kernel, as PyTorch's, and so give the kernel's size and the
/// groups.
template <class E, class Time, class In, class Out, class InGroup, class Kernel>
Tensor<E, Batch, Time, Out> conv1d(const Tensor<E, Batch, Time, In>& x, const Tensor<E, Out, InGroup, Kernel>& weight,
                                   const Tensor<E, Out>& bias, const Conv1dOptions& options = {}) {
  constexpr const char* op = "conv1d";
  const detail::Shape& shape = detail::array_of(weight).shape;
  const detail::Int inputs = detail::array_of(x).shape[2].size;
  check_divides(op, "the inputs of a group", shape[1].size, detail::type_name<In>, inputs);
  check_divides(op, "groups", inputs / shape[1].size, detail::type_name<Out>, shape[0].size);
  detail::check_same(op, shape[0], detail::array_of(bias).shape[0]);
  const detail::Convolution plan{
      .name = op,
      .dims = detail::sliding_windows(op, 1, shape[2].size, options.stride, options.dilation, options.padding),
      .groups = inputs / shape[1].size,
      .transposed = false,
      .output_padding = 0};
  return detail::typed<Tensor<E, Batch, Time, Out>>(
      op, detail::convolve(plan, detail::array_of(x), detail::array_of(weight), detail::array_of(bias),
                           detail::Argument<0>{}));
}

}  // namespace RAGTAG_NAMESPACE
