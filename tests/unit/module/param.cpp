#include <future>
#include <thread>

#include "toy_modules.hpp"

using namespace toy_modules;

TEST_CASE("a member used twice is one parameter, and is updated once") {
  auto scale = rt::make(Scale{}, seed);
  rt::Tape tape;
  rt::Sgd{{.learning_rate = 0.125}}.update(scale, tape.gradients(rt::sum(scale(scale(sample())))));
  check_close(scale.factor, {1.5, 1, 0.5});
}

TEST_CASE("a copy of a parameter is a snapshot") {
  auto scale = rt::make(Scale{}, seed);
  const Tensor<float, A> before = scale.factor;
  rt::Tape tape;
  const Tensor<float, A> during = scale.factor;
  const auto gradients = tape.gradients(rt::sum(3 * before + 5 * during));
  check_close(gradients[scale.factor], {5, 5, 5});
  rt::Sgd{{.learning_rate = 1}}.update(scale, gradients);
  check_close(before, {2, 2, 2});
}

TEST_CASE("every write through a span is seen by its layer, and by no copy") {
  auto layer = rt::make(rt::Linear<A, B>{{.bias = false}}, seed);
  const auto x = rt::ones<float, Batch, A>(rt::Size<Batch>{2});
  const std::span<float> weights = layer.weight.edit();
  std::ranges::fill(weights, 1);
  check_close(layer(x), Values(8, 3));
  const auto twin = rt::clone(layer);
  const Tensor<float, B, A> copy = layer.weight, detached = rt::detach(layer.weight);
  std::ranges::fill(weights, 2);
  check_close(layer(x), Values(8, 6));
  check_close(twin(x), Values(8, 3));
  check_close(copy + detached, Values(12, 2));
}

TEST_CASE("a layer that is called on another thread during a step is not left without its gradient" * NEEDS_THREADS) {
  auto net = rt::make(Layer{} | Layer{}, seed);
  const Layer &a = net.stage<0>(), &c = net.stage<1>();
  const auto gradients_with = [&](const auto& work) {
    rt::Tape tape;
    const auto u = std::async(std::launch::async, work).get();
    return tape.gradients(rt::sum(u + c(sample())));
  };
  const auto missed = gradients_with([&] { return a(sample()); });
  CHECK_FAILS(rt::Error, "another thread", missed[a.weight]);
  CHECK_FAILS(rt::Error, "0.weight was used on another thread", rt::Sgd{}.update(net, missed));
  check_close(missed[*c.bias], {1, 1, 1});

  const auto meant = gradients_with([&] {
    const rt::Inference inference;
    return a(sample());
  });
  CHECK(!meant.contains(a.weight));
}

TEST_CASE("threads share a const model, each with its own tape" * NEEDS_THREADS) {
  const auto model = rt::make(rt::Linear<A, Any>{} | rt::tanh, seed, rt::Size<Any>{20'000});
  std::vector<Values> results(4);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (Values& result : results)
    threads.emplace_back([&] { result = values_of(gradients_of(model)[model.stage<0>().weight]); });
  for (auto& thread : threads) thread.join();
  for (const Values& result : results) CHECK(result == values_of(gradients_of(model)[model.stage<0>().weight]));
}

TEST_CASE("a parameter can have its own weight decay, and be optional in a file") {
  auto linear = rt::make(rt::Linear<One, One, double>{}, seed);
  linear.weight = rt::full_like(linear.weight, 2);
  *linear.bias = Tensor<double, One>{2};
  linear.bias->set_weight_decay(0);
  rt::Tape tape;
  rt::Sgd{{.learning_rate = 1, .weight_decay = 0.5}}.update(linear, tape.gradients(0 * rt::l2_penalty<double>(linear)));
  CHECK(values_of(linear.weight) == Values{1});
  CHECK(values_of(*linear.bias) == Values{2});

  const ScratchFolder folder;
  rt::save(rt::make(rt::Linear<One, One>{{.bias = false}}, seed), folder / "m");
  CHECK_FAILS(rt::FileError, "missing: bias", rt::load(linear, folder / "m"));
  linear.bias->set_optional(true);
  CHECK(rt::load(linear, folder / "m").skipped == std::vector<std::string>{"bias"});
}
