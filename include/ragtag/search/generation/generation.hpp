// The bookkeeping of `rt::generate`, which runs on the host.
//
// Layout: the open continuations of all prompts are the rows of one batch, prompt after prompt. Each prompt starts as
// one row, so it is read once however many samples or hypotheses follow. After a step, `parents` says from which old
// row each new one takes its state.
//
// The beam search is that of the transformers package, so that a model's published settings give the same text. Unlike
// in search/beam.hpp, a hypothesis that ends frees its place for another.
#pragma once

#include <chrono>

#include "ragtag/ops/normalization/softmax.hpp"
#include "ragtag/search/generation/penalties.hpp"
#include "ragtag/search/generation/sampling.hpp"

namespace RAGTAG_NAMESPACE::detail {

class Generation {
 public:
  /// For the next step: each row's last token, and the row of the step before that it comes from.
  List<Label> labels;
  List<Int> parents;

  /// `prompts` is [batch, position]. The options must outlive this.
  Generation(const Array<Label>& prompts, const GenerateOptions& options)
      : options_(options), classes_(prompts.classes), ended_(prompts.shape[0].size) {
    check_generate_options(options, classes_);
    for (Int source = 0; source < ended_.size(); ++source) {
      Continuation text{.source = source};
      text.tokens.assign(prompts.read() + prompts.shape.start(source),
                         prompts.read() + prompts.shape.start(source + 1));
      text.prompt_length = std::ssize(text.tokens);
      text.limit = limit_for(text);
      rows_.push_back({.text = std::move(text)});
      if (options.beam == 1) ended_[source].resize(options.results);
    }
  }

  Int rows() const { return rows_.size(); }

  /// `scores` are the logits, [row, class].
  template <class E>
  void advance(Array<E> scores) {
    check_same("generate", scores.shape, Shape({{{}, rows()}, {{}, classes_}}));
    const bool has_beam = options_.beam > 1;
    if (has_beam) scores = log_softmax_last(scores);
    Penalties penalties;
    for (const Row& row : rows_) penalties.add_row(row.text, options_);
    penalties.apply(scores);
    if (!has_beam || options_.renormalize) scores = log_softmax_last(scores);
    const List<float> best = scores_to_choose_from(scores);

    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
    is_out_of_time_ = elapsed.count() > options_.max_seconds.value_or(HUGE_VAL);
    labels.clear();
    parents.clear();
    next_.clear();
    for (Int row = 0; row < rows();) row = has_beam ? grow_beam(best.data(), row) : grow_row(best.data(), row);
    rows_ = std::move(next_);
  }

  HypothesesBuilder findings() {
    HypothesesBuilder found;
    LabelTree tree;
    Int number = 0;
    for (List<Continuation>& ended : ended_) {
      List<ScoredNode> results;
      for (Int i = 0; i < smaller(ended.size(), options_.results); ++i, ++number) {
        Int node = 0;
        for (const int token : std::span(ended[i].tokens).last(static_cast<std::size_t>(ended[i].new_tokens()))) {
          node = tree.add(node, token);
          if (options_.beam > 1 && options_.on_token && !options_.on_token(number, token)) break;
        }
        results.push_back({.score = ended[i].score, .node = node, .truncated = ended[i].truncated});
      }
      number += results.empty() ? 1 : 0;
      found.add_source(tree, results);
    }
    return found;
  }

 private:
  struct Row {
    Continuation text;
    Int result = 0;  // among the prompt's samples
  };
  struct Candidate {
    double score;
    Int row;
    Label token;
  };

  Int limit_for(const Continuation& text) const {
    const Int length = text.prompt_length;
    if (length == 0) fail<ShapeError>("generate: prompt ", text.source, " is empty");
    const Int wanted = options_.max_tokens.value_or(options_.max_length ? *options_.max_length - length : 256);
    const Int limit = options_.context ? smaller(wanted, *options_.context - length) : wanted;
    if (limit < 1)
      fail<ShapeError>("generate: prompt ", text.source, " has ", length, " tokens, which leaves no room in ",
                       limit < wanted || options_.max_tokens ? "a context" : "a max_length", " of ", length + limit);
    return limit;
  }

  std::span<const float> scores_of(const float* all, Int row) const {
    return {all + row * classes_, static_cast<std::size_t>(classes_)};
  }

  /// Among so many of a row's best, a whole beam is no stop token.
  Int candidates_wanted() const { return options_.beam * (1 + std::ssize(options_.stop)); }

  template <class E>
  List<float> scores_to_choose_from(const Array<E>& scores) const {
    if (!options_.sample) return best_scores_on_host(scores, options_.beam > 1 ? candidates_wanted() : 1);
    const Int k = options_.top_k;
    if (HostElement<E> || k == 0 || k >= classes_) return best_scores_on_host(scores, classes_);
    List<float> best = best_scores_on_host(scores, k + 1);
    for (Int row = 0; row < rows(); ++row) {  // top-k also keeps all that tie with the last
      const float* const own = scores_of(best.data(), row).data();
      const List<Label> top = best_classes("generate", own, classes_, k + 1);
      if (top.size() > k && own[top[k]] == own[top[k - 1]]) return best_scores_on_host(scores, classes_);
    }
    return best;
  }

  bool is_stop(Label token) const { return std::count(options_.stop.begin(), options_.stop.end(), token) > 0; }

  /// Adds a token, unless that is a stop token. Returns whether the text goes on.
  bool extend(Continuation& text, Label token) const {
    if (is_stop(token)) return false;
    text.tokens.push_back(token);
    text.truncated = text.new_tokens() == text.limit || is_out_of_time_;
    return !text.truncated;
  }

  void keep_open(Row row, Int parent) {
    labels.push_back(row.text.tokens.back());
    parents.push_back(parent);
    next_.push_back(std::move(row));
  }

  /// Greedy, or by a draw. Returns the next row.
  Int grow_row(const float* all_scores, Int parent) {
    const std::span<const float> scores = scores_of(all_scores, parent);
    const Int copies = rows_[parent].text.new_tokens() == 0 ? options_.results : 1;
    for (Int copy = 0; copy < copies; ++copy) {
      Row row = copy + 1 < copies ? rows_[parent] : std::move(rows_[parent]);
      row.result += copy;
      Continuation& text = row.text;
      const Int number = text.source * options_.results + row.result;
      const std::optional<Label> token = choose(scores, number, text.new_tokens());
      text.score += token ? double{scores.data()[*token]} : -HUGE_VAL;
      bool goes_on = token && extend(text, *token);
      if ((goes_on || text.truncated) && options_.on_token && !options_.on_token(number, *token))
        goes_on = text.truncated = false;
      if (goes_on) keep_open(std::move(row), parent);
      else ended_[text.source][row.result] = std::move(text);
    }
    return parent + 1;
  }

  /// None, if all are impossible. A result's draws do not depend on what the others do.
  std::optional<Label> choose(std::span<const float> scores, Int result, Int position) const {
    if (!options_.sample) {
      const List<Label> best = best_classes("generate", scores.data(), classes_, 1);
      return best.empty() ? std::nullopt : std::optional(best[0]);
    }
    const TokenDistribution distribution(scores, options_);
    Rng rng(Seed(subkey(options_.seed.value, static_cast<std::uint64_t>(result))),
            static_cast<std::uint64_t>(position));
    return distribution.choices.empty() ? std::nullopt : std::optional(distribution.draw(rng));
  }

  /// For the rows of one prompt. Returns the first of the next.
  Int grow_beam(const float* scores, Int first) {
    const Continuation& leader = rows_[first].text;
    const Int wanted = candidates_wanted();
    List<Candidate> candidates;
    Int end = first;
    for (; end < rows() && rows_[end].text.source == leader.source; ++end) {
      const float* const own = scores_of(scores, end).data();
      for (const Label token : best_classes("generate", own, classes_, wanted))
        candidates.push_back({.score = rows_[end].text.score + own[token], .row = end, .token = token});
    }
    keep_best(candidates, wanted);

    const Int length = leader.new_tokens() + 1;
    List<Continuation>& ended = ended_[leader.source];
    List<std::pair<Continuation, Int>> open;
    for (Int rank = 0; rank < candidates.size() && open.size() < options_.beam; ++rank) {
      Continuation text = rows_[candidates[rank].row].text;
      const bool goes_on = extend(text, candidates[rank].token);
      text.score = goes_on ? candidates[rank].score : normalized(candidates[rank].score, length);
      if (goes_on) open.emplace_back(std::move(text), candidates[rank].row);
      else if (rank < options_.beam) ended.push_back(std::move(text));
    }
    keep_best(ended, options_.beam);
    if (open.empty() || is_done(open[0].first, ended)) return end;
    for (auto& [text, parent] : open) keep_open({.text = std::move(text)}, parent);
    return end;
  }

  double normalized(double score, Int length) const {
    return score / std::pow(static_cast<double>(length), options_.length_penalty);
  }

  bool is_done(const Continuation& best_open, const List<Continuation>& ended) const {
    if (ended.size() < options_.beam) return false;
    if (options_.beam_stop == BeamStop::at_once) return true;
    const bool may_rise = options_.beam_stop == BeamStop::impossible && options_.length_penalty > 0;
    return normalized(best_open.score, may_rise ? best_open.limit : best_open.new_tokens()) <= ended.back().score;
  }

  const GenerateOptions& options_;
  Int classes_;
  List<Row> rows_, next_;
  List<List<Continuation>> ended_;  // by prompt
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool is_out_of_time_ = false;
};

}  // namespace RAGTAG_NAMESPACE::detail
