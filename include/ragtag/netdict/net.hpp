// `Net<E>`: a net dict's network as an ordinary module. Its parameters have RETURNN's names and layouts.
#pragma once

#include "ragtag/netdict/execute.hpp"
#include "ragtag/netdict/versions.hpp"
#include "ragtag/train/losses.hpp"
#include "ragtag/train/summary.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// For a model that is about to be loaded. Its own initialisers might read files that are long gone.
template <class M>
M made_of_zeros(M model) {
  List<Initializer> own;
  for_each_leaf(model, [&](const std::string&, auto& leaf) {
    own.push_back(std::exchange(untyped(leaf).options.initializer, init::constant(0)));
  });
  M made = make(std::move(model), Seed{});
  Int next = 0;
  for_each_leaf(made, [&](const std::string&, auto& leaf) { untyped(leaf).options.initializer = own[next++]; });
  return made;
}

}  // namespace detail

/// A second network on the parameters of a `Net`.
class NetVariant {
 public:
  explicit NetVariant(std::shared_ptr<const detail::net::Plan> built) : plan_(std::move(built)) {}
  friend const detail::net::Plan& plan_of(const NetVariant& variant) { return *variant.plan_; }

 private:
  std::shared_ptr<const detail::net::Plan> plan_;
};

/// The options of one call of an `rt::Net`.
struct NetCallOptions {
  std::vector<std::string> outputs{};  ///< by default "output", and the layers with is_output_layer
  bool search = false;                 ///< `choice` layers search, and do not follow their targets
  std::int64_t steps = 1;              ///< unrolls the network; `calc_step` layers read the step before
  const NetVariant* variant = nullptr;
};

/// The network of a net dict, as a module: it is made, trained and saved as typed models are. It takes and gives
/// `rt::NetData`, whose dims are checked at run time.
template <class E = float>
class Net {
 public:
  /// Checks the whole dict. `rt::make` then gives the parameters their values.
  explicit Net(NetDict dict, NetOptions<E> options = {}) : options_(std::move(options)) {
    auto plan = std::make_shared<detail::net::Plan>(std::move(dict));
    detail::net::build(*plan, options_);
    parameters_ = detail::net::parameters_of<E>(*plan);
    detail::net::fit_to_parameters(*plan, parameters_);
    plan_ = std::move(plan);
    detail::for_each_untyped(parameters_, [&](const std::string&, const auto& leaf) {
      leaf.array = {};
      leaf.options.saved_default = detail::net::saved_version(plan_->dict);
    });
  }

  Net(detail::Rebuild, std::shared_ptr<const detail::net::Plan> plan, NetOptions<E> options,
      detail::net::Parameters<E> parameters, RandomKey key)
      : plan_(std::move(plan)), options_(std::move(options)), parameters_(std::move(parameters)), key_(key) {}
  auto ragtag_members() const { return detail::members("", plan_, options_, parameters_, key_); }

  /// The network and its values, from a file that `rt::save` or the trainer wrote.
  static Net load(const detail::Path& path, NetOptions<E> options = {}) {
    NetDict dict = detail::net::dict_of_metadata(load_metadata(path), detail::net::keys_of(options.classes), path.name);
    Net net = detail::made_of_zeros(Net(std::move(dict), std::move(options)));
    ragtag::load(net, path);
    return net;
  }

  NetData<E> operator()(const NetData<E>& inputs, const NetCallOptions& how = {}) const {
    return run(inputs, how, false).outputs;
  }

  /// Each layer's loss under its name, its error as "NAME:error", and its penalties as "NAME:L2" and so on. It returns
  /// only the outputs that `how` names.
  NetData<E> add_losses(const NetData<E>& inputs, Losses<E>& losses, const NetCallOptions& how = {}) const {
    auto [outputs, terms] = run(inputs, how, true);
    const auto is_aside = [](const auto& each) { return each.term->name.find(':') != std::string::npos; };
    detail::sort_stably(terms.data(), terms.size(),
                        [&](const auto& a, const auto& b) { return !is_aside(a) && is_aside(b); });
    for (const auto& [term, values, normalizer] : terms) {
      const LossOptions options{term->scale, normalizer, term->summed};
      if (values.shape.rank() == 0) losses.add(term->name, Tensor<E>(values), options);
      else losses.add(term->name, Tensor<E, Batch>(values), options);
    }
    return std::move(outputs);
  }

  /// Each of its parameters must be one of this network's, by name and shape.
  NetVariant variant(NetDict dict) const { return NetVariant(plan_on_parameters(std::move(dict))); }

  const NetDict& dict() const { return plan_->dict; }
  /// Those of the dict's data keys that some layer reads.
  DataKeys inputs() const {
    DataKeys keys = dict().data_keys();
    std::erase_if(keys, [&](const auto& entry) { return !plan_->inputs.contains(entry.first); });
    return keys;
  }
  /// The layers that were built, each after its inputs.
  const std::vector<LayerInfo>& layers() const { return plan_->layers; }
  /// By their full names, with the statistics of batch norms.
  std::map<std::string, std::vector<std::int64_t>> parameter_shapes() const {
    std::map<std::string, std::vector<std::int64_t>> shapes;
    detail::for_each_stored(*this, "parameter_shapes", [&](const std::string& name, const auto& leaf) {
      shapes[name] = detail::sizes_of(leaf.array.shape);
    });
    return shapes;
  }
  /// `rt::save` stores this with the values.
  Metadata metadata() const { return detail::net::metadata_of_dict(dict()); }

  friend const detail::net::Plan& plan_of(const Net& net) { return *net.plan_; }

  /// As a file is loaded, the layers that came from an older one get the options that keep their results.
  friend bool follow_metadata(Net& net, const Metadata& metadata, std::string_view source) {
    if (!metadata.contains(detail::net::dict_key)) return false;
    const NetDict of_file = detail::net::dict_of_metadata(metadata, detail::net::keys_of(net.options_.classes), source);
    nlohmann::json own = net.dict().layers();
    detail::net::repeat_changes(own, of_file.layers_as_written(), of_file.layers());
    net.rewrite_layers(std::move(own));
    return true;
  }

  /// The file of a model that has a network as a member holds no dict, so the tensors tell which version it was of.
  friend void follow_saved_defaults(Net& net) {
    std::set<double> versions;
    detail::for_each_untyped(net.parameters_, [&](const std::string&, const auto& leaf) {
      versions.insert(leaf.options.saved_default->value);
    });
    if (versions != std::set{1.0}) return;
    nlohmann::json own = net.dict().layers_as_written();
    detail::net::upgrade_layers(own, detail::net::keys_of(net.options_.classes));
    net.rewrite_layers(std::move(own));
  }

  /// By its full name, such as "encoder/rec/W". On a tape, gradients reach the parameter through it.
  template <class... Ds>
  Tensor<E, Ds...> parameter(const std::string& name) const {
    const detail::Array<E>& array = stored(name).array;
    if (array.shape.rank() != sizeof...(Ds))
      detail::fail<ShapeError>("'", name, "' has the shape ", detail::json_list(detail::sizes_of(array.shape)));
    return detail::typed<Tensor<E, Ds...>>(name, array);
  }
  template <class... Ds>
  void set_parameter(const std::string& name, const Tensor<E, Ds...>& values) {
    detail::check_same(name, detail::array_of(parameter<Ds...>(name)).shape, detail::array_of(values).shape);
    stored(name).set(detail::array_of(values));
  }

 private:
  void rewrite_layers(nlohmann::json layers) {
    if (layers != dict().layers()) plan_ = plan_on_parameters(rewritten(dict(), std::move(layers)));
  }

  std::shared_ptr<const detail::net::Plan> plan_on_parameters(NetDict dict) const {
    auto plan = std::make_shared<detail::net::Plan>(std::move(dict));
    detail::net::build(*plan, options_);
    detail::net::fit_to_parameters(*plan, parameters_);
    return plan;
  }

  detail::StoredRef<E> stored(const std::string& name) const {
    const auto leaf = detail::net::look_up(parameters_.slots, name, "parameter").stored();
    if (!leaf.array) detail::fail_without_values();
    return leaf;
  }

  detail::net::Answer<E> run(const NetData<E>& inputs, const NetCallOptions& how, bool wants_losses) const {
    check_positive("Net", "steps", how.steps);
    return detail::net::execute<E>(how.variant != nullptr ? plan_of(*how.variant) : *plan_, parameters_, options_, key_,
                                   {inputs, how.outputs, how.search, wants_losses, how.steps});
  }

  std::shared_ptr<const detail::net::Plan> plan_;
  NetOptions<E> options_;
  detail::net::Parameters<E> parameters_;
  RandomKey key_;
};

/// A line for each layer. The last line is `parameters N`.
template <class E>
std::string summary(const Net<E>& net) {
  std::map<std::string, std::pair<std::int64_t, bool>> parameters;
  detail::for_each_stored(net, "summary", [&](const std::string& name, const auto& leaf) {
    parameters[name] = {leaf.is_parameter ? leaf.array.size() : 0, leaf.options.trainable};
  });
  std::vector<std::vector<std::string>> rows{{"layer", "class", "output", "values", "trained", "loss"}};
  for (const LayerInfo& layer : net.layers()) {
    std::int64_t count = 0, trained = 0;
    for (const std::string& name : std::set(layer.parameters.begin(), layer.parameters.end())) {
      count += parameters[name].first;
      trained += parameters[name].second ? parameters[name].first : 0;
    }
    rows.push_back({layer.name, layer.layer_class, layer.output, std::to_string(count),
                    count == 0         ? ""
                    : trained == count ? "yes"
                    : trained == 0     ? "no"
                                       : "partly",
                    layer.loss});
  }
  return detail::text(detail::aligned_table(rows), "parameters ", parameter_count(net), "\n");
}

/// The network in Graphviz's language. Dashed arrows come from the step before.
template <class E>
std::string to_dot(const Net<E>& net) {
  const auto escaped = [](std::string_view words) {
    std::string out;
    for (const char c : words)
      out += c == '"' || c == '\\'                 ? std::string{'\\', c}
             : c == '&'                            ? "&amp;"
             : static_cast<unsigned char>(c) < ' ' ? " "
                                                   : std::string{c};
    return out;
  };
  std::string nodes, edges;
  std::map<std::string, std::size_t> numbers;
  const auto node = [&](const std::string& name, const std::string& details, const char* shape) {
    const auto [entry, fresh] = numbers.try_emplace(name, numbers.size());
    if (fresh)
      nodes += detail::text("  n", entry->second, " [label=\"", escaped(name), details, "\", shape=", shape, "];\n");
    return entry->second;
  };
  for (const LayerInfo& layer : net.layers())
    node(layer.name,
         detail::text("\\n", escaped(layer.layer_class), " ", layer.output, layer.loss.empty() ? "" : "\\nloss ",
                      escaped(layer.loss)),
         "box");
  for (const LayerInfo& layer : net.layers()) {
    std::vector<std::string> inputs = layer.inputs;
    if (numbers.contains(layer.name + "/output")) inputs.push_back(layer.name + "/output");
    for (const std::string& input : inputs) {
      const bool earlier = input.starts_with("prev:");
      edges += detail::text("  n", node(input.substr(earlier ? 5 : 0), "", "ellipse"), " -> n", numbers.at(layer.name),
                            earlier ? " [style=dashed];\n" : ";\n");
    }
  }
  return detail::text("digraph network {\n", nodes, edges, "}\n");
}

}  // namespace RAGTAG_NAMESPACE
