// Some rows of a weight matrix as weights of their own, as attention to another sequence needs those of its projection.
#pragma once

#include "ragtag/ops/indexing/slice.hpp"
#include "ragtag/ops/products/linear.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Off the tape, the rows stay with the weights, in the same format. So a decoder copies and packs them once, and not
/// at each step.
template <class E>
Array<E> weight_rows(const Array<E>& weight, Int first, Int end) {
  const Slice rows{.start = first, .end = end};
  if (gradient_edge(weight) || end > weight.shape[0].size) return slice_along(weight, 0, rows);
  const Shape shape = weight.shape.with(0, {weight.shape[0].name, end - first});
  const Int inputs = shape[1].size;
  const Storage::Layout layout{.kind = Storage::Layout::Kind::some_rows,
                               .rows = end - first,
                               .columns = inputs,
                               .variant = static_cast<std::uint64_t>(first)};
  if (const Storage* kept = weight.storage.derived(layout)) return {shape, Memory<E>(*kept)};

  Array<E> part;
  if constexpr (HostElement<E>) {
    if (const auto* form = static_cast<const CompactWeights<E>*>(multiplying_form(Memory<E>(weight.storage), inputs))) {
      part = Array<E>(shape, Memory<E>(Storage(HostMemory::pool(), form->part(first, end))));
    }
  }
  if (!part) part = slice_along(weight.detached(), 0, rows);
  weight.storage.keep_derived(layout, part.storage);
  return part;
}

}  // namespace RAGTAG_NAMESPACE::detail
