// Real-time steps of any stage, for a module that contains stages.
#pragma once

#include "ragtag/network/stage.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class Owner, class Result>
Owner frame_state_owner(Result (Owner::*)(FrameTag) const);

/// True for a class that derives from a layer and has no real-time `step` of its own. The inherited one would skip
/// whatever the derived class's `operator()` adds. A class that adds nothing to its base, as `Lstm`, is named there as
/// `SteppedLayer`.
template <class S>
concept InheritsSteps = !requires {
  requires std::is_same_v<typename S::SteppedLayer, S>;
} && !std::is_same_v<ListedBy<S>, S> && std::is_same_v<decltype(frame_state_owner(&S::initial_state)), ListedBy<S>>;

}  // namespace detail

/// A stage's `initial_state(rt::frame)`. An element-wise stage gets a state that holds nothing.
template <class S>
auto initial_state_of(const S& stage, FrameTag) {
  constexpr bool steps = !detail::InheritsSteps<S> && requires { stage.initial_state(FrameTag{}); };
  static_assert(sizeof(Verdict<Need<steps || detail::is_elementwise<S>, layer_cannot_stream<S>>>) > 0);
  if constexpr (steps) return stage.initial_state(FrameTag{});
  else return FrameTag{};
}

/// A stage's real-time `step` on one frame, with the state that `rt::initial_state_of(stage, rt::frame)` gave.
template <class S, class X, class FrameState>
auto step_stage(const S& stage, const X& x, FrameState& state) noexcept {
  if constexpr (detail::is_elementwise<S>) return stage(x);
  else return stage.step(x, state);
}

}  // namespace RAGTAG_NAMESPACE
