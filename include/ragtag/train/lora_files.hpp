// A folder of LoRA adapters, as PEFT reads and writes it: adapter_config.json and adapter_model.safetensors.
#pragma once

#include "ragtag/data/model_folder.hpp"
#include "ragtag/io/load.hpp"
#include "ragtag/layers/lora.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

inline constexpr const char* peft_prefix = "base_model.model.";

/// The adapted layers are known from the tensors' names, so the entries that chose them are not needed.
inline LoraOptions lora_options_of(const ModelConfig& config) {
  config.choice("peft_type", {"LORA"});
  config.choice("bias", {"none"});
  if (config.has("init_lora_weights") && !config.json()["init_lora_weights"].is_boolean())
    config.choice("init_lora_weights", {"gaussian", "eva", "orthogonal"});  // the others change the base's weights
  config.refuse_others({"peft_type",         "bias",
                        "init_lora_weights", "r",
                        "lora_alpha",        "lora_dropout",
                        "use_rslora",        "target_modules",
                        "exclude_modules",   "layers_to_transform",
                        "layers_pattern",    "eva_config",
                        "auto_mapping",      "base_model_name_or_path",
                        "revision",          "task_type",
                        "inference_mode",    "peft_version",
                        "megatron_core",     "qalora_group_size"});
  return {.rank = config.size("r", 1 << 16),
          .alpha = config.get<double>("lora_alpha"),
          .dropout = config.get("lora_dropout", 0.0),
          .rank_stabilized = config.get("use_rslora", false)};
}

inline nlohmann::json peft_config_of(const LoraOptions& options) {
  nlohmann::json config;
  config["peft_type"] = "LORA";
  config["r"] = options.rank;
  config["lora_alpha"] = options.alpha;
  config["lora_dropout"] = options.dropout;
  config["use_rslora"] = options.rank_stabilized;
  return config;
}

}  // namespace detail

/// Writes a model's adapters, and nothing else of it, into a folder that `rt::load_lora` and PEFT's
/// `PeftModel.from_pretrained` read. All must have the same options.
template <detail::Model M>
void save_lora(const M& model, const std::filesystem::path& folder) {
  nlohmann::json config;
  std::vector<std::string> paths;
  detail::TensorWriter writer;
  for (const auto& site : detail::lora_sites(model)) {
    if (!site.adapter) continue;
    if (!paths.empty() && config != detail::peft_config_of(site.adapter->options))
      detail::fail("save_lora: the adapters of '", paths[0], "' and '", site.path, "' have different options");
    config = detail::peft_config_of(site.adapter->options);
    paths.push_back(site.path);
    writer.add(detail::peft_prefix + site.path + ".lora_A.weight", untyped(site.adapter->a.weight));
    writer.add(detail::peft_prefix + site.path + ".lora_B.weight", untyped(site.adapter->b.weight));
  }
  if (paths.empty()) detail::fail("save_lora: the model has no adapters; call rt::add_lora first");
  config["target_modules"] = paths;

  if (std::error_code error; !std::filesystem::create_directories(folder, error) && error)
    detail::fail_on_file("create", folder.string(), error.value());
  const std::string text = config.dump(2) + "\n";
  detail::AtomicFile config_file((folder / "adapter_config.json").string());
  config_file.write(text.data(), text.size());
  writer.write((folder / "adapter_model.safetensors").string(), {});
  config_file.commit();
}

/// Gives a model that has no adapters those of a folder, and freezes all its other parameters, so that training can go
/// on. Variants such as DoRA are refused by name. If it throws, the model stays as it was.
template <detail::Model M>
void load_lora(M& model, const ModelFolder& folder) {
  const LoraOptions options = detail::lora_options_of(folder.config("adapter_config.json"));
  const std::string path = folder.file("adapter_model.safetensors").string();
  const detail::MappedFile mapped(path);
  const detail::Safetensors file(mapped.bytes(), path);

  const auto sites = detail::lora_sites(model);
  using Adapter = typename std::remove_cvref_t<decltype(sites[0].adapter)>::value_type;
  std::map<std::string, Adapter> adapters;
  for (const auto& site : sites) {
    if (site.adapter) detail::fail("load_lora: '", site.path, "' has an adapter already");
    const std::string name = detail::peft_prefix + site.path;
    const auto is_own = [&](const detail::FileTensor& tensor) { return tensor.name.starts_with(name + ".lora_"); };
    if (std::any_of(file.tensors.begin(), file.tensors.end(), is_own))
      adapters[name] = site.new_adapter(options, Seed{0});
  }
  if (file.tensors.empty()) detail::fail<FileError>(path, " holds no adapters");
  detail::load_bytes(adapters, mapped.bytes(), path, {});
  for (const auto& site : sites) {
    if (const auto found = adapters.find(detail::peft_prefix + site.path); found != adapters.end())
      site.adapter = std::move(found->second);
  }
  detail::train_only_adapters(model);
}

}  // namespace RAGTAG_NAMESPACE
