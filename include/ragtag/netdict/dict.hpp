// `NetDict`: a network's layers as JSON, and the data that it takes.
#pragma once

#include "ragtag/io/file.hpp"
#include "ragtag/netdict/data_key.hpp"

namespace RAGTAG_NAMESPACE {

namespace detail::net {

/// The last of RETURNN's versions whose defaults were looked at.
inline constexpr Int latest_behavior_version = 38;

/// Whether a `unit` is one layer, as that of a masked_computation is, and not a network.
inline bool is_single_layer(const Json& unit) { return entry_of(unit, "class").is_string(); }

/// Calls `f` with each network directly inside a layer.
template <class Layer, class F>
void for_each_inner_network(Layer& layer, const F& f) {
  for (const char* key : {"subnetwork", "unit", "true_layer", "false_layer"}) {
    if (!layer.contains(key) || !layer[key].is_object()) continue;
    if (is_single_layer(layer[key])) for_each_inner_network(layer[key], f);
    else f(layer[key]);
  }
}

/// `budget` counts down the bytes that this adds.
inline void fill_in_variables(Json& value, const Json& config, Int& budget) {
  if (value.is_structured()) {
    for (Json& part : value) fill_in_variables(part, config, budget);
  } else if (const auto* word = value.get_ptr<const std::string*>();
             word != nullptr && word->starts_with("(config:") && word->ends_with(')')) {
    const std::string name = word->substr(8, word->size() - 9);
    if (!config.contains(name)) fail("there is no config variable '", name, "'", suggestion(name, keys_of(config)));
    budget -= std::ssize(config[name].dump());
    if (budget < 0) fail("with its variables filled in, a net dict may have ", max_json_bytes, " bytes");
    value = config[name];
  }
}

/// Copies into each layer the keys that it inherits. `budget` counts down the bytes that this adds.
inline void resolve_inheritance(Json& layers, Int& budget) {
  if (!layers.is_object()) fail("a network must be an object of layers, but is ", shown(layers));
  if (std::ssize(layers) > max_layers) fail("a network may have ", max_layers, " layers");
  for (const auto& [name, layer] : layers.items()) {
    if (!layer.is_object()) fail("layer '", name, "' must be an object, but is ", shown(layer));
    for_each_inner_network(layer, [&](Json& inner) { resolve_inheritance(inner, budget); });
  }
  for (const auto& [name, layer] : layers.items()) {
    for (std::set<std::string> seen{name}; layer.contains("inherit");) {
      const std::string parent = as_word(layer["inherit"], text("layer '", name, "': inherit"));
      if (!layers.contains(parent))
        fail("layer '", name, "': there is no layer '", parent, "' to inherit from",
             suggestion(parent, keys_of(layers)));
      if (!seen.insert(parent).second) fail("layer '", name, "' inherits from itself");
      budget -= std::ssize(layers[parent].dump());
      if (budget < 0) fail("with all that it inherits, a net dict may have ", max_json_bytes, " bytes");
      layer.erase("inherit");
      for (const auto& [key, value] : layers[parent].items()) layer.emplace(key, value);
    }
  }
}

}  // namespace detail::net

/// RETURNN's JSON description of a network, with the keys of its data. An `rt::Net` is built from it.
class NetDict {
 public:
  /// The JSON is the layers, or {"network": layers, "extern_data": keys, ...}, whose other entries are variables for
  /// "(config:name)". `keys` and the JSON object `config` add to those, and win.
  explicit NetDict(std::string_view json, const DataKeys& keys = {}, std::string_view config = "{}") {
    namespace net = detail::net;
    net::Json whole = parse_json(json, "the net dict");
    net::Json variables = parse_json(config, "the config");
    if (!variables.is_object()) detail::fail("the config must be a JSON object");
    const bool wrapped = whole.is_object() && whole.contains("network") && !whole["network"].contains("class");
    layers_ = std::move(wrapped ? whole["network"] : whole);
    if (wrapped) variables.insert(whole.begin(), whole.end());
    behavior_version_ = net::Options(&variables, "the config").integer("behavior_version", 0, 0);
    if (behavior_version_ > net::latest_behavior_version) {
      detail::fail("behavior_version cannot be ", behavior_version_, ": the defaults are known up to version ",
                   net::latest_behavior_version);
    }
    detail::Int budget = detail::max_json_bytes;
    net::fill_in_variables(layers_, variables, budget);
    net::resolve_inheritance(layers_, budget);
    keys_ = net::data_keys_of_config(variables);
    for (const auto& [name, key] : keys) keys_[name] = net::data_key_of(net::json_of(key));
    // What a model file stores must be within the limits too, or it could not be loaded.
    parse_json(net::Json{{"network", layers_}}.dump(), "the net dict");
  }

  static NetDict load(const detail::Path& path, const DataKeys& keys = {}, std::string_view config = "{}") {
    const detail::MappedFile file(path.name);
    try {
      return NetDict({reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()}, keys, config);
    } catch (const Error& error) {
      detail::fail<FileError>(path.name, ": ", error.what());
    }
  }

  const nlohmann::json& layers() const { return layers_; }
  const DataKeys& data_keys() const { return keys_; }
  /// RETURNN's `behavior_version`, which decides some defaults. It is 0 if the JSON has none.
  std::int64_t behavior_version() const { return behavior_version_; }
  /// These differ from `layers` in a model from an older file, which is given options that keep its results.
  const nlohmann::json& layers_as_written() const { return written_.is_null() ? layers_ : written_; }

  friend NetDict rewritten(NetDict dict, nlohmann::json layers) {
    if (dict.written_.is_null() && layers != dict.layers_) dict.written_ = std::move(dict.layers_);
    dict.layers_ = std::move(layers);
    return dict;
  }

  /// The layers and the data keys, with nothing left to inherit or to fill in.
  std::string to_json() const {
    nlohmann::json whole{{"network", layers_}, {"extern_data", nlohmann::json::object()}};
    for (const auto& [name, key] : keys_) whole["extern_data"][name] = detail::net::json_of(key);
    if (behavior_version_ > 1) whole["behavior_version"] = behavior_version_;
    return whole.dump();
  }

 private:
  nlohmann::json layers_;
  nlohmann::json written_;  // null unless the layers were rewritten
  DataKeys keys_;
  std::int64_t behavior_version_ = 0;
};

}  // namespace RAGTAG_NAMESPACE
