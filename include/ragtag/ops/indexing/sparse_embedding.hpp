// Some rows of a large table, with a gradient that holds only those.
#pragma once

#include "ragtag/ops/indexing/take_sequences.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class E>
void fill_in_rows(LeafGradient& leaf) {
  Array<E> dense = filled<E>(leaf.whole, 0);
  const Int width = leaf.whole.product(1, leaf.whole.rank());
  List<Box> boxes;
  for (const Int row : leaf.rows) {
    boxes.push_back({.from = boxes.size() * width, .to = row * width});
    boxes.back().add({.extent = width, .from_stride = 1, .to_stride = 1});
  }
  copy_boxes(Backend<E>{}, boxes, Array<E>(leaf.values).read(), dense.write());
  leaf.values = std::move(dense);
  leaf.make_dense = nullptr;
}

/// The rows differ from each other.
template <class E>
Array<E> sparse_embedding(const Array<E>& table, const List<Int>& rows) {
  const TimedOp timed("Embedding");
  Array<E> y = take_along(table.detached(), 0, rows);
  if (const auto to_table = gradient_edge(table)) {
    record(y, [to_table, rows, whole = table.shape](Array<E> dy) {
      LeafGradient part{.values = std::move(dy),
                        .accumulate = &accumulate<E>,
                        .element = type_name<E>,
                        .make_dense = &fill_in_rows<E>,
                        .whole = whole,
                        .rows = rows};
      if (LeafGradient* leaf = to_table.untouched_leaf()) {
        *leaf = std::move(part);
        return;
      }
      part.make_dense(part);
      to_table.add(Array<E>(std::move(part.values)));
    });
  }
  return y;
}

}  // namespace RAGTAG_NAMESPACE::detail
