// A net dict's network in the HDF5 layout of RETURNN's `save_hdf`. A linear layer's weights are split by source.
#pragma once

#include "ragtag/data/hdf5_file.hpp"
#include "ragtag/netdict/net.hpp"

namespace RAGTAG_NAMESPACE {

/// How far training had come, as an HDF5 model file states it.
struct Hdf5Progress {
  std::int64_t epoch = 0, update_step = 0;
};

namespace detail::net {

/// Some rows of a parameter, as one data set.
struct StoredPart {
  std::string group, name, parameter;
  bool has_theano_gates = false;  // an LSTM's input, forget and output gates come before the cell's input
  Int first_row = 0, rows = -1;   // -1 for all
};

inline std::string flat_name(std::string name) {
  std::ranges::replace(name, '/', '.');
  return name;
}

inline List<StoredPart> stored_parts(const std::vector<LayerInfo>& layers,
                                     const std::map<std::string, List<Int>>& shapes, bool is_theano) {
  List<StoredPart> parts;
  std::set<std::string> unclaimed;
  for (const auto& entry : shapes) unclaimed.insert(entry.first);
  for (const LayerInfo& layer : layers) {
    const std::string group = flat_name(layer.name), own = layer.name.substr(layer.name.rfind('/') + 1);
    for (const std::string& parameter : layer.parameters) {
      if (unclaimed.erase(parameter) == 0) continue;
      std::string key =
          flat_name(parameter.substr(std::min(parameter.rfind(own + "/") + own.size() + 1, parameter.size() - 1)));
      const bool has_theano_gates = is_theano && (key == "rec.W" || key == "rec.W_re" || key == "rec.b");
      if (has_theano_gates) key.erase(0, 4);
      std::set<std::string> sources;
      Int inputs = 0;
      for (const auto& [source, size] : layer.joined) inputs += sources.insert(source).second ? size : 0;
      if (key != "W" || shapes.at(parameter).size() != 2 || shapes.at(parameter)[0] != inputs) {
        parts.push_back(
            {group,
             text(parameter.find(own + "/") == std::string::npos ? parameter.substr(parameter.rfind('/') + 1) : key,
                  "_", own),
             parameter, has_theano_gates});
        continue;
      }
      for (Int first = 0; const auto& [source, size] : layer.joined)
        parts.push_back({group, flat_name(text("W_in_", source, "_", own)), parameter, has_theano_gates,
                         std::exchange(first, first + size), size});
    }
  }
  for (const std::string& parameter : unclaimed) parts.push_back({"parameters", flat_name(parameter), parameter});
  return parts;
}

/// Calls `f(part, shape, values)` with each data set's share of the parameters' values, which it may change.
template <class E, class F>
std::map<std::string, List<double>> for_each_stored_part(const Net<E>& net, bool is_theano, const F& f) {
  std::map<std::string, List<Int>> shapes;
  std::map<std::string, List<double>> values;
  for_each_stored(net, "an HDF5 model", [&](const std::string& name, const StoredRef<E>& leaf) {
    shapes[name] = sizes_of(leaf.array.shape);
    const auto own = download<E>(leaf.array.storage, leaf.array.size());
    values[name].resize(own.size());
    std::ranges::copy(own, values[name].begin());
  });
  for (const StoredPart& part : stored_parts(net.layers(), shapes, is_theano)) {
    List<Int> shape = shapes.at(part.parameter);
    List<double>& all = values[part.parameter];
    if (shape.empty()) shape = {1};
    const Int width = all.size() / shape[0];
    if (part.rows >= 0) shape[0] = part.rows;
    f(part, shape, std::span(all.data() + part.first_row * width, static_cast<std::size_t>(shape[0] * width)));
  }
  return values;
}

inline Int one_count(const Hdf5Group& group, const std::string& key) {
  const List<Int> counts = group.attribute(key).counts();
  if (counts.size() != 1) fail<FileError>(group.attribute(key).name(), " must be one number");
  return counts[0];
}

/// Ours have the data's full shapes.
inline bool is_from_theano(const Hdf5Group& file) { return !file.has_attribute("extern_data"); }

/// With the names and defaults of RETURNN's Theano backend spelt out.
inline NetDict as_theano_meant(const NetDict& dict) {
  Json layers = dict.layers();
  for (Json& layer : layers) {
    if (entry_of(layer, "class") == "hidden") layer.emplace("activation", "sigmoid");
    if (entry_of(layer, "class") != "rec") continue;
    if (entry_of(layer, "unit") == "lstme" || entry_of(layer, "unit") == "lstmc") layer["unit"] = "lstmp";
    if (entry_of(layer, "truncation") == -1) layer.erase("truncation");
    if (entry_of(layer, "sampling") == 1) layer.erase("sampling");
  }
  return NetDict(layers.dump(), dict.data_keys());
}

inline NetDict stored_dict(const Hdf5Group& file, const std::vector<std::string>& own_classes,
                           const std::string& path) {
  const auto words = [&](const char* key) {
    const std::vector<std::string> strings = file.attribute(key).strings();
    return strings.empty() ? "" : strings[0];
  };
  DataKeys keys;
  if (file.has_attribute("n_in") && one_count(file, "n_in") > 0)
    keys["data"] = DataKey::frames(one_count(file, "n_in"));
  const Hdf5Group sizes = file.group("n_out");
  for (const std::string& key : sizes.attributes()) {
    const bool sparse = !sizes.has("dim") || one_count(sizes.group("dim"), key) == 1;
    keys[key] = sparse ? DataKey::labels(one_count(sizes, key)) : DataKey::frames(larger(one_count(sizes, key), 1));
  }
  if (is_from_theano(file)) return as_theano_meant(NetDict(words("json"), keys));
  const Int behavior = file.has_attribute("behavior_version") ? one_count(file, "behavior_version") : 0;
  return upgraded(NetDict(words("json"), {},
                          text(R"({"extern_data":)", words("extern_data"), R"(,"behavior_version":)", behavior, "}")),
                  file.has_attribute("json_version") ? words("json_version") : "1", own_classes, path);
}

}  // namespace detail::net

/// Replaces the file in one step. It refuses the values that `rt::save` does.
template <class E>
void save_hdf5_model(const Net<E>& net, const detail::Path& path, const Hdf5Progress& progress = {}) {
  using namespace detail;
  for_each_stored(net, "save_hdf5_model", [&](const std::string& name, const StoredRef<E>& leaf) {
    const auto values = download<E>(leaf.array.storage, leaf.array.size());
    const Infinities allowed = leaf.is_parameter && leaf.options.trainable ? Infinities::none : Infinities::negative;
    if (const char* value = forbidden_value(values.data(), leaf.array.size(), allowed))
      fail("cannot write ", path.name, ": '", name, "' holds ", value);
  });
  const Hdf5Lock lock;
  NewHdf5File target(path.name);
  {
    const Hdf5Group& file = target.root();
    const DataKeys& keys = net.dict().data_keys();
    const auto size_of = [](const DataKey& key) {
      return key.classes > 0 || key.shape.empty() ? key.classes : larger(key.shape.back(), 0);
    };
    file.set("json", net.dict().layers().dump());
    file.set("extern_data", nlohmann::json::parse(net.dict().to_json())["extern_data"].dump());
    file.set("json_version", std::string(detail::net::dict_version));
    if (net.dict().behavior_version() > 1) file.set("behavior_version", net.dict().behavior_version());
    file.set("epoch", progress.epoch);
    file.set("update_step", progress.update_step);
    file.set("n_in", keys.contains("data") ? size_of(keys.at("data")) : 0);
    file.set("output", std::string("output"));
    const Hdf5Group sizes = file.add_group("n_out"), ranks = sizes.add_group("dim");
    for (const auto& [name, key] : keys) {
      sizes.set(name, size_of(key));
      ranks.set(name, std::ssize(key.shape));
    }
    for (const LayerInfo& layer : net.layers())
      file.add_group(detail::net::flat_name(layer.name)).set("class", layer.layer_class);
    if (!file.has("training")) file.add_group("training");
    detail::net::for_each_stored_part(net, /*is_theano=*/false,
                                      [&](const auto& part, const List<Int>& shape, std::span<double> values) {
                                        const hid_t type = sizeof(Scalar<E>) == 8 ? H5T_IEEE_F64LE : H5T_IEEE_F32LE;
                                        (file.has(part.group) ? file.group(part.group) : file.add_group(part.group))
                                            .add_values(part.name, type, shape)
                                            .write_rows(0, shape[0], values);
                                      });
  }
  target.commit();
}

/// The network and its values, from the file alone. It refuses the values that `rt::load` does.
template <class E = float>
Net<E> load_hdf5_model(const detail::Path& path, NetOptions<E> options = {}) {
  using namespace detail;
  const Hdf5Lock lock;
  const Hdf5Group file = Hdf5Group::open(path.name);
  NetDict dict = detail::net::stored_dict(file, detail::net::keys_of(options.classes), path.name);
  Net<E> net = made_of_zeros(Net<E>(std::move(dict), std::move(options)));
  std::map<std::string, std::set<std::string>> read;
  auto values = detail::net::for_each_stored_part(
      net, detail::net::is_from_theano(file), [&](const auto& part, const List<Int>& shape, std::span<double> own) {
        const Hdf5Values stored = file.group(part.group).values(part.name);
        if (stored.shape() != shape)
          fail<FileError>(stored.name(), " is ", json_list(stored.shape()), ", but the network needs ",
                          json_list(shape));
        stored.read_rows(0, shape[0], own);
        for (auto row = own.begin(); part.has_theano_gates && row != own.end(); row += shape.back())
          std::rotate(row, row + shape.back() / 4 * 3, row + shape.back());
        read[part.group].insert(part.name);
      });
  for (const auto& [group, names] : read) {
    for (const std::string& name : file.group(group).children()) {
      if (!names.contains(name)) fail<FileError>(path.name, ": the network has no use for ", group, "/", name);
    }
  }
  for_each_stored(net, "load_hdf5_model", [&](const std::string& name, const StoredRef<E>& leaf) {
    detail::net::check_weights<E>(values[name], leaf.is_parameter, name, path.name);
    leaf.set(from_values<E>(leaf.array.shape, values[name]));
  });
  return net;
}

/// The epoch and the update step that an HDF5 model file records.
inline Hdf5Progress load_hdf5_progress(const detail::Path& path) {
  const detail::Hdf5Lock lock;
  const auto file = detail::Hdf5Group::open(path.name);
  return {detail::net::one_count(file, "epoch"),
          file.has_attribute("update_step") ? detail::net::one_count(file, "update_step") : 0};
}

}  // namespace RAGTAG_NAMESPACE
