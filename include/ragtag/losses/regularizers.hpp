// Penalties to add to a loss, each times a factor of the user's choice.
#pragma once

#include "ragtag/module/walk.hpp"
#include "ragtag/ops/elementwise/activations.hpp"
#include "ragtag/ops/indexing/sparse_map.hpp"
#include "ragtag/ops/reductions/reduce.hpp"
#include "ragtag/tensor/create.hpp"

namespace RAGTAG_NAMESPACE {

/// The sum of the squares of all parameters of a model or layer, as a tensor without dims. `E` is their element type.
template <class E = float, detail::Model M>
Tensor<E> l2_penalty(const M& model) {
  auto total = zeros<E>();
  detail::for_each_stored(model, "l2_penalty", [&](const std::string&, const detail::StoredRef<E>& leaf) {
    if (leaf.is_parameter)
      total +=
          Tensor<E>(detail::sum_over(detail::map(square(detail::Argument<0>{}), leaf.array), leaf.array.shape.all()));
  });
  return total;
}

namespace detail {

template <class D, class X>
using PenaltyRule = DimRule<Tensor<ElementOf<X>>, Numbers<ElementOf<X>>, HasDims<DimsOf<X>, D>, NotRagged<D>,
                            CanMoveLast<D, DimsOf<X>>>;

}  // namespace detail

/// The DARC1 penalty (Kawaguchi and others, 2017): the largest, over `D`, of the sum of absolute values over all other
/// dims. The result has no dims.
template <class D, AnyTensor X>
typename detail::PenaltyRule<D, X>::Result darc1_penalty(const X& x) {
  const auto magnitudes = detail::array_of(abs(x));
  return max(Tensor<ElementOf<X>, D>(
      detail::sum_over(magnitudes, magnitudes.shape.all() - detail::Axes{detail::axis_of<D, DimsOf<X>>})));
}
template <class D, AnyTensor X>
typename detail::PenaltyRule<D, X>::Error darc1_penalty(const X&);

/// Views `D` as a grid that wraps around, as square as its size allows, and sums the squares of each entry less the
/// mean of its eight neighbours. The grid must be at least 3 by 3. The result has no dims.
template <class D, AnyTensor X>
typename detail::PenaltyRule<D, X>::Result spatial_smoothing_penalty(const X& x) {
  using detail::Int;
  const auto& array = detail::array_of(x);
  constexpr int axis = detail::axis_of<D, DimsOf<X>>;
  const Int size = array.shape[axis].size;
  auto width = static_cast<Int>(std::sqrt(static_cast<double>(size)));
  while (width >= 3 && size % width != 0) --width;
  if (width < 3)
    detail::fail<ShapeError>("spatial_smoothing_penalty: the size of ", detail::type_name<D>, ", ", size,
                             ", makes no grid of at least 3 by 3");
  const Int height = size / width;
  const auto filter = [&](const detail::OutputEntry& entry) {
    for (Int i = 0; i < 9; ++i) {  // the 3 by 3 neighbourhood, whose centre is 4
      const Int row = (entry.position / width + height + i / 3 - 1) % height;
      const Int column = (entry.position + width + i % 3 - 1) % width;
      entry.take(row * width + column, i == 4 ? 1 : -0.125);
    }
  };
  return sum(square(PlainTensor<X>(detail::sparse_map_along(array, axis, array.shape[axis], filter))));
}
template <class D, AnyTensor X>
typename detail::PenaltyRule<D, X>::Error spatial_smoothing_penalty(const X&);

}  // namespace RAGTAG_NAMESPACE
