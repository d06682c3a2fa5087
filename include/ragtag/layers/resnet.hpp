// Residual networks for images (He and others, 2016), in the first version and the pre-activated second.
#pragma once

#include "ragtag/layers/batch_norm.hpp"
#include "ragtag/layers/conv.hpp"
#include "ragtag/module/profiled_call.hpp"
#include "ragtag/ops/convolution/normalized.hpp"
#include "ragtag/ops/convolution/pool.hpp"
#include "ragtag/ops/elementwise/activations.hpp"
#include "ragtag/ops/shape/convert.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::ResNet`. The defaults are ResNet-18's.
struct ResNetOptions {
  std::vector<std::int64_t> blocks{2, 2, 2, 2};  ///< in each stage; the channels double from stage to stage
  std::vector<PerDim> strides{1, 2, 2, 2};       ///< of each stage's first block; {1, 2} keeps the first dim's length
  bool bottleneck = false;        ///< blocks of 1 by 1, 3 by 3 and 1 by 1, with a quarter of the channels inside
  int version = 1;                ///< 1, or 2 for pre-activation
  std::int64_t first_kernel = 7;  ///< of the stem's convolution
  PerDim first_stride = 2;        ///< of the stem's convolution
  std::optional<PerDim> first_pool_stride = 2;  ///< of the stem's 3 by 3 max pooling, if it has one
};

namespace detail {

struct Channels : Dim<> {};
struct NewChannels : Dim<> {};

/// Stands for a spatial dim while its size changes from stage to stage.
template <class D>
struct Shrinking : std::conditional_t<D::ragged, Ragged, Dim<>> {};

/// A convolution with a batch norm: of its result in version 1, and of its input in version 2.
template <class E>
struct ResNetUnit {
  using SizedDims = Types<>;

  Int inputs = 0;
  Int outputs = 0;
  Conv2d<Channels, NewChannels, E> conv;
  std::optional<BatchNorm<NewChannels, E>> norm_after;
  std::optional<BatchNorm<Channels, E>> norm_before;
  RAGTAG_MODULE(inputs, outputs, conv, norm_after, norm_before);

  /// No tag of the user's names these sizes, so `rt::make` takes them from here.
  auto own_sizes() const { return std::tuple{Size<Channels>{inputs}, Size<NewChannels>{outputs}}; }

  /// Version 2's batch norm and ReLU in front of the convolution.
  template <class X>
  X preactivate(const X& x) const {
    return norm_before ? relu((*norm_before)(x)) : x;
  }

  /// The convolution, version 1's batch norm, the sum with `skipped` if there is one, and perhaps a ReLU.
  template <class X, class O>
  X operator()(const X& x, O over, bool has_relu, const X* skipped = nullptr) const {
    const ProfiledCall call(*this);
    if constexpr (HostElement<E>) {
      if (is_fused())
        return typed<X>("ResNet", fused(array_of(x), skipped ? array_of(*skipped) : Array<E>(), has_relu));
    }
    auto convolved = conv(x, over);
    X y = rename<NewChannels, Channels>(norm_after ? (*norm_after)(convolved) : std::move(convolved));
    if (skipped == nullptr) return has_relu ? relu(std::move(y)) : std::move(y);
    if (has_relu) return fuse([](auto a, auto b) { return relu(a + b); }, std::move(y), *skipped);
    return std::move(y) + *skipped;
  }

 private:
  /// In inference, all that runs in the convolution's epilogue.
  bool is_fused() const {
    return norm_after && norm_after->weight && norm_after->bias && !norm_after->options.always_use_batch &&
           !is_training() && RecordingScope::current() == nullptr;
  }

  Array<E> fused(const Array<E>& x, const Array<E>& skipped, bool has_relu) const {
    const Array<E> none;
    return convolve_and_normalize<E>(plan_of(conv), x, array_of(conv.weight), conv.bias ? array_of(*conv.bias) : none,
                                     {.mean = array_of(norm_after->running_mean),
                                      .variance = array_of(norm_after->running_var),
                                      .scale = array_of(*norm_after->weight),
                                      .shift = array_of(*norm_after->bias),
                                      .epsilon = norm_after->options.epsilon,
                                      .skipped = skipped,
                                      .has_relu = has_relu});
  }
};

template <class E>
struct ResNetBlock {
  std::vector<ResNetUnit<E>> units;
  std::optional<ResNetUnit<E>> shortcut;
  RAGTAG_MODULE(units, shortcut);

  template <class X, class O>
  X operator()(const X& x, O over, int version) const {
    const ProfiledCall call(*this);
    X y = units[0].preactivate(x);
    const X skipped = shortcut ? (*shortcut)(y, over, /*has_relu=*/false) : x;
    for (const ResNetUnit<E>& unit : units) {
      if (&unit != &units.front()) y = unit.preactivate(y);
      y = unit(y, over, /*has_relu=*/version == 1, &unit == &units.back() ? &skipped : nullptr);
    }
    return y;
  }
};

}  // namespace detail

/// A residual network for images (He and others, 2016), without its final pooling and classifier. `Out` is the channels
/// of the last stage. Options: `ResNetOptions`.
template <class In, class Out, class E = float>
struct ResNet {
  using Input = In;
  using Output = Out;
  using SizedDims = Types<In, Out>;

  ResNetOptions options;
  detail::ResNetUnit<E> first{};  ///< the stem
  std::vector<detail::ResNetBlock<E>> blocks;
  std::optional<BatchNorm<Out, E>> final_norm;
  RAGTAG_MODULE(options, first, blocks, final_norm);

  ResNet() = default;

  /// With options, which go in braces: `rt::ResNet<In, Out>{{.version = 2}}`.
  ResNet(ResNetOptions chosen) : options(std::move(chosen)) {}

  /// Called by `rt::make`. Builds the blocks from the options.
  void on_make(const auto& sizes) { build(sizes.template size<In>(), sizes.template size<Out>()); }

  template <class X, class H, class W>
  using Rule = typename Conv2d<In, Out, E>::template Rule<X, H, W>;

  /// `..., H, W, In` to `..., H, W, Out`. The spatial dims shrink, so a fixed one is written `rt::To<Height, Smaller>`.
  /// Reduce them with `rt::mean` as the task needs.
  template <AnyTensor X, class H, class W>
  typename Rule<X, H, W>::Result operator()(const X& image, Over<H, W>) const {
    const ProfiledCall call(*this);
    using Layout = detail::SlidingLayout<X, Types<In>, H, W>;
    using Rows = detail::Shrinking<detail::FromDim<H>>;
    using Columns = detail::Shrinking<detail::FromDim<W>>;
    using Inside = TensorOf<E, detail::Join<typename Layout::Front, Types<Rows, Columns, detail::Channels>>>;
    constexpr Over<Rows, Columns> over;
    Inside x = first(Inside(detail::array_of(typename Layout::Input(image))), over, /*has_relu=*/options.version == 1);
    if (options.first_pool_stride)
      x = max_pool(x, over, {.kernel = 3, .stride = options.first_pool_stride, .padding = same});
    for (const auto& block : blocks) x = block(x, over, options.version);
    const auto y = detail::typed<typename Layout::template Output<Types<Out>>>("ResNet", detail::array_of(x));
    return final_norm ? relu((*final_norm)(y)) : y;
  }
  template <AnyTensor X, class H, class W>
  typename Rule<X, H, W>::Error operator()(const X&, Over<H, W>) const;

 private:
  struct UnitOptions {
    detail::Int inputs;
    detail::Int outputs;
    detail::Int kernel;
    PerDim stride = 1;
    bool preactivated = true;  // in version 2
  };

  detail::ResNetUnit<E> make_unit(const UnitOptions& wanted) const {
    const ConvOptions conv{.kernel = wanted.kernel, .stride = wanted.stride, .padding = same, .bias = false};
    detail::ResNetUnit<E> unit{
        .inputs = wanted.inputs, .outputs = wanted.outputs, .conv{conv}, .norm_after{}, .norm_before{}};
    unit.conv.weight.set_default_initializer(init::he_normal());
    if (options.version == 1) unit.norm_after.emplace();
    else if (wanted.preactivated) unit.norm_before.emplace();
    return unit;
  }

  /// `inner` is the number of channels of the 3 by 3 convolution.
  detail::ResNetBlock<E> make_block(detail::Int inputs, detail::Int inner, const PerDim& stride) const {
    const detail::Int outputs = inner * expansion();
    detail::ResNetBlock<E> block;
    if (options.bottleneck) {
      block.units.push_back(make_unit({.inputs = inputs, .outputs = inner, .kernel = 1}));
      block.units.push_back(make_unit({.inputs = inner, .outputs = inner, .kernel = 3, .stride = stride}));
      block.units.push_back(make_unit({.inputs = inner, .outputs = outputs, .kernel = 1}));
    } else {
      block.units.push_back(make_unit({.inputs = inputs, .outputs = inner, .kernel = 3, .stride = stride}));
      block.units.push_back(make_unit({.inputs = inner, .outputs = outputs, .kernel = 3}));
    }
    if (inputs != outputs || stride[0] != 1 || stride[1] != 1)
      block.shortcut =
          make_unit({.inputs = inputs, .outputs = outputs, .kernel = 1, .stride = stride, .preactivated = false});
    return block;
  }

  detail::Int expansion() const { return options.bottleneck ? 4 : 1; }

  void build(detail::Int inputs, detail::Int outputs) {
    const auto stages = std::ssize(options.blocks);
    if (options.version != 1 && options.version != 2)
      detail::fail("ResNet: the version must be 1 or 2, but is ", options.version);
    if (stages < 1 || stages > 16 || stages != std::ssize(options.strides))
      detail::fail("ResNet: there are ", stages, " block counts and ", options.strides.size(), " strides");
    const detail::Int growth = expansion() << (stages - 1);
    check_divides("ResNet", "the growth of the channels", growth, detail::type_name<Out>, outputs);
    detail::Int inner = outputs / growth;
    detail::Int channels = inner;
    first = make_unit({.inputs = inputs,
                       .outputs = channels,
                       .kernel = options.first_kernel,
                       .stride = options.first_stride,
                       .preactivated = false});
    blocks.clear();
    for (std::size_t stage = 0; stage < options.blocks.size(); ++stage) {
      check_positive("ResNet", "a block count", options.blocks[stage]);
      for (detail::Int i = 0; i < options.blocks[stage]; ++i) {
        const PerDim stride = i == 0 ? options.strides[stage] : 1;
        blocks.push_back(make_block(channels, inner, stride));
        channels = inner * expansion();
      }
      inner *= 2;
    }
    if (options.version == 2) final_norm.emplace();
  }
};

}  // namespace RAGTAG_NAMESPACE
