#include "support.hpp"

namespace {

/// The steps that `f` puts on a tape: one for each kernel.
template <class F>
rt::detail::Int steps_of(const F& f) {
  rt::Tape tape;
  f(tape.watch(Tensor<double, A>{1, -2, 3}));
  return static_cast<rt::detail::Recording*>(rt::detail::RecordingScope::current())->slots.size();
}

template <std::size_t... I>
auto deep_chain(std::index_sequence<I...>) {
  return (... | (static_cast<void>(I), rt::Linear<A, A>{}));
}

Tensor<double, Batch, Time, A> frames() {
  rt::Rng rng{seed};
  return rt::randn<double, Batch, Time, A>(rng, times());
}

}  // namespace

TEST_CASE("chains stay flat, however they are grouped and however long") {
  using Grouped = decltype((rt::Linear<A, B>{} | rt::Dropout{}) | (rt::LayerNorm<B>{} | rt::Linear<B, A>{}));
  static_assert(std::is_same_v<Grouped, rt::Chain<rt::Linear<A, B>, rt::Dropout, rt::LayerNorm<B>, rt::Linear<B, A>>>);
  const auto deep = rt::make(deep_chain(std::make_index_sequence<50>{}), seed);
  CHECK(rt::parameter_count(deep) == 50 * 12);
  CHECK(deep(Tensor<float, A>{1, 2, 3}).values().size() == 3);
}

TEST_CASE("element-wise stages join the product before them, or each other") {
  const auto half = rt::elementwise([factor = 0.5](auto x) { return x * factor; });
  const auto network = rt::make(rt::Linear<A, B, double>{} | rt::relu | half | rt::tanh, seed);
  CHECK(steps_of(network) == 1);
  CHECK(steps_of(rt::relu | half | rt::tanh) == 1);
  check_close(network(frames()), values_of(rt::tanh(rt::relu(network.stage<0>()(frames())) / 2)));
  CHECK(rt::check_gradient([](const auto& model, const auto& x) { return model(x); }, network, frames()));
}

TEST_CASE("over goes to the stages that take it, through every kind of expression") {
  const auto network = rt::make(
      rt::repeat(1, rt::residual(rt::summed(rt::Gru<A, A, double>{} | rt::Dropout{}, rt::Linear<A, A, double>{}))) |
          rt::relu,
      seed);
  const auto& branches = network.stage<0>().stages[0].inner;
  const auto x = frames();
  check_close(network(x, rt::over<Time>),
              values_of(rt::relu(x + branches.stage<0>().stage<0>()(x, rt::over<Time>) + branches.stage<1>()(x))));
}

TEST_CASE("repeated stages have their own parameters and keep their options") {
  const auto network = rt::make(rt::repeat(2, rt::Linear<A, A>{{.bias = false}}), seed);
  CHECK(rt::parameter_count(network) == 18);
  CHECK(values_of(network.stages[0].weight) != values_of(network.stages[1].weight));
  CHECK(values_of(rt::repeat(0, rt::exp)(frames())) == values_of(frames()));
  CHECK_FAILS(rt::Error, "repeat: the count", rt::repeat(-1, rt::exp));
}

TEST_CASE("a flush gives all frames, also as the first call on any fresh state") {
  const auto net =
      rt::make(rt::Linear<B, B>{} | rt::repeat(2, rt::Conv1d<B, B>{{.kernel = 3, .padding = rt::same}}), seed);
  rt::Rng rng{seed};
  const auto x = rt::randn<float, Batch, Time, B>(rng, times());
  for (auto state : {net.initial_state(), {}}) {
    for (int again = 0; again < 2; ++again)
      check_close(rt::flush(net, x, rt::over<Time>, state), values_of(net(x, rt::over<Time>)));
  }
}
