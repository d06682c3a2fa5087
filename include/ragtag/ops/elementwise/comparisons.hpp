// Comparisons give masks, which `&&`, `||` and `!` combine and `rt::where` selects by. All work inside `rt::fuse` too.
#pragma once

#include "ragtag/expr/operators.hpp"
#include "ragtag/kernels/formulas/comparisons.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class R>
struct AsMask : R {};
template <class X>
struct AsMask<Fine<X>> : Fine<TensorOf<Mask<ElementOf<X>>, DimsOf<X>>> {};

template <class A, class B>
using CompareRule = AsMask<PairRule<A, B>>;

template <class X>
concept AnyMask = AnyTensor<X> && MaskElement<ElementOf<X>>;

template <class Op, class A, class B>
auto compare(A&& a, B&& b) {
  return ResultOf<CompareRule<A, B>>(array_of(combine<Op>(std::forward<A>(a), std::forward<B>(b))));
}

/// A number stands in for an operand without dims.
template <class Like, class X>
using OperandOf = std::conditional_t<AnyTensor<X>, std::remove_cvref_t<X>, Tensor<FormulaElement<Like>>>;

template <class M, class A, class B>
using WhereRule = std::conditional_t<AnyMask<M>, FuseRule<OperandOf<M, A>, OperandOf<M, B>, M>,
                                     Mistake<expected_mask<but_got<ElementOf<M>>>>>;

template <class Like, class X>
decltype(auto) as_operand(const X& x) {
  check_exact<FormulaElement<Like>>(x);
  if constexpr (AnyTensor<X>) return x;
  else return OperandOf<Like, X>(filled<FormulaElement<Like>>(Shape(List<Axis>{}), static_cast<double>(x)));
}

}  // namespace detail

#define RAGTAG_DETAIL_COMPARISON(symbol, Op, ...)                            \
  template <class A, class B>                                                \
    requires(__VA_ARGS__)                                                    \
  typename detail::CompareRule<A, B>::Result operator symbol(A&& a, B&& b) { \
    return detail::compare<Op>(std::forward<A>(a), std::forward<B>(b));      \
  }                                                                          \
  template <class A, class B>                                                \
    requires(__VA_ARGS__)                                                    \
  typename detail::CompareRule<A, B>::Error operator symbol(A&&, B&&);

RAGTAG_DETAIL_COMPARISON(==, detail::Equal, detail::TensorPair<A, B>)
RAGTAG_DETAIL_COMPARISON(!=, detail::NotEqual, detail::TensorPair<A, B>)
RAGTAG_DETAIL_COMPARISON(<, detail::Less, detail::TensorPair<A, B>)
RAGTAG_DETAIL_COMPARISON(<=, detail::LessEqual, detail::TensorPair<A, B>)
RAGTAG_DETAIL_COMPARISON(>, detail::Greater, detail::TensorPair<A, B>)
RAGTAG_DETAIL_COMPARISON(>=, detail::GreaterEqual, detail::TensorPair<A, B>)
RAGTAG_DETAIL_COMPARISON(&&, detail::And, detail::AnyMask<A>&& detail::AnyMask<B>)
RAGTAG_DETAIL_COMPARISON(||, detail::Or, detail::AnyMask<A>&& detail::AnyMask<B>)

#undef RAGTAG_DETAIL_COMPARISON

/// True where the mask is false.
template <class E, class... Ds>
Tensor<Mask<E>, Ds...> operator!(const Tensor<Mask<E>, Ds...>& mask) {
  return mask == 0;
}

/// `a` where the mask is true, and `b` elsewhere. Either may be a number.
template <AnyTensor M, detail::TensorOrNumber A, detail::TensorOrNumber B>
typename detail::WhereRule<M, A, B>::Result where(const M& mask, const A& a, const B& b) {
  using Select = detail::Where<detail::Argument<2>, detail::Argument<0>, detail::Argument<1>>;
  return detail::fuse_into<detail::ResultOf<detail::WhereRule<M, A, B>>>(
      "where", [](auto...) { return Select{}; }, detail::as_operand<M>(a), detail::as_operand<M>(b), mask);
}
template <AnyTensor M, detail::TensorOrNumber A, detail::TensorOrNumber B>
typename detail::WhereRule<M, A, B>::Error where(const M&, const A&, const B&);

/// The same inside `rt::fuse`.
template <detail::Formula C, detail::Term A, detail::Term B>
constexpr auto where(const C& condition, const A& a, const B& b) {
  return detail::Where<C, decltype(detail::as_formula(a)), decltype(detail::as_formula(b))>{
      condition, detail::as_formula(a), detail::as_formula(b)};
}

/// Rounds down. No gradient passes it.
inline constexpr auto floor = detail::function<detail::Floor>();
/// Rounds up. No gradient passes it.
inline constexpr auto ceil = detail::function<detail::Ceil>();

/// a / b rounded down, as by Python's `//`. It is exact on integers. Either may be a number.
inline constexpr detail::BinaryFunction<detail::FloorDivide> floor_divide{};
/// What `rt::floor_divide` leaves, with the sign of b, as by Python's `%`.
inline constexpr detail::BinaryFunction<detail::Remainder> remainder{};

/// `rt::remainder(a, b)`
template <class A, class B>
  requires detail::TensorPair<A, B>
typename detail::PairRule<A, B>::Result operator%(A&& a, B&& b) {
  return remainder(std::forward<A>(a), std::forward<B>(b));
}
template <class A, class B>
  requires detail::TensorPair<A, B>
typename detail::PairRule<A, B>::Error operator%(A&&, B&&);

}  // namespace RAGTAG_NAMESPACE
