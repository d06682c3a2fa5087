// The versions of the net dicts in model files. Version 1 passed over some of RETURNN's options and defaults, so its
// dicts are rewritten as they are loaded, to say in RETURNN's terms what they computed.
#pragma once

#include "ragtag/io/safetensors.hpp"
#include "ragtag/module/param.hpp"
#include "ragtag/netdict/dict.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

inline constexpr const char* dict_version = "2";

// In a file's metadata.
inline constexpr const char* dict_key = "ragtag.network";
inline constexpr const char* version_key = "ragtag.network.version";
inline constexpr const char* as_written_key = "ragtag.network.as_written";

/// The version whose meanings a dict has, as it is saved with each of its tensors.
inline SavedDefault saved_version(const NetDict& dict) {
  const bool is_upgraded = dict.layers_as_written() != dict.layers();
  return {.today = 2, .in_old_files = 1, .value = is_upgraded ? 1.0 : 2.0};
}

inline void keep_statistics_fixed(Json& batch_norm) {
  for (const char* key : {"update_sample_only_in_training", "delay_sample_update", "masked_time"})
    batch_norm[key] = true;
}

inline void erase_options(Json& layer, const char* part, std::initializer_list<const char*> keys) {
  if (!layer.contains(part) || !layer[part].is_object()) return;
  for (const char* key : keys) layer[part].erase(key);
}

/// Version 1 compared the first operand with each of the others, and not each with the next.
inline void compare_with_first(Json& layer) {
  const std::size_t sources = as_list(layer.value("from", Json("data"))).size();
  const Json value = layer.value("value", Json());
  const Json kind = layer.value("kind", Json());
  std::vector<std::string> others;
  for (std::size_t i = 1; i < sources; ++i) others.push_back(text("source(", i, ")"));
  if (!value.is_null()) others.emplace_back("value");
  if (others.size() < 2 || !kind.is_string()) return;

  std::string formula = "1";
  for (const std::string& other : others)
    formula += text(" * ", lower_case(kind.get<std::string>()), "(source(0), ", other, ")");
  layer.erase("kind");
  layer.erase("value");
  layer.update(Json{{"class", "eval"}, {"eval", formula}, {"eval_locals", {{"value", value}}}});
}

inline void upgrade_class_options(Json& layer, const std::string& kind) {
  if (kind == "batch_norm") keep_statistics_fixed(layer);
  if (kind == "compare") compare_with_first(layer);
  if (kind == "reduce" || kind == "squeeze") layer.erase("enforce_batch_dim_axis");
  if (kind == "rec" && layer.value("unit", Json()).is_object()) layer["optimize_move_layers_out"] = false;
  if (kind == "swap_axes") layer["keep_features"] = true;
  if (kind == "shift_axis") {
    const Json pads = layer.value("pad", Json());
    layer["adjust_size_info"] = pads == false || pads == 0;
  }
  if (kind == "constant" || kind == "length" || kind == "random" || kind == "range" || kind == "variable")
    layer.erase("dtype");
}

inline void upgrade_common_options(Json& layer) {
  if (layer.value("batch_norm", Json()) == true) layer["batch_norm"] = Json::object();
  if (layer.value("batch_norm", Json()).is_object()) keep_statistics_fixed(layer["batch_norm"]);
  erase_options(layer, "out_type", {"batch_dim_axis", "time_dim_axis", "feature_dim_axis"});
  erase_options(layer, "loss_opts", {"use_native"});
  if (layer.contains("loss_opts")) erase_options(layer["loss_opts"], "loss", {"use_native"});
}

inline void upgrade_layers(Json& layers, const std::vector<std::string>& own_classes) {
  for (Json& layer : layers) {
    upgrade_common_options(layer);
    const Json kind = layer.value("class", Json());
    if (!kind.is_string() || std::ranges::count(own_classes, kind.get<std::string>()) > 0) continue;
    upgrade_class_options(layer, kind.get<std::string>());
    for (const char* key : {"subnetwork", "unit"}) {
      if (layer.contains(key) && layer[key].is_object()) upgrade_layers(layer[key], own_classes);
    }
  }
}

/// The dict of the file `path`, in the current version. The program's `own_classes` have options of their own.
inline NetDict upgraded(NetDict dict, const std::string& version, const std::vector<std::string>& own_classes,
                        std::string_view path) {
  if (version == dict_version) return dict;
  if (version != "1")
    fail<FileError>(path, " has a net dict of version ", version, ", but this ragtag reads up to ", dict_version);
  Json layers = dict.layers();
  upgrade_layers(layers, own_classes);
  return rewritten(std::move(dict), std::move(layers));
}

inline Metadata metadata_of_dict(const NetDict& dict) {
  Metadata metadata{{dict_key, dict.to_json()}, {version_key, dict_version}};
  if (dict.layers_as_written() != dict.layers()) metadata[as_written_key] = dict.layers_as_written().dump();
  return metadata;
}

inline NetDict dict_of_metadata(const Metadata& stored, const std::vector<std::string>& own_classes,
                                std::string_view path) {
  if (!stored.contains(dict_key)) fail<FileError>(path, " holds no net dict");
  const std::string version = stored.contains(version_key) ? stored.at(version_key) : "1";
  NetDict dict = upgraded(NetDict(stored.at(dict_key)), version, own_classes, path);
  if (!stored.contains(as_written_key)) return dict;
  return rewritten(NetDict(stored.at(as_written_key), dict.data_keys()), dict.layers());
}

/// Makes in `own` the changes that led from `before` to `after`, except where `own` has an entry of its own.
inline void repeat_changes(Json& own, const Json& before, const Json& after) {
  if (own == before) {
    own = after;
    return;
  }
  const auto is_same_class = [&](const Json& other) {
    return other.is_object() && other.value("class", Json()) == before.value("class", Json());
  };
  if (!before.is_object() || !is_same_class(own) || !is_same_class(after)) return;
  for (const auto& [key, value] : after.items()) {
    if (!before.contains(key)) own.emplace(key, value);
    else if (own.contains(key)) repeat_changes(own[key], before[key], value);
  }
  for (const auto& [key, value] : before.items()) {
    if (!after.contains(key) && own.contains(key) && own[key] == value) own.erase(key);
  }
}

}  // namespace RAGTAG_NAMESPACE::detail::net
