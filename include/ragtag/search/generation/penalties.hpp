// What a text so far does to the scores of its next token, in the order of the transformers package's logits
// processors.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "ragtag/search/generation/options.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// A prompt, and the tokens that have been chosen after it.
struct Continuation {
  Int source = 0;  // the prompt's number
  std::vector<int> tokens{};
  Int prompt_length = 0;
  Int limit = 0;  // of new tokens
  double score = 0;
  bool truncated = false;

  Int new_tokens() const { return std::ssize(tokens) - prompt_length; }
};

inline void forbid(std::span<float> scores, const std::vector<int>& tokens) {
  for (const int token : tokens) scores.data()[token] = -HUGE_VALF;
}

inline void force(std::span<float> scores, const std::vector<int>& tokens) {
  if (tokens.empty()) return;
  std::fill(scores.begin(), scores.end(), -HUGE_VALF);
  for (const int token : tokens) scores.data()[token] = 0;
}

inline bool ends_with(std::span<const int> tokens, std::span<const int> last) {
  return tokens.size() >= last.size() && std::equal(last.rbegin(), last.rend(), tokens.rbegin());
}

/// Keskar and others (2019). A token is penalised once, however often it has occurred.
inline void penalize_repeats(std::span<float> scores, const std::vector<int>& tokens, float penalty) {
  std::vector<bool> is_done(scores.size());
  for (const int token : tokens) {
    const auto at = static_cast<std::size_t>(token);
    if (!is_done[at]) scores[at] = scores[at] < 0 ? scores[at] * penalty : scores[at] / penalty;
    is_done[at] = true;
  }
}

inline void forbid_repeated_ngrams(std::span<float> scores, std::span<const int> tokens, std::size_t n) {
  for (std::size_t start = 0; start + n <= tokens.size(); ++start) {
    if (ends_with(tokens, tokens.subspan(start, n - 1))) scores.data()[tokens[start + n - 1]] = -HUGE_VALF;
  }
}

inline void apply_penalties(std::span<float> scores, const Continuation& text, const GenerateOptions& options) {
  for (const auto& [tokens, bias] : options.biases) {
    if (ends_with(text.tokens, std::span(tokens).first(tokens.size() - 1)))
      scores.data()[tokens.back()] += static_cast<float>(bias);
  }
  if (options.repetition_penalty != 1)
    penalize_repeats(scores, text.tokens, static_cast<float>(options.repetition_penalty));
  if (options.no_repeat_ngram > 0)
    forbid_repeated_ngrams(scores, text.tokens, static_cast<std::size_t>(options.no_repeat_ngram));
  if (text.new_tokens() < options.min_tokens || std::ssize(text.tokens) < options.min_length)
    forbid(scores, options.stop);
  const bool forces_second = text.tokens.size() == 1 && !options.forced_second.empty();
  if (forces_second) force(scores, options.forced_second);
  if (text.new_tokens() + 1 == text.limit) force(scores, options.forced_last);
  if (const auto& boost = options.stop_boost; boost && text.new_tokens() > boost->start) {
    const auto rise = static_cast<float>(std::pow(boost->factor, text.new_tokens() - boost->start) - 1);
    for (const int token : options.stop) {
      if (float& score = scores.data()[token]; std::isfinite(score)) score += std::abs(score) * rise;
    }
  }
  forbid(scores, options.suppress);
  if (text.new_tokens() == (text.prompt_length == 1 && !options.forced_second.empty() ? 1 : 0))
    forbid(scores, options.suppress_first);
}

}  // namespace RAGTAG_NAMESPACE::detail
