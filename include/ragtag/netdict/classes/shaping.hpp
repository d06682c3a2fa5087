// The layer classes that merge, split, add and rename axes.
#pragma once

#include "ragtag/netdict/build/loop_body.hpp"
#include "ragtag/netdict/graph/batches.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// Another place for the batch would change what the axes' numbers mean.
inline void check_batch_is_first(Options& o) {
  if (o.integer("enforce_batch_dim_axis", 0) != 0)
    fail(R"(enforce_batch_dim_axis can only be 0; name the axes, as in "B" or "T")");
}

inline Output merge_dims_layer(Call& call) {
  const Var x = call.input();
  Axes axes = x->axes(call.required("axes"));
  if (!call.flag("keep_order", call.behavior_version() >= 6)) axes = x->all() & axes;
  if (axes.empty()) return x;
  const auto among = [&](Role role) { return axes.has(x->find(role)); };
  if (among(Role::batch)) {
    if (axes[0] != 0) fail("the batch must be the first of the merged axes");
    return merged_into_batch(permuted(x, axes + (x->all() - axes)), axes.size());
  }
  const bool has_features = among(Role::feature) && (axes & x->ragged()).empty();
  const Role role = has_features ? Role::feature : among(Role::time) ? Role::time : Role::other;
  const int anchor = among(Role::feature) ? x->find(Role::feature) : *std::ranges::min_element(axes);
  const Axes front = Axes::range(0, anchor) - axes;
  const Var ordered = permuted(x, front + axes + (x->all() - axes - front));
  return call.named(merged_axes(ordered, front.size(), front.size() + axes.size(), role), front.size());
}

/// `axis` as several of these sizes. One may be -1, which gets what is left.
inline Var split_into(const Var& x, int axis, const List<Int>& sizes, Int known) {
  const Dimension& whole = (*x)[axis];
  const Int open = std::ranges::find(sizes, -1) - sizes.begin();
  if (whole.is_fixed()) check_divides("split", "the other parts' size", known, "the axis", whole.size);
  if (open == sizes.size() && whole.size != known)
    fail<ShapeError>("axis ", axis, " of ", x->described(), " does not have the size ", known);
  const Int heir = whole.role == Role::feature ? sizes.size() - 1 : open % sizes.size();
  Layout layout = x->without({axis});
  for (int i = 0; i < sizes.size(); ++i) {
    const Dimension rest = whole.is_fixed() ? fixed(whole.size / known)
                           : known == 1     ? whole
                                            : x.graph().new_axis(Role::other);
    layout = layout.inserted(axis + i, (i == open ? rest : fixed(sizes[i])).as(i == heir ? whole.role : Role::other));
  }
  const auto shape = [axis, sizes](const HostCall& call) {
    List<Axis> parts;
    for (const Int size : sizes) parts.push_back({"an axis", size});
    return split_axis(call.shape(0), call.axis(axis), parts);
  };
  return whole.is_fixed() ? reshaped(x, layout) : x.graph().add(op::Reshape{shape}, {x}, layout, liftable);
}

inline Output split_dims_layer(Call& call) {
  Var x = call.input();
  const int axis = x->inner_axis(call.required("axis"));
  const Json dims = as_list(call.required("dims"));
  List<Int> sizes;
  Int known = 1;
  for (const Json& dim : dims) {
    sizes.push_back(as_dim(dim) ? as_dim(dim)->size : as_integer(dim, "dims", -1));
    known *= larger(sizes.back(), 1);
    if (known > max_size) fail("dims are too large");
  }
  if (std::ranges::count(sizes, -1) > 1 || sizes.contains(0) || sizes.empty() || sizes.size() > max_rank)
    fail("dims must be positive, but for one -1");
  const double fill = call.number("pad_value", 0);
  if (call.flag("pad_to_multiples", (*x)[axis].is_ragged()) && sizes.contains(-1) && known > 1)
    x = rearranged(
        x, axis, [known](Int length) { return round_up(length, known); }, [](Int i, Int) { return i; }, fill);
  Var y = split_into(x, axis, sizes, known);
  for (int i = axis; const Json& dim : dims) y = Call::named_as(y, i++, as_dim(dim) ? dim : Json());
  return y;
}

inline Output reshape_layer(Call& call) {
  for (const Json& other : call.list("extra_deps")) call.layer(as_word(other, "extra_deps"));
  const Var x = call.input();
  const Axes axes = x->axes(call.required("in_dims"));
  if (axes.empty() || axes.has(x->find(Role::batch))) fail("in_dims must be some axes other than the batch");
  const Axes front = Axes::range(0, *std::ranges::min_element(axes));
  const Var ordered = permuted(x, front + axes + (x->all() - front - axes));
  Layout layout = ordered->without(Axes::range(front.size(), front.size() + axes.size()));
  List<Var> inputs{ordered};
  for (int i = front.size(); const Json& dim : as_list(call.required("out_dims"))) {
    const Dimension part = as_dim(dim) ? dimension_of(*as_dim(dim)) : fixed(as_integer(dim, "out_dims", 1));
    layout = layout.inserted(i++, part);
    if (!part.is_ragged()) continue;
    inputs.push_back(call.graph.holder_of(part));
    if (!inputs.back()) fail("no layer that it depends on has the Dim '", part.name, "'");
  }
  const bool is_fixed = layout.ragged().empty() && x->ragged().empty();
  if (is_fixed && shape_of(layout.sizes(layout.fixed_axes())).size() != shape_of(x->sizes(x->fixed_axes())).size())
    fail<ShapeError>(x->described(), " cannot become ", layout.described());
  return call.graph.add(op::Reshape{}, inputs, layout.with_default_time(), liftable);
}

inline Output unflatten_nd_layer(Call& call) {
  const Var x = call.input();
  const int axis = x->inner_axis(call.value("in_dim", "T"));
  const int count = static_cast<int>(smaller(call.size("num_axes"), max_rank));
  const Var sizes = with_batch(call.required_operand("sizes"), x);
  if (sizes->rank() != 2 || (*sizes)[1].size != count)
    fail<ShapeError>("sizes must be [B, ", count, "], but is ", sizes->described());
  Layout layout = x->without({axis});
  for (int i = 0; i < count; ++i)
    layout = layout.inserted(axis + i, call.graph.new_axis(i == 0 ? (*x)[axis].role : Role::other));
  const auto shape = [axis, count](const HostCall& host) {
    List<Axis> parts;
    for (int i = 0; i < count; ++i) {
      List<Int> lengths;
      for (const List<Int>& own : host.sequences(1)) lengths.push_back(own[i]);
      parts.push_back(ragged_axis(std::move(lengths)));
    }
    return split_axis(host.shape(0), axis, parts);
  };
  call.without_effect({"declare_same_sizes_as"});
  return call.named(call.graph.add(op::Reshape{shape}, {x, sizes}, layout), Axes::range(axis, axis + count),
                    "out_dims");
}

inline Output expand_dims_layer(Call& call) {
  const Var x = call.input();
  const Json dim = call.value("dim", 1);
  const auto added = [&](Role role) {
    return as_dim(dim) && as_dim(dim)->size > 0 ? dimension_of(*as_dim(dim), role)
                                                : fixed(as_integer(dim, "dim", 1), role);
  };
  const int lowest = x->has(Role::batch) ? 1 : 0;
  if (call.required("axis").is_number()) {
    const Int number = call.integer("axis", 0);
    const Int position = number < 0 ? number + x->rank() + 1 : number;
    if (position < lowest || position > x->rank()) fail(x->described(), " cannot get an axis at ", number);
    return with_axis(x, static_cast<int>(position), added(Role::other));
  }
  if (call.one_of("axis", "f feature t time spatial")[0] == 'f')
    return with_axis(x, x->has(Role::feature) ? x->find(Role::feature) + 1 : x->rank(), added(Role::feature));
  return with_axis(x, x->classes > 0 ? x->rank() : std::max(lowest, x->rank() - 1),
                   added(x->has(Role::time) ? Role::other : Role::time));
}

inline Output squeeze_layer(Call& call) {
  const Var x = call.input();
  call.without_effect({"allow_no_op"});
  check_batch_is_first(call);
  const Json& axes = call.required("axis");
  return squeezed(x, axes == "auto" ? x->axes_where(std::mem_fn(&Dimension::is_one)) : x->axes(axes));
}

/// The batch stays in front, whatever the order says. Roles tell later layers where the axes are.
inline Var reordered(const Var& x, const Axes& order) {
  const Axes batch = x->of_role(Role::batch);
  const Var y = permuted(x, batch + (order - batch));
  Layout layout = *y;
  layout.time_major = layout.time_major || (!batch.empty() && order[0] != 0);
  return y.as(layout);
}

inline Output swap_axes_layer(Call& call) {
  const Var x = call.input();
  const int a = x->single_axis(call.required("axis1"));
  const int b = x->single_axis(call.required("axis2"));
  const bool keeps_features = call.flag("keep_features");
  if ((*x)[a].role == Role::batch || (*x)[b].role == Role::batch)
    return x.as({.dims = x->dims, .classes = x->classes, .time_major = true});
  Axes order;
  for (const int i : x->all()) order.push_back(i == a ? b : i == b ? a : i);
  const Var y = permuted(x, order);
  // Features that were only so by being the last fixed axis are that again afterwards.
  const bool has_default_features =
      x->without_role(Role::feature).settled().find(Role::feature) == x->find(Role::feature);
  return keeps_features || !has_default_features ? y : y.as(y->without_role(Role::feature));
}

inline Output transpose_layer(Call& call) {
  const Var x = call.input();
  const Json& moves = call.required("perm");
  List<int> sources(x->rank(), -1);
  for (const auto& [target, source] : moves.items())
    sources[moves.is_array() ? static_cast<int>(smaller(std::stoi(target), x->rank() - 1)) : x->single_axis(target)] =
        x->single_axis(source);
  Axes rest = x->all();
  for (const int source : sources) rest = rest - Axes{source};
  if (rest.size() != std::ranges::count(sources, -1)) fail("perm names an axis twice");
  Axes order;
  for (int next = 0; const int source : sources) order.push_back(source >= 0 ? source : rest[next++]);
  return reordered(x, order);
}

inline Layout with_stated_roles(Call& call, const Layout& x) {
  Layout y = x;
  if (const Json* pair = call.find("switch_axes")) {
    const Axes axes = x.axes(*pair);
    if (axes.size() != 2 || axes.has(x.find(Role::batch))) fail("switch_axes must name two axes other than the batch");
    std::swap(y.dims[axes[0]].role, y.dims[axes[1]].role);
  }
  call.nested("set_axes");
  const Json roles = call.value("set_axes", Json::object());
  for (const auto& [key, axis] : roles.items()) {
    if (lower_case(key) != "t" && lower_case(key) != "f") fail(R"(set_axes can set "T" and "F", but not ')", key, "'");
    const Role role = lower_case(key) == "t" ? Role::time : Role::feature;
    y = axis.is_null() ? y.without_role(role) : y.with_role(x.inner_axis(axis), role);
  }
  return y;
}

inline Output reinterpret_data_layer(Call& call) {
  const Var x = call.input();
  Layout layout = with_stated_roles(call, *x);
  const Int classes =
      call.integer("set_sparse_dim", x->dim() > 0 ? x->dim() : max_size, 1) + call.integer("increase_sparse_dim", 0, 0);
  layout.classes = call.flag("set_sparse", x->classes > 0) ? classes : 0;
  const bool stays_time_major = !call.flag("enforce_batch_major") && x->time_major;
  layout.time_major = call.flag("enforce_time_major") || stays_time_major;
  Var y = x.as(layout);
  if (const Var base = call.operand("size_base")) y = with_lengths_of(y, base);
  const Json names = call.value("set_dim_tags", Json::object());
  for (const auto& [key, value] : names.items()) {
    const bool is_pair = names.is_array() && value.is_array() && value.size() == 2;
    y = Call::named_as(y, x->inner_axis(is_pair ? value[0] : Json(key)), is_pair ? value[1] : value);
  }
  return y;
}

inline Output split_batch_time_layer(Call& call) {
  const Var x = call.input();
  return split_from_batch(x, in_standard_order(call.required_operand("base")));
}

inline Output flatten_batch_layer(Call& call) {
  const Var x = call.input();
  const Axes front{x->axis(Role::batch), x->inner_axis(call.value("axis", "T"))};
  const Var ordered = permuted(x, front + (x->all() - front));
  return call.flag("batch_major", true) ? merged_into_batch(ordered, 2) : merged_into_batch_by_time(ordered);
}

inline Output unflatten_batch_layer(Call& call) {
  const Var x = call.input();
  const auto origin = x->origin();
  if (!origin || !origin->unmerged) fail("its input's batch is not a flattened one");
  return split_from_batch(x, origin->unmerged, origin->is_time_major);
}

inline Output time_chunking_layer(Call& call) {
  const Var x = call.input();
  const Axes front{x->axis(Role::batch), x->inner_axis(call.value("axis", "T"))};
  const Chunking chunking{permuted(x, front + (x->all() - front)), call.size("chunk_size"), call.size("chunk_step")};
  Output y = call.named(chunking.chunks(), 1);
  y.hint = chunking;
  return y;
}

inline Output time_unchunking_layer(Call& call) {
  const Var x = call.input();
  const Output chunks = call.layer(call.required_word("chunking_layer"));
  const auto* const chunking = std::any_cast<Chunking>(&chunks.hint);
  if (chunking == nullptr) fail("chunking_layer must name a layer of the class time_chunking");
  return chunking->joined_again(in_standard_order(x));
}

inline constexpr LayerClass shaping_classes[] = {
    {"combine_dims", "axes keep_order", merge_dims_layer},
    {"expand_dims", "axis dim", expand_dims_layer},
    {"flatten_batch", "axis batch_major", flatten_batch_layer},
    {"merge_dims", "axes keep_order", merge_dims_layer},
    {"reinterpret_data",
     "switch_axes set_axes set_dim_tags size_base set_sparse set_sparse_dim increase_sparse_dim enforce_batch_major "
     "enforce_time_major",
     reinterpret_data_layer},
    {"reshape", "in_dims out_dims extra_deps", reshape_layer},
    {"split_batch_time", "base", split_batch_time_layer},
    {"split_dims", "axis dims pad_to_multiples pad_value", split_dims_layer},
    {"squeeze", "axis allow_no_op enforce_batch_dim_axis", squeeze_layer},
    {"swap_axes", "axis1 axis2 keep_features", swap_axes_layer},
    {"time_chunking", "chunk_size chunk_step axis", time_chunking_layer},
    {"time_unchunking", "chunking_layer", time_unchunking_layer},
    {"transpose", "perm", transpose_layer},
    {"unflatten_batch", "", unflatten_batch_layer},
    {"unflatten_nd", "sizes num_axes out_dims declare_same_sizes_as", unflatten_nd_layer}};

}  // namespace RAGTAG_NAMESPACE::detail::net
