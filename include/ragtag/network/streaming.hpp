// Streaming: `layer(chunk, rt::over<Time>, state)` gives, chunk after chunk, the result for the whole sequences.
#pragma once

#include "ragtag/network/stage.hpp"
#include "ragtag/ops/streaming/stream_buffer.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

struct NoState {
  RAGTAG_STATE();
};

template <class S>
struct DeclaredState {
  using Type = NoState;
};
template <class S>
  requires requires { typename S::State; }
struct DeclaredState<S> {
  using Type = typename S::State;
};

}  // namespace detail

/// A stage whose result for a frame depends on that frame alone, so that it streams as it is. A module must say so,
/// since it might run along a dim unasked: `static constexpr bool frame_wise = true;`.
template <class S>
concept FrameWise = detail::is_elementwise<S> || S::frame_wise;

/// A stage's `State` for streaming, or an empty state if it has none.
template <class S>
using StreamState = typename detail::DeclaredState<S>::Type;

/// A stage's state at the start of a stream: its `initial_state()` if it has that, and else a default one.
template <class S>
StreamState<S> initial_state_of(const S& stage) {
  if constexpr (std::is_same_v<StreamState<S>, detail::NoState>) return {};  // do not instantiate `initial_state`
  else if constexpr (requires { StreamState<S>(stage.initial_state()); }) return stage.initial_state();
  else return {};
}

/// Tells each `rt::StreamBuffer` in a state that the next chunk is the last. `rt::flush` does this. A module needs it
/// only for states that it makes during that last call.
template <class S>
void mark_ending(S& state) {
  const auto mark = []<class Part>(Part& part) {
    if constexpr (std::is_same_v<Part, detail::KeptFrames>) part.ending = true;
  };
  detail::for_each_part(mark, state);
}

namespace detail {

template <class S>
struct Streaming {
  using Input = InputOf<S>;

  const S& stage;
  StreamState<S>& state;

  template <AnyTensor X, class O>
    requires Accepts<S, X, O, StreamState<S>&>
  CallType<S, X, O, StreamState<S>&> operator()(X&& x, O over) const {
    const ProfiledCall call(stage);
    return stage(std::forward<X>(x), over, state);
  }
  template <AnyTensor X, class O>
    requires(!Accepts<S, X, O, StreamState<S>&>)
  layer_cannot_stream<S> operator()(X&&, O) const;
};

}  // namespace detail

/// The type of stage that `rt::streamed` gives, for a rule: `rt::StageRule<rt::Streamed<S>, X, rt::Over<Time>>`.
template <class S>
using Streamed = std::conditional_t<FrameWise<S>, S, detail::Streaming<S>>;

/// A stage together with its state, which `rt::call_stage` and `rt::apply` call like any other:
/// `rt::call_stage(rt::streamed(inner, state), chunk, over)`. It refers to both.
template <class S>
decltype(auto) streamed(const S& stage, StreamState<S>& state) {
  if constexpr (FrameWise<S>) return stage;
  else return detail::Streaming<S>{stage, state};
}

/// The rule `R` for a chunk `X` along `Time`, which must also have `Batch` first.
template <class R, class X, class Time>
using ChunkRule =
    std::conditional_t<detail::Broken<detail::PerSequenceRule<X, Time>>, detail::PerSequenceRule<X, Time>, R>;

namespace detail {

inline constexpr auto stream_each = [](const auto& stage, auto& state) -> decltype(auto) {
  return streamed(stage, state);
};

struct OneStep : Dim<1> {};

}  // namespace detail

/// For a layer's `step`: calls `layer(chunk, over, more...)` on a chunk of one frame. `x` and the result have `Batch`
/// first, and no dim for time.
template <class Layer, class E, class... Ds, class... More>
auto single_step(const Layer& layer, const Tensor<E, Batch, Ds...>& x, More&... more) {
  using detail::array_of;
  using detail::OneStep;
  const detail::Shape with_time = array_of(x).shape.spliced(1, 1, {{detail::type_name<OneStep>, 1}});
  const Tensor<E, Batch, OneStep, Ds...> chunk(reshape(array_of(x), with_time));
  const auto y = layer(chunk, over<OneStep>, more...);
  using Y = decltype(y);
  return TensorOf<ElementOf<Y>, detail::Without<DimsOf<Y>, Types<OneStep>>>(
      reshape(array_of(y), array_of(y).shape.spliced(1, 2, {})));
}

namespace detail {

template <class Layer, class X, class Time, class S>
constexpr auto flush_rule() {
  if constexpr (!Accepts<Layer, const X&, Over<Time>, S&>) return Mistake<layer_cannot_stream<Layer>>{};
  else return RuleOfType<CallType<Layer, const X&, Over<Time>, S&>>{};
}
template <class Layer, class X, class Time, class S>
using FlushRule = decltype(flush_rule<Layer, X, Time, S>());

}  // namespace detail

/// Streams the last chunk, which may be empty, and returns its result. Layers that look ahead also give the frames that
/// they held back. Afterwards the state is ready for a new stream.
template <class Layer, AnyTensor X, class Time, class S>
typename detail::FlushRule<Layer, X, Time, S>::Result flush(const Layer& layer, const X& last_chunk, Over<Time> over,
                                                            S& state) {
  S ending = state;
  mark_ending(ending);
  auto y = layer(last_chunk, over, ending);
  if constexpr (requires { state = layer.initial_state(); }) state = layer.initial_state();
  else state = S{};
  return y;
}
template <class Layer, AnyTensor X, class Time, class S>
typename detail::FlushRule<Layer, X, Time, S>::Error flush(const Layer&, const X&, Over<Time>, S&);

}  // namespace RAGTAG_NAMESPACE
