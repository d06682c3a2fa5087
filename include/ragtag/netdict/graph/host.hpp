// What a node's functions see on the host as it runs. Shapes, positions and all that has no gradient are worked out
// there, once for all element types and backends.
#pragma once

#include <functional>

#include "ragtag/netdict/graph/graph.hpp"
#include "ragtag/ops/indexing/sparse_map.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

class HostCall {
 public:
  const Node& node;
  const Axis* const steps;  // while the node runs on all steps of a loop at once: their time

  HostCall(const Node& running, const Axis* all_steps) : node(running), steps(all_steps) {}
  HostCall(const HostCall&) = delete;
  HostCall& operator=(const HostCall&) = delete;
  virtual ~HostCall() = default;

  virtual bool has(int input) const = 0;
  virtual List<double> numbers(int input) const = 0;
  /// Random numbers that differ from call to call, and from layer to layer.
  virtual Rng rng() const = 0;
  virtual bool has_data(const std::string& key) const = 0;
  /// The names of `count` sequences.
  virtual const std::vector<std::string>& tags(Int count) const = 0;

  /// Where an axis of a layout with a batch is in the arrays.
  int axis(int in_layout) const { return steps != nullptr && in_layout > 0 ? in_layout + 1 : in_layout; }

  Axes axes(const Axes& in_layout) const {
    Axes each;
    for (const int i : in_layout) each.push_back(axis(i));
    return each;
  }

  /// With the time of all steps, if the input has a batch.
  Shape shape(int input) const {
    const Shape& own = stored_shape(input);
    return lacks_steps(input) ? own.spliced(1, 1, {*steps}) : own;
  }

  List<Int> integers(int input) const {
    List<Int> values;
    for (const double value : numbers(input)) {
      if (!(std::abs(value) < 0x1p31)) fail("it needs whole numbers, but got ", value);
      values.push_back(static_cast<Int>(value));
    }
    return values;
  }

  /// Those of each sequence apart.
  List<List<Int>> sequences(int input) const {
    const List<Int> all = integers(input);
    const Shape whole = shape(input);
    List<List<Int>> each(whole[0].size);
    for (Int i = 0; i < each.size(); ++i)
      each[i].append(all.begin() + whole.start(i), all.begin() + whole.start(i + 1));
    return each;
  }

  /// The result's shape. Its batch and its ragged axes are the inputs' of the same names, or else `fresh`.
  Shape output_shape(const Axis& fresh = {}) const {
    List<Axis> axes;
    for (const Dimension& wanted : node.outputs[0]->dims) {
      const Axis* known = wanted.is_fixed() ? nullptr : find(wanted);
      axes.push_back(wanted.is_fixed() ? Axis{"an axis", wanted.size} : known != nullptr ? *known : fresh);
    }
    if (steps != nullptr) axes.insert(axes.begin() + 1, *steps);
    return Shape(std::move(axes));
  }

  /// Whether an input is from inside the loop, while all steps run at once.
  bool has_steps(int input) const { return stored_shape(input).rank() > node.inputs[input]->rank(); }

 protected:
  virtual const Shape& stored_shape(int input) const = 0;

  bool lacks_steps(int input) const {
    return steps != nullptr && node.inputs[input]->has(Role::batch) && !has_steps(input);
  }

 private:
  const Axis* find(const Dimension& wanted) const {
    const Axis* other_batch = nullptr;
    for (int input = 0; input < node.inputs.size(); ++input) {
      for (const int i : has(input) ? node.inputs[input]->all() : Axes{}) {
        const Dimension& own = (*node.inputs[input])[i];
        const Axis* const stored = &stored_shape(input)[i > 0 && has_steps(input) ? i + 1 : i];
        if (wanted.is_ragged() && own.is_ragged() && own.name == wanted.name) return stored;
        if (wanted.role != Role::batch || own.role != Role::batch) continue;
        if (own.origin == wanted.origin) return stored;
        other_batch = stored;
      }
    }
    return other_batch;
  }
};

inline Axis ragged_axis(List<Int> lengths) { return {"an axis", 0, share(std::move(lengths))}; }

struct HostArray {
  Shape shape;
  List<double> values;
};

/// A sparse linear map from the rows of an input to those of the result. The first axes of each count its rows.
struct RowMap {
  CsrMatrix terms;
  int input_axes;
  Shape shape;
  int output_axes;
};

/// A sparse linear map along one axis.
struct AxisMap {
  Axis result;
  std::function<void(const OutputEntry&)> plan;
};

}  // namespace RAGTAG_NAMESPACE::detail::net
