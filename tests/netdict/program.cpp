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
  check_message(netdict(folder, "forward model test.hdf5 --out model/model.safetensors"), "would replace an input");
  check_message(netdict(folder, "summary model --size data=3"), "is a trained model");
  check_message(netdict(folder, "summary net.json --dense classes"), "need a size");
  check_message(netdict(folder, "train net.json test.hdf5 --out short --epochs 2 --batch-frames 150"), "epoch 2 ");
  CHECK(netdict(folder, "train net.json test.hdf5 --out short --resume").empty());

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
