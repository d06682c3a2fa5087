// What RETURNN's TensorFlow side cannot run on a CPU, or gets wrong, against formulas and the typed ops.
#include "networks.hpp"

namespace {

using Rows = std::vector<Values>;

Rows rows_of(const Values& values, std::ptrdiff_t width) {
  Rows rows;
  for (auto first = values.begin(); first != values.end(); first += width) rows.emplace_back(first, first + width);
  return rows;
}

Values softmax_of(Values row) {
  double total = 0;
  for (double& value : row) total += value = std::exp(value);
  for (double& value : row) value /= total;
  return row;
}

struct Scored {
  rt::NetData<float> outputs;
  rt::Figures figures;

  explicit Scored(const rt::Net<float>& net, const rt::NetData<float>& inputs = fixture_batch(),
                  const rt::NetCallOptions& how = {.outputs = {"output"}}) {
    rt::Losses<> losses;
    outputs = net.add_losses(inputs, losses, how);
    figures = losses.figures();
  }
  explicit Scored(const std::string& json) : Scored(net_of(json)) {}

  Rows rows(const std::string& key = "output") const {
    return rows_of(output_values(outputs, key), outputs.stream(key).shape(0).back());
  }
  double sum(const std::string& name = "output") const {
    return std::ranges::find(figures, name, &rt::Figure::name)->sum;
  }
};

/// Of `f(row, label)` over the batch's frames.
double sum_over_frames(const Rows& rows, const auto& f) {
  const Values labels = netdict_values("classes");
  double total = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) total += f(rows[i], static_cast<std::size_t>(labels[i]));
  return total;
}

const auto surprise = [](const Values& row, std::size_t label) { return -std::log(row[label]); };

auto near(double value) { return doctest::Approx(value).epsilon(tolerance<float>); }

auto logits_of(const Scored& scored) { return rt::log(scored.outputs.get<Batch, Time, rt::WithBlank<Five>>()); }

}  // namespace

TEST_CASE("net dicts: sse, priori, decode, deep_clustering and entropy") {
  const Scored sse(R"({"output": {"class": "hidden", "n_out": 5, "loss": "sse"}})");
  CHECK(sse.sum() == near(sum_over_frames(sse.rows(), [](Values row, std::size_t label) {
          row[label] -= 1;
          return std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / 5;
        })));

  const Scored plain(R"({"output": {"class": "softmax", "loss": "ce"}})");
  const Scored priori(
      R"({"output": {"class": "softmax", "loss": "priori", "loss_opts": {"priors": [1, 0.5, 1, 1, 1]}}})");
  CHECK(priori.sum() == near(sum_over_frames(plain.rows(), surprise)));
  CHECK(priori.rows()[3][1] == near(2 * plain.rows()[3][1]));

  const auto decoder = net_of(R"({"output": {"class": "softmax", "from": ["data", "data:shares"], "loss": "decode"}})");
  const Rows weights = rows_of(values_of(decoder.parameter<Any, Five>("output/W")), 5);
  double expected = 0;
  for (std::size_t first = 0; const char* key : {"data", "shares"}) {
    expected += sum_over_frames(rows_of(netdict_values(key), 4), [&](const Values& x, std::size_t label) {
      Values logits(5);
      for (std::size_t i = 0; i < 20; ++i) logits[i % 5] += x[i / 5] * weights[first + i / 5][i % 5];
      return surprise(softmax_of(logits), label) / 2;
    });
    first += 4;
  }
  CHECK(Scored(decoder).sum() == near(expected));

  const Scored clustering(
      R"({"output": {"class": "copy", "loss": "deep_clustering", "target": "shares", "loss_opts": {"embedding_dimension": 2, "nr_of_sources": 2}}})");
  const Rows v = rows_of(netdict_values("data"), 2), y = rows_of(netdict_values("shares"), 2);
  double distance = 0;  // between the bins' affinities
  for (const auto& [first, end] : {std::pair(0U, 10U), {10, 16}, {16, 24}}) {
    for (unsigned i = first; i < end; ++i) {
      for (unsigned j = first; j < end; ++j)
        distance += std::pow(v[i][0] * v[j][0] + v[i][1] * v[j][1] - y[i][0] * y[j][0] - y[i][1] * y[j][1], 2);
    }
  }
  CHECK(clustering.sum() == near(distance));

  Values labels = netdict_values("classes");
  const Tensor<rt::Index<Five>, Batch, Words> first_only{std::vector<int>(labels.begin(), labels.begin() + 5),
                                                         rt::Lengths<Words>{5, 0, 0}};
  const Scored mixed(net_of(R"({"output": {"class": "softmax", "loss": "entropy"}})"),
                     fixture_batch().set("classes", first_only));
  int frame = 0;
  CHECK(mixed.sum() == near(sum_over_frames(mixed.rows(), [&](const Values& row, std::size_t label) {
          double entropy = 0;
          for (const double p : row) entropy -= p * std::log(p);
          return frame++ < 5 ? surprise(row, label) : entropy;
        })));
}

TEST_CASE("net dicts: unsupervised batches, and sampling, only in training") {
  const auto net = net_of(R"({"output": {"class": "softmax", "loss": "unsupervised", "loss_opts": {"b": 0.3}}})");
  const auto sampled =
      net_of(R"({"output": {"class": "linear", "loss": "sampled_softmax", "loss_opts": {"num_sampled": 1}}})");
  const Scored evaluated(net);
  const double full = Scored(sampled).sum();
  CHECK(full == near(evaluated.sum()));
  CHECK(evaluated.sum() == near(sum_over_frames(evaluated.rows(), surprise)));
  rt::Rng rng{rt::Seed{1}};
  const rt::Training training(rng);
  const auto logits =
      net_of(R"({"output": {"class": "linear", "n_out": 5}})")(fixture_batch()).get<Batch, Time, Five>();
  const Scored unlabelled(net, rt::NetData<float>().set("data", frames_of("data")));
  CHECK(unlabelled.sum() == near(rt::item(rt::unsupervised_loss(logits, {.batch_weight = 0.3}))));
  CHECK(Scored(sampled).sum() != near(full));
}

TEST_CASE("net dicts: Baum-Welch over CTC's automaton is CTC") {
  const Scored ctc(R"({"output": {"class": "softmax", "loss": "ctc", "target": "words"}})");
  const double expected = rt::item(rt::sum(rt::ctc_loss(logits_of(ctc), labels_of<Words>("words", {3, 1, 2}))));
  CHECK(ctc.sum() == near(expected));
  const auto gradient = [&](const std::string& json) {
    const auto net = net_of(json);
    rt::Tape tape;
    const auto x = tape.watch(frames_of("data"));
    rt::Losses<> losses;
    net.add_losses(fixture_batch().set("data", x), losses);
    const auto objective = losses.objective();
    CHECK(rt::item(objective) == near(expected));
    return tape.gradients(objective)[x];
  };
  const Values wanted = values_of(gradient(R"({"output": {"class": "softmax", "loss": "ctc", "target": "words"}})"));
  check_close(
      gradient(
          R"({"output": {"class": "softmax", "n_out": 6, "loss": "fast_bw", "target": "words", "loss_opts": {"align_target": "ctc"}}})"),
      wanted);
  check_close(gradient(R"({"output": {"class": "softmax", "n_out": 6}, "graph": {"class": "fsa", "from": "data:words"},
    "soft": {"class": "fast_bw", "from": "output", "input_type": "prob", "fsa": "graph"},
    "scored": {"class": "copy", "from": "output", "loss": "via_layer", "loss_opts": {"align_layer": "soft", "loss_wrt_to_act_in": "softmax"}}})"),
              wanted);
}

TEST_CASE("net dicts: ctc2, ce_ctc, sprint, the transducer and the expected loss") {
  const Tensor<rt::Index<Five>, Batch, Time> frames{{1, 1, 2, 2, 1, 0, 0, 0, 3, 3, 4, 4}, rt::Lengths<Time>{5, 3, 4}};
  const Scored ctc2(net_of(R"({"output": {"class": "softmax", "loss": "ctc2"}})"),
                    fixture_batch().set("classes", frames));
  CHECK(ctc2.sum() ==
        near(rt::item(rt::sum(rt::ctc_loss(logits_of(ctc2), transcripts<Five>({{1, 2, 1}, {0}, {3, 4}}))))));
  const Scored ce_ctc(R"({"output": {"class": "softmax", "loss": "ce_ctc"}})");
  CHECK(ce_ctc.sum() == near(sum_over_frames(ce_ctc.rows(), surprise)));

  const std::string sprint = R"({"output": {"class": "softmax", "loss": "sprint"}})";
  CHECK_FAILS(rt::Error, "NetOptions::external_loss", net_of(sprint));
  CHECK(Scored(net_of<float>(sprint, {.external_loss = [](const std::string& tag, auto,
                                                          auto) { return static_cast<double>(tag.size()); }}))
            .sum() == 16);

  const Scored transducer(R"({"padded": {"class": "pad", "from": "data:words", "axes": "T", "padding": [1, 0]},
    "said": {"class": "linear", "from": "padded", "n_out": 4},
    "both": {"class": "reinterpret_data", "from": "said", "set_axes": {"T": null}},
    "joined": {"class": "combine", "kind": "add", "from": ["data", "both"]},
    "output": {"class": "linear", "from": "joined", "loss": "neural_transducer", "target": "words"}})");
  CHECK(transducer.sum() ==
        near(rt::item(rt::sum(rt::transducer_loss(transducer.outputs.get<Batch, Time, Words, rt::WithBlank<Five>>(),
                                                  labels_of<Words>("words", {3, 1, 2}))))));

  nlohmann::json risky = fixture_networks()["search"];
  risky["output"]["unit"]["scores"].erase("loss");
  risky["risk"] =
      R"({"class": "copy", "from": "output", "target": "words", "loss": "expected_loss", "loss_opts": {"loss_kind": "error",
    "loss": {"class": "edit_distance"}, "subtract_average_loss": false, "divide_beam_size": false}})"_json;

  const Scored beam(net_of(risky.dump()), fixture_batch(), {.outputs = {"output"}, .search = true});
  const Transcripts found = lists_of(beam.outputs.labels<Five, Batch, Words>()),
                    said = lists_of(labels_of<Words>("words", {3, 1, 2}));
  double risk = 0;
  for (std::size_t row = 0; const Values& scores : rows_of(beam.outputs.scores(), 3)) {
    for (const double share : softmax_of(scores))
      risk += share * static_cast<double>(rt::edit_distance(found[row], said[row / 3])), ++row;
  }
  CHECK(beam.sum("risk") == near(risk));
}

TEST_CASE("net dicts: RETURNN's own LSTM has the cell's input first, then the input, forget and output gates") {
  auto net = net_of(R"({"output": {"class": "rec", "unit": "NativeLSTM2", "n_out": 1}})");
  net.set_parameter("output/rec/W", rt::zeros<float, Four, rt::Twin<Four>>());
  net.set_parameter("output/rec/W_re", rt::zeros<float, Any, Four>(rt::Size<Any>{1}));
  net.set_parameter("output/rec/b", Tensor<float, Four>{{0.1, 0.2, 0.3, 0.4}});
  const auto sigmoid = [](double z) { return 1 / (1 + std::exp(-z)); };
  const double cell = std::tanh(0.1) * sigmoid(0.2) * (1 + sigmoid(0.3));
  CHECK(output_values(net(fixture_batch()))[1] == near(sigmoid(0.4) * std::tanh(cell)));
}

TEST_CASE("net dicts: where RETURNN reads padding, each sequence stands alone") {
  const auto x = frames_of("data");
  const auto gives = [](const std::string& options, const auto& expected) {
    CAPTURE(options);
    check_close(expected, output_values(net_of(R"({"output": {"class": )" + options + "}}")(fixture_batch())));
  };
  gives(R"("slice", "axis": "T", "slice_start": -2)", rt::slice<Time>(x, {.start = -2}));
  gives(R"("cumsum", "reverse": true)", rt::cumsum<Time>(x, {.reverse = true}));
  gives(R"("pad", "axes": "T", "padding": [0, 2], "value": 7)", rt::pad<Time>(x, {.right = 2, .value = 7}));
  gives(R"("shift_axis", "axis": "T", "amount": -1, "adjust_size_info": false)",
        rt::pad<Time>(rt::slice<Time>(x, {.start = 1}), {.right = 1}));
  gives(R"("split_dims", "axis": "T", "dims": [-1, 1])", x);
  gives(R"("image_summary")", x);
  gives(R"("batch_softmax")", rt::exp(x) / rt::sum<Time, Four>(rt::exp(x)));
}

TEST_CASE("net dicts: remove and allophone_state_idx_parser") {
  const auto on_labels = [](const std::string& json) {
    return net_of(json)(fixture_batch().set("words", transcripts<Five>({{1, 2, 1}, {1}, {4, 3}})));
  };
  CHECK(lists_of(on_labels(R"({"output": {"class": "remove", "from": "data:words", "symbol": 1}})")
                     .labels<Five, Batch, Words>()) == Transcripts{{2}, {}, {4, 3}});
  const Values parts =
      output_values(on_labels(R"({"index": {"class": "eval", "from": "data:words", "eval": "source(0) * 247"},
    "output": {"class": "allophone_state_idx_parser", "from": "index", "num_phone_classes": 3}})"));
  CHECK(rows_of(parts, 5)[0] == Values{2, 0, 2, 1, 3});  // 247 = (((2 * 3 + 0) * 3 + 2) * 3 + 1) * 4 + 3
}

TEST_CASE("net dicts: statistics, random numbers, a ResNet, and synthetic gradients") {
  auto net =
      net_of(R"({"output": {"class": "accumulate_mean", "exp_average": 0.5}, "p": {"class": "softmax", "n_out": 5},
    "stats": {"class": "framewise_statistics", "from": "p", "sil_label_idx": 0},
    "noise": {"class": "random", "distribution": "uniform", "minval": 2, "maxval": 3, "shape": [100], "is_output_layer": true},
    "pictures": {"class": "official_resnet", "num_classes": 3, "num_filters": 2, "block_sizes": [1], "block_strides": [1], "is_output_layer": true}})");
  const Scored scored(net, fixture_batch(), {.outputs = {"noise", "pictures"}});
  const Rows probabilities = rows_of(output_values(net(fixture_batch(), {.outputs = {"p"}}), "p"), 5);
  CHECK(scored.sum("stats:ce") == near(sum_over_frames(probabilities, surprise)));
  const Scored of_words(net_of(R"({"output": {"class": "softmax", "target": "words"},
    "stats": {"class": "framewise_statistics", "from": "output", "sil_label_idx": 0}})"),
                        fixture_batch()
                            .set("words", labels_of<Words>("classes", {5, 3, 4}))
                            .set("classes", transcripts<Five>({{}, {}, {}})));
  CHECK(of_words.sum("stats:ce") == near(sum_over_frames(of_words.rows(), surprise)));
  const auto [least, most] = std::ranges::minmax(output_values(scored.outputs, "noise"));
  CHECK((least >= 2 && least < 2.2 && most > 2.8 && most <= 3));
  CHECK(scored.outputs.stream("pictures").shape(2) == std::vector<std::int64_t>{3});
  {
    rt::Rng rng{rt::Seed{1}};
    const rt::Training training(rng);
    rt::Tape tape;
    const auto result = net(fixture_batch());
    rt::Sgd({.learning_rate = 1e-9}).update(net, tape.gradients(rt::sum(result.get<Batch, Any>("pictures"))));
  }
  check_close(rt::mean<Batch, Time>(frames_of("data")) / 2, output_values(net(fixture_batch())));

  const auto synthetic = net_of(R"({"output": {"class": "synthetic_gradient", "gradient": "data:shares"}})");
  check_close(
      gradient_of(
          [&](const auto& x) { return synthetic(fixture_batch().set("data", x)).template get<Batch, Time, Four>(); },
          frames_of("data")),
      netdict_values("shares"));
}

TEST_CASE("net dicts: other spellings of a network give its losses and gradients") {
  const auto results = [](const std::string& layers) {
    const auto net = net_of(R"({"z": {"class": "linear", "n_out": 5}, )" + layers + "}");
    rt::Tape tape;
    rt::Losses<> losses;
    Values all = output_values(net.add_losses(fixture_batch(), losses, {.outputs = {"output"}}));
    const auto gradients = tape.gradients(losses.objective());
    rt::for_each_parameter(net, [&](const std::string&, const auto& p) {
      std::ranges::copy(gradients[p].values(), std::back_inserter(all));
    });
    return all;
  };
  const auto same = [&](const std::string& a, const std::string& b) {
    CAPTURE(b);
    check_close(results(R"("output": {)" + a + "}"), results(R"("output": {)" + b + "}"), tolerance<float>);
  };
  const std::string softmax = R"("class": "activation", "from": "z", "activation": "softmax", "loss": "ce")",
                    binary = R"("class": "activation", "from": "z", "loss": "bin_ce", "activation": )",
                    product = R"("class": "dot", "from": ["z", "z"], "reduce": "F", "loss": "as_is", "var1": "auto")";
  same(softmax, R"("class": "softmax", "copy_input": "z", "loss": "ce")");
  same(softmax, softmax + R"(, "grad_clip_z": 1)");
  same(binary + R"("sigmoid")", binary + R"("tf.nn.sigmoid")");
  same(product, product + R"(, "var2": "auto")");
}

TEST_CASE("net dicts: dropout reaches the sampled and the decode loss, and L2 all of a ResNet") {
  for (const std::string loss : {R"("sampled_softmax", "loss_opts": {"num_sampled": 5})", R"("decode")"}) {
    const auto trained = [&](const char* rate) {
      rt::Rng rng{rt::Seed{1}};
      const rt::Training training(rng);
      return Scored(R"({"output": {"class": "softmax", "loss": )" + loss + R"(, "dropout": )" + rate + "}}").sum();
    };
    CHECK(trained("0.5") != near(trained("0")));
  }
  const auto net =
      net_of(R"({"output": {"class": "official_resnet", "num_classes": 3, "num_filters": 2, "block_sizes": [1],
    "block_strides": [1], "L2": 1}})");
  CHECK(Scored(net).sum("output:L2") == near(rt::item(rt::l2_penalty(net))));
}

TEST_CASE("net dicts: tile_features, and the noise estimate from the first frames") {
  const Rows frames = rows_of(netdict_values("data"), 4);
  const Rows tiled = Scored(R"({"output": {"class": "tile_features", "repetitions": 2}})").rows();
  const Rows noise = Scored(R"({"output": {"class": "first_t_frames_noise_estimator", "nr_of_frames": 2}})").rows();
  for (std::size_t t = 0; t < frames.size(); ++t) {
    const std::size_t first = t < 5 ? 0 : t < 8 ? 5 : 8;
    for (std::size_t i = 0; i < 8; ++i) CHECK(tiled[t][i] == frames[t][i % 4]);
    for (std::size_t i = 0; i < 4; ++i) CHECK(noise[t][i] == near((frames[first][i] + frames[first + 1][i]) / 2));
  }
}

TEST_CASE("net dicts: noise on weights, and SpecAugment, only in training") {
  const auto in_both = [](const std::string& options) {
    const auto net = net_of(R"({"ones": {"class": "eval", "eval": "source(0) * 0 + 1"}, "output": {"from": "ones", )" +
                            options + "}}");
    const Values evaluated = output_values(net(fixture_batch()));
    rt::Rng rng{seed};
    const rt::TrainStep step{rng};
    return std::pair(evaluated, output_values(net(fixture_batch())));
  };
  const auto moment = [](const Values& values, double power) {
    double sum = 0;
    for (const double value : values) sum += std::pow(value - 4, power);
    return sum / static_cast<double>(values.size());
  };
  const std::string sums = R"("class": "linear", "n_out": 4000, "with_bias": false, "forward_weights_init": 1, )";
  for (const auto& [option, variance] :
       {std::pair{R"("param_variational_noise": 0.5)", 1.0}, {R"("param_dropout": 0.5)", 4.0}}) {
    const auto [evaluated, trained] = in_both(sums + option);
    CHECK(moment(evaluated, 2) == 0);
    CHECK(std::abs(moment(trained, 1)) < 0.1);
    CHECK(moment(trained, 2) == doctest::Approx(variance).epsilon(0.05));
  }
  const auto [whole, masked] = in_both(R"("class": "spec_augment", "max_bands": 2, "max_share": 0.5)");
  CHECK(whole == Values(48, 1));
  CHECK(std::set(masked.begin(), masked.end()) == std::set{0.0, 1.0});
}

TEST_CASE("net dicts: a loop runs backwards, samples its labels in training, and keeps its beams apart") {
  const Rows frames = rows_of(netdict_values("data"), 4);
  const Rows sums = Scored(R"({"output": {"class": "rec", "from": "data", "direction": -1, "unit": {
    "output": {"class": "combine", "kind": "add", "from": ["data:source", "prev:output"]}}}})")
                        .rows();
  CHECK(sums[2][1] == near(frames[2][1] + frames[3][1] + frames[4][1]));

  const auto decoder = [](const Values& scores, const std::string& options) {
    auto net = net_of(R"({"output": {"class": "rec", "target": "words", "max_seq_len": 3, "unit": {
      "before": {"class": "linear", "from": "prev:output", "n_out": 2},
      "scores": {"class": "softmax", "from": "before", "n_out": 5, "forward_weights_init": 0},
      "output": {"class": "choice", "from": "scores", "target": "words", "beam_size": 3, )" +
                      options + "}}}}");
    net.set_parameter("output/rec/scores/b", rt::to<float>(Tensor<double, Five>{scores}));
    return net;
  };
  const auto apart = decoder({0, 4, 3, 2, 1}, R"("keep_beams": true)")(fixture_batch(), {.search = true});
  CHECK(rows_of(output_values(apart), 9)[0] == Values{1, 1, 1, 2, 1, 1, 3, 1, 1});

  const auto sampling = decoder({0, 0, 0, 100, 0}, R"("scheduled_sampling": true)");
  rt::Rng rng{seed};
  const rt::TrainStep step{rng};
  CHECK(output_values(sampling(fixture_batch())) == Values(6, 3));
}
