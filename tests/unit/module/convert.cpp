#include <map>

#include "support.hpp"

namespace {

template <class D, int count, class E = float>
struct Mixed {
  std::array<rt::Linear<D, D, E>, std::size_t{count}> layers;
  std::shared_ptr<rt::BatchNorm<D, E>> first = std::make_shared<rt::BatchNorm<D, E>>();
  std::shared_ptr<rt::BatchNorm<D, E>> again = first;
  std::map<std::string, Tensor<E, D>> constants;
  int option = 0;
  RAGTAG_MODULE(layers, first, again, constants, option);
};

}  // namespace

TEST_CASE_TEMPLATE("a network moves to another element type and back", E, TEST_BACKENDS) {
  const auto net =
      rt::make(rt::residual(rt::Conv1d<A, A>{{.kernel = 3, .padding = rt::same}} | rt::relu) | rt::Lstm<A, B>{}, seed);
  rt::Rng rng{seed};
  const auto x = rt::randn<float, Batch, Time, A>(rng, times());
  const Values expected = values_of(net(x, rt::over<Time>));
  const auto moved = rt::to<E>(net);
  check_close(moved(rt::to<E>(x), rt::over<Time>), expected, tolerance<float>);
  CHECK(values_of(rt::to<float>(moved)(x, rt::over<Time>)) == expected);
}

#ifndef TEST_ON_DEVICE

TEST_CASE("a converted model keeps its options, constants, sharing and frozen parameters") {
  auto model = rt::make(Mixed<C, 2>{}, seed);
  model.option = 7;
  model.constants["offset"] = Tensor<float, C>{1, 2};
  model.layers[1].weight.set_trainable(false);
  const Mixed<C, 2, double> wide = rt::to<double>(model);
  CHECK(wide.option == 7);
  CHECK(wide.first == wide.again);
  CHECK((wide.layers[0].weight.trainable() && !wide.layers[1].weight.trainable()));
  CHECK(values_of(wide.constants.at("offset")) == Values{1, 2});
  CHECK(values_of(wide.first->running_var) == Values{1, 1});
  CHECK(values_of(wide.layers[1].weight) == values_of(model.layers[1].weight));
}

#endif
