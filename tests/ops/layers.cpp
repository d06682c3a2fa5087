#include "pytorch.hpp"

TEST_CASE_TEMPLATE("layers agree with PyTorch", E, TEST_ELEMENTS) {
  module_agrees("linear", rt::make(rt::Linear<A, Any, E>{}, seed, rt::Size<Any>{19}), applied,
                input<E, Batch, Time, A>(times()));
  module_agrees("linear_inner", rt::make(rt::Linear<A, A, E>{{.bias = false}}, seed), applied,
                input<E, Batch, A, Time>(times()));
  module_agrees("layer_norm", rt::make(rt::LayerNorm<Wide, E>{}, seed), applied, input<E, Batch, Time, Wide>(times()));
  module_agrees("layer_norm_inner", rt::make(rt::LayerNorm<B, E>{{.epsilon = 0.1, .bias = false}}, seed), applied,
                input<E, B, A>());
  const Tensor<rt::Index<B>, Batch, Time> labels{{0, 2, 2, 3, 0, 2, 3, 3, 2}, times()};
  module_agrees("embedding", rt::make(rt::Embedding<B, Wide, E>{}, seed),
                [&](const auto& table) { return table(labels); });
}

TEST_CASE_TEMPLATE("an expression is a Sequential", E, TEST_ELEMENTS) {
  auto block = rt::LayerNorm<B, E>{} | rt::Linear<B, A, E>{} | rt::gelu | rt::Linear<A, B, E>{};
  auto network = rt::Linear<A, B, E>{} | rt::tanh | rt::repeat(2, rt::residual(std::move(block))) |
                 rt::concatenated<Any>(rt::Linear<B, A, E>{}, rt::identity) | rt::sigmoid | rt::silu;
  module_agrees("network", rt::make(std::move(network), seed), applied, input<E, Batch, Time, A>(times()));
}

TEST_CASE_TEMPLATE("layers check run-time sizes", E, TEST_ELEMENTS) {
  const auto x = rt::ones<E, Any>(rt::Size<Any>{5});
  const rt::Size<Any> four{4};
  CHECK_FAILS(rt::ShapeError, "Linear: Any has size 5 on one side and 4",
              rt::make(rt::Linear<Any, A, E>{}, seed, four)(x));
  CHECK_FAILS(rt::ShapeError, "LayerNorm: Any has size 5", rt::make(rt::LayerNorm<Any, E>{}, seed, four)(x));
  CHECK_FAILS(rt::ShapeError, "Embedding: Any has size 5",
              rt::make(rt::Embedding<Any, A, E>{}, seed, four)(rt::argmax<Any>(x)));
}

TEST_CASE_TEMPLATE("layer norm holds at a large offset", E, TEST_ELEMENTS) {
  const auto norm = rt::make(rt::LayerNorm<B, E>{{.epsilon = 0}}, seed);
  check_close(norm(Tensor<E, B>{1e6 - 1, 1e6 + 1, 1e6 - 1, 1e6 + 1}), {-1, 1, -1, 1});
}

TEST_CASE_TEMPLATE("dropout drops its share in training, and the same values backward", E, TEST_ELEMENTS) {
  const auto dropout = rt::make(rt::Dropout{{.rate = 0.25}}, seed);
  const auto x = rt::ones<E, Any>(rt::Size<Any>{20'001});
  CHECK(values_of(dropout(x)) == values_of(x));

  rt::Rng rng{seed};
  rt::TrainStep step{rng};
  const auto watched = step.watch(x);
  const auto y = dropout(watched);
  const Values first = values_of(y);
  const auto zeros = std::ranges::count(first, 0);
  CHECK(std::abs(zeros - 5000) < 250);  // four standard deviations
  check_close(rt::max(y), {4.0 / 3});
  CHECK(values_of(dropout(x)) != first);
  CHECK(rt::item(rt::sum(rt::dropout(x, 1))) == 0);
  CHECK(values_of(step.gradients(rt::sum(y))[watched]) == first);
  CHECK_FAILS(rt::Error, "the rate must be from 0 to 1, but is 1.5", rt::Dropout{1.5});
}

TEST_CASE_TEMPLATE("random masks are the CPU's, and have the right gradient", E, TEST_ELEMENTS) {
  const auto network = rt::make(rt::SpecAugment<Wide>{{.max_share = 0.5}} | rt::Dropout{}, seed);
  const auto train = [&](const auto& x) {
    rt::Rng rng{seed};
    const rt::Training training{rng};
    return network(x, rt::over<Time>);
  };
  CHECK(values_of(train(rt::ones<E, Batch, Time, Wide>(times()))) ==
        values_of(train(rt::ones<float, Batch, Time, Wide>(times()))));
  CHECK(rt::check_gradient(train, rt::ones<E, Batch, Time, Wide>(times())));
}

TEST_CASE_TEMPLATE("SpecAugment zeroes whole frames and bands, within its limits", E, TEST_ELEMENTS) {
  const auto augment =
      rt::make(rt::SpecAugment<Wide>{{.time_masks = 1, .max_frames = 8, .frequency_masks = 1, .max_bands = 5}}, seed);
  const auto x = rt::ones<E, Batch, Time, Wide>(rt::Lengths<Time>{100, 20});
  CHECK(values_of(augment(x, rt::over<Time>)) == values_of(x));
  rt::Rng rng{seed};
  const rt::Training training{rng};
  Values fewest_frames{100, 20}, fewest_bands{19, 19};
  for (int draw = 0; draw < 100; ++draw) {
    const auto y = augment(x, rt::over<Time>);
    const Values frames = values_of(rt::sum<Time>(rt::max<Wide>(y))),
                 bands = values_of(rt::sum<Wide>(rt::max<Time>(y)));
    CHECK(values_of(rt::sum<Time, Wide>(y)) == Values{frames[0] * bands[0], frames[1] * bands[1]});
    fewest_frames = {std::min(fewest_frames[0], frames[0]), std::min(fewest_frames[1], frames[1])};
    fewest_bands = {std::min(fewest_bands[0], bands[0]), std::min(fewest_bands[1], bands[1])};
  }
  CHECK(fewest_frames == Values{92, 16});  // 8 frames, and a fifth of 20
  CHECK(fewest_bands == Values{14, 14});
}
