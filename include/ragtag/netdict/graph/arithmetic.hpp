// Nodes that compute element-wise, or reduce.
#pragma once

#include "ragtag/netdict/graph/matching.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

inline Var combined(Operator kind, const Var& a, const Var& b) {
  const Aligned both({a, b});
  return a.graph().add(op::Combine{kind, {both.places[0], both.places[1]}}, both.values, both.layout, liftable);
}
inline Var combined(Operator kind, const Var& a, double b) { return combined(kind, a, constant(a.graph(), b)); }

/// Where the axes of `b` are known to be `places` in `a`.
inline Var combined_at(Operator kind, const Var& a, const Var& b, const Axes& places) {
  return a.graph().add(op::Combine{kind, {a->all(), places}}, {a, b}, a->dense(), liftable);
}

inline Var operator+(const Var& a, const Var& b) { return combined(Operator::add, a, b); }
inline Var operator-(const Var& a, const Var& b) { return combined(Operator::subtract, a, b); }
inline Var operator*(const Var& a, const Var& b) { return combined(Operator::multiply, a, b); }
inline Var operator/(const Var& a, const Var& b) { return combined(Operator::divide, a, b); }
inline Var operator+(const Var& a, double b) { return combined(Operator::add, a, b); }
inline Var operator*(const Var& a, double b) { return b == 1 ? a.as(a->dense()) : combined(Operator::multiply, a, b); }
inline Var operator/(const Var& a, double b) { return combined(Operator::divide, a, b); }
inline Var operator-(double a, const Var& b) { return constant(b.graph(), a) - b; }

inline Var selected(const Var& condition, const Var& yes, const Var& no) {
  const Aligned all({yes, no, condition});
  return yes.graph().add(op::Select{{all.places[0], all.places[1], all.places[2]}}, all.values,
                         all.layout.with_classes(larger(yes->classes, no->classes)), liftable);
}

/// `f(rows)` with some axes merged into the last, and then back.
inline Var along(const Var& x, const Axes& axes, const std::function<Var(const Var&)>& f) {
  if (axes.has(x->find(Role::batch))) fail("it cannot work along the batch axis");
  const Axes order = (x->all() - axes) + axes;
  const Var moved = permuted(x, order);
  if (axes.size() == 1) return permuted(f(moved), order.inverse());
  const Var rows = f(merged_axes(moved, x->rank() - axes.size(), x->rank(), Role::other));
  return permuted(x.graph().add(op::Reshape{}, {rows, moved}, moved->dense(), liftable), order.inverse());
}

/// A linear layer takes some functions into its product.
inline Var applied(Function function, const Var& x) {
  Graph& graph = x.graph();
  const Layout layout = function == Function::stop_gradient ? *x : x->dense();
  const Var y = graph.add(op::Apply{function}, {x}, layout, liftable);
  const auto* const product = graph.op_of<op::Project>(x);
  const bool is_epilogue = function == Function::relu || function == Function::gelu || function == Function::silu ||
                           function == Function::tanh;
  if (product != nullptr && product->activation == Function::identity && is_epilogue) {
    const Var fused = graph.add(op::Project{function}, graph.maker(x.slot()).inputs, layout, liftable);
    graph.fusions.push_back({.plain = y.slot(), .fused = fused.slot(), .skipped = {x.slot()}});
  }
  return y;
}

inline Var softmax_along(const Var& x, const Axes& axes, bool log = false) {
  return along(x, axes,
               [log](const Var& rows) { return rows.graph().add(op::Softmax{log}, {rows}, rows->dense(), liftable); });
}
inline Var softmax_of(const Var& x) { return softmax_along(x, {x->axis(Role::feature)}); }
inline Var log_softmax_of(const Var& x) { return softmax_along(x, {x->axis(Role::feature)}, true); }

/// max(x, least). With `passes_gradient`, the gradient is that of `x` also where it is less.
inline Var at_least(const Var& x, double least, bool passes_gradient) {
  if (!passes_gradient) return combined(Operator::maximum, x, least);
  const Var still = applied(Function::stop_gradient, x);
  return combined(Operator::maximum, still, least) + (x - still);
}

inline constexpr double least_probability = 1e-20;
inline Var safe_log_of(const Var& x) { return applied(Function::log, at_least(x, least_probability, false)); }

inline Var sign_of(const Var& x) { return combined(Operator::greater, x, 0) - combined(Operator::less, x, 0); }

/// Towards zero, and without a gradient.
inline Var truncated(const Var& x) {
  const Var still = applied(Function::stop_gradient, x);
  return sign_of(still) * applied(Function::floor, applied(Function::abs, still));
}

/// As a conversion to the dtype would change the numbers.
inline Var converted(const Var& x, const std::string& dtype) {
  if (dtype == "float32" || dtype == "float64") return x.as(x->dense());
  if (dtype == "bool") return combined(Operator::not_equal, x, 0);
  if (dtype != "int32" && dtype != "int64") fail("dtype cannot be '", dtype, "'");
  return x->classes > 0 ? x : truncated(x);
}

inline Var reduced(const Var& x, const Axes& axes, Reduction mode) {
  if (axes.has(x->find(Role::batch)) && !(x->ragged() - axes).empty())
    fail("the batch can only be reduced together with all ragged axes");
  if (axes.empty()) return x.as(x->dense());
  const Layout layout = x->without(axes).dense().with_default_time();
  return x.graph().add(op::Reduce{mode, x->all() & axes}, {x}, layout, lifts_along(*x, axes));
}

/// A result of `reduced`, repeated to the axes of the input.
inline Var spread_back(const Var& y, const Axes& axes, const Var& x) {
  return broadcast_to(y, x->all() - axes, x->dense(), {x});
}

/// Over all axes but the batch.
inline Var sum_by_sequence(const Var& x) { return reduced(x, x->all() - x->of_role(Role::batch), Reduction::sum); }

inline Var logsumexp_of(const Var& x, const Axes& axes) {
  const Var top =
      applied(Function::stop_gradient, combined(Operator::maximum, reduced(x, axes, Reduction::max), -1e30));
  const Var shares = applied(Function::exp, x - spread_back(top, axes, x));
  return top + applied(Function::log, reduced(shares, axes, Reduction::sum));
}

/// Labels that count the places of all the axes together.
inline Var arg_extreme_of(const Var& x, const Axes& axes, bool largest) {
  if (axes.has(x->find(Role::batch)) && x->rank() > axes.size()) fail("it cannot work along the batch axis");
  const auto flat = [](const HostCall& call) { return shape_of({call.shape(0).size()}); };
  const Var rows = axes.has(x->find(Role::batch))
                       ? x.graph().add(op::Reshape{flat}, {x}, Layout{.dims = {x.graph().new_axis(Role::other)}})
                       : merged_axes(moved_last(x, axes), x->rank() - axes.size(), x->rank(), Role::other);
  const Dimension last = rows->dims.back();
  const Layout layout = rows->without({rows->rank() - 1}).with_classes(last.is_fixed() ? last.size : max_size);
  return x.graph().add(op::ArgExtreme{largest}, {rows}, layout.with_default_time(), liftable);
}

/// Labels as numbers over one more axis.
inline Var one_hot_of(const Var& labels) {
  const Var spread = with_axis(labels.as(labels->dense()), labels->rank(), fixed(labels->classes, Role::feature));
  return combined(Operator::equal, spread, positions_along(spread, labels->rank()));
}

}  // namespace RAGTAG_NAMESPACE::detail::net
