// Running sums along a dim.
#pragma once

#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {

/// The options of `rt::cumsum`.
struct CumsumOptions {
  bool reverse = false;  ///< from each sequence's own end
  double step = 0;       ///< added to each entry first
};

namespace detail {

struct SummedLine {
  Int start, length;
};

/// Rows are the lines along the axis, and columns all that lies behind it. The sum is Kahan's, so its error does not
/// grow with the length.
template <class E>
struct RunningSum {
  Grid<E> grid;
  In<E, SummedLine> lines;
  CumsumOptions options;
  In<E> x;
  Out<E> y;
  Out<E> remainders;  // what rounding has left out of each sum; may be null

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    using V = typename At::Value;
    const SummedLine line = lines[at.row];
    V sum = math::all<V>(0);
    V remainder = sum;
    for (Int i = 0; i < line.length; ++i) {
      const Int index = line.start + (options.reverse ? line.length - 1 - i : i) * grid.length(at.row) + at.column;
      const V term = at.load(x + index) + math::all<V>(options.step) + remainder;
      const V before = sum;
      sum = sum + term;
      if constexpr (differentiable<E>) {
        const V zero = math::all<V>(0);
        remainder = math::select(sum - sum == zero, term - (sum - before), zero);  // none, unless the sum is finite
      }
      at.store(y + index, sum);
      if (remainders) at.store(remainders + index, remainder);
    }
  }
};

/// Not recorded.
template <class E>
Array<E> running_sums(const Array<E>& x, int axis, const CumsumOptions& options, Out<E> remainders = {}) {
  const Shape& shape = x.shape;
  List<SummedLine> lines;
  List<Int> widths{0};
  Int start = 0;
  for (Int sequence = 0; sequence < (axis == 0 ? 1 : shape[0].size); ++sequence) {
    const Int length = shape[axis].extent(sequence);
    const Int width = shape.product(axis + 1, shape.rank(), sequence);
    for (Int left = shape.product(1, axis, sequence); left > 0; --left, start += length * width) {
      lines.push_back({start, length});
      widths.push_back(widths.back() + width);
    }
  }
  Array<E> y(shape);
  const Rows<E> grid(widths);
  const auto table = upload<E>(lines);
  for_each(grid, RunningSum<E>{.grid = grid,
                               .lines = table.read(),
                               .options = options,
                               .x = x.read(),
                               .y = y.write(),
                               .remainders = remainders});
  return y;
}

template <class E>
Array<E> cumsum_along(const Array<E>& x, int axis, const CumsumOptions& options, Out<E> remainders = {}) {
  const TimedOp timed("cumsum");
  Array<E> y = running_sums(x, axis, options, remainders);
  if constexpr (differentiable<E>) {
    if (const auto to_x = gradient_edge(x))
      record(y, [=](const Array<E>& dy) { to_x.add(running_sums(dy, axis, {!options.reverse})); });
  }
  return y;
}

template <class D, class X>
using CumsumRule = DimRule<PlainTensor<X>, Arithmetic<ElementOf<X>>, HasDims<DimsOf<X>, D>, CanMoveLast<D, DimsOf<X>>>;

}  // namespace detail

/// The running sum along `D`, within each sequence. The result has the dims of `x`.
template <class D, AnyTensor X>
typename detail::CumsumRule<D, X>::Result cumsum(const X& x, const CumsumOptions& options = {}) {
  return PlainTensor<X>(detail::cumsum_along(detail::array_of(x), detail::axis_of<D, DimsOf<X>>, options));
}
template <class D, AnyTensor X>
typename detail::CumsumRule<D, X>::Error cumsum(const X&, const CumsumOptions& = {});

}  // namespace RAGTAG_NAMESPACE
