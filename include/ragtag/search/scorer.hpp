// Knowledge that a search adds to its model's scores: a language model, a lexicon, hotwords.
#pragma once

#include <memory>

#include "ragtag/search/hypotheses.hpp"

namespace RAGTAG_NAMESPACE {

/// Gives each label of a hypothesis a log score, which the search adds to the model's (shallow fusion). Minus infinity
/// forbids the label. `rt::ctc_beam_search`, `rt::TransducerSearch` and `rt::beam_search` take one in their options.
/// A scorer is not changed by its use, so searches and threads may share it.
class Scorer {
 public:
  /// A session's number for what it remembers of a hypothesis. The empty hypothesis has 0.
  using State = std::int64_t;

  /// The memory of one search, on one thread. It is never asked about a blank.
  class Session {
   public:
    virtual ~Session() = default;
    /// What `label` adds to a hypothesis. This is called for many more labels than `advance` is.
    virtual double score(State state, int label) = 0;
    /// The state after `label`. Earlier states stay valid.
    virtual State advance(State state, int label) = 0;
    /// What ending here adds.
    virtual double finish(State state) = 0;
    /// No label adds more than this. A close bound lets a search pass over labels without asking for their scores.
    virtual double bound(State) { return std::numeric_limits<double>::infinity(); }
  };

  virtual ~Scorer() = default;
  /// A new session, which may refer to this scorer.
  virtual std::unique_ptr<Session> open() const = 0;
};

namespace detail {

/// A scorer's view of a search's tree of labels. Without a scorer, all scores are 0.
class TreeScores {
 public:
  explicit TreeScores(const Scorer* scorer) : session_(scorer != nullptr ? scorer->open() : nullptr) {}

  explicit operator bool() const { return session_ != nullptr; }

  /// Takes note of the nodes that the tree has gained.
  void follow(const LabelTree& tree) {
    while (session_ && nodes_.size() < tree.size())
      follow(tree, score(tree.parent(nodes_.size()), tree.label(nodes_.size())));
  }

  /// Takes note of the first of them, if there is one, whose label has this score.
  void follow(const LabelTree& tree, double label_score) {
    const Int node = nodes_.size();
    if (!session_ || node == tree.size()) return;
    const Node parent = nodes_[tree.parent(node)];
    nodes_.push_back({.state = session_->advance(parent.state, tree.label(node)), .total = parent.total + label_score});
  }

  double score(Int node, Label label) const {
    return session_ ? checked(session_->score(nodes_[node].state, label)) : 0;
  }
  double finish(Int node) const { return session_ ? checked(session_->finish(nodes_[node].state)) : 0; }
  /// A node may stay in the beam for many frames, but the session is asked once.
  double bound(Int node) {
    if (!session_) return 0;
    std::optional<double>& known = nodes_[node].bound;
    if (!known) known = session_->bound(nodes_[node].state);
    return *known;
  }
  /// Of all labels up to the node.
  double total(Int node) const { return session_ ? nodes_[node].total : 0; }

  /// Ends hypotheses that come best first, and keeps the `count` best. If none may end, as when all are within a word
  /// of a lexicon, the best is cut back to where it may, and marked as truncated.
  List<ScoredNode> ended(const LabelTree& tree, const List<ScoredNode>& open, Int count) const {
    List<ScoredNode> found = open;
    for (ScoredNode& one : found) one.score += finish(one.node);
    found.erase_if([](const ScoredNode& one) { return one.score == -math::infinity; });
    for (Int node = open.empty() ? -1 : open[0].node; found.empty() && node >= 0; node = tree.parent(node)) {
      const double score = open[0].score - total(open[0].node) + total(node) + finish(node);
      if (score > -math::infinity) found.push_back({.score = score, .node = node, .truncated = true});
    }
    keep_best(found, count);
    return found;
  }

 private:
  struct Node {
    Scorer::State state;
    double total;
    std::optional<double> bound{};
  };

  static double checked(double score) {
    if (!(score < math::infinity)) fail("a scorer gave the score ", score);
    return score;
  }

  std::shared_ptr<Scorer::Session> session_;
  List<Node> nodes_{{.state = 0, .total = 0}};
};

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
