// a * sigmoid(b) + c on one thread: fused, as separate operators, and as a loop written by hand.
#include "common.hpp"

namespace {

struct Items : rt::Dim<> {};
using Values = rt::Tensor<float, Items>;

template <class F>
void run(benchmark::State& state, const F& f) {
  rt::set_threads(1);
  rt::Rng rng{rt::Seed{1}};
  const auto draw = [&] { return rt::randn<float, Items>(rng, rt::Size<Items>{state.range(0)}); };
  const Values a = draw(), b = draw(), c = draw();
  for ([[maybe_unused]] auto step : state) benchmark::DoNotOptimize(f(a, b, c));
  report_rate(state, "bytes", 16 * state.range(0));
}

void fused(benchmark::State& state) {
  run(state,
      [](const auto&... xs) { return rt::fuse([](auto a, auto b, auto c) { return a * rt::sigmoid(b) + c; }, xs...); });
}

void operators(benchmark::State& state) {
  run(state, [](const Values& a, const Values& b, const Values& c) { return a * rt::sigmoid(b) + c; });
}

void by_hand(benchmark::State& state) {
  Values result = rt::zeros<float, Items>(rt::Size<Items>{state.range(0)});
  const std::span<float> out = result.edit();
  run(state, [&](const Values& a, const Values& b, const Values& c) {
    using Vector = xsimd::batch<float>;
    const float *as = a.values().data(), *bs = b.values().data(), *cs = c.values().data();
    for (std::size_t i = 0; i < out.size(); i += Vector::size) {
      const Vector gate = 1.0F / (1.0F + xsimd::exp(-Vector::load_aligned(bs + i)));
      (Vector::load_aligned(as + i) * gate + Vector::load_aligned(cs + i)).store_aligned(&out[i]);
    }
    return out.data();
  });
}

BENCHMARK(fused)->Arg(16)->Arg(1 << 12)->Arg(1 << 24);
BENCHMARK(operators)->Arg(16)->Arg(1 << 12)->Arg(1 << 24);
BENCHMARK(by_hand)->Arg(16)->Arg(1 << 12)->Arg(1 << 24);

}  // namespace
