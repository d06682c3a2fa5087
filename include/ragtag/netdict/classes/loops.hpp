// `rec`, and the layer classes that work with a loop.
#pragma once

#include "ragtag/netdict/classes/recurrent.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// Whether some layer of a unit searches.
inline bool has_search(const Json& unit, bool by_default) {
  return std::ranges::any_of(unit, [&](const Json& layer) {
    bool found = entry_of(layer, "class") == "choice" &&
                 (entry_of(layer, "search").is_null() ? by_default : layer["search"] == true);
    for_each_inner_network(layer, [&](const Json& inner) {
      found = found || (entry_of(layer, "class") != "rec" && has_search(inner, by_default));
    });
    return found;
  });
}

inline Var most_steps(Call& call) {
  if (call.has("max_seq_len_via")) return call.operand("max_seq_len_via");
  if (!call.value("max_seq_len", {}).is_string())
    return call.has("max_seq_len") ? constant(call.graph, static_cast<double>(call.size("max_seq_len"))) : Var();
  FormulaReader reader(call.graph);
  reader.longest_of = [&](const std::string& reference) {
    const Var other = call.layer(reference.starts_with("base:") ? reference.substr(5) : reference).value;
    return host_number(call.graph, {other}, [axis = other->axis(Role::time)](const HostCall& host) {
      return host.shape(0)[axis].longest();
    });
  };
  return combined(Operator::maximum, reader.read(call.word("max_seq_len")), 1);
}

/// The time is that of the source or of the target; else `end` or `max_seq_len` decides it. A search takes the target's
/// only if it cheats, or has neither of those.
inline LoopEnds ends_of(Call& call, const Stepping& steps, const Var& target, Scope& inner) {
  LoopEnds ends{.timed = steps.timed, .limit = most_steps(call), .includes_end = call.flag("include_eos")};
  const bool has_end = inner.layers.contains("end");
  const bool follows_target = !steps.runs_free || steps.cheats || (!has_end && !ends.limit);
  const std::string key = steps.target.empty() && call.has("target") ? call.target_key() : steps.target;
  const Var labels = target ? target : follows_target && !ends.timed && !key.empty() ? call.data(key).value : Var();
  if (!ends.timed) ends.timed = labels;
  if (has_end) ends.end = inner.get("end").value;
  if (!ends.timed && ((!ends.limit && !has_end) || call.integer("direction", 1) < 0))
    fail("without a source or a target it needs max_seq_len or a layer called 'end', and runs forward");
  return ends;
}

inline Output loop_layer(Call& call) {
  const Json& unit = call.required("unit");
  if (!unit.contains("output")) fail("its unit needs a layer called 'output'");
  const Int direction = call.integer("direction", 1);
  if (std::abs(direction) != 1) fail("direction must be 1 or -1");
  call.without_effect({"debug", "cheating"});
  Var source = call.source_names(Json::array()).empty() ? Var() : call.input();
  if (source && call.has("axis"))
    source = source.as(source->with_role(source->inner_axis(call.required("axis")), Role::time));
  if (source) source = with_batch(source, call.rows());
  const bool states_target = (call.has("size_target") || call.has("target")) && !has_search(unit, call.scope.searches);
  const Var target = !source && states_target ? call.data(call.word("size_target", call.target_key())).value : Var();

  LoopBody& body = call.builder.keep(LoopBody(call, source, target, direction < 0));
  Stepping& steps = body.steps;
  steps.may_move_layers_out = call.flag("optimize_move_layers_out", true);
  Scope& inner = body.open();
  call.scope.set_inside(call.name, inner);
  inner.build_roots();
  if (unit.contains("end")) inner.get("end");
  call.builder.catch_up(&steps);
  steps.loop.close(ends_of(call, steps, target, inner), steps.chosen, steps.is_normalized);

  const auto over_time = [&steps, &inner](const std::string& path) {
    const Placed placed(inner.builder.graph,
                        steps.outside->place(inner.prefix.substr(steps.outside->prefix.size()) + path));
    const Output step = inner.get(path);
    Output y = step.mapped([&](const Var& x) { return steps.loop.over_time(x); });
    if (!y.value) return y;
    for (const char* part : {"h", "c"}) {
      if (y.parts.contains(part)) y.parts[part] = steps.loop.at_last_step(y.parts[part]);
    }
    y.hint = &steps.loop;
    return y;
  };
  call.scope.exports[call.name] = over_time;
  const Output y = over_time("output");
  if (!y.value) fail<UnknownAxes>("");
  return source || !call.has("axis")
             ? y
             : y.mapped([&](const Var& x) { return x->has(Role::time) ? call.named(x, 1, "axis") : x; });
}

inline Output rec_layer(Call& call) {
  call.without_effect({"unroll"});
  if (!call.value("unit", "lstm").is_object()) {
    call.check_is("back_prop", true);
    call.without_effect({"optimize_move_layers_out", "max_seq_len"});
    return recurrent_unit(call, false);
  }
  // RETURNN then stops the gradient of just those layers that it does not move out of the loop.
  const bool is_frozen = !call.flag("back_prop", true);
  if (is_frozen && !has_search(call.required("unit"), true))
    fail("back_prop can only be false in a loop with a choice");
  if (is_frozen &&
      std::ranges::any_of(call.required("unit"), [](const Json& layer) { return Scope::says(layer, "loss"); }))
    fail("back_prop cannot be false if a layer inside has a loss");
  const Output y = loop_layer(call);
  return is_frozen ? y.mapped([](const Var& x) { return applied(Function::stop_gradient, x); }) : y;
}

inline Output rec_unstack_layer(Call& call) {
  const Var x = call.input();
  Loop& loop = call.loop();
  const int axis = x->inner_axis(call.value("axis", "T"));
  if (call.graph.loop_of(x) == loop.number) fail("its input must come from outside the loop");
  if (call.flag("declare_rec_time") && !call.scope.steps->timed)
    call.scope.steps->timed = x.as(x->with_role(axis, Role::time));
  return loop.frames_of(x, axis);
}

inline Output rec_last_output_layer(Call& call) {
  call.check_no_sources();
  const Output all = call.layer(text(call.required_word("rec_layer"), "/", call.required_word("sub_layer_name")));
  const auto* const loop = std::any_cast<Loop*>(&all.hint);
  if (loop == nullptr) fail("rec_layer must name a loop");
  return (*loop)->at_last_step(all.value);
}

inline Output rec_accumulated_layer(Call& call) {
  call.source();
  return call.layer(text(call.source_names()[0], "/", call.required_word("sub_layer")));
}

/// The input's values of all steps so far, along one more axis.
inline Output cum_concat_layer(Call& call) {
  Loop& loop = call.loop();
  call.required("out_spatial_dim");
  if (call.scope.mask) fail("it cannot be inside a masked_computation");
  const Var frame = with_axis(loop.in_step(call.input()), 1, fixed(1));
  const Var none = positions_below(loop.rows, call.graph.new_axis(Role::other));
  const Var before = loop.previous(zeros_before(loop, frame->with(1, (*none)[1])));
  const Var now = joined({before, frame}, 1);
  loop.carry(before, now.as(now->with_role(1, (*before)[1].role)));
  return call.named(now.as(now->with_default_time()), 1, "out_spatial_dim");
}

/// In an unrolled network: a layer's output in the step before, and at first zeros of `n_out` for each frame of the
/// data.
inline Output calc_step_layer(Call& call) {
  const std::vector<std::string> names = call.source_names();
  if (names.size() != 1 || call.scope.parent != nullptr)
    fail("it takes one source, and cannot be inside another layer");
  call.scope.locate(names[0]);
  const Var frames = in_standard_order(call.data("data").value);
  const Layout layout =
      frames->pick({0, frames->axis(Role::time)}).dense().appended(fixed(call.size("n_out"), Role::feature));
  call.builder.postpone(nullptr, [&scope = call.scope, name = names[0], frames, layout, own = call.full_name] {
    const Var y = scope.get(name).value;
    naming_errors(own, [&] { scope.builder.program.carried[name] = shaped_as(y, layout, {frames}); });
  });
  return call.graph.add(op::ReadEarlier{names[0]}, {full(call.graph, 0, layout, {frames})}, layout);
}

inline constexpr LayerClass loop_classes[] = {
    {"calc_step", "", calc_step_layer},
    {"cum_concat", "out_spatial_dim", cum_concat_layer},
    {"get_last_hidden_state", "key combine", last_hidden_state_layer},
    {"get_rec_accumulated", "sub_layer", rec_accumulated_layer},
    {"rec",
     "unit unit_opts direction axis input_projection initial_state state forward_weights_init recurrent_weights_init "
     "weights_init bias_init max_seq_len max_seq_len_via include_eos optimize_move_layers_out back_prop unroll debug "
     "cheating",
     rec_layer, Sizing::n_out},
    {"rec_last_output", "rec_layer sub_layer_name", rec_last_output_layer},
    {"rec_unstack", "axis declare_rec_time", rec_unstack_layer},
    {"rnn_cell",
     "unit unit_opts direction initial_state state weights_init forward_weights_init recurrent_weights_init bias_init "
     "input_projection",
     rnn_cell_layer, Sizing::n_out}};

}  // namespace RAGTAG_NAMESPACE::detail::net
