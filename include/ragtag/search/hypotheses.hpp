// What a search finds, and the tree of label sequences in which it keeps them.
#pragma once

#include <algorithm>

#include "ragtag/ops/indexing/take_sequences.hpp"

namespace RAGTAG_NAMESPACE {

/// What a search finds, with a row for each hypothesis. Those of one source follow each other, best first. Every source
/// has at least one: if all were impossible, an empty one with a score of minus infinity.
template <class Vocab, class Words>
struct Hypotheses {
  Tensor<Index<Vocab>, Batch, Words> labels;  ///< each row's label sequence
  Tensor<double, Batch> scores;               ///< log probabilities, after any length normalisation
  std::vector<std::int64_t> sources;          ///< the sequence of the input that each row belongs to
  std::vector<bool> truncated{};              ///< whether a limit or a scorer cut the row short, and not the model

  /// From a value for each row, to those of each source along the ragged dim `Beam`.
  template <RaggedDim Beam, class E>
  Tensor<E, Batch, Beam> grouped(const Tensor<E, Batch>& values) const {
    const auto& array = detail::array_of(values);
    detail::check_same("grouped", array.shape[0], {{}, std::ssize(sources)});
    detail::List<detail::Int> counts(sources.empty() ? 0 : sources.back() + 1);
    for (const auto source : sources) ++counts[source];
    const detail::Extents extents{Lengths<Beam>(counts)};
    return Tensor<E, Batch, Beam>(detail::reshape(array, extents.template shape<Batch, Beam>()));
  }
};

namespace detail {

/// Label sequences that share their beginnings. Node 0 is the empty one.
class LabelTree {
 public:
  Int add(Int parent, Label label) {
    nodes_.push_back({.parent = parent,
                      .label = label,
                      .length = nodes_[parent].length + 1,
                      .first_child = -1,
                      .sibling = nodes_[parent].first_child});
    nodes_[parent].first_child = nodes_.size() - 1;
    return nodes_.size() - 1;
  }

  /// As `add`, but equal sequences get one node.
  Int child(Int parent, Label label) {
    for (Int node = nodes_[parent].first_child; node >= 0; node = nodes_[node].sibling) {
      if (nodes_[node].label == label) return node;
    }
    return add(parent, label);
  }

  Int size() const { return nodes_.size(); }
  Int parent(Int node) const { return nodes_[node].parent; }
  Label label(Int node) const { return nodes_[node].label; }
  Int length(Int node) const { return nodes_[node].length; }

  List<Label> labels(Int node) const {
    List<Label> sequence(length(node));
    for (; node > 0; node = parent(node)) sequence[length(node) - 1] = label(node);
    return sequence;
  }

 private:
  struct Node {
    Int parent;
    Label label;
    Int length, first_child, sibling;
  };
  List<Node> nodes_{{.parent = -1, .label = -1, .length = 0, .first_child = -1, .sibling = -1}};
};

struct ScoredNode {
  double score;
  Int node;
  bool truncated = false;
};

/// Keeps the `count` items with the best `score`, best first. Ties keep their order.
template <class T>
void keep_best(List<T>& items, Int count) {
  sort_stably(items.data(), items.size(), [](const T& a, const T& b) { return a.score > b.score; });
  if (items.size() > count) items.erase(items.begin() + count, items.end());
}

/// The `count` best of a row's possible classes, best first; the lower class wins a tie.
template <class T>
List<Label> best_classes(const char* op, const T* scores, Int classes, Int count) {
  List<Label> best;
  const auto better = [&](Label a, Label b) { return scores[a] != scores[b] ? scores[a] > scores[b] : a < b; };
  T worst = -std::numeric_limits<T>::infinity();
  for (Label label = 0; label < classes; ++label) {
    if (scores[label] <= worst) continue;
    if (std::isnan(scores[label])) fail(op, ": the score of class ", label, " is not a number");
    best.push_back(label);
    std::push_heap(best.begin(), best.end(), better);
    if (best.size() > count) {
      std::pop_heap(best.begin(), best.end(), better);
      best.pop_back();
    }
    if (best.size() == count) worst = scores[best[0]];
  }
  std::sort_heap(best.begin(), best.end(), better);
  return best;
}

/// Scores over [row, class] on the host, for a search that looks only at each row's `count` best and at the class
/// `always`. A device sends just those, and the others are then minus infinity.
template <class E>
List<Scalar<E>> best_scores_on_host(const Array<E>& scores, [[maybe_unused]] Int count,
                                    [[maybe_unused]] Label always = -1) {
  if constexpr (!HostElement<E>) {
    const Grid<E> grid = rows_of<E>(scores.shape);
    if (count < grid.columns / 2) {
      count += always >= 0 ? 1 : 0;
      List<Scalar<E>> all(scores.size(), -std::numeric_limits<Scalar<E>>::infinity());
      const auto chosen = select_largest(grid, scores.read(), count, always);
      for (Int i = 0; i < chosen.size(); ++i) all[i / count * grid.columns + chosen[i].column] = chosen[i].value;
      return all;
    }
  }
  return download<E>(scores.storage, scores.size());
}

class HypothesesBuilder {
 public:
  /// Those of the next source, best first.
  void add_source(const LabelTree& tree, const List<ScoredNode>& best) {
    for (const ScoredNode& one : best.empty() ? List<ScoredNode>{{-math::infinity, 0}} : best) {
      const List<Label> own = tree.labels(one.node);
      labels_.append(own.begin(), own.end());
      lengths_.push_back(own.size());
      scores_.push_back(one.score);
      sources_.push_back(count_);
      truncated_.push_back(one.truncated);
    }
    ++count_;
  }

  template <class Vocab, class Words>
  Hypotheses<Vocab, Words> typed(Int classes) const {
    return Hypotheses<Vocab, Words>{
        .labels = Tensor<Index<Vocab>, Batch, Words>(labels_, Lengths<Words>(lengths_), Size<Vocab>{classes}),
        .scores = Tensor<double, Batch>(scores_, Size<Batch>{scores_.size()}),
        .sources = sources_,
        .truncated = truncated_};
  }

 private:
  Int count_ = 0;
  List<Label> labels_;
  List<Int> lengths_, sources_;
  List<double> scores_;
  std::vector<bool> truncated_;
};

inline void check_beam(const char* op, Int beam, Int n_best) {
  check_positive(op, "the beam", beam);
  check_positive(op, "n_best", n_best);
  if (n_best > beam) fail(op, ": n_best (", n_best, ") cannot be more than the beam (", beam, ")");
}

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
