// BERT (Devlin and others, 2019). Its files have Hugging Face's names. Link the target `ragtag::models`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/models/loading.hpp"

namespace RAGTAG_NAMESPACE::models::bert {

/// Which text of a pair a token is in.
struct Segments : Dim<> {};

/// The sum of a vector each for the token, its position and its segment.
template <class E>
struct Embeddings {
  Embedding<Tokens, Width, E> words;
  Embedding<TextPositions, Width, E> positions;
  Embedding<Segments, Width, E> segments;
  LayerNorm<Width, E> norm;
  Dropout dropout;
  RAGTAG_MODULE_AS("word_embeddings, position_embeddings, token_type_embeddings, LayerNorm, dropout", words, positions,
                   segments, norm, dropout);

  /// The two have the same lengths.
  auto operator()(const Text& tokens, const Tensor<Index<Segments>, Batch, Words>& segment_ids) const {
    return dropout(norm(words(tokens) + segments(segment_ids) + at_positions(positions, lengths<Words>(tokens))));
  }
};

/// A transformer layer that normalises after each branch.
template <class E>
struct Layer {
  AttendOptions options;
  LoraLinear<Width, Width, E> query, key, value, attention_output;
  LayerNorm<Width, E> attention_norm;
  LoraLinear<Width, Inner, E> up;
  LoraLinear<Inner, Width, E> down;
  LayerNorm<Width, E> output_norm;
  Dropout dropout;
  RAGTAG_MODULE_AS(
      "options, attention.self.query, attention.self.key, attention.self.value, attention.output.dense, "
      "attention.output.LayerNorm, intermediate.dense, output.dense, output.LayerNorm, dropout",
      options, query, key, value, attention_output, attention_norm, up, down, output_norm, dropout);

  /// Each token attends to all of its text.
  auto operator()(Tensor<E, Batch, Words, Width> x) const {
    x = attention_norm(x + dropout(attention_output(attend<Width>(query(x), key(x), value(x), over<Words>, options))));
    return output_norm(x + dropout(ragtag::apply(x, up, gelu, down)));
  }
};

/// The encoder: transformers' `BertModel` without its pooler.
template <class E = float>
struct Model {
  Embeddings<E> embeddings;
  std::vector<Layer<E>> layers;
  RAGTAG_MODULE_AS("embeddings, encoder.layer", embeddings, layers);

  /// The number of its tokens.
  Size<Tokens> vocabulary() const { return Size<Tokens>{size<Tokens>(embeddings.words.weight)}; }

  /// The most tokens that a text may have.
  std::int64_t context() const { return size<TextPositions>(embeddings.positions.weight); }

  /// The last layer's result for each token of single texts.
  Tensor<E, Batch, Words, Width> operator()(const Text& tokens) const {
    const Size<Segments> count{size<Segments>(embeddings.segments.weight)};
    const std::vector<int> first(tokens.values().size(), 0);
    return (*this)(tokens, Tensor<Index<Segments>, Batch, Words>{first, lengths<Words>(tokens), count});
  }

  /// The same for pairs of texts, with each token's segment.
  Tensor<E, Batch, Words, Width> operator()(const Text& tokens,
                                            const Tensor<Index<Segments>, Batch, Words>& segment_ids) const {
    auto x = embeddings(tokens, segment_ids);
    for (const Layer<E>& layer : layers) x = layer(std::move(x));
    return x;
  }
};

/// A layer norm's parameters have other names in files that come from TensorFlow.
inline std::string with_todays_name(const std::string& name) {
  if (name.ends_with(".gamma")) return name.substr(0, name.rfind('.')) + ".weight";
  return name.ends_with(".beta") ? name.substr(0, name.rfind('.')) + ".bias" : name;
}

/// Loads the encoder of a model of the type "bert" from its folder. The heads of pretraining are left out.
template <class E = float>
Model<E> load(const ModelFolder& folder, const ModelOptions& options = {}) {
  const ModelConfig config = model_config(folder, {"bert"});
  architecture_of(config, {"BertModel", "BertForMaskedLM", "BertForPreTraining"});
  config.expect("hidden_act", "gelu");
  config.expect("position_embedding_type", "absolute");
  for (const char* key : {"is_decoder", "add_cross_attention"}) config.expect(key, false);
  const LayerNormOptions norm{.epsilon = config.get("layer_norm_eps", 1e-12)};
  const Dropout dropout{config.get("hidden_dropout_prob", 0.1)};

  Model<E> model;
  model.embeddings.norm = norm;
  model.embeddings.dropout = dropout;
  model.layers.resize(static_cast<std::size_t>(config.size("num_hidden_layers", max_layers)));
  for (Layer<E>& layer : model.layers) {
    layer.options = AttendOptions{.heads = config.size("num_attention_heads"),
                                  .dropout = config.get("attention_probs_dropout_prob", 0.1)};
    layer.attention_norm = norm;
    layer.output_norm = norm;
    layer.dropout = dropout;
  }
  const LoadOptions names{.rename = {{"bert", ""}},
                          .ignore = {"pooler", "cls", "embeddings.position_ids", "embeddings.token_type_ids"},
                          .rename_with = with_todays_name};
  return make_from_folder(std::move(model), folder, options, names, Size<Tokens>{config.size("vocab_size")},
                          Size<TextPositions>{config.size("max_position_embeddings")},
                          Size<Segments>{config.size("type_vocab_size")}, Size<Width>{config.size("hidden_size")},
                          Size<Inner>{config.size("intermediate_size")});
}

}  // namespace RAGTAG_NAMESPACE::models::bert

#include "ragtag/core/restore_macros.hpp"
