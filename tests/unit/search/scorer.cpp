#include <map>
#include <ragtag/search/scorer_sum.hpp>

#include "toy_decoder.hpp"

using namespace toy_decoder;

namespace {

/// Its state is the last label plus one. Label 1 may neither follow itself nor be last.
struct Bigrams : rt::Scorer {
  static double of(State state, int label) {
    return state == 2 && label == 1 ? -inf : 0.7 * static_cast<double>(state) - 0.9 * label;
  }
  static double at_end(State state) { return state == 2 ? -inf : -0.3 * static_cast<double>(state); }
  static double total(const std::vector<int>& labels) {
    double sum = 0;
    State state = 0;
    for (const int label : labels) sum += of(std::exchange(state, label + 1), label);
    return sum + at_end(state);
  }

  struct Stateless : Session {
    double score(State state, int label) override { return of(state, label); }
    State advance(State, int label) override { return label + 1; }
    double finish(State state) override { return at_end(state); }
  };
  std::unique_ptr<Session> open() const override { return std::make_unique<Stateless>(); }
};

/// The hypotheses of the first source, with `extra(labels)` added to their scores.
template <class Found>
Ranking with_added(const Found& found, const auto& extra) {
  Ranking ranking;
  for (std::size_t row = 0; const std::vector<int>& labels : lists_of(found.labels)) {
    const double score = found.scores.values()[row++] + extra(labels);
    if (score > -inf) ranking.emplace_back(score, labels);
  }
  return ranking;
}

}  // namespace

TEST_CASE("CTC search adds a scorer, a neural model, or their sum, to every hypothesis") {
  rt::Rng rng{seed};
  const auto logits = rt::randn<double, Batch, Time, rt::WithBlank<C>>(rng, rt::Lengths<Time>{5});
  const auto search = [&](const rt::Scorer* scorer) {
    return rt::ctc_beam_search<Words>(logits, {.beam = 99, .n_best = 99, .scorer = scorer});
  };
  const Bigrams bigrams;
  check_ranking(search(&bigrams), 0, with_added(search(nullptr), Bigrams::total));

  const auto model = rt::make(Model{}, seed);
  const rt::StepScorer neural(labels_of({2}), Model::State{}, std::cref(model),
                              {.weight = 0.4, .label_bonus = 0.2, .end = 2});
  const auto by_model = [&](std::vector<int> labels) {
    labels.push_back(2);
    return 0.4 * model.score({2}, labels) + 0.2 * static_cast<double>(labels.size() - 1);
  };
  check_ranking(search(&neural), 0, with_added(search(nullptr), by_model));
  const rt::ScorerSum both({&bigrams, &neural});
  check_ranking(search(&both), 0, with_added(search(nullptr), [&](const auto& labels) {
                  return Bigrams::total(labels) + by_model(labels);
                }));
}

TEST_CASE("CTC search cuts a hypothesis back to where it may end, and its margins prune") {
  const Bigrams bigrams;
  const Tensor<double, Batch, Time, rt::WithBlank<C>> logits{{30, 0, 0, 0, 30, 0}, rt::Lengths<Time>{2}};
  const auto cut = rt::ctc_beam_search<Words>(logits, {.beam = 1, .scorer = &bigrams});
  CHECK(lists_of(cut.labels) == Transcripts{{0}});
  CHECK(cut.truncated == std::vector{true});

  const auto unsure = rt::log(Tensor<double, Batch, Time, rt::WithBlank<C>>{{0.3, 0.1, 0.6}, rt::Lengths<Time>{1}});
  const auto found = [&](const rt::CtcBeamOptions& options) {
    return lists_of(rt::ctc_beam_search<Words>(unsure, options).labels);
  };
  CHECK(found({.n_best = 4}) == Transcripts{{}, {0}, {1}});
  CHECK(found({.n_best = 4, .label_margin = std::log(3)}) == Transcripts{{}, {0}});
  CHECK(found({.n_best = 4, .beam_margin = std::log(1.5)}) == Transcripts{{}});
  CHECK_FAILS(rt::Error, "label_margin must not be negative", found({.label_margin = -1}));
}

TEST_CASE("the transducer's search and the label-synchronous one take the same scorer") {
  const Bigrams bigrams;
  const auto model = rt::make(Model{}, seed);
  rt::Rng rng{seed};
  const auto encoded = rt::randn<double, Batch, Time, A>(rng, rt::Lengths<Time>{2});
  const auto transduce = [&](const rt::Scorer* scorer) {
    const auto join = [](const auto& frames, const auto& predictions) { return frames + predictions; };
    rt::TransducerSearch search(labels_of({2}), Model::State{}, std::cref(model), join,
                                {.beam = 999, .n_best = 999, .max_symbols = 2, .blank = 2, .scorer = scorer});
    search.advance(encoded);
    return search.best<Words>();
  };
  check_ranking(transduce(&bigrams), 0, with_added(transduce(nullptr), Bigrams::total));

  const auto found = rt::beam_search<Words>(labels_of({2}), Model::State{}, model,
                                            {.end = 2, .max_length = 4, .beam = 99, .n_best = 99, .scorer = &bigrams});
  int ended = 0;
  for (std::size_t row = 0; row < found.sources.size(); ++row) {
    if (found.truncated[row]) continue;
    std::vector<int> labels = lists_of(found.labels)[row];
    const double by_scorer = Bigrams::total(labels);
    labels.push_back(2);
    check_close({found.scores.values()[row]}, {model.score({2}, labels) + by_scorer}, tolerance<double>);
    ++ended;
  }
  CHECK(ended == 7);  // of up to three labels: none, 0, 00, 10, 000, 010 and 100
}
