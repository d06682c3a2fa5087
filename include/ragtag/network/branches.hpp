// Branches that all get the same input: `rt::summed(a, b)` and `rt::concatenated<Out>(a, b)`.
#pragma once

#include <tuple>

#include "ragtag/expr/operators.hpp"
#include "ragtag/network/stage_list.hpp"
#include "ragtag/network/streaming.hpp"
#include "ragtag/ops/shape/concat.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class... Ds>
using FirstKnown = First<Join<KeepIf<!std::is_void_v<Ds>, Ds>...>>;

/// A function that gives `x` to each of the branches that it is given.
template <class X, class... O>
auto run_side_by_side(const X& x, O...) {
  // Braces fix the order of the calls, and so that in which gradients add up.
  return [&x](const auto&... branches) {
    const auto run = [&](const auto& branch) { return call_stage(branch, x, O{}...); };
    return std::tuple<decltype(run(branches))...>{run(branches)...};
  };
}

/// The `Joiner` that adds the branches' results.
struct BySum {
  template <class... Ss>
  using Output = FirstKnown<OutputOf<Ss>...>;
  template <class... Ss>
  using Check = All<Need<std::is_void_v<OutputOf<Ss>> || std::is_same_v<OutputOf<Ss>, Output<Ss...>>,
                         expected_dims<dims<Output<Ss...>>, but_got<OutputOf<Ss>>>>...>;

  template <class... Ss, class... Ys>
  static auto rule(Types<Ss...>, Types<Ys...>) -> FuseRule<Ys...>;
  template <class... Ss, class... Ys>
  static auto join(Types<Ss...>, Ys&&... ys) {
    return fuse([](auto... terms) { return (... + terms); }, std::forward<Ys>(ys)...);
  }

  static auto join_frames(const auto&... ys) { return (... + ys); }
};

/// The `Joiner` that concatenates their features.
template <class Out>
struct ByConcat {
  template <class...>
  using Output = Out;

  /// A branch's features are the dim that it declares, or else its result's last.
  template <class S, class Y>
  using Features = FirstKnown<OutputOf<S>, Last<DimsOf<Y>>>;

  template <class... Ss, class... Ys>
  static auto rule(Types<Ss...>, Types<Ys...>) -> ConcatRule<Out, Types<Features<Ss, Ys>...>, Ys...>;
  template <class... Ss, class... Ys>
  static auto join(Types<Ss...>, const Ys&... ys) {
    return concat<Out, Features<Ss, Ys>...>(ys...);
  }

  template <class T, class... Ds>
  static Frame<T, Out> join_frames(const Frame<T, Ds>&... ys) {
    static_assert(sizeof(Verdict<Need<Out::extent == (Ds::extent + ...), sizes_differ<Out, dims<Ds...>>>>) > 0);
    Frame<T, Out> joined;
    T* end = joined.begin();
    ((end = std::copy(ys.begin(), ys.end(), end)), ...);
    return joined;
  }
};

/// Gives one input to each branch, and joins their results as `Joiner` says. The branches are numbered from 0, and run
/// in that order.
template <class Joiner, class... Ss>
class Branches {
  template <class... BranchRules>
  static auto joined_rule() {
    using Each = All<BranchRules...>;
    if constexpr (Broken<Each>) return Each{};
    else return decltype(Joiner::rule(Types<Ss...>{}, Types<ResultOf<BranchRules>...>{})){};
  }
  template <class X, class... O>
  using CallRule = decltype(joined_rule<StageRule<Ss, PlainTensor<X>, O...>...>());
  template <class X, class Time>
  using StreamRule =
      ChunkRule<decltype(joined_rule<StageRule<Streamed<Ss>, PlainTensor<X>, Over<Time>>...>()), X, Time>;

 public:
  using Input = FirstKnown<InputOf<Ss>...>;
  using Output = typename Joiner::template Output<Ss...>;
  static constexpr bool frame_wise = (FrameWise<Ss> && ...);

  /// For streaming: each branch's state, and the frames by which its result is ahead of the slowest branch's.
  using State = std::tuple<std::tuple<StreamState<Ss>...>, std::array<StreamBuffer, sizeof...(Ss)>>;

  Branches() = default;

  /// From its stages, for the function that makes it and for `rt::clone`.
  Branches(Rebuild, Ss... branches) : branches_(std::move(branches)...) {}

  /// What `RAGTAG_MODULE` would define.
  auto ragtag_members() const { return branches_.as_members(); }

  /// Branch number `I`.
  template <std::size_t I>
  auto& stage() {
    return stage_at<I>(branches_);
  }

  /// Branch number `I`.
  template <std::size_t I>
  const auto& stage() const {
    return stage_at<I>(branches_);
  }

  /// Runs each branch on `x`, and joins the results. An `over<...>` goes to the branches that take one.
  template <AnyTensor X, AnyOver... O>
  typename CallRule<X, O...>::Result operator()(const X& x, O... over) const {
    const ProfiledCall call(*this);
    return joined(branches_.apply(run_side_by_side(x, over...)));
  }
  template <AnyTensor X, AnyOver... O>
  typename CallRule<X, O...>::Error operator()(const X&, O...) const;

  /// The state for the start of a stream.
  State initial_state() const {
    State state;
    std::get<0>(state) =
        branches_.apply([](const Ss&... branches) { return std::make_tuple(initial_state_of(branches)...); });
    return state;
  }

  /// Streams a chunk. A frame of the result comes once every branch has given it.
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Result operator()(const X& chunk, Over<Time> over, State& state) const {
    const ProfiledCall call(*this);
    auto results = branches_.apply_with(std::get<0>(state), stream_each, run_side_by_side(chunk, over));
    std::apply([&](auto&... ys) { wait_for_slowest<Time>(std::get<1>(state), ys...); }, results);
    return joined(std::move(results));
  }
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Error operator()(const X&, Over<Time>, State&) const;

  /// The state for real-time `step`s. It allocates, and copies the weights.
  auto initial_state(FrameTag) const { return branches_.first_frame_states(); }

  /// One frame in real time: it neither allocates nor throws.
  template <class T, class D, class FrameState>
  auto step(const Frame<T, D>& x, FrameState& state) const noexcept {
    return branches_.apply_with(
        state, [&](const auto& branch, auto& own) { return step_stage(branch, x, own); },
        [](const auto&... ys) { return Joiner::join_frames(ys...); });
  }

 private:
  template <class... Ys>
  static auto joined(std::tuple<Ys...> results) {
    return std::apply([](auto&... ys) { return Joiner::join(Types<Ss...>{}, std::move(ys)...); }, results);
  }

  Stages<Ss...> branches_;
};

}  // namespace detail

/// The type that `rt::summed` returns, for a module's member.
template <class... Ss>
struct Summed : detail::Branches<detail::BySum, Ss...> {
  using SteppedLayer = Summed;
  using detail::Branches<detail::BySum, Ss...>::Branches;
};

/// The type that `rt::concatenated<Out>` returns, for a module's member.
template <class Out, class... Ss>
struct Concatenated : detail::Branches<detail::ByConcat<Out>, Ss...> {
  using SteppedLayer = Concatenated;
  using detail::Branches<detail::ByConcat<Out>, Ss...>::Branches;
};

namespace detail {

template <class... Ss>
using SummedRule = DimRule<Summed<std::remove_cvref_t<Ss>...>, Takeable<Ss>..., BySum::Check<Ss...>>;
template <class Out, class... Ss>
using ConcatenatedRule = DimRule<Concatenated<Out, std::remove_cvref_t<Ss>...>, Takeable<Ss>...>;

}  // namespace detail

/// A stage that gives `a(x) + b(x) + ...`. The branches are numbered from 0, and `stage<0>()` is the first.
template <AnyStage S, AnyStage... Ss>
typename detail::SummedRule<S, Ss...>::Result summed(S&& first, Ss&&... more) {
  return {detail::Rebuild{}, std::forward<S>(first), std::forward<Ss>(more)...};
}
template <AnyStage S, AnyStage... Ss>
typename detail::SummedRule<S, Ss...>::Error summed(S&&, Ss&&...);

/// A stage that gives its input to each branch, and joins their feature dims into `Out`. The branches are numbered from
/// 0, and `stage<0>()` is the first.
template <class Out, AnyStage S, AnyStage... Ss>
typename detail::ConcatenatedRule<Out, S, Ss...>::Result concatenated(S&& first, Ss&&... more) {
  return {detail::Rebuild{}, std::forward<S>(first), std::forward<Ss>(more)...};
}
template <class Out, AnyStage S, AnyStage... Ss>
typename detail::ConcatenatedRule<Out, S, Ss...>::Error concatenated(S&&, Ss&&...);

}  // namespace RAGTAG_NAMESPACE
