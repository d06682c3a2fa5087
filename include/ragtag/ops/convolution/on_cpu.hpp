// A convolution on the CPU: from shapes to the kernels' images, and its place on the tape.
#pragma once

#include "ragtag/kernels/cpu/convolution/convolution.hpp"
#include "ragtag/ops/convolution/geometry.hpp"
#include "ragtag/ops/products/linear.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The spatial axes of both shapes are those just before the last.
RAGTAG_CORE Patches patches_of(const Shape& pixels, const Shape& positions, const List<SlidingWindow>& dims) {
  const int count = static_cast<int>(dims.size());
  const int first = pixels.rank() - 1 - count;
  const auto place_of = [&](int dim) { return image_axes - static_cast<std::size_t>(count - dim); };
  Patches patches;
  for (int dim = 0; dim < count; ++dim)
    patches.axes[place_of(dim)] = {
        .taps = dims[dim].kernel, .stride = dims[dim].stride, .dilation = dims[dim].dilation};
  for (Int sequence = 0; sequence < (first == 0 ? 1 : pixels[0].size); ++sequence) {
    Image image;
    for (int dim = 0; dim < count; ++dim) {
      const Int length = pixels[first + dim].extent(sequence);
      image.pixels[place_of(dim)] = length;
      image.positions[place_of(dim)] = positions[first + dim].extent(sequence);
      image.front[place_of(dim)] = dims[dim].left_padding(length);
    }
    for (Int left = pixels.product(1, first, sequence); left > 0; --left) patches.add(image);
  }
  return patches;
}

/// One call of a plain or a transposed convolution. As a function, it sends dy on to the inputs.
template <HostElement T>
class CpuConvolution {
 public:
  CpuConvolution(const Convolution& conv, const Array<T>& x, const Array<T>& weight, const Array<T>& bias,
                 const Shape& result)
      : plan_{.patches =
                  conv.transposed ? patches_of(result, x.shape, conv.dims) : patches_of(x.shape, result, conv.dims),
              .groups = conv.groups,
              .pixel_channels = weight.shape[1].size,
              .position_channels = weight.shape[0].size / conv.groups},
        transposed_(conv.transposed),
        to_x_(gradient_edge(x)),
        to_weight_(gradient_edge(weight)),
        to_bias_(gradient_edge(bias)),
        x_shape_(x.shape),
        weight_shape_(weight.shape),
        bias_shape_(bias.shape),
        weights_(to_x_ ? weight.storage.snapshot() : weight.storage) {
    // Within one of Winograd's tiles, a later pixel would reach earlier results: by rounding, or as a NaN.
    const bool allows_tiles = conv.dims.size() == 2 && conv.dims[0].rule != causal;
    plan_.choose_method(allows_tiles, has_int8_form(weight) ? nullptr : current_rounding<T>());
  }

  Rounding<T> rounding() const { return plan_.rounding; }

  void forward(const FrameMatrix<T>& x, const T* bias, T* out, RegionKernel<T> epilogue = {}) const {
    const ConvolutionCall<T> call{
        .input = x.factor(), .weights = weights_, .bias = bias, .out = out, .epilogue = epilogue};
    if (transposed_) to_pixels(plan_, call);
    else to_positions(plan_, call);
  }

  void keep_input(const FrameMatrix<T>& x) {
    if (to_weight_) x_ = x.snapshot();
  }

  explicit operator bool() const { return to_x_ || to_weight_ || to_bias_; }

  void operator()(const Array<T>& dy) const {
    const FrameMatrix<T> frames = frames_of(dy, plan_.rounding);
    if (to_x_) {
      Array<T> dx(x_shape_);
      const ConvolutionCall<T> call{.input = frames.factor(), .weights = weights_, .bias = nullptr, .out = dx.write()};
      if (transposed_) to_positions(plan_, call);
      else to_pixels(plan_, call);
      to_x_.add(std::move(dx));
    }
    if (to_weight_) {
      Array<T> dw(weight_shape_);
      to_filters(plan_, (transposed_ ? frames : x_).factor(), (transposed_ ? x_ : frames).factor(), dw.write());
      to_weight_.add(std::move(dw));
    }
    if (to_bias_) {
      Array<T> db(bias_shape_);
      sum_columns<T>(dy.shape.rows(dy.shape.rank() - 1), db.size(), cells(dy.read()), db.write());
      to_bias_.add(std::move(db));
    }
  }

 private:
  ConvolutionPlan<T> plan_;
  bool transposed_;
  GradientEdge<T> to_x_, to_weight_, to_bias_;
  Shape x_shape_, weight_shape_, bias_shape_;
  Memory<T> weights_;
  FrameMatrix<T> x_;
};

template <HostElement T, class F>
Array<T> convolve_on_cpu(const Convolution& conv, const Array<T>& x, const Array<T>& weight, const Array<T>& bias,
                         const Shape& shape, const F& activation) {
  CpuConvolution<T> call(conv, x, weight, bias, shape);
  const FrameMatrix<T> frames(x.storage, x.shape.rows(x.shape.rank() - 1), x.shape.back().size, call.rounding());
  call.keep_input(frames);
  return with_activation<T>(shape, activation, call.rounding(), call, [&](T* z, const auto&... epilogue) {
    call.forward(frames, bias.read(), z, region_kernel<T>(epilogue)...);
  });
}

}  // namespace RAGTAG_NAMESPACE::detail
