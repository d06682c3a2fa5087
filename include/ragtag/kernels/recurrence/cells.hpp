// One step of a recurrent layer after its matrix product, forward and backward. Rows are the sequences that
// are still running, and columns their units.
#pragma once

#include "ragtag/kernels/backend/memory.hpp"
#include "ragtag/kernels/formulas/activations.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class E>
struct CellBuffers {
  Int units = 0;
  In<E> hidden_bias{};  // added here, since on a device a product's bias is one more launch

  // A row for each frame, in the input's order.
  Out<E> gates{};     // x W_ih' + b_ih; if kept, then the gates' values, and at last their gradients
  Out<E> previous{};  // the hidden state before the frame; null unless kept for a backward pass
  Out<E> extra{};     // one more value that the cell keeps
  Out<E> y{};
  In<E> dy{};
  Int y_stride = 0;

  // A row for each sequence.
  In<E, Int> first_frames{};
  Out<E> hidden{};     // the state, or its gradient
  Out<E> carry{};      // what passes on without a product, such as an LSTM's cell state; or its gradient
  Out<E> recurrent{};  // hidden W_hh', or its gradient

  Int advance = 0;  // from a sequence's first frame to this step's
};

/// The values of one place of a step.
template <class E, class At, int gate_count>
struct CellPlace {
  using V = typename At::Value;
  const CellBuffers<E>& buffers;
  const At& at;
  Int frame = buffers.first_frames[at.row] + buffers.advance;

  RAGTAG_FORMULA Out<E> gate(int i) const {
    return buffers.gates + ((frame * gate_count + i) * buffers.units + at.column);
  }
  RAGTAG_FORMULA Out<E> recurrent(int i) const {
    return buffers.recurrent + ((at.row * gate_count + i) * buffers.units + at.column);
  }
  RAGTAG_FORMULA Out<E> previous() const { return buffers.previous + (frame * buffers.units + at.column); }
  RAGTAG_FORMULA Out<E> extra() const { return buffers.extra + (frame * buffers.units + at.column); }
  RAGTAG_FORMULA Out<E> hidden() const { return buffers.hidden + at.index; }
  RAGTAG_FORMULA Out<E> carry() const { return buffers.carry + at.index; }

  RAGTAG_FORMULA V recurrent_term(int i) const {
    return at.load(recurrent(i)) + at.load(buffers.hidden_bias + (i * buffers.units + at.column));
  }
  RAGTAG_FORMULA V preactivation(int i) const { return at.load(gate(i)) + recurrent_term(i); }
  RAGTAG_FORMULA V hidden_gradient() const {
    return at.load(buffers.dy + (frame * buffers.y_stride + at.column)) + at.load(hidden());
  }

  RAGTAG_FORMULA void store_hidden(V h) const {
    if (buffers.previous) at.store(previous(), at.load(hidden()));
    at.store(hidden(), h);
    at.store(buffers.y + (frame * buffers.y_stride + at.column), h);
  }

  RAGTAG_FORMULA void store_gate_gradient(int i, V gradient) const {
    at.store(gate(i), gradient);
    at.store(recurrent(i), gradient);
  }
};

/// c' = f c + i g, h' = o tanh(c'), with the gates in the order i, f, g, o. `extra` keeps c.
struct LstmCell {
  static constexpr const char* name = "Lstm";
  static constexpr int gates = 4;
  static constexpr bool last_gate_is_reset = false;

  template <class Place, class At>
  RAGTAG_FORMULA static void forward(const Place& place, const At& at) {
    const auto input = math::sigmoid(place.preactivation(0));
    const auto forget = math::sigmoid(place.preactivation(1));
    const auto candidate = math::tanh(place.preactivation(2));
    const auto output = math::sigmoid(place.preactivation(3));
    const auto previous_cell = at.load(place.carry());
    const auto cell = forget * previous_cell + input * candidate;
    if (place.buffers.previous) {
      at.store(place.gate(0), input);
      at.store(place.gate(1), forget);
      at.store(place.gate(2), candidate);
      at.store(place.gate(3), output);
      at.store(place.extra(), previous_cell);
    }
    at.store(place.carry(), cell);
    place.store_hidden(output * math::tanh(cell));
  }

  template <class Place, class At>
  RAGTAG_FORMULA static void backward(const Place& place, const At& at) {
    const auto input = at.load(place.gate(0));
    const auto forget = at.load(place.gate(1));
    const auto candidate = at.load(place.gate(2));
    const auto output = at.load(place.gate(3));
    const auto previous_cell = at.load(place.extra());
    const auto tanh_cell = math::tanh(forget * previous_cell + input * candidate);
    const auto dh = place.hidden_gradient();
    const auto dc = at.load(place.carry()) + Tanh{}.backward(dh * output, tanh_cell, tanh_cell);
    at.store(place.carry(), dc * forget);
    place.store_gate_gradient(0, Sigmoid{}.backward(dc * candidate, input, input));
    place.store_gate_gradient(1, Sigmoid{}.backward(dc * previous_cell, forget, forget));
    place.store_gate_gradient(2, Tanh{}.backward(dc * input, candidate, candidate));
    place.store_gate_gradient(3, Sigmoid{}.backward(dh * tanh_cell, output, output));
  }
};

/// n = tanh(x W_in' + b_in + r (h W_hn' + b_hn)), h' = (1 - z) n + z h, with the gates in the order r, z, n.
/// `extra` keeps the term that r multiplies, and then its gradient.
struct GruCell {
  static constexpr const char* name = "Gru";
  static constexpr int gates = 3;
  static constexpr bool last_gate_is_reset = true;

  template <class Place, class At>
  RAGTAG_FORMULA static void forward(const Place& place, const At& at) {
    const auto reset = math::sigmoid(place.preactivation(0));
    const auto update = math::sigmoid(place.preactivation(1));
    const auto hidden_term = place.recurrent_term(2);
    const auto candidate = math::tanh(at.load(place.gate(2)) + reset * hidden_term);
    if (place.buffers.previous) {
      at.store(place.gate(0), reset);
      at.store(place.gate(1), update);
      at.store(place.gate(2), candidate);
      at.store(place.extra(), hidden_term);
    }
    place.store_hidden(candidate + update * (at.load(place.hidden()) - candidate));
  }

  template <class Place, class At>
  RAGTAG_FORMULA static void backward(const Place& place, const At& at) {
    const auto reset = at.load(place.gate(0));
    const auto update = at.load(place.gate(1));
    const auto candidate = at.load(place.gate(2));
    const auto dh = place.hidden_gradient() + at.load(place.carry());
    const auto dn = Tanh{}.backward(dh - dh * update, candidate, candidate);
    at.store(place.carry(), dh * update);
    place.store_gate_gradient(0, Sigmoid{}.backward(dn * at.load(place.extra()), reset, reset));
    place.store_gate_gradient(1, Sigmoid{}.backward(dh * (at.load(place.previous()) - candidate), update, update));
    at.store(place.gate(2), dn);
    at.store(place.recurrent(2), dn * reset);
    at.store(place.extra(), dn * reset);
  }
};

/// h' = tanh(x W_ih' + b_ih + h W_hh' + b_hh)
struct RnnCell {
  static constexpr const char* name = "Rnn";
  static constexpr int gates = 1;
  static constexpr bool last_gate_is_reset = false;

  template <class Place, class At>
  RAGTAG_FORMULA static void forward(const Place& place, const At& at) {
    const auto h = math::tanh(place.preactivation(0));
    at.store(place.gate(0), h);
    place.store_hidden(h);
  }

  template <class Place, class At>
  RAGTAG_FORMULA static void backward(const Place& place, const At& at) {
    const auto h = at.load(place.gate(0));
    place.store_gate_gradient(0, Tanh{}.backward(place.hidden_gradient(), h, h));
  }
};

template <class E, class Cell, bool forward>
struct CellStep {
  CellBuffers<E> buffers;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    const CellPlace<E, At, Cell::gates> place{buffers, at};
    if constexpr (forward) Cell::forward(place, at);
    else Cell::backward(place, at);
  }
};

/// The steps of two directions as one kernel for a device. The second's rows follow the first's.
template <class E, class Cell, bool forward>
struct EitherDirection {
  CellStep<E, Cell, forward> steps[2];
  Int rows;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at) const {
    if (at.row < rows) steps[0](at);
    else steps[1](At{at.row - rows, at.column, at.index - rows * steps[1].buffers.units});
  }
};

}  // namespace RAGTAG_NAMESPACE::detail
