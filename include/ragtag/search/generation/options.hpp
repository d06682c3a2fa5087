// How `rt::generate` chooses tokens. The options mean what their twins in the transformers package do.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ragtag/core/error.hpp"
#include "ragtag/core/random.hpp"

namespace RAGTAG_NAMESPACE {

/// When a beam search is done with a prompt, once a whole beam of hypotheses has ended.
enum class BeamStop : std::uint8_t {
  unlikely,    ///< when no open hypothesis is better than the worst of those, at its present length
  at_once,     ///< right then
  impossible,  ///< when no open hypothesis could become better at any length
};

/// A bias on the last of some tokens, wherever the others come just before it.
struct TokenBias {
  std::vector<int> tokens;  ///< one or more
  double bias;              ///< is added to the logit; minus infinity forbids the sequence
};

/// From so many new tokens on, the stop tokens' logits rise by their magnitude times factor^(tokens since) - 1.
struct StopBoost {
  std::int64_t start;  ///< the number of new tokens
  double factor;       ///< over 1
};

/// Options of `rt::generate`. By default it takes the best token at each step.
struct GenerateOptions {
  std::vector<int> stop{};                   ///< tokens that end a result, and are not part of it
  std::optional<std::int64_t> max_tokens{};  ///< of new tokens; by default what `max_length` leaves, or else 256
  std::optional<std::int64_t> max_length{};  ///< of the prompt and the new tokens, if `max_tokens` is not given
  std::optional<std::int64_t> context{};     ///< the same, but it always holds: the most that the model can read
  std::optional<double> max_seconds{};       ///< no step starts after this time
  std::int64_t min_tokens = 0;               ///< no stop token comes before so many new tokens
  std::int64_t min_length = 0;               ///< or before so many with the prompt
  std::int64_t results = 1;                  ///< for each prompt: so many samples, or the best of the beam

  std::int64_t beam = 1;                    ///< hypotheses that are kept for each prompt
  double length_penalty = 1;                ///< a beam's scores are divided by this power of their new tokens
  BeamStop beam_stop = BeamStop::unlikely;  ///< when a beam search is done
  bool renormalize = false;                 ///< a beam's scores are normalised again after the penalties below

  bool sample = false;     ///< draws each token, under the next options in their order
  Seed seed{};             ///< the same seed gives the same draws
  double temperature = 1;  ///< divides the logits
  std::int64_t top_k = 0;  ///< keeps so many of the best tokens; 0 keeps all
  double top_p = 1;        ///< keeps the fewest that reach this probability (Holtzman and others, 2020)
  double min_p = 0;        ///< keeps those with this share of the best one's probability
  double typical_p = 1;    ///< as `top_p`, for those whose surprise is nearest the entropy (Meister and others, 2023)
  double epsilon_cutoff = 0;  ///< keeps those with this probability (Hewitt, Manning and Liang, 2022)
  double eta_cutoff = 0;      ///< keeps those with min(eta, sqrt(eta) exp(-entropy)), from the same paper

  std::vector<TokenBias> biases{};   ///< on tokens and sequences of them
  double repetition_penalty = 1;     ///< divides the logit of a token that has occurred, or multiplies it if negative
  std::int64_t no_repeat_ngram = 0;  ///< no sequence of so many tokens occurs twice
  std::vector<int> forced_second{};  ///< one of these follows a prompt of a single token
  std::vector<int> forced_last{};    ///< one of these comes at the limit
  std::optional<StopBoost> stop_boost{};  ///< makes long results ever less likely
  std::vector<int> suppress{};            ///< tokens that are never chosen
  std::vector<int> suppress_first{};      ///< tokens that do not come first

  /// Is called with a result's number and each of its tokens, as soon as that is chosen; false ends the result. A beam
  /// search makes these calls once it has ended.
  std::function<bool(std::int64_t result, int token)> on_token{};
};

namespace detail {

inline void check_generate_options(const GenerateOptions& options, Int classes) {
  constexpr const char* op = "generate";
  check_positive(op, "max_tokens", options.max_tokens.value_or(1));
  check_positive(op, "max_seconds", options.max_seconds.value_or(1));
  check_positive(op, "results", options.results);
  check_positive(op, "the beam", options.beam);
  check_positive(op, "repetition_penalty", options.repetition_penalty);
  check_not_negative(op, "no_repeat_ngram", options.no_repeat_ngram);
  if (options.sample) {
    if (options.beam > 1) fail(op, ": sampling within a beam is not implemented");
    check_positive(op, "the temperature", options.temperature);
    check_not_negative(op, "top_k", options.top_k);
    check_probability(op, "top_p", options.top_p);
    check_probability(op, "min_p", options.min_p);
    check_probability(op, "typical_p", options.typical_p);
    check_probability(op, "epsilon_cutoff", options.epsilon_cutoff);
    check_probability(op, "eta_cutoff", options.eta_cutoff);
  } else if (options.results > options.beam) {
    fail(op, ": ", options.results, " results need sampling, or a beam as wide");
  }
  const auto check_tokens = [&](const char* option, const std::vector<int>& tokens) {
    for (const int token : tokens) {
      if (token < 0 || token >= classes)
        fail<ShapeError>(op, ": ", option, " has the token ", token, ", which is outside the ", classes, " classes");
    }
  };
  check_tokens("stop", options.stop);
  check_tokens("forced_second", options.forced_second);
  check_tokens("forced_last", options.forced_last);
  check_tokens("suppress", options.suppress);
  check_tokens("suppress_first", options.suppress_first);
  for (const TokenBias& bias : options.biases) {
    if (bias.tokens.empty()) fail(op, ": a bias has no tokens");
    check_tokens("a bias", bias.tokens);
  }
}

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
