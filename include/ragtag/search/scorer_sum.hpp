// Several scorers as one.
#pragma once

#include "ragtag/search/scorer.hpp"

namespace RAGTAG_NAMESPACE {

/// The sum of its parts' scores, such as a language model's and a list of hotwords'.
class ScorerSum : public Scorer {
 public:
  /// The parts must outlive it. Put first those that forbid labels, since the rest are then not asked.
  explicit ScorerSum(std::vector<const Scorer*> parts) : parts_(std::move(parts)) {}

  /// Opens a session of each part.
  std::unique_ptr<Session> open() const override {
    if (parts_.size() == 1) return parts_[0]->open();
    auto sum = std::make_unique<Sessions>();
    for (const Scorer* part : parts_) sum->parts.push_back(part->open());
    sum->states.resize(sum->parts.size());
    return sum;
  }

 private:
  /// A state is the position of the first of the parts' states, which follow each other.
  struct Sessions : Session {
    detail::List<std::unique_ptr<Session>> parts;
    detail::List<State> states;

    double score(State state, int label) override {
      double sum = 0;
      for (detail::Int i = 0; i < parts.size() && !std::isinf(sum); ++i)
        sum += parts[i]->score(states[state + i], label);
      return sum;
    }
    double bound(State state) override {
      double sum = 0;
      for (const auto& part : parts) sum += part->bound(states[state++]);
      return sum;
    }
    State advance(State state, int label) override {
      const State next = states.size();
      for (const auto& part : parts) states.push_back(part->advance(states[state++], label));
      return next;
    }
    double finish(State state) override {
      double sum = 0;
      for (const auto& part : parts) sum += part->finish(states[state++]);
      return sum;
    }
  };

  std::vector<const Scorer*> parts_;
};

}  // namespace RAGTAG_NAMESPACE
