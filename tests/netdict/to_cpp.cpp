// The headers in tests/fixtures/typed are what `netdict cpp` prints for the dicts beside them.
#include <ragtag/netdict_to_cpp.hpp>

#include "networks.hpp"

namespace recurrent {
#include "../fixtures/typed/recurrent.hpp"
}
namespace convolutional {
#include "../fixtures/typed/convolutional.hpp"
}
namespace attending {
#include "../fixtures/typed/attending.hpp"
}

namespace {

std::string typed_fixture(const std::string& name) {
  std::ifstream file(fixture_file("typed/" + name));
  return {std::istreambuf_iterator<char>(file), {}};
}

template <class Model, class... Inputs>
void check_typed_twin(const std::string& name, const Inputs&... inputs) {
  CAPTURE(name);
  rt::Net<float> net = net_of(typed_fixture(name + ".json"));
  rt::Rng rng{seed};
  rt::detail::for_each_stored(net, "the test", [&](const std::string&, const rt::detail::StoredRef<float>& leaf) {
    Values values(static_cast<std::size_t>(leaf.array.size()));
    for (double& value : values) value = rng.uniform() - (leaf.is_parameter ? 0.5 : -0.1);
    leaf.set(rt::detail::from_values<float>(leaf.array.shape, values));
  });
  const rt::TypedModel typed = rt::to_cpp(net);
  CHECK(typed.source() == typed_fixture(name + ".hpp"));

  const ScratchFolder folder;
  typed.save_weights(folder / "weights.safetensors");
  Model model = rt::make(Model{}, seed);
  rt::load(model, folder / "weights.safetensors");
  check_close(values_of(model(inputs...)), output_values(net(fixture_batch())), tolerance<float>);
}

template <class Frames, class Features>
auto typed_frames() {
  return rt::rename<Time, Frames>(rt::rename<Four, Features>(frames_of("data")));
}

}  // namespace

TEST_CASE("a net dict's typed model compiles, and gives the same numbers") {
  check_typed_twin<recurrent::Model>(
      "recurrent", typed_frames<recurrent::Time, recurrent::Features4>(),
      rt::rename<Five, recurrent::Classes5>(labels_of<recurrent::Time>("classes", {5, 3, 4})));
  check_typed_twin<convolutional::Model>("convolutional",
                                         typed_frames<convolutional::Time, convolutional::Features4>());
  check_typed_twin<attending::Model>(
      "attending", rt::rename<Five, attending::Classes5>(labels_of<attending::Time>("words", {3, 1, 2})));
}

TEST_CASE("each layer that a typed model cannot express is named") {
  const auto net = net_of(R"({"a": {"class": "rec", "unit": "gru", "n_out": 2}, "b": {"class": "cumsum", "from": "a"},
    "c": {"class": "batch_norm", "from": "b"}, "output": {"class": "linear", "from": "c", "n_out": 2, "grad_filter": 1}})");
  for (const char* part : {"layer 'a': TensorFlow's GRU", "layer 'b': the class 'cumsum'",
                           "layer 'c': its statistics move", "layer 'output': its option 'grad_filter'"})
    CHECK_FAILS(rt::Error, part, rt::to_cpp(net));
}
