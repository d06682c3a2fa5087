#include "pytorch.hpp"

TEST_CASE_TEMPLATE("attention and positions agree with PyTorch", E, TEST_ELEMENTS) {
  const auto queries = input<E, Batch, Time, B>(times());
  const auto memory = input<E, Batch, Keys, B>(keys());
  const auto attending = [](bool is_causal) {
    return [=](const auto& q, const auto& k, const auto& v) {
      return rt::attend<B>(q, k, v, rt::over<Time, Keys>, {.heads = 2, .causal = is_causal});
    };
  };
  agrees("attend", attending(false), queries, memory, memory);
  agrees("attend_causal", attending(true), queries, memory, memory);
  agrees(
      "sinusoids", [](const auto& x) { return rt::add_sinusoidal_positions<Wide>(x, rt::over<Time>); },
      input<E, Batch, Time, Wide>(times()));
  module_agrees("attention_rotary",
                rt::make(rt::SelfAttention<Eight, Any, E>{{.causal = true, .positions = rt::Positions::rotary}}, seed,
                         rt::Size<Any>{2}),
                applied_over_time, input<E, Batch, Time, Eight>(times()));
  // Longer than one tile of queries.
  module_agrees(
      "attention_long",
      rt::make(rt::SelfAttention<C, C, E>{{.positions = rt::Positions::relative, .max_distance = 2}}, seed),
      [](const auto& layer, const auto& x) { return rt::slice<Any>(layer(x, rt::over<Any>), {.step = 20}); },
      input<E, Any, C>(rt::Size<Any>{150}));
}

TEST_CASE_TEMPLATE("Transformer and Conformer layers agree with PyTorch", E, TEST_ELEMENTS) {
  const auto frames = input<E, Batch, Time, B>(times());
  module_agrees("encoder", rt::make(rt::TransformerEncoderLayer<B, C, A, E>{}, seed), applied_over_time, frames);
  module_agrees(
      "decoder",
      rt::make(rt::TransformerDecoderLayer<B, C, A, E>{{.norm_first = true, .activation = rt::Activation::gelu}}, seed),
      [](const auto& layer, const auto& x, const auto& memory) { return layer(x, memory, rt::over<Time, Keys>); },
      frames, input<E, Batch, Keys, B>(rt::Lengths<Keys>{2, 2, 1, 3}));
  module_agrees("conformer", rt::make(rt::ConformerLayer<B, C, A, E>{{.kernel = 3, .max_distance = 2}}, seed),
                applied_over_time, frames);
  module_agrees("subsampling", rt::make(rt::ConvSubsampling<Six, A, E>{{.channels = 2}}, seed), applied_over_time,
                input<E, Batch, Time, Six>(rt::Lengths<Time>{9, 0, 1, 4}));
}

TEST_CASE_TEMPLATE("a causal query sees all cached keys, and one with none gives zeros", E, TEST_ELEMENTS) {
  const auto mean_of = [](const auto& q, const auto& v) {
    return rt::attend<One>(q, rt::full_like(v, 0), v, rt::over<Time, Keys>, {.causal = true});
  };
  const Tensor<E, Batch, Keys, One> values{{1, 2, 3, 5}, rt::Lengths<Keys>{3, 1}};
  check_close(mean_of(rt::ones<E, Batch, Time, One>(rt::Lengths<Time>{1, 2}), values), {2, 0, 5});

  const auto steps = rt::expand<One>(rt::arange<E, Keys>(rt::Lengths<Keys>{300}));
  check_close(mean_of(rt::ones<E, Batch, Time, One>(rt::Lengths<Time>{300}), steps), values_of(steps / 2));
  CHECK_FAILS(rt::ShapeError, "SelfAttention: heads (3) must divide the size of B (4)",
              rt::make(rt::SelfAttention<B, Any, E>{}, seed, rt::Size<Any>{3}));
}

TEST_CASE_TEMPLATE("attention's dropout is the same forward and backward", E, TEST_ELEMENTS) {
  const auto layer = rt::make(rt::SelfAttention<B, C, E>{{.dropout = 0.5}}, seed);
  const auto train = [&](const auto& x) {
    rt::Rng rng{seed};
    const rt::Training training{rng};
    return layer(x, rt::over<Time>);
  };
  rt::Rng rng{seed};
  const auto x = rt::randn<E, Batch, Time, B>(rng, times());
  CHECK(values_of(train(x)) != values_of(layer(x, rt::over<Time>)));
  CHECK(rt::check_gradient(train, x));
}
