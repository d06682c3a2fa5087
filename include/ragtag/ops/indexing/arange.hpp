// Positions and lengths as tensors, and labels from numbers.
#pragma once

#include "ragtag/ops/elementwise/comparisons.hpp"
#include "ragtag/tensor/inspect.hpp"

namespace RAGTAG_NAMESPACE {

/// 0, 1, 2, ... along `D`, and for a ragged `D` in each sequence.
template <class E, class D, detail::Extent... Given>
auto arange(const Given&... given) {
  using Result = std::conditional_t<RaggedDim<D>, Tensor<E, Batch, D>, Tensor<E, D>>;
  static_assert(sizeof(Verdict<typename detail::Extents<Given...>::template Knows<D>>) > 0);
  const detail::Shape shape = [&]<class... Ds>(Types<Ds...>) {
    return detail::Extents<Given...>(given...).template shape<Ds...>();
  }(DimsOf<Result>{});
  detail::Array<E> positions(shape);
  assign(detail::rows_of<E>(shape), positions.write(), detail::ColumnNumber{});
  return Result(std::move(positions));
}

/// Each sequence's length along `D`, as numbers of the type `E`.
template <class E, class D>
Tensor<E, Batch> to(const Lengths<D>& lengths) {
  return Tensor<E, Batch>(lengths, Size<Batch>{lengths.size()});
}

/// Labels of `D` with the numbers of other labels or of integers, which are checked against its size.
template <class D, class E, class... Ds, detail::Extent... Given>
  requires std::is_integral_v<detail::Core<E>>
Tensor<Index<D>, Ds...> as_labels(const Tensor<E, Ds...>& numbers, const Given&... size) {
  static_assert(sizeof(Verdict<typename detail::Extents<Given...>::template Knows<D>>) > 0);
  return Tensor<Index<D>, Ds...>(detail::from_labels(detail::array_of(numbers).shape, numbers.values(),
                                                     detail::Extents<Given...>(size...).template axis<D>()));
}

}  // namespace RAGTAG_NAMESPACE
