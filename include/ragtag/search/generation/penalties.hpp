// What a text so far does to the scores of its next token, in the order of the transformers package's logits
// processors. The host lists the edits, and a kernel makes them, so the scores stay where they are.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "ragtag/search/generation/options.hpp"
#include "ragtag/tensor/tensor.hpp"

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

struct ScoreEdit {
  enum class Kind : std::uint8_t { set, add, penalize, boost };
  static constexpr Label every_token = -1;

  Kind kind;
  Label token;
  float value;

  RAGTAG_FORMULA float operator()(float score) const {
    switch (kind) {
      case Kind::set: return value;
      case Kind::add: return score + value;
      case Kind::penalize: return score < 0 ? score * value : score / value;
      case Kind::boost: return score == -math::infinity ? score : score + (score < 0 ? -score : score) * value;
    }
    return score;
  }
};

/// Each token belongs to one of its row's threads, so its edits keep their order.
template <class E>
struct EditScores {
  In<E, ScoreEdit> edits;
  In<E, Int> first_edits;
  Int classes;
  Out<E> scores;

  template <class Threads>
  RAGTAG_FORMULA void operator()(const Threads& threads, Int row) const {
    const Out<E> own = scores + row * classes;
    for (Int i = first_edits[row]; i < first_edits[row + 1]; ++i) {
      const ScoreEdit edit = edits[i];
      if (edit.token == ScoreEdit::every_token) {
        for (Int token = threads.thread(); token < classes; token += threads.size()) own[token] = edit(own[token]);
      } else if (edit.token % threads.size() == threads.thread()) {
        own[edit.token] = edit(own[edit.token]);
      }
    }
  }
};

inline bool ends_with(std::span<const int> tokens, std::span<const int> last) {
  return tokens.size() >= last.size() && std::equal(last.rbegin(), last.rend(), tokens.rbegin());
}

/// For one step of all rows.
class Penalties {
 public:
  void add_row(const Continuation& text, const GenerateOptions& options) {
    for (const auto& [tokens, bias] : options.biases) {
      if (ends_with(text.tokens, std::span(tokens).first(tokens.size() - 1))) edit(Kind::add, {tokens.back()}, bias);
    }
    if (options.repetition_penalty != 1) penalize_repeats(text.tokens, options.repetition_penalty);
    if (options.no_repeat_ngram > 0)
      forbid_repeated_ngrams(text.tokens, static_cast<std::size_t>(options.no_repeat_ngram));
    if (text.new_tokens() < options.min_tokens || std::ssize(text.tokens) < options.min_length) forbid(options.stop);
    if (text.tokens.size() == 1) force(options.forced_second);
    if (text.new_tokens() + 1 == text.limit) force(options.forced_last);
    if (const auto& boost = options.stop_boost; boost && text.new_tokens() > boost->start)
      edit(Kind::boost, options.stop, std::pow(boost->factor, text.new_tokens() - boost->start) - 1);
    forbid(options.suppress);
    if (text.new_tokens() == (text.prompt_length == 1 && !options.forced_second.empty() ? 1 : 0))
      forbid(options.suppress_first);
    first_edits_.push_back(edits_.size());
  }

  /// `scores` is [row, class].
  template <class E>
  void apply(Array<E>& scores) const {
    if (edits_.empty()) return;
    const auto edits = upload<E>(edits_);
    const auto first_edits = upload<E>(first_edits_);
    const Grid<E> grid = rows_of<E>(scores.shape);
    for_each_row(grid, whole_row_step(EditScores<E>{.edits = edits.read(),
                                                    .first_edits = first_edits.read(),
                                                    .classes = grid.columns,
                                                    .scores = scores.edit()}));
  }

 private:
  using Kind = ScoreEdit::Kind;

  void edit(Kind kind, const std::vector<int>& tokens, double value) {
    for (const int token : tokens) edits_.push_back({.kind = kind, .token = token, .value = static_cast<float>(value)});
  }

  void forbid(const std::vector<int>& tokens) { edit(Kind::set, tokens, -math::infinity); }

  void force(const std::vector<int>& tokens) {
    if (tokens.empty()) return;
    forbid({ScoreEdit::every_token});
    edit(Kind::set, tokens, 0);
  }

  /// Keskar and others (2019). A token is penalised once, however often it has occurred.
  void penalize_repeats(std::vector<int> tokens, double penalty) {
    std::ranges::sort(tokens);
    tokens.erase(std::unique(tokens.begin(), tokens.end()), tokens.end());
    edit(Kind::penalize, tokens, penalty);
  }

  void forbid_repeated_ngrams(std::span<const int> tokens, std::size_t n) {
    for (std::size_t start = 0; start + n <= tokens.size(); ++start) {
      if (ends_with(tokens, tokens.subspan(start, n - 1))) forbid({tokens[start + n - 1]});
    }
  }

  List<ScoreEdit> edits_;
  List<Int> first_edits_{0};  // of each row
};

}  // namespace RAGTAG_NAMESPACE::detail
