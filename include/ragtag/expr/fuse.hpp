// `rt::fuse`: an element-wise formula over tensors as one kernel.
#pragma once

#include "ragtag/expr/map.hpp"
#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {

/// The type of `rt::outer`.
struct Outer {};

/// Lets the result of `fuse` have dims that no single operand has together.
inline constexpr Outer outer{};

namespace detail {

/// Batch moves to the front if there is a ragged dim.
template <class Dims>
using BatchFirst = std::conditional_t<RaggedDims<Dims>::size == 0, Dims, Union<Shared<Dims, Types<Batch>>, Dims>>;

template <class... Xs>
using AllDims = Union<DimsOf<Xs>...>;

/// The dims of the first operand that has them all, or void.
template <class... Xs>
using LeadingDims = First<Join<KeepIf<covers<DimsOf<Xs>, AllDims<Xs...>>, DimsOf<Xs>>...>>;

template <class... Xs>
using Alike = All<Numbers<ElementOf<Xs>>..., SameElement<ElementOf<First<Types<Xs...>>>, ElementOf<Xs>>...>;

/// In a formula a mask counts as its 0 and 1.
template <class X>
using FormulaElement = std::conditional_t<MaskElement<ElementOf<X>>, Core<ElementOf<X>>, ElementOf<X>>;

template <class... Xs>
using Fusable =
    All<Arithmetic<FormulaElement<Xs>>..., SameElement<FormulaElement<First<Types<Xs...>>>, FormulaElement<Xs>>...>;

/// Empty for other operands: clang forms an operator's return type before it checks the constraints.
template <class... Xs>
struct FuseRules {};

template <AnyTensor... Xs>
struct FuseRules<Xs...> {
  using E = FormulaElement<First<Types<Xs...>>>;
  using Outer = Gives<E, BatchFirst<AllDims<Xs...>>, Fusable<Xs...>>;
  static constexpr bool led = !std::is_void_v<LeadingDims<Xs...>>;
  using Inner = Gives<E, std::conditional_t<led, LeadingDims<Xs...>, Types<>>, Fusable<Xs...>,
                      Need<led, no_operand_has_every_dim<Listed<DimsOf<Xs>>...>>>;
};

template <class... Xs>
using FuseRule = typename FuseRules<std::remove_cvref_t<Xs>...>::Inner;
template <class... Xs>
using OuterRule = typename FuseRules<std::remove_cvref_t<Xs>...>::Outer;

/// Runs the user's function once, on placeholders.
template <class F, int... I>
auto capture(const F& f, std::integer_sequence<int, I...>) {
  return as_formula(f(Argument<I>{}...));
}

/// What a forwarding reference deduces for an rvalue tensor that is no parameter.
template <class X>
concept Temporary = std::is_same_v<X, PlainTensor<X>>;

/// A temporary lasts to the end of its statement. It lets go sooner, so that the next op can take its buffer too.
template <class X>
void release(X&& x) {
  if constexpr (Temporary<X>) Access::array(x).storage = {};
}

template <class Result, class F, class... Xs>
Result fuse_into(std::string_view op, const F& f, Xs&&... xs) {
  using E = Core<ElementOf<Result>>;
  constexpr int count = sizeof...(Xs);
  Result y(map(op, capture(f, std::make_integer_sequence<int, count>{}),
               Operands<E, count>{Operand<E>{&array_of(xs), axes_of<DimsOf<Xs>, DimsOf<Result>>, Temporary<Xs>}...}));
  (release(std::forward<Xs>(xs)), ...);
  return y;
}

}  // namespace detail

/// `f(x, xs...)` element by element, as one kernel forward and one backward: `rt::fuse([](auto a, auto b) { return a *
/// rt::tanh(b); }, x, y)`. Operands are aligned by tag, and repeat along the dims that they lack. One of them must have
/// every dim, and the result has its dims.
template <class F, AnyTensor X, AnyTensor... Xs>
typename detail::FuseRule<X, Xs...>::Result fuse(const F& f, X&& x, Xs&&... xs) {
  return detail::fuse_into<detail::ResultOf<detail::FuseRule<X, Xs...>>>("fuse", f, std::forward<X>(x),
                                                                         std::forward<Xs>(xs)...);
}
template <AnyTensor X, AnyTensor... Xs>
typename detail::FuseRule<X, Xs...>::Error fuse(detail::Anything, X&&, Xs&&...);

/// As `fuse` without `rt::outer`, but the result has every operand's dims, in order of appearance.
template <class F, AnyTensor X, AnyTensor... Xs>
typename detail::OuterRule<X, Xs...>::Result fuse(Outer, const F& f, X&& x, Xs&&... xs) {
  return detail::fuse_into<detail::ResultOf<detail::OuterRule<X, Xs...>>>("fuse", f, std::forward<X>(x),
                                                                          std::forward<Xs>(xs)...);
}
template <AnyTensor X, AnyTensor... Xs>
typename detail::OuterRule<X, Xs...>::Error fuse(Outer, detail::Anything, X&&, Xs&&...);

}  // namespace RAGTAG_NAMESPACE
