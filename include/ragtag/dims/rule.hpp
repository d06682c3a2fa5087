// Dim rules. An op or a layer states its rule as a `DimRule`, and has two overloads. One returns the rule's `Result`.
// The other is only declared, and returns its `Error`. That puts the error at the caller's line, and keeps it short.
#pragma once

#include "ragtag/dims/dim.hpp"
#include "ragtag/dims/mistakes.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class R = void>
struct Fine {
  using Result = R;
};
template <class Problem>
struct Mistake {
  using Error = Problem;
};

/// Takes a lambda in an overload that is only declared; with its own type g++ would add a second error.
struct Anything {
  Anything(const auto&) {}
};

template <class R>
concept Broken = requires { typename R::Error; };

template <class Result, class... Checks>
struct FirstMistake {
  using Type = Fine<Result>;
};
template <class Result, class Passed, class... Rest>
struct FirstMistake<Result, Fine<Passed>, Rest...> : FirstMistake<Result, Rest...> {};
template <class Result, class Problem, class... Rest>
struct FirstMistake<Result, Mistake<Problem>, Rest...> {
  using Type = Mistake<Problem>;
};

template <class Check>
struct VerdictOn {
  using Type = Check;
};
template <class Problem>
struct VerdictOn<Mistake<Problem>> {
  using Type = Problem;
};

template <class... Checks>
using All = typename FirstMistake<void, Checks...>::Type;

template <class Dims>
using InputHas = typename Dims::template Into<but_input_has>;
template <class Dims>
using Listed = typename Dims::template Into<dims>;

}  // namespace detail

/// A type with the member `Result` if all checks pass. Else it has the member `Error`, the first check's problem. A
/// rule can be a check of another rule.
template <class Result, class... Checks>
using DimRule = typename detail::FirstMistake<Result, Checks...>::Type;

/// A check of your own. `Problem` is a template that is declared but never defined, with a name that says what is wrong
/// and the dims as its arguments.
template <bool holds, class Problem>
using Need = std::conditional_t<holds, detail::Fine<>, detail::Mistake<Problem>>;

/// Reports a check where no return type can carry it, as in a class: `static_assert(sizeof(Verdict<Check>) > 0);`.
template <class Check>
using Verdict = typename detail::VerdictOn<Check>::Type;

/// The check that each of `Wanted` is in the list `Dims`.
template <class Dims, class... Wanted>
using HasDims = detail::All<Need<Dims::template has<Wanted>, op_needs_dim<Wanted, detail::InputHas<Dims>>>...>;

/// The check that `D` is not ragged.
template <class D>
using NotRagged = Need<!RaggedDim<D>, dim_must_not_be_ragged<D>>;

/// The check that two lists have the same dims, in any order.
template <class Wanted, class Got>
using SameDims =
    Need<detail::same_set<Wanted, Got>, expected_dims<detail::Listed<Wanted>, typename Got::template Into<but_got>>>;

/// The check that two element types are the same.
template <class Wanted, class Got>
using SameElement = Need<std::is_same_v<Wanted, Got>, expected_element<Wanted, but_got<Got>>>;

/// The check that the size of `Divisor` divides that of `D`. It passes if either is known only at run time.
template <class D, class Divisor>
using MultipleOf = Need<!StaticDim<D> || !StaticDim<Divisor> ||
                            (Divisor::extent > 0 && D::extent % detail::larger(Divisor::extent, 1) == 0),
                        size_must_be_a_multiple<D, Divisor>>;

namespace detail {

template <class Dims, class List>
struct HasAll;
template <class Dims, class... Wanted>
struct HasAll<Dims, Types<Wanted...>> {
  using Type = HasDims<Dims, Wanted...>;
};

template <class D, class Dims>
using LayerInput = Need<Dims::template has<D>, layer_needs_dim<D, InputHas<Dims>>>;

/// The check that the step of a loop or a search can be called with these arguments.
template <class Step, class... Arguments>
using StepTakes = Need<std::is_invocable_v<const Step&, Arguments...>, step_cannot_take<Arguments...>>;

/// Batch cannot move behind a ragged dim.
template <class D, class Dims>
using CanMoveLast = Need<!std::is_same_v<D, Batch> || RaggedDims<Dims>::size == 0,
                         ragged_dim_needs_batch_first<First<RaggedDims<Dims>>, Listed<Dims>>>;

template <class Dims>
struct LayoutCheck;
template <class... Ds>
struct LayoutCheck<Types<Ds...>> {
  using FirstRagged = First<RaggedDims<Types<Ds...>>>;
  using Type = All<Need<AnyDim<Ds>, not_a_dim<Ds>>...,
                   Need<std::is_void_v<FirstRepeated<Ds...>>, dim_occurs_twice<FirstRepeated<Ds...>, dims<Ds...>>>,
                   Need<std::is_void_v<FirstRagged> || std::is_same_v<First<Types<Ds...>>, Batch>,
                        ragged_dim_needs_batch_first<FirstRagged, dims<Ds...>>>>;
};

/// Whether a tensor can have these dims.
template <class Dims>
using ValidLayout = typename LayoutCheck<Dims>::Type;

}  // namespace detail

/// The check that sequences can run along `Time`: it is in the list `Dims`, and is neither `Batch` nor `Feature`.
template <class Time, class Dims, class Feature = void>
using RunsOver =
    detail::All<detail::LayerInput<Time, Dims>,
                Need<!std::is_same_v<Time, Batch> && !std::is_same_v<Time, Feature>, cannot_run_over<Time>>>;

}  // namespace RAGTAG_NAMESPACE
