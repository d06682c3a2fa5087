// The layer classes of attention, and of positions.
#pragma once

#include <numbers>

#include "ragtag/netdict/build/loop_body.hpp"
#include "ragtag/netdict/classes/features.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// `a` times each entry of a vector, along one more axis.
inline Var outer_product(const Var& a, const Var& vector) {
  const op::Combine product{Operator::multiply, {a->all(), {a->rank()}}};
  return a.graph().add(product, {a, vector}, a->dense().appended((*vector)[0].as(Role::feature)), liftable);
}

/// All sines and then all cosines, with wavelengths from 2 pi to 10000 times that, as in Tensor2Tensor.
inline Var sinusoids(const Var& positions, Int width) {
  const Int half = width / 2;
  if (half < 1) fail("it needs at least 2 features");
  const auto frequency = [half](Int i) {
    return std::pow(1e-4, static_cast<double>(i) / static_cast<double>(larger(half - 1, 1)));
  };
  const Var angles = outer_product(positions, table_of(positions.graph(), {half}, frequency));
  const Var both = joined({applied(Function::sin, angles), applied(Function::cos, angles)}, positions->rank());
  return width % 2 == 0
             ? both
             : rearranged(both, positions->rank(), [width](Int) { return width; }, [](Int i, Int) { return i; });
}

inline Output positional_encoding_layer(Call& call) {
  const Var x = call.input();
  const bool adds = call.flag("add_to_input");
  const Int width = adds ? x->width() : call.n_out();
  Var positions =
      call.runs_stepwise(x) ? call.step_number() : positions_along(x, x->inner_axis(call.value("axis", "T")));
  if (const Int fixed_position = call.integer("constant", -1); fixed_position >= 0)
    positions = constant(call.graph, static_cast<double>(fixed_position));
  if (const Var offset = call.operand("offset")) positions = positions + offset;
  const Var signal = sinusoids(positions, width);
  if (adds) return x + signal;
  return shaped_as(signal, x->without(x->of_role(Role::feature)).dense().appended(fixed(width, Role::feature)), {x});
}

/// A key for each distance from -n to n (Shaw and others, 2018).
struct RelativeKeys {
  Var table;
};

inline Output relative_positional_encoding_layer(Call& call) {
  const Var x = call.input();
  const Int reach = call.integer("clipping", 16, 0);
  const Int width = call.n_out();
  const Json first_values = call.value("forward_weights_init", "glorot_uniform");
  const Var table = call.flag("fixed")
                        ? sinusoids(table_of(call.graph, {2 * reach + 1}, [](Int i) { return i; }), width)
                        : call.parameter("encoding_matrix", {2 * reach + 1, width}, first_values);
  const bool is_step = call.scope.steps != nullptr && !x->has(Role::time);
  const Var queries = is_step ? call.step_number() : positions_along(x, x->axis(Role::time));
  const Var lengths = is_step ? queries + 1 : lengths_along(x, x->axis(Role::time));
  const Var keys = positions_below(lengths, call.graph.new_axis(is_step ? Role::time : Role::other));
  const op::Combine difference{Operator::subtract,
                               {keys->of_role(Role::batch) + Axes{queries->rank()}, queries->all()}};
  const Var distances = call.graph.add(difference, {keys, queries}, queries->appended(keys->dims.back()));
  const Var rows = combined(Operator::minimum, combined(Operator::maximum, distances + static_cast<double>(reach), 0),
                            2.0 * static_cast<double>(reach));
  Output y = projected(rows.as(rows->with_classes(2 * reach + 1)), table);
  y.hint = RelativeKeys{table};
  return y;
}

/// The sizes of a head. Our kernel wants all three parts alike, so the smaller are filled up with zeros.
struct HeadSizes {
  Int heads;
  Int key;
  Int value;

  Int padded() const { return larger(key, value); }

  /// From RETURNN's order, head after head, to all queries, all keys and all values.
  List<Int> columns() const {
    List<Int> picks;
    for (const auto& [first, size] : {std::pair{Int{0}, key}, {key, key}, {2 * key, value}}) {
      for (Int head = 0; head < heads; ++head) {
        for (Int i = 0; i < padded(); ++i) picks.push_back(i < size ? head * (2 * key + value) + first + i : -1);
      }
    }
    return picks;
  }
};

/// Each query's score for each distance.
inline Var relative_scores(Call& call, const Var& projection, const HeadSizes& sizes) {
  if (!call.has("key_shift")) return {};
  const Output shift = call.layer(call.word("key_shift"));
  const auto* const keys = std::any_cast<RelativeKeys>(&shift.hint);
  if (keys == nullptr || (*keys->table)[1].size != sizes.key)
    fail("key_shift must name a relative_positional_encoding of size ", sizes.key);
  const int last = projection->rank() - 1;
  const Var queries =
      split_in_two(sliced(projection, last, {.end = sizes.heads * sizes.padded()}), last, sizes.padded());
  return projected_by_rows(sizes.key < sizes.padded() ? sliced(queries, last + 1, {.end = sizes.key}) : queries,
                           keys->table, {});
}

inline Output self_attention_layer(Call& call) {
  const Var input = call.input();
  const bool is_step = call.scope.steps != nullptr && !input->has(Role::time);
  const Var x = features_last(is_step ? call.loop().in_step(input) : in_standard_order(with_batch(input, call.rows())));
  if (x->rank() != (is_step ? 1 : 1 + x->axis(Role::time)) + (x->classes > 0 ? 0 : 1))
    fail("it needs the batch, time and features, but got ", input->described());
  const Int heads = call.size("num_heads");
  const Int key_width = call.size("total_key_dim");
  const Int width = call.n_out();
  check_divides("self_attention", "num_heads", heads, "total_key_dim", key_width);
  check_divides("self_attention", "num_heads", heads, "n_out", width);
  const HeadSizes sizes{.heads = heads, .key = key_width / heads, .value = width / heads};
  const AttendOptions options{.heads = heads,
                              .causal = call.flag("attention_left_only"),
                              .dropout = call.number("attention_dropout", 0),
                              .scale = 1 / std::sqrt(static_cast<double>(sizes.key))};
  check_probability("self_attention", "attention_dropout", options.dropout);
  if (is_step && !options.causal) fail("step by step, it needs attention_left_only");

  const Var stored =
      call.parameter("QKV", {x->width(), 2 * key_width + width}, call.value("forward_weights_init", "glorot_uniform"));
  const Var weight = columns_as_rows(stored, sizes.columns());
  const Var projection = x->classes > 0 ? projected(x, permuted(weight, {1, 0})) : projected_by_rows(x, weight, {});
  const Var mask = is_step && call.scope.mask ? call.loop().in_step(call.scope.mask) : Var();
  const int last = projection->rank() - 1;
  const Var y =
      call.graph.add(op::AttendToSelf{options, is_step}, {projection, relative_scores(call, projection, sizes), mask},
                     projection->with(last, fixed(heads * sizes.padded(), Role::feature)), {.lifts = is_step && !mask});
  if (sizes.value == sizes.padded()) return y;
  return merged_axes(sliced(split_in_two(y, last, sizes.padded()), last + 1, {.end = sizes.value}), last, last + 2,
                     Role::feature);
}

/// [batch, time if it has one, all heads], if `x` has no other axes than those and a head's features.
inline Var with_heads_joined(const Var& x, Int heads, Int head_size) {
  const Var ordered = in_standard_order(x);
  const int first = x->of_role(Role::batch).size() + x->of_role(Role::time).size();
  const Axes rest = Axes::range(first, x->rank());
  if (!x->has(Role::batch) || x->classes > 0 || !(rest & ordered->ragged()).empty() ||
      x->dims.back().role != Role::feature)
    return {};
  const bool fits = ordered->sizes(rest) == (heads > 0 ? List<Int>{heads, head_size} : List<Int>{head_size});
  return fits ? merged_axes(ordered, first, x->rank(), Role::feature) : Var();
}

/// `dot`, `softmax_over_spatial`, perhaps `dropout`, and `generic_attention` as one op, if they are plain attention.
inline void offer_fused_attention(const Var& plain, const AttentionScores& scores, const Var& weights,
                                  const Var& base) {
  Graph& graph = plain.graph();
  const Int head_size = scores.keys->dims.back().size;
  const Int heads = scores.keys->rank() == 4 ? (*in_standard_order(scores.keys))[2].size : 0;
  const Var queries = with_heads_joined(scores.queries, heads, head_size);
  const Var keys = with_heads_joined(scores.keys, heads, head_size);
  const Var values = with_heads_joined(base, heads, head_size);
  if (!queries || !keys || !values || head_size < 1) return;
  const int rank = scores.queries->rank();
  const bool is_in_loop = graph.loop_of(plain) != no_loop;
  const bool has_outer_memory = graph.depth(graph.innermost_loop({keys, values})) < graph.depth(graph.loop_of(plain));
  if (plain->rank() != rank || weights->rank() != rank || (is_in_loop && !has_outer_memory)) return;

  const op::AttendToMemory attend{{.heads = larger(heads, 1), .dropout = scores.dropout, .scale = scores.scale}};
  const Var y = graph.add(attend, {queries, joined({keys, values}, 2)}, *queries,
                          {.lifts = queries->rank() == 2, .whole_input = 1});
  const Var by_head = heads > 0 ? split_in_two(y, y->rank() - 1, head_size) : y;
  graph.fusions.push_back(
      {.plain = plain.slot(), .fused = shaped_as(by_head, *plain, {by_head}).slot(), .skipped = scores.skipped});
}

inline Var weighted_over_time(const Var& weights, const Var& base) {
  const int time = base->axis(Role::time);
  const Axes named =
      weights->axes_where([&](const Dimension& each) { return each.is_ragged() && each.name == (*base)[time].name; });
  const int summed = named.empty() ? weights->axis(Role::time) : named[named.size() - 1];
  return contracted(weights, base, {summed}, {time}, {}, Axes{base->axis(Role::feature)});
}

inline Output generic_attention_layer(Call& call) {
  call.check_no_sources();
  const Var base = call.required_operand("base");
  const Output given = call.layer(call.required_word("weights"));
  Var weights = given.value;
  if (call.flag("auto_squeeze", true)) {
    const List<int> partners =
        matching_axes(*weights, weights->all(), *base, base->all() - base->of_role(Role::feature));
    Axes spare;
    for (const int i : weights->all()) {
      if ((*weights)[i].is_one() && partners[i] < 0) spare.push_back(i);
    }
    weights = squeezed(weights, spare);
  }
  const Var y = weighted_over_time(weights, base);
  if (const auto* scores = std::any_cast<AttentionScores>(&given.hint); scores != nullptr && scores->scale)
    offer_fused_attention(y, *scores, weights, base);
  return y;
}

/// From energies over the time of "base".
inline Var attended(Call& call, const Var& energies, const Dimension& time) {
  const Axes own =
      energies->axes_where([&](const Dimension& each) { return each.name == time.name && each.size == time.size; });
  if (own.empty()) fail("base_ctx needs a time axis");
  const Var weights = softmax_along(energies, {own[0]});
  return weighted_over_time(weights.as(weights->with_role(own[0], Role::time)), call.required_operand("base"));
}

inline Output dot_attention_layer(Call& call) {
  const Var query = call.input();
  const Var keys = call.required_operand("base_ctx");
  const Axes query_time = query->of_role(Role::time);
  const Var energies = contracted(keys, query, {keys->axis(Role::feature)}, {query->axis(Role::feature)},
                                  Axes{keys->axis(Role::time)}, query_time);
  const double factor = call.number("energy_factor", 0);
  return attended(call, factor == 0 ? energies : energies * factor, (*keys)[Role::time]);
}

inline Output concat_attention_layer(Call& call) {
  const Var query = call.input();
  const Var keys = call.required_operand("base_ctx");
  const Var hidden = applied(Function::tanh, keys + query);
  const Var weights = call.parameter("v", {query->width()}, "glorot_uniform");
  return attended(call, contracted(hidden, weights, {hidden->axis(Role::feature)}, {0}), (*keys)[Role::time]);
}

/// The frames of "base" around a position, weighted by a bell curve. Beyond its ends, the first and the last go on.
inline Output gauss_window_layer(Call& call) {
  const Var given = call.input();
  const Var center = squeezed(given, given->axes_where(std::mem_fn(&Dimension::is_one)));
  const Var base = in_standard_order(call.required_operand("base"));
  if (center->rank() != 1 || base->rank() != 3) fail("it needs one position for each sequence, and frames as its base");
  const Int size = call.size("window_size");
  const double deviation = call.number("std", 1);
  const auto rounded_places = [size](const HostCall& host) {
    HostArray y{host.output_shape(), {}};
    for (const double place : host.numbers(0)) {
      for (Int i = -(size / 2); i < size - size / 2; ++i)
        y.values.push_back(std::nearbyint(place) + static_cast<double>(i));
    }
    return y;
  };
  const Var places = on_host(call.graph, center->appended(fixed(size)), {center}, rounded_places);
  const Var inside = combined(Operator::maximum, combined(Operator::minimum, places, lengths_along(base, 1) + -1), 0);

  const Int count = call.integer("inner_size", 0, 0);
  const double step = call.number("inner_size_step", 0.5);
  const auto offset = [=](Int i) { return static_cast<double>(i) * step - static_cast<double>(count) / 2; };
  const Var away = with_axis(places - center, 1, fixed(larger(count, 1)));
  const Var distances = combined_at(Operator::subtract, away, table_of(call.graph, {larger(count, 1)}, offset), {1});
  const Var bell = applied(Function::exp, applied(Function::square, distances) * (-0.5 / (deviation * deviation)));
  const Var weights = bell / (deviation * std::sqrt(2 * std::numbers::pi));
  const Var y = contracted(weights, gathered(base, 1, inside, 1), {2}, {1}, Axes{1}, Axes{2});
  return count > 0 ? y : squeezed(y, {1});
}

inline constexpr LayerClass attention_classes[] = {
    {"concat_attention", "base base_ctx", concat_attention_layer},
    {"dot_attention", "base base_ctx energy_factor", dot_attention_layer},
    {"gauss_window_attention", "base window_size std inner_size inner_size_step", gauss_window_layer},
    {"generic_attention", "base weights auto_squeeze", generic_attention_layer},
    {"positional_encoding", "add_to_input axis constant offset", positional_encoding_layer},
    {"relative_positional_encoding", "clipping fixed forward_weights_init", relative_positional_encoding_layer,
     Sizing::n_out},
    {"self_attention", "num_heads total_key_dim attention_left_only attention_dropout key_shift forward_weights_init",
     self_attention_layer, Sizing::n_out}};

}  // namespace RAGTAG_NAMESPACE::detail::net
