// What the losses over lattices have in common: their results, and their backward pass.
#pragma once

#include "ragtag/kernels/dense/softmax_normalizer.hpp"
#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {

/// The result of a Viterbi alignment. No gradient passes either member. If no path fits a sequence, its loss is
/// infinite and its labels mean nothing.
template <class Labels, class Loss>
struct BestPath {
  Labels labels;  ///< the choice that the path makes at each step
  Loss loss;      ///< minus the path's log score
};

/// The result of an alignment over all paths. If no path fits a sequence, its loss is infinite, and its gradient and
/// alignment are zero.
template <class Shares, class Loss>
struct SoftAlignment {
  Shares alignment;  ///< each class's occupancy (posterior) at each frame; a constant
  Loss loss;         ///< minus the log score of all paths
};

namespace detail {

template <class Path, class E>
Path best_path(const Memory<E, Label>& found, const Shape& shape, Int classes, const Array<E>& loss) {
  Array<Label> labels = from_values<Label>(shape, download<E, Label>(found.storage, shape.size()));
  labels.classes = classes;
  return {decltype(Path::labels)(std::move(labels)), decltype(Path::loss)(loss)};
}

template <class E, class Lattice>
auto lattice_gradient(const GradientEdge<E>& to_logits, Lattice lattice, const Array<E>& logits) {
  return [to_logits, lattice = std::move(lattice), logits = logits.detached()](const Array<E>& dy) {
    Array<E> gradient(logits.shape);
    lattice.gradient(logits.read(), dy.read(), gradient.write());
    to_logits.add(std::move(gradient));
  };
}

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
