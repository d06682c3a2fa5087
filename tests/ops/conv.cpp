#include "pytorch.hpp"

namespace {

constexpr auto applied_over_image = [](const auto& layer, const auto& x) { return layer(x, rt::over<Time, Keys>); };

template <class E, class Channels>
auto images(const rt::Lengths<Time>& heights, const rt::Lengths<Keys>& widths) {
  return input<E, Batch, Time, Keys, Channels>(heights, widths);
}

}  // namespace

TEST_CASE_TEMPLATE("convolutions and pooling agree with PyTorch", E, TEST_ELEMENTS) {
  const auto frames = input<E, Batch, Time, B>(rt::Lengths<Time>{7, 0, 1, 4});
  const auto wide = input<E, Batch, Time, Wide>(times());
  const auto pictures = images<E, C>(rt::Lengths<Time>{3, 2, 1, 5}, rt::Lengths<Keys>{2, 4, 3, 3});
  const auto conv = [](int outputs, const rt::ConvOptions& options) {
    return rt::make(rt::Conv1d<B, Any, E>{options}, seed, rt::Size<Any>{outputs});
  };
  module_agrees("conv_valid", conv(19, {.kernel = 3, .dilation = 2}), applied_over_time, frames);
  module_agrees("conv_same", conv(3, {.kernel = 4, .stride = 2, .padding = rt::same}), applied_over_time, frames);
  module_agrees("conv_causal_groups", conv(6, {.kernel = 3, .padding = rt::causal, .groups = 2}), applied_over_time,
                frames);
  module_agrees("conv_depthwise",
                rt::make(rt::Conv1d<Wide, Wide, E>{{.kernel = 3, .padding = 1, .groups = rt::depthwise}}, seed),
                applied_over_time, wide);
  module_agrees("conv_2d",
                rt::make(rt::Conv2d<C, A, E>{{.kernel = {3, 2}, .stride = {2, 1}, .padding = 1, .bias = false}}, seed),
                applied_over_image, pictures);
  module_agrees(
      "conv_3d", rt::make(rt::Conv3d<One, rt::Twin<C>, E>{{.kernel = 2}}, seed),
      [](const auto& layer, const auto& x) { return layer(x, rt::over<rt::To<A, C>, rt::To<B, A>, rt::To<C, Any>>); },
      input<E, Batch, A, B, C, One>(batch));
  module_agrees(
      "conv_transposed",
      rt::make(
          rt::ConvTranspose1d<B, Six, E>{{.kernel = 3, .stride = 2, .padding = 1, .groups = 2, .output_padding = 1}},
          seed),
      applied_over_time, frames);
  module_agrees("conv_transposed_2d", rt::make(rt::ConvTranspose2d<C, A, E>{{.kernel = 2, .stride = {2, 1}}}, seed),
                applied_over_image, pictures);
  agrees(
      "max_pool",
      [](const auto& x) { return rt::max_pool(x, rt::over<Time>, {.kernel = 3, .stride = 2, .padding = rt::same}); },
      wide);
  agrees(
      "mean_pool",
      [](const auto& x) {
        return rt::mean_pool(x, rt::over<Time, Keys>, {.kernel = 3, .stride = 1, .padding = rt::same});
      },
      pictures);
  agrees("windows", [](const auto& x) { return rt::windows<B>(x, rt::over<Time>); }, input<E, Batch, Time, A>(times()));
}

TEST_CASE_TEMPLATE("a window stays within its sequence, whatever the batch", E, TEST_ELEMENTS) {
  const auto sum_of_three = [](int stride, const rt::Padding& padding, const Values& values,
                               const rt::Lengths<Time>& lengths) {
    auto conv =
        rt::make(rt::Conv1d<One, One, E>{{.kernel = 3, .stride = stride, .padding = padding, .bias = false}}, seed);
    conv.weight = rt::full_like(conv.weight, 1);
    return conv(Tensor<E, Batch, Time, One>{values, lengths}, rt::over<Time>);
  };
  check_close(sum_of_three(1, rt::same, {1, 2, 10, 20, 30}, rt::Lengths<Time>{2, 3}), {3, 3, 30, 60, 50});
  check_close(sum_of_three(2, rt::same, {1, 2, 3, 4, 0, 0, 0, 0, 0}, rt::Lengths<Time>{4, 5}), {3, 9, 0, 0, 0});
  check_close(sum_of_three(2, rt::same_tensorflow, {1, 2, 3, 4, 0, 0, 0, 0, 1}, rt::Lengths<Time>{4, 5}),
              {6, 7, 0, 0, 1});
  check_close(sum_of_three(1, rt::sides(0, 2), {1, 2, 3}, rt::Lengths<Time>{3}), {6, 5, 3});
  const Tensor<E, A> negatives{-3, -1, -2};
  check_close(rt::MaxPool{{.kernel = 3, .stride = 1, .padding = rt::same}}(negatives, rt::over<A>), {-1, -1, -1});
  check_close(rt::MeanPool{}(negatives, rt::over<rt::To<A, One>>), {-2});
}

TEST_CASE_TEMPLATE("bad options of sliding layers are named", E, TEST_ELEMENTS) {
  CHECK_FAILS(rt::Error, "Conv: the stride must be positive, but is 0", rt::Conv1d<A, B, E>{{.stride = 0}});
  CHECK_FAILS(rt::Error, "Conv: an option has 3 numbers, but there are 2", rt::Conv2d<A, B, E>{{.kernel = {1, 2, 3}}});
  CHECK_FAILS(rt::ShapeError, "Conv: groups (2) must divide the size of A (3)",
              rt::make(rt::Conv1d<A, B, E>{{.groups = 2}}, seed));
  CHECK_FAILS(rt::Error, "max_pool: the kernel must be positive",
              rt::max_pool(input<E, A>(), rt::over<A>, {.kernel = 0}));
  CHECK_FAILS(rt::ShapeError, "max_pool: A has size 3, but the result needs 1",
              rt::max_pool(input<E, A>(), rt::over<A>));
}

TEST_CASE_TEMPLATE("both versions of ResNet agree with PyTorch", E, TEST_ELEMENTS) {
  const auto pictures = images<E, A>(rt::Lengths<Time>{5, 2, 1, 6}, rt::Lengths<Keys>{6, 4, 3, 3});
  const auto net = [](int outputs, const rt::ResNetOptions& options) {
    return rt::make(rt::ResNet<A, Any, E>{options}, seed, rt::Size<Any>{outputs});
  };
  module_agrees("resnet_v1", net(4, {.blocks = {1, 1}, .strides = {1, 2}, .first_kernel = 3, .first_stride = 1}),
                applied_over_image, pictures);
  module_agrees("resnet_v2",
                net(8, {.blocks = {1},
                        .strides = {2},
                        .bottleneck = true,
                        .version = 2,
                        .first_kernel = 3,
                        .first_stride = 1,
                        .first_pool_stride = {}}),
                applied_over_image, pictures);
  const rt::ResNetOptions keeping_time{
      .blocks = {1}, .strides = {{1, 2}}, .first_stride = {1, 2}, .first_pool_stride = rt::PerDim{1, 2}};
  CHECK(rt::lengths<Time>(applied_over_image(net(2, keeping_time), pictures)) == rt::lengths<Time>(pictures));
  const auto small = rt::make(rt::ResNet<A, B, E>{keeping_time}, seed);
  rt::Rng rng{seed};
  const auto fixed = rt::randn<E, Six, Wide, A>(rng);
  using Narrow = rt::Twin<A>;
  const Tensor<E, Six, Narrow, B> shrunk = small(fixed, rt::over<Six, rt::To<Wide, Narrow>>);
  check_close(shrunk, values_of(small(rt::rename<Wide, Any>(fixed), rt::over<Six, Any>)));
}
