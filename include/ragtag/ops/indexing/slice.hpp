// Parts of a dim. Each op takes the dim as `D`, or as `rt::To<D, Result>` to name the result's.
#pragma once

#include <algorithm>
#include <optional>

#include "ragtag/ops/indexing/sparse_map.hpp"

namespace RAGTAG_NAMESPACE {

/// Python's start:end:step. Negative bounds count from each sequence's own end.
struct Slice {
  std::optional<std::int64_t> start{}, end{};  ///< the first entry, and one beyond the last; by default the whole
  std::int64_t step = 1;                       ///< negative to go backward
};

namespace detail {

struct SliceRange {
  Int first, count;

  SliceRange(const Slice& s, Int length) {
    const Int low = s.step < 0 ? -1 : 0;
    const Int high = length + low;
    const auto bound = [&](std::optional<Int> given, Int otherwise) {
      return given ? std::clamp(*given < 0 ? *given + length : *given, low, high) : otherwise;
    };
    first = bound(s.start, s.step < 0 ? high : low);
    const Int distance = s.step < 0 ? first - bound(s.end, low) : bound(s.end, high) - first;
    count = distance > 0 ? 1 + std::abs((distance - 1) / s.step) : 0;
  }
};

template <class E>
Array<E> slice_along(const Array<E>& x, int axis, const Slice& slice) {
  const TimedOp timed("slice");
  if (slice.step == 0) fail("slice: the step must not be 0");
  Array<E> y(x.shape.with(axis, x.shape[axis].resized([&](Int length) { return SliceRange(slice, length).count; })));
  y.classes = x.classes;
  List<Box> boxes = plan_copy(x.shape, x.shape.all(), y.shape, [&](Block& from, const Block& to) {
    from.start += SliceRange(slice, from.extents[axis]).first * from.strides[axis];
    if (to.extents[axis] > 1) from.strides[axis] *= slice.step;
  });
  copy_boxes(Backend<E>{}, boxes, x.read(), y.write());
  if constexpr (differentiable<E>) {
    if (const auto to_x = gradient_edge(x)) {
      record(y, [to_x, boxes = reversed(std::move(boxes)), before = x.shape](const Array<E>& dy) {
        Array<E> dx = filled<E>(before, 0);
        copy_boxes(Backend<E>{}, boxes, dy.read(), dx.write());
        to_x.add(std::move(dx));
      });
    }
  }
  return y;
}

template <class Out, class D, class X>
using WindowAtRule =
    Gives<ElementOf<X>, typename DimsOf<X>::template Replace<D, Out>, PerSequenceRule<X, D>, NotRagged<Out>>;

}  // namespace detail

/// A part of the dim `D` of each sequence: `rt::slice<Time>(x, {.start = 1, .end = -1})`. The dims stay; one of a fixed
/// size is written `rt::To<D, Result>`.
template <class D, AnyTensor X>
typename detail::ResizeRule<X, D>::Result slice(const X& x, const Slice& range) {
  return detail::resized<D>("slice", x,
                            [&](const auto& array, int axis) { return detail::slice_along(array, axis, range); });
}
template <class D, AnyTensor X>
typename detail::ResizeRule<X, D>::Error slice(const X&, const Slice&);

/// Reverses the dim `D`, within each sequence's own length.
template <class D, AnyTensor X>
typename detail::ResizeRule<X, D>::Result flip(const X& x) {
  return slice<D>(x, {.step = -1});
}
template <class D, AnyTensor X>
typename detail::ResizeRule<X, D>::Error flip(const X&);

/// Moves the entries of `D` by `amount` places towards the end. Dims and lengths stay, and the gap gets `fill`.
template <class D, AnyTensor X>
typename detail::ResizeRule<X, D>::Result shift(const X& x, std::int64_t amount, double fill = 0) {
  return detail::resized<D>("shift", x, [&](const auto& array, int axis) {
    return detail::sparse_map_along(
        array, axis, array.shape[axis], [&](const detail::OutputEntry& entry) { entry.take(entry.position - amount); },
        fill);
  });
}
template <class D, AnyTensor X>
typename detail::ResizeRule<X, D>::Error shift(const X&, std::int64_t, double = 0);

/// `size` entries of `D` from each sequence's own start, as the dim `Out`; zeros outside the sequence.
template <class Out, class D, AnyTensor X, detail::ValueRange Starts>
typename detail::WindowAtRule<Out, D, X>::Result slice_at(const X& x, const Starts& starts,
                                                          std::int64_t size = Out::extent) {
  detail::check_size_given<Out>("slice_at", size);
  check_not_negative("slice_at", "the size", size);
  const auto& array = detail::array_of(x);
  const auto first = detail::per_sequence("slice_at", array.shape, starts);
  const auto plan = [&](const detail::OutputEntry& entry) { entry.take(first[entry.sequence] + entry.position); };
  return detail::typed<detail::ResultOf<detail::WindowAtRule<Out, D, X>>>(
      "slice_at", detail::sparse_map_along(array, detail::axis_of<D, DimsOf<X>>, {{}, size}, plan));
}
template <class Out, class D, AnyTensor X, detail::ValueRange Starts>
typename detail::WindowAtRule<Out, D, X>::Error slice_at(const X&, const Starts&, std::int64_t = 0);

}  // namespace RAGTAG_NAMESPACE
