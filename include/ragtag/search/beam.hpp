// Label-synchronous beam search, as in Sutskever, Vinyals and Le (2014): the bookkeeping, which runs on the host. Each
// step grows every open hypothesis by one label, and keeps the `beam` best of each source:
//
//   score(y + label) = score(y) + log p(label | y)
//
// A hypothesis that takes the end label, or reaches the limit, moves to the ended ones. Those are ranked by
// score / length^length_normalization. A source is done once its best open hypothesis cannot overtake the `n_best`th
// ended one.
//
// Layout: the open hypotheses of all sources are the rows of one batch, source after source, so the model sees no beam
// dim and no finished rows. After a step, `parents` says from which old row each new one takes its state. Labels are
// kept in a prefix tree, so that growing a hypothesis copies nothing.
#pragma once

#include <optional>

#include "ragtag/search/scorer.hpp"

namespace RAGTAG_NAMESPACE {

/// The options of `rt::beam_search` and `rt::greedy_search`.
struct BeamOptions {
  std::optional<std::int64_t> end{};     ///< the label that ends a hypothesis
  std::int64_t max_length = 256;         ///< a hypothesis with so many labels stops, and is marked as truncated
  std::int64_t beam = 4;                 ///< hypotheses that are kept for each source
  std::int64_t n_best = 1;               ///< of those, how many are returned
  double length_normalization = 0;       ///< scores are divided by this power of the length, the end label included
  std::vector<std::int64_t> suppress{};  ///< labels that are never chosen
  const Scorer* scorer = nullptr;        ///< adds its scores to the model's; it does not see the prompt
};

/// The options of `rt::sample`.
struct SampleOptions {
  std::optional<std::int64_t> end{};  ///< the label that ends a sample
  std::int64_t max_length = 256;      ///< a sample with so many labels stops, and is marked as truncated
  std::int64_t samples = 1;           ///< for each source
  double temperature = 1;             ///< divides the log probabilities before a draw
  std::int64_t top_k = std::numeric_limits<std::int64_t>::max();  ///< draws from the k best only
  double top_p = 1;                      ///< and of those, from the fewest that reach this share
  std::vector<std::int64_t> suppress{};  ///< labels that are never drawn
};

namespace detail {

class Beam {
 public:
  /// For the next step: each row's last label, and the row of the step before that it comes from.
  List<Label> labels;
  List<Int> parents;
  bool ended_keep_places = false;  // in the beam, as in RETURNN, which leaves fewer for the others

  /// `prompts` is [batch] or [batch, position].
  Beam(const char* op, const Array<Label>& prompts, BeamOptions options, Int copies)
      : op_(op),
        prompts_(prompts),
        options_(std::move(options)),
        scores_(options_.scorer),
        ended_(prompts.shape[0].size) {
    check_beam(op, options_.beam, options_.n_best);
    check_positive(op, "max_length", options_.max_length);
    check_not_negative(op, "length_normalization", options_.length_normalization);
    for (const Int label : options_.suppress) check_label("a suppressed label", label);
    if (options_.end) check_label("the end label", *options_.end);
    for (Int source = 0; source < ended_.size(); ++source) {
      if (prompt_length(source) == 0)
        fail<ShapeError>(op, ": the prompt of sequence ", source, " is empty, but a step needs a label");
      for (Int copy = 0; copy < copies; ++copy)
        add_row({.score = 0, .row = source, .label = prompt(source, 0)}, source, 0);
    }
    rows_ = std::move(next_);
  }

  /// `propose(scores)` gives the labels by which a row may grow, from its log probabilities.
  template <class T, class Propose>
  void advance(T* scores, const Propose& propose) {
    const Int classes = prompts_.classes;
    labels.clear();
    parents.clear();
    next_.clear();
    ++position_;
    for (Int row = 0; row < rows_.size();) {
      const Int source = rows_[row].source;
      const bool prompted = position_ < prompt_length(source);
      List<Candidate> candidates;
      for (; row < rows_.size() && rows_[row].source == source; ++row) {
        if (prompted) {
          add_row({.score = 0, .row = row, .label = prompt(source, position_)}, source, 0);
          continue;
        }
        T* const own = scores + row * classes;
        for (Label label = 0; scores_ && label < classes; ++label) {
          const Int node = rows_[row].node;
          own[label] += static_cast<T>(label == options_.end ? scores_.finish(node) : scores_.score(node, label));
        }
        for (const Int label : options_.suppress) own[label] = -std::numeric_limits<T>::infinity();
        for (const Label label : propose(own)) candidates.push_back({rows_[row].score + own[label], row, label});
      }
      prune(source, std::move(candidates));
    }
    rows_ = std::move(next_);
    scores_.follow(tree_);
  }

  /// How many of a row's best scores `advance` needs, to find so many. A scorer can lift any.
  Int scores_needed(Int proposed) const {
    return scores_ ? prompts_.classes : smaller(proposed, prompts_.classes) + std::ssize(options_.suppress);
  }

  Int width() const { return options_.beam; }

  HypothesesBuilder findings() {
    HypothesesBuilder found;
    for (List<ScoredNode>& ended : ended_) {
      keep_best(ended, options_.n_best);
      found.add_source(tree_, ended);
    }
    return found;
  }

 private:
  struct Row {
    double score;
    Int source, node;
  };
  struct Candidate {
    double score;
    Int row;
    Label label;
  };

  void check_label(const char* what, Int label) const {
    if (label < 0 || label >= prompts_.classes)
      fail<ShapeError>(op_, ": ", what, ", ", label, ", is outside the ", prompts_.classes, " classes");
  }
  Int prompt_length(Int source) const { return prompts_.shape.start(source + 1) - prompts_.shape.start(source); }
  Label prompt(Int source, Int position) const { return prompts_.read()[prompts_.shape.start(source) + position]; }
  double normalized(double score, Int length) const {
    return score / std::pow(static_cast<double>(length), options_.length_normalization);
  }

  void add_row(const Candidate& candidate, Int source, Int node) {
    next_.push_back({candidate.score, source, node});
    labels.push_back(candidate.label);
    parents.push_back(candidate.row);
  }

  void prune(Int source, List<Candidate> candidates) {
    keep_best(candidates, options_.beam);
    const Int length = position_ - prompt_length(source) + 1;
    List<ScoredNode>& ended = ended_[source];
    while (ended_keep_places && candidates.size() + ended.size() > options_.beam) {
      if (normalized(candidates.back().score, length) > ended.back().score) ended.pop_back();
      else candidates.pop_back();
    }
    List<Candidate> open;
    for (const Candidate& candidate : candidates) {
      const Int parent = rows_[candidate.row].node;
      if (candidate.label == options_.end) {
        ended.push_back({.score = normalized(candidate.score, length), .node = parent});
      } else if (length == options_.max_length) {
        ended.push_back({.score = normalized(candidate.score, length),
                         .node = tree_.add(parent, candidate.label),
                         .truncated = true});
      } else {
        open.push_back(candidate);
      }
    }
    keep_best(ended, options_.beam);
    if (open.empty()) return;

    // A score only falls, but dividing by a greater length can lift it, and so can a scorer's bonus. That is waited for
    // until a whole beam has ended.
    const Int best_case_length = ended.size() < options_.beam ? options_.max_length : length;
    const double best_case = normalized(open[0].score, best_case_length);
    const Int enough = scores_ ? options_.beam : options_.n_best;
    if (ended.size() >= enough && best_case <= ended[options_.n_best - 1].score) return;
    for (const Candidate& candidate : open)
      add_row(candidate, source, tree_.add(rows_[candidate.row].node, candidate.label));
  }

  const char* op_;
  Array<Label> prompts_;
  BeamOptions options_;
  TreeScores scores_;
  Int position_ = 0;
  LabelTree tree_;
  List<Row> rows_, next_;
  List<List<ScoredNode>> ended_;
};

/// One label, or none if all are impossible.
template <class T>
List<Label> sample_label(const T* scores, Int classes, const SampleOptions& options, Rng& rng) {
  const List<Label> best = best_classes("sample", scores, classes, options.top_k);
  if (best.empty()) return {};
  List<double> cumulative;
  double total = 0;
  for (const Label label : best) {
    total += std::exp((scores[label] - scores[best[0]]) / options.temperature);
    cumulative.push_back(total);
  }
  const auto first_to_reach = [&](double mass) {
    return std::lower_bound(cumulative.begin(), cumulative.end() - 1, mass);
  };
  const double nucleus = *first_to_reach(options.top_p * total);
  return {best[first_to_reach(rng.uniform() * nucleus) - cumulative.begin()]};
}

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
