#include "properties.hpp"
#include "pytorch.hpp"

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

TEST_CASE("a ResNet gives the same in inference, where its units are fused, as on a tape") {
  const auto pictures = images<float, A>(rt::Lengths<Time>{15, 2, 9}, rt::Lengths<Keys>{6, 4, 13});
  rt::Rng rng{seed};
  for (const bool bottleneck : {false, true}) {
    const rt::ResNetOptions options{.blocks = {1, 1}, .strides = {1, 2}, .bottleneck = bottleneck, .first_stride = 1};
    auto net = rt::make(rt::ResNet<A, Any>{options}, seed, rt::Size<Any>{72});
    {
      rt::TrainStep step{rng};  // so that no batch norm keeps its first values
      rt::Adam{{.learning_rate = 0.05}}.update(net, step.gradients(rt::sum(applied_over_image(net, pictures))));
    }
    const auto fused = applied_over_image(net, pictures);
    const rt::Tape tape;
    check_close(fused, values_of(applied_over_image(net, pictures)));
  }
}

TEST_CASE_TEMPLATE("a ResNet keeps sequences apart, in any order of dims", E, TEST_BACKENDS) {
  HOLDS(for_pictures,
        rt::make(rt::ResNet<C, A, T>{{.blocks = {1}, .strides = {2}, .first_kernel = 3, .first_pool_stride = {}}},
                 seed)(x, rt::over<Time, Keys>));
}
