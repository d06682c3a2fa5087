// `rt::MixedPrecision` on a device, against the CPU's doubles.
#ifndef TEST_ELEMENTS
#define TEST_ELEMENTS rt::Omp<float>
#endif
#include "support.hpp"

namespace {

/// To the 8 significant bits of a bfloat16, by a formula.
template <class X>
X rounded(X x) {
  for (double& value : x.edit()) {
    int exponent = 0;
    const double fraction = std::frexp(value, &exponent);
    value = std::ldexp(std::nearbyint(256 * fraction), exponent - 8);
  }
  return x;
}

double relative_error(const Values& actual, const Values& expected) {
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    error = std::hypot(error, actual.at(i) - expected[i]);
    size = std::hypot(size, expected[i]);
  }
  return error / size;
}

template <class E>
bool lacks_bfloat16() {
  return !rt::MixedPrecision::available<E>();
}

}  // namespace

TEST_CASE_TEMPLATE("in mixed precision, a linear layer multiplies rounded operands, forward and backward", E,
                   TEST_ELEMENTS) {
  using Out = rt::Twin<Any>;
  rt::Rng rng{seed};
  const auto exactly = [](const auto& x) { return rt::to<double>(x); };
  const auto operand = [&](const auto& x) { return lacks_bfloat16<E>() ? exactly(x) : rounded(exactly(x)); };
  for (const int width : {1, 7, 64}) {
    auto layer = rt::make(rt::Linear<Any, Out, E>{}, seed, rt::Size<Any>{width});
    const auto input = rt::randn<E, Batch, Time, Any>(rng, times(), rt::Size<Any>{width});
    const auto dy = rt::randn<E, Batch, Time, Out>(rng, times(), rt::Size<Any>{width});
    for (int update = 0; update < 2; ++update) {  // the second must not see the first's rounded weights
      const auto weight = operand(layer.weight);
      const auto expected = rt::dot<Any>(operand(input), weight) + exactly(*layer.bias);
      rt::Tape tape;
      const auto x = tape.watch(input);
      const auto y = [&] {
        const rt::MixedPrecision mixed;
        CHECK(rt::MixedPrecision::active<E>() == !lacks_bfloat16<E>());
        return layer(x);
      }();
      const auto gradients = tape.gradients(rt::sum(y * dy));
      check_close(y, values_of(expected));
      check_close(gradients[x], values_of(rt::dot<Out>(operand(dy), weight)));
      check_close(gradients[layer.weight], values_of(rt::dot<Batch, Time>(operand(dy), operand(input))));
      rt::Sgd{{.learning_rate = 0.1}}.update(layer, gradients);
    }
  }
}

TEST_CASE_TEMPLATE("in mixed precision, a network stays within bfloat16's error", E, TEST_ELEMENTS) {
  const auto model = rt::make(
      rt::Conv1d<Wide, Eight, E>{{.kernel = 3, .padding = rt::same}} | rt::tanh | rt::BiLstm<Eight, Eight, E>{} |
          rt::TransformerEncoderLayer<Eight, C, Wide, E>{{.activation = rt::Activation::gelu}} | rt::Gru<Eight, A, E>{},
      seed);
  rt::Rng rng{seed};
  const auto x = rt::randn<E, Batch, Time, Wide>(rng, rt::Lengths<Time>{40, 0, 9});
  const auto gradient = [&](bool is_mixed) {
    const rt::MixedPrecision mixed{is_mixed};
    rt::Tape tape;
    const auto gradients = tape.gradients(rt::sum(rt::square(model(x, rt::over<Time>))));
    Values all;
    rt::for_each_parameter(model, [&](const std::string&, const auto& parameter) {
      std::ranges::copy(values_of(gradients[parameter]), std::back_inserter(all));
    });
    return all;
  };
  const double error = relative_error(gradient(true), gradient(false));
  CHECK(error < 8 * 0x1p-8);  // a few roundings in a row
  CHECK((error == 0) == lacks_bfloat16<E>());
}
