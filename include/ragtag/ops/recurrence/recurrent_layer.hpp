// A recurrent layer over the second to last axis, in one or two directions, and its gradient.
#pragma once

#include "ragtag/kernels/recurrence/packed_sequences.hpp"
#include "ragtag/ops/products/linear.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// One direction's parameters, laid out as PyTorch's.
template <class E>
struct RecurrentWeights {
  const Array<E>& weight_ih;
  const Array<E>& weight_hh;
  const Array<E>& bias_ih;
  const Array<E>& bias_hh;
};

/// Sends one direction's gate gradients on to its parameters.
template <class E, class Cell>
class RecurrentGradient {
 public:
  explicit RecurrentGradient(const RecurrentWeights<E>& w)
      : weight_ih_{gradient_edge(w.weight_ih), w.weight_ih.shape},
        weight_hh_{gradient_edge(w.weight_hh), w.weight_hh.shape},
        bias_ih_{gradient_edge(w.bias_ih), w.bias_ih.shape},
        bias_hh_{gradient_edge(w.bias_hh), w.bias_hh.shape} {}

  explicit operator bool() const { return weight_ih_.to || weight_hh_.to || bias_ih_.to || bias_hh_.to; }

  void operator()(const typename Recurrence<E, Cell>::Direction& direction, Int frames, const Factor<E>& gates,
                  const Factor<E>& x) const {
    const Int units = direction.hidden.inputs;
    const Factor<E> previous{.data = direction.previous.read(), .stride = units};
    const Int width = direction.hidden.outputs;
    // A reset gate scales the last gate's recurrent term, which therefore has a gradient of its own.
    const Int plain_rows = Cell::last_gate_is_reset ? width - units : width;
    if (weight_ih_.to) {
      Array<E> dw(weight_ih_.shape);
      multiply(direction.input.weight_gradient(frames, gates, x, dw.write()));
      weight_ih_.to.add(std::move(dw));
    }
    if (weight_hh_.to) {
      Array<E> dw(weight_hh_.shape);
      Product<E> product = direction.hidden.weight_gradient(frames, gates, previous, dw.write());
      product.rows = plain_rows;
      multiply(product);
      if constexpr (Cell::last_gate_is_reset) {
        multiply(Product<E>{.rows = units,
                            .columns = units,
                            .depth = frames,
                            .a = {.data = direction.extra.read(), .stride = units, .transposed = true},
                            .b = previous,
                            .c = dw.write() + plain_rows * units,
                            .rounding = direction.hidden.rounding});
      }
      weight_hh_.to.add(std::move(dw));
    }
    if (!bias_ih_.to && !bias_hh_.to) return;
    Array<E> db(bias_ih_.shape);
    sum_columns<E>(frames, width, cells(direction.gates.read()), db.write());
    bias_ih_.to.add(db);
    if constexpr (Cell::last_gate_is_reset)
      sum_columns<E>(frames, units, cells(direction.extra.read()), db.edit() + plain_rows);
    bias_hh_.to.add(std::move(db));
  }

 private:
  struct Target {
    GradientEdge<E> to;
    Shape shape;
  };
  Target weight_ih_, weight_hh_, bias_ih_, bias_hh_;
};

template <class Cell, class E>
void check_recurrent(const Array<E>& x, const RecurrentWeights<E>& w, Int units) {
  check_same(Cell::name, x.shape.back(), w.weight_ih.shape[1]);
  const Axis gates{"the gates", Cell::gates * units};
  for (const Array<E>* part : {&w.weight_ih, &w.weight_hh, &w.bias_ih, &w.bias_hh})
    check_same(Cell::name, gates, part->shape[0]);
  check_same(Cell::name, Axis{"the hidden state", units}, w.weight_hh.shape[1]);
}

/// The second of two directions runs backward, from each sequence's own end; with `reversed`, the first does.
/// `output` names the result's last axis. `state`, unless null, has a row for each sequence: the hidden
/// state and the carry to start from, which become those at the end.
template <class Cell, class E>
Array<E> recurrent(const Array<E>& x, std::initializer_list<RecurrentWeights<E>> weights, std::string_view output,
                   bool reversed, Array<E>* state) {
  const TimedOp timed(Cell::name);
  const Int units = weights.begin()->weight_hh.shape[1].size;
  const auto to_x = gradient_edge(x);
  const auto to_state = state != nullptr ? gradient_edge(*state) : GradientEdge<E>();
  bool recorded = to_x || to_state;
  List<typename Recurrence<E, Cell>::Direction> directions;
  List<RecurrentGradient<E, Cell>> gradients;
  for (const RecurrentWeights<E>& w : weights) {
    check_recurrent<Cell>(x, w, units);
    directions.push_back({.input = affine_of(w.weight_ih, w.bias_ih),
                          .hidden = affine_of(w.weight_hh, {}),
                          .hidden_bias = Memory<E>(w.bias_hh.storage),
                          .reversed = directions.empty() == reversed});
    gradients.emplace_back(w);
    recorded = recorded || gradients.back();
  }
  const int time = x.shape.rank() - 2;
  Array<E> y(x.shape.with_back({output, directions.size() * units}));
  const FrameMatrix<E> frames = frames_of(x, directions[0].input.rounding);
  Recurrence<E, Cell> recurrence(std::move(directions), x.shape.row_starts(time, time + 1));
  if (state != nullptr) *state = state->detached();
  recurrence.forward(frames.factor(), y.write(), state != nullptr ? state->edit() : Out<E>{}, recorded);
  if (!recorded) return y;

  // The final state's step runs first. It leaves its gradient here, and makes sure that the step for y runs.
  const auto state_gradient = std::make_shared<Array<E>>(state != nullptr ? filled<E>(state->shape, 0) : Array<E>());
  record(y, [to_x, to_state, state_gradient, frames, shape = x.shape, gradients = std::move(gradients),
             recurrence = std::move(recurrence)](const Array<E>& dy) mutable {
    recurrence.backward(dy.read(), *state_gradient ? state_gradient->edit() : Out<E>{});
    to_state.add(*state_gradient);
    Array<E> dx = to_x ? Array<E>(shape) : Array<E>();
    for (Int side = 0; side < gradients.size(); ++side) {
      const auto& direction = recurrence.direction(side);
      const FrameMatrix<E> gates(direction.gates.storage, recurrence.frames(), direction.input.outputs,
                                 direction.input.rounding);
      gradients[side](direction, recurrence.frames(), gates.factor(), frames.factor());
      if (!to_x) continue;
      Product<E> product = direction.input.backward(recurrence.frames(), gates.factor(), dx.write());
      product.accumulate = side > 0;
      multiply(product);
    }
    to_x.add(std::move(dx));
  });
  if (state == nullptr) return y;
  record(*state, [state_gradient, to_y = gradient_edge(y), shape = y.shape](Array<E> gradient) {
    *state_gradient = std::move(gradient);
    to_y.add(filled<E>(shape, 0));
  });
  return y;
}

}  // namespace RAGTAG_NAMESPACE::detail
