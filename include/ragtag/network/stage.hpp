// What a network expression, or a wrapper of your own, knows of a stage: how to call it, and which dims it takes and
// gives.
#pragma once

#include "ragtag/expr/elementwise.hpp"
#include "ragtag/module/clone.hpp"
#include "ragtag/module/profiled_call.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class S>
inline constexpr bool is_elementwise = false;
template <class F>
inline constexpr bool is_elementwise<Elementwise<F>> = true;

template <class S>
struct DeclaredInput {
  using Type = void;
};
template <class S>
  requires AnyDim<typename S::Input>
struct DeclaredInput<S> {
  using Type = typename S::Input;
};
template <class S>
struct DeclaredOutput {
  using Type = void;
};
template <class S>
  requires AnyDim<typename S::Output>
struct DeclaredOutput<S> {
  using Type = typename S::Output;
};

}  // namespace detail

/// A module or an element-wise function, or a reference to one: what `|` joins.
template <class S>
concept AnyStage = AnyModule<std::remove_cvref_t<S>> || detail::is_elementwise<std::remove_cvref_t<S>>;

/// The feature dim that a stage takes, which it declares as `using Input = D;`. Void if it declares none.
template <class S>
using InputOf = typename detail::DeclaredInput<std::remove_cvref_t<S>>::Type;

/// The feature dim that a stage gives, which it declares as `using Output = D;`. Void if it declares none.
template <class S>
using OutputOf = typename detail::DeclaredOutput<std::remove_cvref_t<S>>::Type;

/// A stage that gives whichever feature dim it gets, and says so: `static constexpr bool keeps_dims = true;`.
template <class S>
concept KeepsDims = S::keeps_dims;

namespace detail {

/// The rule that one stage's declared output is the next one's declared input.
template <class Given, class Needed>
using Feeds = Need<std::is_void_v<Given> || std::is_void_v<Needed> || std::is_same_v<Given, Needed>,
                   stage_gives_dim<Given, but_next_stage_needs<Needed>>>;

/// The rule that a stage can be taken as it was passed. One with parameters must be moved or cloned, since a copy would
/// look like a shared layer and not be one.
template <class S>
using Takeable =
    Need<std::is_constructible_v<std::remove_cvref_t<S>, S>, stage_must_be_moved_or_cloned<std::remove_cvref_t<S>>>;

// decltype, unlike std::invocable, accepts a call that returns one of the undefined mistakes.
template <class S, class... Args>
using CallType = decltype(std::declval<const S&>()(std::declval<Args>()...));
template <class S, class... Args>
concept Accepts = requires { typename CallType<S, Args...>; };
template <class T>
concept Defined = requires { sizeof(T); };

/// The rule behind a call's type, which is a result or one of the undefined mistakes.
template <class Y>
using RuleOfType = std::conditional_t<Defined<Y>, Fine<std::remove_cvref_t<Y>>, Mistake<Y>>;

/// Whether `X` lacks the dim that a stage declares as its input. That of labels may be the dim of their classes.
template <class S, class X>
concept LacksInput = !std::is_void_v<InputOf<S>> && AnyTensor<X> && !DimsOf<X>::template has<InputOf<S>> &&
                     !ElementTraits<ElementOf<X>>::ClassDims::template has<InputOf<S>>;

template <class S, class X, class... O>
constexpr auto stage_rule() {
  // This comes first: a call that deduces its return type would fail deep inside the stage.
  if constexpr (LacksInput<S, X>) {
    return LayerInput<InputOf<S>, DimsOf<X>>{};
  } else if constexpr (Accepts<S, X, O...>) {
    return RuleOfType<CallType<S, X, O...>>{};
  } else if constexpr (sizeof...(O) > 0) {
    return stage_rule<S, X>();
  } else {
    return Mistake<stage_cannot_take<S, X>>{};
  }
}

template <class Inner, class X>
constexpr auto same_dims_rule() {
  if constexpr (Broken<Inner>) return Inner{};
  else
    return DimRule<X, SameDims<DimsOf<X>, DimsOf<ResultOf<Inner>>>,
                   SameElement<ElementOf<X>, ElementOf<ResultOf<Inner>>>>{};
}

}  // namespace detail

/// Calls a stage as a chain would: with `over` if it takes one, and else without.
template <class S, class X, AnyOver... O>
auto call_stage(const S& stage, X&& x, O... over) {
  const ProfiledCall call(stage);
  if constexpr (detail::Accepts<S, X, O...>) return stage(std::forward<X>(x), over...);
  else return stage(std::forward<X>(x));
}

/// The `DimRule` of `rt::call_stage` on an `X`. `O` is the type of an `rt::over<...>`, or nothing.
template <class S, class X, class... O>
using StageRule = decltype(detail::stage_rule<S, std::remove_cvref_t<X>, O...>());

/// The tensor that a layer or any other stage gives for an `X`: `rt::OutputType<Lstm, X, rt::Over<Time>>`.
template <class S, class X, class... O>
using OutputType = typename StageRule<S, X, O...>::Result;

/// As `StageRule`, for a stage whose result must have the dims of its input. The rule's result is that input's type.
template <class S, class X, class... O>
using SameDimsRule = decltype(detail::same_dims_rule<StageRule<S, PlainTensor<X>, O...>, PlainTensor<X>>());

/// The `DimRule` of a function that takes over a stage, as `S&&`, and returns it in a `Wrapper`. The stage's declared
/// output must fit its own input, as in `rt::residual` and `rt::repeat`.
template <template <class> class Wrapper, class S>
using LoopRule = DimRule<Wrapper<std::remove_cvref_t<S>>, detail::Takeable<S>, detail::Feeds<OutputOf<S>, InputOf<S>>>;

}  // namespace RAGTAG_NAMESPACE
