// wav2vec 2.0 (Baevski and others, 2020), the base architecture. Members are named as in Hugging Face's files.
#pragma once

#include "common.hpp"

namespace pretrained::wav2vec2 {

struct Mono : rt::Dim<1> {};
struct Channels : rt::Dim<> {};
struct Group : rt::Dim<> {};
struct Taps : rt::Dim<> {};

/// Strided convolutions turn 16,000 samples a second into 50 frames.
template <class E>
struct FeatureExtractor {
  template <class In>
  struct Step {
    rt::Conv1d<In, Channels, E> conv;
    std::optional<rt::GroupNorm<Channels, E>> layer_norm{};
    RAGTAG_MODULE(conv, layer_norm);

    auto operator()(const rt::Tensor<E, Batch, Time, In>& x) const {
      return rt::gelu(layer_norm ? (*layer_norm)(conv(x, over_time)) : conv(x, over_time));
    }
  };
  std::map<int, Step<Mono>> first;
  std::map<int, Step<Channels>> later;
  RAGTAG_MODULE_AS("conv_layers, conv_layers", first, later);  // one list in the file

  auto operator()(const rt::Tensor<E, Batch, Time>& samples) const {
    auto x = first.at(0)(rt::expand<Mono>(samples));
    for (const auto& entry : later) x = entry.second(x);
    return x;
  }
};

template <class E>
struct FeatureProjection {
  rt::LayerNorm<Channels, E> layer_norm;
  rt::Linear<Channels, Width, E> projection;
  RAGTAG_MODULE(layer_norm, projection);
};

/// A wide, grouped convolution stands in for position codes. Each tap's weights are normalised.
template <class E>
struct PositionConv {
  struct Weights {
    rt::Param<E, Width> bias;
    rt::Param<E, Mono, rt::Twin<Mono>, Taps> weight_g;
    rt::Param<E, Width, Group, Taps> weight_v;
    RAGTAG_MODULE(bias, weight_g, weight_v);
  } conv;
  RAGTAG_MODULE(conv);

  auto operator()(const rt::Tensor<E, Batch, Time, Width>& x) const {
    const auto gain =
        rt::sum<Mono, rt::Twin<Mono>>(conv.weight_g) / rt::sqrt(rt::sum<Width, Group>(rt::square(conv.weight_v)));
    const std::int64_t taps = rt::size<Taps>(gain);
    return rt::gelu(rt::conv1d(x, conv.weight_v * gain, conv.bias, {.padding = {taps / 2, (taps - 1) / 2}}));
  }
};

template <class E>
struct Layer {
  struct FeedForward {
    rt::Linear<Width, Inner, E> intermediate_dense;
    rt::Linear<Inner, Width, E> output_dense;
    RAGTAG_MODULE(intermediate_dense, output_dense);
  };
  Attention<E> attention;
  rt::LayerNorm<Width, E> layer_norm, final_layer_norm;
  FeedForward feed_forward;
  rt::Dropout dropout{0.1};
  RAGTAG_MODULE(attention, layer_norm, feed_forward, final_layer_norm, dropout);

  auto operator()(rt::Tensor<E, Batch, Time, Width> x) const {
    x = layer_norm(x + dropout(attention(x)));
    return final_layer_norm(x + dropout(feed_forward.output_dense(rt::gelu(feed_forward.intermediate_dense(x)))));
  }
};

template <class E>
struct Encoder {
  PositionConv<E> pos_conv_embed;
  rt::LayerNorm<Width, E> layer_norm;
  std::vector<Layer<E>> layers;
  RAGTAG_MODULE(pos_conv_embed, layer_norm, layers);

  auto operator()(rt::Tensor<E, Batch, Time, Width> x) const {
    x = layer_norm(x + pos_conv_embed(x));
    for (const Layer<E>& layer : layers) x = layer(std::move(x));
    return x;
  }
};

template <class E = float>
struct Model {
  struct Body {
    FeatureExtractor<E> feature_extractor;
    FeatureProjection<E> feature_projection;
    Encoder<E> encoder;
    RAGTAG_MODULE(feature_extractor, feature_projection, encoder);
  } wav2vec2;
  rt::Linear<Width, Tokens, E> lm_head;
  bool normalizes = true;
  RAGTAG_MODULE(wav2vec2, lm_head, normalizes);

  /// The logits for CTC.
  rt::Tensor<E, Batch, Time, Tokens> operator()(rt::Tensor<E, Batch, Time> samples) const {
    if (normalizes) {
      samples -= rt::mean<Time>(samples);
      samples /= rt::sqrt(rt::mean<Time>(rt::square(samples)) + 1e-7);
    }
    // The first layers' outputs are large, so only one sequence has them at a time.
    const auto frames_of = [&](std::int64_t i) { return wav2vec2.feature_extractor(rt::take(samples, std::array{i})); };
    auto frames = frames_of(0);
    for (std::int64_t i = 1; i < rt::size<Batch>(samples); ++i)
      frames = rt::concat<Batch, Batch, Batch>(frames, frames_of(i));
    const FeatureProjection<E>& project = wav2vec2.feature_projection;
    return lm_head(wav2vec2.encoder(project.projection(project.layer_norm(frames))));
  }
};

template <class E = float>
Model<E> load(const Folder& folder, const std::filesystem::path& weights) {
  const Config config = folder.config("config.json");
  config.expect("model_type", "wav2vec2");
  config.expect("architectures", {"Wav2Vec2ForCTC"});
  config.expect("feat_extract_norm", "group");
  config.expect("layer_norm_eps", 1e-5);
  for (const char* key : {"do_stable_layer_norm", "add_adapter"}) config.expect(key, false);
  for (const char* key : {"hidden_act", "feat_extract_activation"}) config.expect(key, "gelu");
  const auto kernels = config.get<std::vector<int>>("conv_kernel"),
             strides = config.get<std::vector<int>>("conv_stride"), channels = config.get<std::vector<int>>("conv_dim");
  if (kernels.empty() || strides.size() != kernels.size() || channels.empty())
    config.reject("has convolutions that do not fit together");
  config.expect("conv_dim", std::vector(kernels.size(), channels[0]));

  Model<E> model;
  model.normalizes = folder.config("preprocessor_config.json").get("do_normalize", true);
  FeatureExtractor<E>& extractor = model.wav2vec2.feature_extractor;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const rt::ConvOptions options{.kernel = kernels[i], .stride = strides[i], .bias = config.get("conv_bias", false)};
    if (i == 0) extractor.first[0] = {{options}, rt::GroupNormOptions{.groups = channels[0]}};
    else extractor.later[static_cast<int>(i)] = {{options}};
  }
  for (auto count = config.size("num_hidden_layers", 256); count > 0; --count)
    model.wav2vec2.encoder.layers.emplace_back().attention = {config.size("num_attention_heads"), true};

  const std::string conv = "wav2vec2.encoder.pos_conv_embed.conv.";
  const rt::LoadOptions names{.rename = {{conv + "parametrizations.weight.original0", conv + "weight_g"},
                                         {conv + "parametrizations.weight.original1", conv + "weight_v"}},
                              .ignore = {"wav2vec2.masked_spec_embed"}};
  const std::int64_t width = config.size("hidden_size");
  return rt::make_from(std::move(model), weights, names, rt::Size<Channels>{channels[0]}, rt::Size<Width>{width},
                       rt::Size<Inner>{config.size("intermediate_size")},
                       rt::Size<Group>{width / config.size("num_conv_pos_embedding_groups")},
                       rt::Size<Taps>{config.size("num_conv_pos_embeddings")},
                       rt::Size<Tokens>{config.size("vocab_size")});
}

}  // namespace pretrained::wav2vec2
