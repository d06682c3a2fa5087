// Between [batch, time, ...] and its steps, each of which holds the sequences that are running. Both ways take time
// in proportion to the values, backward too.
#pragma once

#include "ragtag/ops/indexing/take_sequences.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The sequences of one step. Steps share the list until a sequence ends.
using RunningRows = LengthList;

inline Shape step_shape(const Shape& whole, const List<Int>& rows) {
  return with_sequences(whole.spliced(1, 2, {}), rows);
}

/// From the whole to one step.
inline List<Box> step_boxes(const Shape& whole, const List<Int>& rows, Int step, bool reverse) {
  List<Box> boxes;
  boxes.reserve(rows.size());
  Int filled_to = 0;
  for (const Int row : rows) {
    const Int width = whole.product(2, whole.rank(), row);
    const Int position = reverse ? whole[1].extent(row) - 1 - step : step;
    boxes.push_back({.from = whole.start(row) + position * width, .to = filled_to});
    filled_to += width;
    boxes.back().add({.extent = width, .from_stride = 1, .to_stride = 1});
  }
  return boxes;
}

template <class E>
class StepReader {
 public:
  /// The reshape gives the steps a place on the tape that nothing else adds to.
  StepReader(const Array<E>& x, bool reverse) : x_(reshape(x, x.shape)), reverse_(reverse) {}

  const Shape& shape() const { return x_.shape; }

  Array<E> read(const RunningRows& rows, Int step) {
    if (rows != rows_) {
      rows_ = rows;
      step_shape_ = step_shape(x_.shape, *rows);
    }
    Array<E> y(step_shape_);
    y.classes = x_.classes;
    copy_boxes(Backend<E>{}, step_boxes(x_.shape, *rows, step, reverse_), x_.read(), y.write());
    if constexpr (differentiable<E>) {
      const auto to_x = gradient_edge(x_);
      if (!to_x) return y;
      // All steps write into one gradient, which the first to run hands to the tape.
      record(y, [to_x, rows, step, reverse = reverse_, whole = x_.shape, dx = gradient_](const Array<E>& dy) {
        if (!*dx) {
          *dx = filled<E>(whole, 0);
          to_x.add(*dx);
        }
        copy_boxes(Backend<E>{}, reversed(step_boxes(whole, *rows, step, reverse)), dy.read(), dx->write());
      });
    }
    return y;
  }

 private:
  Array<E> x_;
  bool reverse_;
  RunningRows rows_;
  Shape step_shape_;
  std::shared_ptr<Array<E>> gradient_ = std::make_shared<Array<E>>();
};

/// The whole that `first`, with the sequences `rows`, is a step of. Other sequences are empty.
inline Shape stacked_shape(const Shape& first, const List<Int>& rows, Int batch, const Axis& time) {
  List<Axis> axes = first.axes();
  axes[0].size = batch;
  for (Axis& axis : axes) {
    if (!axis.ragged()) continue;
    List<Int> lengths(batch);
    for (Int i = 0; i < smaller(rows.size(), axis.lengths->size()); ++i) lengths[rows[i]] = axis.extent(i);
    axis.lengths = share(std::move(lengths));
  }
  axes.insert(axes.begin() + 1, time);
  return Shape(std::move(axes));
}

/// There is at least one step, though it may hold no sequence.
template <class E>
Array<E> stack_steps(const List<Array<E>>& steps, const List<RunningRows>& rows, Int batch, const Axis& time,
                     bool reverse) {
  const TimedOp timed("scan");
  Array<E> y(stacked_shape(steps[0].shape, *rows[0], batch, time));
  y.classes = steps[0].classes;
  List<GradientEdge<E>> edges;
  List<Shape> shapes;
  bool recorded = false;
  for (Int step = 0; step < steps.size(); ++step) {
    shapes.push_back(step > 0 && rows[step] == rows[step - 1] ? shapes.back() : step_shape(y.shape, *rows[step]));
    check_same("scan: a step's result", shapes.back(), steps[step].shape);
    copy_boxes(Backend<E>{}, reversed(step_boxes(y.shape, *rows[step], step, reverse)), steps[step].read(), y.write());
    edges.push_back(gradient_edge(steps[step]));
    recorded = recorded || edges.back();
  }
  if constexpr (differentiable<E>) {
    if (!recorded) return y;
    record(y,
           [edges = std::move(edges), shapes = std::move(shapes), rows, reverse, whole = y.shape](const Array<E>& dy) {
             for (Int step = 0; step < edges.size(); ++step) {
               if (!edges[step]) continue;
               Array<E> gradient(shapes[step]);
               copy_boxes(Backend<E>{}, step_boxes(whole, *rows[step], step, reverse), dy.read(), gradient.write());
               edges[step].add(std::move(gradient));
             }
           });
  }
  return y;
}

}  // namespace RAGTAG_NAMESPACE::detail
