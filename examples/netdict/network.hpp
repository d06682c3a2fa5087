// The network that a command line names.
#pragma once

#include <ragtag/netdict_hdf5.hpp>

#include "commands.hpp"

RAGTAG_NET(extern, float);

namespace netdict {

namespace rt = ragtag;
using Net = rt::Net<float>;
using Data = rt::NetData<float>;

/// A whole number above 0, after the last '=' of `entry`. `flag` is for the message.
inline std::pair<std::string, std::int64_t> key_and_count(const std::string& entry, const std::string& flag) {
  const std::size_t sign = std::min(entry.rfind('='), entry.size());
  const std::string digits = entry.substr(std::min(sign + 1, entry.size()));
  std::int64_t count = 0;
  const char* const end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, count).ptr != end || count < 1)
    throw rt::Error(flag + " takes KEY=N with a positive N, but got '" + entry + "'");
  return {entry.substr(0, sign), count};
}

/// "data" holds frames and all other keys labels, unless --sparse or --dense says otherwise.
inline rt::DataKeys stated_keys(const Arguments& a) {
  rt::DataKeys keys;
  for (const std::string& entry : a.sizes) {
    const auto [key, size] = key_and_count(entry, "--size");
    const bool sparse =
        std::ranges::count(a.sparse, key) > 0 || (key != "data" && std::ranges::count(a.dense, key) == 0);
    keys[key] = sparse ? rt::DataKey::labels(size) : rt::DataKey::frames(size);
  }
  for (const auto* named : {&a.sparse, &a.dense}) {
    for (const std::string& key : *named) {
      if (!keys.contains(key)) throw rt::Error("--sparse and --dense need a size too, as in --size " + key + "=10");
    }
  }
  return keys;
}

/// A folder stands for its model, or for its net dict if it has only that.
inline std::filesystem::path file_of_network(const Arguments& a) {
  std::filesystem::path path = a.network;
  if (!std::filesystem::is_directory(path)) return path;
  const bool is_fresh =
      !std::filesystem::exists(path / "model.safetensors") && std::filesystem::exists(path / "net.json");
  return path / (is_fresh ? "net.json" : "model.safetensors");
}

inline bool is_trained(const Arguments& a) {
  const std::filesystem::path path = file_of_network(a);
  return path.extension() == ".safetensors" || H5Fis_hdf5(path.c_str()) > 0;
}

inline void check_no_sizes_or_config(const Arguments& a) {
  if (!stated_keys(a).empty() || a.config.value_or("{}") != "{}")
    throw rt::Error(a.network +
                    " is a trained model, whose sizes and variables are fixed; leave out --size and --config");
}

/// A trained model, or a net dict with fresh weights. The dict's own keys win over those of `data`.
template <class E = float>
rt::Net<E> open_network(const Arguments& a, const rt::DataKeys& of_data = {}) {
  const std::filesystem::path path = file_of_network(a);
  if (is_trained(a)) {
    check_no_sizes_or_config(a);
    return path.extension() == ".safetensors" ? rt::Net<E>::load(path) : rt::load_hdf5_model<E>(path);
  }
  const std::string config = a.config.value_or("{}");
  rt::DataKeys keys = rt::NetDict::load(path, stated_keys(a), config).data_keys();
  keys.insert(of_data.begin(), of_data.end());
  if (keys.empty())
    throw rt::Error(a.network + " has no extern_data; give the sizes, as in --size data=40 --size classes=10");
  return rt::make(rt::Net<E>(rt::NetDict::load(path, keys, config)), rt::Seed{a.seed});
}

}  // namespace netdict
