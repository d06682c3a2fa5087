// Gated linear units (Dauphin and others, 2017). The kernels read both halves where they lie.
#pragma once

#include "ragtag/ops/elementwise/activations.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// The grid is the result's. Each of its rows comes from a row of `x` that is twice as long.
template <class E>
struct Halves {
  Grid<E> grid;
  In<E> x;

  /// Where a place's value lies in the first or second half.
  template <class At>
  RAGTAG_FORMULA Int index(const At& at, int half) const {
    return 2 * at.index - at.column + half * grid.length(at.row);
  }

  template <class At>
  RAGTAG_FORMULA WithArguments<At, 2> operator()(const At& at) const {
    return {at, {at.load(x + index(at, 0)), at.load(x + index(at, 1))}};
  }
};

template <class E, class F>
struct GateForward {
  Halves<E> halves;
  F f;
  Out<E> y;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    at.store(y + at.index, f(halves(at)));
  }
};

template <class E, class F>
struct GateBackward {
  Halves<E> halves;
  F f;
  In<E> dy;
  Out<E> dx;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    using V = typename At::Value;
    V sums[2] = {math::all<V>(0), math::all<V>(0)};
    f.backward(f.evaluate(halves(at)), at.load(dy + at.index), sums);
    at.store(dx + halves.index(at, 0), sums[0]);
    at.store(dx + halves.index(at, 1), sums[1]);
  }
};

/// f(first half, second half) of an axis.
template <class E, class F>
Array<E> gate_halves(const Array<E>& x, int axis, const F& f) {
  const TimedOp timed("glu");
  const Axis& whole = x.shape[axis];
  check_divides("glu", "the halves", 2, whole.name, whole.size);
  Array<E> y(x.shape.with(axis, {whole.name, whole.size / 2}));
  const Rows<E> rows = rows_of<E>(y.shape, axis);
  for_each(rows, GateForward<E, F>{.halves = {rows, x.read()}, .f = f, .y = y.write()});
  if (const auto to_x = gradient_edge(x)) {
    record(y, [to_x, rows, f, x = x.detached()](const Array<E>& dy) {
      Array<E> dx(x.shape);
      for_each(rows, GateBackward<E, F>{.halves = {rows, x.read()}, .f = f, .dy = dy.read(), .dx = dx.write()});
      to_x.add(std::move(dx));
    });
  }
  return y;
}

template <class Out, class In, class X>
using GluRule = FeatureRule<
    In, Out, ElementOf<X>, X, Numbers<ElementOf<X>>, NotRagged<In>, CanMoveLast<In, DimsOf<X>>,
    Need<!StaticDim<In> || !StaticDim<Out> || In::extent == 2 * Out::extent, sizes_differ<In, dims<Out, Out>>>>;

}  // namespace detail

/// activation(a) * gate(b), where a and b are the halves of the dim `In`, which becomes `Out`.
template <class Out, class In, AnyTensor X, class Activation = decltype(identity), class Gate = decltype(sigmoid)>
typename detail::GluRule<Out, In, X>::Result glu(const X& x, const Activation& activation = identity,
                                                 const Gate& gate = sigmoid) {
  const auto gated = activation(detail::Argument<0>{}) * gate(detail::Argument<1>{});
  return detail::typed<detail::ResultOf<detail::GluRule<Out, In, X>>>(
      "glu", detail::gate_halves(detail::array_of(x), detail::axis_of<In, DimsOf<X>>, gated));
}
template <class Out, class In, AnyTensor X, class... Functions>
typename detail::GluRule<Out, In, X>::Error glu(const X&, const Functions&...);

}  // namespace RAGTAG_NAMESPACE
