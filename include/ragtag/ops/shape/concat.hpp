// `rt::concat<Out, A, B>(a, b)`: joins `a`'s dim A and `b`'s dim B into the dim Out.
#pragma once

#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// The axis that the parts' axes at `axis` add up to, after checking that all others agree.
template <class E>
Axis joined_axis(const List<Array<E>>& parts, int axis) {
  Axis joined;
  bool ragged = false;
  for (const Array<E>& part : parts) {
    for (const int other : part.shape.all() - Axes{axis})
      check_same("concat", parts[0].shape[other], part.shape[other]);
    if (part.classes != parts[0].classes)
      fail<ShapeError>("concat: labels of ", parts[0].classes, " and of ", part.classes, " classes");
    ragged = ragged || part.shape[axis].ragged();
    joined.size += part.shape[axis].size;
  }
  if (!ragged) return joined;
  List<Int> lengths(parts[0].shape[0].size);
  for (const Array<E>& part : parts) {
    for (Int sequence = 0; sequence < lengths.size(); ++sequence)
      lengths[sequence] += part.shape[axis].extent(sequence);
  }
  return {{}, 0, share(std::move(lengths))};
}

template <class E>
Array<E> concat_along(const List<Array<E>>& parts, int axis, Axis joined) {
  const TimedOp timed("concat");
  struct Piece {
    GradientEdge<E> to_part;
    Shape shape;
    List<Box> boxes;
  };
  Array<E> y(parts[0].shape.with(axis, std::move(joined)));
  y.classes = parts[0].classes;
  List<Piece> wanted;
  List<Int> filled_to(y.shape.ragged() ? y.shape[0].size : 1);
  for (const Array<E>& part : parts) {
    Int sequence = 0;
    List<Box> boxes = plan_copy(part.shape, y.shape.all(), y.shape, [&](const Block& from, Block& to) {
      to.start += filled_to[sequence] * to.strides[axis];
      to.extents[axis] = from.extents[axis];
      filled_to[sequence++] += from.extents[axis];
    });
    copy_boxes(Backend<E>{}, boxes, part.read(), y.write());
    if (const auto to_part = gradient_edge(part)) wanted.push_back({to_part, part.shape, reversed(std::move(boxes))});
  }
  if constexpr (differentiable<E>) {
    if (wanted.empty()) return y;
    record(y, [wanted = std::move(wanted)](const Array<E>& dy) {
      for (const Piece& piece : wanted) {
        Array<E> gradient(piece.shape);
        copy_boxes(Backend<E>{}, piece.boxes, dy.read(), gradient.write());
        piece.to_part.add(std::move(gradient));
      }
    });
  }
  return y;
}

/// Along the batch of ragged parts, their sequences follow each other.
template <class E>
Array<E> concat_arrays(const List<Array<E>>& parts, int axis) {
  const Shape& first = parts[0].shape;
  if (axis > 0 || !first.ragged()) {
    Axis joined = joined_axis(parts, axis);
    joined.name = first[axis].name;
    return concat_along(parts, axis, std::move(joined));
  }
  List<Axis> axes = first.axes();
  axes[0].size = 0;
  List<Array<E>> flat_parts;
  for (const Array<E>& part : parts) {
    axes[0].size += part.shape[0].size;
    flat_parts.push_back(reshape(part, Shape({{{}, part.size()}})));
  }
  for (int other = 1; other < first.rank(); ++other) {
    List<Int> lengths;
    for (const Array<E>& part : parts) {
      const Axis& own = part.shape[other];
      if (!first[other].ragged()) check_same("concat", first[other], own);
      for (Int sequence = 0; sequence < part.shape[0].size; ++sequence) lengths.push_back(own.extent(sequence));
    }
    if (first[other].ragged()) axes[other].lengths = share(std::move(lengths));
  }
  return reshape(concat_arrays(flat_parts, 0), Shape(std::move(axes)));
}

template <class Out, class Joined, class Operands>
struct ConcatRules {
  using Type = Mistake<concat_needs_a_dim_for_each_operand<Out, Listed<Joined>>>;
};

template <class Out, class... As, class... Xs>
  requires(sizeof...(As) == sizeof...(Xs))
struct ConcatRules<Out, Types<As...>, Types<Xs...>> {
  using E = ElementOf<First<Types<Xs...>>>;
  using Dims = typename DimsOf<First<Types<Xs...>>>::template Replace<First<Types<As...>>, Out>;
  static constexpr bool all_static = (StaticDim<Out> && ... && StaticDim<As>);

  /// An operand in the result's order.
  template <class A>
  using Aligned = TensorOf<E, typename Dims::template Replace<Out, A>>;

  using Type =
      Gives<E, Dims, HasDims<DimsOf<Xs>, As>..., SameElement<E, ElementOf<Xs>>..., ValidLayout<Dims>,
            SameDims<typename Dims::template Replace<Out, As>, DimsOf<Xs>>...,
            std::conditional_t<(RaggedDim<As> || ...), Need<RaggedDim<Out>, dim_must_be_ragged<Out>>, NotRagged<Out>>,
            Need<!all_static || Out::extent == (As::extent + ...), sizes_differ<Out, dims<As...>>>>;
};

template <class Out, class Joined, class... Xs>
using ConcatRule = typename ConcatRules<Out, Joined, Types<Xs...>>::Type;

}  // namespace detail

/// `rt::concat<Out, A, B>(a, b)` joins the dim `A` of `a` and the dim `B` of `b` into the dim `Out`, for any number of
/// operands. Their other dims must be the same. Ragged dims are joined sequence by sequence, and along Batch the
/// sequences follow each other.
template <class Out, class... As, AnyTensor X, AnyTensor... Xs>
typename detail::ConcatRule<Out, Types<As...>, X, Xs...>::Result concat(const X& x, const Xs&... xs) {
  using Rules = detail::ConcatRules<Out, Types<As...>, Types<X, Xs...>>;
  const auto align = [](const typename Rules::template Aligned<As>&... aligned) {
    return detail::List<detail::Array<detail::Core<typename Rules::E>>>{detail::array_of(aligned)...};
  };
  return detail::typed<detail::ResultOf<typename Rules::Type>>(
      "concat", detail::concat_arrays(align(x, xs...), detail::axis_of<Out, typename Rules::Dims>));
}
template <class Out, class... As, AnyTensor X, AnyTensor... Xs>
typename detail::ConcatRule<Out, Types<As...>, X, Xs...>::Error concat(const X&, const Xs&...);

}  // namespace RAGTAG_NAMESPACE
