#include "support.hpp"

namespace {

struct Block {
  rt::Linear<A, A, double> linear;
  rt::BatchNorm<A, double> norm;
  rt::Dropout dropout{0.4};
  RAGTAG_MODULE(linear, norm, dropout);

  auto operator()(const Tensor<double, Batch, A>& x, const Tensor<double, A>& shift, double scale) const {
    return dropout(rt::tanh(norm(linear(x)))) * scale + shift;
  }
};

Block new_block() { return rt::make(Block{}, seed); }

}  // namespace

TEST_CASE("checkpoint gives the same result, gradients and statistics, and keeps only the arguments") {
  const auto step = [](const auto& call) {
    Block block = new_block();
    rt::Rng rng{seed};
    const auto input = rt::randn<double, Batch, A>(rng, rt::Size<Batch>{200});
    rt::TrainStep tape{rng};
    const auto x = tape.watch(input);
    const std::size_t before = rt::detail::HostMemory::pool().lent_bytes();
    const auto y = call(block, call(block, x * 2, *block.linear.bias, 0.5), *block.norm.bias, 3);
    const std::size_t held = rt::detail::HostMemory::pool().lent_bytes() - before;
    const auto gradients = tape.gradients(rt::sum(rt::square(y)));
    Values all = values_of(y);
    std::ranges::copy(values_of(gradients[x]), std::back_inserter(all));
    rt::Sgd{{.learning_rate = 1}}.update(block, gradients);
    rt::detail::for_each_leaf(block, [&](const std::string&, const auto& leaf) {
      std::ranges::copy(leaf.values(), std::back_inserter(all));
    });
    return std::pair(all, held);
  };
  const auto [expected, plainly_held] =
      step([](const Block& block, const auto&... arguments) { return block(arguments...); });
  const auto [actual, held] =
      step([](const Block& block, const auto&... arguments) { return rt::checkpoint(block, arguments...); });
  check_close(actual, expected, tolerance<double>);
  CHECK(held < plainly_held / 2);
}

TEST_CASE("checkpoint refuses a block that would lose a gradient, and needs no tape") {
  const Tensor<double, A> constant{1, 2, 3};
  CHECK(values_of(rt::checkpoint([](const auto& x) { return x * x; }, constant)) == Values{1, 4, 9});
  rt::Tape tape;
  const auto watched = tape.watch(constant);
  CHECK_FAILS(rt::Error, "not one of its arguments",
              rt::checkpoint([&](const auto& x) { return x * watched; }, constant));
  const auto nested = [](const auto& x) { return rt::checkpoint([](const auto& y) { return y * y; }, x * 2); };
  CHECK(values_of(tape.gradients(rt::sum(rt::checkpoint(nested, watched)))[watched]) == Values{8, 16, 24});
}
