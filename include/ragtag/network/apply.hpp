// `rt::apply(x, a, b, c)`: stages in turn, with element-wise stages fused into one pass or into the layer before them.
#pragma once

#include "ragtag/network/stage.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// Converts to an `S`, but not to a base of it. A class that derives from a layer may do more in its `operator()`,
/// which the base's `with_epilogue` would skip.
template <class S>
struct Exactly {
  template <std::same_as<S> T>
  operator const T&() const;
};

/// The element-wise stages that wait to be fused, as a function of a formula. With none, that is `Unchanged`.
template <class Before, class S>
struct OneMoreStage {
  Before before;
  const S* stage;

  template <Formula A>
  auto operator()(const A& a) const {
    return (*stage)(before(a));
  }
};

template <class S, class X, class... O>
concept TakesEpilogue = requires(const X& x) { S::with_epilogue(Exactly<S>{}, x, Elementwise<Unchanged>{}, O{}...); };

struct NoLayer {};

/// What flows through the stages: a value, and work on it that is deferred so that it can be fused with the next stage.
/// That work is a layer that takes an epilogue, or element-wise stages, or the layer with those as its epilogue.
template <class X, class Layer, class F, class... O>
struct Pending {
  X value;
  const Layer* layer;
  F function;

  /// Does the deferred work.
  auto finish() && {
    constexpr bool has_layer = !std::is_same_v<Layer, NoLayer>;
    constexpr bool has_function = !std::is_same_v<decltype(function(Argument<0>{})), Argument<0>>;
    if constexpr (!has_layer && !has_function) return std::move(value);
    else if constexpr (!has_layer) return fuse(function, std::move(value));
    else if constexpr (!has_function) return call_stage(*layer, std::move(value), O{}...);
    else return call_with_epilogue();
  }

  auto call_with_epilogue() const {
    const ProfiledCall call(*layer);
    if constexpr (TakesEpilogue<Layer, X, O...>)
      return Layer::with_epilogue(*layer, value, elementwise(function), O{}...);
    else return Layer::with_epilogue(*layer, value, elementwise(function));
  }

  /// Defers an element-wise stage too. Any other stage makes it finish first.
  template <class S>
  auto operator>>(const S& stage) && {
    if constexpr (is_elementwise<S>) {
      return Pending<X, Layer, OneMoreStage<F, S>, O...>{
          .value = std::move(value), .layer = layer, .function = {.before = function, .stage = &stage}};
    } else {
      auto x = std::move(*this).finish();
      value = X();  // this object lasts until the last stage, and should not keep a buffer that long
      using Input = decltype(x);
      if constexpr (TakesEpilogue<S, Input, O...> || (!Accepts<S, Input, O...> && TakesEpilogue<S, Input>)) {
        return Pending<Input, S, Unchanged, O...>{.value = std::move(x), .layer = &stage, .function = {}};
      } else {
        auto y = call_stage(stage, std::move(x), O{}...);
        return Pending<decltype(y), NoLayer, Unchanged, O...>{.value = std::move(y), .layer = nullptr, .function = {}};
      }
    }
  }
};

/// A function that sends `x` through the stages that it is given.
template <class... O, class X>
auto run_in_turn(X&& x) {
  using Start = Pending<PlainTensor<X>, NoLayer, Unchanged, O...>;
  return [&x](const auto&... stages) { return (Start{std::forward<X>(x), nullptr, {}} >> ... >> stages).finish(); };
}

/// Carries a rule through the stages, up to the first mistake.
template <class R, class... O>
struct RuleSoFar {
  using Type = R;

  template <class S>
  auto operator>>(std::type_identity<S>) const {
    if constexpr (Broken<R>) return *this;
    else return RuleSoFar<StageRule<S, ResultOf<R>, O...>, O...>{};
  }
};

template <class X, class Stages, class... O>
struct InTurn;
template <class X, class... Ss, class... O>
struct InTurn<X, Types<Ss...>, O...> {
  using Type = typename decltype((RuleSoFar<Fine<X>, O...>{} >> ... >> std::type_identity<Ss>{}))::Type;
};

/// The rule of sending an `X` through a list of stages.
template <class X, class Stages, class... O>
using InTurnRule = typename InTurn<PlainTensor<X>, Stages, O...>::Type;

template <class S>
concept NotOver = !AnyOver<S>;

}  // namespace detail

/// Sends `x` through the stages, and fuses them as `a | b | c` would: `rt::apply(x, fc1, rt::gelu, fc2)`. It only
/// refers to the stages, so a module's members keep their names. A stage may be any function of a tensor.
template <AnyTensor X, detail::NotOver... Ss>
typename detail::InTurnRule<X, Types<Ss...>>::Result apply(X&& x, const Ss&... stages) {
  return detail::run_in_turn<>(std::forward<X>(x))(stages...);
}
template <AnyTensor X, detail::NotOver... Ss>
typename detail::InTurnRule<X, Types<Ss...>>::Error apply(X&&, const Ss&...);

/// The same, with an `rt::over<...>` for the stages that take one: `rt::apply(x, rt::over<Time>, conv, rt::relu)`.
template <AnyTensor X, class... Ds, class... Ss>
typename detail::InTurnRule<X, Types<Ss...>, Over<Ds...>>::Result apply(X&& x, Over<Ds...>, const Ss&... stages) {
  return detail::run_in_turn<Over<Ds...>>(std::forward<X>(x))(stages...);
}
template <AnyTensor X, class... Ds, class... Ss>
typename detail::InTurnRule<X, Types<Ss...>, Over<Ds...>>::Error apply(X&&, Over<Ds...>, const Ss&...);

}  // namespace RAGTAG_NAMESPACE
