// Reductions over named dims, or over all. They respect lengths: nothing but real values is counted.
#pragma once

#include "ragtag/expr/fuse.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class E>
Array<E> sum_over(const Array<E>& x, const Axes& axes) {
  const TimedOp timed("reduce");
  Array<E> y = reduce_values(x, axes, Add{});
  if (const auto to_x = gradient_edge(x)) {
    record(y, [to_x, kept = x.shape.all() - axes, shape = x.shape](const Array<E>& dy) {
      to_x.add(broadcast_values(dy, kept, shape));
    });
  }
  return y;
}

/// For axes along which all results have the same count. The mean of no values is zero.
template <class E>
Array<E> uniform_mean_over(const Array<E>& x, const Axes& axes) {
  Array<E> total = sum_over(x, axes);
  const Int count = x.size() / larger(total.size(), 1);
  return map(Argument<0>{} / larger(count, 1), std::move(total));
}

template <class E>
Array<E> mean_over(const Array<E>& x, const Axes& axes) {
  const Shape& shape = x.shape;
  if (!shape.ragged() || axes.has(0)) return uniform_mean_over(x, axes);
  Array<E> total = sum_over(x, axes);
  List<Int> counts(shape[0].size, 1);
  for (Int sequence = 0; sequence < counts.size(); ++sequence) {
    for (const int axis : axes) counts[sequence] *= larger(shape[axis].extent(sequence), 1);
  }
  const auto divisors = from_values<E>(shape.pick({0}), counts);
  return map("mean", Argument<0>{} / Argument<1>{},
             Operands<E, 2>{Operand<E>{&total, total.shape.all(), true}, {&divisors, {0}}});
}

/// The mean of everything, as of a loss, compiles no kernel for counts that differ.
template <bool of_everything, class E>
Array<E> mean_of(const Array<E>& x, const Axes& axes) {
  if constexpr (of_everything) return uniform_mean_over(x, axes);
  else return mean_over(x, axes);
}

/// Equal extremes share the gradient.
template <class Op, class E>
Array<E> extreme_over(const Array<E>& x, const Axes& axes) {
  const TimedOp timed("reduce");
  Array<E> y = reduce_values(x, axes, Op{});
  if (const auto to_x = gradient_edge(x)) {
    record(y, [to_x, axes, x = x.detached(), y = y.detached()](const Array<E>& dy) {
      const Axes kept = x.shape.all() - axes;
      const Array<E> hits =
          evaluate(x.shape, formula(Matches{}, Argument<0>{}, Argument<1>{}), Operands<E, 2>{whole(x), {&y, kept}});
      const Array<E> ties = reduce_values(hits, axes, Add{});
      to_x.add(evaluate(x.shape, Argument<0>{} * Argument<1>{} / Argument<2>{},
                        Operands<E, 3>{whole(hits), {&dy, kept}, {&ties, kept}}));
    });
  }
  return y;
}

template <class Dims, class... Reduced>
using ReducedDims = std::conditional_t<sizeof...(Reduced) == 0, Dims, Types<Reduced...>>;

template <class E, class Dims, class... Reduced>
using ReduceRule = Gives<
    E, Without<Dims, ReducedDims<Dims, Reduced...>>, Numbers<E>, HasDims<Dims, Reduced...>,
    Need<std::is_void_v<FirstRepeated<Reduced...>>, dim_occurs_twice<FirstRepeated<Reduced...>, dims<Reduced...>>>>;

}  // namespace detail

/// The sum over the named dims, which the result lacks: `rt::sum<Time>(x)`. With none named, it is over all.
template <class... Reduced, class E, class... Ds>
typename detail::ReduceRule<E, Types<Ds...>, Reduced...>::Result sum(const Tensor<E, Ds...>& x) {
  using Dims = Types<Ds...>;
  constexpr auto axes = detail::axes_of<detail::ReducedDims<Dims, Reduced...>, Dims>;
  return detail::ResultOf<detail::ReduceRule<E, Dims, Reduced...>>(detail::sum_over(detail::array_of(x), axes));
}
template <class... Reduced, class E, class... Ds>
typename detail::ReduceRule<E, Types<Ds...>, Reduced...>::Error sum(const Tensor<E, Ds...>&);

/// The mean over the named dims, or over all, which the result lacks. It counts only real values; of none it is 0.
template <class... Reduced, class E, class... Ds>
typename detail::ReduceRule<E, Types<Ds...>, Reduced...>::Result mean(const Tensor<E, Ds...>& x) {
  using Dims = Types<Ds...>;
  constexpr auto axes = detail::axes_of<detail::ReducedDims<Dims, Reduced...>, Dims>;
  constexpr bool of_everything = sizeof...(Reduced) == 0;
  return detail::ResultOf<detail::ReduceRule<E, Dims, Reduced...>>(
      detail::mean_of<of_everything>(detail::array_of(x), axes));
}
template <class... Reduced, class E, class... Ds>
typename detail::ReduceRule<E, Types<Ds...>, Reduced...>::Error mean(const Tensor<E, Ds...>&);

/// The maximum over the named dims, or over all, which the result lacks. Of no values it is minus infinity.
template <class... Reduced, class E, class... Ds>
typename detail::ReduceRule<E, Types<Ds...>, Reduced...>::Result max(const Tensor<E, Ds...>& x) {
  using Dims = Types<Ds...>;
  constexpr auto axes = detail::axes_of<detail::ReducedDims<Dims, Reduced...>, Dims>;
  return detail::ResultOf<detail::ReduceRule<E, Dims, Reduced...>>(
      detail::extreme_over<detail::Maximum>(detail::array_of(x), axes));
}
template <class... Reduced, class E, class... Ds>
typename detail::ReduceRule<E, Types<Ds...>, Reduced...>::Error max(const Tensor<E, Ds...>&);

/// The minimum over the named dims, or over all, which the result lacks. Of no values it is plus infinity.
template <class... Reduced, class E, class... Ds>
typename detail::ReduceRule<E, Types<Ds...>, Reduced...>::Result min(const Tensor<E, Ds...>& x) {
  using Dims = Types<Ds...>;
  constexpr auto axes = detail::axes_of<detail::ReducedDims<Dims, Reduced...>, Dims>;
  return detail::ResultOf<detail::ReduceRule<E, Dims, Reduced...>>(
      detail::extreme_over<detail::Minimum>(detail::array_of(x), axes));
}
template <class... Reduced, class E, class... Ds>
typename detail::ReduceRule<E, Types<Ds...>, Reduced...>::Error min(const Tensor<E, Ds...>&);

}  // namespace RAGTAG_NAMESPACE
