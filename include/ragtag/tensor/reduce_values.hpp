// Reduces an array over some of its axes: the kernel side of reductions, and the gradient of a broadcast.
#pragma once

#include "ragtag/tensor/layout.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Not recorded. If the batch is among `axes`, so must all ragged axes be.
template <class E, class Op>
Array<E> reduce_values(const Array<E>& x, const Axes& axes, Op op) {
  if (axes.empty()) return x.detached();
  const Shape& shape = x.shape;
  const Axes reduced = shape.all() & axes;
  const Axes kept = shape.all() - axes;
  const int first = reduced[0];
  const int last = first + reduced.size();

  if (kept.empty()) {
    Array<E> y(shape.pick(kept));
    reduce_rows(flat<E>(x.size()), op, cells(x.read()), y.write());
    return y;
  }
  if (reduced.counts_from(first) && !shape.ragged_from(last)) {
    Array<E> y(shape.pick(kept));
    const Rows<E> groups = rows_of<E>(shape, first, last);
    const Int width = shape.product(last, shape.rank());
    if (width == 1) reduce_rows(groups, op, cells(x.read()), y.write());
    else reduce_columns(groups, width, op, cells(x.read()), y.write());
    return y;
  }
  if (shape.ragged() && first == 0) return reduce_values(reduce_values(x, reduced - Axes{0}, op), {0}, op);
  return reduce_values(permute_values(x, kept + reduced), Axes::range(kept.size(), shape.rank()), op);
}

/// The reverse of `broadcast_values`: sums over the axes that an operand lacks, and gives its order.
template <class E>
Array<E> sum_to(Array<E> gradient, const Axes& places) {
  const Axes all = gradient.shape.all();
  if (places == all) return gradient;
  return permute_values(reduce_values(gradient, all - places, Add{}), (all & places).find(places));
}

}  // namespace RAGTAG_NAMESPACE::detail
