// Builds one layer: its class, and then the options that every layer takes.
#pragma once

#include "ragtag/netdict/classes/table.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

inline constexpr const char* common_options =
    "class from n_out out_dim in_dim out_type out_shape dropout dropout_axis dropout_noise_shape dropout_on_forward "
    "mask "
    "batch_norm grad_clip_z size_target initial_output target loss loss_opts loss_scale copy_output "
    "copy_output_loss_from_source_idx L2 darc1 spatial_smoothing trainable reuse_params name_scope "
    "custom_param_importer "
    "param_dropout param_dropout_min_ndim param_variational_noise is_output_layer only_on_eval only_on_search "
    "register_as_extern_data param_device collocate_with encapsulate need_last debug_print_layer_output";

/// Of the parameters of the layer, and of those inside it.
inline Var summed_squares(Call& call) {
  Var total = constant(call.graph, 0);
  const auto is_inside = [&](const std::string& owner) {
    return owner == call.full_name || owner.starts_with(call.full_name + "/");
  };
  const auto& parameters = call.builder.parameters;
  for (auto owner = parameters.lower_bound(call.full_name);
       owner != parameters.end() && owner->first.starts_with(call.full_name); ++owner) {
    for (const auto& [key, x] : is_inside(owner->first) ? owner->second : std::map<std::string, Var>{})
      total = total + reduced(applied(Function::square, x), x->all(), Reduction::sum);
  }
  for (const auto& [owner, squares] : call.builder.squares) total = is_inside(owner) ? total + squares : total;
  return total;
}

inline void add_loss_and_penalties(Call& call, const Output& y) {
  if (call.has("loss")) add_loss(call, y);
  const Var one = constant(call.graph, 1);
  if (const double factor = call.number("L2", 0); factor != 0)
    add_term(call, ":L2", summed_squares(call), one, factor, false);
  for (const char* key : {"darc1", "spatial_smoothing"}) {
    const bool is_darc1 = key == std::string_view("darc1");
    const double factor = call.number(key, 0);
    if (factor == 0) continue;
    const Var x = features_last(is_darc1 && y.before_activation ? y.before_activation : y.value);
    x->axis(Role::feature);
    add_term(call, text(":", key), call.graph.add(op::Penalty{is_darc1}, {x}, {}), one, factor);
  }
}

/// This waits until all else is built: a loss may read any layer, and in a loop it needs the values of all steps.
inline void postpone_terms(Call& call, const Output& y) {
  const bool has_penalty = std::ranges::any_of(std::array{"L2", "darc1", "spatial_smoothing"},
                                               [&](const char* key) { return call.number(key, 0) != 0; });
  if (!call.has("loss") && !has_penalty) return;
  for (const char* key : {"loss_opts", "copy_output"}) call.find(key);
  const Stepping* const steps = call.scope.steps;
  if (steps != nullptr && steps->outside->steps != nullptr)
    fail("in a loop inside another, a layer cannot have a loss or a penalty");
  call.builder.postpone(nullptr, [&scope = call.scope, name = call.name, y] {
    Call again(scope, name);
    again.is_after_loop = scope.steps != nullptr;
    Place place = again.is_after_loop ? scope.steps->outside->place("") : scope.place(name);
    place.layer = again.full_name;
    place.new_axes = max_layers;  // beyond those of the layer itself
    const Placed placed(again.graph, place);
    naming_errors(again.full_name, [&] {
      add_loss_and_penalties(
          again, again.is_after_loop ? y.mapped([&](const Var& x) { return again.loop().over_time(x); }) : y);
    });
    again.info.name = again.full_name;
    scope.builder.plan.list(again.info);
  });
}

/// RETURNN's later layers find the batch, the time and the features where `type` says that they are.
inline void check_stated_axes(const Json& type, Layout& y) {
  const bool is_time_first = y.find(Role::time) == 1 && y.has(Role::batch) &&
                             (entry_of(type, "time_dim_axis") == 0 || entry_of(type, "batch_dim_axis") == 1);
  for (const auto& [key, role] :
       {std::pair{"batch_dim_axis", Role::batch}, {"time_dim_axis", Role::time}, {"feature_dim_axis", Role::feature}}) {
    if (!type.contains(key)) continue;
    const int own = is_time_first && role != Role::feature ? 1 - y.find(role) : y.find(role);
    const bool agrees = y.has(role) ? type[key] == own || type[key] == own - y.rank() : type[key].is_null();
    if (!agrees)
      fail<ShapeError>("its ", key, " is stated as ", shown(type[key]), ", but its output is ", y.described());
  }
  y.time_major = y.time_major || is_time_first;
}

inline Layout checked_against_statements(Call& call, Layout y) {
  Options type = call.nested("out_type");
  type.without_effect({"name", "dim"});
  const std::optional<Int> stated = call.stated_size();
  const bool holds_numbers = type.word("dtype", "float32").starts_with("float");
  if (type.flag("sparse", y.classes > 0) != (y.classes > 0))
    y = y.with_classes(y.classes > 0 ? 0 : stated.value_or(max_size)).settled();
  if (stated && *stated != y.dim() && (holds_numbers || y.dim() > 0))
    fail<ShapeError>("its size is stated as ", *stated, ", but its output is ", y.described());
  if (const Json* shape = type.find("shape")) {
    Json own = Json::array();
    for (const int axis : y.axes("except_batch")) own.push_back(y[axis].is_fixed() ? Json(y[axis].size) : Json());
    if (!std::ranges::is_permutation(own, as_list(*shape)))
      fail<ShapeError>("its shape is stated as ", shown(*shape), ", but its output is ", y.described());
  }
  for (const char* key : {"batch_dim_axis", "time_dim_axis", "feature_dim_axis"}) type.find(key);
  if (const Json* given = call.find("out_type")) check_stated_axes(*given, y);
  type.check_all_used();
  for (const Json& axis : call.list("out_shape")) {
    const auto dim = as_dim(axis);
    if (dim && dim->size != y.classes && std::ranges::count(y.dims, dim->size, &Dimension::size) == 0)
      fail<ShapeError>("its out_shape has ", shown(axis), ", but its output is ", y.described());
  }
  return y;
}

inline Output with_clipped_gradient(Output y, const Json& limit) {
  const bool is_range = limit.is_array() && limit.size() == 2;
  const double high = as_number(is_range ? limit[1] : limit, "grad_clip_z");
  const double low = is_range ? as_number(limit[0], "grad_clip_z") : -high;
  if (!(low <= high)) fail("grad_clip_z: the bounds ", low, " and ", high, " are not in order");
  for (Var* x : {&y.value, &y.before_activation}) {
    if (*x) *x = x->graph().add(op::ChangeGradient{.range = std::pair(low, high)}, {*x}, **x, liftable);
  }
  return y;
}

/// With the lengths of the data, if the input has it.
inline Output with_size_target(Call& call, const Output& y) {
  const std::string key = call.word("size_target");
  if (key.empty() || call.scope.steps != nullptr || is_beam(*y.value)) return y;
  const Var is_given = host_number(call.graph, {}, [key](const HostCall& host) { return host.has_data(key) ? 1 : 0; });
  const Var base = call.data(key).value;
  return y.mapped([&](const Var& x) {
    return x->has(Role::time) ? branched(is_given, [&] { return with_lengths_of(x, base); }, [&] { return x; }) : x;
  });
}

inline Output with_common_options(Call& call, Output y) {
  if (const Json* norm = call.find("batch_norm"); norm != nullptr && *norm != false) {
    Options options(*norm == true ? nullptr : norm, "batch_norm");
    y = batch_normalized(call, options, y.value);
    options.check_all_used();
  }
  if (const Json* limit = call.find("grad_clip_z")) y = with_clipped_gradient(y, *limit);
  y = with_size_target(call, y);
  if (const auto source = call.maybe_integer("copy_output_loss_from_source_idx", 0))
    y.loss = call.source_outputs(*source + 1)[*source].loss;
  if (!call.has_named_axis() && y.value->has(Role::feature))
    y.value = Call::named_as(y.value, y.value->axis(Role::feature), call.value("out_dim", {}));

  Layout layout = checked_against_statements(call, *y.value);
  const bool follows_input =
      !call.fetched.empty() && call.fetched[0]->time_major && call.info.layer_class != "reinterpret_data";
  layout.time_major = layout.has(Role::time) && (layout.time_major || follows_input);
  y.value = {call.graph, y.value.slot(), layout.settled()};
  call.graph.note_axes(y.value);
  return y;
}

inline Output build_class(Call& call) {
  const std::string kind = call.info.layer_class = call.required_word("class");
  if (const Var own = call.builder.own_class(call, kind)) return own;
  const LayerClass& entry = *look_up(layer_classes(), kind, "layer class");
  call.check_known(text(entry.options, " ", common_options));
  call.sizing = entry.sizing;
  return entry.build(call);
}

/// Lets a call ask for the layer. In a loop, it then gets the values of all steps.
inline void offer_value(Scope& scope, const std::string& full_name, const Var& value) {
  scope.builder.postpone(nullptr, [&scope, full_name, y = value]() mutable {
    for (Stepping* steps = scope.steps; steps != nullptr; steps = steps->outside->steps) {
      if (!steps->loop.has_own_rows(*y) || y->rank() + 2 > max_rank || !steps->loop.is_closed()) return;
      const Placed placed(y.graph(), steps->outside->place(""));
      y = steps->loop.over_time(y);
    }
    scope.builder.program.values[full_name] = y;
  });
}

inline Output build_whole(Call& call) {
  Output y = with_common_options(call, build_class(call));
  for (const char* key : {"trainable", "is_output_layer", "only_on_eval", "only_on_search"}) call.flag(key);
  for (const char* key : {"register_as_extern_data", "name_scope"}) call.word(key);
  call.number("loss_scale", 1);
  call.takes_overlap();
  call.without_effect({"target", "initial_output", "param_device", "collocate_with", "encapsulate", "need_last",
                       "debug_print_layer_output"});
  if (!call.scope.is_listed) return y;
  postpone_terms(call, y);
  if (call.word("loss") == "priori")
    y = y.value / along_features(table_of(call.graph, as_list(call.nested("loss_opts").required("priors")), "float32"));
  call.check_all_used();
  call.check_reuse_map();
  call.info.name = call.full_name;
  call.info.output = y.value->described();
  call.info.loss = call.word("loss");
  call.builder.plan.list(call.info);
  offer_value(call.scope, call.full_name, y.value);
  for (const auto& [part, value] : y.parts) offer_value(call.scope, text(call.full_name, "/", part), value);
  return y;
}

/// In a sketch: what a layer states of its output, if its class cannot tell.
inline Output stated_output(Call& call) {
  const Json& type = entry_of(call.spec, "out_type");
  const Json& shape = entry_of(type, "shape");
  const Json& size = call.spec.contains("n_out") ? call.spec["n_out"] : entry_of(type, "dim");
  Var y = call.loop().step_number();
  for (const Json& each : shape.is_array() ? shape : Json::array({size})) {
    if (!each.is_number() && !as_dim(each)) return {};
    y = with_axis(y, y->rank(), fixed(as_integer(each, "a size", 1), Role::feature));
  }
  return y;
}

inline Output sketch_of(Call& call) {
  try {
    Output y;
    naming_errors(call.full_name, [&] {
      y = build_class(call);
      if (!y.value || (call.knows_nothing() && call.sizing == Sizing::broadcast)) fail<UnknownAxes>("");
      y = with_common_options(call, y);
    });
    return y;
  } catch (const UnknownAxes&) {
    return stated_output(call);
  } catch (const Error&) {  // it may be owed to what is unknown; if not, the real layer will raise it again
    if (!call.builder.sketch_problem) call.builder.sketch_problem = std::current_exception();
    return stated_output(call);
  }
}

inline Output build_layer(Scope& scope, const std::string& name) {
  Call call(scope, name);
  const Placed placed(call.graph, scope.place(name));
  if (scope.is_sketch) return sketch_of(call);
  Output y;
  naming_errors(call.full_name, [&] { y = build_whole(call); });
  return y;
}

}  // namespace RAGTAG_NAMESPACE::detail::net
