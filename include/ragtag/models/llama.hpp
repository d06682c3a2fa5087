// Llama (Touvron and others, 2023), and its kin SmolLM2 and Qwen2. Members are named as in Hugging Face's files.
// Link the target `ragtag::models`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/models/loading.hpp"
#include "ragtag/models/parts/rotary.hpp"

namespace RAGTAG_NAMESPACE::models::llama {

/// The features of all heads of the queries.
struct Queries : Dim<> {};
/// The features of all heads of the keys, or of the values. There may be fewer of these.
struct Keys : Dim<> {};

/// Causal attention with rotary positions, in which groups of queries share their keys (Ainslie and others, 2023).
template <class E>
struct Attention {
  AttendOptions options;
  Frequencies frequencies;
  LoraLinear<Width, Queries, E> q_proj;
  LoraLinear<Width, Keys, E> k_proj, v_proj;
  LoraLinear<Queries, Width, E> o_proj;
  RAGTAG_MODULE(options, frequencies, q_proj, k_proj, v_proj, o_proj);

  /// Of whole texts, or with a cache, of the tokens that follow those in it.
  auto operator()(const Tensor<E, Batch, Words, Width>& x, KeyValueCache<E>* cache) const {
    const FirstPositions first = cache != nullptr ? cache->lengths() : std::vector<std::int64_t>();
    const auto queries = rotate_by_position<Queries>(q_proj(x), over<Words>, options.heads, frequencies, first);
    const auto keys = rotate_by_position<Keys>(k_proj(x), over<Words>, *options.key_heads, frequencies, first);
    if (cache == nullptr) return o_proj(attend<Queries, Keys>(queries, keys, v_proj(x), over<Words>, options));
    cache->append(keys, v_proj(x));
    auto attended = attend<Queries>(queries, *cache, over<Words>, options);
    if (options.window) cache->keep_last(*options.window - 1);
    return o_proj(attended);
  }
};

/// SwiGLU (Shazeer, 2020).
template <class E>
struct FeedForward {
  LoraLinear<Width, Inner, E> gate_proj, up_proj;
  LoraLinear<Inner, Width, E> down_proj;
  RAGTAG_MODULE(gate_proj, up_proj, down_proj);

  /// Token by token.
  auto operator()(const Tensor<E, Batch, Words, Width>& x) const {
    return down_proj(fuse([](auto gate, auto up) { return silu(gate) * up; }, gate_proj(x), up_proj(x)));
  }
};

/// A transformer layer that normalises each branch's input.
template <class E>
struct Layer {
  RmsNorm<Width, E> input_layernorm;
  Attention<E> self_attn;
  RmsNorm<Width, E> post_attention_layernorm;
  FeedForward<E> mlp;
  RAGTAG_MODULE(input_layernorm, self_attn, post_attention_layernorm, mlp);

  /// The cache may be null.
  auto operator()(Tensor<E, Batch, Words, Width> x, KeyValueCache<E>* cache = nullptr) const {
    x += self_attn(input_layernorm(x), cache);
    x += mlp(post_attention_layernorm(x));
    return x;
  }
};

/// The language model: transformers' `LlamaForCausalLM` and `Qwen2ForCausalLM`.
template <class E = float>
struct Model {
  Embedding<Tokens, Width, E> embed_tokens;
  std::vector<Layer<E>> layers;
  RmsNorm<Width, E> norm;
  std::optional<Linear<Width, Tokens, E>> lm_head;  ///< none if the output is tied to the embedding
  std::int64_t context = 0;                         ///< the most tokens that it was trained to read
  bool recomputes = false;                          ///< trains in less memory, with each layer under `rt::checkpoint`
  RAGTAG_MODULE_AS("model.embed_tokens, model.layers, model.norm, lm_head, context, recomputes", embed_tokens, layers,
                   norm, lm_head, context, recomputes);

  /// Each layer's keys and values so far. It starts empty.
  using State = std::vector<KeyValueCache<E>>;

  /// The number of its tokens.
  Size<Tokens> vocabulary() const { return Size<Tokens>{size<Tokens>(embed_tokens.weight)}; }

  /// The logits that follow each token.
  Tensor<E, Batch, Words, Tokens> operator()(const Text& tokens) const { return logits(features(tokens)); }

  /// Reads more tokens, and gives the logits that follow the last of each row: the step for `rt::generate`.
  Tensor<E, Batch, Tokens> step(const Text& tokens, State& state) const {
    return sum<Words>(logits(slice<Words>(features(tokens, &state), {.start = -1})));
  }

  /// The last layer's result, for whole texts or for the tokens that follow those in a state.
  Tensor<E, Batch, Words, Width> features(const Text& tokens, State* state = nullptr) const {
    if (state != nullptr) state->resize(layers.size());
    auto x = embed_tokens(tokens);
    for (std::size_t i = 0; i < layers.size(); ++i)
      x = recomputes && state == nullptr ? checkpoint(layers[i], x)
                                         : layers[i](std::move(x), state != nullptr ? &(*state)[i] : nullptr);
    return x;
  }

  /// From such results.
  Tensor<E, Batch, Words, Tokens> logits(const Tensor<E, Batch, Words, Width>& x) const {
    return lm_head ? (*lm_head)(norm(x)) : embed_tokens.logits(norm(x));
  }
};

/// The window of a layer that sees only the latest tokens, as Qwen2's later layers may.
inline std::optional<std::int64_t> window_of(const ModelConfig& config, std::int64_t layer) {
  const auto types = config.get<std::vector<std::string>>("layer_types", {});
  if (!types.empty() && std::ssize(types) <= layer) config.reject("has fewer 'layer_types' than layers");
  const bool is_late = config.get("use_sliding_window", false) && layer >= config.get("max_window_layers", 28);
  const std::string type = !types.empty() ? types.data()[layer] : is_late ? "sliding_attention" : "full_attention";
  if (type == "full_attention") return {};
  if (type != "sliding_attention") config.reject("has the unsupported layer type '" + type + "'");
  return config.size("sliding_window", 1 << 30);
}

/// Loads a model of the type "llama" or "qwen2" from its folder. A few of its features are far larger than the rest, so
/// `Weights::int8` stands for `Weights::int8_blocks` here.
template <class E = float>
Model<E> load(const ModelFolder& folder, ModelOptions options = {}) {
  if (options.weights == Weights::int8 && std::is_same_v<E, float>) options.weights = Weights::int8_blocks;
  const ModelConfig config = model_config(folder, {"llama", "qwen2"});
  const bool is_qwen = config.get<std::string>("model_type") == "qwen2";
  architecture_of(config, {is_qwen ? "Qwen2ForCausalLM" : "LlamaForCausalLM"});
  config.expect("hidden_act", "silu");
  config.expect("is_causal", true);
  const std::int64_t width = config.size("hidden_size");
  const std::int64_t heads = config.size("num_attention_heads", 1 << 10);
  const std::int64_t key_heads = config.has("num_key_value_heads") ? config.size("num_key_value_heads", heads) : heads;
  const std::int64_t head_size = config.has("head_dim") ? config.size("head_dim", 1 << 12) : width / heads;
  const RmsNormOptions norm{.epsilon = config.get("rms_norm_eps", 1e-6)};
  const LinearOptions into_heads{.bias = is_qwen || config.get("attention_bias", false)};
  const LinearOptions from_heads{.bias = !is_qwen && into_heads.bias};
  const LinearOptions mlp{.bias = config.get("mlp_bias", false)};

  Model<E> model;
  model.norm = norm;
  model.context = config.size("max_position_embeddings", 1 << 30);
  LoadOptions names;
  if (config.get("tie_word_embeddings", false)) names.ignore.emplace_back("lm_head");
  else model.lm_head.emplace(LinearOptions{.bias = false});
  for (std::int64_t i = 0; i < config.size("num_hidden_layers", max_layers); ++i) {
    const AttendOptions attention{.heads = heads,
                                  .causal = true,
                                  .dropout = config.get("attention_dropout", 0.0),
                                  .key_heads = key_heads,
                                  .window = is_qwen ? window_of(config, i) : std::nullopt};
    model.layers.push_back({.input_layernorm = norm,
                            .self_attn = {.options = attention,
                                          .frequencies = rotary_frequencies(config, head_size),
                                          .q_proj = into_heads,
                                          .k_proj = into_heads,
                                          .v_proj = into_heads,
                                          .o_proj = from_heads},
                            .post_attention_layernorm = norm,
                            .mlp = {.gate_proj = mlp, .up_proj = mlp, .down_proj = mlp}});
    names.ignore.push_back("model.layers." + std::to_string(i) + ".self_attn.rotary_emb");  // older files store it
  }
  return make_from_folder(std::move(model), folder, options, names, Size<Tokens>{config.size("vocab_size")},
                          Size<Width>{width}, Size<Queries>{heads * head_size}, Size<Keys>{key_heads * head_size},
                          Size<Inner>{config.size("intermediate_size")});
}

}  // namespace RAGTAG_NAMESPACE::models::llama

#include "ragtag/core/restore_macros.hpp"
