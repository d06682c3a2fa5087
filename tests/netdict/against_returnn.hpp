// Each fixture's outputs, shapes, losses and gradients, on a ragged batch, against RETURNN's for single sequences.
#pragma once

#include "networks.hpp"

template <class E>
void check_against_returnn(const std::string& name) {
  CAPTURE(name);
  const auto expected = [&](const std::string& key) { return netdict_values(name + "." + key); };
  const rt::Net<E> net = net_with_returnn_weights<E>(name);
  const bool searches = (name.starts_with("search") && name != "search_sorted") || name == "decide";
  rt::Tape tape;
  const auto x = tape.watch(frames_of<E>("data"));
  const rt::NetData<E> inputs = fixture_batch<E>().set("data", x);
  rt::Losses<E> losses;
  const rt::NetData<E> outputs =
      searches ? net(inputs, {.search = true})
               : net.add_losses(inputs, losses, {.outputs = {"output"}, .search = name == "expected_loss"});
  check_close(output_values(outputs), expected("y"), tolerance<E>);

  const auto y = values_of(outputs).at("output").in_standard_order().numbers;
  Values shapes, weights;
  for (std::int64_t i = 0; i < y.shape[0].size; ++i) {
    for (const auto size : outputs.stream().shape(i)) shapes.push_back(static_cast<double>(size));
    for (std::int64_t j = 0; j < y.shape.start(i + 1) - y.shape.start(i); ++j)
      weights.push_back(std::cos(static_cast<double>(j)));
  }
  CHECK(shapes == expected("shape"));
  // RETURNN's normalised scores are scaled by the number of steps that it ran.
  const bool has_scores = searches && name != "decide" && name != "search_normalized";
  if (has_scores) check_close(outputs.scores(), expected("scores"), tolerance<E>);
  if (searches) return;

  const bool reports_only =
      name == "edit_distance" || name == "bleu" || name == "debug_print" || name == "framewise_statistics";
  const Tensor<E> objective = losses.figures().empty() || reports_only ? rt::zeros<E>() : losses.objective();
  check_close(objective, expected("objective"));
  for (const rt::Figure& figure : losses.figures()) {
    if (figure.name.ends_with(":error") && name != "framewise_statistics")
      check_close({figure.sum}, expected("error"), tolerance<E>);
  }
  if (outputs.stream().integers) std::ranges::fill(weights, 0);
  const Tensor<E, Any> factors = rt::to<E>(Tensor<double, Any>{weights, rt::Size<Any>{y.size()}});
  const Tensor<E, Any> flat(rt::detail::reshape(y, rt::detail::array_of(factors).shape));
  const auto gradients = tape.gradients(objective + rt::sum(flat * factors) + 0 * rt::sum(x));
  check_close(gradients[x], expected("dx"));
  rt::for_each_parameter(net, [&](const std::string& path, const auto& parameter) {
    CAPTURE(path);
    if (parameter.trainable()) check_close(gradients[parameter], expected("dp." + path));
  });
}

/// On the whole batch: twice in a row in evaluation, and once in training.
template <class E>
void check_batch_norm_against_returnn(const std::string& name, const nlohmann::json& networks) {
  CAPTURE(name);
  rt::Net<E> net = net_with_returnn_weights<E>(name, networks);
  rt::NetData<E> outputs;
  const auto check_call = [&](const std::string& stage, const std::string& key) {
    CAPTURE(stage);
    rt::Tape tape;
    const auto x = tape.watch(frames_of<E>(key));
    outputs = net(rt::NetData<E>().set("data", x).after(outputs));
    const auto y = outputs.template get<Batch, Time, Four>();
    check_close(y, netdict_values(name + "." + stage + ".y"));
    Values weights(values_of(y).size());
    for (std::size_t i = 0; i < weights.size(); ++i) weights[i] = std::cos(static_cast<double>(i));
    auto gradients =
        tape.gradients(rt::sum(y * rt::to<E>(Tensor<double, Batch, Time, Four>{weights, rt::lengths<Time>(y)})));
    check_close(gradients[x], netdict_values(name + "." + stage + ".dx"));
    return gradients;
  };
  check_call("first", "data");
  check_call("second", "shares");

  rt::Rng rng{rt::Seed{1}};
  const rt::Training training(rng);
  rt::Sgd({.learning_rate = 1e-30}).update(net, check_call("training", "data"));
  rt::detail::for_each_stored(net, "the test", [&](const std::string& path, const rt::detail::StoredRef<E>& leaf) {
    CAPTURE(path);
    const auto values = rt::detail::download<E>(leaf.array.storage, leaf.array.size());
    check_close({values.begin(), values.end()}, netdict_values(name + ".trained." + path), tolerance<E>);
  });
}

template <class E>
void check_all_against_returnn() {
  REQUIRE(fixture_networks().size() >= 40);
  for (const auto& entry : fixture_networks().items()) CHECK_NOTHROW(check_against_returnn<E>(entry.key()));
  const auto norms = nlohmann::json::parse(std::ifstream(fixture_file("batch_norms.json")));
  REQUIRE(norms.size() >= 8);
  for (const auto& entry : norms.items()) CHECK_NOTHROW(check_batch_norm_against_returnn<E>(entry.key(), norms));
}
