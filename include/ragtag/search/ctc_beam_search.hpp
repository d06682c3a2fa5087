// CTC prefix beam search (Graves and Jaitly, 2014): a label sequence's score is the sum over its alignments. A prefix y
// has two probabilities, by whether its alignments end in a blank or in its last label. With each frame:
//
//   by_blank'(y)      = (by_blank(y) + by_label(y)) p(blank)
//   by_label'(y)     += by_label(y) p(last label of y)
//   by_label'(y + k) += p(k) (by_blank(y) + [k is not the last label of y] by_label(y))
#pragma once

#include "ragtag/ops/normalization/softmax.hpp"
#include "ragtag/search/ctc_greedy.hpp"
#include "ragtag/search/hypotheses.hpp"

namespace RAGTAG_NAMESPACE {

/// The options of `rt::ctc_beam_search`.
struct CtcBeamOptions {
  std::int64_t beam = 4;                ///< prefixes that are kept for each sequence
  std::int64_t n_best = 1;              ///< of those, how many are returned
  std::optional<std::int64_t> blank{};  ///< needed unless the logits' dim is a `WithBlank`
};

namespace detail {

/// Of one sequence.
class PrefixSearch {
 public:
  LabelTree tree;

  template <class T>
  void advance(const T* log_p, Int classes, Label blank, Int beam) {
    List<Prefix> next;
    for (const Prefix& prefix : prefixes_) {
      const double by_repeating = prefix.node == 0 ? log_zero : prefix.by_label + log_p[tree.label(prefix.node)];
      next.push_back(Prefix{.score = 0,
                            .node = prefix.node,
                            .added = -1,
                            .by_blank = prefix.score + log_p[blank],
                            .by_label = by_repeating});
    }
    // A row's repeated label and the blank may be among its best, and new prefixes need `beam` others at most.
    const List<Label> likely = best_classes("ctc_beam_search", log_p, classes, smaller(beam, classes) + 2);
    List<Int> child_with(classes, -1);
    for (const Prefix& prefix : prefixes_) {
      const auto grown = [&](Label label) {
        return (label == tree.label(prefix.node) ? prefix.by_blank : prefix.score) + log_p[label];
      };
      for (Int i = 0; i < prefixes_.size(); ++i) {
        if (tree.parent(prefixes_[i].node) != prefix.node) continue;
        const Label label = tree.label(prefixes_[i].node);
        child_with[label] = prefix.node;
        next[i].by_label = math::log_add(next[i].by_label, grown(label));
      }
      for (const Label label : likely) {
        if (label != blank && child_with[label] != prefix.node)
          next.push_back(
              Prefix{.score = 0, .node = prefix.node, .added = label, .by_blank = log_zero, .by_label = grown(label)});
      }
    }
    for (Prefix& prefix : next)
      prefix.score = prefix.by_blank == log_zero ? prefix.by_label : math::log_add(prefix.by_blank, prefix.by_label);
    next.erase_if([](const Prefix& prefix) { return prefix.score == log_zero; });
    keep_best(next, beam);
    for (Prefix& prefix : next) {
      if (prefix.added >= 0) prefix.node = tree.child(prefix.node, prefix.added);
    }
    prefixes_ = std::move(next);
  }

  List<ScoredNode> best(Int count) const {
    List<ScoredNode> found;
    for (Int i = 0; i < smaller(count, prefixes_.size()); ++i) found.push_back({prefixes_[i].score, prefixes_[i].node});
    return found;
  }

 private:
  static constexpr double log_zero = -math::infinity;
  struct Prefix {
    double score;
    Int node;
    Label added;                // a label after `node`, which gets a node of its own only if it stays in the beam
    double by_blank, by_label;  // the score, by what the alignment ends in
  };
  List<Prefix> prefixes_{Prefix{.score = 0, .node = 0, .added = -1, .by_blank = 0, .by_label = log_zero}};
};

template <class E>
HypothesesBuilder search_prefixes(const Array<E>& logits, Label blank, const CtcBeamOptions& options) {
  check_beam("ctc_beam_search", options.beam, options.n_best);
  const auto log_p = download<E>(log_softmax_last(logits.detached()).storage, logits.size());
  for (const auto value : log_p) {
    if (std::isnan(value)) fail("ctc_beam_search: a logit is not a number");
  }
  const Shape& shape = logits.shape;
  List<PrefixSearch> searches(shape[0].size);
  parallel_tasks(searches.size(), [&](Int i) {
    for (Int first = shape.start(i); first < shape.start(i + 1); first += shape[2].size)
      searches[i].advance(log_p.data() + first, shape[2].size, blank, options.beam);
  });
  HypothesesBuilder found;
  for (const PrefixSearch& search : searches) found.add_source(search.tree, search.best(options.n_best));
  return found;
}

template <class Words, class Logits, class Rules = CtcGreedyRules<Words, Logits, true>>
using CtcBeamRule =
    DimRule<Hypotheses<typename BlankTraits<typename Rules::Classes>::Labels, Words>, typename Rules::Type>;

}  // namespace detail

/// CTC prefix beam search on logits over Batch, time and the classes. The hypotheses' labels are over Batch and the
/// ragged dim `Words`, and each score is the sum over the alignments that the beam kept.
template <class Words, AnyTensor Logits>
typename detail::CtcBeamRule<Words, Logits>::Result ctc_beam_search(const Logits& logits,
                                                                    const CtcBeamOptions& options = {}) {
  using Rules = detail::CtcGreedyRules<Words, Logits, true>;
  using Traits = detail::BlankTraits<typename Rules::Classes>;
  const auto ordered = detail::array_of(typename Rules::Layout::Ordered(logits));
  const detail::Int classes = ordered.shape[2].size;
  const auto blank = detail::blank_of<typename Rules::Classes>("ctc_beam_search", classes, options.blank);
  return detail::search_prefixes(ordered, blank, options)
      .template typed<typename Traits::Labels, Words>(classes - (Traits::has_blank ? 1 : 0));
}
template <class Words, AnyTensor Logits>
typename detail::CtcBeamRule<Words, Logits>::Error ctc_beam_search(const Logits&, const CtcBeamOptions& = {});

}  // namespace RAGTAG_NAMESPACE
