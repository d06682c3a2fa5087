// Compiles a whole net dict: once as it runs on its targets, and once more as it searches.
#pragma once

#include "ragtag/netdict/build/layer.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// What building needs to know of the program's `NetOptions`.
struct ProgramHooks {
  std::function<Var(Call&, const std::string& kind)> own_class;
  bool has_loss_callback;
  bool has_automaton_callback;
};

inline void build_program(Plan& plan, Program& program, const ProgramHooks& hooks, bool searches) {
  Builder builder(plan, program);
  builder.build_layer = build_layer;
  builder.open_layer = open_layer;
  builder.own_class = hooks.own_class;
  builder.has_loss_callback = hooks.has_loss_callback;
  builder.has_automaton_callback = hooks.has_automaton_callback;
  Graph& graph = program.graph;
  program.rows = graph.add(op::ReadBatch{}, {}, {.dims = {{.role = Role::batch}}});
  for (const auto& [name, key] : plan.dict.data_keys())
    program.values["data:" + name] = graph.add(op::ReadData{name}, {}, layout_of(name, key));
  if (program.values.contains("data:data")) program.values["data"] = program.values["data:data"];

  Scope scope(builder, plan.dict.layers());
  scope.searches = searches;
  scope.data = [&](const std::string& key) {
    look_up(plan.dict.data_keys(), key, "data key");
    plan.inputs.insert(key);
    return program.values.at("data:" + key);
  };
  for (const std::string& name : scope.build_roots()) {
    const Json& layer = scope.layers[name];
    const Output y = scope.get(name);
    program.roots.push_back({.name = name,
                             .is_output = name == "output" || Scope::says(layer, "is_output_layer"),
                             .only_on_eval = Scope::says(layer, "only_on_eval"),
                             .effects = y.before_activation ? y.before_activation : y.value});
  }
  if (program.roots.empty() && !plan.searches)
    fail("the network has no layer called 'output', none with a loss, and none with is_output_layer");
  builder.catch_up(nullptr);
  for (const Program::Root& root : program.roots) program.values[root.name] = scope.get(root.name).value;
}

RAGTAG_COLD inline void build_plan(Plan& plan, const ProgramHooks& hooks) {
  build_program(plan, plan.on_targets, hooks, false);
  try {
    if (plan.searches) build_program(plan, plan.searching, hooks, true);
  } catch (const LayerError& error) {
    if (plan.on_targets.roots.empty()) throw;
    plan.search_problem = error.what();
  }
  for (const auto& [path, parameter] : plan.parameters) {
    if (!parameter.borrower.empty())
      fail("layer '", parameter.borrower, "': there is no parameter '", path, "' to share");
  }
}

}  // namespace RAGTAG_NAMESPACE::detail::net
