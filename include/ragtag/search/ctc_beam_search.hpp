// CTC prefix beam search (Graves and Jaitly, 2014): a label sequence's score is the sum over its alignments. A prefix y
// has two probabilities, by whether its alignments end in a blank or in its last label. With each frame:
//
//   by_blank'(y)      = (by_blank(y) + by_label(y)) p(blank)
//   by_label'(y)     += by_label(y) p(last label of y)
//   by_label'(y + k) += p(k) (by_blank(y) + [k is not the last label of y] by_label(y))
//
// A scorer's sum for y is kept apart from these, and prefixes are ranked by the two together (Hannun and others, 2014).
#pragma once

#include "ragtag/ops/normalization/softmax.hpp"
#include "ragtag/search/ctc_greedy.hpp"
#include "ragtag/search/scorer.hpp"

namespace RAGTAG_NAMESPACE {

/// The options of `rt::ctc_beam_search`.
struct CtcBeamOptions {
  std::int64_t beam = 4;                ///< prefixes that are kept for each sequence
  std::int64_t n_best = 1;              ///< of those, how many are returned
  std::optional<std::int64_t> blank{};  ///< needed unless the logits' dim is a `WithBlank`
  const Scorer* scorer = nullptr;       ///< adds its scores to the model's
  double label_margin =
      std::numeric_limits<double>::infinity();  ///< labels so far below a frame's best log probability add no prefix
  double beam_margin = std::numeric_limits<double>::infinity();  ///< prefixes so far below the best score are dropped
};

namespace detail {

/// Of one sequence, with log probabilities of the type `T`.
template <class T>
class PrefixSearch {
 public:
  LabelTree tree;

  PrefixSearch(const CtcBeamOptions& options, Int classes, Label blank)
      : options_(options), blank_(blank), scores_(options.scorer), child_with_(classes, -1) {}

  void advance(const T* log_p) {
    carry_over(log_p);
    grow(log_p);
    prune();
    for (const Prefix& prefix : prefixes_) place_of_[prefix.node] = -1;
    prefixes_.swap(next_);
    for (Prefix& prefix : prefixes_) {
      if (prefix.added < 0) continue;
      prefix.node = tree.child(prefix.node, prefix.added);
      scores_.follow(tree, prefix.added_score);
    }
    place_of_.resize(tree.size(), -1);
    for (Int i = 0; i < prefixes_.size(); ++i) place_of_[prefixes_[i].node] = i;
  }

  List<ScoredNode> best() const {
    List<ScoredNode> open;
    for (const Prefix& prefix : prefixes_) open.push_back(ScoredNode{prefix.score, prefix.node});
    keep_best(open, open.size());
    return scores_.ended(tree, open, options_.n_best);
  }

 private:
  static constexpr double log_zero = -math::infinity;

  struct Prefix {
    double score = 0;  // with the scorer's
    double by_either = 0;
    double by_blank = 0;
    double by_label = log_zero;
    Int node = 0;
    Label added = -1;        // a label after `node`, which gets a node of its own only if it stays in the beam
    double added_score = 0;  // the scorer's, for that label
  };

  /// Most terms are too far apart for the smaller to change a double.
  static double log_add(double a, double b) {
    constexpr double negligible = 37;
    const double higher = std::max(a, b);
    const double lower = std::min(a, b);
    return higher - lower < negligible ? higher + std::log(1 + std::exp(lower - higher)) : higher;
  }

  double grown(const Prefix& prefix, Label label, const T* log_p) const {
    return (label == tree.label(prefix.node) ? prefix.by_blank : prefix.by_either) + log_p[label];
  }

  /// The prefixes of the beam, one frame on. One whose parent is in the beam also gets what grows from that.
  void carry_over(const T* log_p) {
    next_.clear();
    first_child_.clear();
    first_child_.resize(prefixes_.size(), -1);
    sibling_.resize(prefixes_.size());
    floor_ = log_zero;
    double lowest = math::infinity;
    for (Int i = 0; i < prefixes_.size(); ++i) {
      const Prefix& prefix = prefixes_[i];
      Prefix carried{.by_blank = prefix.by_either + log_p[blank_], .node = prefix.node};
      if (prefix.node > 0) {
        const Label last = tree.label(prefix.node);
        carried.by_label = prefix.by_label + log_p[last];
        if (const Int parent = place_of_[tree.parent(prefix.node)]; parent >= 0) {
          carried.by_label = log_add(carried.by_label, grown(prefixes_[parent], last, log_p));
          sibling_[i] = std::exchange(first_child_[parent], i);
        }
      }
      carried.by_either = log_add(carried.by_blank, carried.by_label);
      carried.score = carried.by_either + scores_.total(prefix.node);
      offer(carried);
      lowest = std::min(lowest, carried.score);
    }
    if (next_.size() == options_.beam) floor_ = std::max(floor_, lowest);
  }

  /// Of what grows from a prefix, before the label's own log probability.
  double at_most(const Prefix& prefix) { return prefix.score + scores_.bound(prefix.node); }

  /// The labels that may start a prefix, best first.
  void choose_labels(const T* log_p) {
    const Int classes = child_with_.size();
    const double lowest = *std::max_element(log_p, log_p + classes) - options_.label_margin;
    labels_.clear();
    for (Label label = 0; label < classes; ++label) {
      if (label != blank_ && log_p[label] >= lowest) labels_.push_back(label);
    }
    if (labels_.empty()) return;
    double highest_start = log_zero;
    for (const Prefix& prefix : prefixes_) highest_start = std::max(highest_start, at_most(prefix));
    labels_.erase_if([&](Label label) { return highest_start + log_p[label] < floor_; });
    // A prefix's last label may be among the best, and without a scorer new prefixes need `beam` others at most.
    const Int count = scores_ ? labels_.size() : smaller(labels_.size(), smaller(options_.beam, classes) + 1);
    const auto is_likelier = [&](Label a, Label b) { return log_p[a] != log_p[b] ? log_p[a] > log_p[b] : a < b; };
    std::nth_element(labels_.begin(), labels_.begin() + count, labels_.end(), is_likelier);
    labels_.resize(count);
    std::sort(labels_.begin(), labels_.end(), is_likelier);
  }

  /// The prefixes that are new to the beam.
  void grow(const T* log_p) {
    choose_labels(log_p);
    for (Int i = 0; i < prefixes_.size() && !labels_.empty(); ++i) {
      const Prefix& prefix = prefixes_[i];
      const double start = at_most(prefix);
      const Int mark = ++marks_;
      for (Int child = first_child_[i]; child >= 0; child = sibling_[child])
        child_with_[tree.label(prefixes_[child].node)] = mark;
      for (const Label label : labels_) {
        if (start + log_p[label] < floor_) break;
        if (child_with_[label] == mark) continue;
        const double by_label = grown(prefix, label, log_p);
        const double added_score = scores_.score(prefix.node, label);
        offer({.score = by_label + scores_.total(prefix.node) + added_score,
               .by_either = by_label,
               .by_blank = log_zero,
               .by_label = by_label,
               .node = prefix.node,
               .added = label,
               .added_score = added_score});
        if (next_.size() / 2 >= options_.beam) prune();
      }
    }
  }

  void offer(const Prefix& prefix) {
    if (prefix.score < floor_ || prefix.score == log_zero) return;
    next_.push_back(prefix);
    floor_ = std::max(floor_, prefix.score - options_.beam_margin);
  }

  /// Keeps the order, and of equal scores the first. The beam is never sorted, which would take a seventh of the time.
  void prune() {
    Int spare_ties = next_.size();
    if (next_.size() > options_.beam) {
      ranked_.clear();
      for (const Prefix& prefix : next_) ranked_.push_back(prefix.score);
      double* const last = ranked_.begin() + options_.beam - 1;
      std::nth_element(ranked_.begin(), last, ranked_.end(), std::greater{});
      if (*last >= floor_) spare_ties = std::count(ranked_.begin(), last + 1, *last);
      floor_ = std::max(floor_, *last);
    }
    Int kept = 0;
    for (const Prefix& prefix : next_) {
      if (prefix.score > floor_ || (prefix.score == floor_ && spare_ties-- > 0)) next_[kept++] = prefix;
    }
    next_.resize(kept);
  }

  CtcBeamOptions options_;
  Label blank_;
  TreeScores scores_;
  List<Prefix> prefixes_{Prefix{}};  // the beam
  List<Int> place_of_{0};            // for each node, its place in the beam, or -1

  // For one frame.
  List<Prefix> next_;
  double floor_ = log_zero;  // no lower score can end the frame in the beam
  List<double> ranked_;
  List<Label> labels_;
  List<Int> first_child_, sibling_;  // for each place, the places of the prefixes that are one label longer
  List<Int> child_with_;             // for each label, the mark of the last prefix that had such a child
  Int marks_ = 0;
};

/// On a device: out[row, i] = values[row, columns[first_columns[row] + i]]
template <class E>
struct PickColumns {
  In<E> values;
  Int classes;
  In<E, Label> columns;
  In<E, Int> first_columns;
  Out<E> out;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    out[at.index] = values[at.row * classes + columns[first_columns[at.row] + at.column]];
  }
};

/// Without a scorer, a search reads only the blank and the labels that are among the `count` best in some frame of
/// their sequence. A device sends just those, and the others are then minus infinity.
template <class E>
List<Scalar<E>> scores_of_best_labels(const Array<E>& log_p, Int count, Label blank) {
  const Shape& shape = log_p.shape;
  const Grid<E> frames = rows_of<E>(shape);
  const auto chosen = select_largest(frames, log_p.read(), count + 1, blank);
  List<Label> columns;
  List<Int> first_columns;
  List<Int> row_starts{0};
  for (Int i = 0, next = 0; i < shape[0].size; ++i) {
    const Int first = columns.size();
    for (Int left = shape[1].extent(i) * (count + 1); left > 0; --left) columns.push_back(chosen[next++].column);
    std::sort(columns.begin() + first, columns.end());
    columns.erase(std::unique(columns.begin() + first, columns.end()), columns.end());
    for (Int t = 0; t < shape[1].extent(i); ++t) {
      first_columns.push_back(first);
      row_starts.push_back(row_starts.back() + columns.size() - first);
    }
  }
  const auto column_table = upload<E>(columns);
  const auto first_table = upload<E>(first_columns);
  Memory<E> picked(row_starts.back());
  for_each(Rows<E>(row_starts), PickColumns<E>{.values = log_p.read(),
                                               .classes = frames.columns,
                                               .columns = column_table.read(),
                                               .first_columns = first_table.read(),
                                               .out = picked.write()});
  const auto values = download<E>(picked.storage, row_starts.back());
  List<Scalar<E>> all(log_p.size(), -std::numeric_limits<Scalar<E>>::infinity());
  for (Int row = 0; row < frames.rows; ++row) {
    for (Int i = 0; i < row_starts[row + 1] - row_starts[row]; ++i)
      all[row * frames.columns + columns[first_columns[row] + i]] = values[row_starts[row] + i];
  }
  return all;
}

template <class E>
List<Scalar<E>> scores_for_prefixes(const Array<E>& log_p, [[maybe_unused]] Label blank,
                                    [[maybe_unused]] const CtcBeamOptions& options) {
  if constexpr (!HostElement<E>) {
    if (options.scorer == nullptr && options.beam < log_p.shape[2].size / 2 - 1)
      return scores_of_best_labels(log_p, options.beam + 1, blank);
  }
  return download<E>(log_p.storage, log_p.size());
}

template <class E>
HypothesesBuilder search_prefixes(const Array<E>& logits, Label blank, const CtcBeamOptions& options) {
  check_beam("ctc_beam_search", options.beam, options.n_best);
  check_not_negative("ctc_beam_search", "label_margin", options.label_margin);
  check_not_negative("ctc_beam_search", "beam_margin", options.beam_margin);
  const auto log_p = scores_for_prefixes(log_softmax_last(logits.detached()), blank, options);
  for (const auto value : log_p) {
    if (std::isnan(value)) fail("ctc_beam_search: a logit is not a number");
  }
  const Shape& shape = logits.shape;
  List<LabelTree> trees(shape[0].size);
  List<List<ScoredNode>> best(trees.size());
  parallel_tasks(trees.size(), [&](Int i) {
    PrefixSearch<Scalar<E>> search(options, shape[2].size, blank);
    for (Int first = shape.start(i); first < shape.start(i + 1); first += shape[2].size)
      search.advance(log_p.data() + first);
    best[i] = search.best();
    trees[i] = std::move(search.tree);
  });
  HypothesesBuilder found;
  for (Int i = 0; i < trees.size(); ++i) found.add_source(trees[i], best[i]);
  return found;
}

template <class Words, class Logits, class Rules = CtcGreedyRules<Words, Logits, true>>
using CtcBeamRule =
    DimRule<Hypotheses<typename BlankTraits<typename Rules::Classes>::Labels, Words>, typename Rules::Type>;

}  // namespace detail

/// CTC prefix beam search on logits over Batch, time and the classes. The hypotheses' labels are over Batch and the
/// ragged dim `Words`, and each score is the sum over the alignments that the beam kept, plus the scorer's.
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
