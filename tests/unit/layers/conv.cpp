#include "properties.hpp"
#include "pytorch.hpp"

TEST_CASE_TEMPLATE("convolutions agree with PyTorch", E, TEST_ELEMENTS) {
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
}

TEST_CASE_TEMPLATE("bad options of convolutions are named", E, TEST_ELEMENTS) {
  CHECK_FAILS(rt::Error, "Conv: the stride must be positive, but is 0", rt::Conv1d<A, B, E>{{.stride = 0}});
  CHECK_FAILS(rt::Error, "Conv: an option has 3 numbers, but there are 2", rt::Conv2d<A, B, E>{{.kernel = {1, 2, 3}}});
  CHECK_FAILS(rt::ShapeError, "Conv: groups (2) must divide the size of A (3)",
              rt::make(rt::Conv1d<A, B, E>{{.groups = 2}}, seed));
}

TEST_CASE_TEMPLATE("convolutions keep sequences apart, in any order of dims", E, TEST_BACKENDS) {
  HOLDS(for_sequences, rt::make(rt::ConvTranspose1d<B, A, T>{{.kernel = 3, .stride = 2, .padding = rt::same}}, seed)(
                           x, rt::over<Time>));
  HOLDS(for_pictures,
        rt::make(rt::Conv2d<C, A, T>{{.kernel = 3, .stride = {2, 1}}} | rt::tanh, seed)(x, rt::over<Time, Keys>));
}

#ifndef TEST_ON_DEVICE

TEST_CASE("a convolution takes only the run-time size that it was made with") {
  const auto frames = [](int size) { return rt::zeros<float, Batch, Time, Any>(times(), rt::Size<Any>{size}); };
  const auto conv = rt::make(rt::Conv1d<Any, Any>{{.kernel = 3, .groups = rt::depthwise}}, seed, rt::Size<Any>{8});
  for (const int size : {0, 3, 4})
    CHECK_FAILS(rt::ShapeError, "Conv: Any has size", conv(frames(size), rt::over<Time>));
}

TEST_CASE("a list of paddings has one for each dim") {
  const auto conv = rt::make(rt::Conv2d<One, One>{{.kernel = {3, 5}, .padding = {1, 2}}}, seed);
  const auto y = conv(rt::zeros<float, Batch, Time, Keys, One>(times(), keys()), rt::over<Time, Keys>);
  CHECK((rt::lengths<Time>(y) == times() && rt::lengths<Keys>(y) == keys()));
}

TEST_CASE("a 3 x 3 convolution of many channels agrees with double precision") {
  struct Channels : rt::Dim<40> {};
  rt::Rng rng{seed};
  const auto layer = rt::make(rt::Conv2d<Channels, Channels>{{.kernel = 3, .padding = rt::same}} | rt::tanh, seed);
  const auto x =
      rt::randn<float, Batch, Time, Keys, Channels>(rng, rt::Lengths<Time>{9, 0, 1}, rt::Lengths<Keys>{6, 2, 5});
  const auto exact = rt::to<double>(layer);
  const auto apply = [](const auto& model) {
    return [&model](const auto& images) { return model(images, rt::over<Time, Keys>); };
  };
  check_close(apply(layer)(x), values_of(apply(exact)(rt::to<double>(x))));
  check_close(gradient_of(apply(layer), x), values_of(gradient_of(apply(exact), rt::to<double>(x))));
}

TEST_CASE("no result of a causal convolution of many channels sees a later frame") {
  struct Channels : rt::Dim<32> {};
  rt::Rng rng{seed};
  const auto conv = rt::make(rt::Conv2d<Channels, Channels>{{.kernel = 3, .padding = rt::causal}}, seed);
  auto x = rt::randn<float, Batch, Time, Keys, Channels>(rng, rt::Lengths<Time>{3}, rt::Lengths<Keys>{4});
  const auto first_two = [&] { return values_of(rt::slice<Time>(conv(x, rt::over<Time, Keys>), {.end = 2})); };
  const Values before = first_two();
  x.edit().back() = std::numeric_limits<float>::quiet_NaN();
  CHECK(first_two() == before);
}

TEST_CASE("only a causal convolution steps frame by frame") {
  CHECK_FAILS(rt::Error, "needs a stride of 1 and causal padding",
              rt::make(rt::Conv1d<A, A>{{.kernel = 3, .padding = rt::same}}, seed).initial_state(rt::frame));
}

#endif
