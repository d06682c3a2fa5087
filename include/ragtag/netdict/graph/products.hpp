// Nodes that multiply matrices, and the joining of their inputs.
#pragma once

#include "ragtag/netdict/graph/arithmetic.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// Two recurrent layers that run in opposite directions over one input become one call.
inline void offer_both_directions(const Var& y, const Var& first, const Var& second) {
  Graph& graph = y.graph();
  const auto* const a = graph.op_of<op::Recur>(first);
  const auto* const b = graph.op_of<op::Recur>(second);
  if (a == nullptr || b == nullptr || a->reverse == b->reverse || a->is_lstm != b->is_lstm) return;
  const Node one = graph.maker(first.slot());
  const Node other = graph.maker(second.slot());
  const bool starts_at_zero = !one.inputs[1] && !other.inputs[1];
  const bool is_alike = first->described() == second->described() && one.inputs[0].slot() == other.inputs[0].slot();
  if (!starts_at_zero || !is_alike || y->rank() != 3 || first->find(Role::feature) != 2) return;
  List<Var> inputs = one.inputs;
  inputs.append(other.inputs.begin() + 2, other.inputs.end());
  const Var fused = graph.add(*a, inputs, *y);
  graph.fusions.push_back({.plain = y.slot(),
                           .fused = fused.slot(),
                           .skipped = {first.slot(), second.slot(), one.outputs[1].slot(), other.outputs[1].slot()}});
}

/// Along the features, which come last.
inline Var concatenated(List<Var> parts) {
  if (parts.size() == 1) return parts[0];
  for (Var& part : parts) {
    if (part->classes > 0) fail("labels cannot be joined with other inputs; pass them through a linear layer first");
    part = features_last(part);
  }
  const Var y = joined_last(parts);
  if (parts.size() == 2) offer_both_directions(y, parts[0], parts[1]);
  return y;
}

inline Var columns_as_rows(const Var& weight, const List<Int>& picks) {
  Graph& graph = weight.graph();
  const Int inputs = (*weight)[0].size;
  const Layout layout = layout_of({picks.size(), inputs});
  const auto* const cut = graph.op_of<op::Cut>(weight);
  if (cut == nullptr || cut->axis != 0 || cut->slice.step != 1)
    return graph.add(op::ColumnsAsRows{picks, 0, inputs}, {weight}, layout);
  const Var whole = graph.maker(weight.slot()).inputs[0];
  return graph.add(op::ColumnsAsRows{picks, SliceRange(cut->slice, (*whole)[0].size).first, inputs}, {whole}, layout);
}
inline Var columns_as_rows(const Var& weight) { return columns_as_rows(weight, all_rows((*weight)[1].size)); }

/// x W' + b, where `weight` is [out, in], and `bias` may be missing.
inline Var projected_by_rows(const Var& input, const Var& weight, const Var& bias) {
  const Var x = features_last(input);
  const Layout layout = x->with(x->rank() - 1, fixed((*weight)[0].size, Role::feature));
  return x.graph().add(op::Project{}, {x, weight, bias}, layout, liftable);
}

/// x W + b, where `weight` is [in, out]. Labels pick rows.
inline Var projected(const Var& x, const Var& weight, const Var& bias = {}) {
  if (x->classes == 0) return projected_by_rows(x, columns_as_rows(weight), bias);
  const Layout layout = x->dense().appended(fixed((*weight)[1].size, Role::feature));
  const Var rows = x.graph().add(op::Embed{}, {x, weight}, layout, liftable);
  return bias ? rows + bias : rows;
}

/// Sums over the pairs of `a_summed` and `b_summed`. The result has the shared axes, then a's own, then b's.
inline Var contracted(const Var& a, const Var& b, const Axes& a_summed, const Axes& b_summed,
                      std::optional<Axes> a_own = {}, std::optional<Axes> b_own = {}) {
  if (a_summed.size() != b_summed.size()) {
    fail("it reduces ", a_summed.size(), " axes of ", a->described(), " and ", b_summed.size(), " of ", b->described());
  }
  for (int i = 0; i < a_summed.size(); ++i) {
    if ((*a)[a_summed[i]].size != (*b)[b_summed[i]].size)
      fail<ShapeError>("the reduced axes of ", a->described(), " and ", b->described(), " differ in size");
  }
  const Axes a_rest = a->all() - a_summed - a_own.value_or(Axes{});
  const Axes b_rest = b->all() - b_summed - b_own.value_or(Axes{});
  const List<int> partners = matching_axes(*b, b_rest, *a, a_rest);
  Axes b_labels;
  Axes shared;
  Axes only_b;
  for (const int i : b->all()) {
    const int label = b_summed.has(i) ? a_summed[b_summed.find(i)] : partners[i] >= 0 ? partners[i] : max_rank + i;
    b_labels.push_back(label);
    if (partners[i] >= 0) shared.push_back(label);
    if (label >= max_rank) only_b.push_back(i);
  }
  shared = a->all() & shared;
  const Axes only_a = a->all() - a_summed - shared;
  const Axes batch_a = only_a & a->of_role(Role::batch);
  const Axes batch_b = only_b & b->of_role(Role::batch);
  const bool fits_a = !a_own || only_a - batch_a == (a->all() & *a_own) - batch_a;
  const bool fits_b = !b_own || only_b - batch_b == (b->all() & *b_own) - batch_b;
  if (!fits_a || !fits_b || (!batch_a.empty() && !batch_b.empty()))
    fail<ShapeError>("the remaining axes of ", a->described(), " and ", b->described(), " do not match");
  if (shared.size() + only_a.size() + only_b.size() > max_rank) fail("its result has too many axes");

  Axes labels;
  for (const int i : batch_b) labels.push_back(b_labels[i]);
  labels = labels + batch_a + shared + (a_own.value_or(only_a) - batch_a);
  for (const int i : b_own.value_or(only_b) - batch_b) labels.push_back(b_labels[i]);
  Layout layout;
  for (const int label : labels) {
    const Dimension& axis = label >= max_rank ? (*b)[label - max_rank] : (*a)[label];
    layout.dims.push_back(axis.role == Role::batch ? axis : axis.as(Role::other));
  }
  const bool keeps_batch = layout.has(Role::batch);
  if (!keeps_batch && (a->has(Role::batch) || b->has(Role::batch)) && !layout.ragged().empty())
    fail("the batch can only be reduced together with all ragged axes");
  const op::Contract product{.second = b_labels, .result = labels};
  return a.graph().add(product, {a, b}, layout.with_default_time(), {.lifts = keeps_batch});
}

}  // namespace RAGTAG_NAMESPACE::detail::net
