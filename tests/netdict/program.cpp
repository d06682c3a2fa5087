// The netdict program, on the 12AX task.
#include <ragtag/netdict_hdf5.hpp>

#include "networks.hpp"
#include "run_program.hpp"

namespace {

struct Symbols : rt::Dim<9> {};
struct Answers : rt::Dim<2> {};

/// The answer is 1 at an X after an A if the last digit was 1, and at a Y after a B if it was 2.
rt::Corpus twelve_ax(int count, rt::Rng& rng) {
  const std::string symbols = "123ABCXYZ";
  std::vector<int> inputs, answers;
  std::vector<std::size_t> lengths;
  rt::Corpus corpus;
  for (int i = 0; i < count; ++i) {
    std::string sequence;
    const auto any = [&](double size) { return static_cast<std::size_t>(rng.uniform() * size); };
    for (const std::size_t length = 10 + any(90); sequence.size() < length;)
      sequence += std::array<std::string, 6>{"1", "2", "AX", "BY", {symbols[any(9)]}, {symbols[any(9)]}}[any(6)];
    for (char digit = 0, letter = 0; const char c : sequence) {
      inputs.push_back(static_cast<int>(symbols.find(c)));
      answers.push_back((digit == '1' && letter == 'A' && c == 'X') || (digit == '2' && letter == 'B' && c == 'Y') ? 1
                                                                                                                   : 0);
      digit = c == '1' || c == '2' ? c : digit;
      letter = c;
    }
    lengths.push_back(sequence.size());
    corpus.names.push_back("seq-" + std::to_string(i));
  }
  corpus.streams["data"] =
      rt::stream_of(rt::one_hot<float>(Tensor<rt::Index<Symbols>, Batch, Time>{inputs, rt::Lengths<Time>{lengths}}));
  corpus.streams["classes"] =
      rt::stream_of(Tensor<rt::Index<Answers>, Batch, Time>{answers, rt::Lengths<Time>{lengths}});
  return corpus;
}

/// Its standard output, or "failed: " and its standard error.
std::string netdict(const ScratchFolder& folder, const std::string& arguments) {
  const Outcome outcome = run_program(folder, NETDICT_PROGRAM, arguments);
  return outcome.succeeded ? outcome.out : "failed: " + outcome.errors;
}

/// Each sequence's inputs.
std::vector<Values> arrays_in(const std::filesystem::path& path) {
  const rt::DataStream stream = rt::load_hdf5_corpus(path).streams.at("data");
  std::vector<Values> arrays;
  for (std::int64_t i = 0; i < stream.sequences; ++i) {
    std::size_t count = 1;
    for (const std::int64_t size : stream.shape(i)) count *= static_cast<std::size_t>(size);
    stream.read(i, arrays.emplace_back(count));
  }
  return arrays;
}

Values inputs_in(const std::filesystem::path& path) {
  Values all;
  for (const Values& array : arrays_in(path)) all.insert(all.end(), array.begin(), array.end());
  return all;
}

}  // namespace

TEST_CASE("netdict learns 12AX to under 1% frame error in 5 epochs of 1000 sequences") {
  const ScratchFolder folder;
  rt::Rng rng{rt::Seed{1}};
  rt::save_hdf5_corpus(twelve_ax(1000, rng), folder / "train.hdf5");
  const rt::Corpus held_out = twelve_ax(100, rng);
  rt::save_hdf5_corpus(held_out, folder / "test.hdf5");
  folder.write(
      "net.json",
      R"({"lstm": {"class": "rec", "unit": "lstm", "n_out": 10}, "output": {"class": "softmax", "from": "lstm", "loss": "ce"},
    "best": {"class": "reduce", "mode": "argmax", "axes": "F", "from": "output", "is_output_layer": true}})");
  CHECK(netdict(folder, "summary net.json --size data=9 --size classes=2").ends_with("\nparameters 822\n"));
  CHECK(netdict(folder, "dot net.json --size data=9 --size classes=2").starts_with("digraph"));
  check_message(netdict(folder, "summary net.json"), "failed: netdict: net.json has no extern_data");
  check_message(netdict(folder, "train net.json train.hdf5 --out model --epochs 5  --threads 1"), "epoch 5 output ");
  check_message(netdict(folder, "forward model test.hdf5 --out test.hdf5"), "would replace an input");
  for (const std::string file :
       {"train.hdf5", "net.json", "model/model.safetensors", "model/model.hdf5", "model/checkpoint.safetensors"}) {
    const std::string before = folder.read(file);
    check_message(netdict(folder, "forward model test.hdf5 --out " + file), "--out would replace " + file);
    CHECK((folder.read(file) == before));
  }
  check_message(netdict(folder, "summary model --size data=3"), "is a trained model");
  check_message(netdict(folder, "summary net.json --dense classes"), "need a size");
  check_message(netdict(folder, "train net.json test.hdf5 --out short --epochs 2 --batch-frames 150"), "epoch 2 ");
  CHECK(netdict(folder, "train net.json test.hdf5 --out short --resume").empty());

  REQUIRE(netdict(folder, "forward model test.hdf5 --out best.hdf5").empty());  // which the next one replaces
  REQUIRE(netdict(folder, "forward model/model.hdf5 test.hdf5 --layer best --out best.hdf5").empty());
  const auto labels = [](const rt::Corpus& corpus, const std::string& key) {
    return output_values(rt::dataset_of(corpus, {{key, rt::DataKey::labels(2)}}).load(rt::detail::all_rows(100)), key);
  };
  const Values heard = labels(rt::load_hdf5_corpus(folder / "best.hdf5"), "data"), wanted = labels(held_out, "classes");
  REQUIRE(heard.size() == wanted.size());
  CHECK(std::inner_product(heard.begin(), heard.end(), wanted.begin(), 0.0, std::plus(), std::not_equal_to()) <
        0.01 * static_cast<double>(wanted.size()));
}

TEST_CASE("netdict search prints RETURNN's best hypotheses") {
  const ScratchFolder folder;
  rt::save(net_with_returnn_weights<float>("search"), folder / "model.safetensors");
  rt::save_hdf5_corpus({{"a", "b", "c"}, {{"data", rt::stream_of(frames_of("data"))}}}, folder / "data.hdf5");
  const Values labels = netdict_values("decide.y"), lengths = netdict_values("decide.shape");
  rt::save(net_with_returnn_weights<float>("decide"), folder / "decide.safetensors");
  std::string expected;
  for (std::size_t i = 0, next = 0; i < 3; ++i) {
    expected += {"abc"[i], '\t'};
    for (int j = 0; j < lengths[i]; ++j)
      expected += (j > 0 ? " " : "") + std::to_string(static_cast<int>(labels[next++]));
    expected += '\n';
  }
  CHECK(netdict(folder, "search decide.safetensors data.hdf5 --batch 2") == expected);
  CHECK(std::ranges::count(netdict(folder, "search model.safetensors data.hdf5"), '\n') == 3);
}

TEST_CASE("netdict forward gives each sequence its own rows, and writes once what has no batch axis") {
  const ScratchFolder folder;
  const Tensor<float, Batch, Time, One> x{{1, 2, 3, 4, 5, 6}, rt::Lengths<Time>{3, 2, 1}};
  rt::save_hdf5_corpus({{"a", "b", "c"}, {{"data", rt::stream_of(x)}}}, folder / "data.hdf5");
  const auto forward = [&](const std::string& layers, const std::string& options = "") {
    folder.write("net.json", "{" + layers + "}");
    REQUIRE(netdict(folder, "forward net.json data.hdf5 --out out.hdf5 " + options) == "");
    return arrays_in(folder / "out.hdf5");
  };
  CHECK(forward(R"("s": {"class": "slice", "axis": "T", "slice_start": 2},
    "output": {"class": "merge_dims", "from": "s", "axes": ["B", "T"]})") == std::vector<Values>{{3}, {}, {}});
  CHECK(forward(R"("output": {"class": "merge_dims", "axes": ["B", "T"]})", "--batch 2") ==
        std::vector<Values>{{1, 2, 3}, {4, 5}, {6}});
  CHECK(forward(R"("output": {"class": "variable", "shape": [2], "init": 7})") == std::vector<Values>{{7, 7}});
  CHECK(forward(R"("output": {"class": "reduce", "mode": "sum", "axes": ["B", "T", "F"]})", "--batch 2") ==
        std::vector<Values>{{21}});
  CHECK(rt::load_hdf5_corpus(folder / "out.hdf5").names == std::vector<std::string>{"output"});
}

TEST_CASE("netdict forward carries a batch norm's statistics from batch to batch, as RETURNN does") {
  const ScratchFolder folder;
  const auto norms = nlohmann::json::parse(std::ifstream(fixture_file("batch_norms.json")));
  rt::save(net_with_returnn_weights<float>("norm_defaults", norms), folder / "model.safetensors");
  const auto joined = [](const std::string& first, const std::string& second) {
    Values both = netdict_values(first);
    std::ranges::copy(netdict_values(second), std::back_inserter(both));
    return both;
  };
  const Tensor<float, Batch, Time, Four> x{joined("data", "shares"), rt::Lengths<Time>{5, 3, 4, 5, 3, 4}};
  rt::save_hdf5_corpus({{"a", "b", "c", "d", "e", "f"}, {{"data", rt::stream_of(x)}}}, folder / "data.hdf5");
  REQUIRE(netdict(folder, "forward model.safetensors data.hdf5 --batch 3 --out out.hdf5") == "");
  check_close(inputs_in(folder / "out.hdf5"), joined("norm_defaults.first.y", "norm_defaults.second.y"),
              tolerance<float>);
}

TEST_CASE("netdict resumes with the settings that it began with, and refuses another network") {
  const ScratchFolder folder;
  std::filesystem::copy(fixture_file("returnn_data.hdf5"), folder / "data.hdf5");
  const auto write_net = [&](const std::string& activation) {
    folder.write("net.json", R"j({"dropout": 0, "network": {"output": {"class": "linear", "loss": "ce",
      "dropout": "(config:dropout)", "activation": ")j" +
                                 activation + R"("}}})");
  };
  write_net("softmax");
  const std::string train = "train net.json data.hdf5 --out run ";
  check_message(netdict(folder, train + R"(--config '{"dropout": 0.3}' --size classes=6 --epochs 1)"), "epoch 1 ");
  CHECK(rt::load_metadata(folder / "run/checkpoint.safetensors").at("option--learning-rate") == "0.01");
  check_message(netdict(folder, train + "--resume --epochs 2"), "epoch 2 ");
  CHECK(netdict(folder, train + "--resume") == "");
  const rt::NetDict dict = rt::Net<>::load(folder / "run/model.safetensors").dict();
  CHECK(dict.layers()["output"]["dropout"] == 0.3);
  CHECK(dict.data_keys().at("classes").classes == 6);

  const std::string model = folder.read("run/model.safetensors");
  check_message(netdict(folder, train + R"(--resume --config '{"dropout": 0.1}')"),
                "another network: see /output/dropout");
  check_message(netdict(folder, train + "--resume --size classes=7"), "another size or kind of 'classes'");
  write_net("sigmoid");
  check_message(netdict(folder, train + "--resume"), "another network: see /output/activation");
  CHECK((folder.read("run/model.safetensors") == model));
}

TEST_CASE("a net dict of version 1 gives the results that it gave, and resumes") {
  const ScratchFolder folder;
  std::filesystem::copy(fixture_file("net_version_1"), folder / "old");
  std::filesystem::copy(fixture_file("returnn_data.hdf5"), folder / "data.hdf5");
  const auto check_gives = [&](const std::string& model, const std::string& expected) {
    CAPTURE(model);
    REQUIRE(netdict(folder, "forward " + model + " data.hdf5 --out out.hdf5") == "");
    check_close(inputs_in(folder / "out.hdf5"), inputs_in(folder / expected), tolerance<float>);
  };
  check_gives("old/checkpoint.safetensors", "old/outputs.hdf5");
  check_gives("old/model.hdf5", "old/outputs.hdf5");

  const std::string resume = "train old/net.json data.hdf5 --out old --resume ";
  check_message(netdict(folder, resume + "--epochs 4"), "epoch 4 ");
  CHECK(netdict(folder, resume + R"(--config '{"dropout": 0.3}')") == "");
  check_gives("old", "old/resumed_outputs.hdf5");
  check_gives("old/model.hdf5", "old/resumed_outputs.hdf5");
}

TEST_CASE("a network that is built from its JSON follows the file of version 1 that it loads") {
  const auto corpus = rt::load_hdf5_corpus(fixture_file("returnn_data.hdf5"));
  const auto path = fixture_file("net_version_1/checkpoint.safetensors");
  const rt::NetDict stored = rt::Net<>::load(path).dict();
  const auto all = rt::dataset_of(corpus, stored.data_keys()).load(rt::detail::all_rows(std::ssize(corpus.names)));
  const Values expected = inputs_in(fixture_file("net_version_1/outputs.hdf5"));

  // Another dropout than the file's, and none of what is now refused.
  nlohmann::json layers = stored.layers_as_written();
  layers["hidden"]["dropout"] = 0;
  for (const char* name : {"offset", "sum", "loop"}) layers[name] = stored.layers()[name];
  const auto loaded_from = [&](const std::filesystem::path& file) {
    auto net = rt::make(rt::Net<>(rt::NetDict(layers.dump(), stored.data_keys())), rt::Seed{1});
    rt::load(net, file);
    return net;
  };
  const auto net = loaded_from(path);
  check_close(output_values(net(all)), expected, tolerance<float>);
  CHECK(net.dict().layers()["hidden"]["dropout"] == 0);
  const auto made = rt::make_from(rt::Net<>(rt::NetDict(layers.dump(), stored.data_keys())), path);
  check_close(output_values(made(all)), expected, tolerance<float>);

  const ScratchFolder folder;
  rt::save(net, folder / "again.safetensors");
  check_close(output_values(loaded_from(folder / "again.safetensors")(all)), expected, tolerance<float>);

  layers["norm"]["delay_sample_update"] = false;
  CHECK(loaded_from(path).dict().layers()["norm"]["delay_sample_update"] == false);
}

TEST_CASE("netdict names a weight that is not finite, and none replaces an HDF5 model") {
  const ScratchFolder folder;
  auto net = net_of(R"({"output": {"class": "linear", "n_out": 2}})");
  net.set_parameter("output/b", Tensor<float, C>{0.5, 12345});
  rt::save(net, folder / "good.safetensors");
  rt::save_hdf5_model(net, folder / "good.hdf5");
  const std::string good = folder.read("good.hdf5");
  folder.write("outer.json", R"({"output": {"class": "subnetwork", "load_on_init": "bad.safetensors",
    "subnetwork": {"output": {"class": "linear", "n_out": 2}}}})");

  const auto bytes_of = [](float value) { return std::string(reinterpret_cast<const char*>(&value), sizeof value); };
  for (const float value : {std::nanf(""), std::numeric_limits<float>::infinity()}) {
    for (const std::string extension : {".safetensors", ".hdf5"}) {
      std::string bytes = folder.read("good" + extension);
      folder.write("bad" + extension, bytes.replace(bytes.find(bytes_of(12345)), 4, bytes_of(value)));
    }
    const std::string cause = std::string("'output/b' holds ") + (std::isnan(value) ? "NaN" : "infinity");
    check_message(netdict(folder, "summary bad.hdf5"), "failed: netdict: bad.hdf5 is damaged: " + cause);
    check_message(netdict(folder, "summary outer.json --size data=4"), "bad.safetensors is damaged: " + cause);

    net.set_parameter("output/b", Tensor<float, C>{0.5, value});
    CHECK_FAILS(rt::Error, cause, rt::save_hdf5_model(net, folder / "good.hdf5"));
    CHECK((folder.read("good.hdf5") == good));
  }
}

TEST_CASE("netdict refuses JSON that is nested too deep") {
  const ScratchFolder folder;
  folder.write("outer.json", R"({"output": {"class": "copy"}})");
  folder.write("deep.json", std::string(200'000, '[') + std::string(200'000, ']'));
  check_message(netdict(folder, "summary deep.json"), "deep.json: the net dict is nested more than 64 deep");
  check_message(netdict(folder, "summary outer.json --config '" + std::string(50'000, '[') + "'"), "more than 64 deep");
}

TEST_CASE("netdict trains with the settings in a network's folder, and reads only the streams that it needs") {
  const ScratchFolder folder;
  rt::Rng rng{rt::Seed{1}};
  rt::Corpus corpus = twelve_ax(6, rng);
  corpus.streams["classes"].labels = {"L", "R"};
  corpus.streams["sizes"] = rt::stream_of(rt::full<int, Batch, Time>(9, rt::Lengths<Time>{2, 2, 2, 2, 2, 2}));
  corpus.streams["sizes"].classes = 3;
  rt::save_hdf5_corpus(corpus, folder / "data.hdf5");
  std::filesystem::create_directory(folder / "imported");
  folder.write("imported/net.json", R"({"output": {"class": "softmax", "loss": "ce"}})");
  const std::string settings =
      R"({"--epochs": 3, "--chunk": 10, "--batch": 1, "--optimizer": "sgd", "--schedule": "newbob",
    "--first-rates": "0,0.01", "--newbob-per-rate": true)";
  const auto train = [&](const std::string& flags) {
    return netdict(folder, "train imported data.hdf5 --out model " + flags);
  };

  folder.write("imported/training.json", settings + R"(, "gradient_noise": 0.3})");
  check_message(train(""), "the config's gradient_noise = 0.3 is not implemented");
  folder.write("imported/training.json", settings + R"(, "--epoch": 2})");
  check_message(train(""), "the stored option --epoch is not one of train's");
  folder.write("imported/training.json", settings + "}");
  CHECK(std::ranges::count(train("--epochs 1"), '\n') == 1);
  const auto bias = [&] {
    return values_of(rt::Net<>::load(folder / "model/model.safetensors").parameter<Answers>("output/b"));
  };
  CHECK(bias() == Values{0, 0});  // the first rate is 0
  check_message(train("--resume --epochs 2"), "epoch 2 ");
  CHECK(bias()[0] > 0);
  std::int64_t chunks = 0;
  for (std::int64_t i = 0; i < 6; ++i) chunks += (corpus.streams["data"].shape(i)[0] + 9) / 10;
  CHECK(rt::load_hdf5_progress(folder / "model/model.hdf5").update_step == 2 * chunks);

  REQUIRE(netdict(folder, "forward model data.hdf5 --batch 4 --out out.hdf5").empty());
  CHECK(rt::load_hdf5_corpus(folder / "out.hdf5").streams.at("data").labels == corpus.streams["classes"].labels);
  check_message(netdict(folder, "cpp model --out weights.safetensors"),
                "rt::Linear<Features9, Features2> output_linear;");
  check_message(netdict(folder, "cpp model --out weights.safetensors"), "would replace weights.safetensors");
  check_message(netdict(folder, "train imported/net.json data.hdf5 --out other --newbob-decay 0.1"),
                "needs --schedule newbob");
}
