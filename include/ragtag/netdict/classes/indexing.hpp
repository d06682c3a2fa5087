// The layer classes that take or give positions.
#pragma once

#include "ragtag/netdict/build/call.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

inline Output gather_layer(Call& call) {
  const Var x = call.input();
  const int axis = x->inner_axis(call.required("axis"));
  Var positions = call.required_operand("position");
  if (call.flag("clip_to_valid")) {
    positions = combined(Operator::maximum, combined(Operator::minimum, positions, lengths_along(x, axis) + -1), 0);
  } else if (call.required("position").is_number() && (*x)[axis].is_fixed()) {
    const Int position = call.integer("position", 0, 0);
    if (position >= (*x)[axis].size)
      fail<ShapeError>("axis ", axis, " of ", x->described(), " has no position ", position);
    return squeezed(sliced(x, axis, {position, position + 1}), {axis});
  }
  return gathered(x, axis, positions);
}

inline Output gather_nd_layer(Call& call) {
  const Var x = in_standard_order(call.input());
  if (x->rank() == x->of_role(Role::batch).size()) fail("its input ", x->described(), " has no axis to gather along");
  const Var positions = call.required_operand("position");
  return gathered(x, x->of_role(Role::batch).size(), positions,
                  positions->rank() - positions->of_role(Role::batch).size());
}

/// The sizes of slices whose size is not a number: one for each sequence.
inline Var slice_sizes(Call& call, const Var& x, int axis, const Var& start) {
  const Var sizes = call.has("size") ? call.operand("size") : lengths_along(x, axis) - start;
  return combined(Operator::maximum, sizes, static_cast<double>(call.integer("min_size", 0, 0)));
}

inline Output slice_nd_layer(Call& call) {
  const Var x = call.input();
  const int axis = x->inner_axis(call.value("axis", "T"));
  const Var start = x->has(Role::batch) ? with_batch(call.operand("start", 0), x) : call.operand("start", 0);
  const Role role = start->has(Role::time) ? Role::other : (*x)[axis].role;
  const Json size = call.value("size", {});
  Var offsets;
  if (size.is_number() || as_dim(size)) {
    offsets =
        table_of(call.graph, {larger(call.size("size"), call.integer("min_size", 0, 0))}, [](Int i) { return i; });
  } else {
    offsets = positions_below(slice_sizes(call, x, axis, start), call.graph.new_axis(role));
  }
  const Layout layout = start->dense().appended(offsets->dims.back().as(role));
  const Axes places = offsets->of_role(Role::batch) + Axes{start->rank()};
  const op::Combine sum{Operator::add, {start->all(), places}};
  const Var positions = call.graph.add(sum, {start, offsets}, layout, liftable);
  const Var y = gathered(x, axis, {call.graph, positions.slot(), layout}, 1);
  const int result_axis = axis + y->rank() - x->rank();
  return call.named(role == Role::other ? y : y.as(y->with_role(result_axis, role)), result_axis, "out_spatial_dim");
}

inline Output scatter_nd_layer(Call& call) {
  const Var given = call.input();
  const Var all_positions = with_batch(call.required_operand("position"), given);
  const Var positions = moved_last(all_positions, {all_positions->inner_axis(call.required("position_axis"))});
  const List<int> partners = matching_axes(*positions, positions->all(), *given, given->all());
  if (partners.contains(-1))
    fail<ShapeError>("its input ", given->described(), " lacks an axis of its positions ", positions->described());
  Axes front;
  for (const int partner : partners) front.push_back(partner);
  const Var x = permuted(given, front + (given->all() - front));
  const int axis = front.size() - 1;

  Var base = call.operand("output_dim_via_time_from");
  const auto dim = as_dim(call.value("out_spatial_dim", {}));
  if (!base && !dim) call.required("output_dim_via_time_from");
  const Dimension result = base ? (*base)[Role::time] : dimension_of(*dim, Role::time);
  if (!base && result.is_ragged()) base = call.graph.holder_of(result);
  if (!base && result.is_ragged()) fail("no layer that it depends on has the Dim '", result.name, "'");

  const auto plan = [axis, filters = call.flag("filter_invalid_indices")](const HostCall& host) {
    const Shape shape = host.output_shape();
    for (int i = 0; i <= axis; ++i) check_same("its positions", host.shape(0)[i], host.shape(1)[i]);
    const List<Int> lines = host.shape(1).row_starts(axis, axis + 1);
    const List<Int> targets = shape.row_starts(axis, axis + 1);
    const List<Int> wanted = host.integers(1);
    CsrMatrix gather;
    for (Int line = 0; line + 1 < lines.size(); ++line) {
      for (Int i = lines[line]; i < lines[line + 1]; ++i) {
        const bool is_inside = wanted[i] >= 0 && wanted[i] < targets[line + 1] - targets[line];
        if (!is_inside && !filters) fail("the position ", wanted[i], " is outside its sequence");
        if (is_inside) gather.terms.push_back({targets[line] + wanted[i], 1});
        gather.end_row();
      }
    }
    return RowMap{
        .terms = gather.transposed(targets.back()), .input_axes = axis + 1, .shape = shape, .output_axes = axis + 1};
  };
  return call.graph.add(op::MapRows{plan}, {x, positions, base}, x->with(axis, result));
}

/// Of each row of the last axis, the largest first. The earlier wins a tie.
inline Var best_positions(const Var& x, Int count) {
  const Dimension& last = x->dims.back();
  if (last.is_fixed() && last.size < count) fail<ShapeError>("it cannot take ", count, " of ", last.size);
  const auto compute = [count](const HostCall& call) {
    const Shape shape = call.shape(0);
    const List<double> values = call.numbers(0);
    const List<Int> starts = shape.row_starts(shape.rank() - 1, shape.rank());
    HostArray y{call.output_shape(), {}};
    for (Int row = 0; row + 1 < starts.size(); ++row) {
      const double* const own = values.data() + starts[row];
      const Int length = starts[row + 1] - starts[row];
      if (length < count) fail<ShapeError>("it cannot take ", count, " of ", length);
      const List<Int> order = sorted_order(length, [&](Int a, Int b) { return own[a] > own[b]; });
      for (Int i = 0; i < count; ++i) y.values.push_back(static_cast<double>(order[i]));
    }
    return y;
  };
  const Layout layout = x->with(x->rank() - 1, fixed(count)).with_classes(last.is_fixed() ? last.size : max_size);
  return on_host(x.graph(), layout, {x}, compute);
}

inline Output top_k_layer(Call& call) {
  const Var x = call.input();
  const Axes axes = x->axes(call.required("axis"));
  if (axes.empty() || axes.has(x->find(Role::batch))) fail("its axes must be some other than the batch");
  call.without_effect({"sorted"});
  const int last = x->rank() - axes.size();
  const Var rows = merged_axes(moved_last(x, axes), last, x->rank(), Role::other);
  Var positions = call.named(best_positions(rows, call.size("k")), last, "k_dim");
  Output y = taken_along_last(rows, positions);
  if (!call.required("axis").is_array()) y.parts["indices"] = positions;
  for (int i = axes.size() - 1; i >= 0 && call.required("axis").is_array(); --i) {
    const Var size = lengths_along(x, axes[i]);
    const Var own = shaped_like(combined(Operator::remainder, positions, size), positions);
    y.parts[text("indices", i)] = own.as(own->with_classes((*x)[axes[i]].is_fixed() ? (*x)[axes[i]].size : max_size));
    positions = shaped_like(combined(Operator::floor_divide, positions, size), positions);
  }
  return y;
}

/// The number of entries that go before each value.
inline Output search_sorted_layer(Call& call) {
  call.check_no_sources();
  const Var sequence = call.required_operand("sorted_sequence");
  const Var values = call.required_operand("values");
  const Var sorted = moved_last(sequence, {sequence->inner_axis(call.value("axis", "T"))});
  const List<int> partners = matching_axes(*sorted, Axes::range(0, sorted->rank() - 1), *values, values->all());
  Axes places;
  for (int i = 0; i + 1 < sorted->rank(); ++i) places.push_back(partners[i]);
  if (places.has(-1)) fail<ShapeError>(values->described(), " lacks an axis of ", sequence->described());
  const Operator goes_before =
      call.one_of("side", "left right", "left") == "left" ? Operator::greater : Operator::greater_equal;
  const op::Combine compare{goes_before, {values->all(), places + Axes{values->rank()}}};
  const Layout pairs = values->dense().appended(sorted->dims.back().as(Role::other));
  return reduced(call.graph.add(compare, {values, sorted}, pairs, liftable), {values->rank()}, Reduction::sum);
}

inline constexpr LayerClass indexing_classes[] = {
    {"gather", "position axis clip_to_valid", gather_layer},
    {"gather_nd", "position", gather_nd_layer},
    {"scatter_nd", "position position_axis output_dim_via_time_from out_spatial_dim filter_invalid_indices",
     scatter_nd_layer},
    {"search_sorted", "sorted_sequence values axis side", search_sorted_layer},
    {"slice_nd", "start size min_size axis out_spatial_dim", slice_nd_layer},
    {"top_k", "axis k k_dim sorted", top_k_layer}};

}  // namespace RAGTAG_NAMESPACE::detail::net
