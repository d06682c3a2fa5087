// Files of format version 1 must load for ever. Those in tests/fixtures/format_1 are never written anew.
#include "support.hpp"

namespace {

/// Each layer that stores something. In the file, entry i of a tensor is its name's length plus i / 8.
struct Everything {
  rt::Linear<A, B> linear;
  rt::Embedding<A, B> embedding;
  rt::WeightNorm<rt::Linear<A, B>> weight_norm;
  rt::LayerNorm<A> layer_norm;
  rt::RmsNorm<A> rms_norm;
  rt::GroupNorm<A> group_norm;
  rt::BatchNorm<A> batch_norm;
  rt::RunningMean<A> running_mean;
  rt::Lstm<A, C> lstm;
  rt::BiGru<A, B> gru;
  rt::Rnn<A, C, double> rnn;
  rt::Conv1d<B, Six> conv{{.kernel = 3, .groups = 2}};
  rt::ConvTranspose2d<A, C> transposed{{.kernel = {2, 3}}};
  rt::ResNet<A, Eight> resnet{{.blocks = {1, 1}, .strides = {1, 2}, .first_kernel = 3}};
  rt::TransformerEncoderLayer<B, C, A> encoder;
  rt::TransformerDecoderLayer<B, C, A> decoder;
  rt::ConformerLayer<B, C, A> conformer{{.kernel = 3, .max_distance = 2}};
  rt::ConvSubsampling<Six, A> subsampling{{.channels = 2}};
  rt::SampledSoftmax<A, B> sampled{{.samples = 2, .sampler = rt::Sampler::unigram}};
  rt::MultimodalAutoencoder<Any, A> modalities{{2, 3}};
  using Square = rt::Linear<C, C>;
  decltype(rt::summed(Square{}, Square{}) | rt::relu | rt::repeat(2, rt::residual(Square{}))) network =
      rt::summed(Square{}, Square{}) | rt::relu | rt::repeat(2, rt::residual(Square{}));
  RAGTAG_MODULE(linear, embedding, weight_norm, layer_norm, rms_norm, group_norm, batch_norm, running_mean, lstm, gru,
                rnn, conv, transposed, resnet, encoder, decoder, conformer, subsampling, sampled, modalities, network);
};

Values stored_values(const std::string& name, std::int64_t count) {
  Values values;
  for (int i = 0; i < count; ++i) values.push_back(static_cast<double>(name.size()) + (count > 1 ? i / 8.0 : 0));
  return values;
}

struct Small {
  rt::Gru<A, C> rnn;
  rt::BatchNorm<C> norm;
  RAGTAG_MODULE(rnn, norm);
};

/// The checkpoint is this run's, after one epoch.
Values train_small(const std::filesystem::path& folder, int epochs, std::vector<std::int64_t>& seen) {
  rt::Rng rng{seed};
  const rt::Dataset data(rt::randn<float, Batch, Time, A>(rng, rt::Lengths<Time>{3, 2, 4, 5}));
  auto model = rt::make(Small{}, seed);
  rt::Adam optimizer{{.learning_rate = 0.05}};
  const auto objective = [](const Small& small, const auto& x, rt::Losses<>& losses) {
    losses.add("loss", rt::square(small.norm(small.rnn(x, rt::over<Time>)) - rt::sum<A>(x)));
  };
  rt::train(model, optimizer, data, objective,
            {.epochs = epochs,
             .batch = {.sequences = 2},
             .folder = folder.string(),
             .resume = true,
             .show_progress = false,
             .on_epoch = [&](const rt::EpochReport& report) { seen.push_back(report.epoch); }});
  return values_of(model.rnn.weight_hh_l0);
}

}  // namespace

TEST_CASE("a model file of version 1 loads whole") {
  auto model = rt::make(Everything{}, seed);
  rt::load(model, fixture_file("format_1/model.safetensors"));
  int tensors = 0;
  rt::detail::for_each_stored(model, "the test",
                              [&]<class E>(const std::string& name, const rt::detail::StoredRef<E>& leaf) {
                                CAPTURE(name);
                                const auto values = rt::detail::download<E>(leaf.array.storage, leaf.array.size());
                                CHECK(Values(values.begin(), values.end()) == stored_values(name, leaf.array.size()));
                                ++tensors;
                              });
  CHECK(tensors > 100);
}

TEST_CASE("a checkpoint of version 1 goes on as the unbroken run does") {
  const ScratchFolder folder;
  std::filesystem::create_directory(folder / "resumed");
  std::filesystem::copy(fixture_file("format_1/checkpoint.safetensors"), folder / "resumed");
  std::vector<std::int64_t> epochs;
  const Values resumed = train_small(folder / "resumed", 2, epochs);
  CHECK(epochs == std::vector<std::int64_t>{2});
  check_close(resumed, train_small(folder / "unbroken", 2, epochs), tolerance<float>);
}

TEST_CASE("an RmsNorm has PyTorch's epsilon, unless its weight was trained with another") {
  struct Normed {
    rt::RmsNorm<A> norm;
    RAGTAG_MODULE(norm);
  };
  const auto of_small_values = [](const Normed& model) {
    return values_of(model.norm(rt::full<float, A>(0.001)) / model.norm.weight)[0];
  };
  const double in_pytorch = 0.94524, in_version_1 = 0.30151;
  const ScratchFolder folder;
  auto model = rt::make(Normed{}, seed);
  check_close({of_small_values(model)}, {in_pytorch}, 1e-5);
  rt::save(model, folder / "new.safetensors");

  const auto rms_norm_alone = [](const std::string& name) {
    return name == "rms_norm.weight" ? "norm.weight" : "other." + name;
  };
  const rt::LoadOptions part{.ignore = {"other"}, .rename_with = rms_norm_alone};
  rt::load(model, fixture_file("format_1/model.safetensors"), part);
  check_close({of_small_values(model)}, {in_version_1}, 1e-5);
  rt::save(rt::make(rt::clone(model), seed), folder / "old.safetensors");
  check_close({of_small_values(rt::make_from(Normed{}, folder / "old.safetensors"))}, {in_version_1}, 1e-5);

  rt::load(model, folder / "new.safetensors");
  check_close({of_small_values(model)}, {in_pytorch}, 1e-5);
  CHECK(rt::make_from(Normed{{{.epsilon = 0.5}}}, folder / "old.safetensors").norm.epsilon() == 0.5);
}
