// A folder's generation_config.json as the options of `rt::generate`.
#pragma once

#include "ragtag/data/model_config.hpp"
#include "ragtag/search/generation/options.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

inline constexpr std::int64_t most_in_generation_config = std::int64_t{1} << 30;

inline std::optional<std::int64_t> optional_count(const ModelConfig& config, const std::string& key) {
  return config.has(key) ? std::optional(config.count(key, 0, most_in_generation_config)) : std::nullopt;
}

inline void read_limits(const ModelConfig& config, GenerateOptions& options) {
  options.stop = config.one_or_more<int>("eos_token_id");
  options.max_tokens = optional_count(config, "max_new_tokens");
  options.max_length = optional_count(config, "max_length");
  if (config.has("max_time")) options.max_seconds = config.get<double>("max_time");
  options.min_tokens = optional_count(config, "min_new_tokens").value_or(0);
  if (!config.has("min_new_tokens")) options.min_length = optional_count(config, "min_length").value_or(0);
  if (config.has("num_return_sequences")) options.results = config.size("num_return_sequences", 1 << 16);
}

inline void read_search(const ModelConfig& config, GenerateOptions& options) {
  if (config.has("num_beams")) options.beam = config.size("num_beams", 1 << 16);
  options.length_penalty = config.get("length_penalty", 1.0);
  if (config.has("early_stopping") && config.json()["early_stopping"] == "never")
    options.beam_stop = BeamStop::impossible;
  else if (config.get("early_stopping", false)) options.beam_stop = BeamStop::at_once;
  options.renormalize = config.get("renormalize_logits", false);

  options.sample = config.get("do_sample", false);
  options.temperature = config.get("temperature", 1.0);
  options.top_k = optional_count(config, "top_k").value_or(50);
  options.top_p = config.get("top_p", 1.0);
  options.min_p = config.get("min_p", 0.0);
  options.typical_p = config.get("typical_p", 1.0);
  options.epsilon_cutoff = config.get("epsilon_cutoff", 0.0);
  options.eta_cutoff = config.get("eta_cutoff", 0.0);
}

inline void read_penalties(const ModelConfig& config, GenerateOptions& options) {
  using Ids = std::vector<int>;
  for (const auto& [tokens, bias] : config.get<std::vector<std::pair<Ids, double>>>("sequence_bias", {}))
    options.biases.push_back({tokens, bias});
  for (const Ids& word : config.get<std::vector<Ids>>("bad_words_ids", {})) {
    const bool is_stop = word.size() == 1 && std::count(options.stop.begin(), options.stop.end(), word[0]) > 0;
    if (!is_stop) options.biases.push_back({word, -HUGE_VAL});
  }
  options.repetition_penalty = config.get("repetition_penalty", 1.0);
  options.no_repeat_ngram = optional_count(config, "no_repeat_ngram_size").value_or(0);
  options.forced_second = config.one_or_more<int>("forced_bos_token_id");
  options.forced_last = config.one_or_more<int>("forced_eos_token_id");
  if (config.has("exponential_decay_length_penalty")) {
    const auto [start, factor] = config.get<std::pair<int, double>>("exponential_decay_length_penalty");
    options.stop_boost = {.start = start, .factor = factor};
  }
  options.suppress = config.one_or_more<int>("suppress_tokens");
  options.suppress_first = config.one_or_more<int>("begin_suppress_tokens");
}

/// The keys that the functions above read.
inline constexpr std::string_view followed_generation_keys =
    "eos_token_id max_new_tokens max_length max_time min_new_tokens min_length num_return_sequences num_beams "
    "length_penalty early_stopping renormalize_logits do_sample temperature top_k top_p min_p typical_p epsilon_cutoff "
    "eta_cutoff sequence_bias bad_words_ids repetition_penalty no_repeat_ngram_size forced_bos_token_id "
    "forced_eos_token_id exponential_decay_length_penalty suppress_tokens begin_suppress_tokens ";

/// These say how the transformers package pads, caches, speculates and reports, and do not change the text.
inline constexpr std::string_view inert_generation_keys =
    "transformers_version _from_model_config _commit_hash bos_token_id pad_token_id decoder_start_token_id use_cache "
    "cache_implementation cache_config max_cache_len compile_config disable_compile continuous_batching_config "
    "low_memory prefill_chunk_size output_attentions output_hidden_states output_scores output_logits "
    "return_dict_in_generate return_legacy_cache use_mtp num_assistant_tokens num_assistant_tokens_schedule "
    "assistant_confidence_threshold assistant_early_exit assistant_lookbehind target_lookbehind "
    "prompt_lookup_num_tokens max_matching_ngram_size ";

}  // namespace detail

namespace models {

/// The options that a generation_config.json sets, with the transformers package's defaults. An entry that would
/// change the text and is not implemented is refused by name, unless it is among `own_keys`, which the caller follows.
inline GenerateOptions generate_options(const ModelConfig& config, std::vector<std::string_view> own_keys = {}) {
  for (std::string_view keys : {detail::followed_generation_keys, detail::inert_generation_keys}) {
    for (; !keys.empty(); keys.remove_prefix(keys.find(' ') + 1)) own_keys.push_back(keys.substr(0, keys.find(' ')));
  }
  for (const char* key : {"guidance_scale", "num_beam_groups", "encoder_repetition_penalty"}) {
    if (config.get(key, 1.0) == 1) own_keys.emplace_back(key);
    else config.reject(detail::text("sets '", key, "', which is not implemented; remove it"));
  }
  config.refuse_others(own_keys);

  GenerateOptions options;
  detail::read_limits(config, options);
  detail::read_search(config, options);
  detail::read_penalties(config, options);
  return options;
}

}  // namespace models
}  // namespace RAGTAG_NAMESPACE
