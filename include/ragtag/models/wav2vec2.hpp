// wav2vec 2.0 (Baevski and others, 2020), base and large, and HuBERT (Hsu and others, 2021), which has the same
// architecture. Members are named as in Hugging Face's files. Link the target `ragtag::models`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include <numeric>

#include "ragtag/models/parts/attention.hpp"
#include "ragtag/models/speech/wav2vec2_features.hpp"

namespace RAGTAG_NAMESPACE::models::wav2vec2 {

/// The inputs of one group of the position convolution.
struct Group : Dim<> {};
/// The kernel of that convolution.
struct Taps : Dim<> {};

/// A wide, grouped convolution stands in for position codes. Each tap's weights are normalised.
template <class E>
struct PositionConv {
  Param<E, Width> bias;
  Param<E, Mono, Twin<Mono>, Taps> weight_g;
  Param<E, Width, Group, Taps> weight_v;
  bool is_folded = false;
  RAGTAG_MODULE(bias, weight_g, weight_v, is_folded);

  /// The normalised weights.
  Tensor<E, Width, Group, Taps> weight() const {
    if (is_folded) return weight_v;
    return weight_v * (sum<Mono, Twin<Mono>>(weight_g) / sqrt(sum<Width, Group>(square(weight_v))));
  }

  /// For inference: normalises once, and not at each call.
  void fold() {
    weight_v = weight();
    is_folded = true;
  }

  /// What is added to each frame.
  auto operator()(const Tensor<E, Batch, Time, Width>& x) const {
    const std::int64_t taps = size<Taps>(weight_v);
    return gelu(conv1d(x, weight(), bias, {.padding = sides(taps / 2, (taps - 1) / 2)}));
  }
};

/// A transformer layer.
template <class E>
struct Layer {
  Attention<E> attention;
  LayerNorm<Width, E> layer_norm, final_layer_norm;
  LoraLinear<Width, Inner, E> up;
  LoraLinear<Inner, Width, E> down;
  Dropout dropout;
  RAGTAG_MODULE_AS(
      "attention, layer_norm, feed_forward.intermediate_dense, feed_forward.output_dense, final_layer_norm, dropout",
      attention, layer_norm, up, down, final_layer_norm, dropout);

  /// It normalises each branch's input if `norm_first`, and else the sum after it.
  auto operator()(Tensor<E, Batch, Time, Width> x, bool norm_first) const {
    const auto feed_forward = [&](const Tensor<E, Batch, Time, Width>& y) { return dropout(down(gelu(up(y)))); };
    if (norm_first) {
      x += dropout(attention(layer_norm(x)));
      return x + feed_forward(final_layer_norm(x));
    }
    x = layer_norm(x + dropout(attention(x)));
    return final_layer_norm(x + feed_forward(x));
  }
};

/// Positions and a transformer.
template <class E>
struct Encoder {
  PositionConv<E> pos_conv_embed;
  LayerNorm<Width, E> layer_norm;
  std::vector<Layer<E>> layers;
  bool norm_first = false;  ///< the large models' "stable layer norm"
  RAGTAG_MODULE_AS("pos_conv_embed.conv, layer_norm, layers, norm_first", pos_conv_embed, layer_norm, layers,
                   norm_first);

  /// Each frame attends to all of its recording.
  auto operator()(Tensor<E, Batch, Time, Width> x) const {
    x += pos_conv_embed(x);
    if (!norm_first) x = layer_norm(x);
    for (const Layer<E>& layer : layers) x = layer(std::move(x), norm_first);
    return norm_first ? layer_norm(x) : x;
  }
};

/// All but the output: transformers' `Wav2Vec2Model` and `HubertModel`.
template <class E>
struct Body {
  FeatureExtractor<E> feature_extractor;
  std::optional<LayerNorm<Channels, E>> layer_norm;
  Linear<Channels, Width, E> projection;
  Encoder<E> encoder;
  RAGTAG_MODULE_AS("feature_extractor, feature_projection.layer_norm, feature_projection.projection, encoder",
                   feature_extractor, layer_norm, projection, encoder);

  /// From samples to frames.
  auto operator()(const Tensor<E, Batch, Time>& samples) const {
    const auto frames = feature_extractor(samples);
    return encoder(projection(layer_norm ? (*layer_norm)(frames) : frames));
  }
};

/// The whole model: transformers' `Wav2Vec2ForCTC` and `HubertForCTC`, with their feature extractor.
template <class E = float>
struct Model {
  std::map<std::string, Body<E>> named_body;        ///< just one, under the name that it has in the model's files
  std::optional<Linear<Width, Tokens, E>> lm_head;  ///< none if the model was only pretrained
  bool normalizes = true;                           ///< gives each recording a mean of 0 and a variance of 1
  RAGTAG_MODULE_AS(", lm_head, normalizes", named_body, lm_head, normalizes);

  /// All but the output.
  Body<E>& body() { return named_body.begin()->second; }

  /// The logits for CTC.
  Tensor<E, Batch, Time, Tokens> operator()(const Tensor<E, Batch, Time>& samples) const {
    if (!lm_head) throw Error("this model was not trained for CTC, and has only `features`");
    return (*lm_head)(features(samples));
  }

  /// The last layer's result.
  Tensor<E, Batch, Time, Width> features(Tensor<E, Batch, Time> samples) const {
    if (normalizes) {
      samples -= mean<Time>(samples);
      samples /= sqrt(mean<Time>(square(samples)) + 1e-7);
    }
    return named_body.begin()->second(samples);
  }
};

/// The convolutions that a config.json describes, before `rt::make`.
template <class E>
FeatureExtractor<E> feature_extractor_of(const ModelConfig& config) {
  const auto kernels = config.get<std::vector<int>>("conv_kernel");
  const auto strides = config.get<std::vector<int>>("conv_stride");
  const auto channels = config.get<std::vector<int>>("conv_dim");
  if (kernels.empty() || strides.size() != kernels.size() || channels.empty() ||
      std::reduce(strides.begin(), strides.end(), 1.0, std::multiplies{}) > 1e6)
    config.reject("has convolutions that do not fit together");
  config.expect("conv_dim", std::vector(kernels.size(), channels[0]));

  FeatureExtractor<E> extractor;
  extractor.normalizes_over_time = config.choice("feat_extract_norm", {"group", "layer"}) == "group";
  for (int i = 0; i < std::ssize(kernels); ++i) {
    const ConvOptions options{
        .kernel = kernels.data()[i], .stride = strides.data()[i], .bias = config.get("conv_bias", false)};
    if (i == 0) extractor.first[0] = {.conv = options, .layer_norm = LayerNorm<Channels, E>{}};
    else extractor.later[i].conv = options;
    if (i > 0 && !extractor.normalizes_over_time) extractor.later[i].layer_norm.emplace();
  }
  return extractor;
}

/// Loads a model of the type "wav2vec2" or "hubert" from its folder. What only pretraining needs is left out.
template <class E = float>
Model<E> load(const ModelFolder& folder, const ModelOptions& options = {}) {
  const ModelConfig config = model_config(folder, {"wav2vec2", "hubert"});
  const auto type = config.get<std::string>("model_type");
  const std::string family = type == "hubert" ? "Hubert" : "Wav2Vec2";
  const std::string saved_as =
      architecture_of(config, {family + "ForCTC", family + "Model", family + "ForPreTraining"});
  for (const char* key : {"add_adapter", "conv_pos_batch_norm"}) config.expect(key, false);
  for (const char* key : {"hidden_act", "feat_extract_activation"}) config.expect(key, "gelu");
  config.expect("adapter_attn_dim", nullptr);
  config.expect("layer_norm_eps", 1e-5);

  Model<E> model;
  model.normalizes = folder.feature_extractor().get("do_normalize", true);
  if (saved_as.ends_with("ForCTC")) model.lm_head.emplace();
  const std::string name = saved_as.ends_with("Model") ? "" : type;
  Body<E>& body = model.named_body[name];
  body.feature_extractor = feature_extractor_of<E>(config);
  if (type == "wav2vec2" || config.get("feat_proj_layer_norm", true)) body.layer_norm.emplace();
  body.encoder.norm_first = config.get("do_stable_layer_norm", false);
  body.encoder.layers.resize(static_cast<std::size_t>(config.size("num_hidden_layers", max_layers)));
  for (Layer<E>& layer : body.encoder.layers) {
    layer.attention = {config.size("num_attention_heads"), /*key_bias=*/true};
    layer.dropout = Dropout{config.get("hidden_dropout", 0.1)};
  }

  const std::string prefix = name.empty() ? "" : name + ".";
  const std::string conv = prefix + "encoder.pos_conv_embed.conv.";
  const LoadOptions names{.rename = {{conv + "parametrizations.weight.original0", conv + "weight_g"},
                                     {conv + "parametrizations.weight.original1", conv + "weight_v"}},
                          .ignore = {prefix + "masked_spec_embed", "quantizer", "project_q", "project_hid"}};
  const std::int64_t width = config.size("hidden_size");
  return make_from_folder(std::move(model), folder, options, names,
                          Size<Channels>{config.get<std::vector<int>>("conv_dim")[0]}, Size<Width>{width},
                          Size<Inner>{config.size("intermediate_size")},
                          Size<Group>{width / config.size("num_conv_pos_embedding_groups")},
                          Size<Taps>{config.size("num_conv_pos_embeddings")}, Size<Tokens>{config.size("vocab_size")});
}

}  // namespace RAGTAG_NAMESPACE::models::wav2vec2

#include "ragtag/core/restore_macros.hpp"
