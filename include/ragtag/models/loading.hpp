// From a folder's weights to a model, in the form that the caller wants them in. Every model loads through here,
// and so may your own. Link the target `ragtag::models`.
#pragma once

#include "ragtag/json.hpp"
#include "ragtag/lora.hpp"
#include "ragtag/models/parts/dims.hpp"

namespace RAGTAG_NAMESPACE::models {

/// The form in which a loaded model holds the weights of its products. A model can be trained in each.
enum class Weights : std::uint8_t {
  compact,  ///< exact, as after `rt::compact`; on a device, plain
  plain,    ///< as after `rt::make`
  int8,     ///< as after `rt::quantize`; only on the CPU
};

/// Options of each model's `load`.
struct ModelOptions {
  Weights weights = Weights::compact;  ///< their form in memory
  std::filesystem::path file{};  ///< a safetensors file to read in place of the folder's, such as a fine-tuned one
};

/// The most layers that a configuration may ask for.
inline constexpr std::int64_t max_layers = 256;

/// `rt::make_from` with a folder's weights, for a model whose element type is `E`.
template <class E, AnyModule M, class... Ds>
M make_from_folder(M model, const ModelFolder& folder, const ModelOptions& options, const LoadOptions& names,
                   const Size<Ds>&... sizes) {
  constexpr bool is_on_cpu = std::is_floating_point_v<E>;
  if (!is_on_cpu && options.weights == Weights::int8) throw Error("quantised weights are only for the CPU");
  M loaded = make_from(std::move(model), options.file.empty() ? folder.weights() : options.file, names, sizes...);
  if constexpr (is_on_cpu) {
    if (options.weights == Weights::compact) compact(loaded);
    if (options.weights == Weights::int8) quantize(loaded);
  }
  return loaded;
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
