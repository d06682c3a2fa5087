// The layer classes that normalise.
//
// By default RETURNN's batch norm moves its running statistics towards the batch's in evaluation too, and normalises by
// the moved ones:
//   running' = running + momentum * (batch - running)
// A call never changes a network, so in evaluation running' leaves with the outputs, for `NetData::after`.
#pragma once

#include "ragtag/netdict/build/call.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

inline op::NormalizeBatch batch_norm_rules(Options& o, bool has_new_defaults, Int param_version) {
  op::NormalizeBatch rules{.options = {.epsilon = o.number("epsilon", 1e-3),
                                       .momentum = o.number("momentum", has_new_defaults ? 0.1 : 0.99),
                                       .scale = o.flag("use_std", true),
                                       .bias = o.flag("use_shift", true),
                                       .unbiased = false,
                                       .running_share = o.number("use_sample", 0),
                                       .always_use_batch = o.flag("force_sample")},
                           .moves_in_evaluation = !o.flag("update_sample_only_in_training", has_new_defaults),
                           .uses_moved = !o.flag("delay_sample_update", has_new_defaults)};
  BatchNormOptions& options = rules.options;
  check_batch_norm(options);

  // There is no padding to mask. But without a mask RETURNN may call TensorFlow's fused kernel, which has its own ways.
  const bool is_fused = !o.flag("masked_time", true) && param_version == 2 && options.scale && options.bias &&
                        options.running_share == 0 && !options.always_use_batch;
  if (is_fused) {
    options.unbiased = true;
    rules.moves_in_evaluation = false;
  }
  return rules;
}

/// `o` are the layer's own options, or those under its "batch_norm".
inline Var batch_normalized(Call& call, Options& o, const Var& x) {
  const bool has_new_defaults = call.behavior_version() >= 12;
  const Int version = o.integer("param_version", has_new_defaults ? 2 : 0, 0);
  if (version > 2) fail("param_version must be 0, 1 or 2");
  op::NormalizeBatch rules = batch_norm_rules(o, has_new_defaults, version);
  if (call.scope.steps != nullptr && (rules.moves_in_evaluation || call.scope.steps->may_move_layers_out)) {
    fail("in a loop, a batch norm takes the statistics of each step; to have RETURNN do the same, give it ",
         R"("update_sample_only_in_training": true, and the loop "optimize_move_layers_out": false)");
  }
  const std::string prefix = "batch_norm/" + (version == 0   ? text(call.name, "_", call.name, "_output_")
                                              : version == 2 ? "v2_"
                                                             : "");
  List<Int> sizes(version == 2 ? 1 : x->rank(), 1);
  sizes[version == 2 ? 0 : x->axis(Role::feature)] = x->width();
  const auto row = [&](const char* key, bool is_used, const Json& first_values) {
    return is_used ? reshaped(call.parameter(prefix + key, sizes, first_values), layout_of({x->width()})) : Var();
  };
  const Var scale = row("gamma", rules.options.scale, o.value("gamma_init", 1));
  const Var shift = row("beta", rules.options.bias, o.value("beta_init", 0));
  rules.mean = call.buffer(prefix + "mean", sizes, 0);
  rules.variance = call.buffer(prefix + "variance", sizes, 1);
  return along(x, {x->axis(Role::feature)},
               [&](const Var& rows) { return call.graph.add(rules, {rows, scale, shift}, *rows); });
}

inline Output batch_norm_layer(Call& call) { return batch_normalized(call, call, call.input()); }

inline Var layer_normalized(const Var& x, int axis, const Var& scale, const Var& shift, double epsilon) {
  return along(x, {axis}, [&](const Var& rows) {
    return rows.graph().add(op::Normalize{epsilon}, {rows, scale, shift}, *rows, liftable);
  });
}

inline Output layer_norm_layer(Call& call) {
  const Var x = call.input();
  const Var scale = call.parameter("scale", {x->width()}, 1);
  const Var shift = call.parameter("bias", {x->width()}, 0);
  return layer_normalized(x, x->axis(Role::feature), scale, shift, call.number("epsilon", 1e-6));
}

/// Some classes take either of the options "axis" and "axes".
inline Axes stated_axes(Options& o, const Layout& x) {
  return x.all() & x.axes(o.has("axis") ? *o.find("axis") : o.required("axes"));
}

inline Output norm_layer(Call& call) {
  const Var x = call.input();
  const Axes axes = stated_axes(call, *x);
  const double epsilon = call.number("epsilon", 1e-6);
  const Json stated_shape = call.value("param_shape", "F");
  const auto parameter = [&](const char* key, double first_value) {
    return call.flag(key, true) ? call.parameter(key, x->sizes(x->axes(stated_shape)), first_value) : Var();
  };
  const Var scale = parameter("scale", 1);
  const Var shift = parameter("bias", 0);
  if (scale && shift && axes.size() == 1 && axes == x->axes(stated_shape))
    return layer_normalized(x, axes[0], scale, shift, epsilon);

  const Axes kept = x->all() - axes;
  const Var centered = combined_at(Operator::subtract, x, reduced(x, axes, Reduction::mean), kept);
  const Var variance = reduced(applied(Function::square, centered), axes, Reduction::mean);
  Var y = combined_at(Operator::divide, centered, applied(Function::sqrt, variance + epsilon), kept);
  if (scale) y = combined_at(Operator::multiply, y, scale, x->axes(stated_shape));
  return shift ? combined_at(Operator::add, y, shift, x->axes(stated_shape)) : y;
}

inline Output accumulate_mean_layer(Call& call) {
  const Var x = call.input();
  const Axes axes = x->axes(call.value("axes", "bt"));
  if (!(x->all() - axes - x->fixed_axes()).empty()) fail("the mean must be over the batch and all ragged axes");
  const Var mean = reduced(applied(Function::stop_gradient, x), axes, Reduction::mean);
  const List<Int> sizes = mean->sizes(mean->all());
  const double uniform = 1 / static_cast<double>(shape_of(sizes).size());
  const double first = call.number("initial_value", call.flag("is_prob_distribution") ? uniform : 0);
  const op::MovingMean moving{.path = call.buffer("mean", sizes, first), .rate = call.required_number("exp_average")};
  return call.graph.add(moving, {mean, x}, *mean);
}

inline constexpr LayerClass normalizing_classes[] = {
    {"accumulate_mean", "exp_average axes initial_value is_prob_distribution", accumulate_mean_layer},
    {"batch_norm",
     "epsilon momentum use_std use_shift use_sample force_sample update_sample_only_in_training delay_sample_update "
     "masked_time param_version gamma_init beta_init",
     batch_norm_layer},
    {"layer_norm", "epsilon", layer_norm_layer},
    {"norm", "axis axes param_shape scale bias epsilon", norm_layer}};

}  // namespace RAGTAG_NAMESPACE::detail::net
