// Convolutions over one to three dims, any of them ragged: `conv(x, rt::over<Height, Width>)` turns In into Out.
// A sequence's result never depends on its batch.
#pragma once

#include "ragtag/module/make.hpp"
#include "ragtag/ops/convolve.hpp"

namespace ragtag {

struct ConvOptions {
  PerDim kernel = 1;
  PerDim stride = 1;
  PerDim dilation = 1;
  Padding padding = valid;
  std::int64_t groups = 1;  ///< or `rt::depthwise`
  bool bias = true;
  PerDim output_padding = 0;  ///< lengthens the result of a transposed convolution
};

/// As many groups as there are input channels.
inline constexpr std::int64_t depthwise = -1;

namespace detail {

template <bool transposed, class In, class Out, class E, int... kernel_axes>
struct Conv {
  static constexpr int spatial_dims = sizeof...(kernel_axes);
  static constexpr const char* name = transposed ? "ConvTranspose" : "Conv";
  using Input = In;
  using Output = Out;

  ConvOptions options;
  Param<E, std::conditional_t<transposed, In, Out>, Sized<0>, Sized<kernel_axes>...> weight;
  std::optional<Param<E, Out>> bias{std::in_place};
  RAGTAG_MODULE(options, weight, bias);

  Conv() = default;
  Conv(ConvOptions chosen) : options(std::move(chosen)) {
    plan();
    if (!options.bias) bias.reset();
  }

  void on_make(const auto& sizes) {
    const Int inputs = sizes.template size<In>(), outputs = sizes.template size<Out>();
    const Int groups = options.groups == depthwise ? inputs : options.groups;
    check_divides(name, "groups", groups, type_name<In>, inputs);
    check_divides(name, "groups", groups, type_name<Out>, outputs);
    const Int per_group = (transposed ? outputs : inputs) / groups;
    weight.set_size(Size<Sized<0>>{per_group});
    (weight.set_size(Size<Sized<kernel_axes>>{options.kernel[kernel_axes - 1]}), ...);
    if (bias) default_initializer(*bias, uniform_for((per_group * ... * options.kernel[kernel_axes - 1])));
  }

  template <class X, class... Spatial>
  using Rule =
      Gives<E, typename Changed<DimsOf<X>, To<In, Out>, Spatial...>::Type, LayerInput<In, DimsOf<X>>,
            SameElement<E, ElementOf<X>>, Need<sizeof...(Spatial) == spatial_dims, cannot_run_over<Spatial...>>,
            RunsOver<FromDim<Spatial>, DimsOf<X>, In>..., ResizeRule<X, Spatial...>>;

  template <AnyTensor X, class... Spatial>
  typename Rule<X, Spatial...>::Result operator()(const X& x, Over<Spatial...> over) const {
    return with_epilogue(*this, x, Argument<0>{}, over);
  }
  template <AnyTensor X, class... Spatial>
  typename Rule<X, Spatial...>::Error operator()(const X&, Over<Spatial...>) const;
  template <AnyTensor X>
  layer_needs_over<InputHas<DimsOf<X>>> operator()(const X&) const;

  /// How a chain folds the element-wise stages after this layer into its product.
  template <class X, Formula F, class... Spatial>
  friend auto with_epilogue(const Conv& layer, const X& x, const F& activation, Over<Spatial...>) {
    using Layout = SlidingLayout<X, Types<In>, Spatial...>;
    const typename Layout::Input& ordered = x;
    const Array<E> none;
    Convolution convolution = layer.plan();
    if (convolution.groups == depthwise) convolution.groups = array_of(ordered).shape.back().size;
    auto y = convolve(convolution, array_of(ordered), array_of(layer.weight), layer.bias ? array_of(*layer.bias) : none,
                      activation);
    return ResultOf<Rule<X, Spatial...>>(typed<typename Layout::template Output<Types<Out>>>(name, std::move(y)));
  }

 private:
  Convolution plan() const {
    if (options.groups != depthwise) check_positive(name, "groups", options.groups);
    const PerDim& extra = options.output_padding;
    if (extra.size() != 1 && extra.size() != spatial_dims)
      fail(name, ": output_padding has ", extra.size(), " numbers");
    for (int dim = 0; dim < spatial_dims; ++dim) {
      check_not_negative(name, "output_padding", extra[dim]);
      if (extra[dim] > 0 && (!transposed || options.padding.rule != valid))
        fail(name, ": output_padding needs a transposed convolution with a padding in numbers");
    }
    return {name, slidings(name, spatial_dims, options.kernel, options.stride, options.dilation, options.padding),
            options.groups, transposed, extra};
  }
};

}  // namespace detail

template <class In, class Out, class E = float>
using Conv1d = detail::Conv<false, In, Out, E, 1>;
template <class In, class Out, class E = float>
using Conv2d = detail::Conv<false, In, Out, E, 1, 2>;
template <class In, class Out, class E = float>
using Conv3d = detail::Conv<false, In, Out, E, 1, 2, 3>;

/// With a rule for the padding, n positions become n * stride.
template <class In, class Out, class E = float>
using ConvTranspose1d = detail::Conv<true, In, Out, E, 1>;
template <class In, class Out, class E = float>
using ConvTranspose2d = detail::Conv<true, In, Out, E, 1, 2>;
template <class In, class Out, class E = float>
using ConvTranspose3d = detail::Conv<true, In, Out, E, 1, 2, 3>;

}  // namespace ragtag
