// Building, refusing, saving and extending net dicts.
#include <ragtag/netdict_hdf5.hpp>

#include "networks.hpp"

TEST_CASE("a bad net dict is refused at load, with the layer's name and a hint") {
  const auto output = [](const std::string& options) { return R"({"output": {"class": )" + options + "}}"; };
  const std::vector<std::pair<std::string, std::string>> cases{
      {output(R"("linaer")"), "layer 'output': there is no layer class 'linaer'; did you mean 'linear'?"},
      {output(R"("linear", "n_out": 2, "activaton": "relu")"), "no option 'activaton'; did you mean 'activation'?"},
      {output(R"("linear", "n_out": 2, "activation": "rleu")"), "did you mean 'relu'?"},
      {output(R"("linear", "nout": 2)"), "no option 'nout'; did you mean 'n_out'?"},
      {output(R"("linear")"), "the option 'n_out' is missing"},
      {output(R"("pool", "mode": "max", "pool_size": 2, "in_spatial_dims": "F")"), "its window has 1 axes"},
      {output(R"("combine", "kind": "add", "eval": "1")"), "the option 'eval' has no use here"},
      {output(
           R"("rec", "from": "data", "unit": {"output": {"class": "tile", "from": "prev:output", "multiples": {"F": 2}}})"),
       "the axes of 'prev:output' follow only from themselves"},
      {output(R"("rec", "n_out": 2, "initial_state": "keep_over_epoch")"), "would depend on the batch before"},
      {output(R"("linear", "n_out": 2, "reuse_params": "output")"), "lead in a circle"},
      {output(R"("linear", "n_out": 2.5)"), "n_out must be a whole number"},
      {output(R"("softmax", "loss": "cee")"), "did you mean 'ce'?"},
      {output(R"("softmax", "loss": "ce", "loss_opts": {"label_smothing": 0.1})"), "did you mean 'label_smoothing'?"},
      {output(R"("softmax", "loss": "ce", "n_out": 3)"), "it has 3 outputs, but its target is [B, T] of 5"},
      {output(R"("softmax", "loss": "ce", "target": "clases")"), "did you mean 'classes'?"},
      {output(R"("copy", "from": "dta")"), "layer 'output': there is no layer 'dta'; did you mean 'data'?"},
      {output(R"("copy", "from": "output")"), "cycle: output -> output"},
      {output(R"("copy", "from": "prev:output")"), "only for a loop"},
      {output(R"("copy", "n_out": 3)"), "stated as 3, but its output is [B, T, 4]"},
      {output(R"("reduce", "mode": "sum", "axes": "spacial")"), "did you mean 'spatial'?"},
      {output(R"("rec", "unit": "lsmt", "n_out": 2)"), "there is no unit 'lsmt'"},
      {output(R"("rec", "unit": {"output": {"class": "copy", "from": "prev:outptu"}})"),
       "layer 'output/output': there is no layer 'outptu'"},
      {output(R"j("eval", "eval": "__import__('os')")j"), "layer 'output'"},
      {output(R"j("eval", "eval": "source(1)")j"), "layer 'output'"},
      {output(R"("eval", "eval": ")" + std::string(2000, '(') + "\""), "nest"},
      {output(R"("linear", "n_out": 1e12)"), "whole number from 1 to"},
      {output(R"("variable", "shape": [1000000, 1000000])"), "a network may have"},
      {output(R"j("linear", "n_out": "(config:width)")j"), "no config variable 'width'"},
      {output(R"j("eval", "eval": "0 < source(0) < 1")j"), "cannot be chained"},
      {output(R"("rec", "n_out": 2, "back_prop": false)"), "back_prop can only be true"},
      {output(R"("linear", "n_out": 2, "reuse_params": {"map": {"w": "a"}})"), "no parameter to share called 'w'"},
      {output(R"("constant", "value": 1.5, "dtype": "int32")"), "the dtype int32 cannot hold 1.5"},
      {output(R"("constant", "value": 2, "dtype": "bool")"), "the dtype bool cannot hold 2"},
      {output(R"("range", "limit": 2, "dtype": "float16")"), "dtype cannot be 'float16'"},
      {output(R"("length", "dtype": "int8")"), "dtype cannot be 'int8'"},
      {output(R"("random", "distribution": "uniform", "maxval": 9, "dtype": "int32")"), "dtype cannot be 'int32'"},
      {output(R"("variable", "shape": [2], "dtype": "int32")"), "dtype cannot be 'int32'"},
      {output(R"("reduce", "mode": "sum", "axes": 0, "enforce_batch_dim_axis": 1)"), "can only be 0"},
      {output(R"("shift_axis", "axis": "T", "amount": 1, "pad": false, "adjust_size_info": false)"), "without pad"},
      {output(R"("copy", "out_type": {"time_dim_axis": null})"), "time_dim_axis is stated as null"},
      {output(R"("copy", "out_type": {"feature_dim_axis": 1})"), "feature_dim_axis is stated as 1"},
      {output(R"("softmax", "loss": "ctc", "loss_opts": {"use_native": true, "auto_clip_target_len": true})"),
       "with use_native"},
      {output(R"("rec", "from": "data", "unit": {"output": {"class": "batch_norm", "from": "data:source",
                 "update_sample_only_in_training": true}})"),
       "optimize_move_layers_out"},
      {R"({"a": {"class": "copy", "out_type": {"batch_dim_axis": 1, "time_dim_axis": 0}},
           "output": {"class": "reduce", "from": "a", "mode": "sum", "axes": 0}})",
       "could be the batch or the time"},
      {R"({"extern_data": {"x": {"dim": 2, "dtype": "float16"}}, "network": {}})", "extern_data 'x': dtype cannot be"},
      {R"({"behavior_version": 99, "network": {}})", "behavior_version cannot be 99"},
      {R"j({"network": {"output": {"class": "copy", "x": [["(config:deep)"]]}}, "deep": )j" + std::string(62, '[') +
           std::string(62, ']') + "}",
       "more than 64 deep"},
      {output(R"("copy", "inherit": "output")"), "inherits from itself"},
      {R"({"a": {"class": "linear", "n_out": 3}, "output": {"class": "combine", "kind": "add", "from": ["a", "data"]}})",
       "layer 'output': its inputs have"},
      {R"({"output": {"class": "copy"}, "output": {"class": "copy"}})", "twice"},
      {R"({"out": {"class": "copy"}})", "no layer called 'output'"},
      {R"({"output": {"class": "copy",}})", "is not JSON"},
      {std::string(100, '[') + std::string(100, ']'), "more than 64 deep"},
      {std::string(5'000'000, ' '), "the net dict may have"}};
  for (const auto& entry : cases) CHECK_FAILS(rt::Error, entry.second, net_of(entry.first));
}

TEST_CASE("a name is suggested only if it is close") {
  try {
    net_of(R"({"output": {"class": "quaternion"}})");
    FAIL("it was built");
  } catch (const rt::Error& error) {
    CHECK(std::string(error.what()) == "layer 'output': there is no layer class 'quaternion'");
  }
}

TEST_CASE("a chain of thousands of layers is built, unless it goes through other options than `from`") {
  const auto chain_of = [](const auto& layer_after) {
    nlohmann::json chain{{"0", {{"class", "copy"}}}, {"output", layer_after("2999")}};
    for (int i = 1; i < 3000; ++i) chain[std::to_string(i)] = layer_after(std::to_string(i - 1));
    return chain.dump();
  };
  const auto plus_one = [](const std::string& source) {
    return nlohmann::json{{"class", "eval"}, {"from", source}, {"eval", "source(0) + 1"}};
  };
  const auto zeros = rt::zeros<float, Batch, Time, Four>(rt::Lengths<Time>{1});
  CHECK(output_values(net_of(chain_of(plus_one))(rt::NetData<>().set("data", zeros))) == Values(4, 3000));
  const auto needing = [](const std::string& source) {
    return nlohmann::json{{"class", "copy"}, {"extra_deps", source}};
  };
  CHECK_FAILS(rt::Error, "may be 300 long", net_of(chain_of(needing)));
}

TEST_CASE("a net's inputs and outputs are checked against their types") {
  const auto net = net_of(R"({"output": {"class": "linear", "n_out": 5}})");
  const auto outputs = net(fixture_batch());
  CHECK(rt::lengths<Time>(outputs.get<Batch, Time, Five>())[1] == 3);
  CHECK_FAILS(rt::ShapeError, "Four", outputs.get<Batch, Time, Four>());
  CHECK_FAILS(rt::ShapeError, "[B, T, 5]", outputs.get<Batch, Five>());
  CHECK_FAILS(rt::ShapeError, "the input 'data' is [B, T, 5]",
              net(fixture_batch().set("data", outputs.get<Batch, Time, Five>())));
  CHECK_FAILS(rt::Error, "needs the data 'data'", net(rt::NetData<float>()));
}

TEST_CASE("a data set's value that is too large for a float is named") {
  const Tensor<double, Batch, Time, One> x{{1, 1e300}, rt::Lengths<Time>{1, 1}};
  const auto data = rt::dataset_of({{"a", "b"}, {{"data", rt::stream_of(x)}}}, {{"data", rt::DataKey::frames(1)}});
  CHECK(output_values(data.load({0}), "data") == Values{1});
  CHECK_FAILS(rt::Error, "the stream 'data' of b has the value 1e+300", data.load({1}));
}

TEST_CASE("rows that were merged into the batch go back to their sequences") {
  const auto net = net_of(R"({"rows": {"class": "merge_dims", "axes": ["B", "T"]},
    "inner": {"class": "subnetwork", "from": ["rows", "rows"], "subnetwork": {"output": {"class": "copy"}}},
    "output": {"class": "merge_dims", "from": "inner", "axes": ["B", "F"]},
    "back": {"class": "split_batch_time", "from": "inner", "base": "data", "is_output_layer": true}})");
  // As many frames as sequences, so that a count cannot tell them apart.
  const auto outputs =
      net(rt::NetData<>().set("data", rt::zeros<float, Batch, Time, Four>(rt::Lengths<Time>{2, 0, 1})));
  for (std::int64_t i = 0; const std::int64_t frames : {2, 0, 1}) {
    CHECK(outputs.stream().shape(i) == std::vector<std::int64_t>{8 * frames});
    CHECK(outputs.stream("back").shape(i) == std::vector<std::int64_t>{frames, 8});
    ++i;
  }

  CHECK_FAILS(rt::Error, "rows are not its loop's sequences", net_of(R"({"output": {"class": "rec", "from": "data",
    "unit": {"output": {"class": "merge_dims", "from": "data:source", "axes": ["B", "F"]}}}})"));
}

TEST_CASE("recurrent_weights_init gives the first values of a cell that has one kernel") {
  const auto net =
      net_of(R"({"output": {"class": "rec", "unit": "basicrnn", "n_out": 1, "recurrent_weights_init": 2}})");
  check_close(net.parameter<Five, Any>("output/rec/basic_rnn_cell/kernel"), Values(5, 2));
}

TEST_CASE("inherit, config variables and extern_data; what no output needs is not built") {
  const rt::NetDict dict(R"j({"width": 3, "extern_data": {"data": {"dim": 4}}, "network": {
    "a": {"class": "linear", "n_out": "(config:width)", "trainable": false}, "unused": {"inherit": "a"},
    "output": {"inherit": "a", "from": "a", "trainable": true}}})j",
                         {}, R"({"width": 2})");
  const auto net = rt::make(rt::Net<float>(rt::NetDict(dict.to_json())), rt::Seed{1});
  CHECK(rt::summary(net).ends_with("parameters 16\n"));
  CHECK(!contains(rt::summary(net), "unused"));
  CHECK(contains(rt::to_dot(net_of(R"({"a\"\\": {"class": "copy"}, "output": {"class": "copy", "from": "a\"\\"}})")),
                 R"(label="a\"\\\ncopy)"));
}

TEST_CASE("every network comes back from its safetensors and its HDF5 file alone") {
  const ScratchFolder folder;
  for (const auto& entry : fixture_networks().items()) {
    CAPTURE(entry.key());
    const auto net = net_with_returnn_weights<float>(entry.key());
    rt::save(net, folder / "model.safetensors");
    rt::save_hdf5_model(net, folder / "model.hdf5", {.epoch = 7});
    const Values expected = output_values(net(fixture_batch()));
    CHECK(output_values(rt::Net<float>::load(folder / "model.safetensors")(fixture_batch())) == expected);
    CHECK(output_values(rt::load_hdf5_model(folder / "model.hdf5")(fixture_batch())) == expected);
  }
  CHECK(rt::load_hdf5_progress(folder / "model.hdf5").epoch == 7);
}

TEST_CASE("a network's files of format version 1 load whole") {
  // A linear layer whose weights are 0.25 and whose biases are 0.5, though its dict would start them at random.
  const Values expected = values_of(rt::expand<C>(rt::sum<Four>(frames_of("data")) * 0.25 + 0.5));
  for (const auto& net : {std::make_shared<rt::Net<>>(rt::Net<>::load(fixture_file("format_1/net.safetensors"))),
                          std::make_shared<rt::Net<>>(rt::load_hdf5_model(fixture_file("format_1/net.hdf5")))})
    check_close(
        rt::permute<Batch, C, Time>((*net)(rt::NetData<>().set("data", frames_of("data"))).get<Batch, Time, C>()),
        expected);
}

struct HoldsNet {
  rt::Net<> net;
  RAGTAG_MODULE(net);
};

TEST_CASE("a network inside another model keeps the meanings of the version that saved it") {
  const auto made = [] {
    return HoldsNet{net_of(R"({"output": {"class": "linear", "n_out": 2},
      "next": {"class": "shift_axis", "from": "output", "axis": "T", "amount": -1, "is_output_layer": true}})")};
  };
  const auto frames_after_loading = [&](const std::filesystem::path& file, const rt::LoadOptions& options = {}) {
    HoldsNet model = made();
    rt::load(model, file, options);
    return output_values(model.net(fixture_batch()), "next").size() / 2;
  };
  // Version 1 kept the lengths 5, 3 and 4. RETURNN takes a frame from each.
  const rt::LoadOptions as_member{.rename = {{"", "net"}}};
  CHECK(frames_after_loading(fixture_file("format_1/net.safetensors"), as_member) == 12);

  const ScratchFolder folder;
  HoldsNet model = made();
  rt::save(model, folder / "new");
  CHECK(frames_after_loading(folder / "new") == 9);
  rt::load(model, fixture_file("format_1/net.safetensors"), as_member);
  rt::save(model, folder / "again");
  CHECK(frames_after_loading(folder / "again") == 12);
}

TEST_CASE("a layer class of one's own has options, parameters and gradients") {
  const auto scale = [](rt::LayerCall<float>& call) {
    call.set_output(call.input<Batch, Time, Four>() *
                    call.parameter<Four>("gain", rt::init::constant(call.number("first", 1))));
  };
  const auto net = net_of<float>(R"({"output": {"class": "scale", "first": 2}})", {.classes = {{"scale", scale}}});
  rt::Tape tape;
  const auto y = net(fixture_batch()).get<Batch, Time, Four>();
  check_close(y, values_of(frames_of("data") * 2));
  const auto gradients = tape.gradients(rt::sum(y));
  REQUIRE(rt::parameter_count(net) == 4);
  rt::for_each_parameter(net, [&](const std::string&, const auto& gain) {
    check_close(gradients[gain], values_of(rt::sum<Batch, Time>(frames_of("data"))));
  });
  CHECK_FAILS(rt::Error, "did you mean 'first'?",
              net_of<float>(R"({"output": {"class": "scale", "frist": 2}})", {.classes = {{"scale", scale}}}));
}

TEST_CASE("variants share parameters, and calculation steps read the step before") {
  const auto net =
      net_of(R"({"before": {"class": "calc_step", "from": "output", "n_out": 4}, "a": {"class": "linear", "n_out": 4},
    "output": {"class": "combine", "kind": "add", "from": ["a", "before"]}})");
  const rt::NetVariant front = net.variant(
      rt::NetDict(R"({"a": {"class": "linear", "n_out": 4}, "output": {"class": "copy", "from": "a"}})", data_keys));
  check_close(net(fixture_batch(), {.variant = &front}).get<Batch, Time, Four>() * 3,
              output_values(net(fixture_batch(), {.steps = 3})));
  CHECK_FAILS(rt::Error, "no parameter 'output/W'",
              net.variant(rt::NetDict(R"({"output": {"class": "linear", "n_out": 4}})", data_keys)));
}

TEST_CASE("a subnetwork starts from its own file, and a grown LSTM keeps each gate's overlap") {
  const ScratchFolder folder;
  const std::string inner = R"({"output": {"class": "linear", "n_out": 2, "bias_init": 0.5}})";
  const auto alone = net_of(inner);
  rt::save(alone, folder / "inner.safetensors");
  const nlohmann::json outer{{"output",
                              {{"class", "subnetwork"},
                               {"subnetwork", nlohmann::json::parse(inner)},
                               {"load_on_init", folder / "inner.safetensors"}}}};
  CHECK(output_values(net_of(outer.dump())(fixture_batch())) == output_values(alone(fixture_batch())));
  rt::save(net_of(outer.dump()), folder / "outer.safetensors");
  rt::save_hdf5_model(net_of(outer.dump()), folder / "outer.hdf5");
  std::filesystem::remove(folder / "inner.safetensors");
  CHECK(output_values(rt::Net<>::load(folder / "outer.safetensors")(fixture_batch())) ==
        output_values(alone(fixture_batch())));
  CHECK(output_values(rt::load_hdf5_model(folder / "outer.hdf5")(fixture_batch())) ==
        output_values(alone(fixture_batch())));

  auto small = net_of(R"({"output": {"class": "rec", "n_out": 1}})");
  small.set_parameter("output/rec/b", Tensor<float, Four>{{1, 2, 3, 4}});
  rt::save(small, folder / "small.safetensors");
  auto grown = net_of(R"({"output": {"class": "rec", "n_out": 2, "custom_param_importer": "subset"}})");
  rt::load(grown, folder / "small.safetensors");
  check_close(grown.parameter<Any>("output/rec/b"), {1, 0, 2, 0, 3, 0, 4, 0});

  const auto nested = [](int size) {
    return net_of(rt::detail::text(R"({"output": {"class": "subnetwork", "custom_param_importer": "subset",
      "subnetwork": {"output": {"class": "linear", "n_out": )",
                                   size, "}}}}"));
  };
  rt::save(nested(1), folder / "nested.safetensors");
  auto wider = nested(2);
  CHECK(rt::load(wider, folder / "nested.safetensors").partial.size() == 2);
}

TEST_CASE("a decoder's output layer shares its embedding, and its inner layers can be read") {
  nlohmann::json dict = fixture_networks()["attention"];
  nlohmann::json& unit = dict["output"]["unit"];
  unit["embed"]["n_out"] = 8;
  const auto apart = net_of(dict.dump());
  CHECK(apart(fixture_batch(), {.outputs = {"output/scores"}}).stream("output/scores").shape(0).back() == 5);

  unit["scores"]["reuse_params"] = R"({"map": {"W": {"reuse_layer": "embed", "transpose": true}}})"_json;
  dict["post"] = R"({"class": "copy", "from": "output/scores", "is_output_layer": true})"_json;
  const auto tied = net_of(dict.dump());
  CHECK(rt::parameter_count(tied) == rt::parameter_count(apart) - 40);
  auto copied = rt::clone(apart);
  copied.set_parameter("output/rec/scores/W",
                       rt::permute<Eight, Five>(tied.parameter<Five, Eight>("output/rec/embed/W")));
  CHECK(output_values(tied(fixture_batch()), "post") ==
        output_values(copied(fixture_batch(), {.outputs = {"output/scores"}}), "output/scores"));
  CHECK(output_values(tied(fixture_batch(), {.search = true})) ==
        output_values(copied(fixture_batch(), {.search = true})));
}

TEST_CASE("a layer that no output needs may have a unit that is not known") {
  CHECK(net_of(R"({"spare": {"class": "rec", "unit": "new", "n_out": 2}, "output": {"class": "copy"}})")
            .layers()
            .size() == 1);
}

TEST_CASE("an LSTM from the Theano backend has its names, and the cell's input after the gates") {
  const ScratchFolder folder;
  const Values forward{0.1, 0.2, 0.3, 0.4}, recurrent{0.5, -0.6, 0.7, -0.8}, bias{-0.1, 0.9, 0.2, 0.3};
  {
    const rt::detail::Hdf5Lock lock;
    rt::detail::NewHdf5File file(folder / "theano.hdf5");
    file.root().set(
        "json",
        std::string(R"({"output": {"class": "rec", "unit": "lstme", "n_out": 1, "truncation": -1, "sampling": 1}})"));
    file.root().set("n_in", 1);
    file.root().add_group("n_out");
    file.root().add_group("output");
    file.root().group("output").add_values("W_in_data_output", H5T_IEEE_F32LE, {1, 4}).write_rows(0, 1, forward);
    file.root().group("output").add_values("W_re_output", H5T_IEEE_F32LE, {1, 4}).write_rows(0, 1, recurrent);
    file.root().group("output").add_values("b_output", H5T_IEEE_F32LE, {4}).write_rows(0, 4, bias);
    file.commit();
  }
  const Values frames{1, -2, 3};
  Values expected;
  for (double h = 0, c = 0; const double x : frames) {
    const auto sum = [&](std::size_t i) { return forward[i] * x + recurrent[i] * h + bias[i]; };
    const auto gate = [&](std::size_t i) { return 1 / (1 + std::exp(-sum(i))); };
    c = gate(1) * c + gate(0) * std::tanh(sum(3));
    expected.push_back(h = gate(2) * std::tanh(c));
  }
  const auto x = rt::to<float>(Tensor<double, Batch, Time, One>{frames, rt::Lengths<Time>{3}});
  check_close(output_values(rt::load_hdf5_model(folder / "theano.hdf5")(rt::NetData<>().set("data", x))), expected,
              tolerance<float>);
}

TEST_CASE("docs/netdict-classes.md has each class and loss with its options, and no other") {
  namespace net = rt::detail::net;
  const auto listed = [](const char* options) {
    std::string list;
    for (const std::string& option : net::words_of(options)) list += (list.empty() ? "`" : ", `") + option + "`";
    return list;
  };
  std::ifstream file(fixture_file("../../docs/netdict-classes.md"));
  std::string page(std::istreambuf_iterator<char>(file), {});
  std::string classes = "| Class | Options |\n| --- | --- |\n", losses = "| Loss | Options |\n| --- | --- |\n";
  for (const auto& [name, entry] : net::layer_classes())
    classes += "| `" + name + "` | " + listed(entry->options) + " |\n";
  for (const net::LossClass& entry : net::loss_classes)
    losses += std::string("| `") + entry.name + "` | " + listed(entry.options) + " |\n";
  for (const std::string& table : {classes + "\n", losses + "\n"}) CHECK_MESSAGE(contains(page, table), table);
  std::ranges::replace(page, '\n', ' ');
  for (const char* options : {net::common_options, net::common_loss_options})
    CHECK_MESSAGE(contains(page, ": " + listed(options) + "."), listed(options));
}

TEST_CASE("a network's results follow a change of its weights") {
  auto net = net_of(R"({"output": {"class": "linear", "n_out": 5, "with_bias": false}})");
  const auto before = net(fixture_batch()).get<Batch, Time, Five>();
  rt::Sgd optimizer{{.learning_rate = 1}};
  {
    rt::Rng rng{seed};
    rt::TrainStep step{rng};
    optimizer.update(net, step.gradients(rt::sum(rt::square(net.parameter<Four, Five>("output/W")))));
  }
  check_close(net(fixture_batch()).get<Batch, Time, Five>(), values_of(-before));
}
