// Deep clustering (Hershey and others, 2016), without the matrix of all pairs of bins.
#pragma once

#include "ragtag/expr/operators.hpp"
#include "ragtag/ops/elementwise/activations.hpp"
#include "ragtag/ops/products/dot.hpp"
#include "ragtag/ops/reductions/reduce.hpp"
#include "ragtag/ops/shape/convert.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class Embedding, class Sources, class V, class Y>
using ClusteringRule = DimRule<Tensor<ElementOf<V>, Batch>, Alike<V, Y>, HasDims<DimsOf<V>, Batch, Embedding>,
                               HasDims<DimsOf<Y>, Sources>, NotRagged<Embedding>, NotRagged<Sources>,
                               SameDims<Without<DimsOf<V>, Types<Embedding>>, Without<DimsOf<Y>, Types<Sources>>>>;

/// The squared Frobenius norm of a' b, whose rows are `Bins`.
template <class A, class B, class... Bins>
auto squared_overlap(const auto& a, const auto& b, Types<Bins...>) {
  return sum<A, Twin<B>>(square(dot<Bins...>(a, rename<B, Twin<B>>(b))));
}

}  // namespace detail

/// The deep clustering loss |V'V|^2 - 2 |V'Y|^2 + |Y'Y|^2 (Hershey and others, 2016). Embeddings V over `Batch, ...,
/// Embedding` and source indicators Y over `Batch, ..., Sources` give a loss over `Batch`. The other dims count the
/// bins.
template <class Embedding, class Sources, AnyTensor V, AnyTensor Y>
typename detail::ClusteringRule<Embedding, Sources, V, Y>::Result deep_clustering_loss(const V& embeddings,
                                                                                       const Y& sources) {
  constexpr detail::Without<DimsOf<V>, Types<Batch, Embedding>> bins;
  return detail::squared_overlap<Embedding, Embedding>(embeddings, embeddings, bins) -
         2 * detail::squared_overlap<Embedding, Sources>(embeddings, sources, bins) +
         detail::squared_overlap<Sources, Sources>(sources, sources, bins);
}
template <class Embedding, class Sources, AnyTensor V, AnyTensor Y>
typename detail::ClusteringRule<Embedding, Sources, V, Y>::Error deep_clustering_loss(const V&, const Y&);

}  // namespace RAGTAG_NAMESPACE
