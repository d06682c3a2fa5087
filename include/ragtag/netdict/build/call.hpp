// What a layer class is given: its options, its inputs and its parameters.
#pragma once

#include "ragtag/netdict/build/formula.hpp"
#include "ragtag/netdict/build/layer_parameters.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// What a class can say of its result while a source is still unknown, as on a cycle through `prev:`.
enum class Sizing : std::uint8_t {
  from_sources,  // nothing
  broadcast,     // it has the axes of the other sources
  n_out,         // likewise, and its features are stated
};

/// One layer class. `build` is its dim rule, and adds the nodes that compute it.
struct LayerClass {
  const char* name;
  const char* options;  // between spaces, without those that every layer takes
  Output (*build)(Call&);
  Sizing sizing = Sizing::from_sources;
};

class Call : public LayerParameters {
 public:
  Sizing sizing = Sizing::from_sources;
  List<Var> fetched;           // all that it has asked for
  bool is_after_loop = false;  // it sees the values of all steps, as a loss does

  using LayerParameters::LayerParameters;

  Int behavior_version() const { return builder.plan.dict.behavior_version(); }

  Output layer(const std::string& reference) { return noted(scope.get(reference), reference); }
  Output data(const std::string& key) {
    if (key.starts_with("layer:")) return layer(key.substr(6));
    if (is_after_loop) return scope.steps->outside->data_key(key);
    return noted(scope.data_key(key), "data:" + key);
  }

  /// The layer that a value names, or the number that it is.
  Var operand_of(const Json& given, const char* what) {
    if (given.is_string() && !is_infinity(given) && !as_dim(given)) return layer(given.get<std::string>()).value;
    return constant(graph, as_dim(given) ? static_cast<double>(as_integer(given, what)) : as_number(given, what));
  }
  /// Missing without the option.
  Var operand(const char* key) { return has(key) ? operand_of(*find(key), key) : Var(); }
  Var operand(const char* key, double otherwise) { return operand_of(value(key, otherwise), key); }
  Var required_operand(const char* key) { return operand_of(required(key), key); }

  std::vector<std::string> source_names(const Json& otherwise = "data") {
    std::vector<std::string> names;
    for (const Json& reference : as_list(value("from", otherwise))) names.push_back(as_word(reference, "from"));
    return names;
  }
  void check_no_sources() {
    if (!source_names(Json::array()).empty()) fail("it takes no sources");
  }

  List<Output> source_outputs(Int fewest = 1, Int most = max_layers) {
    List<Output> all;
    for (const std::string& reference : source_names()) all.push_back(layer(reference));
    if (all.size() < fewest || all.size() > most)
      fail("it takes ", fewest == most ? "" : "at least ", fewest, " sources, but has ", all.size());
    return all;
  }
  List<Var> sources(Int fewest = 1, Int most = max_layers) {
    List<Var> all;
    for (const Output& each : source_outputs(fewest, most)) all.push_back(each.value);
    return all;
  }
  Output source() { return source_outputs(1, 1)[0]; }

  /// The sources joined, after dropout. One that is left as it is keeps all that it offers.
  Output whole_input() {
    const List<Output> parts = source_outputs();
    List<Var> values;
    info.joined.clear();
    for (Int i = 0; i < parts.size(); ++i) {
      values.push_back(with_stated_features(parts[i].value));
      info.joined.emplace_back(source_names().data()[i], values[i]->dim());
    }
    const Var x = joined_and_dropped(values);
    return x.slot() == parts[0].value.slot() && !has("in_dim") ? parts[0] : x;
  }
  Var input() { return whole_input().value; }

  /// The batch of the present loop, or else of the network's input.
  Var rows() { return scope.steps != nullptr && !is_after_loop ? scope.steps->loop.rows : builder.program.rows; }

  std::string target_key() {
    const Json targets = as_list(value("target", "classes"));
    if (targets.size() != 1) fail("it can have one target");
    return as_word(targets[0], "target");
  }
  Var target() { return data(target_key()).value; }
  /// Known without reading it, unless the target is a layer.
  Int target_size() {
    const DataKeys& keys = builder.plan.dict.data_keys();
    const auto found = keys.find(target_key());
    return found != keys.end() ? layout_of(found->first, found->second).dim() : target()->dim();
  }

  std::optional<Int> stated_size() {
    const std::optional<Int> of_type = nested("out_type").maybe_integer("dim", 1);
    const std::optional<Int> of_dim = as_dim(value("out_dim", {})).value_or(NamedDim{}).size > 0 && !has_named_axis_
                                          ? maybe_integer("out_dim")
                                          : of_type;
    return has("n_out") ? maybe_integer("n_out", 1) : of_dim;
  }
  /// As stated, or the target's. A loss with a blank has one more.
  Int n_out() {
    if (const auto stated = stated_size()) return *stated;
    if (!has("target") && !has("loss")) required("n_out");
    const std::string loss = word("loss");
    return target_size() + (loss == "ctc" || loss == "ctc2" || loss == "neural_transducer" ? 1 : 0);
  }

  /// Gives an axis of `y` the name of a Dim, unless that is null.
  static Var named_as(const Var& y, int axis, const Json& given) {
    if (given.is_null()) return y;
    const auto dim = as_dim(given);
    if (!dim) fail(shown(given), R"j( must be a Dim, such as "(dim:time)")j");
    if (dim->size != dynamic && dim->size != (*y)[axis].size)
      fail<ShapeError>("axis ", axis, " of ", y->described(), " cannot be the Dim ", shown(given));
    Dimension named = dimension_of(*dim, (*y)[axis].role);
    named.size = (*y)[axis].size;
    return y.as(y->with(axis, named));
  }
  /// Likewise, from an option.
  Var named(const Var& y, int axis, const char* key = "out_dim") {
    has_named_axis_ = has_named_axis_ || key == std::string_view("out_dim");
    return named_as(y, axis, value(key, {}));
  }
  /// Likewise, from a list.
  Var named(Var y, const Axes& axes, const char* key) {
    const Json dims = list(key);
    if (has(key) && std::ssize(dims) != axes.size()) fail(key, " needs ", axes.size(), " Dims");
    for (int i = 0; i < std::ssize(dims); ++i) y = named_as(y, axes[i], dims[static_cast<std::size_t>(i)]);
    return y;
  }
  bool has_named_axis() const { return has_named_axis_; }

  /// Whether the layer takes one frame in each step of a loop, where it would else run along its option "axis".
  bool runs_stepwise(const Var& x) {
    const Json axis = value("axis", "T");
    if (axis == "single_step") return true;
    const bool lacks_axis = as_dim(axis) ? std::ranges::count(x->dims, as_dim(axis)->name, &Dimension::name) == 0
                                         : axis == "T" && !x->has(Role::time);
    return scope.steps != nullptr && lacks_axis;
  }
  Loop& loop() {
    if (scope.steps == nullptr) fail("it must be in a loop");
    return scope.steps->loop;
  }

  /// Hands a value on to the next step, for a `before` that `loop().previous` gave. Returns it.
  Var carry(const Var& before, const Var& now) {
    Var next = scope.mask ? shaped_like(selected(scope.mask, now, before), before) : now;
    loop().carry(before, next);
    return next;
  }

  /// 0 in the first step of a loop, and so on. Steps that a mask leaves out do not count.
  Var step_number() {
    if (!scope.mask) return loop().step_number();
    const Var before = loop().previous(constant(graph, 0));
    carry(before, before + 1);
    return before;
  }

  /// Whether this is a sketch, and all that the layer asked for was unknown.
  bool knows_nothing() const { return unknown_ > 0 && unknown_ == fetched.size(); }

 private:
  Output noted(Output x, const std::string& reference) {
    const std::string source = scope.full_name(reference);
    if (std::ranges::count(info.inputs, source) == 0) info.inputs.push_back(source);
    if (!x.value) x = stand_in(reference);
    if (is_after_loop) x = over_time(x, reference);
    fetched.push_back(x.value);
    return x;
  }

  Output over_time(const Output& x, const std::string& reference) {
    const bool is_from_outside = reference.starts_with("base:") && graph.loop_of(x.value) != loop().number;
    return is_from_outside ? x : x.mapped([&](const Var& each) { return loop().over_time(each); });
  }

  Var stand_in(const std::string& reference) {
    if (sizing == Sizing::from_sources) fail<UnknownAxes>(reference);
    ++unknown_;
    const Var zeros = loop().step_number();
    return sizing == Sizing::n_out ? with_axis(zeros, 1, fixed(1, Role::feature)) : zeros;
  }

  Var with_stated_features(const Var& x) {
    if (!has("in_dim") || x->classes > 0 || entry_of(spec, "class") == "unflatten_nd") return x;
    return x.as(x->with_role(x->inner_axis(*find("in_dim")), Role::feature));
  }

  /// As in RETURNN, layers with the same sources and the same dropout share one mask.
  Var joined_and_dropped(const List<Var>& parts) {
    const double rate = one_of("mask", "unity dropout", "dropout") == "unity" ? 0 : number("dropout", 0);
    check_probability("dropout", "the rate", number("dropout", 0));
    Json key{rate, value("dropout_axis", {}), value("dropout_noise_shape", {}), flag("dropout_on_forward")};
    if (rate == 0 && parts.size() == 1) return parts[0];
    for (const Var& part : parts) key.push_back({part.slot(), part->described(), part->find(Role::feature)});
    key.push_back(rate > 0 ? graph.place.loop : no_loop);
    if (const auto found = builder.shared_inputs.find(key.dump()); found != builder.shared_inputs.end())
      return found->second;
    Var x = concatenated(parts);
    if (rate > 0) x = dropped(x, {.rate = rate, .varying = noise_axes(*x), .always = flag("dropout_on_forward")});
    if (graph.place.guards.empty()) builder.shared_inputs[key.dump()] = x;
    return x;
  }

  /// By default one mask serves all but the features.
  Axes noise_axes(const Layout& x) {
    const Json shape = value("dropout_noise_shape", Json::object());
    if (!shape.is_object()) fail(R"(dropout_noise_shape must be an object, such as {"*": null})");
    Axes varying = x.axes(value("dropout_axis", "F"));
    if (shape.contains("*")) varying = shape["*"] == 1 ? Axes{} : x.all();
    for (const auto& [axis, size] : shape.items()) {
      if (axis != "*") varying = size == 1 ? varying - x.axes(axis) : varying + (x.axes(axis) - varying);
    }
    const Axes batch = (varying & x.ragged()).empty() ? Axes{} : x.of_role(Role::batch);  // sequences differ in length
    return x.all() & (varying + (batch - varying));
  }

  Int unknown_ = 0;
  bool has_named_axis_ = false;
};

}  // namespace RAGTAG_NAMESPACE::detail::net
