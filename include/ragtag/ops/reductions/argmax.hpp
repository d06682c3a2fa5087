// The position of the largest or smallest entry along a dim, as labels.
#pragma once

#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// The column where `hit` is one, and infinity elsewhere.
struct ColumnIfHit {
  template <class V> RAGTAG_FORMULA V operator()(V hit, V column) const {
    return math::select(hit > math::all<V>(0), column, math::all<V>(math::infinity));
  }
};

/// Along the last axis. The first of equal extremes wins, a NaN beats any number, and an empty sequence gives 0.
template <class Op, class E>
Array<Label> arg_extreme(const Array<E>& x) {
  const Axis classes{x.shape.back().name, larger(x.shape.back().longest(), x.shape.back().ragged() ? 1 : 0)};
  const Rows<E> rows = rows_of<E>(x.shape);
  constexpr Int exact_in_float = Int{1} << 24;
  if (classes.size > exact_in_float || (classes.size == 0 && rows.rows > 0)) {
    fail<ShapeError>("argmax and argmin take 1 to ", exact_in_float, " entries, but ", classes.name, " has ",
                     classes.size);
  }
  Memory<E> extremes(rows.rows);
  Memory<E> columns(rows.rows);
  const auto hits = formula(Matches{}, cells(x.read()), per_row(extremes.read()));
  for_each_row(rows, row_total<E>(Op{}, cells(x.read()), extremes.write()),
               row_total<E>(Minimum{}, formula(ColumnIfHit{}, hits, ColumnNumber{}), columns.write()));
  auto positions = download<E>(columns.storage, rows.rows);
  for (auto& position : positions) position = std::isinf(position) ? 0 : position;
  auto labels = from_values<Label>(x.shape.pick(Axes::range(0, x.shape.rank() - 1)), positions);
  labels.classes = classes.size;
  return labels;
}

template <class D, class E, class... Ds>
using ArgRule = Gives<Index<D>, Without<Types<Ds...>, Types<D>>, Numbers<E>, HasDims<Types<Ds...>, D>,
                      CanMoveLast<D, Types<Ds...>>>;

template <class Op, class D, class E, class... Ds>
auto arg_extreme_of(const Tensor<E, Ds...>& x) {
  return ResultOf<ArgRule<D, E, Ds...>>(arg_extreme<Op>(array_of(moved_last<D>(x))));
}

}  // namespace detail

/// The position of the largest value along `D`, as labels of `D` over the other dims. The first of equal values wins,
/// and an empty sequence gives 0.
template <class D, class E, class... Ds>
typename detail::ArgRule<D, E, Ds...>::Result argmax(const Tensor<E, Ds...>& x) {
  return detail::arg_extreme_of<detail::Maximum, D>(x);
}
template <class D, class E, class... Ds>
typename detail::ArgRule<D, E, Ds...>::Error argmax(const Tensor<E, Ds...>&);

/// The position of the smallest value along `D`, as `rt::argmax` gives that of the largest.
template <class D, class E, class... Ds>
typename detail::ArgRule<D, E, Ds...>::Result argmin(const Tensor<E, Ds...>& x) {
  return detail::arg_extreme_of<detail::Minimum, D>(x);
}
template <class D, class E, class... Ds>
typename detail::ArgRule<D, E, Ds...>::Error argmin(const Tensor<E, Ds...>&);

}  // namespace RAGTAG_NAMESPACE
