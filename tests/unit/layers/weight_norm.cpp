#include "properties.hpp"
#include "pytorch.hpp"
#include "samples.hpp"

TEST_CASE_TEMPLATE("weight norm agrees with PyTorch", E, TEST_ELEMENTS) {
  module_agrees("weight_norm", rt::make(rt::WeightNorm{rt::Conv1d<A, B, E>{{.kernel = 3, .padding = rt::same}}}, seed),
                applied_over_time, input<E, Batch, Time, A>(times()));
}

TEST_CASE_TEMPLATE("a normalised weight has length 1, however large or small it was", E, TEST_ELEMENTS) {
  const double huge = is_single<E> ? 1e25 : 1e170;
  auto layer = rt::make(rt::WeightNorm{rt::Linear<C, C, E>{{.bias = false}}}, seed);
  layer.layer.weight = Tensor<E, C, rt::Twin<C>>{3 * huge, 4 * huge, 3 / huge, -4 / huge};
  check_close(layer(Tensor<E, C>{1, 1}), {1.4, -0.2});
}

TEST_CASE_TEMPLATE("a normalised convolution keeps sequences apart, in any order of dims", E, TEST_BACKENDS) {
  HOLDS(for_sequences,
        rt::make(rt::WeightNorm{rt::Conv1d<B, B, T>{{.kernel = 3, .groups = 2}}}, seed)(x, rt::over<Time>));
}

#ifndef TEST_ON_DEVICE

TEST_CASE("real-time steps use the normalised weight") {
  auto layer = rt::make(rt::WeightNorm{rt::Linear<C, C>{{.bias = false}}}, seed);
  layer.layer.weight = Tensor<float, C, rt::Twin<C>>{3, 4, 30, -40};
  auto state = layer.initial_state(rt::frame);
  const auto y = layer.step(rt::Frame<float, C>{1, 1}, state);
  check_close({y[0], y[1]}, {1.4, -0.2}, tolerance<float>);
}

#endif
