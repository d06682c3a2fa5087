#include "toy_modules.hpp"

using namespace toy_modules;

TEST_CASE("a clone has the same values and options, and a life of its own") {
  const Nested original = nested();
  Nested copy = rt::clone(original);
  CHECK(copy.option == 8);
  CHECK(values_of(copy.table->weight) == values_of(original.table->weight));
  rt::Sgd optimizer{{.learning_rate = 1}};
  CHECK_FAILS(rt::Error, "none of these gradients", optimizer.update(copy, gradients_of(original.list[0])));
  optimizer.update(copy, gradients_of(copy.list[0]));
  CHECK(values_of(original.list[0].weight) == values_of(nested().list[0].weight));
  check_close(*original.list[0].bias - *copy.list[0].bias, {1, 1});
}

TEST_CASE("a copy with a replaced parameter sends gradients and statistics to the original") {
  auto net = rt::make(rt::Linear<C, C, double>{} | rt::BatchNorm<C, double>{}, seed);
  auto twin = rt::clone(net);
  twin.stage<0>().weight = 2 * twin.stage<0>().weight;
  rt::Rng rng{seed};
  const auto x = rt::randn<double, Batch, C>(rng, batch);
  const auto gradients = [&](const auto& model) {
    rt::TrainStep step{rng};
    return step.gradients(rt::sum(rt::sin(model()(x))));
  };
  const auto& weight = net.stage<0>().weight;
  const auto found = gradients([&] { return rt::with_replaced(net, weight, 2 * weight); });
  const auto expected = gradients([&] { return std::cref(twin); });
  check_close(found[weight], values_of(2 * expected[twin.stage<0>().weight]));
  check_close(found[*net.stage<1>().weight], values_of(expected[*twin.stage<1>().weight]));
  rt::Sgd{}.update(net, found);
  rt::Sgd{}.update(twin, expected);
  check_close(net.stage<1>().running_mean, values_of(twin.stage<1>().running_mean));
  CHECK_FAILS(rt::Error, "not one of this layer's", rt::with_replaced(twin, weight, weight));
}
