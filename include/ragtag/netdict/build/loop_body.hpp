// The layers inside a `rec`, and what they see of the step before.
//
// `prev:x` is usually asked for before `x` is built, yet needs its axes. A sketch finds them: `x` is built once in a
// scope of its own, where a value that depends on the same cycle is unknown. A class that states its size, or that
// broadcasts, can do without such an input (see `Sizing`). Any other is then unknown too. The sketch's nodes never run.
#pragma once

#include "ragtag/netdict/build/call.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// One part, "h" or "c", of a recurrent layer's first state, with the batch of `rows`.
inline Var initial_state_of(Call& call, const std::string& part, Int units, const Var& rows) {
  Json given = call.value("initial_state", "zeros");
  if (given.is_object()) given = given.value(part, Json("zeros"));
  if (given == "keep_over_epoch" || given == "keep_over_epoch_no_init")
    fail("initial_state cannot be ", shown(given), ": a sequence's result would depend on the batch before");
  const Var state = given == "var"     ? call.parameter(text(call.recurrent_infix(), "initial_", part), {units}, 0)
                    : given == "zeros" ? constant(call.graph, 0)
                    : given == "ones"  ? constant(call.graph, 1)
                                       : call.operand_of(given, "initial_state");
  return shaped_as(state, rows->pick({0}).dense().appended(fixed(units, Role::feature)), {rows});
}

/// Zeros with the axes of a step's value, from outside its loop.
inline Var zeros_before(const Loop& loop, const Layout& like) {
  Graph& graph = loop.rows.graph();
  const Layout layout = like.has(Role::batch) ? like.with(0, (*loop.rows)[0]) : like.inserted(0, (*loop.rows)[0]);
  List<Var> others{loop.rows};
  for (const int axis : layout.ragged()) {
    const Var holder = graph.holder_of(layout[axis]);
    if (!holder || graph.depth(graph.loop_of(holder)) >= graph.depth(loop.number))
      fail("before the first step, the lengths of ", layout.described(), " are not known");
    others.push_back(holder);
  }
  return full(graph, 0, layout, others);
}

/// A layer's `initial_output` other than "apply(0)", with the axes of `zeros`.
inline Var initial_output_of(Call& call, const Var& zeros) {
  if (call.word("class") == "edit_distance_table")
    return shaped_like(positions_along(zeros, 1), zeros);  // from no labels
  if (call.has("initial_state") && !call.has("initial_output"))
    return shaped_like(initial_state_of(call, "h", zeros->dim(), zeros), zeros);
  const Json given = call.value("initial_output", "zeros");
  if (given == "zeros") return zeros;
  const Var first = given == "var"    ? call.parameter(text("init_", call.name, "_var"), {zeros->dim()}, 0)
                    : given == "ones" ? constant(call.graph, 1)
                                      : call.operand_of(given, "initial_output");
  return shaped_like(first, zeros).as(*zeros);
}

class LoopBody {
 public:
  Stepping steps;

  /// The source or else the target gives the loop its rows. Both may be missing.
  LoopBody(Call& rec, const Var& source, const Var& target, bool is_reverse)
      : steps{.loop = Loop(source   ? source
                           : target ? target
                                    : rec.rows(),
                           is_reverse),
              .outside = &rec.scope,
              .timed = source},
        model_(&rec.inner_scope(rec.required("unit"), rec.recurrent_infix())),
        source_(source) {}

  /// Call this once, where the object will stay.
  Scope& open() { return *(scope_ = &new_scope()); }

 private:
  Scope& new_scope() {
    Scope& scope = model_->builder.keep(Scope(*model_));
    scope.steps = &steps;
    scope.mask = {};
    scope.data = [this](const std::string& key) { return frame_of(key); };
    scope.previous = [this](const std::string& path) { return previous(path); };
    return scope;
  }

  /// A loop without `from` that reads its source takes the data, as other layers do.
  Output frame_of(const std::string& key) {
    if (key == "source" && !source_) {
      if (steps.timed || steps.loop.is_closed()) fail("the loop has no source; name one in its 'from'");
      steps.timed = source_ = steps.outside->data_key("data").value;
    }
    const Var whole = source_ && (key == "source" || key == "data") ? source_ : steps.outside->data_key(key).value;
    return whole && whole->has(Role::time) ? steps.loop.frames_of(whole, whole->axis(Role::time)) : whole;
  }

  Output sketch(const std::string& path) {
    if (scope_->values.contains(path)) return scope_->values.at(path);
    Scope& scope = new_scope();
    scope.is_sketch = true;
    scope.is_listed = false;
    scope.previous = [this, &scope](const std::string& other) {
      if (const auto found = previous_.find(other); found != previous_.end()) return found->second;
      const Output y = scope.get(other);
      return y.value ? state_of(y).mapped([&](const Var& x) { return steps.loop.in_step(x); }) : y;
    };
    Builder& builder = scope.builder;
    builder.sketch_problem = nullptr;
    Output y = scope.get(path);
    if (!y.value && builder.sketch_problem) std::rethrow_exception(builder.sketch_problem);
    if (!y.value) fail("the axes of 'prev:", path, "' follow only from themselves; state its n_out or out_type");
    return y;
  }

  /// What of an output goes on to the next step.
  static Output state_of(const Output& y) {
    Output state = y.value;
    for (const char* part : {"h", "c"}) {
      if (y.parts.contains(part)) state.parts[part] = y.parts.at(part);
    }
    return state;
  }

  /// The layer on zeros in place of its sources.
  Var applied_to_zeros(Call& layer) {
    Scope& once = layer.scope.with_layer(layer.name, layer.spec);
    once.is_listed = false;
    for (const std::string& reference : layer.source_names()) {
      const std::string own = reference.starts_with("prev:") ? reference.substr(5) : reference;
      const bool is_inner = layer.scope.layers.contains(own);
      const std::string path = layer.scope.prefix.substr(scope_->prefix.size()) + own;
      once.values[reference] = zeros_before(steps.loop, *(is_inner ? sketch(path) : layer.scope.get(reference)).value);
    }
    return once.get(layer.name).value;
  }

  Output previous(const std::string& path) {
    if (const auto found = previous_.find(path); found != previous_.end()) return found->second;
    const std::string first_name = path.substr(0, path.find('/'));
    const bool is_part = scope_->layers.contains(first_name) && scope_->inside(first_name) == nullptr;
    if (is_part && first_name != path) {
      const Output whole = previous(first_name);
      if (const auto part = whole.parts.find(path.substr(first_name.size() + 1)); part != whole.parts.end())
        return part->second;
    }
    const Scope::Entry entry = scope_->locate(is_part ? first_name : path);
    const Output like = state_of(sketch(path));

    Call layer(*entry.scope, entry.name);
    const Placed placed(layer.graph, scope_->place(path));
    Output before;
    const Var zeros = zeros_before(steps.loop, *like.value);
    const bool applies = layer.value("initial_output", {}) == "apply(0)";
    before.value =
        steps.loop.previous(applies ? shaped_like(applied_to_zeros(layer), zeros) : initial_output_of(layer, zeros));
    for (const auto& [part, state] : like.parts)
      before.parts[part] = steps.loop.previous(initial_state_of(layer, part, state->dim(), steps.loop.rows));
    layer.builder.plan.add_parameters(layer.full_name, layer.info.parameters);

    scope_->builder.postpone(&steps, [this, path, before, entry] {
      const Output now = scope_->get(path);
      Call owner(*entry.scope, entry.name);
      const Placed there(owner.graph, entry.scope->place(entry.name));
      naming_errors(owner.full_name, [&] {
        owner.carry(before.value, now.value);
        for (const auto& [part, state] : before.parts) owner.carry(state, now.parts.at(part));
      });
    });
    return previous_[path] = before;
  }

  Scope* model_;  // has the prefixes and the like, and no layer is ever built in it
  Scope* scope_ = nullptr;
  Var source_;
  std::map<std::string, Output> previous_;
};

}  // namespace RAGTAG_NAMESPACE::detail::net
