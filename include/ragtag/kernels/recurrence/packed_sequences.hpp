// Runs a recurrent cell over packed sequences, arranged as by Appleyard, Kocisky and Blunsom (2016):
//
//   once         gates = x W_ih' + b_ih            one large product over all frames of all sequences
//   each step    recurrent = h W_hh'               one small product over the sequences that are still running
//                h = cell(gates, recurrent + b_hh) one fused kernel, in cells.hpp
//
// Backpropagation through time runs the steps in reverse, and overwrites each frame's gates with their gradients. The
// weights' gradients are then large products over all frames again, in ops/recurrence/recurrent_layer.hpp.
//
// Layout: frames stay as the tensor has them, sequence after sequence, and a step finds its frames through each
// sequence's first. Only the states are sorted, longest sequence first as in PyTorch's PackedSequence, so those that
// are still running are the first rows:
//
//   lengths 2, 4, 3      frames  a0 a1 b0 b1 b2 b3 c0 c1 c2
//   state rows b, c, a   step 0: b0 c0 a0    step 1: b1 c1 a1    step 2: b2 c2    step 3: b3
//
// A step is too short to share among threads. So the sequences are dealt into groups, and each group and direction runs
// all its steps on one thread. A device has one group, and takes both directions in each launch.
#pragma once

#include <algorithm>

#include "ragtag/kernels/dense/affine.hpp"
#include "ragtag/kernels/recurrence/cells.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The sequences of each group, longest first.
template <class E>
struct SortedSequences {
  Int frames = 0;
  List<Int> sequences, lengths, group_starts{0};
  Memory<E, Int> first_frames;  // of each sequence going forward, then of each going backward

  SortedSequences(const List<Int>& starts, Int groups) : frames(starts.back()) {
    const Int count = starts.size() - 1;
    const auto length = [&](Int sequence) { return starts[sequence + 1] - starts[sequence]; };
    const List<Int> order = sorted_order(count, [&](Int a, Int b) { return length(a) > length(b); });
    List<Int> first_frames_on_host(2 * count);
    for (Int group = 0; group < smaller(groups, count); ++group) {
      for (Int i = group; i < count; i += groups) {
        first_frames_on_host[lengths.size()] = starts[order[i]];
        first_frames_on_host[count + lengths.size()] = starts[order[i] + 1] - 1;
        lengths.push_back(length(order[i]));
        sequences.push_back(order[i]);
      }
      group_starts.push_back(lengths.size());
    }
    first_frames = upload<E>(first_frames_on_host);
  }

  Int groups() const { return group_starts.size() - 1; }
};

template <class E, class Cell>
class Recurrence {
 public:
  struct Direction {
    Affine<E> input, hidden;
    Memory<E> hidden_bias;
    bool reversed = false;
    Memory<E> gates{}, previous{}, extra{};
  };

  /// `starts` gives each sequence's first frame, and the end of the last.
  Recurrence(List<Direction> directions, const List<Int>& starts)
      : directions_(std::move(directions)),
        units_(directions_[0].hidden.inputs),
        sorted_(starts, groups_for(starts.back())) {
    if constexpr (!HostElement<E>) {
      if (directions_.size() == 2) stack_hidden_weights();
    }
  }

  Int frames() const { return sorted_.frames; }
  const Direction& direction(Int i) const { return directions_[i]; }

  /// `y` gets each direction's units side by side. With `keeps_activations`, `backward` may follow. `state` is null for
  /// zeros, or holds a row for each sequence: the hidden states of each direction, then their carries. It is updated.
  void forward(const Factor<E>& x, Out<E> y, Out<E> state, bool keeps_activations) {
    for (Direction& direction : directions_) {
      direction.gates = Memory<E>(frames() * Cell::gates * units_);
      multiply(direction.input.forward(frames(), x, direction.gates.write()));
      if (!keeps_activations) continue;
      direction.previous = Memory<E>(frames() * units_);
      direction.extra = Memory<E>(frames() * units_);
    }
    run<true>(y, {}, state);
  }

  /// Leaves the gradient of x W_ih' + b_ih in each direction's `gates`, and turns that of the final
  /// state, if there is one, into that of the first.
  void backward(In<E> dy, Out<E> state) { run<false>({}, dy, state); }

 private:
  Int groups_for(Int frame_count) const {
    const Int work = frame_count * units_ * units_ * directions_.size();
    return larger(1, tasks_for(Backend<E>{}, work) / directions_.size());
  }

  /// A batched product wants its matrices a fixed step apart.
  void stack_hidden_weights() {
    const Int size = Cell::gates * units_ * units_;
    Memory<E> both(2 * size);
    for (const Int side : {0, 1})
      Space<E>::copy((both.write() + side * size).address(), directions_[side].hidden.weight.storage.read(),
                     bytes_for<Scalar<E>>(size));
    directions_[0].hidden.weight = std::move(both);
  }

  /// The directions of one task.
  Int sides() const { return HostElement<E> ? 1 : directions_.size(); }

  template <bool forward>
  void run(Out<E> y, In<E> dy, Out<E> state) {
    const Int tasks_of_group = directions_.size() / sides();
    in_tasks(Backend<E>{}, tasks_of_group * sorted_.groups(),
             [&](Int task) { run_group<forward>(task % tasks_of_group, task / tasks_of_group, y, dy, state); });
  }

  template <bool forward>
  void run_group(Int first_side, Int group, Out<E> y, In<E> dy, Out<E> outer_state) {
    const Int first = sorted_.group_starts[group];
    const Int count = sorted_.group_starts[group + 1] - first;
    const Int steps = sorted_.lengths[first];
    const Int state_size = 2 * count * units_;
    const Int recurrent_size = count * Cell::gates * units_;
    Memory<E> state = filled<E>(sides() * state_size, 0);
    Memory<E> recurrent(sides() * recurrent_size);
    CellStep<E, Cell, forward> kernels[2]{};
    for (Int i = 0; i < sides(); ++i) {
      CellBuffers<E>& buffers = kernels[i].buffers;
      buffers = buffers_of(directions_[first_side + i], first);
      if constexpr (forward) buffers.y = y + (first_side + i) * units_;
      else buffers.dy = dy + (first_side + i) * units_;
      buffers.hidden = state.write() + i * state_size;
      buffers.carry = buffers.hidden + count * units_;
      buffers.recurrent = recurrent.write() + i * recurrent_size;
    }
    const auto multiply_each_side = [&](Product<E> product) {
      product.count = sides();
      product.a_step = forward ? state_size : recurrent_size;
      product.b_step = Cell::gates * units_ * units_;
      product.c_step = forward ? recurrent_size : state_size;
      multiply(product);
    };

    const List<Box> state_boxes = outer_state ? boxes_of_states(first_side, first, count) : List<Box>();
    if (outer_state) copy_boxes(Backend<E>{}, state_boxes, outer_state, state.write());

    const Affine<E>& hidden = directions_[first_side].hidden;
    const CellBuffers<E>& buffers = kernels[0].buffers;
    Int running = forward ? count : 0;
    for (Int i = 0; i < steps; ++i) {
      const Int step = forward ? i : steps - 1 - i;
      while (running > 0 && sorted_.lengths[first + running - 1] <= step) --running;
      while (running < count && sorted_.lengths[first + running] > step) ++running;
      for (Int side = 0; side < sides(); ++side)
        kernels[side].buffers.advance = directions_[first_side + side].reversed ? -step : step;
      if constexpr (forward)
        multiply_each_side(hidden.forward(running, {.data = state.read(), .stride = units_}, buffers.recurrent));
      if constexpr (HostElement<E>) for_each(Grid<E>{running, units_}, kernels[0]);
      else
        for_each(Grid<E>{sides() * running, units_},
                 EitherDirection<E, Cell, forward>{{kernels[0], kernels[1]}, running});
      if (!forward && (step > 0 || outer_state))
        multiply_each_side(
            hidden.backward(running, {.data = recurrent.read(), .stride = Cell::gates * units_}, buffers.hidden));
    }
    if (outer_state) copy_boxes(Backend<E>{}, reversed(state_boxes), state.read(), outer_state);
  }

  /// Those with a row for each frame, for the group whose sequences start at `first`.
  CellBuffers<E> buffers_of(Direction& direction, Int first) const {
    return CellBuffers<E>{
        .units = units_,
        .hidden_bias = direction.hidden_bias.read(),
        .gates = direction.gates.write(),
        .previous = direction.previous.write(),
        .extra = direction.extra.write(),
        .y_stride = directions_.size() * units_,
        .first_frames = sorted_.first_frames.read() + (first + (direction.reversed ? sorted_.lengths.size() : 0))};
  }

  /// From the caller's states to a group's.
  List<Box> boxes_of_states(Int first_side, Int first, Int count) const {
    const Int width = directions_.size() * units_;
    List<Box> boxes(count);
    for (Int i = 0; i < count; ++i) {
      boxes[i] = {.from = sorted_.sequences[first + i] * 2 * width + first_side * units_, .to = i * units_};
      boxes[i].add({.extent = sides(), .from_stride = units_, .to_stride = 2 * count * units_});
      boxes[i].add({.extent = 2, .from_stride = width, .to_stride = count * units_});
      boxes[i].add({.extent = units_, .from_stride = 1, .to_stride = 1});
    }
    return boxes;
  }

  List<Direction> directions_;
  Int units_;
  SortedSequences<E> sorted_;
};

}  // namespace RAGTAG_NAMESPACE::detail
