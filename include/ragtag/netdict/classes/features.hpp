// The layer classes that work on features, frame by frame.
#pragma once

#include "ragtag/netdict/build/call.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

inline Var along_features(const Var& parameter) { return parameter.as(parameter->with_role(0, Role::feature)); }

/// For the loss `decode`: each source's own product, with an equal share of the bias.
inline List<Var> logits_by_source(Call& call, const Var& x, const Var& weight, const Var& bias) {
  const List<Var> parts = call.sources();
  List<Var> each;
  for (Int first = 0; const Var& part : parts) {
    const Slice span{first, first + part->width()};
    const Var own = projected(x->classes > 0 ? x : sliced(x, x->axis(Role::feature), span), sliced(weight, 0, span));
    each.push_back(bias ? own + along_features(bias) / static_cast<double>(parts.size()) : own);
    first += part->width();
  }
  return each;
}

inline Output linear_with(Call& call, const std::string& activation) {
  if (call.has("copy_input")) {
    call.find("from");  // copy_input stands in for it
    return activated(call.operand("copy_input"), call.word("activation", activation));
  }
  const Var x = call.input();
  const Int inputs = x->width();
  const Int outputs = call.n_out();
  const Json first_weights = call.value("forward_weights_init", "glorot_uniform");
  const Json first_bias = call.value("bias_init", 0);
  const bool is_transposed = call.flag("use_transposed_weights");
  const Var stored =
      call.parameter("W", is_transposed ? List<Int>{outputs, inputs} : List<Int>{inputs, outputs}, first_weights);
  const Var weight = is_transposed ? permuted(stored, {1, 0}) : stored;
  const Var bias = call.flag("with_bias", true) ? call.parameter("b", {outputs}, first_bias) : Var();
  Var sums = is_transposed && x->classes == 0 ? projected_by_rows(x, stored, bias) : projected(x, weight, bias);
  if (const double threshold = call.number("grad_filter", 0); threshold > 0) {
    sums->axis(Role::batch);
    sums = call.graph.add(op::FilterGradient{threshold}, {sums}, *sums, liftable);
  }
  Output y = activated(sums, call.word("activation", activation));
  if (call.word("loss") == "decode") y.logits_by_source = logits_by_source(call, x, weight, bias);
  return y;
}

inline Output linear_layer(Call& call) { return linear_with(call, ""); }
inline Output softmax_layer(Call& call) { return linear_with(call, "softmax"); }

inline Output source_layer(Call& call) {
  call.check_no_sources();
  return call.data(call.word("data_key", "data"));
}

/// Keys times queries, on their way to attention weights. With these, the attention can run as one fused op.
struct AttentionScores {
  Var keys;
  Var queries;
  int key_time;
  List<int> skipped{};            // the slots of the layers so far
  std::optional<double> scale{};  // once they have passed the softmax
  double dropout = 0;
};

inline Output copy_layer(Call& call) {
  for (const Json& other : call.list("extra_deps")) call.layer(as_word(other, "extra_deps"));
  Output y = call.whole_input();
  const auto* const drop = call.graph.op_of<op::Drop>(y.value);
  if (drop == nullptr || drop->always || drop->varying != y.value->all() || call.source_names().size() != 1) return y;
  const Output source = call.source();
  if (const auto* scores = std::any_cast<AttentionScores>(&source.hint);
      scores != nullptr && scores->scale && scores->dropout == 0) {
    AttentionScores kept = *scores;
    kept.dropout = drop->rate;
    kept.skipped.push_back(y.value.slot());
    y.hint = kept;
  }
  return y;
}

inline Output identity_layer(Call& call) { return call.source(); }

inline Output activation_layer(Call& call) {
  const Output x = call.whole_input();
  const std::string activation = call.required_word("activation");
  Options options = call.nested("opts");
  const double slope = activation == "leaky_relu" ? options.number("alpha", 0.2) : 0.2;
  const bool approximates = activation == "gelu" && options.flag("approximate");
  options.check_all_used();
  if (slope == 0.2) return activated(x, approximates ? "gelu_tanh" : activation);
  return selected(combined(Operator::greater, x.value, 0), x.value, x.value * slope);
}

inline Output gating_layer(Call& call) {
  const Var x = call.input();
  const Int half = x->width() / 2;
  check_divides("gating", "the halves", 2, "its input", x->width());
  const Var values = activated(sliced(x, x->axis(Role::feature), {.end = half}), call.word("activation")).value;
  const Var gates = sliced(x, x->axis(Role::feature), {.start = half});
  return values * activated(gates, call.word("gate_activation", "sigmoid")).value;
}

inline Output with_bias_and_activation(Call& call, Var x) {
  call.without_effect({"allow_broadcast_all_sources"});
  if (call.flag("with_bias")) x = x + along_features(call.parameter("b", {x->width()}, 0));
  return activated(x, call.word("activation"));
}

inline Output eval_layer(Call& call) {
  const List<Output> sources = call.source_outputs(0);
  FormulaReader reader(call.graph);
  for (const Output& source : sources) reader.sources.push_back(source.value);
  reader.locals = call.value("eval_locals", Json::object());
  if (call.scope.steps != nullptr) reader.step_number = [&] { return call.loop().step_number(); };
  const std::string formula = call.required_word("eval");
  Output y = with_bias_and_activation(call, reader.read(formula));
  if (!call.flag("eval_for_output_loss")) return y;
  for (Int i = 0; i < sources.size(); ++i) {
    if (!sources[i].loss) fail("eval_for_output_loss needs sources that have a loss");
    reader.sources[i] = sources[i].loss;
  }
  y.loss = reader.read(formula);
  return y;
}

inline Output combine_layer(Call& call) {
  const std::string kind = call.required_word("kind");
  if (kind == "eval") return eval_layer(call);
  if (kind != "average" && kind != "squared_difference") look_up(operators(), kind, "kind");
  const List<Var> parts = call.sources();
  Var total = parts[0];
  for (Int i = 1; i < parts.size(); ++i) total = combined(kind == "average" ? "add" : kind, total, parts[i]);
  return with_bias_and_activation(call, kind == "average" ? total / static_cast<double>(parts.size()) : total);
}

inline Output compare_layer(Call& call) {
  const std::string kind = call.one_of("kind", "equal not_equal less less_equal greater greater_equal", "equal");
  call.without_effect({"allow_broadcast_all_sources"});
  List<Var> parts = call.sources();
  if (call.has("value")) parts.push_back(constant(call.graph, call.number("value", 0)));
  if (parts.size() < 2) fail("it needs a second source, or a value");
  Var all = combined(kind, parts[0], parts[1]);
  for (Int i = 2; i < parts.size(); ++i)
    all = combined(Operator::logical_and, all, combined(kind, parts[i - 1], parts[i]));
  return all;
}

inline Output switch_layer(Call& call) {
  call.check_no_sources();
  if (const Json& condition = call.required("condition"); condition.is_boolean()) {
    call.without_effect({"true_from", "false_from"});
    return call.required_operand(condition == true ? "true_from" : "false_from");
  }
  const Var condition = call.operand("condition");
  const Var yes = call.required_operand("true_from");
  return selected(condition, yes, call.required_operand("false_from"));
}

inline Output cast_layer(Call& call) {
  const Var x = call.input();
  return converted(x, call.required_word("dtype"));
}

inline Output elemwise_prod_layer(Call& call) {
  const Var x = call.input();
  const Axes axes = x->all() & x->axes(call.required("axes"));
  const List<Int> sizes = x->sizes(axes);
  if (call.has("size") && call.integers("size", axes.size(), {}, 1) != sizes)
    fail<ShapeError>("size must be ", json_list(sizes));
  return combined_at(Operator::multiply, x, call.parameter("W", sizes, 1), axes);
}

inline Output scaled_grad_layer(Call& call) {
  const Var x = call.input();
  if (!call.required("scale").is_number()) {
    const Var still = applied(Function::stop_gradient, x);
    return still + (x - still) * applied(Function::stop_gradient, call.operand("scale"));
  }
  return call.graph.add(op::ChangeGradient{.scale = call.number("scale", 1)}, {x}, *x, liftable);
}

inline Output synthetic_gradient_layer(Call& call) {
  const Var x = call.input();
  const Var guess = shaped_like(call.required_operand("gradient"), x);
  return call.graph.add(op::SyntheticGradient{call.number("meta_loss_scale", 1)}, {x, guess}, *x);
}

inline Output allophone_layer(Call& call) {
  Var rest = call.source().value;
  List<Int> bases{4, call.integer("num_states", 3, 1)};
  bases.resize(3 + 2 * smaller(call.integer("context_len", 1, 0), 16), call.size("num_phone_classes"));
  List<Var> parts;
  for (const Int base : bases) {
    const Var digit = combined(Operator::remainder, rest, static_cast<double>(base));
    parts.insert(parts.begin(), with_axis(digit, digit->rank(), fixed(1, Role::feature)));
    rest = combined(Operator::floor_divide, rest, static_cast<double>(base));
  }
  return concatenated(parts);
}

inline Output print_layer(Call& call) {
  call.without_effect({"summarize", "extra_print_args"});
  Output y = call.source();
  y.value = call.graph.add(op::Print{}, {y.value}, *y.value);
  return y;
}

inline Output image_summary_layer(Call& call) {
  const Var x = call.source().value;
  const Var matrices = in_standard_order(x->rank() == 4 && (*x)[3].is_one() ? squeezed(x, {3}) : x);
  if (matrices->rank() != 3 || !x->has(Role::batch))
    fail<ShapeError>("it needs a matrix for each sequence, but got ", x->described());
  return call.graph.add(op::Picture{call.integer("max_outputs", 3, 0)}, {x, matrices}, *x);
}

inline constexpr const char* linear_options =
    "activation with_bias forward_weights_init bias_init use_transposed_weights grad_filter copy_input";
inline constexpr const char* combine_options =
    "kind eval eval_locals eval_for_output_loss activation with_bias allow_broadcast_all_sources";

inline constexpr LayerClass feature_classes[] = {
    {"activation", "activation opts", activation_layer},
    {"allophone_state_idx_parser", "num_phone_classes num_states context_len", allophone_layer},
    {"cast", "dtype", cast_layer},
    {"combine", combine_options, combine_layer, Sizing::broadcast},
    {"compare", "kind value allow_broadcast_all_sources", compare_layer, Sizing::broadcast},
    {"copy", "extra_deps", copy_layer},
    {"dropout", "extra_deps", copy_layer},
    {"elemwise_prod", "axes size", elemwise_prod_layer},
    {"eval", combine_options, eval_layer, Sizing::broadcast},
    {"forward", linear_options, linear_layer, Sizing::n_out},
    {"gating", "activation gate_activation", gating_layer},
    {"hidden", linear_options, linear_layer, Sizing::n_out},
    {"identity", "", identity_layer},
    {"image_summary", "max_outputs", image_summary_layer},
    {"linear", linear_options, linear_layer, Sizing::n_out},
    {"print", "summarize extra_print_args", print_layer},
    {"scaled_grad", "scale", scaled_grad_layer},
    {"softmax", linear_options, softmax_layer, Sizing::n_out},
    {"source", "data_key", source_layer},
    {"switch", "condition true_from false_from", switch_layer, Sizing::broadcast},
    {"synthetic_gradient", "gradient meta_loss_scale", synthetic_gradient_layer}};

}  // namespace RAGTAG_NAMESPACE::detail::net
