// The built-in units of `rec` and `rnn_cell`, with RETURNN's parameters.
#pragma once

#include "ragtag/losses/soft_cross_entropy.hpp"
#include "ragtag/netdict/feature_layers.hpp"
#include "ragtag/ops/recurrence/recurrent_layer.hpp"
#include "ragtag/ops/recurrence/scan.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// How a unit stores its parameters.
struct UnitKind {
  enum class Cell : std::uint8_t { lstm, gru, rnn } cell;
  const char* scope;           // of TensorFlow's `kernel` and `bias`; null for RETURNN's own `W`, `W_re` and `b`
  std::array<Int, 4> gates{};  // where it keeps our i, f, g and o
  double forget_bias = 0;
};

inline UnitKind unit_kind(const std::string& unit, bool as_cell) {
  using enum UnitKind::Cell;
  static const std::map<std::string, UnitKind> kinds{{"nativelstm2", {lstm, nullptr, {1, 2, 0, 3}}},
                                                     {"nativelstm", {lstm, nullptr, {1, 2, 0, 3}}},
                                                     {"vanillalstm", {lstm, nullptr, {1, 2, 0, 3}}},
                                                     {"standardlstm", {lstm, "lstm_cell", {0, 2, 1, 3}, 1}},
                                                     {"basiclstm", {lstm, "basic_lstm_cell", {0, 2, 1, 3}, 1}},
                                                     {"gru", {gru, "gru_cell"}},
                                                     {"basicrnn", {rnn, "basic_rnn_cell"}}};
  std::string name = lower_case(unit);
  if (name == "lstmblock" || name == "lstmblockfused" || name == "cudnnlstm") name = as_cell ? "standardlstm" : "lstm";
  return look_up(kinds, name == "lstm" || name == "lstmp" ? "nativelstm2" : name == "rnn" ? "basicrnn" : name, "unit");
}

/// [batch, units]. `part` is "c" or "h".
template <class E>
Array<E> initial_state_of(Call<E>& call, const char* part, Int batch, Int units) {
  Json given = call.value("initial_state", "zeros");
  if (given.is_object()) given = given.value(part, Json("zeros"));
  const Value<E> like(Array<E>(shape_of({batch, units})), {Role::batch, Role::feature});
  if (given == "var")
    return shaped_like(Value<E>(call.parameter(text("rec/initial_", part), {units}, 0), {Role::feature}), like);
  if (given.is_string() && given != "zeros" && given != "ones")
    return shaped_like(call.layer(given.template get<std::string>()), like);
  return filled<E>(like.shape, given == "zeros" ? 0 : given == "ones" ? 1 : as_number(given, "initial_state"));
}

/// TensorFlow's GRU resets the state before its product, and ours after, so this one is a loop over plain ops.
template <class E>
Array<E> run_gru(Call<E>& call, const Value<E>& x, const std::string& scope, bool reverse, Array<E>& state) {
  const Int inputs = input_size(x), units = state.shape[1].size;
  const Json first_weights = call.value("weights_init", call.value("forward_weights_init", "glorot_uniform"));
  const Array<E> gates =
                     call.parameter(scope + "gates/kernel", {inputs + units, 2 * units}, first_weights, {.gates = 2}),
                 gate_bias = call.parameter(scope + "gates/bias", {2 * units}, 1, {.gates = 2});
  const Array<E> candidate = call.parameter(scope + "candidate/kernel", {inputs + units, units}, first_weights),
                 bias = call.parameter(scope + "candidate/bias", {units}, 0);
  const auto rows = [](const Array<E>& array) { return Value<E>(array, {Role::batch, Role::feature}); };
  const auto by_input = [&](const char* key, const Array<E>& kernel, const Array<E>& shift) {
    return StepReader<E>(
        projected(call, x, key,
                  call.derived(text(key, " rows"), [&] { return slice_along(kernel, 0, {.end = inputs}); }), shift)
            .numbers,
        reverse);
  };
  const auto by_state = [&](const char* key, const Value<E>& h, const Array<E>& kernel) {
    return projected(call, h, key,
                     call.derived(text(key, " rows"), [&] { return slice_along(kernel, 0, {.start = inputs}); }), {});
  };
  StepReader<E> gate_terms = by_input("x gates", gates, gate_bias),
                candidate_terms = by_input("x candidate", candidate, bias);
  RunningBatch<Tensor<E, Batch, Outputs>> running(Tensor<E, Batch, Outputs>(state), x.shape[0].size);
  List<Array<E>> steps;
  List<RunningRows> step_rows;
  for (Int t = 0; running.keep([&](Int i) { return x.shape[1].extent((*running.rows)[i]) > t; }); ++t) {
    const Value<E> h = rows(array_of(running.state)),
                   both = applied("sigmoid", rows(gate_terms.read(running.rows, t)) + by_state("h gates", h, gates));
    const Value<E> reset = rows(slice_along(both.numbers, 1, {.end = units})),
                   update = rows(slice_along(both.numbers, 1, {.start = units}));
    const Value<E> fresh =
        applied("tanh", rows(candidate_terms.read(running.rows, t)) + by_state("h candidate", reset * h, candidate));
    running.state = Tensor<E, Batch, Outputs>(steps.emplace_back((fresh + update * (h - fresh)).numbers));
    step_rows.push_back(running.rows);
  }
  state = array_of(std::move(running).finish());
  return steps.empty() ? Array<E>(x.shape.pick({0, 1}).appended({{}, units}))
                       : stack_steps(steps, step_rows, x.shape[0].size, x.shape[1], reverse);
}

/// `state` is [batch, 2 units]: the hidden state, then the cell.
template <class Cell, class E>
Array<E> run_fused(Call<E>& call, const Value<E>& x, const UnitKind& kind, const std::string& scope, bool reverse,
                   Array<E>& state) {
  const Int inputs = input_size(x), units = state.shape[1].size / 2, width = Cell::gates * units;
  const ParameterTraits gated{.gates = Cell::gates};
  const Json fallback = call.value("recurrent_weights_init", "glorot_uniform");
  const Json first_weights = call.value("weights_init", call.value("forward_weights_init", fallback));
  const Json first_recurrent = call.value("recurrent_weights_init", first_weights),
             first_bias = call.value("bias_init", 0);
  Options unit_options = call.nested("unit_opts");
  const double forget_bias = kind.forget_bias == 0 ? 0 : unit_options.number("forget_bias", kind.forget_bias);
  unit_options.check_all_used();
  const bool projects = kind.scope != nullptr || call.flag("input_projection", true);
  if (!projects && inputs != width)
    fail<ShapeError>("without input_projection it needs ", width, " features, but has ", inputs);

  const Array<E> kernel = kind.scope != nullptr
                              ? call.parameter(scope + "kernel", {inputs + units, width}, first_weights, gated)
                              : Array<E>();
  const Array<E> forward =
      kernel || !projects ? Array<E>() : call.parameter("rec/W", {inputs, width}, first_weights, gated);
  const Array<E> backward = kernel ? Array<E>() : call.parameter("rec/W_re", {units, width}, first_recurrent, gated);
  const Array<E> bias = projects ? call.parameter(kernel ? scope + "bias" : "rec/b", {width}, first_bias, gated)
                                 : filled<E>(shape_of({width}), 0);
  List<Int> order;
  List<double> extra;
  for (Int i = 0; i < width; ++i) {
    order.push_back(kind.gates[static_cast<std::size_t>(i / units)] * units + i % units);
    extra.push_back(i / units == 1 ? forget_bias : 0);
  }
  const auto ours = [&](const Array<E>& weight) { return take_along(permute(weight, {1, 0}), 0, order); };
  const auto identity_matrix = [&](Int size) {
    const Value<E> positions = positions_along<E>({shape_of({size}), {Role::other}}, 0);
    const Array<E> grid = broadcast(positions.numbers, {0}, shape_of({size, size}));
    return map("the identity", formula(Equal{}, Argument<0>{}, Argument<1>{}),
               Operands<E, 2>{whole(grid), {&positions.numbers, {1}}});
  };
  const Array<E> weight_ih = call.derived("W_ih", [&] {
    return ours(!projects ? identity_matrix(width) : kernel ? slice_along(kernel, 0, {.end = inputs}) : forward);
  });
  const Array<E> weight_hh =
      call.derived("W_hh", [&] { return ours(kernel ? slice_along(kernel, 0, {.start = inputs}) : backward); });
  const Array<E> bias_ih = call.derived("b_ih", [&] { return take_along(bias, 0, order); }),
                 bias_hh = call.derived("b_hh", [&] { return from_values<E>(bias.shape, extra); });
  Array<E> frames = x.numbers;
  if (x.classes > 0)
    frames = array_of(one_hot<E>(typed<Tensor<Index<Inputs>, Batch, Frames>>("its input", x.labels())))
                 .viewed_as(x.shape.appended({{}, inputs}));
  return recurrent<Cell, E>(frames, {{weight_ih, weight_hh, bias_ih, bias_hh}}, {}, reverse, &state);
}

/// Over the input's time; in a loop, an input without time is one step.
template <class E>
Value<E> recurrent_unit(Call<E>& call, bool as_cell) {
  const UnitKind kind = unit_kind(call.word("unit", "lstm"), as_cell);
  const Value<E> input = call.input().with_batch(call.scope.batch_size());
  const bool steps = call.scope.step != nullptr && !input.has(Role::time);
  const Value<E> x = features_last(steps ? input.with_axis(1, {{}, 1}, Role::time) : input.in_standard_order());
  if (x.axis(Role::time) != 1 || x.rank() != (x.classes > 0 ? 2 : 3))
    fail("it needs the batch, time and features, but got ", input.described());
  const Int direction = call.integer("direction", 1), units = call.n_out(), batch = x.shape[0].size;
  if ((direction != 1 && direction != -1) || (steps && direction != 1))
    fail("direction must be 1", steps ? " in a loop" : " or -1");
  call.without_effect({"unroll"});

  const bool is_lstm = kind.cell == UnitKind::Cell::lstm;
  const Value<E> before = steps ? call.scope.step->recalled(call.full_name) : Value<E>();
  Array<E> state = before.numbers;
  if (!state) state = initial_state_of(call, "h", batch, units);
  if (!before && kind.cell != UnitKind::Cell::gru)
    state = concat_arrays<E>({state, is_lstm ? initial_state_of(call, "c", batch, units) : state}, 1);
  const std::string scope = kind.scope != nullptr ? text("rec/", kind.scope, "/") : "";
  const Array<E> outputs = is_lstm ? run_fused<LstmCell>(call, x, kind, scope, direction < 0, state)
                           : kind.cell == UnitKind::Cell::rnn
                               ? run_fused<RnnCell>(call, x, kind, scope, direction < 0, state)
                               : run_gru(call, x, scope, direction < 0, state);
  Value<E> y(outputs, {Role::batch, Role::time, Role::feature});
  if (steps) y = y.without({1});
  if (steps) call.scope.step->remember(call.full_name, {state, {Role::batch, Role::feature}});
  y.time_major = !steps;
  y.hidden = slice_along(state, 1, {.end = units});
  if (is_lstm) y.cell = slice_along(state, 1, {.start = units});
  return y;
}

template <class E>
Value<E> rnn_cell_layer(Call<E>& call) {
  return recurrent_unit(call, true);
}

template <class E>
Value<E> last_hidden_state_layer(Call<E>& call) {
  const std::string key = call.one_of("key", {"*", "h", "c"}, "*");
  const bool adds = call.one_of("combine", {"concat", "add"}, "concat") == "add";
  List<Value<E>> states;
  for (const Value<E>& source : call.sources()) {
    if (!source.hidden || (key == "c" && !source.cell)) fail("a source has no such state");
    const Array<E> own = key == "c"                   ? source.cell
                         : key == "h" || !source.cell ? source.hidden
                                                      : concat_arrays<E>({source.cell, source.hidden}, 1);
    const Value<E> state(own, {Role::batch, Role::feature});
    if (adds && !states.empty()) states[0] = states[0] + state;
    else states.push_back(state);
  }
  return concatenated(states);
}

}  // namespace RAGTAG_NAMESPACE::detail::net
