// A causal layer with its own gradient and a state for streaming.
#pragma once

#include <ragtag/ragtag.hpp>

namespace rt = ragtag;

/// h[t] = a * h[t - 1] + u[t] along `Time`, from h[-1] = 0, with a decay `a` for each feature.
/// The gradient g of u is the same recurrence of dh, run backwards; that of a is the sum of g[t] * h[t - 1].
template <class Time, class X, class Decay>
X linear_recurrence(const X& input, const Decay& decay) {
  const auto forward = [](const X& u, const Decay& a) -> X {
    return rt::scan<Time>([](auto h, auto next, auto factor) { return factor * h + next; }, {}, u, a).outputs;
  };
  const auto backward = [forward](const X& dh, const X& h, const X&, const Decay& a) {
    const X g = rt::flip<Time>(forward(rt::flip<Time>(dh), a));
    return std::tuple{g, rt::sum<rt::Batch, Time>(g * rt::shift<Time>(h, 1))};
  };
  return rt::custom_op("linear_recurrence", forward, backward, input, decay);
}

/// A diagonal state-space layer, from `Batch, Time, D` to the same dims: a moving average of each of `Modes`
/// mixtures of the features, and a mixture of those averages.
template <class D, class Modes, class E = float>
struct StateSpace {
  using Input = D;
  using Output = D;

  rt::Linear<D, Modes, E> into_state;
  rt::Param<E, Modes> decay_logit{rt::init::uniform(-1, 3)};
  rt::Linear<Modes, D, E> from_state;
  RAGTAG_MODULE(into_state, decay_logit, from_state);

  template <class X, class Time>
  using Rule = rt::SequenceRule<D, D, E, X, Time, rt::SameDims<rt::Types<rt::Batch, Time, D>, rt::DimsOf<X>>>;

  template <rt::AnyTensor X, class Time>
  typename Rule<X, Time>::Result operator()(const X& x, rt::Over<Time>) const {
    const auto decay = rt::sigmoid(decay_logit);
    return from_state(linear_recurrence<Time>((1 - decay) * into_state(x), decay));
  }
  template <rt::AnyTensor X, class Time>
  typename Rule<X, Time>::Error operator()(const X&, rt::Over<Time>) const;
  template <rt::AnyTensor X>
  rt::NeedsOver<X> operator()(const X&) const;

  struct State {
    rt::StreamBuffer last_frame;
    RAGTAG_STATE(last_frame);
  };

  /// The last frame of h goes in front of the chunk, so that the recurrence continues from it.
  template <rt::AnyTensor X, class Time>
  auto operator()(const X& chunk, rt::Over<Time> over, State& state) const {
    const auto decay = rt::sigmoid(decay_logit);
    const auto h = linear_recurrence<Time>(state.last_frame.prepend((1 - decay) * into_state(chunk), over, 1), decay);
    state.last_frame.keep_last(h, over, 1);
    return from_state(rt::slice<Time>(h, {.start = 1}));
  }
};
