// A vector for each text, from a BERT that sentence-transformers saved. Link the target `ragtag::models`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/models/bert.hpp"
#include "ragtag/models/parts/pooling.hpp"
#include "ragtag/tokenizer.hpp"

namespace RAGTAG_NAMESPACE::models {

/// A tokenizer, BERT and pooling: sentence-transformers' `SentenceTransformer`.
template <class E = float>
class SentenceEmbedder {
 public:
  Tokenizer tokenizer;   ///< the folder's
  Pooling pooling;       ///< the folder's, or else the mean
  bert::Model<E> model;  ///< what there is to train
  std::string prompt;    ///< goes before each text; at first the folder's default prompt

  /// The most tokens of a text that are read, with [CLS] and [SEP].
  std::int64_t max_length = 0;

  /// Texts go through the model in batches of about so many tokens, whose features then stay in the processor's cache.
  std::int64_t batch_tokens = std::is_floating_point_v<E> ? 512 : 1 << 14;

  /// Loads all from a folder.
  explicit SentenceEmbedder(const ModelFolder& folder, const ModelOptions& options = {})
      : tokenizer(folder), pooling(load_pooling(folder)), model(bert::load<E>(folder, options)) {
    const ModelConfig settings = folder.optional_config("config_sentence_transformers.json");
    if (settings.has("default_prompt_name"))
      prompt = settings.section("prompts").get<std::string>(settings.get<std::string>("default_prompt_name"));

    const ModelConfig transformer = folder.optional_config("sentence_bert_config.json");
    transformer.expect("transformer_task", "feature-extraction");
    transformer.refuse_others({"max_seq_length", "do_lower_case", "transformer_task", "modality_config",
                               "module_output_name", "unpad_inputs"});
    lowers_case_ = transformer.get("do_lower_case", false);

    const ModelConfig tokens = folder.optional_config("tokenizer_config.json");
    tokens.expect("truncation_side", "right");
    const double wanted = transformer.get("max_seq_length", tokens.get("model_max_length", HUGE_VAL));
    max_length = static_cast<std::int64_t>(std::clamp(wanted, 0.0, static_cast<double>(model.context())));
  }

  /// A row for each text, on the CPU. It records no gradient.
  Tensor<float, Batch, Features> embed(const std::vector<std::string>& texts) const {
    const Inference inference;
    std::vector<float> values;
    Size<Features> features{0};
    std::size_t next = 0;
    do {
      std::vector<std::vector<int>> batch;
      for (std::int64_t tokens = 0; next < texts.size() && (batch.empty() || tokens < batch_tokens); ++next)
        tokens += std::ssize(batch.emplace_back(ids_of(texts[next])));
      const auto vectors = to<float>((*this)(text_of(batch, model.vocabulary())));
      values.insert(values.end(), vectors.values().begin(), vectors.values().end());
      features = Size<Features>{size<Features>(vectors)};
    } while (next < texts.size());
    return Tensor<float, Batch, Features>{std::move(values), Size<Batch>{std::ssize(texts)}, features};
  }

  /// The texts as one batch, for training.
  Text tokenize(const std::vector<std::string>& texts) const {
    std::vector<std::vector<int>> batch;
    for (const std::string& text : texts) batch.push_back(ids_of(text));
    return text_of(batch, model.vocabulary());
  }

  /// The vectors of such a batch, with their gradient.
  Tensor<E, Batch, Features> operator()(const Text& tokens) const { return pooling(model(tokens)); }

 private:
  std::vector<int> ids_of(const std::string& text) const {
    return tokenizer.encode(prompt + text, {.max_length = max_length, .lower_case = lowers_case_});
  }

  bool lowers_case_ = false;
};

}  // namespace RAGTAG_NAMESPACE::models

#include "ragtag/core/restore_macros.hpp"
