// The layer classes that hold other layers, but for `rec`.
#pragma once

#include "ragtag/netdict/build/loop_body.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// What "data" and "data:KEY" mean inside a subnetwork: its sources, and else what they mean outside.
inline Output subnetwork_data(Scope& scope, const std::string& name, const std::string& key) {
  Call call(scope, name);
  const std::vector<std::string> sources = call.source_names();
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const bool joins = key == "data" && call.flag("concat_sources", true);
    if (joins && !scope.get(sources[i]).value) return {};
    if (!joins && (key == sources[i] || key == std::to_string(i) || key == "data")) return scope.get(sources[i]);
  }
  const Placed placed(call.graph, scope.place(name));
  return key == "data" && !sources.empty() ? call.whole_input() : scope.data_key(key);
}

inline Scope& subnetwork_scope(Call& call) {
  const Json& layers = call.required("subnetwork");
  if (!layers.is_object() || is_single_layer(layers)) fail("its subnetwork must be an object of layers");
  Scope& inner = call.inner_scope(layers, "");
  if (call.has("load_on_init")) {
    inner.initial_file = call.word("load_on_init");
    inner.file_prefix = inner.parameter_prefix;
  }
  Scope& outer = call.scope;
  inner.data = [&outer, name = call.name](const std::string& key) { return subnetwork_data(outer, name, key); };
  if (outer.previous)
    inner.previous = [&outer, name = call.name](const std::string& path) {
      return outer.previous(text(name, "/", path));
    };
  return inner;
}

inline Output subnetwork_layer(Call& call) {
  Scope& inner = *call.scope.inside(call.name);
  if (!inner.layers.contains("output")) fail("its subnetwork needs a layer called 'output'");
  if (call.scope.is_sketch) return inner.get("output");
  for (const char* key : {"subnetwork", "load_on_init", "reuse_params"}) call.find(key);
  const bool has_sources = !call.sources(0).empty();
  if (call.flag("concat_sources", true) && has_sources) call.whole_input();
  inner.build_roots();
  return inner.get("output");
}

/// A scope in which the layer is its option `key`, with the parameters' names that it would have itself.
inline Scope& scope_as(Call& call, const char* key) {
  Json spec = call.required(key);
  if (!is_single_layer(spec)) fail(key, " must be a layer, but is ", shown(spec));
  if (call.has("name_scope")) spec.emplace("name_scope", call.word("name_scope"));
  Scope& inner = call.scope.with_layer(call.name, spec);
  inner.trainable = call.trains();
  return inner;
}

/// In a loop, all states inside stay as they are in the steps where the mask is false. Else those frames are left out.
inline Scope& masked_scope(Call& call) {
  const Var mask = call.required_operand("mask");
  Scope& inner = scope_as(call, "unit");
  Scope& outer = call.scope;
  const std::vector<std::string> sources = call.source_names(Json::array());
  const auto outside = [&outer, sources](const std::string& reference) -> Output {
    if (reference != "data" || sources.empty()) return outer.get(reference);
    List<Var> parts;
    for (const std::string& source : sources) parts.push_back(outer.get(source).value);
    return std::ranges::all_of(parts, &Var::operator bool) ? concatenated(parts) : Var();
  };
  if (!mask->has(Role::time)) {
    call.loop();
    inner.mask = outer.mask ? combined(Operator::logical_and, outer.mask, mask) : mask;
    inner.outside = outside;
    return inner;
  }
  Dimension kept{.role = Role::time, .name = "masked:" + call.full_name};
  if (const auto dim = as_dim(call.value("out_spatial_dim", {}))) kept = dimension_of(*dim, Role::time);
  inner.outside = [=, place = outer.place(call.name)](const std::string& reference) -> Output {
    Output x = outside(reference);
    if (!x.value || !x.value->has(Role::time) ||
        (reference != "data" && (*x.value)[Role::time].name != (*mask)[Role::time].name))
      return x;
    const Placed placed(mask.graph(), place);
    const Var y = repeated_frames(in_standard_order(x.value), combined(Operator::not_equal, mask, 0));
    return y.as(y->with(1, kept));
  };
  return inner;
}

inline Output masked_computation_layer(Call& call) {
  const Var mask = call.required_operand("mask");
  for (const char* key : {"unit", "out_spatial_dim", "in_spatial_dim", "from"}) call.find(key);
  Scope* const subnetwork = call.scope.inside(call.name);
  Output y = (subnetwork != nullptr ? *subnetwork->parent : masked_scope(call)).get(call.name);
  if (mask->has(Role::time) || !y.value || call.scope.is_sketch) return y;
  const Var before = call.loop().previous(initial_output_of(call, zeros_before(call.loop(), *y.value)));
  return call.carry(before, shaped_like(selected(mask, y.value, before), before).as(*before));
}

/// Where the mask is false, the frame before again, or at first the source's initial output.
inline Output unmask_layer(Call& call) {
  const Var given = call.source().value;
  const Var mask = combined(Operator::not_equal, call.required_operand("mask"), 0);
  if (!given->has(Role::time)) return given;
  const Var x = in_standard_order(given);
  const auto [where, name] = call.scope.locate(call.source_names()[0]);
  Call source(*where, name);
  const Var first = initial_output_of(source, full(call.graph, 0, x->without({1}), {x}));
  const Var frames = joined({call.graph.add(op::Reshape{}, {first}, x->with(1, fixed(1, Role::time))), x}, 1);
  if (mask->has(Role::time)) {
    const Var ordered = in_standard_order(mask);
    return gathered(frames, 1, call.graph.add(op::RunningSum{1, {}}, {ordered}, *ordered), 1);
  }
  const Var before = call.loop().previous(constant(call.graph, 0));
  return gathered(frames, 1, call.carry(before, before + mask));
}

inline Output cond_layer(Call& call) {
  call.check_no_sources();
  const auto scope_for = [&](const char* key) -> Scope& {
    Scope& inner = scope_as(call, key);
    inner.guards = call.graph.place.guards;
    return inner;
  };
  const auto value_in = [](Scope& scope, const std::string& reference) {
    const Var y = scope.get(reference).value;
    if (!y) fail<UnknownAxes>(reference);
    return y;
  };
  const Var condition =
      call.required("condition").is_object() ? value_in(scope_for("condition"), call.name) : call.operand("condition");
  if (condition->rank() != 0) fail("its condition must be one truth value, but is ", condition->described());
  const auto branch_for = [&](const char* key, bool wanted) -> Scope::Entry {
    const Guarded guard(condition, wanted);
    if (call.required(key).is_object()) return {&scope_for(key), call.name};
    call.layer(call.word(key));
    return {&call.scope, call.word(key)};
  };
  const auto either = [=, yes = branch_for("true_layer", true),
                       no = branch_for("false_layer", false)](const std::string& suffix) {
    return branched(
        condition, [&] { return value_in(*yes.scope, yes.name + suffix); },
        [&] { return value_in(*no.scope, no.name + suffix); });
  };
  call.scope.exports[call.name] = [either](const std::string& part) { return either("/" + part); };
  return either("");
}

/// The scope of the layers that are read as "NAME/inner" without the layer itself being built.
inline Scope* open_layer(Scope& scope, const std::string& name) {
  Call call(scope, name);
  const Placed placed(call.graph, scope.place(name));
  const Json& kind = entry_of(call.spec, "class");
  Scope* inner = nullptr;
  naming_errors(call.full_name, [&] {
    if (kind == "subnetwork") inner = &subnetwork_scope(call);
    if (kind == "masked_computation" && entry_of(entry_of(call.spec, "unit"), "class") == "subnetwork")
      inner = masked_scope(call).inside(name);
  });
  return inner;
}

inline constexpr LayerClass nesting_classes[] = {
    {"cond", "condition true_layer false_layer", cond_layer},
    {"masked_computation", "mask unit in_spatial_dim out_spatial_dim", masked_computation_layer, Sizing::broadcast},
    {"subnetwork", "subnetwork concat_sources load_on_init", subnetwork_layer},
    {"unmask", "mask", unmask_layer}};

}  // namespace RAGTAG_NAMESPACE::detail::net
