// wav2vec 2.0 (Baevski and others, 2020), the base architecture. Members are named as in Hugging Face's files.
#pragma once

#include <numeric>

#include "common.hpp"

namespace pretrained::wav2vec2 {

struct Mono : rt::Dim<1> {};
struct Channels : rt::Dim<> {};
struct Group : rt::Dim<> {};
struct Taps : rt::Dim<> {};

/// Strided convolutions turn 16,000 samples a second into 50 frames. The first has 100 times as many results as it has
/// samples, so a recording goes through in chunks.
template <class E>
struct FeatureExtractor {
  struct First {
    rt::Conv1d<Mono, Channels, E> conv;
    struct Norm {
      rt::Param<E, Channels> weight, bias;
      RAGTAG_MODULE(weight, bias);
    } layer_norm{};
    RAGTAG_MODULE(conv, layer_norm);
  };
  struct Later {
    rt::Conv1d<Channels, Channels, E> conv;
    RAGTAG_MODULE(conv);
  };
  std::map<int, First> first;
  std::map<int, Later> later;
  RAGTAG_MODULE_AS("conv_layers, conv_layers", first, later);  // one list in the file

  using Signal = rt::Tensor<E, Batch, Time, Mono>;
  using Frames = rt::Tensor<E, Batch, Time, Channels>;

  /// How many samples lie between two results, and under one.
  struct ReceptiveField {
    std::int64_t hop = 1;
    std::int64_t window = 1;

    ReceptiveField then(const rt::ConvOptions& conv) const {
      return {.hop = hop * conv.stride[0], .window = window + hop * (conv.kernel[0] - 1)};
    }

    /// They overlap so that each result comes from just one.
    std::vector<Signal> chunks(const Signal& samples, std::int64_t results) const {
      std::vector<Signal> all;
      for (std::int64_t start = 0; start == 0 || start + window <= rt::lengths<Time>(samples)[0];
           start += results * hop)
        all.push_back(rt::slice<Time>(samples, {.start = start, .end = start + (results - 1) * hop + window}));
      return all;
    }
  };

  /// For an empty batch.
  Frames none() const {
    const rt::Size<Channels> channels{rt::size<Channels>(first.at(0).layer_norm.bias)};
    return rt::zeros<E, Batch, Time, Channels>(rt::Lengths<Time>{}, channels);
  }

  /// Of one recording. Each channel of the first convolution is normalised over all of it.
  Frames operator()(const Signal& samples) const {
    const auto& [conv, norm] = first.at(0);
    ReceptiveField field = ReceptiveField{}.then(conv.options);
    const std::int64_t count = std::max<std::int64_t>(rt::lengths<Time>(samples)[0] - field.window, 0) / field.hop + 1;
    rt::Tensor<E, Batch, Channels> shift;  // near the mean, so that no digits of the variance cancel
    auto sum = rt::zeros<E, Batch, Channels>(rt::Size<Batch>{1}, rt::Size<Channels>{rt::size<Channels>(norm.bias)});
    auto squares = sum;
    for (const Signal& chunk : field.chunks(samples, 256)) {
      Frames y = conv(chunk, over_time);
      if (!shift.has_values()) shift = rt::mean<Time>(y);
      y -= shift;
      sum += rt::sum<Time>(y);
      squares += rt::sum<Time>(rt::square(std::move(y)));
    }
    const auto mean = shift + sum / count;
    const auto variance = rt::relu(squares / count - rt::square(sum / count));
    const auto gain = rt::fuse([](auto v, auto weight) { return weight / rt::sqrt(v + 1e-5); }, variance, norm.weight);

    for (const auto& entry : later) field = field.then(entry.second.conv.options);
    std::optional<Frames> frames;
    for (const Signal& chunk : field.chunks(samples, 96)) {
      Frames x = rt::fuse([](auto y, auto m, auto g, auto b) { return rt::gelu((y - m) * g + b); },
                          conv(chunk, over_time), mean, gain, norm.bias);
      for (const auto& entry : later) x = rt::apply(x, over_time, entry.second.conv, rt::gelu);
      frames = frames ? rt::concat<Time, Time, Time>(*frames, x) : x;
    }
    return *frames;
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
  bool is_folded = false;
  RAGTAG_MODULE(conv, is_folded);

  rt::Tensor<E, Width, Group, Taps> weight() const {
    if (is_folded) return conv.weight_v;
    const auto norm = rt::sqrt(rt::sum<Width, Group>(rt::square(conv.weight_v)));
    return conv.weight_v * (rt::sum<Mono, rt::Twin<Mono>>(conv.weight_g) / norm);
  }

  /// For inference: normalises once, and not at each call.
  void fold() {
    conv.weight_v = weight();
    is_folded = true;
  }

  auto operator()(const rt::Tensor<E, Batch, Time, Width>& x) const {
    const std::int64_t taps = rt::size<Taps>(conv.weight_v);
    return rt::gelu(rt::conv1d(x, weight(), conv.bias, {.padding = rt::sides(taps / 2, (taps - 1) / 2)}));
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
    const auto frames_of = [&](std::int64_t i) {
      return wav2vec2.feature_extractor(rt::expand<Mono>(rt::take(samples, std::array{i})));
    };
    auto frames = rt::size<Batch>(samples) > 0 ? frames_of(0) : wav2vec2.feature_extractor.none();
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
  const auto kernels = config.get<std::vector<int>>("conv_kernel");
  const auto strides = config.get<std::vector<int>>("conv_stride");
  const auto channels = config.get<std::vector<int>>("conv_dim");
  if (kernels.empty() || strides.size() != kernels.size() || channels.empty() ||
      std::reduce(strides.begin(), strides.end(), 1.0, std::multiplies{}) > 1e6)
    config.reject("has convolutions that do not fit together");
  config.expect("conv_dim", std::vector(kernels.size(), channels[0]));

  Model<E> model;
  model.normalizes = folder.config("preprocessor_config.json").get("do_normalize", true);
  FeatureExtractor<E>& extractor = model.wav2vec2.feature_extractor;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const rt::ConvOptions options{.kernel = kernels[i], .stride = strides[i], .bias = config.get("conv_bias", false)};
    if (i == 0) extractor.first[0] = {{options}};
    else extractor.later[static_cast<int>(i)] = {{options}};
  }
  for (auto count = config.size("num_hidden_layers", 256); count > 0; --count)
    model.wav2vec2.encoder.layers.emplace_back().attention = {config.size("num_attention_heads"), /*key_bias=*/true};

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
