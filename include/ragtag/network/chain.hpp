// `a | b | c`: stages that run one after the other. Members are numbered as in PyTorch's Sequential.
#pragma once

#include "ragtag/network/apply.hpp"
#include "ragtag/network/stage_list.hpp"
#include "ragtag/network/streaming.hpp"

namespace RAGTAG_NAMESPACE {

template <class... Ss>
class Chain;

namespace detail {

template <class... Ss>
using DimChanging = Join<KeepIf<!KeepsDims<Ss>, Ss>...>;

template <class S>
struct ChainParts {
  using Type = Types<S>;
};
template <class... Ss>
struct ChainParts<Chain<Ss...>> {
  using Type = Types<Ss...>;
};

template <class A, class B>
using PipeRule = DimRule<typename Join<typename ChainParts<std::remove_cvref_t<A>>::Type,
                                       typename ChainParts<std::remove_cvref_t<B>>::Type>::template Into<Chain>,
                         Takeable<A>, Takeable<B>, Feeds<OutputOf<A>, InputOf<B>>>;

/// Calls `f` with the stages of a chain, or with any other stage itself.
template <class S, class F>
auto with_parts(S stage, const F& f) {
  if constexpr (std::is_same_v<typename ChainParts<S>::Type, Types<S>>) return f(std::move(stage));
  else return std::move(stages_of(stage)).apply(f);
}

}  // namespace detail

/// Stages that run one after the other, like PyTorch's `nn.Sequential`: the type of `a | b | c`. Their parameters are
/// saved under "0.", "1." and so on. Neighbouring element-wise stages run as one pass, and after a `Linear` or a
/// convolution as the epilogue of its matrix product. `rt::apply` does the same for a module's named members.
template <class... Ss>
class Chain {
  template <class X, class... O>
  using Rule = detail::InTurnRule<X, Types<Ss...>, O...>;
  template <class X, class O>
  using StreamRule = detail::InTurnRule<X, Types<Streamed<Ss>...>, O>;

 public:
  using Input = InputOf<detail::First<detail::DimChanging<Ss...>>>;
  using Output = OutputOf<detail::Last<detail::DimChanging<Ss...>>>;
  static constexpr bool keeps_dims = (KeepsDims<Ss> && ...);
  static constexpr bool frame_wise = (FrameWise<Ss> && ...);

  /// For streaming: each stage's state.
  using State = std::tuple<StreamState<Ss>...>;

  Chain() = default;

  /// From its stages, for the function that makes it and for `rt::clone`.
  Chain(detail::Rebuild, Ss... stages) : stages_(std::move(stages)...) {}

  /// What `RAGTAG_MODULE` would define.
  auto ragtag_members() const { return stages_.as_members(); }

  /// Stage number `I`, from 0.
  template <std::size_t I>
  auto& stage() {
    return detail::stage_at<I>(stages_);
  }

  /// Stage number `I`, from 0.
  template <std::size_t I>
  const auto& stage() const {
    return detail::stage_at<I>(stages_);
  }

  /// Sends `x` through the stages. An `over<...>` goes to the stages that take one.
  template <AnyTensor X, AnyOver... O>
  typename Rule<X, O...>::Result operator()(X&& x, O...) const {
    const ProfiledCall call(*this);
    return stages_.apply(detail::run_in_turn<O...>(std::forward<X>(x)));
  }
  template <AnyTensor X, AnyOver... O>
  typename Rule<X, O...>::Error operator()(X&&, O...) const;

  /// The state for the start of a stream.
  State initial_state() const {
    return stages_.apply([](const Ss&... stages) { return State{initial_state_of(stages)...}; });
  }

  /// Streams a chunk, which has Batch first, through the stages. End the stream with `rt::flush`.
  template <AnyTensor X, class Time>
  typename StreamRule<X, Over<Time>>::Result operator()(X&& chunk, Over<Time>, State& state) const {
    const ProfiledCall call(*this);
    return stages_.apply_with(state, detail::stream_each, detail::run_in_turn<Over<Time>>(std::forward<X>(chunk)));
  }
  template <AnyTensor X, class Time>
  typename StreamRule<X, Over<Time>>::Error operator()(X&&, Over<Time>, State&) const;

  /// One frame of each sequence, through stages that give one frame for each that they get.
  template <class E, class... Ds>
  auto step(const Tensor<E, Batch, Ds...>& x, State& state) const {
    return single_step(*this, x, state);
  }

  /// The state for real-time `step`s. It allocates, and copies the weights.
  auto initial_state(FrameTag) const { return stages_.first_frame_states(); }

  /// One frame in real time: it neither allocates nor throws.
  template <class T, class D, class FrameState>
  auto step(const Frame<T, D>& x, FrameState& state) const noexcept {
    return step_from<0>(x, state);
  }

  friend detail::Stages<Ss...>& stages_of(Chain& chain) { return chain.stages_; }

 private:
  template <std::size_t I, class X, class FrameState>
  auto step_from(const X& x, FrameState& state) const noexcept {
    if constexpr (I == sizeof...(Ss)) return x;
    else return step_from<I + 1>(step_stage(stage<I>(), x, std::get<I>(state)), state);
  }

  detail::Stages<Ss...> stages_;
};

/// The chain that gives `b(a(x))`. A stage is a module or an element-wise function; one with parameters must be a
/// temporary, moved or cloned. Chains are flattened, so `a | b | c` has three stages.
template <AnyStage A, AnyStage B>
typename detail::PipeRule<A, B>::Result operator|(A&& a, B&& b) {
  return detail::with_parts(std::forward<A>(a), [&](auto&&... left) {
    return detail::with_parts(std::forward<B>(b), [&](auto&&... right) {
      return detail::ResultOf<detail::PipeRule<A, B>>(detail::Rebuild{}, std::forward<decltype(left)>(left)...,
                                                      std::forward<decltype(right)>(right)...);
    });
  });
}
template <AnyStage A, AnyStage B>
typename detail::PipeRule<A, B>::Error operator|(A&&, B&&);

}  // namespace RAGTAG_NAMESPACE

// Argument-dependent lookup would not find this for two modules of the user's own.
using ragtag::operator|;  // NOLINT(misc-unused-using-decls)
