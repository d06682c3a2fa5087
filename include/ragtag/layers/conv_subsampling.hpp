// `ConvSubsampling<In, Out>`: the usual front of a Conformer.
#pragma once

#include "ragtag/module/make.hpp"
#include "ragtag/module/profiled_call.hpp"
#include "ragtag/ops/convolution/convolution.hpp"
#include "ragtag/ops/elementwise/activations.hpp"
#include "ragtag/ops/indexing/take_sequences.hpp"
#include "ragtag/ops/products/linear.hpp"
#include "ragtag/ops/shape/reshape.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::ConvSubsampling`.
struct ConvSubsamplingOptions {
  std::int64_t channels = 32;  ///< of both convolutions
};

/// The usual front of a Conformer: two 3 by 3 convolutions of stride 2 over time and `In`, each with a ReLU, and then a
/// linear layer to `Out`. Options: `ConvSubsamplingOptions`.
template <class In, class Out, class E = float>
struct ConvSubsampling {
  using Input = In;
  using Output = Out;

  ConvSubsamplingOptions options;
  Param<E, detail::Sized<0>, detail::Sized<1>, detail::Sized<2>, detail::Sized<3>> conv1_weight;
  Param<E, detail::Sized<0>, detail::Sized<1>, detail::Sized<2>, detail::Sized<3>> conv2_weight;
  Param<E, detail::Sized<0>> conv1_bias{init::constant(0)};
  Param<E, detail::Sized<0>> conv2_bias{init::constant(0)};
  Param<E, Out, detail::Sized<0>> output_weight;
  Param<E, Out> output_bias{init::constant(0)};
  std::int64_t input_size = 0;  ///< the size that `rt::make` gave In
  RAGTAG_MODULE(options, conv1_weight, conv2_weight, conv1_bias, conv2_bias, output_weight, output_bias, input_size);
  using SizedDims = Types<In, Out>;

  ConvSubsampling() = default;

  /// With options, which go in braces: `rt::ConvSubsampling<In, Out>{{.channels = 64}}`.
  ConvSubsampling(ConvSubsamplingOptions chosen) : options(chosen) {
    check_positive("ConvSubsampling", "channels", options.channels);
  }

  /// Called by `rt::make`. Sizes the parameters by the options.
  void on_make(const auto& sizes) {
    const auto channels = options.channels;
    input_size = sizes.template size<In>();
    untyped(conv1_weight).options.layer_sizes = {channels, 1, 3, 3};  // [out, in, time, frequency]
    untyped(conv2_weight).options.layer_sizes = {channels, channels, 3, 3};
    conv1_bias.set_size(Size<detail::Sized<0>>{channels});
    conv2_bias.set_size(Size<detail::Sized<0>>{channels});
    output_weight.set_size(Size<detail::Sized<0>>{channels * detail::ceil_div(input_size, 4)});
  }

  template <class X, class Time>
  using Rule = SequenceRule<In, Out, E, X, Time>;

  /// `..., Time, In` to `..., Time, Out`. A sequence of n frames gives ceil(n / 4).
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Result operator()(const X& x, Over<Time>) const {
    const ProfiledCall call(*this);
    using Result = detail::ResultOf<Rule<X, Time>>;
    return detail::typed<MovedLast<Result, Time, Out>>(name, run(detail::array_of(detail::moved_last<Time, In>(x))));
  }
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Error operator()(const X&, Over<Time>) const;

  /// A call without `over<...>` is a compile error.
  template <AnyTensor X>
  NeedsOver<X> operator()(const X&) const;

 private:
  static constexpr const char* name = "ConvSubsampling";

  /// The first convolution's result is by far a Conformer's largest tensor. Unless a tape keeps it anyway, the CPU
  /// takes a large batch one sequence at a time, which stays in the last cache and needs no new pages.
  detail::Array<E> run(const detail::Array<E>& x) const {
    if constexpr (detail::HostElement<E>) {
      constexpr detail::Int cached_values = 8 << 20;
      const bool is_large = x.shape.rank() > 2 && x.size() / 4 * options.channels > cached_values;
      if (is_large && detail::RecordingScope::current() == nullptr) return run_one_by_one(x);
    }
    return run_at_once(x);
  }

  detail::Array<E> run_one_by_one(const detail::Array<E>& x) const {
    const int time = x.shape.rank() - 2;
    const auto steps = x.shape[time].resized([](detail::Int frames) { return detail::ceil_div(frames, 4); });
    detail::Array<E> y(x.shape.with(time, steps).with_back(detail::array_of(output_weight).shape[0]));
    E* out = y.write();
    for (detail::Int sequence = 0; sequence < x.shape[0].size; ++sequence) {
      const detail::Array<E> own = run_at_once(detail::take_along(x, 0, {sequence}));
      out = std::copy_n(own.read(), own.size(), out);
    }
    return y;
  }

  detail::Array<E> run_at_once(const detail::Array<E>& x) const {
    using detail::array_of;
    const detail::Convolution halving{
        .name = name,
        .dims = detail::sliding_windows(name, /*dims=*/2, /*kernel=*/3, /*stride=*/2, /*dilation=*/1, same),
        .groups = 1,
        .transposed = false,
        .output_padding = 0};
    const auto activation = relu(detail::Argument<0>{});
    auto y = detail::reshape(x, x.shape.appended({{}, 1}));
    y = detail::convolve(halving, y, array_of(conv1_weight), array_of(conv1_bias), activation);
    detail::check_same(name, x.shape.back(), detail::Axis{{}, input_size});
    y = detail::convolve(halving, y, array_of(conv2_weight), array_of(conv2_bias), activation);
    const int rank = y.shape.rank();
    return detail::linear(name, detail::reshape(y, detail::merged(y.shape, rank - 2, rank)), array_of(output_weight),
                          array_of(output_bias));
  }
};

}  // namespace RAGTAG_NAMESPACE
