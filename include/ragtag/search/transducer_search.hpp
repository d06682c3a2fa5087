// Transducer search, frame by frame, so it can follow a stream. Alignments of one label sequence are summed.
#pragma once

#include "ragtag/autodiff/scopes.hpp"
#include "ragtag/ops/lattices/ctc_classes.hpp"
#include "ragtag/ops/normalization/softmax.hpp"
#include "ragtag/search/scorer.hpp"

namespace RAGTAG_NAMESPACE {

/// The options of `rt::TransducerSearch`.
struct TransducerSearchOptions {
  std::int64_t beam = 4;                ///< 1 is greedy
  std::int64_t n_best = 1;              ///< hypotheses that are returned for each source
  std::int64_t max_symbols = 4;         ///< labels in one frame
  std::optional<std::int64_t> blank{};  ///< needed unless the classes are a `WithBlank`
  const Scorer* scorer = nullptr;       ///< adds its scores to those of the labels; it must outlive the search
};

namespace detail {

/// The hypotheses of all sources. Each names its row of the predictor's state.
class TransducerBeam {
 public:
  struct Hypothesis {
    double score;
    Int node, row;
    bool open = false;       // it has yet to take the current frame's blank
    Label added = -1;        // a label that the predictor has yet to see
    bool truncated = false;  // in some frame, it was kept from a label that was likelier than the blank
  };
  /// How the predictor's rows change: those that stay, then those that grow by a label.
  struct Growth {
    List<Int> kept, parents;
    List<Label> labels;
  };

  LabelTree tree;
  TreeScores scores;
  List<List<Hypothesis>> sources;

  TransducerBeam(Int count, const Scorer* scorer) : scores(scorer) {
    for (Int row = 0; row < count; ++row) sources.push_back({{.score = 0, .node = 0, .row = row}});
  }

  /// `log_p` has a row for each open hypothesis, to which the scorer's scores are added.
  template <class T>
  void expand(T* log_p, Int classes, Label blank, Int beam, bool may_emit) {
    for (List<Hypothesis>& own : sources) {
      List<Hypothesis> next;
      List<Hypothesis> grown;
      for (const Hypothesis& hypothesis : own) {
        if (!hypothesis.open) next.push_back(hypothesis);
      }
      for (const Hypothesis& hypothesis : own) {
        if (!hypothesis.open) continue;
        for (Label label = 0; scores && label < classes; ++label) {
          if (label != blank) log_p[label] += static_cast<T>(scores.score(hypothesis.node, label));
        }
        const List<Label> best = best_classes("transducer search", log_p, classes, smaller(beam, classes) + 1);
        for (const Label label : best) {
          if (label != blank && may_emit)
            grown.push_back(Hypothesis{.score = hypothesis.score + log_p[label],
                                       .node = hypothesis.node,
                                       .row = hypothesis.row,
                                       .open = true,
                                       .added = label,
                                       .truncated = hypothesis.truncated});
        }
        const bool is_held_back = !may_emit && !best.empty() && log_p[best[0]] > log_p[blank];
        close({.score = hypothesis.score + log_p[blank],
               .node = hypothesis.node,
               .row = hypothesis.row,
               .truncated = hypothesis.truncated || is_held_back},
              next);
        log_p += classes;
      }
      next.append(grown.begin(), grown.end());
      keep_best(next, beam);
      own = std::move(next);
    }
  }

  /// Numbers the rows anew, unless no hypothesis has grown.
  Growth renumber_rows() {
    Growth growth;
    List<Hypothesis*> kept;
    List<Hypothesis*> grown;
    for (List<Hypothesis>& own : sources) {
      for (Hypothesis& hypothesis : own) (hypothesis.open ? grown : kept).push_back(&hypothesis);
    }
    if (grown.empty()) return growth;
    Int row = 0;
    for (Hypothesis* hypothesis : kept) {
      growth.kept.push_back(hypothesis->row);
      hypothesis->row = row++;
    }
    for (Hypothesis* hypothesis : grown) {
      growth.parents.push_back(hypothesis->row);
      hypothesis->row = row++;
      growth.labels.push_back(hypothesis->added);
      hypothesis->node = tree.child(hypothesis->node, hypothesis->added);
    }
    scores.follow(tree);
    return growth;
  }

 private:
  /// Adds a hypothesis that has taken the frame's blank. Of two alignments, the likelier says if it is truncated.
  static void close(const Hypothesis& hypothesis, List<Hypothesis>& closed) {
    const auto same_labels = std::find_if(closed.begin(), closed.end(),
                                          [&](const Hypothesis& other) { return other.node == hypothesis.node; });
    if (same_labels == closed.end()) {
      if (hypothesis.score > -math::infinity) closed.push_back(hypothesis);
      return;
    }
    if (hypothesis.score > same_labels->score) same_labels->truncated = hypothesis.truncated;
    same_labels->score = math::log_add(same_labels->score, hypothesis.score);
  }
};

}  // namespace detail

/// Beam search for a transducer, frame by frame, so that it can follow a stream. `predict(labels, state)` is the
/// predictor's step, as `rt::scan` takes it, on labels of `Classes`. `join(frames, predictions)` gives logits over
/// Batch and `Classes`.
template <class Classes, class S, class Predict, class Joiner>
class TransducerSearch {
  using Vocab = typename detail::BlankTraits<Classes>::Labels;
  using Labels = Tensor<Index<Classes>, Batch>;
  using Predicted = std::pair<std::remove_cvref_t<std::invoke_result_t<const Predict&, Labels, S&>>, S>;
  static constexpr const char* name = "transducer search";

 public:
  /// `start` is what the predictor first sees of each source, usually the blank.
  TransducerSearch(const Labels& start, S state, Predict predict, Joiner join,
                   const TransducerSearchOptions& options = {})
      : options_(options),
        classes_(detail::array_of(start).classes),
        blank_(detail::blank_of<Classes>(name, classes_, options.blank)),
        predict_(std::move(predict)),
        join_(std::move(join)),
        beam_(detail::array_of(start).size(), options.scorer),
        predicted_(predicted(start, std::move(state))) {
    detail::check_beam(name, options.beam, options.n_best);
    check_positive(name, "max_symbols", options.max_symbols);
  }

  /// Takes the encoder's next frames of each source.
  template <class E, class Time, class Features>
  void advance(const Tensor<E, Batch, Time, Features>& encoded) {
    const Inference inference;
    const auto& frames = detail::array_of(encoded);
    detail::check_same(name, frames.shape[0], {{}, beam_.sources.size()});
    const detail::List<detail::Int> starts = frames.shape.row_starts(1, 2);
    const Tensor<E, Batch, Features> all(
        frames.viewed_as(detail::Shape({{frames.shape[0].name, starts.back()}, frames.shape[2]})));
    for (detail::Int t = 0, end = frames.shape[1].longest(); t < end; ++t) {
      for (detail::Int source = 0; source < beam_.sources.size(); ++source) {
        for (auto& hypothesis : beam_.sources[source]) hypothesis.open = t < frames.shape[1].extent(source);
      }
      detail::Int emitted = 0;
      while (expand(all, starts, t, emitted < options_.max_symbols)) ++emitted;
    }
  }

  /// The best so far, scored as if they ended here. More frames may change them.
  template <RaggedDim Words>
  Hypotheses<Vocab, Words> best() const {
    detail::HypothesesBuilder found;
    for (const auto& own : beam_.sources) {
      detail::List<detail::ScoredNode> open;
      for (const auto& hypothesis : own) open.push_back({hypothesis.score, hypothesis.node, hypothesis.truncated});
      found.add_source(beam_.tree, beam_.scores.ended(beam_.tree, open, options_.n_best));
    }
    return found.typed<Vocab, Words>(classes_ - (detail::BlankTraits<Classes>::has_blank ? 1 : 0));
  }

 private:
  Predicted predicted(const Labels& labels, S state) const {
    const Inference inference;
    auto prediction = predict_(labels, state);
    return {std::move(prediction), std::move(state)};
  }

  /// Returns whether a hypothesis is still open.
  template <class Frames>
  bool expand(const Frames& all, const detail::List<detail::Int>& starts, detail::Int t, bool may_emit) {
    detail::List<detail::Int> frames;
    detail::List<detail::Int> rows;
    for (detail::Int source = 0; source < beam_.sources.size(); ++source) {
      for (const auto& hypothesis : beam_.sources[source]) {
        if (!hypothesis.open) continue;
        frames.push_back(starts[source] + t);
        rows.push_back(hypothesis.row);
      }
    }
    const auto logits = join_(detail::taken(all, frames), detail::taken(predicted_.first, rows));
    using E = ElementOf<decltype(logits)>;
    static_assert(sizeof(Verdict<SameDims<Types<Batch, Classes>, DimsOf<decltype(logits)>>>) > 0);
    const auto log_p = detail::log_softmax_last(detail::array_of(Tensor<E, Batch, Classes>(logits)));
    detail::check_same(name, log_p.shape, detail::Shape({{{}, rows.size()}, {{}, classes_}}));
    const detail::Int needed = beam_.scores ? classes_ : detail::smaller(options_.beam, classes_) + 1;
    beam_.expand(detail::best_scores_on_host(log_p, needed, blank_).data(), classes_, blank_, options_.beam, may_emit);

    const auto [kept, parents, labels] = beam_.renumber_rows();
    if (labels.empty()) return false;
    const detail::Shape shape({{detail::type_name<Batch>, labels.size()}});
    Predicted grown = predicted(Labels(detail::from_labels(shape, labels, {{}, classes_})),
                                detail::taken(predicted_.second, parents));
    predicted_ =
        detail::joined_states(detail::taken(std::move(predicted_), kept), kept.size(), std::move(grown), labels.size());
    return true;
  }

  TransducerSearchOptions options_;
  detail::Int classes_;
  detail::Label blank_;
  Predict predict_;
  Joiner join_;
  detail::TransducerBeam beam_;
  Predicted predicted_;
};

}  // namespace RAGTAG_NAMESPACE
