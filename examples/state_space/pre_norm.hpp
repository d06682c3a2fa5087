// A wrapper round any layer.
#pragma once

#include <ragtag/ragtag.hpp>

namespace rt = ragtag;

/// layer(norm(x)), for any layer or network that declares its `Input`.
template <class Layer, class E = float>
struct PreNorm {
  using Input = rt::InputOf<Layer>;
  using Output = rt::OutputOf<Layer>;

  rt::LayerNorm<Input, E> norm;
  Layer layer;
  RAGTAG_MODULE(norm, layer);

  template <rt::AnyTensor X, rt::AnyOver... Over>
  typename rt::StageRule<Layer, X, Over...>::Result operator()(const X& x, Over... over) const {
    return rt::call_stage(layer, norm(x), over...);
  }
  template <rt::AnyTensor X, rt::AnyOver... Over>
  typename rt::StageRule<Layer, X, Over...>::Error operator()(const X&, Over...) const;

  using State = rt::StreamState<Layer>;
  State initial_state() const { return rt::initial_state_of(layer); }

  template <rt::AnyTensor X, class Time>
  auto operator()(const X& chunk, rt::Over<Time> over, State& state) const {
    return rt::call_stage(rt::streamed(layer, state), norm(chunk), over);
  }
};
