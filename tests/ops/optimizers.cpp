#include "pytorch.hpp"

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

TEST_CASE_TEMPLATE("gradients add, scale and clip as values", E, TEST_ELEMENTS) {
  rt::Param<E, C> w;
  w = Tensor<E, C>{3, -4};
  const auto gradients = [&] {
    rt::Tape tape;
    return tape.gradients(rt::sum(rt::square(w)) / 2);
  };
  const rt::Gradients<E> first = gradients();
  rt::Gradients<E> total;
  total += first;
  total += gradients();
  check_close(rt::norm(total), {10});
  check_close(rt::clip_norm(total, 20)[w], {6, -8});
  check_close(rt::clip_value(total, 7)[w], {6, -7});
  total *= 0.5;
  check_close(total[w], {3, -3.5});
  check_close(first[w], {3, -4});
}

TEST_CASE("schedules follow their formulas") {
  Values rates;
  for (int step = 0; step < 25; ++step) rates.push_back(rt::one_cycle(0.5, 25)(step));
  check_close(rates, pytorch_values("one_cycle.y"), 1e-14);
  CHECK(rt::one_cycle(0.5, 1)(0) > 0);
  const rt::Schedule warm = rt::warmup(4, rt::cosine_decay(1, 10, 0.2));
  check_close({warm(0), warm(3), warm(9), warm(14), warm(99)}, {0.25, 1, 0.6, 0.2, 0.2}, 1e-14);
  CHECK(rt::step_decay(8, 3, 0.5)(7) == 2);
  CHECK_FAILS(rt::Error, "at step 0 is -1", rt::Schedule(-1)(0));
  CHECK_FAILS(rt::Error, "Adam: beta1", rt::Adam{{.beta1 = 1}});
}
