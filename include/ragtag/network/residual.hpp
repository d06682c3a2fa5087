// `rt::residual(stage)`: a skip connection around a stage. It uses only the public kit for authors of layers.
#pragma once

#include "ragtag/expr/operators.hpp"
#include "ragtag/network/real_time.hpp"
#include "ragtag/network/streaming.hpp"

namespace RAGTAG_NAMESPACE {

/// x + inner(x): the type that `rt::residual` returns. It adds nothing to its members' names.
template <class S>
struct Residual {
  using Input = InputOf<S>;
  using Output = Input;
  static constexpr bool keeps_dims = KeepsDims<S>;
  static constexpr bool frame_wise = FrameWise<S>;

  S inner;  ///< the stage that the connection skips
  RAGTAG_MODULE_AS("", inner);

  /// x + inner(x), with the dims of `x`. An `over<...>` goes to the inner stage if it takes one.
  template <AnyTensor X, AnyOver... O>
  typename SameDimsRule<S, X, O...>::Result operator()(const X& x, O... over) const {
    const ProfiledCall call(*this);
    return x + call_stage(inner, x, over...);
  }
  template <AnyTensor X, AnyOver... O>
  typename SameDimsRule<S, X, O...>::Error operator()(const X&, O...) const;

  /// The sum and the element-wise stages after it, in one pass.
  template <AnyTensor X, class Activation, AnyOver... O>
  static PlainTensor<X> with_epilogue(const Residual& layer, const X& x, const Activation& activation, O... over) {
    const auto activated_sum = [&](auto skipped, auto change) { return activation(skipped + change); };
    return fuse(activated_sum, x, call_stage(layer.inner, x, over...));
  }

  /// For streaming: the inner stage's state, and the frames that wait for it.
  struct State {
    StreamState<S> inner{};
    std::array<StreamBuffer, 2> waiting{};
    RAGTAG_STATE(inner, waiting);
  };

  /// The state for the start of a stream.
  State initial_state() const { return {.inner = initial_state_of(inner)}; }

  template <class X, class Time>
  using StreamRule = ChunkRule<SameDimsRule<Streamed<S>, X, Over<Time>>, X, Time>;

  /// Streams a chunk. If the inner stage looks ahead, the skipped frames wait for it.
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Result operator()(const X& chunk, Over<Time> over, State& state) const {
    const ProfiledCall call(*this);
    PlainTensor<X> x = chunk;
    PlainTensor<X> y = call_stage(streamed(inner, state.inner), chunk, over);
    wait_for_slowest<Time>(state.waiting, x, y);
    return std::move(x) + std::move(y);
  }
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Error operator()(const X&, Over<Time>, State&) const;

  /// The state for real-time `step`s. It allocates, and copies the weights.
  auto initial_state(FrameTag) const { return initial_state_of(inner, frame); }

  /// One frame in real time: it neither allocates nor throws.
  template <class T, class D, class FrameState>
  Frame<T, D> step(const Frame<T, D>& x, FrameState& state) const noexcept {
    return x + step_stage(inner, x, state);
  }
};

/// A stage that gives `x + stage(x)`. The stage's result must have the dims of its input.
template <AnyStage S>
typename LoopRule<Residual, S>::Result residual(S&& stage) {
  return {.inner = std::forward<S>(stage)};
}
template <AnyStage S>
typename LoopRule<Residual, S>::Error residual(S&&);

}  // namespace RAGTAG_NAMESPACE
