// A layer's parameters: their names, which are RETURNN's, and their sharing among layers.
#pragma once

#include "ragtag/netdict/build/initializers.hpp"
#include "ragtag/netdict/build/scope.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

struct ParameterTraits {
  bool is_buffer = false;
  bool optional = false;
  Int gates = 1;  // equal parts of the last axis
};

inline Var dropped(const Var& x, const op::Drop& drop) {
  if (x->classes > 0) fail("labels cannot be dropped out");
  return x.graph().add(drop, {x}, *x, liftable);
}

/// The part of `Call` that knows of parameters.
class LayerParameters : public Options {
 public:
  Scope& scope;
  Builder& builder;
  Graph& graph;
  const Json& spec;
  const std::string name;
  const std::string full_name;
  LayerInfo info;

  LayerParameters(Scope& where, const std::string& layer)
      : Options(&where.layers[layer], "a layer"),
        scope(where),
        builder(where.builder),
        graph(builder.graph),
        spec(where.layers[layer]),
        name(layer),
        full_name(where.prefix + layer) {}

  /// In RETURNN's layout and under its name. `reuse_params` may make it another layer's.
  Var parameter(const std::string& key, const List<Int>& sizes, const Json& first_values,
                const ParameterTraits& traits = {}) {
    return parameter_from(key, sizes, initializer_of(first_values, sizes), traits);
  }

  Var parameter_from(const std::string& key, List<Int> sizes, Initializer initializer,
                     const ParameterTraits& traits = {}) {
    const Location location = location_of(key, 0);
    const bool is_transposed = location.is_transposed && sizes.size() == 2;
    if (is_transposed) std::swap(sizes[0], sizes[1]);
    declare(location, sizes, std::move(initializer), traits);
    const Var stored = graph.add(op::ReadParameter{location.path}, {}, layout_of(sizes));
    Var y = is_transposed ? permuted(stored, {1, 0}) : stored;
    y = y.as(y->without_role(Role::feature));
    if (scope.is_listed) builder.parameters[full_name][key] = y;
    return with_noise(y);
  }

  /// Returns its path. Buffers are never shared.
  std::string buffer(const std::string& key, const List<Int>& sizes, double first_value) {
    const Location location{.path = own_prefix() + key};
    declare(location, sizes, init::constant(first_value), {.is_buffer = true});
    return location.path;
  }

  /// What the names of its parameters start with, and those of the layers inside it.
  std::string parameter_prefix(int depth = 0) {
    const std::optional<Rule> rule = rule_of(find("reuse_params"));
    if (!rule || rule->is_for_one) return own_prefix();
    return owner_of(*rule, depth).parameter_prefix(depth + 1);
  }

  /// A recurrent layer puts "rec/" before its parameters' names, unless its name_scope is given.
  std::string recurrent_infix() {
    const std::optional<Rule> rule = rule_of(find("reuse_params"));
    return (rule && !rule->is_for_one ? owner_of(*rule, 0).has("name_scope") : has("name_scope")) ? "" : "rec/";
  }

  bool trains() { return scope.trainable && flag("trainable", true); }
  bool takes_overlap() { return one_of("custom_param_importer", "subset", "") == "subset" || scope.takes_overlap; }

  /// A scope for the layers inside this one.
  Scope& inner_scope(const Json& layers, const std::string& infix) {
    Scope& inner = scope.child(layers);
    inner.prefix = full_name + "/";
    inner.parameter_prefix = parameter_prefix() + infix;
    inner.trainable = trains();
    inner.takes_overlap = takes_overlap();
    inner.borrows = scope.borrows || has("reuse_params");
    if (has("reuse_params") && spec["reuse_params"].contains("map"))
      fail("the layers inside it cannot take a map to reuse");
    return inner;
  }

  /// Once the layer has asked for its parameters.
  void check_reuse_map() {
    const Json& map = entry_of(entry_of(spec, "reuse_params"), "map");
    std::map<std::string, bool> own;
    for (const auto& entry : builder.parameters[full_name]) own[entry.first] = own[short_name(entry.first)] = true;
    for (const auto& [key, rule] : map.items()) {
      if (!rule.is_null()) look_up(own, key, "parameter to share called");
    }
  }

 private:
  struct Location {
    std::string path;
    bool is_transposed = false;
    bool is_borrowed = false;
  };

  struct Rule {
    std::string owner;
    std::string key{};  // the owner's name for it, if that differs
    bool transposes = false;
    bool may_lack = false;
    bool is_for_one = false;  // it says more than that the owner's parameters are used
  };

  static std::string short_name(const std::string& key) { return key.starts_with("rec/") ? key.substr(4) : key; }

  std::string own_prefix() {
    if (!has("name_scope")) return text(scope.parameter_prefix, name, "/");
    const std::string given = word("name_scope");
    const std::string whole = given.starts_with('/') ? given.substr(1) : scope.parameter_prefix + given;
    return whole.empty() || whole.ends_with('/') ? whole : whole + "/";
  }

  /// From a layer's name, or {"reuse_layer": name, ...}.
  static std::optional<Rule> rule_of(const Json* given) {
    if (given == nullptr || given->contains("map")) return {};
    if (given->is_string()) return Rule{.owner = given->get<std::string>()};
    Options how(given, "reuse_params");
    Rule rule{.owner = how.required_word("reuse_layer"),
              .key = how.word("param_name"),
              .transposes = how.flag("transpose"),
              .may_lack = how.flag("auto_create_missing")};
    rule.is_for_one = !rule.key.empty() || rule.transposes || rule.may_lack;
    how.check_all_used();
    return rule;
  }

  /// The owner is built later, since it may depend on this layer.
  LayerParameters owner_of(const Rule& rule, int depth) {
    constexpr int max_chain = 32;
    if (depth > max_chain) fail("its reuse_params lead in a circle");
    const Scope::Entry owner = scope.locate(rule.owner);
    if (scope.is_listed) builder.postpone(owner.scope->steps, [owner] { owner.scope->get(owner.name); });
    return {*owner.scope, owner.name};
  }

  Location location_of(const std::string& key, int depth) {
    const Json* given = find("reuse_params");
    if (given != nullptr && given->contains("map")) {
      Options outer(given, "reuse_params");
      Options map = outer.nested("map");
      given = map.has(key.c_str()) ? map.find(key.c_str()) : map.find(short_name(key).c_str());
      outer.without_effect({"auto_create_missing"});
      outer.check_all_used();
    }
    Location own{.path = own_prefix() + key, .is_borrowed = scope.borrows};
    const std::optional<Rule> rule = rule_of(given);
    if (!rule) return own;
    const std::string theirs = rule->key.empty() ? key : rule->key;
    LayerParameters owner = owner_of(*rule, depth);
    if (rule->may_lack) {
      owner.scope.get(owner.name);
      if (!builder.parameters[owner.full_name].contains(theirs)) return own;
    }
    const Location found = owner.location_of(theirs, depth + 1);
    return {.path = found.path, .is_transposed = found.is_transposed != rule->transposes, .is_borrowed = true};
  }

  void declare(const Location& location, const List<Int>& sizes, Initializer initializer,
               const ParameterTraits& traits) {
    if (scope.is_sketch) return;
    ParameterSpec declared{.sizes = sizes,
                           .initializer = std::move(initializer),
                           .is_buffer = traits.is_buffer,
                           .trainable = !traits.is_buffer && trains(),
                           .optional = traits.optional,
                           .takes_overlap = takes_overlap(),
                           .gates = traits.gates,
                           .borrower = location.is_borrowed ? full_name : ""};
    if (!scope.initial_file.empty() && location.path.starts_with(scope.file_prefix)) {
      declared.file = scope.initial_file;
      declared.name_in_file = location.path.substr(scope.file_prefix.size());
    }
    builder.plan.declare(location.path, std::move(declared));
    if (!location.is_borrowed) info.parameters.push_back(location.path);
  }

  /// The regularisers that change a parameter's values in training.
  Var with_noise(Var y) {
    const double rate = number("param_dropout", 0);
    check_probability("param_dropout", "the rate", rate);
    if (y->rank() >= integer("param_dropout_min_ndim", 0, 0) && rate > 0)
      y = dropped(y, {.rate = rate, .varying = y->all()});
    const double deviation = number("param_variational_noise", 0);
    if (deviation == 0) return y;
    const auto noise = [deviation](const HostCall& call) {
      Rng rng = call.rng();
      HostArray values{call.output_shape(), {}};
      for (Int i = 0; i < values.shape.size(); ++i) values.values.push_back(deviation * rng.normal());
      return values;
    };
    return branched(training_flag(graph), [&] { return y + on_host(graph, *y, {}, noise); }, [&] { return y; });
  }
};

}  // namespace RAGTAG_NAMESPACE::detail::net
