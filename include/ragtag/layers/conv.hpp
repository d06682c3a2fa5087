// Convolutions over one to three dims, any of them ragged: `conv(x, rt::over<Height, Width>)` turns In into Out.
// A sequence's result never depends on its batch.
#pragma once

#include "ragtag/module/make.hpp"
#include "ragtag/network/streaming.hpp"
#include "ragtag/ops/convolution/convolution.hpp"
#include "ragtag/ops/streaming/real_time_states.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of the convolutions and transposed convolutions. A `PerDim` is one number, or one for each dim: `{3, 5}`.
struct ConvOptions {
  PerDim kernel = 1;        ///< the number of taps
  PerDim stride = 1;        ///< the distance between windows
  PerDim dilation = 1;      ///< the distance between taps
  Padding padding = valid;  ///< `rt::valid`, `same`, `same_tensorflow`, `causal`, a number, or `rt::sides(left, right)`
  std::int64_t groups = 1;  ///< of channels that are convolved apart; or `rt::depthwise`
  bool bias = true;         ///< adds a learned bias
  PerDim output_padding = 0;  ///< lengthens the result of a transposed convolution
};

/// As many groups as there are input channels.
inline constexpr std::int64_t depthwise = -1;

namespace detail {

/// The base of `Self`, which is `Conv1d`, `ConvTranspose1d` or one of their kin. `kernel_axes` counts the spatial dims
/// from 1.
template <class Self, bool transposed, class In, class Out, class E, int... kernel_axes>
struct Conv {
  static constexpr int spatial_dims = sizeof...(kernel_axes);
  static constexpr const char* name = transposed ? "ConvTranspose" : "Conv";
  using Input = In;
  using Output = Out;
  using SteppedLayer = Self;

  ConvOptions options;
  Param<E, std::conditional_t<transposed, In, Out>, Sized<0>, Sized<kernel_axes>...> weight;
  std::optional<Param<E, Out>> bias{std::in_place};
  RAGTAG_MODULE(options, weight, bias);

  Conv() = default;

  /// With options, which go in braces: `rt::Conv1d<In, Out>{{.kernel = 3}}`.
  Conv(ConvOptions chosen) : options(std::move(chosen)) { plan(); }

  /// Called by `rt::make`. Checks the options, and sizes the weight by them.
  void on_make(const auto& sizes) {
    plan();
    if (!options.bias) bias.reset();
    const Int inputs = sizes.template size<In>();
    const Int outputs = sizes.template size<Out>();
    if (options.groups == depthwise) options.groups = inputs;
    const Int groups = options.groups;
    check_divides(name, "groups", groups, type_name<In>, inputs);
    check_divides(name, "groups", groups, type_name<Out>, outputs);
    const Int per_group = (transposed ? outputs : inputs) / groups;
    weight.set_size(Size<Sized<0>>{per_group});
    (weight.set_size(Size<Sized<kernel_axes>>{options.kernel[kernel_axes - 1]}), ...);
    if (bias) bias->set_default_initializer(init::fan_in_uniform((per_group * ... * options.kernel[kernel_axes - 1])));
  }

  template <class X, class... Spatial>
  using Rule =
      Gives<E, typename Changed<DimsOf<X>, To<In, Out>, Spatial...>::Type, LayerInput<In, DimsOf<X>>,
            SameElement<E, ElementOf<X>>, Need<sizeof...(Spatial) == spatial_dims, cannot_run_over<Spatial...>>,
            RunsOver<FromDim<Spatial>, DimsOf<X>, In>..., ResizeRule<X, Spatial...>>;

  /// `..., Spatial..., In` to `..., Spatial..., Out`. A dim whose fixed size changes is written `rt::To<Mel, Mel2>`.
  template <AnyTensor X, class... Spatial>
  typename Rule<X, Spatial...>::Result operator()(const X& x, Over<Spatial...> over) const {
    return activated(x, Argument<0>{}, over);
  }
  template <AnyTensor X, class... Spatial>
  typename Rule<X, Spatial...>::Error operator()(const X&, Over<Spatial...>) const;

  /// A call without `over<...>` is a compile error.
  template <AnyTensor X>
  NeedsOver<X> operator()(const X&) const;

  using State = StreamBuffer;

  /// The state for the start of a stream.
  State initial_state() const { return {}; }

  template <class X, class Time>
  using StreamRule = std::conditional_t<transposed || spatial_dims != 1, Mistake<layer_cannot_stream<Self>>,
                                        ChunkRule<Rule<X, Time>, X, Time>>;

  /// Streams a chunk through a `Conv1d`. An output frame comes as soon as its last input frame has; those that need
  /// padding at the end come with `rt::flush`.
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Result operator()(const X& chunk, Over<Time>, State& state) const {
    using Layout = SlidingLayout<X, Types<In>, Time>;
    const typename Layout::Input& ordered = chunk;
    Convolution convolution = plan();
    const Array<E> frames = store_of(state).windowed(name, array_of(ordered), Layout::first, convolution.dims[0]);
    convolution.dims[0] = without_padding(convolution.dims[0]);
    return typed<typename Layout::template Output<Types<Out>>>(name, run(convolution, frames, Argument<0>{}));
  }
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Error operator()(const X&, Over<Time>, State&) const;

  /// The state for real-time `step`s of a causal `Conv1d` with a stride of 1. It allocates, and copies the weights.
  auto initial_state(FrameTag) const {
    static_assert(sizeof(Verdict<Need<!transposed && spatial_dims == 1, layer_cannot_stream<Self>>>) > 0);
    return ConvFrames<E, In, Out>(plan().dims[0], options.groups, weight.values().data(), values_if_any(bias));
  }

  /// One frame in real time: it neither allocates nor throws.
  template <class T>
  Frame<T, Out> step(const Frame<T, In>& x, ConvFrames<T, In, Out>& state) const noexcept {
    return state.step(x);
  }

  /// What `rt::quantize` replaces.
  friend auto& filter_weights(Conv& layer)
    requires(!transposed)
  {
    return layer.weight;
  }

  /// The options, checked, for ops that take this layer into themselves.
  friend Convolution plan_of(const Conv& layer) { return layer.plan(); }

  /// The layer's result with an element-wise `activation` fused into its product. Chains and `rt::apply` call this.
  template <class X, class Activation, class... Spatial>
  static typename Rule<X, Spatial...>::Result with_epilogue(const Self& layer, const X& x, const Activation& activation,
                                                            Over<Spatial...> over) {
    return layer.activated(x, activation(Argument<0>{}), over);
  }

 private:
  template <class X, class F, class... Spatial>
  auto activated(const X& x, const F& activation, Over<Spatial...>) const {
    using Layout = SlidingLayout<X, Types<In>, Spatial...>;
    const typename Layout::Input& ordered = x;
    return typed<typename Layout::template Output<Types<Out>>>(name, run(plan(), array_of(ordered), activation));
  }

  template <class F>
  Array<E> run(const Convolution& convolution, const Array<E>& x, const F& activation) const {
    const Array<E> none;
    return convolve(convolution, x, array_of(weight), bias ? array_of(*bias) : none, activation);
  }

  Convolution plan() const {
    if (options.groups != depthwise) check_positive(name, "groups", options.groups);
    const PerDim& output_padding = options.output_padding;
    if (output_padding.size() != 1 && output_padding.size() != spatial_dims)
      fail(name, ": output_padding has ", output_padding.size(), " numbers");
    for (int dim = 0; dim < spatial_dims; ++dim) {
      check_not_negative(name, "output_padding", output_padding[dim]);
      if (output_padding[dim] > 0 && (!transposed || options.padding.rule != valid))
        fail(name, ": output_padding needs a transposed convolution with a padding in numbers");
    }
    return {
        .name = name,
        .dims = sliding_windows(name, spatial_dims, options.kernel, options.stride, options.dilation, options.padding),
        .groups = options.groups,
        .transposed = transposed,
        .output_padding = output_padding};
  }
};

}  // namespace detail

/// A convolution along one dim: `conv(x, rt::over<Time>)` turns `..., Time, In` into `..., Time, Out`. It streams. It
/// has the parameters of PyTorch's `nn.Conv1d`. Options: `ConvOptions`.
template <class In, class Out, class E = float>
struct Conv1d : detail::Conv<Conv1d<In, Out, E>, false, In, Out, E, 1> {
  using detail::Conv<Conv1d, false, In, Out, E, 1>::Conv;
};

/// A convolution along two dims: `conv(x, rt::over<H, W>)` turns `..., H, W, In` into `..., H, W, Out`. It has the
/// parameters of PyTorch's `nn.Conv2d`. Options: `ConvOptions`.
template <class In, class Out, class E = float>
struct Conv2d : detail::Conv<Conv2d<In, Out, E>, false, In, Out, E, 1, 2> {
  using detail::Conv<Conv2d, false, In, Out, E, 1, 2>::Conv;
};

/// A convolution along three dims: `conv(x, rt::over<T, H, W>)` turns `..., T, H, W, In` into `..., T, H, W, Out`. It
/// has the parameters of PyTorch's `nn.Conv3d`. Options: `ConvOptions`.
template <class In, class Out, class E = float>
struct Conv3d : detail::Conv<Conv3d<In, Out, E>, false, In, Out, E, 1, 2, 3> {
  using detail::Conv<Conv3d, false, In, Out, E, 1, 2, 3>::Conv;
};

/// A transposed convolution along one dim, called as `Conv1d` is. With a padding rule such as `rt::same`, n positions
/// become n * stride. It has the parameters of PyTorch's `nn.ConvTranspose1d`. Options: `ConvOptions`.
template <class In, class Out, class E = float>
struct ConvTranspose1d : detail::Conv<ConvTranspose1d<In, Out, E>, true, In, Out, E, 1> {
  using detail::Conv<ConvTranspose1d, true, In, Out, E, 1>::Conv;
};

/// As `ConvTranspose1d`, along two dims. PyTorch's `nn.ConvTranspose2d`.
template <class In, class Out, class E = float>
struct ConvTranspose2d : detail::Conv<ConvTranspose2d<In, Out, E>, true, In, Out, E, 1, 2> {
  using detail::Conv<ConvTranspose2d, true, In, Out, E, 1, 2>::Conv;
};

/// As `ConvTranspose1d`, along three dims. PyTorch's `nn.ConvTranspose3d`.
template <class In, class Out, class E = float>
struct ConvTranspose3d : detail::Conv<ConvTranspose3d<In, Out, E>, true, In, Out, E, 1, 2, 3> {
  using detail::Conv<ConvTranspose3d, true, In, Out, E, 1, 2, 3>::Conv;
};

}  // namespace RAGTAG_NAMESPACE
