// The built-in units of `rec` and `rnn_cell`, with RETURNN's parameters. Each is the formula of one step.
#pragma once

#include "ragtag/netdict/classes/features.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// A step's result, which is `h` unless the unit says otherwise, and its state. Only an LSTM has `c`.
struct CellState {
  Var h{};
  Var c{};
  Var output{};
};

struct Cell {
  bool has_cell_state = false;
  Var projection{};  // the input's share of all gates, which needs no state
  std::function<CellState(const Var& projection, const CellState& before)> step{};
  List<Var> fused_weights{};  // as `op::Recur` takes them, if that can run the unit
};

/// What a unit is built from.
struct CellCall {
  Call& layer;
  Options options;  // "unit_opts"
  Var x;
  Var rows;
  Int units;

  Var parameter(const std::string& key, const List<Int>& sizes, const Json& first_values, Int gates = 1) const {
    return layer.parameter(layer.recurrent_infix() + key, sizes, first_values, {.gates = gates});
  }
  Json first_weights() const {
    return layer.value("weights_init",
                       layer.value("forward_weights_init", layer.value("recurrent_weights_init", "glorot_uniform")));
  }
};

/// Part `number` of `count` equal ones of the last axis.
inline Var gate_of(const Var& z, Int number, Int count) {
  const Int size = z->dims.back().size / count;
  return sliced(z, z->rank() - 1, {number * size, (number + 1) * size});
}

/// Where an LSTM keeps our input, forget, cell and output gates.
using GateOrder = std::array<Int, 4>;
inline constexpr GateOrder native_gates{1, 2, 0, 3};
inline constexpr GateOrder tensorflow_gates{0, 2, 1, 3};

/// Weights for the input and for the state, both [in, gates]. The first may be missing, and then so is the bias.
struct GateWeights {
  Var forward;
  Var recurrent;
  Var bias;
};

/// TensorFlow keeps both matrices in one.
inline GateWeights joint_weights(const CellCall& cell, const std::string& key, const std::string& bias_key, Int gates,
                                 const Json& first_bias) {
  const Int inputs = cell.x->width();
  const Var kernel = cell.parameter(key, {inputs + cell.units, gates * cell.units}, cell.first_weights(), gates);
  const Var bias = cell.parameter(bias_key, {gates * cell.units}, first_bias, gates);
  return {sliced(kernel, 0, {.end = inputs}), sliced(kernel, 0, {.start = inputs}), bias};
}

inline GateWeights native_weights(CellCall& cell) {
  const Int width = 4 * cell.units;
  GateWeights weights;
  const Json first_bias = cell.layer.value("bias_init", 0);
  if (cell.layer.flag("input_projection", true)) {
    weights.forward = cell.parameter("W", {cell.x->width(), width}, cell.first_weights(), 4);
    weights.bias = cell.parameter("b", {width}, first_bias, 4);
  } else if (cell.x->width() != width || cell.x->classes > 0) {
    fail<ShapeError>("without input_projection it needs ", width, " features, but has ", cell.x->width());
  }
  weights.recurrent =
      cell.parameter("W_re", {cell.units, width}, cell.layer.value("recurrent_weights_init", cell.first_weights()), 4);
  const double rate = cell.options.number("rec_weight_dropout", 0);
  check_probability("rec_weight_dropout", "the rate", rate);
  if (rate > 0) weights.recurrent = dropped(weights.recurrent, {.rate = rate, .varying = {0, 1}});
  return weights;
}

/// The fused op's weights are [gates, in], in our order of gates.
inline List<Var> fused_weights(const GateWeights& weights, std::span<const Int> order, double forget_bias) {
  const Int units = (*weights.recurrent)[0].size;
  List<Int> rows;
  for (const Int gate : order) {
    for (Int i = 0; i < units; ++i) rows.push_back(gate * units + i);
  }
  const auto ours = [&](const Var& weight) { return columns_as_rows(weight, rows); };
  const Var extra =
      table_of(weights.bias.graph(), {rows.size()}, [=](Int i) { return i / units == 1 ? forget_bias : 0; });
  return {ours(weights.forward), ours(weights.recurrent), picked_along(weights.bias, 0, rows), extra};
}

struct LstmExtras {
  double forget_bias = 0;
  double cell_clip = 0;
  Var input_peephole{}, forget_peephole{}, output_peephole{};
};

inline Cell lstm_cell(const CellCall& cell, const GateWeights& weights, const GateOrder& order,
                      const LstmExtras& extras = {}) {
  const auto step = [=, by_row = columns_as_rows(weights.recurrent)](const Var& projection, const CellState& before) {
    const Var z = projection + projected_by_rows(before.h, by_row, {});
    const auto gate = [&](std::size_t number, const Var& peephole, const Var& c, double bias) {
      const Var own =
          peephole ? gate_of(z, order[number], 4) + c * along_features(peephole) : gate_of(z, order[number], 4);
      return applied(Function::sigmoid, bias == 0 ? own : own + bias);
    };
    const Var kept = gate(1, extras.forget_peephole, before.c, extras.forget_bias) * before.c;
    Var c = kept + gate(0, extras.input_peephole, before.c, 0) * applied(Function::tanh, gate_of(z, order[2], 4));
    if (extras.cell_clip > 0)
      c = combined(Operator::minimum, combined(Operator::maximum, c, -extras.cell_clip), extras.cell_clip);
    return CellState{.h = gate(3, extras.output_peephole, c, 0) * applied(Function::tanh, c), .c = c};
  };
  const bool is_plain = weights.forward && extras.cell_clip == 0 && !extras.input_peephole;
  return {.has_cell_state = true,
          .projection = weights.forward ? projected(cell.x, weights.forward, weights.bias) : cell.x,
          .step = step,
          .fused_weights = is_plain ? fused_weights(weights, order, extras.forget_bias) : List<Var>{}};
}

inline Cell native_lstm(CellCall& cell) { return lstm_cell(cell, native_weights(cell), native_gates); }

inline Cell low_memory_lstm(CellCall& cell) {
  return lstm_cell(cell, joint_weights(cell, "W", "b", 4, 0), native_gates);
}

inline GateWeights tensorflow_weights(const CellCall& cell, const std::string& scope, Int gates) {
  return joint_weights(cell, scope + "/kernel", scope + "/bias", gates, cell.layer.value("bias_init", 0));
}

inline Cell basic_lstm(CellCall& cell) {
  return lstm_cell(cell, tensorflow_weights(cell, "basic_lstm_cell", 4), tensorflow_gates,
                   {.forget_bias = cell.options.number("forget_bias", 1)});
}

inline Cell standard_lstm(CellCall& cell) {
  LstmExtras extras{.forget_bias = cell.options.number("forget_bias", 1),
                    .cell_clip = cell.options.number("cell_clip", 0)};
  if (cell.options.flag("use_peepholes")) {
    extras.input_peephole = cell.parameter("lstm_cell/w_i_diag", {cell.units}, cell.first_weights());
    extras.forget_peephole = cell.parameter("lstm_cell/w_f_diag", {cell.units}, cell.first_weights());
    extras.output_peephole = cell.parameter("lstm_cell/w_o_diag", {cell.units}, cell.first_weights());
  }
  return lstm_cell(cell, tensorflow_weights(cell, "lstm_cell", 4), tensorflow_gates, extras);
}

/// Zoneout (Krueger and others, 2017): in training a unit keeps its old value with some chance, and else the expected
/// value is taken.
inline Cell zoneout_lstm(CellCall& cell) {
  const double cell_rate = cell.options.number("zoneout_factor_cell", 0);
  const double output_rate = cell.options.number("zoneout_factor_output", 0);
  check_probability("zoneoutlstm", "zoneout_factor_cell", cell_rate);
  check_probability("zoneoutlstm", "zoneout_factor_output", output_rate);
  const bool gives_state = cell.options.flag("use_zoneout_output", cell.layer.behavior_version() >= 17);
  const Cell plain = lstm_cell(cell, tensorflow_weights(cell, "lstm_cell", 4), tensorflow_gates, {.forget_bias = 1});
  const auto step = [=](const Var& projection, const CellState& before) {
    const auto zoned = [](const Var& old, const Var& fresh, double rate) {
      return rate == 0 ? fresh : old + dropped(fresh - old, {.rate = rate, .varying = fresh->all()}) * (1 - rate);
    };
    const CellState now = plain.step(projection, before);
    const Var h = zoned(before.h, now.h, output_rate);
    return CellState{.h = h, .c = zoned(before.c, now.c, cell_rate), .output = gives_state ? h : now.h};
  };
  return {.has_cell_state = true, .projection = plain.projection, .step = step};
}

inline Cell basic_rnn(CellCall& cell) {
  const GateWeights weights = tensorflow_weights(cell, "basic_rnn_cell", 1);
  const auto step = [=](const Var& projection, const CellState& before) {
    return CellState{.h = applied(Function::tanh, projection + projected(before.h, weights.recurrent))};
  };
  return {.projection = projected(cell.x, weights.forward, weights.bias),
          .step = step,
          .fused_weights = fused_weights(weights, std::array{Int{0}}, 0)};
}

/// TensorFlow's GRU resets the state before its product, and `rt::Gru` after.
inline Cell gru(CellCall& cell) {
  const GateWeights gates = joint_weights(cell, "gru_cell/gates/kernel", "gru_cell/gates/bias", 2, 1);
  const GateWeights candidate = joint_weights(cell, "gru_cell/candidate/kernel", "gru_cell/candidate/bias", 1, 0);
  const auto step = [=, units = cell.units](const Var& projection, const CellState& before) {
    const Var both =
        applied(Function::sigmoid, sliced(projection, 1, {.end = 2 * units}) + projected(before.h, gates.recurrent));
    const Var fresh = applied(
        Function::tanh, gate_of(projection, 2, 3) + projected(gate_of(both, 0, 2) * before.h, candidate.recurrent));
    return CellState{.h = fresh + gate_of(both, 1, 2) * (before.h - fresh)};
  };
  return {.projection =
              projected(cell.x, joined({gates.forward, candidate.forward}, 1), joined({gates.bias, candidate.bias}, 0)),
          .step = step};
}

/// A recurrent highway network (Zilly and others, 2017). One dropout mask serves all steps of a sequence.
inline Cell highway(CellCall& cell) {
  const Int units = cell.units;
  const double rate = cell.options.number("dropout", 0);
  check_probability("rhn", "dropout", rate);
  const auto first_bias = [units, bias = cell.options.number("transform_bias", 0)](std::span<double> values, Fans,
                                                                                   Rng&) {
    std::fill(values.begin() + units, values.end(), bias);
  };
  const Var weight = cell.parameter("W", {cell.x->width(), 2 * units}, cell.first_weights(), 2);
  const Var bias = cell.layer.parameter_from(cell.layer.recurrent_infix() + "b", {2 * units}, first_bias, {.gates = 2});
  List<Var> layers;
  for (Int i = 0; i < smaller(cell.options.integer("depth", 5, 1), max_layers); ++i)
    layers.push_back(cell.parameter(text("rhn_cell/depth_", i, "/W"), {units, 2 * units}, cell.first_weights(), 2));
  const Var ones = full(cell.layer.graph, 1, cell.rows->appended(fixed(units)), {cell.rows});
  const auto step = [=, mask = dropped(ones, {.rate = rate, .varying = {0, 1}})](const Var& projection,
                                                                                 const CellState& before) {
    Var h = before.h;
    for (Int i = 0; i < layers.size(); ++i) {
      const Var own = projected(rate > 0 ? h * mask : h, layers[i]);
      const Var z = i == 0 ? own + projection : own;
      h = h + applied(Function::sigmoid, gate_of(z, 1, 2)) * (applied(Function::tanh, gate_of(z, 0, 2)) - h);
    }
    return CellState{.h = h};
  };
  return {.projection = projected(cell.x, weight, bias), .step = step};
}

/// TensorFlow 2 lacks its older fused LSTMs, and RETURNN takes others in their place.
inline Cell cell_called(const std::string& unit, CellCall& cell, bool is_rnn_cell) {
  static const std::map<std::string, Cell (*)(CellCall&)> units{{"basiclstm", basic_lstm},
                                                                {"basicrnn", basic_rnn},
                                                                {"gru", gru},
                                                                {"lstm", native_lstm},
                                                                {"lstmp", native_lstm},
                                                                {"nativelstm", native_lstm},
                                                                {"nativelstm2", native_lstm},
                                                                {"nativelstmlowmem", low_memory_lstm},
                                                                {"rhn", highway},
                                                                {"rnn", basic_rnn},
                                                                {"standardlstm", standard_lstm},
                                                                {"vanillalstm", native_lstm},
                                                                {"zoneoutlstm", zoneout_lstm}};
  const std::string name = lower_case(unit);
  const bool is_gone = name == "lstmblock" || name == "lstmblockfused" || name == "cudnnlstm";
  const bool is_standard = is_rnn_cell || cell.options.has("use_peepholes") || cell.options.has("forget_bias");
  return look_up(units, !is_gone ? name : is_standard ? "standardlstm" : "lstm", "unit")(cell);
}

}  // namespace RAGTAG_NAMESPACE::detail::net
