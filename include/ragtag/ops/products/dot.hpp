// `rt::dot<Hidden>(a, b)`: contracts the named dims. Other dims that both have are batched; the rest are kept.
#pragma once

#include "ragtag/expr/fuse.hpp"
#include "ragtag/ops/products/contraction.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class E>
Array<E> dot_labelled(const Array<E>& a, const Axes& a_labels, const Array<E>& b, const Axes& b_labels,
                      const Axes& result) {
  const TimedOp timed("dot");
  const Labelled<E> left{a.detached(), a_labels};
  const Labelled<E> right{b.detached(), b_labels};
  for (const int label : a_labels& b_labels) check_same("dot", left.axis(label), right.axis(label));
  Array<E> y = contract(left, right, result);
  if (const auto to_a = gradient_edge(a), to_b = gradient_edge(b); to_a || to_b) {
    record(y, [=](const Array<E>& dy) {
      if (to_a) to_a.add(contract<E>({dy, result}, right, left.labels));
      if (to_b) to_b.add(contract<E>(left, {dy, result}, right.labels));
    });
  }
  return y;
}

template <class A, class B, class... Summed>
using DotDims = BatchFirst<Without<Union<Shared<DimsOf<A>, DimsOf<B>>, DimsOf<A>, DimsOf<B>>, Types<Summed...>>>;

template <class A, class B, class... Summed>
using DotRule = Gives<ElementOf<A>, DotDims<A, B, Summed...>, Alike<A, B>, HasDims<DimsOf<A>, Summed...>,
                      HasDims<DimsOf<B>, Summed...>>;

}  // namespace detail

/// Multiplies `a` and `b` and sums over the named dims, which both must have: `rt::dot<Hidden>(a, b)`. Other dims that
/// both have are batched, and any dim may be ragged. The result has the batched dims, then the rest of `a`'s, then the
/// rest of `b`'s.
template <class Summed, class... More, AnyTensor A, AnyTensor B>
typename detail::DotRule<A, B, Summed, More...>::Result dot(const A& a, const B& b) {
  using Result = detail::ResultOf<detail::DotRule<A, B, Summed, More...>>;
  using All = detail::AllDims<A, B>;
  return Result(detail::dot_labelled(detail::array_of(a), detail::axes_of<DimsOf<A>, All>, detail::array_of(b),
                                     detail::axes_of<DimsOf<B>, All>, detail::axes_of<DimsOf<Result>, All>));
}
template <class Summed, class... More, AnyTensor A, AnyTensor B>
typename detail::DotRule<A, B, Summed, More...>::Error dot(const A&, const B&);

}  // namespace RAGTAG_NAMESPACE
