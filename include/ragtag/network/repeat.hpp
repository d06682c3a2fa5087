// `rt::repeat(n, stage)`: a stack of clones of a stage. It uses only the public kit for authors of layers.
#pragma once

#include <vector>

#include "ragtag/network/real_time.hpp"
#include "ragtag/network/streaming.hpp"

namespace RAGTAG_NAMESPACE {

/// Clones of a stage, one after the other, each with parameters of its own: the type that `rt::repeat` returns.
template <class S>
class Repeat {
 public:
  using Input = InputOf<S>;
  using Output = OutputOf<S>;
  static constexpr bool keeps_dims = KeepsDims<S>;
  static constexpr bool frame_wise = FrameWise<S>;

  std::vector<S> stages;  ///< saved under "0.", "1." and so on
  RAGTAG_MODULE_AS("", stages);

  Repeat() = default;
  Repeat(Repeat&&) noexcept = default;
  Repeat& operator=(Repeat&&) noexcept = default;
  Repeat(const Repeat&) = delete;  // use rt::clone
  Repeat& operator=(const Repeat&) = delete;
  ~Repeat() = default;

  /// Sends `x` through the stages, which keep its dims. An `over<...>` goes to them if they take one.
  template <AnyTensor X, AnyOver... O>
  typename SameDimsRule<S, X, O...>::Result operator()(X&& x, O... over) const {
    const ProfiledCall call(*this);
    PlainTensor<X> y = std::forward<X>(x);
    for (const S& stage : stages) y = call_stage(stage, std::move(y), over...);
    return y;
  }
  template <AnyTensor X, AnyOver... O>
  typename SameDimsRule<S, X, O...>::Error operator()(X&&, O...) const;

  /// For streaming: each stage's state, and an empty buffer. `flush` marks the buffers of a state as ending, and in a
  /// default-constructed state this is the only one.
  using State = std::pair<std::vector<StreamState<S>>, StreamBuffer>;

  /// The state for the start of a stream.
  State initial_state() const {
    State state;
    for (const S& stage : stages) state.first.push_back(initial_state_of(stage));
    return state;
  }

  template <class X, class Time>
  using StreamRule = ChunkRule<SameDimsRule<Streamed<S>, X, Over<Time>>, X, Time>;

  /// Streams a chunk, which has Batch first, through the stages. End the stream with `rt::flush`.
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Result operator()(X&& chunk, Over<Time> over, State& state) const {
    const ProfiledCall call(*this);
    auto& [stage_states, marker] = state;
    if (stage_states.size() != stages.size()) stage_states = initial_state().first;
    if (marker.ending()) mark_ending(stage_states);
    PlainTensor<X> y = std::forward<X>(chunk);
    for (std::size_t i = 0; i < stages.size(); ++i)
      y = call_stage(streamed(stages[i], stage_states[i]), std::move(y), over);
    return y;
  }
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Error operator()(X&&, Over<Time>, State&) const;

  /// One frame of each sequence, as `rt::scan` and `rt::beam_search` need it.
  template <class E, class... Ds>
  auto step(const Tensor<E, Batch, Ds...>& x, State& state) const {
    return single_step(*this, x, state);
  }

  /// The state for real-time `step`s. It allocates, and copies the weights.
  auto initial_state(FrameTag) const {
    std::vector<decltype(initial_state_of(stages[0], frame))> states;
    for (const S& stage : stages) states.push_back(initial_state_of(stage, frame));
    return states;
  }

  /// One frame in real time: it neither allocates nor throws.
  template <class T, class D, class FrameState>
  Frame<T, D> step(Frame<T, D> x, FrameState& states) const noexcept {
    for (std::size_t i = 0; i < states.size(); ++i) x = step_stage(stages[i], x, states[i]);
    return x;
  }
};

/// A stack of `count` clones of a stage, whose result must have the dims of its input. `rt::make` initialises each
/// clone differently.
template <AnyStage S>
typename LoopRule<Repeat, S>::Result repeat(std::int64_t count, const S& stage) {
  check_not_negative("repeat", "the count", count);
  Repeat<S> stack;
  for (std::int64_t i = 0; i < count; ++i) stack.stages.push_back(clone(stage));
  return stack;
}
template <AnyStage S>
typename LoopRule<Repeat, S>::Error repeat(std::int64_t, const S&);

}  // namespace RAGTAG_NAMESPACE
