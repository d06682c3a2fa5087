// `rt::to_cpp`: goes through the layers that a dict's output needs, and writes each.
#pragma once

#include "ragtag/netdict/to_cpp/classes.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail::net::typed_source {

/// Without its code.
inline Expression sizes_in(const Layout& x) {
  const int own = x.rank() - (x.classes > 0 ? 0 : 1);
  const bool is_usual = x.find(Role::batch) == 0 && x.find(Role::time) == 1 && x.ragged() == Axes{1} && own <= 3 &&
                        (x.classes > 0 ? own == 2 : x.find(Role::feature) == own);
  if (!is_usual)
    fail("it is ", x.described(),
         ", but a typed model's tensors are over the batch, time, perhaps one more axis, and features");
  return {
      .code = "", .bands = own == 3 ? x[2].size : 0, .features = x.classes > 0 ? 0 : x.width(), .classes = x.classes};
}

class Translation {
 public:
  Listing listing;

  explicit Translation(const Net<float>& net) : net_(net), layers_(net.dict().layers()) {
    for_each_stored(net, "to_cpp", [&](const std::string& name, const StoredRef<float>& leaf) {
      const auto values = download<float>(leaf.array.storage, leaf.array.size());
      values_[name].append(values.begin(), values.end());
    });
  }

  Expression of_output() {
    if (!layers_.contains("output")) fail("to_cpp: the network has no layer 'output'");
    std::set<std::string> needed{"output"};
    for (std::size_t left = net_.layers().size(); left > 0; --left) {
      const LayerInfo& layer = net_.layers()[left - 1];
      if (!needed.contains(layer.name) || !layers_.contains(layer.name)) continue;
      for (const Json& source : sources_of(layer)) needed.insert(as_word(source, "from"));
    }
    std::string problems;
    for (const LayerInfo& layer : net_.layers()) {
      if (!needed.contains(layer.name) || !layers_.contains(layer.name)) continue;
      try {
        write(layer);
      } catch (const Error& error) {
        problems += text("\n  layer '", layer.name, "': ", error.what());
      }
    }
    if (!problems.empty()) fail("a typed model cannot express these layers:", problems);
    return written_.at("output");
  }

 private:
  Json sources_of(const LayerInfo& layer) const {
    return Options(&layers_[layer.name], "a layer").has("from") ? as_list(layers_[layer.name]["from"]) : Json{"data"};
  }

  Expression sizes_of_layer(const std::string& name) const {
    return sizes_in(*plan_of(net_).on_targets.values.at(name));
  }

  Expression source(const std::string& name) {
    if (layers_.contains(name)) return written_.contains(name) ? written_.at(name) : sizes_of_layer(name);
    if (name != "data" && !name.starts_with("data:")) fail("it reads a part of a layer, '", name, "'");
    const std::string key = name == "data" ? name : name.substr(5);
    if (written_.contains("data:" + key)) return written_.at("data:" + key);
    const DataKey& kind = look_up(net_.dict().data_keys(), key, "data key");
    const Int fixed_axes = std::ssize(kind.shape) - 1;
    if (fixed_axes < 0 || kind.shape[0] != dynamic || std::ranges::count(kind.shape, dynamic) > 1 ||
        (kind.classes > 0 ? fixed_axes > 0 : fixed_axes < 1 || fixed_axes > 2))
      fail("its data '", key, "' are neither frames nor labels over time");
    const Expression sizes{.code = "",
                           .bands = fixed_axes == 2 ? kind.shape[1] : 0,
                           .features = kind.classes > 0 ? 0 : kind.shape.back(),
                           .classes = kind.classes};
    return written_["data:" + key] = listing.add_argument(key, sizes);
  }

  void write(const LayerInfo& info) {
    if (!typed_classes().contains(info.layer_class))
      fail("the class '", info.layer_class, "' is not among those that are written");
    Layer layer(listing, info, layers_[info.name], values_);
    layer.behavior_version = net_.dict().behavior_version();
    for (const Json& name : sources_of(info)) layer.sources.push_back(source(as_word(name, "from")));
    if (layer.sources.empty()) fail("it has no source");
    layer.output = sizes_of_layer(info.name);
    const Expression value = typed_classes().at(info.layer_class)(layer);
    // These state sizes, or matter only to training.
    for (const char* key : {"class",
                            "from",
                            "n_out",
                            "out_type",
                            "out_dim",
                            "out_shape",
                            "is_output_layer",
                            "target",
                            "loss",
                            "loss_opts",
                            "loss_scale",
                            "L2",
                            "trainable",
                            "forward_weights_init",
                            "recurrent_weights_init",
                            "weights_init",
                            "bias_init",
                            "gamma_init",
                            "beta_init",
                            "param_device",
                            "auto_use_channel_first",
                            "use_channel_first",
                            "use_time_mask"})
      layer.find(key);
    for (const auto& [key, given] : layers_[info.name].items()) {
      if (!given.is_null() && !layer.was_asked_for(key))
        fail("its option '", key, "' is not among those that are written");
    }
    written_[info.name] = listing.add_variable(info.name, "out", value);
  }

  const Net<float>& net_;
  const Json& layers_;
  std::map<std::string, List<float>> values_;
  std::map<std::string, Expression> written_;
};

}  // namespace detail::net::typed_source

/// What `rt::to_cpp` makes of a network.
class TypedModel {
 public:
  /// Only `rt::to_cpp` makes one.
  TypedModel(std::string source, detail::net::typed_source::Weights weights)
      : source_(std::move(source)), weights_(std::move(weights)) {}

  /// A header with the dims and a `struct Model`, whose call gives the layer "output".
  const std::string& source() const { return source_; }

  /// Writes the network's weights in `Model`'s names, layouts and order, for `rt::load`.
  void save_weights(const detail::Path& path) const {
    detail::TensorWriter writer;
    for (const auto& [name, values] : weights_) writer.add(name, values);
    writer.write(path.name, {});
  }

 private:
  std::string source_;
  detail::net::typed_source::Weights weights_;
};

/// The typed model that computes what a network's layer "output" does. Losses, penalties and initialisers are left out.
/// If some layers cannot be expressed, it throws and names each.
inline TypedModel to_cpp(const Net<float>& net) {
  detail::net::typed_source::Translation translation(net);
  const auto output = translation.of_output();
  return {translation.listing.source(output), std::move(translation.listing.weights)};
}

}  // namespace RAGTAG_NAMESPACE
