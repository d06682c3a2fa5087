#include "support.hpp"

TEST_CASE("Adam refuses a beta of 1") { CHECK_FAILS(rt::Error, "Adam: beta1", rt::Adam{{.beta1 = 1}}); }

TEST_CASE("Adam with Nesterov's momentum steps along the next moving average") {
  auto layer = rt::make(rt::Linear<A, A, double>{}, seed);
  rt::Adam optimizer{{.learning_rate = 0.1, .nesterov = true}};
  double expected = layer.bias->values()[0], mean = 0, square = 0;
  for (int step = 1; const double gradient : {2.0, -1.0, 0.5}) {
    rt::Rng rng{seed};
    rt::TrainStep recording{rng};
    optimizer.update(layer, recording.gradients(rt::sum(*layer.bias) * gradient));
    mean = 0.9 * mean + 0.1 * gradient;
    square = 0.999 * square + 0.001 * gradient * gradient;
    expected -= 0.1 * (0.9 * mean + 0.1 * gradient) / (1 - std::pow(0.9, step)) /
                (std::sqrt(square / (1 - std::pow(0.999, step))) + 1e-8);
    check_close({layer.bias->values()[0]}, {expected}, tolerance<double>);
    ++step;
  }
}
