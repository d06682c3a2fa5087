// The rows of docs/from-returnn.md that are a line or two of other functions.
#include "support.hpp"

namespace {

using Integers = Tensor<std::int64_t, B>;

Tensor<double, Batch, Time> steps() { return {{1, 2, 10, 20, 30}, rt::Lengths<Time>{2, 3}}; }

struct Memory {
  Tensor<double, Batch> count;
  std::vector<rt::RecurrentState<double, Batch>> layers;
  Tensor<double, C> shared;
  RAGTAG_STATE(count, layers, shared);
};

}  // namespace

TEST_CASE("what only RETURNN has agrees with it") {
  const auto expected = [](const std::string& key) { return fixture_values("returnn.safetensors", key); };
  const Tensor<float, Batch, Time, Any> x{expected("x"), rt::Lengths<Time>{5, 2, 4}, rt::Size<Any>{12}};
  check_close(rt::windows<B>(x, rt::over<Time>), expected("window"));
  check_close(rt::glu<Six, Any>(x, rt::tanh), expected("gating"));
  check_close(rt::max<A>(rt::split<Any, B, A>(x)), expected("reduce_out"));
  check_close(rt::pad<Time>(x, {.left = 2, .value = 0.5}), expected("prefix_in_time"));
  check_close(rt::softmax<Time>(0.5 * x), expected("softmax_over_spatial"));
  check_close(rt::cumsum<Time>(x, {.step = 0.25}), expected("cumsum"));
  check_close(rt::upsample<Time>(x, {2, rt::UpsampleMode::fill, -1}), expected("resize_fill"));
  check_close(rt::upsample<Any>(x, {2, rt::UpsampleMode::linear}), expected("resize_linear"));
  check_close(rt::upsample<Any>(x, {2, rt::UpsampleMode::cubic}), expected("resize_cubic"));
  check_close(rt::slice_at<A, Time>(x, std::array{1, 0, 1}), expected("slice_nd"));
  check_close(rt::spatial_smoothing_penalty<Any>(x), expected("spatial_smoothing"));

  // RETURNN fits a window to the padded batch, which for these starts is the same.
  const auto position = rt::arange<float, Time>(rt::lengths<Time>(x));
  const auto offset = position - Tensor<float, Batch>{{1, 0, 1}, rt::Size<Batch>{3}};
  check_close(rt::softmax<Time>(rt::where(offset >= 0 && offset < 2, x, -inf)), expected("softmax_window"));

  rt::Tape tape;
  const auto watched = tape.watch(x), predicted = tape.watch(x / 2);
  const auto gradients = tape.gradients(rt::sum(rt::square(rt::synthetic_gradient(watched, predicted, 3))));
  check_close(gradients[watched], expected("synthetic_gradient"));
  check_close(gradients[predicted], expected("synthetic_predictor"));
}

TEST_CASE("integers are exact, and divide with Python's signs") {
  const Integers a{7, -7, 7, (1LL << 60) + 1}, b{2, 2, -2, 2};
  CHECK(std::ranges::equal(rt::floor_divide(a, b).values(), std::array<std::int64_t, 4>{3, -4, -4, 1LL << 59}));
  CHECK(values_of(a % b) == Values{1, 1, -1, 1});
  CHECK(values_of(a - 1 == a) == Values{0, 0, 0, 0});
  CHECK(rt::pow(Integers{3, 3, 3, 3}, 39).values()[0] == 4'052'555'153'018'976'267);
  CHECK(values_of(rt::abs(0 - b)) == Values{2, 2, 2, 2});
  CHECK_FAILS(rt::Error, "cannot be divided by 0", a % 0);
  CHECK_FAILS(rt::Error, "a mask holds only 0 and 1", Tensor<rt::Mask<float>, C>{1, 2});
}

TEST_CASE("an allophone state index splits into its parts") {
  const Tensor<std::int64_t> index{((5 * 50 + 7) * 3 + 2) * 4 + 1};
  CHECK(rt::item(index % 4) == 1);
  CHECK(rt::item(rt::floor_divide(index, 4) % 3) == 2);
  CHECK(rt::item(rt::floor_divide(index, 12) % 50) == 7);
}

TEST_CASE("a state is walked and reordered in every field") {
  const Tensor<double, Batch> two{{10, 20}, rt::Size<Batch>{2}};
  const Memory reordered = rt::take(Memory{two, {{two, two}, {two, {}}}, {1, 2}}, std::array{1, 1});
  Values all;
  rt::for_each_tensor(reordered, [&](const auto& x) { std::ranges::copy(x.values(), std::back_inserter(all)); });
  CHECK(all == Values{20, 20, 20, 20, 20, 20, 20, 20, 1, 2});
  CHECK_FAILS(rt::ShapeError, "no sequence 2 in a batch of 2", rt::take(reordered, std::array{2}));
}

TEST_CASE("dims merge and split, batch and time too") {
  const auto x = steps();
  rt::expect_dims<Time, Batch>(x);
  const Tensor<double, Any> frames = rt::merge<Any, Batch, Time>(x);
  CHECK(rt::size<Any>(frames) == 5);
  CHECK(rt::lengths<Time>(rt::split<Any, Batch, Time>(frames, rt::lengths<Time>(x))) == rt::lengths<Time>(x));
  CHECK_FAILS(rt::ShapeError, "split: Any has size 5 on one side and 9", rt::split<Any, Batch, Time>(frames, times()));
  const auto doubled = rt::upsample<Time>(x, {.mode = rt::UpsampleMode::fill, .value = -1});
  CHECK(values_of(rt::sum<C>(rt::split<Time, Words, C>(doubled))) == Values{0, 1, 9, 19, 29});
  CHECK_FAILS(rt::ShapeError, "must divide the size of Time (3)", rt::split<Time, Words, C>(x));
  CHECK(values_of(rt::max<C>(rt::split<B, Any, C>(Tensor<double, B>{1, 4, 3, 2}))) == Values{4, 3});
  CHECK(values_of(rt::expand<One>(rt::sum<Time>(x))) == Values{3, 60});
  CHECK_FAILS(rt::ShapeError, "squeeze: Any has size 5", rt::squeeze<Any>(frames));
}

TEST_CASE("positions mask and window a sequence") {
  const auto x = steps();
  const auto position = rt::arange<double, Time>(rt::lengths<Time>(x));
  const auto length = rt::to<double>(rt::lengths<Time>(x));
  CHECK(values_of(rt::where(position < length - 1, x, -1)) == Values{1, -1, 10, 20, -1});
  const auto start = rt::maximum(rt::minimum(rt::full_like(length, 2), length - 2), 0);
  check_close(rt::softmax<Time>(rt::where(position >= start && position < start + 2, 0 * x, -inf)),
              {0.5, 0.5, 0, 0.5, 0.5});
  const auto both = rt::expand<C>(0 * x);
  check_close(rt::sum<Time, C>(rt::exp(both - rt::logsumexp<Time, C>(both))), {1, 1});
}

TEST_CASE("inputs join, combine and are weighted") {
  const auto x = rt::expand<One>(steps());
  const Tensor<double, Batch, C> per_sequence{{5, 6, 7, 8}, rt::Size<Batch>{2}};
  CHECK(values_of(rt::concat<A, C, One>(rt::expand<Time>(per_sequence, rt::lengths<Time>(x)), x)) ==
        Values{5, 6, 1, 5, 6, 2, 7, 8, 10, 7, 8, 20, 7, 8, 30});
  CHECK(values_of(rt::concat<Time, C, Time>(per_sequence, steps())) == Values{5, 6, 1, 2, 7, 8, 10, 20, 30});
  const auto weights = rt::make(rt::Param<double, C>{rt::init::constant(0.5)}, seed);
  CHECK(values_of(rt::dot<C>(rt::windows<C>(steps(), rt::over<Time>, {.padding = rt::valid}), weights)) ==
        Values{1.5, 15, 25});
  check_close(rt::log(rt::maximum(0 * weights, 1e-20)), Values(2, std::log(1e-20)));
  CHECK(values_of((rt::Print{"steps"} | rt::identity)(steps())) == values_of(steps()));
}

TEST_CASE("ragged batches join, and top_k runs along time") {
  const auto both = rt::concat<Batch, Batch, Batch>(steps(), rt::take(steps(), std::array{0}));
  CHECK(rt::lengths<Time>(both) == rt::Lengths<Time>{2, 3, 2});
  CHECK(values_of(both) == Values{1, 2, 10, 20, 30, 1, 2});
  CHECK(values_of(rt::top_k<C, Time>(steps()).values) == Values{2, 1, 30, 20});
  CHECK_FAILS(rt::ShapeError, "top_k: k is 3, but Time has only 2", rt::top_k<A, Time>(steps()));
}

TEST_CASE("a tied embedding is stored once, and gets the gradient of both its uses") {
  const auto tied = [](const auto& embedding) {
    return rt::dot<C>(embedding(Tensor<rt::Index<A>, One>{1}), embedding.weight);
  };
  const auto saved = rt::make(rt::Embedding<A, C, double>{}, seed);
  CHECK(rt::check_gradient(tied, saved));
  const ScratchFolder folder;
  rt::save(saved, folder / "m");
  auto loaded = rt::make(rt::Embedding<A, C, double>{}, rt::Seed{2});
  rt::load(loaded, folder / "m");
  CHECK(values_of(tied(loaded)) == values_of(tied(saved)));
}

TEST_CASE("labels lose a symbol, and widen their classes") {
  const Tensor<rt::Index<A>, Batch, Words> labels{{1, 0, 2, 0}, rt::Lengths<Words>{3, 1}};
  CHECK(values_of(rt::remove_label(labels, 0)) == Values{1, 2});
  CHECK(rt::lengths<Words>(rt::remove_label(labels, 0)) == rt::Lengths<Words>{2, 0});
  CHECK(rt::size<B>(rt::as_labels<B>(labels)) == 4);
  CHECK_FAILS(rt::ShapeError, "label 2 at position 2 is outside C", rt::as_labels<C>(labels));
  CHECK_FAILS(rt::ShapeError, "3 is no label", rt::pad<Words>(labels, {.left = 1, .value = 3}));
}

TEST_CASE("in training, a mask can be shared and inserted frames dropped") {
  rt::Rng rng{seed};
  const rt::Training training{rng};
  const auto x = rt::ones<double, Batch, Time, Wide>(rt::Lengths<Time>{400, 1});
  const auto dropped = rt::DropoutOver<Wide>{}(x);
  CHECK(values_of(rt::max<Batch, Time>(dropped)) == values_of(rt::min<Batch, Time>(dropped)));
  CHECK(values_of(rt::min(dropped)) != values_of(rt::max(dropped)));
  const auto filled = rt::upsample<Time>(x, {.mode = rt::UpsampleMode::fill, .fill_dropout = 0.75});
  CHECK(std::abs(rt::lengths<Time>(filled)[0] - 500) < 35);
  CHECK(rt::item(rt::sum(filled)) == rt::item(rt::sum(x)));
}

TEST_CASE("penalties follow their formulas") {
  auto linear = rt::make(rt::Linear<C, One, double>{}, seed);
  linear.weight = Tensor<double, One, C>{1, 2};
  *linear.bias = Tensor<double, One>{3};
  CHECK(rt::item(rt::l2_penalty<double>(linear)) == 14);
  CHECK(rt::check_gradient([](const auto& model) { return rt::l2_penalty<double>(model); }, linear));
  CHECK(rt::item(rt::darc1_penalty<C>(Tensor<double, A, C>{1, -2, 3, -4, 0, 1})) == 7);
  const auto spike = rt::to<double>(rt::arange<double, Any>(rt::Size<Any>{12}) == 0);
  check_close(rt::spatial_smoothing_penalty<Any>(spike), {1 + 8.0 / 64});
  check_close(rt::spatial_smoothing_penalty<Any>(rt::full_like(spike, 3)), {0});
  CHECK_FAILS(rt::ShapeError, "no grid of at least 3 by 3",
              rt::spatial_smoothing_penalty<Wide>(rt::ones<double, Wide>()));
}

TEST_CASE("initialisers give the variance or the shape that they promise") {
  const auto made = [](rt::Initializer initializer) {
    return rt::make(rt::Param<double, Any, Wide>{std::move(initializer)}, seed, rt::Size<Any>{981});
  };
  const auto variance = [&](rt::Initializer initializer) {
    return rt::item(rt::mean(rt::square(made(std::move(initializer)))));
  };
  check_close({variance(rt::init::glorot_uniform()) * 500, variance(rt::init::glorot_normal()) * 500,
               variance(rt::init::he_uniform()) * 9.5, variance(rt::init::he_normal()) * 9.5,
               variance(rt::init::variance_scaling({.scale = 3, .in_share = 0})) * 327},
              Values(5, 1), 0.04);
  const auto tall = made(rt::init::orthogonal(2));
  const auto identity = rt::fuse(
      rt::outer, [](auto i, auto j) { return 4 * (i == j); }, rt::arange<double, Wide>(),
      rt::arange<double, rt::Twin<Wide>>());
  check_close(rt::dot<Any>(tall, rt::rename<Wide, rt::Twin<Wide>>(tall)), values_of(identity));
  CHECK(values_of(made(rt::init::from_values(tall.values()))) == values_of(tall));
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

TEST_CASE("a file of other sizes is skipped, or copied gate by gate") {
  const ScratchFolder folder;
  auto small = rt::make(rt::Gru<A, One>{} | rt::identity, seed);
  small.stage<0>().bias_ih_l0 = Tensor<float, rt::Gru<A, One>::Gates>{1, 2, 3};
  rt::save(small, folder / "m");
  auto grown = rt::make(rt::Gru<A, C>{}, seed);
  grown.bias_ih_l0 = rt::full_like(grown.bias_ih_l0, 9);
  const auto without_stage = [](const std::string& name) { return name.substr(2); };
  CHECK(
      rt::load(grown, folder / "m", {.rename_with = without_stage, .misshapen = rt::Misshapen::skip}).skipped.size() ==
      4);
  CHECK(values_of(grown.bias_ih_l0) == Values(6, 9));
  CHECK(rt::load(grown, folder / "m", {.rename_with = without_stage, .misshapen = rt::Misshapen::overlap})
            .partial.size() == 4);
  CHECK(values_of(grown.bias_ih_l0) == Values{1, 9, 2, 9, 3, 9});
}

TEST_CASE("an autoencoder works on the modalities that a batch lists") {
  auto model = rt::make(rt::MultimodalAutoencoder<Any, One, double>{{1, 2, 1}}, seed);
  for (auto& modality : model.modalities) {
    modality.encoder.weight = rt::full_like(modality.encoder.weight, 1);
    modality.decoder.weight = rt::full_like(modality.decoder.weight, 2);
    modality.bias = rt::full_like(modality.bias, 0.5);
  }
  const auto row = [](const Values& values) {
    return Tensor<double, Batch, Any>{values, rt::Size<Batch>{1}, rt::Size<Any>{values.size()}};
  };
  const std::vector<rt::ModalityGroup<double, Any>> groups{{1, rt::ModalityRole::encoded, row({1, 2})},
                                                           {0, rt::ModalityRole::ignored, row({nan_value})},
                                                           {0, rt::ModalityRole::reconstructed, row({9})},
                                                           {1, rt::ModalityRole::encoded, row({3, 4})}};
  rt::Rng rng{seed};
  rt::TrainStep step{rng};
  const auto decoded = model.decode(model.encode(groups), groups) + model.biases(groups);
  CHECK(values_of(decoded) == Values{20.5, 20.5, 0, 20.5, 20.5, 20.5});
  CHECK(values_of(model.targets(groups)) == Values{1, 2, 0, 9, 3, 4});
  CHECK(model.encoder_uses(groups) == std::vector<std::int64_t>{0, 2, 0});
  CHECK(model.decoder_uses(groups) == std::vector<std::int64_t>{1, 2, 0});
  CHECK(values_of(model.targets(model.corrupted(groups, {.value_rate = 1}))) == Values{0, 0, 0, 9, 0, 0});
  CHECK(values_of(model.encode(model.corrupted(groups, {.group_rate = 1}))) == Values{0});
  const auto gradients = step.gradients(rt::sum(decoded));
  CHECK_FALSE(gradients.contains(model.modalities[0].encoder.weight));
  CHECK_FALSE(gradients.contains(model.modalities[2].bias));
  CHECK_FAILS(rt::Error, "there is no modality 3", model.encode({{3, rt::ModalityRole::encoded, row({1})}}));
}

TEST_CASE("missing values are filled, and their gradient passes") {
  const Tensor<double, A> x{1, nan_value, 3};
  const auto [filled, present] = rt::fill_missing(x, Tensor<double, A>{7, 8, 9});
  CHECK(values_of(filled) == Values{1, 8, 3});
  CHECK(values_of(rt::mask_select<Any>(x, present)) == Values{1, 3});
  CHECK(values_of(gradient_of([](const auto& a) { return 2 * rt::fill_missing(a, 0).values; }, x)) == Values{2, 2, 2});
}

TEST_CASE("without a tape, attention's memory grows in step with the length") {
  const WithThreads with(1);  // each thread has its own copy of the values, and they may or may not overlap in time
  const auto peak_for = [](int length) {
    auto& pool = rt::detail::HostMemory::pool();
    const auto x = rt::ones<float, Batch, Time, C>(rt::Lengths<Time>{length});
    pool.release_idle();
    rt::attend<C>(x, x, x, rt::over<Time, Time>);
    return pool.peak_bytes();
  };
  CHECK(peak_for(4096) < 5 * peak_for(1024));
}
