// Nodes that make values on the host, or only move them. Each function is a dim rule and the node that obeys it.
#pragma once

#include "ragtag/netdict/graph/ops.hpp"
#include "ragtag/ops/indexing/take_sequences.hpp"
#include "ragtag/ops/shape/reshape.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

inline Var on_host(Graph& graph, const Layout& layout, List<Var> inputs,
                   std::function<HostArray(const HostCall&)> compute, const NodeTraits& traits = {}) {
  return graph.add(op::OnHost{std::move(compute)}, std::move(inputs), layout, traits);
}

/// `entry(i)` for each place `i` of a fixed shape.
inline Var table_of(Graph& graph, const List<Int>& sizes, std::function<double(Int)> entry) {
  if (shape_of(sizes).size() > 4 * max_size) fail("a constant may have ", 4 * max_size, " values");
  return on_host(graph, layout_of(sizes), {}, [entry = std::move(entry)](const HostCall& call) {
    HostArray y{call.output_shape(), {}};
    for (Int i = 0; i < y.shape.size(); ++i) y.values.push_back(entry(i));
    return y;
  });
}

inline Var constant(Graph& graph, double number) {
  return table_of(graph, {}, [number](Int) { return number; });
}

/// One number that is known only as the network runs.
inline Var host_number(Graph& graph, List<Var> inputs, std::function<double(const HostCall&)> compute) {
  const auto as_array = [compute = std::move(compute)](const HostCall& call) {
    return HostArray{shape_of({}), {compute(call)}};
  };
  return on_host(graph, {}, std::move(inputs), as_array, {.has_own_rows = true});
}

/// Whether an op on these axes leaves the rows of the batch apart.
inline NodeTraits lifts_along(const Layout& x, const Axes& axes) { return {.lifts = !axes.has(x.find(Role::batch))}; }

/// For a layout whose ragged axes `x` has.
inline Var reshaped(const Var& x, const Layout& layout) { return x.graph().add(op::Reshape{}, {x}, layout, liftable); }

/// Axis `i` of the result is axis `order[i]`.
inline Var permuted(const Var& x, const Axes& order) {
  if (order.counts_from(0)) return x;
  if (x->has(Role::batch) && order[0] != 0) fail("the batch axis must stay in front");
  const Axes ones = x->axes_where(std::mem_fn(&Dimension::is_one));
  if (order - ones == x->all() - ones) return reshaped(x, x->pick(order));
  return x.graph().add(op::Permute{order}, {x}, x->pick(order), liftable);
}

inline Var moved_last(const Var& x, const Axes& tail) { return permuted(x, (x->all() - tail) + tail); }
inline Var in_standard_order(const Var& x) { return permuted(x, x->standard_order()); }
inline Var features_last(const Var& x) { return x->classes > 0 ? x : moved_last(x, {x->axis(Role::feature)}); }

/// `x` repeated to a layout in which its axes are at `places`. `others` have the batch and the lengths that it lacks.
inline Var broadcast_to(const Var& x, const Axes& places, const Layout& layout, List<Var> others) {
  if (places == layout.all()) return x.as(layout);
  others.insert(others.begin(), x);
  return x.graph().add(op::Broadcast{places}, std::move(others), layout, liftable);
}

inline Var full(Graph& graph, double number, const Layout& layout, List<Var> others) {
  return broadcast_to(constant(graph, number), {}, layout, std::move(others));
}

/// A zero for each of the sequences of `x`.
inline Var batch_of(const Var& x) { return full(x.graph(), 0, x->pick({x->axis(Role::batch)}).dense(), {x}); }

/// Drops axes of size 1.
inline Var squeezed(const Var& x, const Axes& dropped) {
  for (const int i : dropped) {
    if (!(*x)[i].is_one()) fail("axis ", i, " of ", x->described(), " does not have size 1");
  }
  return dropped.empty() ? x : reshaped(x, x->without(dropped));
}

/// Repeats along a new axis of a fixed size.
inline Var with_axis(const Var& x, int position, const Dimension& added) {
  const Layout layout = x->inserted(position, added);
  return added.is_one() ? reshaped(x, layout) : broadcast_to(x, layout.all() - Axes{position}, layout, {});
}

/// With the batch of `rows`, unless it has one.
inline Var with_batch(const Var& x, const Var& rows) {
  if (x->has(Role::batch)) return x;
  const Layout layout = x->inserted(0, (*rows)[Role::batch]);
  return broadcast_to(x, layout.all() - Axes{0}, layout, {rows});
}

/// The axes from `first` up to `last` as one. They do not include the batch.
inline Var merged_axes(const Var& x, int first, int last, Role role) {
  const Axes parts = Axes::range(first, last);
  const Layout rest = x->without(parts);
  if (parts.size() == 1) return x.as(x->with_role(first, role));
  if ((parts & x->ragged()).empty()) {
    Dimension product = fixed(1, role);
    for (const Int size : x->sizes(parts)) product = fixed(product.size * size, role);
    return reshaped(x, rest.inserted(first, product));
  }
  const auto shape = [first, last](const HostCall& call) {
    return merged(call.shape(0), call.axis(first), call.axis(last));
  };
  return x.graph().add(op::Reshape{shape}, {x}, rest.inserted(first, x.graph().new_axis(role)), liftable);
}

/// A fixed axis as two. The inner one keeps its role.
inline Var split_in_two(const Var& x, int axis, Int inner_size) {
  const Int whole = x->sizes({axis})[0];
  check_divides("split", "the other parts' size", inner_size, "the axis", whole);
  return reshaped(x, x->with(axis, fixed(inner_size, (*x)[axis].role)).inserted(axis, fixed(whole / inner_size)));
}

/// The axis that `axis` of `x` becomes if `f` changes its size, or each of its lengths.
template <class F>
Dimension resized_axis(const Var& x, int axis, const F& f) {
  const Dimension& before = (*x)[axis];
  if (before.is_fixed()) return fixed(f(before.size), before.role);
  Dimension after = x.graph().new_axis(before.role);
  after.root = before.root;
  return after;
}

inline Var sliced(const Var& x, int axis, const Slice& slice) {
  if (slice.step == 0) fail("a slice's step must not be 0");
  const bool is_whole = !slice.start && !slice.end && std::abs(slice.step) == 1;
  const Dimension result =
      is_whole ? (*x)[axis] : resized_axis(x, axis, [&](Int size) { return SliceRange(slice, size).count; });
  return x.graph().add(op::Cut{axis, slice}, {x}, x->with(axis, result), liftable);
}

/// The parts, which have their axes in the same order, one after the other along `axis`.
inline Var joined(const List<Var>& parts, int axis) {
  if (parts.size() == 1) return parts[0];
  Graph& graph = parts[0].graph();
  Dimension total = fixed(0, (*parts[0])[axis].role);
  for (const Var& part : parts) {
    if (!(*part)[axis].is_fixed()) total.size = dynamic;
    if (total.is_fixed()) total = fixed(total.size + (*part)[axis].size, total.role);
  }
  if (!total.is_fixed()) total = graph.new_axis(total.role);
  return graph.add(op::Join{axis}, parts, parts[0]->with(axis, total), liftable);
}

/// Replaces an axis by `result`, whose entries `plan` gives. It sees `x` and then the `others` as its inputs.
inline Var mapped_along(const Var& x, int axis, const Dimension& result, List<Var> others,
                        std::function<AxisMap(const HostCall&)> plan, double fill = 0) {
  const NodeTraits traits{.lifts = others.empty()};
  others.insert(others.begin(), x);
  return x.graph().add(op::MapAlong{axis, std::move(plan), fill}, std::move(others), x->with(axis, result), traits);
}

/// Changes the size or each length of an axis by `resize`. Entry `i` of `length` old ones is `source(i, length)`, and
/// where there is no such entry, `fill`.
inline Var rearranged(const Var& x, int axis, const std::function<Int(Int)>& resize,
                      const std::function<Int(Int, Int)>& source, double fill = 0) {
  const auto plan = [=](const HostCall& call) {
    const Axis before = call.shape(0)[call.axis(axis)];
    return AxisMap{resize ? before.resized(resize) : before,
                   [&source](const OutputEntry& entry) { entry.take(source(entry.position, entry.length)); }};
  };
  return mapped_along(x, axis, resize ? resized_axis(x, axis, resize) : (*x)[axis], {}, plan, fill);
}

/// The entries `picks` of a fixed axis, with zeros for those of -1.
inline Var picked_along(const Var& x, int axis, const List<Int>& picks) {
  if (picks == all_rows((*x)[axis].size)) return x;
  return rearranged(x, axis, [count = picks.size()](Int) { return count; }, [picks](Int i, Int) { return picks[i]; });
}

/// `x` cut, or filled with zeros, to the time of `base`.
inline Var with_lengths_of(const Var& x, const Var& base) {
  const int axis = x->axis(Role::time);
  const int base_axis = base->axis(Role::time);
  if (x->has(Role::batch) != base->has(Role::batch)) fail(x->described(), " does not fit ", base->described());
  return mapped_along(x, axis, (*base)[base_axis], {base}, [base_axis](const HostCall& call) {
    return AxisMap{call.shape(1)[base_axis], [](const OutputEntry& entry) { entry.take(entry.position); }};
  });
}

/// 0, 1, 2, ... in each row of the last axis.
inline HostArray counting(const Shape& shape) {
  HostArray y{shape, {}};
  const List<Int> starts = shape.row_starts(shape.rank() - 1, shape.rank());
  for (Int row = 0; row + 1 < starts.size(); ++row) {
    for (Int i = 0; i < starts[row + 1] - starts[row]; ++i) y.values.push_back(static_cast<double>(i));
  }
  return y;
}

/// 0, 1, 2, ... along one axis of `x`.
inline Var positions_along(const Var& x, int axis) {
  const Axes batch = (*x)[axis].is_ragged() ? x->of_role(Role::batch) : Axes{};
  const Layout layout = x->pick(batch + Axes{axis}).dense();
  const List<Var> inputs = (*x)[axis].is_fixed() ? List<Var>{} : List<Var>{x};
  const auto count = [](const HostCall& call) { return counting(call.output_shape()); };
  const Var y = on_host(x.graph(), layout, inputs, count, {.lifts = !batch.empty()});
  return {x.graph(), y.slot(), layout};  // the axis keeps its role, and so matches that of `x`
}

/// For each sequence. That of the batch, and any without a batch, is one number.
inline Var lengths_along(const Var& x, int axis) {
  if (!x->has(Role::batch) || axis == 0)
    return host_number(x.graph(), {x}, [axis](const HostCall& call) { return call.shape(0)[axis].size; });
  return on_host(x.graph(), x->pick({0}).dense(), {x}, [axis](const HostCall& call) {
    const Shape shape = call.shape(0);
    HostArray y{call.output_shape(), {}};
    for (Int i = 0; i < shape[0].size; ++i) y.values.push_back(static_cast<double>(shape[axis].extent(i)));
    return y;
  });
}

/// 0, 1, ... up to each of the `lengths`, which are one number, or one for each sequence.
inline Var positions_below(const Var& lengths, const Dimension& axis) {
  if (lengths->rank() != lengths->of_role(Role::batch).size())
    fail("lengths must be a number for each sequence, but are ", lengths->described());
  return on_host(lengths.graph(), lengths->dense().appended(axis), {lengths}, [](const HostCall& call) {
    const List<Int> counts = call.integers(0);
    return counting(call.output_shape(call.shape(0).rank() == 0 ? Axis{"an axis", counts[0]} : ragged_axis(counts)));
  });
}

/// `yes()` if the condition, which is one number, is true as the network runs, and else `no()`. Only that one runs.
inline Var branched(const Var& condition, const std::function<Var()>& yes, const std::function<Var()>& no) {
  const auto guarded = [&](bool wanted, const std::function<Var()>& branch) {
    const Guarded guard(condition, wanted);
    const Var y = branch();
    const NodeTraits traits{.loop = condition.graph().innermost_loop({y, condition})};
    return y.graph().add(op::Either{}, {y}, *y, traits);  // what the branch gives may be from outside it
  };
  const Var first = guarded(true, yes);
  const Var second = guarded(false, no);
  if (first->described() != second->described())
    fail<ShapeError>("its branches give ", first->described(), " and ", second->described());
  Layout layout = *first;
  for (const int axis : layout.ragged()) {
    if (layout[axis].name != (*second)[axis].name) layout.dims[axis] = first.graph().new_axis(layout[axis].role);
  }
  return first.graph().add(op::Either{}, {first, second}, layout);
}

inline Var training_flag(Graph& graph) {
  return host_number(graph, {}, [](const HostCall&) { return is_training() ? 1 : 0; });
}

/// For a beam's rows, unless `like` has none.
inline Var for_rows_of(const Var& x, const Var& like) {
  return is_beam(*like) ? x.graph().for_beam(x, like->origin()) : x;
}

}  // namespace RAGTAG_NAMESPACE::detail::net
