// The fewest insertions, deletions and substitutions that turn one sequence into another.
#pragma once

#include <algorithm>

#include "ragtag/tensor/tensor.hpp"

namespace ragtag {
namespace detail {

template <class A, class B>
using EditDistanceRule =
    Rule<Tensor<float, Batch>, LabelSequences<A>, LabelSequences<B>, SameElement<ElementOf<A>, ElementOf<B>>>;

}  // namespace detail

/// Of two containers whose items compare with ==, such as lists of words.
template <class A, class B>
  requires requires(const A& a, const B& b) { *a.begin() == *b.begin(); }
std::int64_t edit_distance(const A& a, const B& b) {
  detail::List<detail::Int> row(std::ssize(b) + 1);
  for (detail::Int j = 0; j < row.size(); ++j) row[j] = j;
  for (const auto& left : a) {
    detail::Int diagonal = row[0]++, j = 1;
    for (const auto& right : b) {
      const detail::Int best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (left == right ? 0 : 1)});
      diagonal = std::exchange(row[j++], best);
    }
  }
  return row.back();
}

/// Of each pair of label sequences.
template <detail::AnyTensor A, detail::AnyTensor B>
typename detail::EditDistanceRule<A, B>::Result edit_distance(const A& a, const B& b) {
  const detail::BatchMajor<A>& left = a;
  const detail::BatchMajor<B>& right = b;
  const detail::Axis& batch = detail::array_of(left).shape[0];
  detail::check_same("edit_distance", batch, detail::array_of(right).shape[0]);
  detail::List<detail::Int> distances(batch.size);
  for (detail::Int i = 0; i < batch.size; ++i) distances[i] = edit_distance(left.values(i), right.values(i));
  return Tensor<float, Batch>(distances, Size<Batch>(batch.size));
}
template <detail::AnyTensor A, detail::AnyTensor B>
typename detail::EditDistanceRule<A, B>::Error edit_distance(const A&, const B&);

}  // namespace ragtag
