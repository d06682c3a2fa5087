// `Lstm`, `Gru`, `Rnn` and their bidirectional forms: `layer(x, rt::over<Time>)` turns the dim In into Out.
#pragma once

#include "ragtag/module/make.hpp"
#include "ragtag/module/state.hpp"
#include "ragtag/network/streaming.hpp"
#include "ragtag/ops/indexing/slice.hpp"
#include "ragtag/ops/recurrence/recurrent_layer.hpp"
#include "ragtag/ops/shape/concat.hpp"
#include "ragtag/ops/streaming/real_time_states.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::Lstm`, `rt::Gru` and `rt::Rnn`.
struct RecurrentOptions {
  bool reverse = false;  ///< runs from each sequence's end to its start
};

/// What a recurrent layer carries from call to call. A member without values stands for zeros.
template <class E, class... Ds>
struct RecurrentState {
  Tensor<E, Ds...> hidden{};  ///< the last output; PyTorch's h
  Tensor<E, Ds...> cell{};    ///< an LSTM's cell state, PyTorch's c; other layers leave it alone
  RAGTAG_STATE(hidden, cell);
};

namespace detail {

/// The units of one direction, and their gates.
template <class Out, Int directions>
struct UnitsOf : Quotient<Out, Dim<directions>> {};
template <class Out, Int directions, Int gates>
struct GatesOf : Times<UnitsOf<Out, directions>, gates> {};

/// Stands for the backward direction's parameters in a layer that has only one direction.
struct Absent {};

template <class Out>
using SplitsInTwo = Verdict<Need<!StaticDim<Out> || Out::extent % 2 == 0, size_must_be_even<Out>>>;

/// The base of `Self`. The parameters have the names, layout and gate order of a one-layer PyTorch module.
template <class Self, class Cell, Int directions, class In, class Out, class E>
struct Recurrent {
  using Input = In;
  using Output = Out;
  using SteppedLayer = Self;
  using Gates = GatesOf<Out, directions, Cell::gates>;
  using Units = UnitsOf<Out, directions>;
  template <class... Ds>
  using Reverse = std::conditional_t<directions == 2, Param<E, Ds...>, Absent>;

  RecurrentOptions options{};
  Param<E, Gates, In> weight_ih_l0;
  Param<E, Gates, Units> weight_hh_l0;
  Param<E, Gates> bias_ih_l0;
  Param<E, Gates> bias_hh_l0;
  Reverse<Gates, In> weight_ih_l0_reverse;
  Reverse<Gates, Units> weight_hh_l0_reverse;
  Reverse<Gates> bias_ih_l0_reverse;
  Reverse<Gates> bias_hh_l0_reverse;
  RAGTAG_MODULE(options, weight_ih_l0, weight_hh_l0, bias_ih_l0, bias_hh_l0, weight_ih_l0_reverse, weight_hh_l0_reverse,
                bias_ih_l0_reverse, bias_hh_l0_reverse);

  Recurrent() = default;

  /// With options, which go in braces: `rt::Lstm<In, Out>{{.reverse = true}}`.
  Recurrent(RecurrentOptions chosen) : options(chosen) {}

  /// For input over Batch, time and In.
  using State = RecurrentState<E, Batch, Out>;

  /// Called by `rt::make`. Chooses PyTorch's initialiser: uniform within 1 / sqrt(units of one direction).
  void on_make(const auto& sizes) {
    const Initializer initializer = init::fan_in_uniform(sizes.template size<Units>());
    for_each_untyped(*this, [&](const std::string&, const StoredRef<E>& leaf) {
      if (!leaf.options.initializer) leaf.options.initializer = initializer;
      leaf.options.parts = Cell::gates;
    });
  }

  template <class X, class Time>
  using Rule = SequenceRule<In, Out, E, X, Time>;

  /// `..., Time, In` to `..., Time, Out`. Each sequence starts from a state of zeros.
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Result operator()(const X& x, Over<Time>) const {
    return moved_back<ResultOf<Rule<X, Time>>, Time, Out>(run(array_of(moved_last<Time, In>(x)), nullptr));
  }
  template <AnyTensor X, class Time>
  typename Rule<X, Time>::Error operator()(const X&, Over<Time>) const;

  /// A call without `over<...>` is a compile error.
  template <AnyTensor X>
  NeedsOver<X> operator()(const X&) const;

  /// The state has the input's other dims, then Out.
  template <class X, class Time, class... Ds>
  using StateRule =
      DimRule<typename Rule<X, Time>::Result,
              Need<std::is_same_v<Types<Ds...>, Join<Without<DimsOf<X>, Types<Time, In>>, Types<Out>>>,
                   expected_dims<Listed<Join<Without<DimsOf<X>, Types<Time, In>>, Types<Out>>>, but_got<Ds...>>>>;

  /// As a plain call, but it starts from `state`, and leaves each sequence's final state in it. The state has the
  /// input's other dims, then `Out`. Gradients flow through both the initial and the final state.
  template <AnyTensor X, class Time, class... Ds>
  typename StateRule<X, Time, Ds...>::Result with_state(const X& x, Over<Time>, RecurrentState<E, Ds...>& state) const {
    const auto& moved = moved_last<Time, In>(x);
    const Array<E>& input = array_of(moved);
    const int time = X::rank - 2;
    const Shape shape =
        input.shape.spliced(time, time + 2, {{type_name<Out>, directions * array_of(weight_hh_l0).shape[1].size}});
    const auto or_zeros = [&](const Tensor<E, Ds...>& given) {
      if (!given.has_values()) return filled<E>(shape, 0);
      check_same(Cell::name, shape, array_of(given).shape);
      return array_of(given);
    };
    // The kernel takes the hidden state and a carry side by side. An LSTM's carry is its cell state; a GRU passes part
    // of its hidden state's gradient through it.
    constexpr bool has_cell = std::is_same_v<Cell, LstmCell>;
    const Array<E> hidden = or_zeros(state.hidden);
    const Array<E> carry = has_cell ? or_zeros(state.cell) : hidden;
    const Int width = shape.back().size;
    Array<E> packed_state = concat_along(List<Array<E>>{hidden, carry}, time, {"the state", 2 * width});
    Array<E> y = run(input, &packed_state);
    state.hidden = typed<Tensor<E, Ds...>>(Cell::name, slice_along(packed_state, time, {.start = 0, .end = width}));
    if constexpr (has_cell)
      state.cell = typed<Tensor<E, Ds...>>(Cell::name, slice_along(packed_state, time, {.start = width}));
    return moved_back<ResultOf<Rule<X, Time>>, Time, Out>(std::move(y));
  }
  template <AnyTensor X, class Time, class... Ds>
  typename StateRule<X, Time, Ds...>::Error with_state(const X&, Over<Time>, RecurrentState<E, Ds...>&) const;

  /// The state for the start of a stream.
  State initial_state() const { return {}; }

  template <class X, class Time, class... Ds>
  using StreamRule = std::conditional_t<directions == 1, StateRule<X, Time, Ds...>, Mistake<layer_cannot_stream<Self>>>;

  /// Streams a chunk. The layer must have one direction, and not be reversed.
  template <AnyTensor X, class Time, class... Ds>
  typename StreamRule<X, Time, Ds...>::Result operator()(const X& chunk, Over<Time> over,
                                                         RecurrentState<E, Ds...>& state) const {
    check_forward();
    return with_state(chunk, over, state);
  }
  template <AnyTensor X, class Time, class... Ds>
  typename StreamRule<X, Time, Ds...>::Error operator()(const X&, Over<Time>, RecurrentState<E, Ds...>&) const;

  /// One frame of each sequence, as `rt::scan` and `rt::beam_search` need it. PyTorch's `nn.LSTMCell` and its kin.
  Tensor<E, Batch, Out> step(const Tensor<E, Batch, In>& x, State& state) const { return single_step(*this, x, state); }

  /// The state for real-time `step`s. It allocates, and copies the weights.
  auto initial_state(FrameTag) const {
    static_assert(sizeof(Verdict<Need<directions == 1, layer_cannot_stream<Self>>>) > 0);
    check_forward();
    return RecurrentFrames<Cell, E, In, Out>(weight_ih_l0.values().data(), weight_hh_l0.values().data(),
                                             bias_ih_l0.values().data(), bias_hh_l0.values().data());
  }

  /// One frame in real time: it neither allocates nor throws.
  template <class T>
  Frame<T, Out> step(const Frame<T, In>& x, RecurrentFrames<Cell, T, In, Out>& state) const noexcept {
    return state.step(x);
  }

 private:
  void check_forward() const {
    if (options.reverse) fail(Cell::name, ": a reversed layer cannot stream; `with_state` starts it from a state");
  }

  Array<E> run(const Array<E>& x, Array<E>* state) const {
    const RecurrentWeights<E> forward{.weight_ih = array_of(weight_ih_l0),
                                      .weight_hh = array_of(weight_hh_l0),
                                      .bias_ih = array_of(bias_ih_l0),
                                      .bias_hh = array_of(bias_hh_l0)};
    if constexpr (directions == 1) {
      return recurrent<Cell>(x, {forward}, type_name<Out>, options.reverse, state);
    } else {
      const RecurrentWeights<E> backward{.weight_ih = array_of(weight_ih_l0_reverse),
                                         .weight_hh = array_of(weight_hh_l0_reverse),
                                         .bias_ih = array_of(bias_ih_l0_reverse),
                                         .bias_hh = array_of(bias_hh_l0_reverse)};
      return recurrent<Cell>(x, {forward, backward}, type_name<Out>, /*reversed=*/false, state);
    }
  }
};

}  // namespace detail

/// A long short-term memory: `lstm(x, rt::over<Time>)` turns `..., Time, In` into `..., Time, Out`. It streams. It has
/// the parameters of PyTorch's `nn.LSTM` with one layer. Options: `RecurrentOptions`.
template <class In, class Out, class E = float>
struct Lstm : detail::Recurrent<Lstm<In, Out, E>, detail::LstmCell, 1, In, Out, E> {
  using detail::Recurrent<Lstm, detail::LstmCell, 1, In, Out, E>::Recurrent;
};

/// A gated recurrent unit: `gru(x, rt::over<Time>)` turns `..., Time, In` into `..., Time, Out`. It streams. It has the
/// parameters of PyTorch's `nn.GRU` with one layer. Options: `RecurrentOptions`.
template <class In, class Out, class E = float>
struct Gru : detail::Recurrent<Gru<In, Out, E>, detail::GruCell, 1, In, Out, E> {
  using detail::Recurrent<Gru, detail::GruCell, 1, In, Out, E>::Recurrent;
};

/// An Elman network with tanh: `rnn(x, rt::over<Time>)` turns `..., Time, In` into `..., Time, Out`. It streams. It has
/// the parameters of PyTorch's `nn.RNN` with one layer. Options: `RecurrentOptions`.
template <class In, class Out, class E = float>
struct Rnn : detail::Recurrent<Rnn<In, Out, E>, detail::RnnCell, 1, In, Out, E> {
  using detail::Recurrent<Rnn, detail::RnnCell, 1, In, Out, E>::Recurrent;
};

/// A bidirectional `Lstm`. `Out` holds the forward units and then the backward ones, so its size must be even.
/// PyTorch's `nn.LSTM(In, Out / 2, bidirectional=True)`.
template <class In, class Out, class E = float>
struct BiLstm : detail::Recurrent<BiLstm<In, Out, E>, detail::LstmCell, 2, In, Out, E> {
  static_assert(sizeof(detail::SplitsInTwo<Out>) > 0);
  BiLstm() = default;
};

/// A bidirectional `Gru`. `Out` holds the forward units and then the backward ones, so its size must be even. PyTorch's
/// `nn.GRU(In, Out / 2, bidirectional=True)`.
template <class In, class Out, class E = float>
struct BiGru : detail::Recurrent<BiGru<In, Out, E>, detail::GruCell, 2, In, Out, E> {
  static_assert(sizeof(detail::SplitsInTwo<Out>) > 0);
  BiGru() = default;
};

/// A bidirectional `Rnn`. `Out` holds the forward units and then the backward ones, so its size must be even. PyTorch's
/// `nn.RNN(In, Out / 2, bidirectional=True)`.
template <class In, class Out, class E = float>
struct BiRnn : detail::Recurrent<BiRnn<In, Out, E>, detail::RnnCell, 2, In, Out, E> {
  static_assert(sizeof(detail::SplitsInTwo<Out>) > 0);
  BiRnn() = default;
};

}  // namespace RAGTAG_NAMESPACE
