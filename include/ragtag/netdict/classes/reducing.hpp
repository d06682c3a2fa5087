// The layer classes that sum, mask or weigh along axes.
#pragma once

#include "ragtag/netdict/classes/features.hpp"
#include "ragtag/netdict/classes/normalization.hpp"
#include "ragtag/netdict/classes/shaping.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

inline Var reduced(const Var& x, const Axes& axes, const std::string& mode) {
  if (mode == "logsumexp") return logsumexp_of(x, axes);
  if (mode == "argmax" || mode == "argmin") return arg_extreme_of(x, axes, mode == "argmax");
  using enum Reduction;
  static const std::map<std::string, Reduction> modes{{"sum", sum}, {"mean", mean}, {"avg", mean}, {"max", max},
                                                      {"any", max}, {"min", min},   {"all", min}};
  return reduced(x, axes, modes.at(mode));
}

/// With the option "keep_dims", the reduced axes come back with a size of 1.
inline Var with_kept_dims(Options& o, Var y, const Layout& x, const Axes& axes) {
  for (const int axis : o.flag("keep_dims") ? axes : Axes{})
    y = with_axis(y, axis, fixed(1, x[axis].role == Role::batch ? Role::other : x[axis].role));
  return y;
}

inline Output reduce_layer(Call& call) {
  const Var x = call.input();
  const std::string mode = call.one_of("mode", "sum mean avg max min argmax argmin logsumexp any all");
  const Axes axes = stated_axes(call, *x);
  call.without_effect({"use_time_mask"});
  check_batch_is_first(call);
  return with_kept_dims(call, reduced(x, axes, mode), *x, axes);
}

inline Output math_norm_layer(Call& call) {
  const Var x = call.input();
  const Axes axes = stated_axes(call, *x);
  const double p = call.required_number("p");
  const Var total = reduced(combined(Operator::power, applied(Function::abs, x), p), axes, Reduction::sum);
  return with_kept_dims(call, combined(Operator::power, total, 1 / p), *x, axes);
}

inline Output reduce_out_layer(Call& call) {
  const Var x = call.input();
  const int axis = x->axis(Role::feature);
  const std::string mode = call.one_of("mode", "max sum mean avg min");
  const Var y = reduced(split_in_two(x, axis, call.size("num_pieces")), {axis + 1}, mode);
  return y.as(y->with_role(axis, Role::feature));
}

inline Output cumsum_layer(Call& call) {
  const Var x = call.input();
  const CumsumOptions options{call.flag("reverse"), call.number("additional_left_summand_per_element", 0)};
  if (!call.runs_stepwise(x))
    return call.graph.add(op::RunningSum{x->inner_axis(call.value("axis", "T")), options}, {x}, x->dense(), liftable);
  if (options.reverse) fail("a reversed sum cannot run step by step");
  const Var before = call.loop().previous(zeros_before(call.loop(), x->dense()));
  return call.carry(before, before + (x + options.step));
}

/// `x` where the condition holds, which has some of its axes, and else `fill`.
inline Var kept_where(const Var& condition, const Var& x, double fill) {
  const Var y = selected(condition, x, constant(x.graph(), fill));
  return y->rank() > x->rank() ? y : shaped_like(y, x);
}

/// `x`, with `fill` before "start" and outside the window.
inline Var masked_by_window(Call& call, Var x, int axis, double fill) {
  const Var position = positions_along(x, axis);
  const Var lengths = lengths_along(x, axis);
  if (const Var start = call.operand("start"))
    x = kept_where(combined(Operator::greater_equal, position, start), x, fill);
  const Var size = call.operand("window_size");
  Var first = call.operand("window_start");
  if (static_cast<bool>(first) != static_cast<bool>(size)) fail("window_start and window_size go together");
  if (!first) return x;
  first = combined(Operator::maximum, combined(Operator::minimum, first, lengths - size), 0);
  const Var has_begun = combined(Operator::greater_equal, position, first);
  return kept_where(combined(Operator::logical_and, has_begun, combined(Operator::less, position, first + size)), x,
                    fill);
}

inline Output softmax_over_spatial_layer(Call& call) {
  const Output x = call.whole_input();
  const int axis = x.value->inner_axis(call.value("axis", "T"));
  const double factor = call.number("energy_factor", 1);
  const bool is_log = call.flag("log_space");
  call.without_effect({"use_time_mask"});
  const Var energies =
      masked_by_window(call, moved_last(x.value * factor, {axis}), x.value->rank() - 1, -math::infinity);
  Output y = softmax_along(energies, {x.value->rank() - 1}, is_log);

  const auto* const scores = std::any_cast<AttentionScores>(&x.hint);
  const bool is_plain = !is_log && !call.has("start") && !call.has("window_start") && factor >= 1e-20 && factor <= 1e20;
  if (scores != nullptr && !scores->scale && is_plain &&
      (*x.value)[axis].name == (*scores->keys)[scores->key_time].name) {
    AttentionScores weights = *scores;
    weights.scale = factor;
    weights.skipped.push_back(y.value.slot());
    y.hint = weights;
  }
  return y;
}

inline Output seq_len_mask_layer(Call& call) {
  Var x = call.input();
  const int axis = x->inner_axis(call.value("axis", "T"));
  const double fill = call.required_number("mask_value");
  if (const Var other = call.operand("seq_len_source"))
    x = kept_where(combined(Operator::less, positions_along(x, axis), lengths_along(other, other->axis(Role::time))), x,
                   fill);
  return masked_by_window(call, x, axis, fill);
}

inline Output batch_softmax_layer(Call& call) {
  const Var x = call.input();
  return softmax_along(x, x->axes("except_batch"));
}

/// The times of different data keys are not one axis, though they have the same role.
inline Var apart_from(const Layout& other, const Var& x) {
  if (!other.has(Role::time) || !x->has(Role::time)) return x;
  const std::string& own = (*x)[Role::time].root;
  const std::string& theirs = other[Role::time].root;
  return own.empty() || theirs.empty() || own == theirs ? x : x.as(x->without_role(Role::time));
}

inline Output dot_layer(Call& call) {
  const List<Var> sources = call.sources(2, 2);
  const Var& a = sources[0];
  const Var& b = sources[1];
  call.without_effect({"use_mask", "debug"});
  const bool has_old_defaults = call.behavior_version() < 3;
  const bool states_both = call.spec.contains("var1") && call.spec.contains("var2");
  const Json var1 = call.value("var1", {});
  const Json var2 = call.value("var2", {});
  const bool is_automatic = var1 == "auto" || var2 == "auto" || (!has_old_defaults && !states_both);
  const auto varying = [&](const Var& x, const char* key, int otherwise) {
    return is_automatic ? std::nullopt : std::optional(x->axes(call.spec.value(key, Json(otherwise))));
  };
  const auto summed = [&](const Var& x, const char* key, int otherwise) {
    return x->axes(call.value(key, call.value("reduce", call.spec.contains(key) ? Json() : Json(otherwise))));
  };
  const Axes a_summed = summed(a, "red1", -1);
  const Axes b_summed = summed(b, "red2", -2);
  const std::optional<Axes> b_own = varying(b, "var2", -1);
  const Var product =
      contracted(a, is_automatic ? apart_from(*a, b) : b, a_summed, b_summed, varying(a, "var1", -2), b_own);
  const bool adds_axis = call.flag("add_var2_if_empty", has_old_defaults && !is_automatic) && b_own && b_own->empty();
  Output y = adds_axis ? with_axis(product, product->rank(), fixed(1, Role::feature)) : product;

  const auto has_own_time = [&](const Var& x) {
    return x->has(Role::time) && std::ranges::count(product->dims, (*x)[Role::time].name, &Dimension::name) == 1;
  };
  if (a_summed == Axes{a->rank() - 1} && b_summed == Axes{b->rank() - 1} && (has_own_time(a) || has_own_time(b))) {
    const Var& keys = has_own_time(a) ? a : b;
    y.hint = AttentionScores{.keys = keys,
                             .queries = has_own_time(a) ? b : a,
                             .key_time = keys->axis(Role::time),
                             .skipped = {product.slot()}};
  }
  return y;
}

inline constexpr LayerClass reducing_classes[] = {
    {"batch_softmax", "", batch_softmax_layer},
    {"cumsum", "axis reverse additional_left_summand_per_element", cumsum_layer},
    {"dot", "reduce red1 red2 var1 var2 add_var2_if_empty use_mask debug", dot_layer},
    {"math_norm", "p axis axes keep_dims", math_norm_layer},
    {"reduce", "mode axis axes keep_dims use_time_mask enforce_batch_dim_axis", reduce_layer},
    {"reduce_out", "mode num_pieces", reduce_out_layer},
    {"seq_len_mask", "mask_value axis seq_len_source start window_start window_size", seq_len_mask_layer},
    {"softmax_over_spatial", "axis energy_factor start window_start window_size log_space use_time_mask",
     softmax_over_spatial_layer}};

}  // namespace RAGTAG_NAMESPACE::detail::net
