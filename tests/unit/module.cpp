#include <thread>

#include "support.hpp"

namespace {

struct Nothing {
  RAGTAG_MODULE();
};

struct Nested {
  int option = 7;
  std::vector<rt::Linear<A, C>> list;
  std::array<rt::LayerNorm<A>, 2> pair;
  std::optional<rt::Linear<A, A>> absent;
  std::unique_ptr<rt::Embedding<Any, A>> table;
  rt::Buffer<float, A> running;
  Nothing nothing;
  RAGTAG_MODULE(option, list, pair, absent, table, running, nothing);
};

Nested nested(rt::Seed from = seed) {
  Nested model;
  model.option = 8;
  model.list.resize(2);
  model.table = std::make_unique<rt::Embedding<Any, A>>();
  return rt::make(std::move(model), from, rt::Size<Any>{5});
}

template <class M>
std::vector<std::string> names_in(const M& model) {
  std::vector<std::string> names;
  rt::for_each_parameter(model, [&](const std::string& name, const auto&) { names.push_back(name); });
  return names;
}

struct Scale {
  rt::Param<float, A> factor{rt::init::constant(2)};
  RAGTAG_MODULE(factor);

  template <class X>
  auto operator()(const X& x) const {
    return x * factor;
  }
};

Tensor<float, A> sample() { return {1, 2, 3}; }

template <class M>
rt::Gradients<float> gradients_of(const M& model) {
  rt::Tape tape;
  return tape.gradients(rt::sum(model(sample())));
}

}  // namespace

TEST_CASE("members nest through containers, under dotted names") {
  const Nested model = nested();
  CHECK(names_in(model) == std::vector<std::string>{"list.0.weight", "list.0.bias", "list.1.weight", "list.1.bias",
                                                    "pair.0.weight", "pair.0.bias", "pair.1.weight", "pair.1.bias",
                                                    "table.weight"});
  CHECK(rt::parameter_count(model) == 2 * 8 + 2 * 6 + 15);
  CHECK(values_of(model.running) == Values{0, 0, 0});
  static_assert(!std::is_copy_constructible_v<rt::Linear<A, B>> && !std::is_copy_constructible_v<rt::Buffer<float, A>>);
}

TEST_CASE("first values depend on the seed and the path, and follow PyTorch's ranges") {
  CHECK(values_of(nested().list[0].weight) == values_of(nested().list[0].weight));
  CHECK(values_of(nested().list[0].weight) != values_of(nested().list[1].weight));
  CHECK(values_of(nested().list[0].weight) != values_of(nested(rt::Seed{2}).list[0].weight));
  const auto largest = [](const auto& x) { return double{rt::item(rt::max(rt::abs(x)))}; };
  const auto linear = rt::make(rt::Linear<B, Any>{}, seed, rt::Size<Any>{800});
  const auto lstm = rt::make(rt::BiLstm<B, Any>{}, seed, rt::Size<Any>{200});
  check_close(
      {largest(linear.weight), largest(*linear.bias), largest(lstm.weight_ih_l0), largest(lstm.bias_hh_l0_reverse)},
      {0.5, 0.5, 0.1, 0.1}, 0.005);
}

TEST_CASE("a model that has not been made says so") {
  CHECK_FAILS(rt::Error, "rt::make", rt::Linear<A, B>{}(sample()));
  CHECK_FAILS(rt::Error, "'weight' has no values", rt::parameter_count(rt::Linear<A, B>{}));
}

TEST_CASE("a clone has the same values and options, and a life of its own") {
  const Nested original = nested();
  Nested copy = rt::clone(original);
  CHECK(copy.option == 8);
  CHECK(values_of(copy.table->weight) == values_of(original.table->weight));
  rt::Sgd optimizer{{.learning_rate = 1}};
  CHECK_FAILS(rt::Error, "none of these gradients", optimizer.update(copy, gradients_of(original.list[0])));
  optimizer.update(copy, gradients_of(copy.list[0]));
  CHECK(values_of(original.list[0].weight) == values_of(nested().list[0].weight));
  check_close(*original.list[0].bias - *copy.list[0].bias, {1, 1});
}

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

TEST_CASE("frozen parameters get no gradient and no update") {
  auto network = rt::make(Scale{} | Scale{}, seed);
  rt::set_trainable(network.stage<0>(), false);
  const auto gradients = gradients_of(network);
  CHECK_FALSE(gradients.contains(network.stage<0>().factor));
  rt::AdamW{{.learning_rate = 0.5, .weight_decay = 1}}.update(network, gradients);
  check_close(network.stage<0>().factor, {2, 2, 2});
  check_close(network.stage<1>().factor, {0.5, 0.5, 0.5});
}

TEST_CASE("a changed weight is not read from its packed form") {
  auto linear = rt::make(rt::Linear<A, C>{{.bias = false}}, seed);
  linear.weight = Tensor<float, C, A>{1, 0, 0, 0, 1, 0};
  check_close(linear(sample()), {1, 2});
  linear.weight.edit()[2] = 1;
  check_close(linear(sample()), {4, 2});
  rt::Sgd{{.learning_rate = 1}}.update(linear, gradients_of(linear));
  check_close(linear(sample()), {-10, -12});
}

TEST_CASE("dropout masks do not depend on the order of the calls") {
  struct Two {
    rt::Dropout left, right;
    RAGTAG_MODULE(left, right);
  };
  const auto model = rt::make(Two{}, seed);
  const auto x = rt::ones<float, Wide>();
  const auto masks = [&](const rt::Dropout& first, const rt::Dropout& second) {
    rt::Rng rng{seed};
    const rt::Training training{rng};
    return std::array{values_of(first(x)), values_of(second(x))};
  };
  CHECK(masks(model.left, model.right)[0] == masks(model.right, model.left)[1]);
  CHECK(masks(model.left, model.right)[0] != masks(model.left, model.right)[1]);
}

TEST_CASE("threads share a const model, each with its own tape") {
  const auto model = rt::make(rt::Linear<A, Any>{} | rt::tanh, seed, rt::Size<Any>{20'000});
  std::vector<Values> results(4);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (Values& result : results)
    threads.emplace_back([&] { result = values_of(gradients_of(model)[model.stage<0>().weight]); });
  for (auto& thread : threads) thread.join();
  for (const Values& result : results) CHECK(result == values_of(gradients_of(model)[model.stage<0>().weight]));
}

namespace {

struct SameNames {
  rt::Linear<A, B> first, second;
  RAGTAG_MODULE_AS("", first, second);
};

}  // namespace

TEST_CASE("a model with a name twice is not saved") {
  const ScratchFolder folder;
  CHECK_FAILS(rt::Error, "two tensors are called 'weight'", rt::save(rt::make(SameNames{}, seed), folder / "model"));
}

TEST_CASE("an update passes over a member that is frozen, or unused in this batch") {
  auto head = rt::make(rt::Linear<A, B>{}, seed), frozen = rt::clone(head);
  const auto elsewhere = gradients_of(rt::clone(head));
  rt::set_trainable(frozen, false);
  CHECK_NOTHROW(rt::Sgd().update(frozen, elsewhere));
  rt::Sgd optimizer;
  optimizer.update(head, gradients_of(head));
  CHECK_NOTHROW(optimizer.update(head, elsewhere));
}

TEST_CASE("a model is saved through a link whose target is not there yet") {
  const ScratchFolder folder;
  std::filesystem::create_symlink("target", folder / "link");
  rt::save(rt::make(rt::Linear<A, B>{}, seed), folder / "link");
  CHECK((std::filesystem::is_symlink(folder / "link") && std::filesystem::exists(folder / "target")));
}
