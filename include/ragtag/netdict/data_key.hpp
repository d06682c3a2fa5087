// `DataKey`: one entry of RETURNN's `extern_data`, and its forms in JSON.
#pragma once

#include <map>

#include "ragtag/netdict/json.hpp"

namespace RAGTAG_NAMESPACE {

/// One key of a network's data: for each sequence, an array of this shape.
struct DataKey {
  std::vector<std::int64_t> shape;  ///< `rt::dynamic` for a ragged axis
  std::int64_t classes = 0;         ///< if it holds labels
  bool has_batch = true;            ///< if not, there is one array for the whole batch
  /// The time's place in `shape`, or -1 for none. By default it is the first ragged axis.
  std::optional<std::int64_t> time_axis{};
  /// The features' place in `shape`. By default they are the last axis of a fixed size.
  std::optional<std::int64_t> feature_axis{};
  std::vector<std::string> names{};  ///< of the Dim objects in `shape`, if it was given by those

  /// Sequences of frames.
  static DataKey frames(std::int64_t features) { return {.shape = {dynamic, features}}; }
  /// Sequences of labels.
  static DataKey labels(std::int64_t classes) { return {.shape = {dynamic}, .classes = classes}; }

  bool operator==(const DataKey&) const = default;
};

/// The streams that a network may read, by their keys: RETURNN's `extern_data`.
using DataKeys = std::map<std::string, DataKey>;

namespace detail::net {

/// [dim, rank], where a rank of 1 means labels.
inline DataKey data_key_of_pair(const Json& pair) {
  const Int dim = as_integer(pair[0], "dim", 1);
  const Int rank = as_integer(pair[1], "the rank", 1);
  if (rank >= max_rank) fail("the rank cannot be ", rank);
  if (rank == 1) return DataKey::labels(dim);
  DataKey key{.shape = List<Int>(rank, dynamic)};
  key.shape.back() = dim;
  return key;
}

/// Returns the batch's place among the Dim objects, if it is one of them.
inline std::optional<Int> read_dim_tags(const Json& tags, DataKey& key) {
  std::optional<Int> batch_axis;
  for (const Json& tag : as_list(tags)) {
    if (tag == "B") {
      batch_axis = std::ssize(key.shape);
      continue;
    }
    const auto dim = as_dim(tag);
    if (!dim) fail(R"j(dim_tags must be "B" or names such as "(dim:time)", but has )j", shown(tag));
    key.shape.push_back(dim->size);
    key.names.push_back(dim->name);
  }
  return batch_axis;
}

/// RETURNN's number of an axis counts the batch, and that of a `DataKey` does not.
inline std::optional<Int> read_axis_number(Options& options, const char* name, const DataKey& key,
                                           std::optional<Int> batch_axis) {
  if (!options.has(name)) return options.is_null(name) ? std::optional<Int>(-1) : std::nullopt;
  const Int rank = std::ssize(key.shape) + (batch_axis ? 1 : 0);
  const Int given = options.integer(name, 0, -rank);
  const Int axis = given < 0 ? given + rank : given;
  if (axis >= rank || axis == batch_axis) fail(name, " cannot be ", given);
  return batch_axis && axis > *batch_axis ? axis - 1 : axis;
}

inline void check_dense_dim(const DataKey& key, Int dim) {
  std::optional<Int> features;
  for (const Int size : key.shape) features = size != dynamic ? size : features;
  if (key.feature_axis.value_or(-1) >= 0) features = key.shape.data()[*key.feature_axis];
  if (features != dim) fail("dim is ", dim, ", but the shape has ", features.value_or(0), " features");
}

inline DataKey data_key_of(const Json& entry) {
  if (entry.is_array() && entry.size() == 2) return data_key_of_pair(entry);
  Options options(&entry, "a data key");
  options.without_effect({"available_for_inference", "name", "vocab"});
  const bool sparse = options.flag("sparse") || options.has("sparse_dim");
  // All values are held in the network's element type, so a dtype must be one that would not round real numbers.
  if (!sparse) options.one_of("dtype", "float32 float64 int8 uint8 int16 int32 int64 bool", "float32");
  options.without_effect({"dtype"});
  const char* const dim_key = options.has("sparse_dim") ? "sparse_dim" : "dim";
  const std::optional<Int> dim = options.maybe_integer(dim_key, 1);

  DataKey key;
  std::optional<Int> batch_axis;
  if (!options.is_null("batch_dim_axis")) batch_axis = options.integer("batch_dim_axis", 0, 0);
  const Json* const tags = options.has("dims") ? options.find("dims") : options.find("dim_tags");
  const bool has_shape = options.has("shape") || tags != nullptr;
  if (!dim && !options.is_null("dim") && (sparse || !has_shape)) options.required("dim");
  if (tags != nullptr) {
    batch_axis = read_dim_tags(*tags, key);
  } else if (has_shape) {
    for (const Json& size : options.list("shape"))
      key.shape.push_back(size.is_null() ? dynamic : as_integer(size, "shape", 1));
  } else {
    if (!options.is_null("time_dim_axis")) key.shape.push_back(dynamic);
    if (!sparse) key.shape.push_back(dim.value_or(dynamic));
  }
  if (std::ssize(key.shape) >= max_rank) fail("it has too many axes");
  key.classes = sparse ? dim.value_or(max_size) : 0;
  key.has_batch = batch_axis.has_value();
  key.time_axis = read_axis_number(options, "time_dim_axis", key, batch_axis);
  key.feature_axis = read_axis_number(options, "feature_dim_axis", key, batch_axis);
  if (!sparse && !has_shape && !dim) key.feature_axis = std::ssize(key.shape) - 1;
  if (!sparse && dim) check_dense_dim(key, *dim);
  options.check_all_used();
  return key;
}

inline Json json_of(const DataKey& key) {
  Json entry = Json::object();
  Json axes = Json::array();
  const bool is_named = !key.names.empty();
  if (is_named && key.names.size() != key.shape.size()) fail("a data key needs a name for each axis, or none");
  if (is_named && key.has_batch) axes.push_back("B");
  for (std::size_t i = 0; i < key.shape.size(); ++i) {
    const Int size = key.shape[i];
    if (is_named) axes.push_back(text("(dim:", key.names[i], size == dynamic ? "" : text("=", size), ")"));
    else axes.push_back(size == dynamic ? Json() : Json(size));
  }
  entry[is_named ? "dim_tags" : "shape"] = axes;
  if (key.classes > 0) entry.update({{"sparse", true}, {"dim", key.classes}});
  if (!key.has_batch) entry["batch_dim_axis"] = nullptr;
  const auto number = [&](Int axis) { return axis < 0 ? Json() : Json(axis + (key.has_batch ? 1 : 0)); };
  if (key.time_axis) entry["time_dim_axis"] = number(*key.time_axis);
  if (key.feature_axis) entry["feature_dim_axis"] = number(*key.feature_axis);
  return entry;
}

/// A config's `extern_data`, or else its older `num_inputs` and `num_outputs`.
inline DataKeys data_keys_of_config(const Json& config) {
  Json entries = entry_of(config, "extern_data");
  if (entries.is_null()) {
    const Json& outputs = entry_of(config, "num_outputs");
    entries = outputs.is_object() ? outputs : Json::object();
    if (!outputs.is_object() && !outputs.is_null()) entries["classes"] = outputs;
    for (Json& entry : entries) {
      if (entry.is_number()) entry = Json::array({entry, 1});
    }
    if (const Json& inputs = entry_of(config, "num_inputs"); !inputs.is_null())
      entries.emplace("data", Json::array({inputs, entry_of(config, "sparse_input") == true ? 1 : 2}));
  }
  if (!entries.is_object()) fail("extern_data must be an object");
  DataKeys keys;
  for (const auto& [name, entry] : entries.items()) {
    try {
      keys[name] = data_key_of(entry);
    } catch (const Error& error) {
      fail("extern_data '", name, "': ", error.what());
    }
  }
  return keys;
}

}  // namespace detail::net
}  // namespace RAGTAG_NAMESPACE
