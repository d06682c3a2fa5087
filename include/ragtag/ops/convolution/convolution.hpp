// Convolution with the channels last. The CPU has kernels of its own. On a device, a depthwise one sums its taps
// directly, and any other is im2col and a matrix product.
#pragma once

#include "ragtag/ops/convolution/im2col.hpp"
#include "ragtag/ops/convolution/on_cpu.hpp"
#include "ragtag/ops/products/dot.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class E, class F>
Array<E> convolve_by_im2col(const Convolution& conv, const Array<E>& x, const Array<E>& weight, const Array<E>& bias,
                            const Shape& shape, const F& activation) {
  const int first = x.shape.rank() - 1 - static_cast<int>(conv.dims.size());
  const Int inputs = x.shape.back().size;
  const auto activated = [&](Array<E> y) {
    if constexpr (std::is_same_v<F, Argument<0>>) return y;
    else return map(activation, std::move(y));
  };

  // As [group, out, tap, in].
  const Axis group{{}, conv.groups};
  const Axis tap{{}, weight.shape.product(2, weight.shape.rank())};
  const Axis in{{}, inputs / conv.groups};
  const Axis out{{}, shape.back().size / conv.groups};
  const Array<E> split = reshape(weight, Shape({group, conv.transposed ? in : out, conv.transposed ? out : in, tap}));
  const bool is_depthwise = in.size == 1 && out.size == 1;
  Taps taps =
      conv.transposed ? Taps(shape, x.shape, first, conv.dims).inverse() : Taps(x.shape, shape, first, conv.dims);
  if (is_depthwise) return activated(sum_taps(x, std::move(taps), inputs, permute(split, {3, 0, 1, 2}), bias, shape));
  const Array<E> filters = permute(split, conv.transposed ? Axes{0, 2, 3, 1} : Axes{0, 1, 3, 2});

  const Axis positions{{}, taps.outputs};
  if (conv.groups == 1) {
    const Axis patch{{}, tap.size * inputs};
    const Array<E> patches = im2col(x, std::move(taps), inputs, shape.with_back(patch));
    return linear(conv.name, patches, reshape(filters, Shape({out, patch})), bias, activation);
  }
  const Array<E> patches = im2col(x, std::move(taps), inputs, Shape({positions, tap, group, in}));
  // As einsum: [position, tap, group, in] and [group, out, tap, in] give [position, group, out].
  Array<E> y = reshape(dot_labelled(patches, {0, 1, 2, 3}, filters, {2, 4, 1, 3}, {0, 2, 4}), shape);
  if (bias) y = map(conv.name, Argument<0>{} + Argument<1>{}, Operands<E, 2>{whole(y), {&bias, {shape.rank() - 1}}});
  return activated(std::move(y));
}

/// The weights have PyTorch's layout: [out, in / groups, kernel...], or if transposed [in, out / groups, kernel...].
template <class E>
Shape convolved_shape(const Convolution& conv, const Array<E>& x, const Array<E>& weight) {
  const int first = x.shape.rank() - 1 - static_cast<int>(conv.dims.size());
  const Int whole_side = weight.shape[0].size;
  const Int group_side = weight.shape[1].size;
  const Int inputs = conv.transposed ? whole_side : group_side * conv.groups;
  const Int outputs = conv.transposed ? group_side * conv.groups : whole_side;
  check_same(conv.name, x.shape.back(), Axis{{}, inputs});

  Shape shape = conv.transposed ? x.shape : output_shape(x.shape, first, conv.dims);
  for (int i = 0; conv.transposed && i < conv.dims.size(); ++i) {
    shape = shape.with(first + i, shape[first + i].resized([&](Int n) {
      return conv.dims[i].transposed_length(n, conv.output_padding[i]);
    }));
  }
  Int tap_count = 1;
  for (const SlidingWindow& dim : conv.dims) tap_count *= dim.kernel;
  check_same(conv.name, Axis{"the kernel", tap_count}, Axis{{}, weight.shape.product(2, weight.shape.rank())});
  return shape.with_back({{}, outputs});
}

template <class E, class F>
Array<E> convolve(const Convolution& conv, const Array<E>& x, const Array<E>& weight, const Array<E>& bias,
                  const F& activation) {
  const TimedOp timed("Conv");
  const Shape shape = convolved_shape(conv, x, weight);
  if constexpr (HostElement<E>) return convolve_on_cpu(conv, x, weight, bias, shape, activation);
  else return convolve_by_im2col(conv, x, weight, bias, shape, activation);
}

}  // namespace RAGTAG_NAMESPACE::detail
