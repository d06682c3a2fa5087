// To and from the padded layout that other libraries use. Padding exists nowhere else.
#pragma once

#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// The part of `x` that fits `shape`, and `padding` in the rest. Not recorded.
template <class E>
Array<E> copy_overlap(const Array<E>& x, const Shape& shape, double padding) {
  const List<Box> boxes = plan_copy(x.shape, shape.all(), shape, [&](const Block& from, Block& to) {
    for (int axis = 0; axis < shape.rank(); ++axis) to.extents[axis] = smaller(to.extents[axis], from.extents[axis]);
  });
  Int covered = 0;
  for (const Box& box : boxes) covered += box.size();
  Array<E> y = covered < shape.size() ? filled<E>(shape, padding) : Array<E>(shape);
  y.classes = x.classes;
  copy_boxes(Backend<E>{}, boxes, x.read(), y.write());
  return y;
}

template <class E>
Array<E> crop_or_pad(const Array<E>& x, const Shape& shape, double padding = 0) {
  const TimedOp timed("pad");
  Array<E> y = copy_overlap(x, shape, padding);
  if constexpr (differentiable<E>) {
    if (const auto to_x = gradient_edge(x))
      record(y, [to_x, before = x.shape](const Array<E>& dy) { to_x.add(copy_overlap(dy, before, 0)); });
  }
  return y;
}

inline void check_fits(std::string_view op, const Axis& ragged, const Axis& padded) {
  for (Int sequence = 0; sequence < ragged.lengths->size(); ++sequence) {
    if (ragged.extent(sequence) > padded.size) {
      fail<ShapeError>(op, ": ", ragged.name, " of sequence ", sequence, " has length ", ragged.extent(sequence),
                       ", but ", padded.name, " has size ", padded.size);
    }
  }
}

template <class From, class To, class Time, class Padded, class E, class... Ds>
using PaddingRule = Gives<E, typename Types<Ds...>::template Replace<From, To>, HasDims<Types<Ds...>, From>,
                          NotRagged<Padded>, Need<RaggedDim<Time>, dim_must_be_ragged<Time>>>;

}  // namespace detail

/// Drops the padding: the dim `Padded` becomes the ragged dim of `lengths`.
template <class Padded, class Time, class E, class... Ds>
typename detail::PaddingRule<Padded, Time, Time, Padded, E, Ds...>::Result from_padded(const Tensor<E, Ds...>& x,
                                                                                       const Lengths<Time>& lengths) {
  constexpr int axis = detail::axis_of<Padded, Types<Ds...>>;
  const auto& array = detail::array_of(x);
  const detail::Shape shape = array.shape.with(axis, {detail::type_name<Time>, 0, length_list(lengths)});
  detail::check_fits("from_padded", shape[axis], array.shape[axis]);
  return detail::ResultOf<detail::PaddingRule<Padded, Time, Time, Padded, E, Ds...>>(detail::crop_or_pad(array, shape));
}
template <class Padded, class Time, class E, class... Ds>
typename detail::PaddingRule<Padded, Time, Time, Padded, E, Ds...>::Error from_padded(const Tensor<E, Ds...>&,
                                                                                      const Lengths<Time>&);

/// The ragged dim `Time` becomes `Padded`, which if it has no fixed size gets that of the longest sequence.
template <class Time, class Padded, class E, class... Ds>
typename detail::PaddingRule<Time, Padded, Time, Padded, E, Ds...>::Result to_padded(const Tensor<E, Ds...>& x,
                                                                                     double padding = 0) {
  constexpr int axis = detail::axis_of<Time, Types<Ds...>>;
  const auto& array = detail::array_of(x);
  if (detail::LabelElement<E> && !(padding >= 0 && padding < static_cast<double>(array.classes))) {
    detail::fail<ShapeError>("to_padded: the padding ", padding, " is no label: there are ", array.classes, " classes");
  }
  const detail::Axis padded{detail::type_name<Padded>,
                            StaticDim<Padded> ? Padded::extent : array.shape[axis].longest()};
  detail::check_fits("to_padded", array.shape[axis], padded);
  return detail::ResultOf<detail::PaddingRule<Time, Padded, Time, Padded, E, Ds...>>(
      detail::crop_or_pad(array, array.shape.with(axis, padded), padding));
}
template <class Time, class Padded, class E, class... Ds>
typename detail::PaddingRule<Time, Padded, Time, Padded, E, Ds...>::Error to_padded(const Tensor<E, Ds...>&,
                                                                                    double = 0);

}  // namespace RAGTAG_NAMESPACE
