#include "pytorch.hpp"
#include "toy_modules.hpp"

namespace {

template <class E>
struct Weights {
  rt::Param<E, Wide> w;
  RAGTAG_MODULE(w);
};

template <class E>
Tensor<E, Wide> linspace(double first, double last) {
  Values values;
  for (int i = 0; i < Wide::extent; ++i) values.push_back(first + (last - first) * i / (Wide::extent - 1));
  return Tensor<E, Wide>{values};
}

template <class E, class Optimizer>
void check_five_steps(const std::string& name, Optimizer optimizer) {
  CAPTURE(name);
  auto model = rt::make(Weights<E>{}, seed);
  model.w = linspace<E>(-1, 2.5);
  for (int step = 0; step < 5; ++step) {
    rt::Tape tape;
    const auto loss = rt::sum(linspace<E>(0.1, 1) * rt::square(model.w));
    optimizer.update(model, rt::clip_norm(tape.gradients(loss), 4));
  }
  check_close(model.w, pytorch_values(name + ".y"));
  CHECK(optimizer.steps() == 5);
}

}  // namespace

TEST_CASE_TEMPLATE("optimisers agree with PyTorch", E, TEST_ELEMENTS) {
  check_five_steps<E>("sgd", rt::Sgd{{.learning_rate = 0.1}});
  check_five_steps<E>("sgd_momentum", rt::Sgd{{.learning_rate = 0.1, .momentum = 0.9, .weight_decay = 0.01}});
  check_five_steps<E>("sgd_nesterov", rt::Sgd{{.learning_rate = 0.1, .momentum = 0.9, .nesterov = true}});
  check_five_steps<E>(
      "adam", rt::Adam{{.learning_rate = 0.1, .beta1 = 0.8, .beta2 = 0.9, .epsilon = 1e-3, .weight_decay = 0.1}});
  check_five_steps<E>("adamw", rt::AdamW{{.learning_rate = 0.1}});
}

#ifndef TEST_ON_DEVICE

using namespace toy_modules;

TEST_CASE("an update passes over a member that is frozen, or unused in this batch") {
  auto head = rt::make(rt::Linear<A, B>{}, seed), frozen = rt::clone(head);
  const auto elsewhere = gradients_of(rt::clone(head));
  rt::set_trainable(frozen, false);
  CHECK_NOTHROW(rt::Sgd().update(frozen, elsewhere));
  rt::Sgd optimizer;
  optimizer.update(head, gradients_of(head));
  CHECK_NOTHROW(optimizer.update(head, elsewhere));
}

TEST_CASE("a group of parameters has its own rate and decay") {
  std::array layers{rt::make(Weights<float>{}, seed), rt::make(Weights<float>{}, seed)};
  for (auto& layer : layers) layer.w = linspace<float>(2, 2);
  rt::set_rate_factor(layers[1], 0.5);
  rt::set_weight_decay(layers[1], 1);
  rt::Sgd optimizer{{.learning_rate = 0.25}};
  rt::Tape tape;
  optimizer.update(layers, tape.gradients(rt::sum(layers[0].w + layers[1].w)));
  check_close(layers[0].w, Values(Wide::extent, 2 - 0.25));
  check_close(layers[1].w, Values(Wide::extent, 2 - 0.125 * (1 + 2)));
  CHECK_FAILS(rt::Error, "the factor must not be negative", rt::set_rate_factor(layers, -1));
}
#endif
