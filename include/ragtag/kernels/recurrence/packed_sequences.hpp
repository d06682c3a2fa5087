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
// all its steps on one thread.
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
        sorted_(starts, groups_for(starts.back())) {}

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

  template <bool forward>
  void run(Out<E> y, In<E> dy, Out<E> state) {
    in_tasks(Backend<E>{}, directions_.size() * sorted_.groups(), [&](Int task) {
      const Int side = task % directions_.size();
      const Int group = task / directions_.size();
      CellBuffers<E> buffers{.units = units_};
      if constexpr (forward) buffers.y = y + side * units_;
      else buffers.dy = dy + side * units_;
      buffers.y_stride = directions_.size() * units_;
      run_group<forward>(directions_[side], sorted_.group_starts[group], sorted_.group_starts[group + 1], buffers,
                         state ? state + side * units_ : state);
    });
  }

  template <bool forward>
  void run_group(Direction& direction, Int first, Int last, CellBuffers<E> buffers, Out<E> outer_state) const {
    const Int count = last - first;
    const Int steps = sorted_.lengths[first];
    Memory<E> state = filled<E>(2 * count * units_, 0);
    Memory<E> recurrent(count * Cell::gates * units_);
    buffers.hidden_bias = direction.hidden_bias.read();
    buffers.gates = direction.gates.write();
    buffers.previous = direction.previous.write();
    buffers.extra = direction.extra.write();
    buffers.first_frames = sorted_.first_frames.read() + (first + (direction.reversed ? sorted_.lengths.size() : 0));
    buffers.hidden = state.write();
    buffers.carry = buffers.hidden + count * units_;
    buffers.recurrent = recurrent.write();

    const List<Box> state_boxes = outer_state ? boxes_of_states(first, last) : List<Box>();
    if (outer_state) copy_boxes(Backend<E>{}, state_boxes, outer_state, buffers.hidden);

    Int running = forward ? count : 0;
    for (Int i = 0; i < steps; ++i) {
      const Int step = forward ? i : steps - 1 - i;
      while (running > 0 && sorted_.lengths[first + running - 1] <= step) --running;
      while (running < count && sorted_.lengths[first + running] > step) ++running;
      buffers.advance = direction.reversed ? -step : step;
      if constexpr (forward)
        multiply(direction.hidden.forward(running, {.data = state.read(), .stride = units_}, buffers.recurrent));
      for_each(Grid<E>{running, units_}, CellStep<E, Cell, forward>{buffers});
      if (!forward && (step > 0 || outer_state))
        multiply(direction.hidden.backward(running, {.data = recurrent.read(), .stride = Cell::gates * units_},
                                           buffers.hidden));
    }
    if (outer_state) copy_boxes(Backend<E>{}, reversed(state_boxes), buffers.hidden, outer_state);
  }

  /// From the caller's states to a group's.
  List<Box> boxes_of_states(Int first, Int last) const {
    const Int width = directions_.size() * units_;
    List<Box> boxes(last - first);
    for (Int i = 0; i < boxes.size(); ++i) {
      boxes[i] = {.from = sorted_.sequences[first + i] * 2 * width, .to = i * units_};
      boxes[i].add({.extent = 2, .from_stride = width, .to_stride = boxes.size() * units_});
      boxes[i].add({.extent = units_, .from_stride = 1, .to_stride = 1});
    }
    return boxes;
  }

  List<Direction> directions_;
  Int units_;
  SortedSequences<E> sorted_;
};

}  // namespace RAGTAG_NAMESPACE::detail
