// Net dicts beside typed models that compute the same, and the time to build a dict of 1,000 layers.
#include <chrono>
#include <cstdio>
#include <ragtag/netdict.hpp>

RAGTAG_NET(extern, float);

namespace {

namespace rt = ragtag;
using nlohmann::json;
using rt::Batch;
struct Time : rt::Ragged {};
struct Mel : rt::Dim<40> {};
struct Both : rt::Dim<1024> {};
struct Width : rt::Dim<512> {};
struct Inner : rt::Dim<2048> {};
struct States : rt::Dim<9001> {};
using Frames = rt::Tensor<float, Batch, Time, Mel>;

const rt::DataKeys data_keys{{"data", rt::DataKey::frames(40)}, {"classes", rt::DataKey::labels(9001)}};

struct Hybrid {
  rt::BiLstm<Mel, Both> first;
  std::array<rt::BiLstm<Both, Both>, 5> others;
  rt::Linear<Both, States> output;
  RAGTAG_MODULE(first, others, output);

  auto operator()(const Frames& x) const {
    auto y = first(x, rt::over<Time>);
    for (const auto& layer : others) y = layer(y, rt::over<Time>);
    return output(y);
  }

  static json dict() {
    json layers;
    json below = "data";
    for (int depth = 0; depth < 6; ++depth) {
      const std::string forward = "forward" + std::to_string(depth);
      const std::string backward = "backward" + std::to_string(depth);
      layers[forward] = {{"class", "rec"}, {"unit", "nativelstm2"}, {"n_out", 512}, {"from", below}};
      layers[backward] = {{"inherit", forward}, {"direction", -1}};
      below = json::array({forward, backward});
    }
    layers["output"] = {{"class", "softmax"}, {"from", below}, {"loss", "ce"}};
    return layers;
  }
};

struct Encoder {
  rt::Linear<Mel, Width> input;
  std::vector<rt::TransformerEncoderLayer<Width, rt::Dim<8>, Inner>> blocks;
  rt::Linear<Width, States> output;
  RAGTAG_MODULE(input, blocks, output);

  Encoder() {
    for (int i = 0; i < 6; ++i) blocks.push_back({{.dropout = 0, .norm_first = true}});
  }

  auto operator()(const Frames& x) const {
    auto y = input(x);
    for (const auto& block : blocks) y = block(y, rt::over<Time>);
    return output(y);
  }

  static json dict(int blocks = 6, int width = 512) {
    json layers;
    std::string last = "data";
    const auto add = [&](json layer) {
      layer.emplace("from", last);
      last = "layer" + std::to_string(layers.size());
      layers[last] = std::move(layer);
    };
    const auto add_residual = [&](const json& inner) {
      const std::string input = last;
      add({{"class", "layer_norm"}});
      add(inner);
      add({{"class", "linear"}, {"n_out", width}});
      add({{"class", "combine"}, {"kind", "add"}, {"from", json::array({input, last})}});
    };
    add({{"class", "linear"}, {"n_out", width}});
    for (int block = 0; block < blocks; ++block) {
      add_residual({{"class", "self_attention"}, {"num_heads", 8}, {"total_key_dim", width}, {"n_out", width}});
      add_residual({{"class", "linear"}, {"n_out", 4 * width}, {"activation", "relu"}});
    }
    layers["output"] = {{"class", "softmax"}, {"from", last}, {"loss", "ce"}};
    return layers;
  }
};

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The best of three rounds, taken in turn. Each is its model's second call, when the pool has buffers of its sizes.
void compare(const char* model, const char* work, const std::function<void()>& as_dict,
             const std::function<void()>& typed) {
  double of_dict = HUGE_VAL;
  double of_typed = HUGE_VAL;
  for (int round = 0; round < 3; ++round) {
    as_dict();
    of_dict = std::min(of_dict, seconds_of(as_dict));
    typed();
    of_typed = std::min(of_typed, seconds_of(typed));
  }
  std::printf("%s: %s %.2f s, typed %.2f s, ratio %.2f\n", model, work, of_dict, of_typed, of_typed / of_dict);
}

template <class Typed>
void compare_twins(const char* name) {
  rt::Rng rng{rt::Seed{1}};
  const Frames x = rt::randn<float, Batch, Time, Mel>(rng, rt::Lengths<Time>{std::vector<std::int64_t>(30, 50)});
  const auto labels = rt::argmax<States>(rt::randn<float, Batch, Time, States>(rng, rt::lengths<Time>(x)));
  rt::NetData<> inputs;
  inputs.set("data", x).set("classes", labels);
  auto net = rt::make(rt::Net<>(rt::NetDict(Typed::dict().dump(), data_keys)), rt::Seed{1});
  auto typed = rt::make(Typed{}, rt::Seed{1});
  compare(name, "forward", [&] { net(inputs); }, [&] { return rt::softmax<States>(typed(x)); });

  rt::Adam for_net;
  rt::Adam for_typed;
  const auto train_net = [&] {
    rt::TrainStep step{rng};
    rt::Losses<> losses;
    net.add_losses(inputs, losses);
    for_net.update(net, step.gradients(losses.objective()));
  };
  const auto train_typed = [&] {
    rt::TrainStep step{rng};
    for_typed.update(typed, step.gradients(rt::sum(rt::cross_entropy(typed(x), labels))));
  };
  compare(name, "train", train_net, train_typed);
}

}  // namespace

int main() try {
  const std::string deep = Encoder::dict(125, 8).dump();
  std::printf("1,002 layers: built in %.3f s\n",
              seconds_of([&] { rt::make(rt::Net<>(rt::NetDict(deep, data_keys)), rt::Seed{1}); }));
  compare_twins<Hybrid>("hybrid");
  compare_twins<Encoder>("Transformer encoder");
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
