// The two ways into the compiler and its kernels. All of their code is compiled with these.
#pragma once

#include <atomic>

#include "ragtag/netdict/build/network.hpp"
#include "ragtag/netdict/run/tasks.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

template <class E>
struct Request {
  const NetData<E>& inputs;
  std::vector<std::string> outputs{};  // by default "output" and the layers marked as outputs
  bool searching = false;
  bool wants_losses = false;  // and then no outputs by default
  Int steps = 1;
};

template <class E>
struct TermValues {
  const Term* term;
  Array<E> values;
  double normalizer;
};

template <class E>
struct Answer {
  NetData<E> outputs;
  List<TermValues<E>> terms;
};

template <class E>
void build(Plan& plan, const NetOptions<E>& options) {
  const auto own_class = [&](Call& call, const std::string& kind) {
    return options.classes.contains(kind) ? OwnLayerProbe<E>(call).build(kind, options.classes.at(kind)) : Var();
  };
  build_plan(plan, {own_class, static_cast<bool>(options.external_loss), static_cast<bool>(options.automaton_of)});
}

/// `x`, which must fit its key. An axis that the key has as ragged becomes so.
template <class E>
Value<E> checked_input(const std::string& name, const DataKey& key, const Value<E>& x) {
  const Layout wanted = layout_of(name, key);
  bool fits =
      x.layout.has(Role::batch) == key.has_batch && x.layout.rank() == wanted.rank() && x.layout.classes == key.classes;
  List<Axis> axes = x.numbers.shape.axes();
  for (int i = 0; fits && i < wanted.rank(); ++i) {
    if (wanted[i].is_fixed()) fits = !axes[i].ragged() && axes[i].size == wanted[i].size;
    else if (i > 0 && key.has_batch && !axes[i].ragged()) axes[i] = ragged_axis(List<Int>(axes[0].size, axes[i].size));
    if (i > 0 || !key.has_batch) axes[i].name = i == wanted.find(Role::time) ? "the time" : "an axis";
  }
  if (!fits)
    fail<ShapeError>("the input '", name, "' is ", x.layout.described(), ", but the network takes ",
                     json_of(key).dump());
  return {.layout = wanted, .numbers = reshape(x.numbers, Shape(std::move(axes)))};
}

template <class E>
NetData<E> checked_inputs(const DataKeys& keys, const NetData<E>& given) {
  NetData<E> inputs;
  inputs.tags = given.tags;
  std::optional<Int> batch;
  for (const auto& [name, x] : values_of(given)) {
    const DataKey& key = look_up(keys, name, "data key");
    values_of(inputs)[name] = checked_input(name, key, x);
    if (!key.has_batch) continue;
    const Int own = x.numbers.shape[0].size;
    if (own != batch.value_or(own))
      fail<ShapeError>("the input '", name, "' has ", own, " sequences, but another has ", *batch);
    batch = own;
  }
  return inputs;
}

/// The values that one call needs of a program.
struct Wanted {
  std::map<std::string, Var> outputs;
  List<const Term*> terms;
  List<int> slots;

  Wanted(const Plan& plan, const Program& program, const std::vector<std::string>& names, bool wants_losses,
         bool is_unrolled) {
    for (const std::string& name : names) {
      if (!program.values.contains(name) && plan.dict.layers().contains(name))
        fail("the layer '", name, "' was not built, since no output needs it; give it is_output_layer");
      outputs[name] = look_up(program.values, name, "layer");
    }
    for (const Program::Root& root : program.roots) {
      if (root.only_on_eval && is_training()) continue;
      if (wants_losses) slots.push_back(root.effects.slot());
      else if (root.is_output && names.empty()) outputs[root.name] = program.values.at(root.name);
    }
    for (const Term& term : program.terms) {
      if (!wants_losses || (term.only_on_eval && is_training())) continue;
      terms.push_back(&term);
      slots.insert(slots.end(), {term.values.slot(), term.normalizer.slot()});
    }
    for (const auto& [name, y] : outputs) {
      slots.push_back(y.slot());
      if (const auto origin = y->origin())
        slots.insert(slots.end(), {origin->sources, origin->ranking, origin->counts});
    }
    for (const auto& entry : program.carried) slots.push_back(is_unrolled ? entry.second.slot() : no_slot);
    slots.erase_if([](int slot) { return slot == no_slot; });
  }
};

template <class E>
Value<E> output_value(const Var& y, const std::function<Array<E>(int)>& read) {
  const auto integers = [&](int slot) {
    List<Int> all;
    for (const double value : slot == no_slot ? List<double>{} : numbers_of(read(slot)))
      all.push_back(static_cast<Int>(value));
    return all;
  };
  Value<E> value{.layout = *y, .numbers = read(y.slot())};
  if (!value.numbers) reject_missing(y.graph(), y.slot());
  if (const auto origin = y->origin()) {
    value.layout.dims[0].origin = nullptr;  // the value may outlive the graph
    if (origin->is_beam()) value.beam = BeamRows{integers(origin->sources), numbers_of(read(origin->ranking))};
    else value.merged_rows = integers(origin->counts);
  }
  return value;
}

template <class E>
Answer<E> execute(const Plan& plan, const Parameters<E>& parameters, const NetOptions<E>& options, const RandomKey& key,
                  const Request<E>& request) {
  static std::atomic<std::uint64_t> calls{0};
  if (request.searching && !plan.search_problem.empty()) fail(plan.search_problem);
  const Program& program = request.searching && plan.searches ? plan.searching : plan.on_targets;
  const NetData<E> inputs = checked_inputs(plan.dict.data_keys(), request.inputs);
  const Wanted wanted(plan, program, request.outputs, request.wants_losses, request.steps > 1);
  const Schedule& schedule = program.schedule(wanted.slots);

  Answer<E> answer;
  answer.outputs.tags = inputs.tags;
  answer.outputs.after(request.inputs);
  Run<E> run{program.graph,
             plan.dict.data_keys(),
             parameters,
             options,
             inputs,
             answer.outputs,
             is_training() ? key.draw()() : ++calls};
  const auto read = [&](int slot) { return run.slots[schedule.actual(slot)]; };
  for (Int step = 0; step < request.steps; ++step) {
    for (const auto& [name, y] : step > 0 ? program.carried : std::map<std::string, Var>{})
      run.earlier[name] = read(y.slot());
    run.slots = List<Array<E>>(program.graph.slot_count());
    Frame<E> top(run, nullptr, no_loop);
    run_tasks(schedule.tasks, top);
  }
  for (const auto& [name, y] : wanted.outputs) values_of(answer.outputs)[name] = output_value<E>(y, read);
  for (const Term* term : wanted.terms) {
    if (const Array<E> values = read(term->values.slot()))
      answer.terms.push_back({term, values, numbers_of(read(term->normalizer.slot()))[0]});
  }
  return answer;
}

}  // namespace RAGTAG_NAMESPACE::detail::net

/// Compiling them takes a minute or two. To do it once in a program, write `RAGTAG_NET(, float);` in one file and
/// `RAGTAG_NET(extern, float);` in the others.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define RAGTAG_NET(linkage, E)                                                   \
  linkage template void ragtag::detail::net::build(Plan&, const NetOptions<E>&); \
  linkage template ragtag::detail::net::Answer<E> ragtag::detail::net::execute(  \
      const Plan&, const Parameters<E>&, const NetOptions<E>&, const RandomKey&, const Request<E>&)
// NOLINTEND(bugprone-macro-parentheses)
