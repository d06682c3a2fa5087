// Labels as dense targets.
#pragma once

#include "ragtag/expr/operators.hpp"
#include "ragtag/ops/elementwise/comparisons.hpp"
#include "ragtag/ops/indexing/arange.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class E, class Labels>
using OneHotRule =
    Gives<E, Join<DimsOf<Labels>, typename ElementTraits<ElementOf<Labels>>::ClassDims>, Numbers<E>,
          Labelling<ElementOf<Labels>>, NotRagged<First<typename ElementTraits<ElementOf<Labels>>::ClassDims>>>;

/// `f(class, label)` for each label, along its classes.
template <class E, class Labels, class F>
ResultOf<OneHotRule<E, Labels>> for_each_class(const Labels& labels, const F& f) {
  using Classes = typename ElementOf<Labels>::Classes;
  const TensorOf<E, DimsOf<Labels>> numbers(from_values<E>(array_of(labels).shape, labels.values()));
  return fuse(
      outer, [&](auto label, auto class_index) { return f(class_index, label); }, numbers,
      arange<E, Classes>(Size<Classes>{array_of(labels).classes}));
}

}  // namespace detail

/// 1 at each label and 0 elsewhere: labels of `V` over `...` give values of `E` over `..., V`. PyTorch's `F.one_hot`.
template <class E, AnyTensor Labels>
typename detail::OneHotRule<E, Labels>::Result one_hot(const Labels& labels) {
  return detail::for_each_class<E>(labels, [](auto class_index, auto label) { return class_index == label; });
}
template <class E, AnyTensor Labels>
typename detail::OneHotRule<E, Labels>::Error one_hot(const Labels&);

}  // namespace RAGTAG_NAMESPACE
