// Resolves the references between layers. A layer is built when it is first asked for, which adds its nodes to the
// graph. Nothing is computed: a class works out its result's axes from those of its inputs.
#pragma once

#include "ragtag/netdict/build/output.hpp"
#include "ragtag/netdict/plan.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// In a sketch: a layer's result depends on axes that are not known yet.
struct UnknownAxes : LayerError {
  using LayerError::LayerError;
};

class Call;
class Scope;

/// A `rec` layer's loop, as the layers inside see it.
struct Stepping {
  Loop loop;
  Scope* outside;
  bool may_move_layers_out = true;  // in RETURNN, which changes what a batch norm sees
  Var timed{};                      // its time is the loop's
  std::string target{};             // of the first choice
  Var chosen{};                     // the log probability of a step's choices
  bool is_normalized = false;
  bool runs_free = false;  // it feeds on its own results, and not on its target
  bool cheats = false;
};

/// What all the scopes of one graph share.
class Builder {
 public:
  Plan& plan;
  Program& program;
  Graph& graph;
  Output (*build_layer)(Scope&, const std::string& name) = nullptr;
  Scope* (*open_layer)(Scope&, const std::string& name) = nullptr;  // null if it has no scope inside
  /// Builds a layer of one of the program's own classes. It returns nothing for any other class.
  std::function<Var(Call&, const std::string& kind)> own_class{};
  bool has_loss_callback = false;
  bool has_automaton_callback = false;

  bool only_on_eval = false;            // of the root that is being built
  std::exception_ptr sketch_problem{};  // the first reason why a layer of a sketch is unknown
  Int depth = 0;
  Int layers_built = 0;
  std::map<std::string, std::map<std::string, Var>> parameters{};  // that each layer uses
  std::map<std::string, Var> squares{};        // the sums for L2, of layers that hold a typed module
  std::map<std::string, Var> shared_inputs{};  // joined sources after dropout

  Builder(Plan& whole, Program& own) : plan(whole), program(own), graph(own.graph) {}

  /// Lets an object live as long as the builder.
  template <class T>
  T& keep(T object) {
    const auto kept = std::make_shared<T>(std::move(object));
    kept_.push_back(kept);
    return *kept;
  }

  /// For work that would make a cycle now. It is done before the loop is closed, or without one at the end.
  void postpone(const Stepping* loop, std::function<void()> work) {
    postponed_.push_back({loop, only_on_eval, std::move(work)});
  }

  /// Does the work for one loop, or with null all of it.
  void catch_up(const Stepping* loop) {
    const bool before = only_on_eval;
    for (Int i = 0; i < postponed_.size(); ++i) {  // NOLINT(modernize-loop-convert): the work may postpone more
      if (!postponed_[i].work || (loop != nullptr && postponed_[i].loop != loop)) continue;
      only_on_eval = postponed_[i].only_on_eval;
      std::exchange(postponed_[i].work, nullptr)();
    }
    only_on_eval = before;
  }

 private:
  struct Postponed {
    const Stepping* loop;
    bool only_on_eval;
    std::function<void()> work;
  };

  List<std::shared_ptr<void>> kept_;
  List<Postponed> postponed_;
};

/// What a scope hands down to those inside it.
struct Inherited {
  Stepping* steps = nullptr;  // of the innermost loop
  Var mask{};                 // states change only in the steps where it is true
  List<Guard> guards{};
  bool searches = false;
  bool trainable = true;
  bool takes_overlap = false;
  bool borrows = false;        // its parameters are another layer's
  bool is_listed = true;       // or else its layers have no losses, and cannot be asked for
  bool is_sketch = false;      // it serves only to work out layouts; see loop_body.hpp
  std::string initial_file{};  // from `load_on_init`
  std::string file_prefix{};
};

/// The layers of one network, subnetwork or loop.
class Scope : public Inherited {
 public:
  using Lookup = std::function<Output(const std::string&)>;

  struct Entry {
    Scope* scope;
    std::string name;
  };

  Builder& builder;
  const Json& layers;
  std::string prefix;
  std::string parameter_prefix;
  Scope* parent = nullptr;
  Lookup data{};                            // by key
  Lookup previous{};                        // for "prev:"; only in a loop
  Lookup outside{};                         // if set, it gets all references but those to `layers`
  std::map<std::string, Lookup> exports{};  // for "loop/layer"
  std::map<std::string, Output> values{};

  Scope(Builder& shared, const Json& dict) : builder(shared), layers(dict) {
    for (const auto& [name, layer] : layers.items()) {
      if (const Json& key = entry_of(layer, "register_as_extern_data"); key.is_string()) registered_[key] = name;
    }
  }

  /// A scope for `dict` that starts with this one's prefixes and data.
  Scope& child(const Json& dict) {
    Scope& inner = builder.keep(Scope(builder, dict));
    static_cast<Inherited&>(inner) = *this;
    inner.prefix = prefix;
    inner.parameter_prefix = parameter_prefix;
    inner.parent = this;
    inner.data = [this](const std::string& key) { return data_key(key); };
    return inner;
  }

  /// A scope in which `name` is the layer `spec`, and all else is as here.
  Scope& with_layer(const std::string& name, const Json& spec) {
    Scope& inner = child(builder.keep(Json{{name, spec}}));
    inner.outside = [this](const std::string& reference) { return get(reference); };
    if (previous) inner.previous = [this](const std::string& path) { return previous(path); };
    return inner;
  }

  Place place(const std::string& name) const {
    return {.layer = prefix + name, .loop = steps != nullptr ? steps->loop.number : no_loop, .guards = guards};
  }

  /// In a sketch, its value may be missing.
  Output get(const std::string& reference) {
    if (const auto found = values.find(reference); found != values.end()) return found->second;
    const Placed placed(builder.graph, place(reference));
    Output y = resolve(reference);
    if (y.value) values[reference] = y;
    return y;
  }

  Output data_key(const std::string& key) {
    if (key.starts_with("layer:")) return get(key.substr(6));
    if (registered_.contains(key) && !open_.contains(registered_.at(key))) return get(registered_.at(key));
    if (const auto found = data_.find(key); found != data_.end()) return found->second;
    const Placed placed(builder.graph, place("data:" + key));
    Output y = data(key);
    if (y.value) data_[key] = y;
    return y;
  }

  /// The scope of a subnetwork, which is not built by asking. Null for other layers.
  Scope* inside(const std::string& name) {
    if (!insides_.contains(name)) insides_[name] = builder.open_layer(*this, name);
    return insides_.at(name);
  }

  /// The layer that a reference stands for, without building it.
  Entry locate(const std::string& reference) {
    if (layers.contains(reference)) return {this, reference};
    const std::string first = reference.substr(0, reference.find('/'));
    if (outside && !layers.contains(first)) return parent->locate(reference);
    if (reference.starts_with("base:") && parent != nullptr) return parent->locate(reference.substr(5));
    if (!layers.contains(first)) reject(first);
    if (inside(first) == nullptr && entry_of(layers[first], "unit").is_object()) get(first);
    if (inside(first) == nullptr) fail("the layer '", first, "' has no layers inside");
    return inside(first)->locate(reference.substr(first.size() + 1));
  }
  void set_inside(const std::string& name, Scope& inner) { insides_[name] = &inner; }

  /// The full name of what a reference stands for.
  std::string full_name(const std::string& reference) const {
    if (outside && !layers.contains(reference)) return parent->full_name(reference);
    if (reference.starts_with("base:") && parent != nullptr) return parent->full_name(reference.substr(5));
    if (reference.starts_with("prev:")) return text("prev:", prefix, reference.substr(5));
    if (!is_data(reference)) return prefix + reference;
    const std::string key = reference == "data" ? reference : reference.substr(5);
    const bool is_handed_in = parent != nullptr && (key == "source" || key == "data");
    return is_handed_in ? prefix.substr(0, prefix.size() - 1) : "data:" + key;
  }

  /// Builds the layers that are needed without being asked for: the outputs, and those with a loss.
  std::vector<std::string> build_roots() {
    std::vector<std::string> names;
    const bool before = builder.only_on_eval;
    for (const bool only_on_eval : {false, true}) {  // what both kinds need must not count as only for evaluation
      builder.only_on_eval = before || only_on_eval;
      for (const auto& [name, layer] : layers.items()) {
        const bool is_root = name == "output" || says(layer, "is_output_layer") || reports(layer);
        if (!is_root || says(layer, "only_on_eval") != only_on_eval) continue;
        builder.plan.searches = builder.plan.searches || says(layer, "only_on_search");
        if (says(layer, "only_on_search") && !searches) continue;
        names.push_back(name);
        get(name);
      }
    }
    builder.only_on_eval = before;
    return names;
  }

  static bool says(const Json& layer, const char* key) {
    return !entry_of(layer, key).is_null() && layer[key] != false;
  }

 private:
  /// Whether it, or a layer inside it, has a loss or the like.
  static bool reports(const Json& layer) {
    bool found = says(layer, "loss") || entry_of(layer, "class") == "framewise_statistics";
    for_each_inner_network(layer, [&](const Json& inner) { found = found || std::ranges::any_of(inner, reports); });
    return found;
  }

  bool is_data(const std::string& reference) const {
    return reference.starts_with("data:") || (reference == "data" && !layers.contains("data"));
  }

  [[noreturn]] void reject(const std::string& name) const {
    std::vector<std::string> known = keys_of(layers);
    known.emplace_back("data");
    fail("there is no layer '", name, "'", suggestion(name, known));
  }

  Output resolve(const std::string& reference) {
    const std::string first = reference.substr(0, reference.find('/'));
    if (outside && !layers.contains(first)) return outside(reference);
    if (reference.starts_with("base:")) {
      if (parent == nullptr) fail("'", reference, "' is only for subnetworks and loops");
      return parent->get(reference.substr(5));
    }
    if (reference.starts_with("prev:") || reference == ":i") {
      if (!previous) fail("'", reference, "' is only for a loop's layers");
      return reference == ":i" ? steps->loop.step_number() : previous(reference.substr(5));
    }
    if (is_data(reference)) return data_key(reference == "data" ? reference : reference.substr(5));
    if (reference.starts_with("extra") && reference.find(':') != std::string::npos) return in_extra_network(reference);
    if (layers.contains(reference)) return built(reference);
    if (!layers.contains(first)) reject(first);
    return part_of(first, reference.substr(first.size() + 1));
  }

  Output part_of(const std::string& name, const std::string& part) {
    if (entry_of(layers[name], "class") != "rec" && inside(name) != nullptr) {
      if (is_listed && inside(name)->layers.contains("output")) builder.postpone(steps, [this, name] { get(name); });
      return inside(name)->get(part);
    }
    const Output whole = get(name);
    if (exports.contains(name)) return exports.at(name)(part);
    if (!whole.value) return {};
    if (whole.parts.empty()) fail("the layer '", name, "' has no layers inside");
    return look_up(whole.parts, part, text("part of '", name, "' called"));
  }

  /// "extra.NAME:layer" is the layer built once more, on the same parameters: from an entry of that full name, if there
  /// is one. In "extra.search" it searches.
  Output in_extra_network(const std::string& reference) {
    const std::string network = reference.substr(0, reference.find(':') + 1);
    const std::string path = reference.substr(network.size());
    const std::string name = path.substr(0, path.find('/'));
    if (!insides_.contains(network + name)) {
      if (!layers.contains(network + name) && !layers.contains(name)) reject(name);
      Scope& extra = with_layer(name, layers[layers.contains(network + name) ? network + name : name]);
      extra.prefix += network;
      extra.searches = searches || network.starts_with("extra.search");
      extra.outside = [this, network](const std::string& other) {
        return get(layers.contains(network + other.substr(0, other.find('/'))) ? network + other : other);
      };
      insides_[network + name] = &extra;
    }
    return insides_.at(network + name)->get(path);
  }

  /// The first of a layer's sources that is a layer of this scope and is still to be built.
  std::string unbuilt_source(const std::string& name) const {
    const Json& layer = layers[name];
    const Json& kind = entry_of(layer, "class");
    if (kind == "choice" || kind == "calc_step" || layer.contains("copy_input")) return {};  // they may not read theirs
    for (const Json& source : as_list(entry_of(layer, "from"))) {
      const std::string other = source.is_string() ? source.get<std::string>() : "";
      const bool is_plain = layers.contains(other) && other.find(':') == std::string::npos;
      if (is_plain && !values.contains(other) && !open_.contains(other)) return other;
    }
    return {};
  }

  /// Sources are built first, from a list, so that a chain of a thousand layers does not deepen the stack.
  Output built(const std::string& name) {
    if (open_.contains(name)) {
      if (is_sketch) return {};
      std::string cycle;
      for (const auto* each = std::ranges::find(open_, name); each != open_.end(); ++each) cycle += text(*each, " -> ");
      fail("it is part of a cycle: ", cycle, name);
    }
    const Opened opened(*this, name);
    for (;;) {
      const std::string next = open_.back();
      if (const std::string source = is_sketch ? "" : unbuilt_source(next); !source.empty()) {
        open_.push_back(source);
        continue;
      }
      if (++builder.layers_built > 20 * max_layers) fail("this network is too large to build");
      Output y = builder.build_layer(*this, next);
      if (next == name) return y;
      values[next] = std::move(y);
      open_.pop_back();
    }
  }

  /// Lists a layer as being built, until the end of the block.
  class Opened {
   public:
    Opened(Scope& scope, const std::string& name) : scope_(scope), before_(scope.open_.size()) {
      constexpr Int max_depth = 300;
      if (scope.builder.depth >= max_depth) fail("a chain of references other than `from` may be ", max_depth, " long");
      ++scope.builder.depth;
      scope.open_.push_back(name);
    }
    Opened(const Opened&) = delete;
    Opened& operator=(const Opened&) = delete;
    ~Opened() {
      scope_.open_.erase(scope_.open_.begin() + before_, scope_.open_.end());
      --scope_.builder.depth;
    }

   private:
    Scope& scope_;
    Int before_;
  };

  List<std::string> open_;
  std::map<std::string, std::string> registered_;
  std::map<std::string, Output> data_;
  std::map<std::string, Scope*> insides_;
};

}  // namespace RAGTAG_NAMESPACE::detail::net
