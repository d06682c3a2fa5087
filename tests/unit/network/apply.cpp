#include "support.hpp"

namespace {

using Input = Tensor<double, Batch, Time, A>;

/// The steps that `f` puts on a tape: one for each kernel.
rt::detail::Int kernels_of(const std::function<void()>& f) {
  const rt::Tape tape;
  f();
  return static_cast<rt::detail::Recording*>(rt::detail::RecordingScope::current())->slots.size();
}

/// A user's layer that takes an epilogue.
struct Scale {
  rt::Param<double, A> factor{rt::init::normal(0, 1)};
  RAGTAG_MODULE(factor);

  Input operator()(const Input& x) const { return x * factor; }
  static Input with_epilogue(const Scale& layer, const Input& x, const auto& activation) {
    return rt::fuse([&](auto value, auto by) { return activation(value * by); }, x, layer.factor);
  }
};

}  // namespace

TEST_CASE("named members fuse as a chain's stages do") {
  rt::Rng rng{seed};
  const auto x = rt::randn<double, Batch, Time, A>(rng, times());
  const auto up = rt::make(rt::Linear<A, B, double>{}, seed);
  const auto down = rt::make(rt::Linear<B, A, double>{}, seed);
  const auto doubled = [](const auto& h) { return 2 * h; };
  CHECK(kernels_of([&] { rt::apply(x, up, rt::gelu, rt::tanh, down); }) == 2);
  check_close(rt::apply(x, up, rt::gelu, doubled, down), values_of(down(2 * rt::gelu(up(x)))));
  static_assert(std::is_same_v<rt::OutputType<decltype(up), Input>, Tensor<double, Batch, Time, B>>);

  const auto gru = rt::make(rt::Gru<B, A, double>{}, seed);
  check_close(rt::apply(x, rt::over<Time>, up, gru), values_of(gru(up(x), rt::over<Time>)));
}

TEST_CASE("a user's layer and the wrappers take an epilogue, and a derived layer does not inherit it") {
  rt::Rng rng{seed};
  const auto x = rt::randn<double, Batch, Time, A>(rng, times());
  const auto check_fused = [&](auto unmade, int saved) {
    const auto layer = rt::make(std::move(unmade), seed);
    check_close(rt::apply(x, rt::over<Time>, layer, rt::tanh), values_of(rt::tanh(layer(x))));
    CHECK(kernels_of([&] { rt::apply(x, layer, rt::tanh); }) == kernels_of([&] { rt::tanh(layer(x)); }) - saved);
  };
  check_fused(Scale{}, 1);
  check_fused(rt::residual(Scale{}), 1);
  check_fused(rt::WeightNorm{rt::Linear<A, A, double>{}}, 1);
  struct Shifted : Scale {
    Input operator()(const Input& input) const { return Scale::operator()(input) + 1; }
  };
  check_fused(Shifted{}, 0);
}
