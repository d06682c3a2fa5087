// Stages without parameters that run along time, whole or in chunks.
#pragma once

#include "ragtag/network/streaming.hpp"
#include "ragtag/ops/attention/positional_encoding.hpp"
#include "ragtag/ops/convolution/pool.hpp"
#include "ragtag/ops/indexing/slice.hpp"
#include "ragtag/ops/reductions/cumsum.hpp"

namespace RAGTAG_NAMESPACE {

/// `rt::cumsum` as a stage, along the dim that `over` names. It streams, unless it is reversed.
struct Cumsum {
  static constexpr bool keeps_dims = true;

  /// For streaming: each sequence's sum so far, and its rounding error.
  struct State {
    StreamBuffer sum;
    StreamBuffer remainder;
    RAGTAG_STATE(sum, remainder);
  };

  CumsumOptions options{};
  RAGTAG_MODULE(options);

  /// The state for the start of a stream.
  State initial_state() const { return {}; }

  /// `..., Time` to the same dims.
  template <AnyTensor X, class Time>
  typename detail::CumsumRule<Time, X>::Result operator()(const X& x, Over<Time>) const {
    return cumsum<Time>(x, options);
  }
  template <AnyTensor X, class Time>
  typename detail::CumsumRule<Time, X>::Error operator()(const X&, Over<Time>) const;

  template <class X, class Time>
  using StreamRule = ChunkRule<detail::CumsumRule<Time, X>, X, Time>;

  /// Streams a chunk, which has Batch first.
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Result operator()(const X& chunk, Over<Time>, State& state) const {
    if (options.reverse) detail::fail("Cumsum: a reversed sum cannot stream");
    constexpr int axis = detail::axis_of<Time, DimsOf<X>>;
    const auto terms = detail::map(detail::Argument<0>{} + options.step, detail::array_of(chunk));
    // Each sequence starts with its sum so far, and with what rounding left out of that.
    const auto all = store_of(state.sum).before(store_of(state.remainder).before(terms, axis, 1), axis, 1);
    std::remove_const_t<decltype(all)> remainders(all.shape);
    const auto sums = detail::cumsum_along(all, axis, {}, remainders.write());
    store_of(state.sum).keep_last(sums, axis, 1);
    store_of(state.remainder).keep_last(remainders, axis, 1);
    return detail::typed<PlainTensor<X>>("Cumsum", detail::slice_along(sums, axis, {.start = 2}));
  }
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Error operator()(const X&, Over<Time>, State&) const;
};

/// `rt::windows<Window>` as a stage: each frame with its neighbours along the new dim `Window`. It streams.
template <class Window>
struct Windows {
  static constexpr bool keeps_dims = true;  // the features stay as they are
  using State = StreamBuffer;

  WindowOptions options{};
  RAGTAG_MODULE(options);

  /// The state for the start of a stream.
  State initial_state() const { return {}; }

  template <class X, class Time>
  using Rule = typename detail::WindowRules<Window, Time, X>::Type;

  /// `..., Time` to `..., Time, Window`.
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Result operator()(const X& x, Over<Time> over) const {
    return windows<Window>(x, over, options);
  }
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Error operator()(const X&, Over<Time>) const;

  /// Streams a chunk. A window comes as soon as its last frame has; those that need padding at the end come with
  /// `rt::flush`.
  template <AnyTensor X, class Time>
  typename ChunkRule<Rule<X, Time>, X, Time>::Result operator()(const X& chunk, Over<Time>, State& state) const {
    using Rules = detail::WindowRules<Window, Time, X>;
    const typename Rules::Layout::Input& ordered = chunk;
    constexpr int axis = Rules::Layout::first;
    const detail::SlidingWindow window = detail::window_of<Window>(options);
    const auto frames = store_of(state).windowed("Windows", detail::array_of(ordered), axis, window);
    return detail::typed<typename Rules::Output>("Windows",
                                                 detail::windows_along(frames, axis, without_padding(window)));
  }
  template <AnyTensor X, class Time>
  typename ChunkRule<Rule<X, Time>, X, Time>::Error operator()(const X&, Over<Time>, State&) const;
};

/// `rt::add_sinusoidal_positions<D>` as a stage. In a stream, positions go on from chunk to chunk.
template <class D>
struct SinusoidalPositions {
  using Input = D;
  using Output = D;
  using State = StreamBuffer;

  double base = 10000;  ///< the wavelengths run from 2 pi towards 2 pi times this
  RAGTAG_MODULE(base);

  /// The state for the start of a stream.
  State initial_state() const { return {}; }

  /// `..., Time, D` to the same dims.
  template <AnyTensor X, class Time>
  typename detail::PositionRule<D, Time, X>::Result operator()(const X& x, Over<Time> over) const {
    return add_sinusoidal_positions<D>(x, over, base);
  }
  template <AnyTensor X, class Time>
  typename detail::PositionRule<D, Time, X>::Error operator()(const X&, Over<Time>) const;

  template <class X, class Time>
  using StreamRule =
      DimRule<PlainTensor<X>, detail::PositionRule<D, Time, X>, SameDims<Types<Batch, Time, D>, DimsOf<X>>>;

  /// Streams a chunk, which has Batch first.
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Result operator()(const X& chunk, Over<Time>, State& state) const {
    using Ordered = Tensor<ElementOf<X>, Batch, Time, D>;
    const auto x = detail::array_of(Ordered(chunk));
    return Ordered(detail::add_sinusoids(x, base, store_of(state).advance("SinusoidalPositions", x.shape, 1)));
  }
  template <AnyTensor X, class Time>
  typename StreamRule<X, Time>::Error operator()(const X&, Over<Time>, State&) const;

  /// One frame of each sequence, as `rt::scan` and `rt::beam_search` need it.
  template <class E>
  Tensor<E, Batch, D> step(const Tensor<E, Batch, D>& x, State& state) const {
    return single_step(*this, x, state);
  }
};

}  // namespace RAGTAG_NAMESPACE
