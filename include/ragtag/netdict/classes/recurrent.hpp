// Runs a built-in unit: over its input's time, or one step at a time.
#pragma once

#include "ragtag/netdict/build/loop_body.hpp"
#include "ragtag/netdict/classes/cells.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

inline Output output_of(const Var& frames, const CellState& last) {
  Output y = frames;
  y.parts["h"] = last.h;
  if (last.c) y.parts["c"] = last.c;
  return y;
}

inline CellState first_state(const CellCall& call, const Cell& cell) {
  const Var h = initial_state_of(call.layer, "h", call.units, call.rows);
  return {.h = h, .c = cell.has_cell_state ? initial_state_of(call.layer, "c", call.units, call.rows) : Var()};
}

/// From the option "state", which names the layers that hold it.
inline CellState given_state(const CellCall& call, const Cell& cell) {
  const Json& given = call.layer.required("state");
  const auto part = [&](const char* key) {
    const Json& name = given.is_object() ? entry_of(given, key) : given;
    return shaped_as(call.layer.layer(as_word(name, "state")).value,
                     call.rows->appended(fixed(call.units, Role::feature)), {call.rows});
  };
  return {.h = part("h"), .c = cell.has_cell_state ? part("c") : Var()};
}

inline Output one_step(const CellCall& call, const Cell& cell) {
  Call& layer = call.layer;
  const bool carries = layer.scope.steps != nullptr && !layer.has("state");
  CellState before = layer.has("state") ? given_state(call, cell) : first_state(call, cell);
  if (carries) before = {.h = layer.loop().previous(before.h), .c = before.c ? layer.loop().previous(before.c) : Var()};
  const CellState now = cell.step(cell.projection, before);
  if (carries) layer.carry(before.h, now.h);
  if (carries && now.c) layer.carry(before.c, now.c);
  return output_of(now.output ? now.output : now.h, now);
}

inline Output in_fused_op(const CellCall& call, const Cell& cell, bool is_reverse) {
  const Var x = call.x->classes > 0 ? one_hot_of(call.x) : call.x;
  const CellState first = first_state(call, cell);
  List<Var> inputs{x, call.layer.has("initial_state") ? joined({first.h, first.c ? first.c : first.h}, 1) : Var()};
  inputs.append(cell.fused_weights.begin(), cell.fused_weights.end());
  const List<Var> results = x.graph().add_with_outputs(
      op::Recur{.is_lstm = cell.has_cell_state, .reverse = is_reverse}, inputs,
      {x->with(2, fixed(call.units, Role::feature)), call.rows->appended(fixed(2 * call.units))});
  return output_of(results[0],
                   {.h = gate_of(results[1], 0, 2), .c = cell.has_cell_state ? gate_of(results[1], 1, 2) : Var()});
}

inline Output in_own_loop(const CellCall& call, const Cell& cell, bool is_reverse) {
  const CellState first = first_state(call, cell);
  Loop loop(call.rows, is_reverse);
  const CellState before{.h = loop.previous(first.h), .c = first.c ? loop.previous(first.c) : Var()};
  const CellState now = cell.step(loop.frames_of(cell.projection, 1), before);
  loop.carry(before.h, now.h);
  if (now.c) loop.carry(before.c, now.c);
  loop.close({.timed = call.x});
  const auto last = [&](const Var& state, const Var& initial) {
    return state ? selected(lengths_along(call.x, 1), loop.at_last_step(loop.over_time(state)), initial) : Var();
  };
  return output_of(loop.over_time(now.output ? now.output : now.h),
                   {.h = last(now.h, first.h), .c = last(now.c, first.c)});
}

inline Output recurrent_unit(Call& call, bool is_rnn_cell) {
  Var input = with_batch(call.input(), call.rows());
  const bool is_step = call.has("axis") ? call.word("axis") == "single_step" : !input->has(Role::time);
  if (call.has("axis") && !is_step)
    input = input.as(input->with_role(input->inner_axis(call.required("axis")), Role::time));
  const Var x = features_last(in_standard_order(input));
  if (x->rank() != (is_step ? 1 : 2) + (x->classes > 0 ? 0 : 1) ||
      (is_step && call.scope.steps == nullptr && !call.has("state")))
    fail("it needs the batch, time and features, but got ", input->described());
  const Int direction = call.integer("direction", 1);
  if (std::abs(direction) != 1 || (is_step && direction != 1))
    fail("direction must be 1", is_step ? " in a loop" : " or -1");

  const Var rows = is_step && call.scope.steps != nullptr ? call.rows() : batch_of(x);
  CellCall unit{.layer = call, .options = call.nested("unit_opts"), .x = x, .rows = rows, .units = call.n_out()};
  const Cell cell = cell_called(call.word("unit", "lstm"), unit, is_rnn_cell);
  unit.options.check_all_used();
  if (is_step) return one_step(unit, cell);
  Output y =
      cell.fused_weights.empty() ? in_own_loop(unit, cell, direction < 0) : in_fused_op(unit, cell, direction < 0);
  y.value = y.value.as({.dims = y.value->dims, .time_major = true});
  return y;
}

inline Output rnn_cell_layer(Call& call) { return recurrent_unit(call, true); }

inline Output last_hidden_state_layer(Call& call) {
  const std::string key = call.one_of("key", "* h c", "*");
  const bool adds = call.one_of("combine", "concat add", "concat") == "add";
  List<Var> states;
  for (const Output& source : call.source_outputs()) {
    const auto& parts = source.parts;
    if (!parts.contains(key == "*" ? "h" : key)) fail("a source has no such state");
    const Var state = key != "*"            ? parts.at(key)
                      : parts.contains("c") ? joined({parts.at("c"), parts.at("h")}, 1)
                                            : parts.at("h");
    if (adds && !states.empty()) states[0] = states[0] + state;
    else states.push_back(state);
  }
  return concatenated(states);
}

}  // namespace RAGTAG_NAMESPACE::detail::net
