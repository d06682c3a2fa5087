// The tokens that have a role, such as "eos_token", by the files beside a tokenizer's vocabulary.
#pragma once

#include <optional>

#include "ragtag/data/model_folder.hpp"

namespace RAGTAG_NAMESPACE::detail::tokenizer {

/// In tokenizer_config.json, a special token is a string or an object that holds one. Older folders have it in
/// special_tokens_map.json.
inline std::optional<std::string> special_token(const ModelFolder& folder, const std::string& key) {
  for (const char* name : {"tokenizer_config.json", "special_tokens_map.json"}) {
    const ModelConfig config = folder.optional_config(name);
    if (!config.has(key)) continue;
    return config.json()[key].is_object() ? config.section(key).get<std::string>("content")
                                          : config.get<std::string>(key);
  }
  return {};
}

}  // namespace RAGTAG_NAMESPACE::detail::tokenizer
