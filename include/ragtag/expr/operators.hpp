// + - * / on tensors. Each returns a tensor at once, in the buffer of a temporary operand if there is one.
#pragma once

#include "ragtag/expr/elementwise.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// `a += b` cannot give `a` new dims.
template <class A, class B>
using UpdateRule =
    DimRule<A&,
            Need<covers<DimsOf<A>, DimsOf<std::conditional_t<AnyTensor<B>, B, A>>>,
                 expected_dims<Listed<DimsOf<A>>,
                               typename DimsOf<std::conditional_t<AnyTensor<B>, B, A>>::template Into<but_got>>>,
            PairRule<A, B>>;

}  // namespace detail

#define RAGTAG_DETAIL_OPERATOR(symbol, Op)                                         \
  template <class A, class B>                                                      \
    requires detail::TensorPair<A, B>                                              \
  typename detail::PairRule<A, B>::Result operator symbol(A&& a, B&& b) {          \
    return detail::combine<Op>(std::forward<A>(a), std::forward<B>(b));            \
  }                                                                                \
  template <class A, class B>                                                      \
    requires detail::TensorPair<A, B>                                              \
  typename detail::PairRule<A, B>::Error operator symbol(A&&, B&&);                \
                                                                                   \
  template <AnyTensor A, detail::TensorOrNumber B>                                 \
  typename detail::UpdateRule<A, B>::Result operator symbol##=(A& a, const B& b) { \
    return a = detail::combine<Op>(std::move(a), b);                               \
  }                                                                                \
  template <AnyTensor A, detail::TensorOrNumber B>                                 \
  typename detail::UpdateRule<A, B>::Error operator symbol##=(A&, const B&);

RAGTAG_DETAIL_OPERATOR(+, detail::Add)
RAGTAG_DETAIL_OPERATOR(-, detail::Subtract)
RAGTAG_DETAIL_OPERATOR(*, detail::Multiply)
RAGTAG_DETAIL_OPERATOR(/, detail::Divide)

#undef RAGTAG_DETAIL_OPERATOR

/// Negates each value.
template <AnyTensor X>
typename detail::FuseRule<X>::Result operator-(X&& x) {
  return detail::function<detail::Negate>()(std::forward<X>(x));
}

}  // namespace RAGTAG_NAMESPACE
