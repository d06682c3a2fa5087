// From a folder's weights to a model, in the form that the caller wants them in. Every model loads through here,
// and so may your own. Link the target `ragtag::models`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/json.hpp"
#include "ragtag/lora.hpp"
#include "ragtag/models/parts/dims.hpp"
#include "ragtag/small.hpp"

namespace RAGTAG_NAMESPACE::models {

/// Options of each model's `load`.
struct ModelOptions {
  Weights weights = Weights::compact;  ///< the form of its products' weights; on a device, `compact` is plain
  std::filesystem::path file{};  ///< a safetensors file to read in place of the folder's, such as a fine-tuned one
};

/// The most layers that a configuration may ask for.
inline constexpr std::int64_t max_layers = 256;

/// `rt::make_small` with a folder's weights.
template <AnyModule M, class... Ds>
M make_from_folder(M model, const ModelFolder& folder, const ModelOptions& options, const LoadOptions& names,
                   const Size<Ds>&... sizes) {
  return make_small(std::move(model), options.file.empty() ? folder.weights() : options.file, options.weights, names,
                    sizes...);
}

/// Reads a model's config.json, which must be of one of these types. Quantised weights of other programs are refused.
inline ModelConfig model_config(const ModelFolder& folder, std::initializer_list<std::string_view> types) {
  ModelConfig config = folder.config("config.json");
  const auto type = config.get<std::string>("model_type");
  if (std::find(types.begin(), types.end(), type) == types.end()) {
    std::string listed;
    for (const std::string_view each : types) listed.append(listed.empty() ? "" : ", ").append(each);
    config.reject("describes an unsupported architecture, '" + type + "'; these work: " + listed);
  }
  config.expect("quantization_config", nullptr);
  config.expect("pruned_heads", nlohmann::json::object());
  return config;
}

/// The class that the folder was saved from, which must be one of these. If it names none, that is the first.
inline std::string architecture_of(const ModelConfig& config, const std::vector<std::string>& classes) {
  const auto named = config.one_or_more<std::string>("architectures");
  if (named.empty()) return classes[0];
  if (std::count(classes.begin(), classes.end(), named[0]) == 0) config.expect("architectures", {classes[0]});
  return named[0];
}

}  // namespace RAGTAG_NAMESPACE::models

#include "ragtag/core/restore_macros.hpp"
