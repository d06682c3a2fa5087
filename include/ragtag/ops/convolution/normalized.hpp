// A convolution with the rest of a residual unit in its epilogue, for inference on the CPU:
//
//   y = relu((conv(x) - mean) / sqrt(variance + epsilon) * scale + shift + skipped)
//
// As ops of their own, these would take the result through memory twice more.
#pragma once

#include "ragtag/ops/convolution/convolution.hpp"
#include "ragtag/ops/elementwise/activations.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// A batch norm by its running statistics, and what follows it.
template <HostElement T>
struct ResidualTail {
  const Array<T>& mean;
  const Array<T>& variance;
  const Array<T>& scale;
  const Array<T>& shift;
  double epsilon;
  const Array<T>& skipped;  // may be missing
  bool has_relu;
};

template <class T>
struct ResidualEpilogue {
  const T *mean, *gain, *shift, *skipped;
  Int skipped_ahead;  // a product's next strip, or Winograd's next tile
  bool has_relu;
  T* y;

  template <class At>
  RAGTAG_INLINE void operator()(const At& at) const {
    const auto centred = at.load(y + at.index) - at.load(mean + at.column);
    auto value = math::multiply_add(centred, at.load(gain + at.column), at.load(shift + at.column));
    if (skipped != nullptr) {
      RAGTAG_PREFETCH(skipped + at.index + skipped_ahead);
      value = value + at.load(skipped + at.index);
    }
    if (has_relu) value = Relu{}(value);
    at.store(y + at.index, value);
  }
};

/// Not recorded. The bias may be missing.
template <HostElement T>
Array<T> convolve_and_normalize(const Convolution& conv, const Array<T>& x, const Array<T>& weight,
                                const Array<T>& bias, const ResidualTail<T>& tail) {
  const TimedOp timed("Conv");
  Array<T> y(convolved_shape(conv, x, weight));
  const Int channels = y.shape.back().size;
  check_same("BatchNorm", y.shape.back(), Axis{{}, tail.mean.size()});
  for (int axis = 0; tail.skipped && axis < y.shape.rank(); ++axis)
    check_same(conv.name, y.shape[axis], tail.skipped.shape[axis]);
  Memory<T> gain(channels);
  assign(flat<T>(channels), gain.write(),
         1 / formula(Sqrt{}, cells(tail.variance.read()) + tail.epsilon) * cells(tail.scale.read()));

  const ResidualEpilogue<T> epilogue{.mean = tail.mean.read(),
                                     .gain = gain.read(),
                                     .shift = tail.shift.read(),
                                     .skipped = tail.skipped.read(),
                                     .skipped_ahead = tile_rows * channels,
                                     .has_relu = tail.has_relu,
                                     .y = y.write()};
  const CpuConvolution<T> call(conv, x, weight, bias, y.shape);
  const FrameMatrix<T> frames(x.storage, x.shape.rows(x.shape.rank() - 1), x.shape.back().size, call.rounding());
  call.forward(frames, bias.read(), epilogue.y, region_kernel<T>(epilogue));
  return y;
}

}  // namespace RAGTAG_NAMESPACE::detail
