// The kernels of the ops that make values, or move them.
#pragma once

#include "ragtag/netdict/graph/shapes.hpp"
#include "ragtag/netdict/run/frame.hpp"
#include "ragtag/ops/indexing/slice.hpp"
#include "ragtag/tensor/inspect.hpp"
#include "ragtag/train/image_summary.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

template <class E>
Array<E> compute(const op::ReadData& op, KernelCall<E>& call) {
  return call.run.inputs.contains(op.key) ? values_of(call.run.inputs).at(op.key).numbers : Array<E>();
}

template <class E>
Array<E> compute(const op::ReadBatch&, KernelCall<E>& call) {
  for (const auto& [key, x] : values_of(call.run.inputs)) {
    if (x.layout.has(Role::batch)) return filled<E>(x.numbers.shape.pick({0}), 0);
  }
  return filled<E>(shape_of({1}), 0);
}

template <class E>
const Array<E>& stored_array(const Run<E>& run, const std::string& path) {
  const Array<E>& array = look_up(run.parameters.slots, path, "parameter").stored().array;
  if (!array) fail("its parameters have no values; pass the network through rt::make first");
  return array;
}

template <class E>
Array<E> compute(const op::ReadParameter& op, KernelCall<E>& call) {
  return stored_array(call.run, op.path);
}

template <class E>
Array<E> compute(const op::ReadEarlier& op, KernelCall<E>& call) {
  const auto found = call.run.earlier.find(op.layer);
  return found != call.run.earlier.end() ? found->second : call.inputs[0];
}

template <class E>
Array<E> compute(const op::OnHost& op, KernelCall<E>& call) {
  const HostArray y = op.compute(call);
  if (y.values.size() != y.shape.size()) fail<ShapeError>("the shapes of its inputs do not fit each other");
  return from_values<E>(y.shape, y.values);
}

template <class E>
Array<E> compute(const op::Reshape& op, KernelCall<E>& call) {
  const Array<E> x = call.input(0);
  const Shape shape = op.shape ? op.shape(call) : call.output_shape();
  for (Int i = 0; i <= (shape.ragged() && x.shape.ragged() ? smaller(shape[0].size, x.shape[0].size) : 0); ++i) {
    if (shape.size() != x.size() || (i > 0 && shape.start(i) != x.shape.start(i)))
      fail<ShapeError>(describe(x.shape), " cannot become ", describe(shape));
  }
  return reshape(x, shape);
}

template <class E>
Array<E> compute(const op::Permute& op, KernelCall<E>& call) {
  return permute(call.inputs[0], call.places(0, op.order));
}

/// A transpose for each run of neighbouring columns, from a weight with so many columns.
inline List<Box> boxes_for(const op::ColumnsAsRows& op, Int columns) {
  List<Box> boxes;
  for (Int row = 0, count = 1; row < op.picks.size(); row += count, count = 1) {
    if (op.picks[row] < 0) continue;
    while (row + count < op.picks.size() && op.picks[row + count] == op.picks[row] + count) ++count;
    Box box{.from = op.first_input * columns + op.picks[row], .to = row * op.inputs};
    box.add({.extent = count, .from_stride = 1, .to_stride = op.inputs});
    box.add({.extent = op.inputs, .from_stride = columns, .to_stride = 1});
    boxes.push_back(box);
  }
  return boxes;
}

/// What the boxes leave out is 0.
template <class E>
Array<E> copied_into(const Shape& shape, const List<Box>& boxes, const Array<E>& x) {
  Int covered = 0;
  for (const Box& box : boxes) covered += box.size();
  Array<E> y = covered < shape.size() ? filled<E>(shape, 0) : Array<E>(shape);
  copy_boxes(Backend<E>{}, boxes, x.read(), y.write());
  return y;
}

/// Without a gradient, the weight keeps the result until it changes, and so the kernels need pack that only once.
template <class E>
Array<E> compute(const op::ColumnsAsRows& op, KernelCall<E>& call) {
  const Array<E>& weight = call.inputs[0];
  const Shape shape = shape_of({op.picks.size(), op.inputs});
  Storage::Layout layout{.kind = Storage::Layout::Kind::some_columns, .rows = shape[0].size, .columns = shape[1].size};
  layout.variant = static_cast<std::uint64_t>(op.first_input);
  for (const Int column : op.picks) layout.variant = subkey(layout.variant, static_cast<std::uint64_t>(column));
  const auto to_weight = gradient_edge(weight);
  if (const Storage* kept = to_weight ? nullptr : weight.storage.derived(layout))
    return Array<E>(shape, Memory<E>(*kept));

  const List<Box> boxes = boxes_for(op, weight.shape[1].size);
  Array<E> rows = copied_into(shape, boxes, weight);
  if (to_weight) {
    record(rows, [to_weight, back = reversed(boxes), whole = weight.shape](const Array<E>& dy) {
      to_weight.add(copied_into(whole, back, dy));
    });
  } else {
    weight.storage.keep_derived(layout, rows.storage);
  }
  return rows;
}

template <class E>
Array<E> compute(const op::Broadcast& op, KernelCall<E>& call) {
  const Array<E>& x = call.inputs[0];
  const Axes places = call.places(0, op.places);
  const Shape shape = call.output_shape();
  for (int i = 0; i < places.size(); ++i) check_same("its inputs", shape[places[i]], x.shape[i]);
  return broadcast(x, places, shape);
}

template <class E>
Array<E> compute(const op::Join& op, KernelCall<E>& call) {
  List<Array<E>> parts;
  for (int i = 0; i < call.inputs.size(); ++i) parts.push_back(call.input(i));
  return concat_arrays(parts, call.axis(op.axis));
}

template <class E>
Array<E> compute(const op::Cut& op, KernelCall<E>& call) {
  return slice_along(call.inputs[0], call.axis(op.axis), op.slice);
}

template <class E>
Array<E> compute(const op::TakeRows&, KernelCall<E>& call) {
  return take_along(call.inputs[0], 0, call.integers(1));
}

template <class E>
Array<E> compute(const op::MapRows& op, KernelCall<E>& call) {
  RowMap map = op.plan(call);
  return sparse_map(std::move(map.terms), call.inputs[0], map.input_axes, map.shape, map.output_axes);
}

template <class E>
Array<E> compute(const op::MapAlong& op, KernelCall<E>& call) {
  const AxisMap map = op.plan(call);
  return sparse_map_along(call.inputs[0], call.axis(op.axis), map.result, map.plan, op.fill);
}

template <class E>
Array<E> compute(const op::Upsample& op, KernelCall<E>& call) {
  return upsample_along(call.inputs[0], call.axis(op.axis), op.options);
}

template <class E>
Array<E> compute(const op::Windows& op, KernelCall<E>& call) {
  return windows_along(call.inputs[0], call.axis(op.axis), op.window);
}

template <class E>
Array<E> compute(const op::Either&, KernelCall<E>& call) {
  return call.has(0) ? call.inputs[0] : call.inputs.back();
}

template <class E>
Array<E> compute(const op::Print&, KernelCall<E>& call) {
  std::fprintf(stderr, "%s: %s\n", call.node.layer.c_str(), printout(call.inputs[0]).c_str());
  return call.inputs[0];
}

template <class E>
Array<E> compute(const op::Picture& op, KernelCall<E>& call) {
  ImageSummary{call.node.layer, op.most}(typed<Tensor<E, Batch, Frames, Positions>>("its input", call.inputs[1]));
  return call.inputs[0];
}

/// On all steps at once, that is all its frames.
template <class E>
Array<E> compute(const op::AtStep&, KernelCall<E>& call) {
  if (call.steps != nullptr) check_same("the loop's time", *call.steps, call.inputs[0].shape[1]);
  return call.inputs[0];
}

template <class E>
Array<E> compute(const op::InStep&, KernelCall<E>& call) {
  return call.input(0);
}

template <class E>
Array<E> compute(const op::StepNumber&, KernelCall<E>& call) {
  const Shape shape = call.shape(0);
  return call.steps != nullptr ? from_values<E>(shape, counting(shape).values)
                               : filled<E>(shape, static_cast<double>(call.frame.step));
}

/// Step by step, it runs only in the first.
template <class E>
Array<E> compute(const op::Previous&, KernelCall<E>& call) {
  const Array<E>& first = call.inputs[0];
  if (call.steps == nullptr) return first;
  const Array<E> all = concat_arrays<E>({reshape(first, first.shape.spliced(1, 1, {{{}, 1}})), call.input(1)}, 1);
  return sparse_map_along(all, 1, *call.steps, [](const OutputEntry& entry) { entry.take(entry.position); });
}

}  // namespace RAGTAG_NAMESPACE::detail::net
