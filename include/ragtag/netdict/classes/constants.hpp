// The layer classes that make values from nothing, or from lengths alone.
#pragma once

#include "ragtag/netdict/build/call.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// The axes of the option "shape", and values that have the lengths of its ragged ones.
struct StatedShape {
  Layout layout;
  List<Var> others;

  explicit StatedShape(Call& call) {
    call.check_no_sources();
    for (const Json& other : call.list("shape_deps")) call.layer(as_word(other, "shape_deps"));
    for (const Json& size : call.list("shape")) {
      const auto dim = as_dim(size);
      if (size == "B") add_batch(call.rows());
      else layout = layout.appended(dim ? dimension_of(*dim) : fixed(as_integer(size, "shape", 1)));
    }
    for (const int axis : layout.ragged()) {
      const Var holder = call.graph.holder_of(layout[axis]);
      if (!holder) fail("no layer that it depends on has the Dim '", layout[axis].name, "'");
      others.push_back(holder);
    }
    if (!others.empty() && others[0]->has(Role::batch)) add_batch(others[0]);
    if (const Json* features = call.find("feature_dim"))
      layout = layout.with_role(layout.inner_axis(*features), Role::feature);
    layout.classes = call.integer("sparse_dim", 0, 1);
    layout = layout.with_default_time().settled();
    double count = 1;
    for (const Int size : layout.sizes(layout.fixed_axes())) count *= static_cast<double>(size);
    if (count > max_size && entry_of(call.spec, "class") != "variable")
      fail("a constant may have ", max_size, " values");
  }

 private:
  void add_batch(const Var& rows) {
    if (!layout.has(Role::batch)) layout = layout.inserted(0, (*rows)[0]);
    others.push_back(rows);
  }
};

inline std::string stated_dtype(Options& o) { return o.one_of("dtype", "float32 float64 int32 int64 bool", "float32"); }

/// All values are held in the network's element type, so a dtype must be one that would not round them.
inline void check_real_dtype(Options& o) { o.one_of("dtype", "float32 float64", "float32"); }

/// Values are not converted, so each must be one that its dtype holds.
inline double of_dtype(double value, const std::string& dtype) {
  const bool fits =
      dtype == "bool" ? value == 0 || value == 1 : dtype.starts_with("float") || value == std::floor(value);
  if (!fits) fail("the dtype ", dtype, " cannot hold ", value);
  return value;
}

/// Nested lists of numbers.
inline Var table_of(Graph& graph, const Json& given, const std::string& dtype) {
  List<Int> sizes;
  for (const Json* part = &given; part->is_array() && !part->empty(); part = &part->front())
    sizes.push_back(std::ssize(*part));
  List<double> values;
  const std::function<void(const Json&, Int)> add = [&](const Json& part, Int depth) {
    if (depth == sizes.size()) return values.push_back(of_dtype(as_number(part, "value"), dtype));
    if (!part.is_array() || std::ssize(part) != sizes[depth]) fail("the lists of its value differ in length");
    for (const Json& each : part) add(each, depth + 1);
  };
  add(given, 0);
  return table_of(graph, sizes, [values](Int i) { return values[i]; });
}

inline Output constant_layer(Call& call) {
  const StatedShape shape(call);
  Var y = table_of(call.graph, call.value("value", 0), stated_dtype(call));
  if (y->rank() == 0) {
    y = broadcast_to(y, {}, shape.layout, shape.others);
  } else if (call.has("shape")) {
    const List<Int> sizes = shape.layout.sizes(shape.layout.all());
    const Int count = shape_of(y->sizes(y->all())).size();
    if (shape_of(sizes).size() != count) fail("its value has ", count, " numbers for the shape ", json_list(sizes));
    y = reshaped(y, shape.layout);
  }
  y = y.as(y->with_classes(shape.layout.classes));
  return call.flag("with_batch_dim") ? with_batch(y, call.rows()) : y;
}

inline Output range_layer(Call& call) {
  call.check_no_sources();
  const std::string dtype = stated_dtype(call);
  const double start = call.number("start", 0);
  const double delta = call.number("delta", 1);
  const Int count = as_integer(std::ceil((call.required_number("limit") - start) / delta), "the count", 0);
  const auto entry = [=](Int i) { return start + delta * static_cast<double>(i); };
  for (Int i = 0; i < smaller(count, 3); ++i) of_dtype(entry(i), dtype);
  const Var y = call.named(table_of(call.graph, {count}, entry), 0, "out_spatial_dim");
  return call.flag("sparse") ? y.as(y->with_classes(call.size("limit"))) : y;
}

/// `draw(rng)` for each place. With a seed, every call gives the same.
inline Var drawn(Call& call, std::function<double(Rng&)> draw, std::optional<Seed> seed = {}) {
  const StatedShape shape(call);
  const auto compute = [draw = std::move(draw), seed](const HostCall& host) {
    Rng rng = seed ? Rng(*seed) : host.rng();
    HostArray y{host.output_shape(), {}};
    for (Int i = 0; i < y.shape.size(); ++i) y.values.push_back(draw(rng));
    return y;
  };
  return on_host(call.graph, shape.layout, shape.others, compute, call.graph.stepwise());
}

inline Output random_layer(Call& call) {
  check_real_dtype(call);
  const std::string kind = call.one_of("distribution", "uniform normal truncated_normal");
  const bool is_uniform = kind == "uniform";
  const double bound = is_uniform ? call.number("bound", 0) : 0;
  const double offset = is_uniform ? call.number("minval", -bound) : call.number("mean", 0);
  const double scale = is_uniform ? call.number("maxval", bound != 0 ? bound : 1) - offset : call.number("stddev", 1);
  const auto draw = [=](Rng& rng) {
    double value = is_uniform ? rng.uniform() : rng.normal();
    while (kind == "truncated_normal" && std::abs(value) > 2) value = rng.normal();
    return offset + scale * value;
  };
  call.without_effect({"stop_grad"});
  if (!call.flag("static")) return drawn(call, draw);
  return drawn(call, draw, Seed(subkey(static_cast<std::uint64_t>(call.integer("seed", 0, 0)), call.full_name)));
}

inline Output rand_int_layer(Call& call) {
  call.one_of("dtype", "int32 int64", "int32");
  const Var least = call.operand("minval", 0);
  const Var span = call.required_operand("maxval") - least;
  const Var shares = drawn(call, [](Rng& rng) { return std::floor(rng.uniform() * 0x1p24) * 0x1p-24; });
  const Var offsets = combined(Operator::minimum, applied(Function::floor, shares * span), span + -1);
  const Var y = offsets + least;
  return y.as(y->with_classes(shares->classes));
}

inline Output variable_layer(Call& call) {
  call.required("shape");
  check_real_dtype(call);
  call.check_is("saveable", true);
  const Layout layout = StatedShape(call).layout;
  Var y = call.parameter(call.word("param_name", call.name), layout.sizes(layout.all()), call.value("init", 0),
                         {.optional = call.flag("non_critical_for_restore")})
              .as(layout);
  if (call.flag("add_time_axis")) y = with_axis(y, 0, fixed(1, Role::time));
  return call.flag("add_batch_axis") ? with_batch(y, call.rows()) : y;
}

inline Output variable_read_layer(Call& call) {
  call.check_no_sources();
  return call.required_operand("var");
}

inline Output train_flag_layer(Call& call) {
  call.check_no_sources();
  return training_flag(call.graph);
}

/// Each of these dtypes holds any length.
inline Var as_counts(Call& call, const Var& y, Int classes) {
  call.one_of("dtype", "int32 int64 float32 float64", "int32");
  return call.flag("sparse") ? y.as(y->with_classes(classes)) : y;
}

inline Output length_layer(Call& call) {
  const Var x = call.source().value;
  const Var y = as_counts(call, lengths_along(x, x->single_axis(call.value("axis", "T"))), max_size);
  return call.flag("add_time_axis") ? with_axis(y, y->rank(), fixed(1, Role::time)) : y;
}

inline Output range_in_axis_layer(Call& call) {
  const Var x = call.source().value;
  call.check_is("unbroadcast", false);
  call.check_is("keepdims", false);
  if (call.required("axis") == "sparse_dim")
    return as_counts(call, table_of(call.graph, {x->width()}, [](Int i) { return i; }), x->width());
  const int axis = x->single_axis(call.required("axis"));
  return as_counts(call, positions_along(x, axis), (*x)[axis].is_fixed() ? (*x)[axis].size : max_size);
}

inline Output range_from_length_layer(Call& call) {
  const Var y = positions_below(call.source().value, call.graph.new_axis(Role::time));
  return as_counts(call, call.named(y, y->rank() - 1, "out_spatial_dim"), max_size);
}

inline constexpr LayerClass constant_classes[] = {
    {"constant", "value shape dtype with_batch_dim sparse_dim feature_dim shape_deps", constant_layer},
    {"length", "axis add_time_axis dtype sparse", length_layer},
    {"rand_int", "shape minval maxval dtype sparse_dim", rand_int_layer},
    {"random", "shape distribution mean stddev bound minval maxval dtype feature_dim shape_deps static seed stop_grad",
     random_layer},
    {"range", "limit start delta dtype sparse out_spatial_dim", range_layer},
    {"range_from_length", "dtype sparse out_spatial_dim", range_from_length_layer},
    {"range_in_axis", "axis dtype sparse unbroadcast keepdims", range_in_axis_layer},
    {"train_flag", "", train_flag_layer},
    {"variable", "shape dtype init param_name add_batch_axis add_time_axis saveable non_critical_for_restore",
     variable_layer},
    {"variable_read", "var", variable_read_layer}};

}  // namespace RAGTAG_NAMESPACE::detail::net
