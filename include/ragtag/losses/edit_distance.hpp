// The fewest insertions, deletions and substitutions that turn one sequence into another.
#pragma once

#include <algorithm>

#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class A, class B>
using PairScoreRule =
    DimRule<Tensor<float, Batch>, LabelSequences<A>, LabelSequences<B>, SameElement<ElementOf<A>, ElementOf<B>>>;

/// `score(a, b)` of each pair of label sequences.
template <class A, class B, class F>
Tensor<float, Batch> score_pairs(const char* op, const A& a, const B& b, const F& score) {
  const BatchMajor<A>& left = a;
  const BatchMajor<B>& right = b;
  const Axis& batch = array_of(left).shape[0];
  check_same(op, batch, array_of(right).shape[0]);
  List<double> scores(batch.size);
  for (Int i = 0; i < batch.size; ++i) scores[i] = static_cast<double>(score(left.values(i), right.values(i)));
  return Tensor<float, Batch>(scores, Size<Batch>(batch.size));
}

}  // namespace detail

/// Of two containers whose items compare with ==, such as lists of words.
template <class A, class B>
  requires requires(const A& a, const B& b) { *a.begin() == *b.begin(); }

/// The Levenshtein distance of two containers whose items compare with ==, such as lists of words.
std::int64_t edit_distance(const A& a, const B& b) {
  detail::List<detail::Int> row(std::ssize(b) + 1);
  for (detail::Int j = 0; j < row.size(); ++j) row[j] = j;
  for (const auto& left : a) {
    detail::Int diagonal = row[0];
    ++row[0];
    detail::Int j = 1;
    for (const auto& right : b) {
      const detail::Int deletion = row[j] + 1;
      const detail::Int insertion = row[j - 1] + 1;
      const detail::Int substitution = diagonal + (left == right ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({deletion, insertion, substitution});
      ++j;
    }
  }
  return row.back();
}

/// The Levenshtein distance of each pair of label sequences. Labels over `Batch` and one more dim give floats over
/// `Batch`.
template <AnyTensor A, AnyTensor B>
typename detail::PairScoreRule<A, B>::Result edit_distance(const A& a, const B& b) {
  return detail::score_pairs("edit_distance", a, b, [](const auto& x, const auto& y) { return edit_distance(x, y); });
}
template <AnyTensor A, AnyTensor B>
typename detail::PairScoreRule<A, B>::Error edit_distance(const A&, const B&);

}  // namespace RAGTAG_NAMESPACE
