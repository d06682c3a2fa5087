// A model's folder as Hugging Face publishes it, and as `save_pretrained` writes it.
#pragma once

#include "ragtag/data/model_config.hpp"
#include "ragtag/io/filesystem.hpp"

namespace RAGTAG_NAMESPACE {

/// A folder with a model's configuration, weights and tokenizer. A path, or a string in UTF-8, converts to it.
class ModelFolder {
 public:
  /// Throws a `FileError` if there is no such folder.
  template <std::convertible_to<std::filesystem::path> Path>
  ModelFolder(const Path& path) {
    if constexpr (std::convertible_to<Path, std::string_view>) path_ = detail::filesystem_path(path);
    else path_ = path;
    if (std::error_code ignored; !std::filesystem::is_directory(path_, ignored))
      detail::fail<FileError>(path_.string(), " is not a folder");
  }

  /// Whether it holds this file.
  bool has(const std::string& name) const {
    std::error_code ignored;
    return std::filesystem::is_regular_file(path_ / name, ignored);
  }

  /// The path of a file that must be there.
  std::filesystem::path file(const std::string& name) const {
    if (!has(name)) detail::fail<FileError>(path_.string(), " is not a model's folder: it has no ", name);
    return path_ / name;
  }

  /// A file's bytes.
  std::string text(const std::string& name) const {
    const detail::MappedFile mapped(file(name));
    return {reinterpret_cast<const char*>(mapped.bytes().data()), mapped.bytes().size()};
  }

  /// A JSON file, of up to 256 MiB.
  nlohmann::json json(const std::string& name) const {
    return parse_json(text(name), file(name).string(), std::int64_t{1} << 28);
  }

  /// A JSON file that holds an object.
  ModelConfig config(const std::string& name) const { return {file(name).string(), json(name)}; }

  /// As `config`, but it is empty if there is no such file.
  ModelConfig optional_config(const std::string& name) const {
    return has(name) ? config(name) : ModelConfig((path_ / name).string(), nlohmann::json::object());
  }

  /// The settings of an audio model's feature extractor: those in processor_config.json, or else
  /// preprocessor_config.json.
  ModelConfig feature_extractor() const {
    const ModelConfig processor = optional_config("processor_config.json");
    if (processor.has("feature_extractor")) return processor.section("feature_extractor");
    return optional_config("preprocessor_config.json");
  }

  /// The path that `rt::make_from` takes: of model.safetensors, or of the index of several such files.
  std::filesystem::path weights() const {
    const std::string whole = "model.safetensors";
    const std::string index = whole + ".index.json";
    return file(!has(whole) && has(index) ? index : whole);
  }

 private:
  std::filesystem::path path_;
};

}  // namespace RAGTAG_NAMESPACE
