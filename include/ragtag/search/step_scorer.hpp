// A neural language model as a scorer.
#pragma once

#include "ragtag/search/beam_search.hpp"

namespace RAGTAG_NAMESPACE {

/// The options of `rt::StepScorer`.
struct StepScorerOptions {
  double weight = 1;                  ///< multiplies the model's log probabilities
  double label_bonus = 0;             ///< is added for each label
  std::optional<std::int64_t> end{};  ///< the model's label for the end of a sequence, if it has one
};

/// Scores with a step function as `rt::beam_search` takes it: `logits = step(labels, state)`. The search's labels must
/// be the model's first ones. The step runs on one row, once for each hypothesis that the search tries to extend, and
/// may be called from several threads at once.
template <class Vocab, class S, class Step>
class StepScorer : public Scorer {
  using Labels = Tensor<Index<Vocab>, Batch>;

 public:
  /// `start` is the one label that the model sees first, and `state` is for one row.
  StepScorer(Labels start, S state, Step step, const StepScorerOptions& options = {})
      : start_(std::move(start)), state_(std::move(state)), step_(std::move(step)), options_(options) {
    check_not_negative("StepScorer", "the weight", options.weight);
    if (size<Batch>(start_) != 1)
      detail::fail<ShapeError>("StepScorer: the start must be one label, but has ", size<Batch>(start_));
    if (options.end) check_label(*options.end);
  }

  /// A session keeps the model's state and scores for each hypothesis that it was asked about.
  std::unique_ptr<Session> open() const override { return std::make_unique<Steps>(*this); }

 private:
  class Steps : public Session {
   public:
    explicit Steps(const StepScorer& scorer) : scorer_(scorer) {
      nodes_.push_back({.parent = -1, .label = scorer.start_.values()[0]});
    }

    double score(State state, int label) override { return weighted(state, label) + scorer_.options_.label_bonus; }
    State advance(State state, int label) override {
      nodes_.push_back({.parent = state, .label = label});
      return nodes_.size() - 1;
    }
    double finish(State state) override { return scorer_.options_.end ? weighted(state, *scorer_.options_.end) : 0; }
    double bound(State) override {
      return detail::gives_log_scores<Step> ? detail::math::infinity : scorer_.options_.label_bonus;
    }

   private:
    struct Node {
      State parent;
      int label;
      std::optional<S> after{};  // the model's state, once it has seen the label
      detail::List<double> log_p{};
    };

    double weighted(State state, std::int64_t label) {
      scorer_.check_label(label);
      return scorer_.options_.weight == 0 ? 0 : scorer_.options_.weight * stepped(state).log_p[label];
    }

    const Node& stepped(State state) {
      Node& node = nodes_[state];
      if (node.after) return node;
      const Inference inference;
      S after = node.parent < 0 ? scorer_.state_ : *stepped(node.parent).after;
      const Labels last(std::array{node.label}, Size<Batch>{1}, Size<Vocab>{scorer_.classes()});
      const auto log_p = detail::log_scores(scorer_.step_, last, after);
      const auto& array = detail::array_of(log_p);
      detail::check_same("StepScorer", detail::Axis{{}, array.size()}, detail::Axis{{}, scorer_.classes()});
      const auto values = detail::download<ElementOf<decltype(log_p)>>(array.storage, array.size());
      node.log_p.append(values.begin(), values.end());
      node.after = std::move(after);
      return node;
    }

    const StepScorer& scorer_;
    detail::List<Node> nodes_;
  };

  std::int64_t classes() const { return detail::array_of(start_).classes; }
  void check_label(std::int64_t label) const {
    if (label < 0 || label >= classes())
      detail::fail<ShapeError>("StepScorer: the label ", label, " is outside the model's ", classes(), " classes");
  }

  Labels start_;
  S state_;
  Step step_;
  StepScorerOptions options_;
};

template <class Vocab, class S, class Step>
StepScorer(Tensor<Index<Vocab>, Batch>, S, Step, const StepScorerOptions& = {}) -> StepScorer<Vocab, S, Step>;

}  // namespace RAGTAG_NAMESPACE
