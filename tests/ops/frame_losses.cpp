#include "pytorch.hpp"

TEST_CASE_TEMPLATE("losses on frames agree with PyTorch", E, TEST_BACKENDS) {
  const Tensor<rt::Index<B>, Batch, Time> labels{{0, 3, 1, 1, 2, 3, 1, 0, 2}, times()};
  const auto frames = input<E, Batch, Time, B>(times());
  const auto with = [&](const rt::CrossEntropyOptions& options) {
    return [=](const auto& x) {
      return rt::cross_entropy(options.probabilities ? rt::softmax<B>(x) : x, labels, options);
    };
  };
  agrees("smoothed", with({.label_smoothing = 0.2}), frames);
  agrees("focal", with({.focal = 1.5}), frames);
  agrees("focal", with({.focal = 1.5, .probabilities = true}), frames);
  agrees(
      "focal", [&](const auto& x) { return rt::cross_entropy<B>(x, rt::one_hot<E>(labels), {.focal = 1.5}); }, frames);
  agrees("dense", [](const auto& x, const auto& t) { return rt::cross_entropy<B>(x, t); }, frames, frames);
  agrees("entropy", [](const auto& x) { return rt::entropy<B>(x); }, frames);
  agrees("l1", [](const auto& x, const auto& t) { return rt::l1_loss(x, t); }, frames, frames);
  agrees("mse", [](const auto& x, const auto& t) { return rt::mse_loss<B>(x, t); }, frames, frames);
  agrees(
      "binary", [](const auto& x, const auto& t) { return rt::binary_cross_entropy_with_logits<B>(x, rt::sigmoid(t)); },
      frames, frames);
  agrees(
      "clustering", [](const auto& v, const auto& y) { return rt::deep_clustering_loss<A, C>(v, y); },
      input<E, Batch, Time, A>(times()), input<E, Batch, Time, C>(times()));
}

TEST_CASE_TEMPLATE("label smoothing agrees with RETURNN", E, TEST_BACKENDS) {
  const auto expected = [](const std::string& key) { return fixture_values("returnn.safetensors", key); };
  const rt::Size<Batch> count{11};
  const Tensor<E, Batch, Any> x{expected("x"), count, rt::Size<Any>{12}};
  const auto labels = rt::as_labels<Any>(rt::arange<int, Batch>(count), rt::Size<Any>{12});
  check_close(rt::cross_entropy(x, labels, {0.2, rt::Smoothing::other_classes}), expected("smoothed"),
              tolerance<float>);
  check_close(rt::cross_entropy(x, labels, {0.2, rt::Smoothing::gaussian}), expected("smoothed_gaussian"),
              tolerance<float>);
}

TEST_CASE_TEMPLATE("losses on frames are finite for a certain and right answer", E, TEST_BACKENDS) {
  const Tensor<E, C> certain{inf, -inf}, target{1, 0};
  const auto all = [&](const auto& x) {
    return rt::cross_entropy<C>(x, target) + rt::entropy<C>(x) + rt::binary_cross_entropy_with_logits<C>(x, target) +
           rt::cross_entropy(x, Tensor<rt::Index<C>>{0}, {.focal = 0.5});
  };
  check_close(all(certain), {0});
  check_close(gradient_of(all, certain), {0, 0});
  CHECK(values_of(rt::frame_errors(rt::expand<A>(certain), Tensor<rt::Index<C>, A>{0, 1, 0})) == Values{0, 1, 0});
}

TEST_CASE_TEMPLATE("the expected loss follows its formula", E, TEST_BACKENDS) {
  // Probabilities of 1/4 and 3/4 after normalising, and a beam of one.
  const auto scores = rt::log(Tensor<E, Batch, Keys>{{0.1, 0.3, 0.5}, rt::Lengths<Keys>{2, 1}});
  const Tensor<E, Batch, Keys> losses{{1, 3, 7}, rt::Lengths<Keys>{2, 1}};
  const auto risk = [&](const rt::ExpectedLossOptions& options) {
    return [=](const auto& s) { return rt::expected_loss<Keys>(s, losses, options); };
  };
  check_close(risk({})(scores), {0.25, 0});
  check_close(gradient_of(risk({}), scores), {-0.125, 0.375, 0});
  check_close(risk({.subtract_only_in_gradient = true})(scores), {1.25, 7});
  check_close(gradient_of(risk({.subtract_only_in_gradient = true}), scores), {-0.125, 0.375, 0});
  check_close(risk({.normalize = false, .subtract_mean = false, .divide_by_beam = false})(scores), {1, 3.5});
  CHECK(rt::check_gradient(risk({.constant_normalizer = false}), scores));
}

TEST_CASE_TEMPLATE("an outside program gives the loss and its gradient", E, TEST_BACKENDS) {
  const Tensor<E, Batch, Time, C> logits{{0, 1, 2, 0, 1, 1}, rt::Lengths<Time>{2, 1}};
  const std::vector<std::string> tags{"0", "1"};
  // Cross-entropy against the class that the tag names.
  Values seen;
  const auto recognizer = [&](const std::string& tag, std::span<const double> scores, std::span<double> gradient) {
    seen.insert(seen.end(), scores.begin(), scores.end());
    for (std::size_t i = 0; i < scores.size(); ++i)
      gradient[i] = std::exp(scores[i]) - (std::to_string(i % 2) == tag ? 1 : 0);
    return 5.0;
  };
  const auto outside = [&](const rt::ExternalLossOptions& options) {
    return [&, options](const auto& x) { return 2 * rt::external_loss(x, tags, recognizer, options); };
  };
  const auto inside = [](const auto& x) {
    return 2 *
           rt::sum<Time>(rt::cross_entropy(x, Tensor<rt::Index<C>, Batch, Time>{{0, 0, 1}, rt::Lengths<Time>{2, 1}}));
  };
  check_close(outside({})(logits), {10, 10});
  check_close(outside({.report_cross_entropy = true})(logits), values_of(inside(logits)));
  check_close(gradient_of(outside({}), logits), values_of(gradient_of(inside, logits)));
  seen.clear();
  outside({.normalize = false, .log_prior = {-1, -2}, .prior_scale = 0.5})(logits);
  CHECK(seen == Values{-0.5, 0, 1.5, -1, 0.5, 0});
}

TEST_CASE_TEMPLATE("the unsupervised loss follows its formula", E, TEST_BACKENDS) {
  const auto h = [](double p) { return -p * std::log(p); };
  const Tensor<E, Batch, Time, One> logits{{0, std::log(3), 0}, rt::Lengths<Time>{2, 1}};
  const double over_time = (h(0.25) + h(0.75) + 2 * std::log(2)) / 3, over_batch = (2 * h(0.5) + 2 * std::log(2)) / 3;
  check_close(rt::unsupervised_loss(logits, {.time_weight = 1, .batch_weight = 3}),
              {-(over_time + 3 * over_batch) / 4});
  const Tensor<E, Batch, Time, C> one_frame{{0, std::log(3)}, rt::Lengths<Time>{1}};
  check_close(rt::unsupervised_loss(one_frame, {.class_weight = 2, .largest_only = true}),
              {2 * (h(0.75) + std::log(2))});
  CHECK(rt::check_gradient([](const auto& z) { return rt::unsupervised_loss(z); }, logits));
}

TEST_CASE_TEMPLATE("a sampled softmax is close to the full one, and touches only the rows that it uses", E,
                   TEST_BACKENDS) {
  rt::Rng rng{seed};
  const auto x = rt::randn<E, C, A>(rng);
  const auto make = [](int classes, const rt::SampledSoftmaxOptions& options) {
    return rt::make(rt::SampledSoftmax<A, Any, E>{options}, seed, rt::Size<Any>{classes});
  };
  const auto in_training = [](const auto& layer, const auto& input, const auto& labels) {
    rt::Rng fixed{seed};
    const rt::Training training{fixed};
    return layer.loss(input, labels);
  };
  const Tensor<rt::Index<Any>, C> few{{1, 3}, rt::Size<Any>{5}}, many{{1, 1900}, rt::Size<Any>{2000}};
  // With every class drawn at the same chance, the correction cancels.
  const auto all = make(5, {.samples = 5, .sampler = rt::Sampler::uniform});
  check_close(in_training(all, x, few), values_of(rt::cross_entropy(all(x), few)));
  const auto hits = make(5, {.samples = 5, .sampler = rt::Sampler::uniform, .remove_accidental_hits = false});
  check_close(rt::exp(in_training(hits, x, few)), values_of(rt::exp(hits.loss(x, few)) + 1));
  CHECK(rt::check_gradient(in_training, make(5, {.samples = 2}), x, few));

  for (const auto sampler : {rt::Sampler::uniform, rt::Sampler::log_uniform, rt::Sampler::unigram}) {
    auto layer = make(2000, {.samples = 200, .sampler = sampler});
    // The samples' total estimates that of all classes. The label has a chance of about 0.1, which corrects it too.
    const Values sampled = values_of(in_training(layer, x, many)), full = values_of(layer.loss(x, many));
    if (sampler == rt::Sampler::log_uniform) CHECK(std::abs(sampled[0] - full[0]) < 0.3);  // class 1 is always drawn
    else CHECK(std::abs(sampled[0] - full[0] - std::log(0.1)) < 0.3);

    rt::TrainStep step{rng};
    const auto gradients = step.gradients(rt::sum(layer.loss(x, many)));
    const Values dense = values_of(gradients[layer.bias]);
    CHECK(std::ranges::count(dense, 0.0) >= 2000 - 202);
    rt::Sgd{{.learning_rate = 1, .momentum = 0.9}}.update(layer, gradients);
    check_close(-layer.bias, dense);
    if (layer.counts) CHECK(values_of(*layer.counts)[1900] == 2);
  }
}
