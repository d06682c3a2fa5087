#include "support.hpp"

namespace {

using Rows = Tensor<double, Batch>;

const auto add_up = [](const Rows& x, Rows& total) { return total += x; };

}  // namespace

TEST_CASE("a scan drops sequences as they end, and starts backward from each one's own end") {
  const Tensor<double, Batch, Time> x{{1, 2, 10, 20, 30}, rt::Lengths<Time>{2, 0, 3}};
  const Rows first{{0, 5, 0}, rt::Size<Batch>{3}};
  std::vector<std::int64_t> running;
  const auto [sums, last] = rt::scan<Time>(x, first, [&](const Rows& frame, Rows& total) {
    running.push_back(rt::size<Batch>(frame));
    return add_up(frame, total);
  });
  CHECK(running == std::vector<std::int64_t>{2, 2, 1});
  CHECK(values_of(sums) == Values{1, 3, 10, 30, 60});
  CHECK(values_of(last) == Values{3, 5, 60});
  CHECK(values_of(rt::scan<Time>(x, first, add_up, {.reverse = true}).outputs) == Values{3, 2, 60, 50, 30});
  CHECK(values_of(rt::scan<Time>(rt::slice<Time>(x, {.end = 0}), first, add_up).state) == values_of(first));
  CHECK_FAILS(rt::ShapeError, "scan: the state's Batch has size 3 on one side and 4",
              rt::scan<Time>(x, rt::zeros<double, Batch>(batch), add_up));
}

TEST_CASE("a scan takes and gives tuples, along a fixed dim, and with other ragged dims") {
  const Tensor<double, C, Batch> x{{1, 2, 3, 4}, rt::Size<Batch>{2}};
  const Tensor<double, Batch, C, Keys> y{{1, 2, 3, 4, 5, 6}, rt::Lengths<Keys>{1, 2}};
  const auto [products, sums] = rt::scan<C>(std::tie(x, y), std::tuple{}, [](const auto& inputs, auto&) {
                                  const auto& [a, b] = inputs;
                                  return std::tuple{b * a, rt::sum<Keys>(b)};
                                }).outputs;
  CHECK(values_of(products) == values_of(y * x));
  CHECK(values_of(sums) == Values{1, 2, 7, 11});
}

TEST_CASE("a loop runs until each sequence is done") {
  const auto doubled = [](const Rows& first) {
    return rt::scan_until<Time>(
        first, [](Rows& x) { return x *= 2; }, [](const Rows& y, const Rows&) { return y > 10; }, 4);
  };
  const Rows first{{3, 0, 8}, rt::Size<Batch>{3}};
  CHECK(values_of(doubled(first).outputs) == Values{6, 12, 0, 0, 0, 0, 16});
  CHECK(values_of(doubled(first).state) == Values{12, 0, 16});
  CHECK(values_of(gradient_of([&](const Rows& x) { return doubled(x).outputs; }, first)) == Values{6, 30, 2});
}

TEST_CASE("a million steps need no deep stack, forward or backward") {
  constexpr int steps = 1'000'000;
  const auto x = rt::ones<double, Batch, Time>(rt::Lengths<Time>{steps});
  const auto gradient =
      gradient_of([](const auto& input) { return rt::scan<Time>(input, rt::sum<Time>(input), add_up).outputs; }, x);
  CHECK(gradient.values().front() == 2 * steps);
  CHECK(gradient.values().back() == steps + 1);
}

TEST_CASE("a cache is a value, and is reordered by rows") {
  const auto attention = rt::make(rt::SelfAttention<C, One, double>{{.causal = true}}, seed);
  rt::Rng rng{seed};
  const auto frame = [&] { return rt::randn<double, Batch, C>(rng, rt::Size<Batch>{2}); };
  auto cache = attention.initial_state();
  for (int i = 0; i < 5; ++i) attention.step(frame(), cache);
  auto copy = cache, other = cache;
  const auto next = frame(), last = frame();
  attention.step(next, cache);
  attention.step(frame(), other);
  attention.step(next, copy);
  CHECK(values_of(attention.step(last, cache)) == values_of(attention.step(last, copy)));
  CHECK(rt::take(cache, std::array{1, 1, 0}).lengths() == std::vector<std::int64_t>{7, 7, 7});

  const Tensor<double, Batch, Keys, One> values{{1, 2, 3, 5}, rt::Lengths<Keys>{3, 1}};
  const auto memory = rt::take(rt::KeyValueCache<double>(0 * values, values), std::array{1, 0, 0});
  check_close(rt::attend(rt::ones<double, Batch, One>(rt::Size<Batch>{3}), memory), {5, 2, 2});
}
