// The matrix product, through a linear layer.
#include "common.hpp"

namespace {

struct In : rt::Dim<> {};
struct Out : rt::Dim<> {};

void linear(benchmark::State& state, std::int64_t rows, std::int64_t outputs, std::int64_t inputs) {
  use_threads(state);
  rt::Rng rng{rt::Seed{1}};
  const auto layer = rt::make(rt::Linear<In, Out>{}, rt::Seed{1}, rt::Size<In>{inputs}, rt::Size<Out>{outputs});
  const auto x = rt::randn<float, Batch, In>(rng, rt::Size<Batch>{rows}, rt::Size<In>{inputs});
  for ([[maybe_unused]] auto step : state) benchmark::DoNotOptimize(layer(x));
  report_rate(state, "FLOP", 2 * rows * outputs * inputs);
}

BENCHMARK_CAPTURE(linear, 1024x1024x1024, 1024, 1024, 1024)->Apply(on_one_and_two_threads);
BENCHMARK_CAPTURE(linear, 16x1024x256, 16, 1024, 256)->Apply(on_one_and_two_threads);
BENCHMARK_CAPTURE(linear, 1x1024x256, 1, 1024, 256)->Apply(on_one_and_two_threads);

}  // namespace
