// The frequencies of rotary positions (RoPE; Su and others, 2021), as a model's config.json sets them.
#pragma once

#include <numbers>

#include "ragtag/data/model_config.hpp"

namespace RAGTAG_NAMESPACE::models {

/// One for each pair of a head's features. `rope_type` may be "default"; "linear", which slows all by a factor (Chen
/// and others, 2023); or "llama3", which slows only those whose waves are long beside the context of pretraining.
inline std::vector<double> rotary_frequencies(const ModelConfig& config, std::int64_t head_size) {
  const ModelConfig rope = config.section(config.has("rope_scaling") ? "rope_scaling" : "rope_parameters");
  const std::string type = rope.choice(rope.has("rope_type") ? "rope_type" : "type", {"default", "linear", "llama3"});
  config.expect("partial_rotary_factor", 1);
  config.expect("rope_interleaved", false);
  rope.expect("partial_rotary_factor", 1);
  const double base = rope.get("rope_theta", config.get("rope_theta", 10000.0));
  const double factor = type == "default" ? 1 : rope.get<double>("factor");
  if (base <= 0 || factor <= 0) config.reject("has an impossible 'rope_theta' or 'factor'");
  if (head_size % 2 != 0) config.reject("has heads of an odd size, which cannot be rotated");

  std::vector<double> frequencies;
  for (std::int64_t feature = 0; feature < head_size; feature += 2) {
    const double frequency = std::pow(base, -static_cast<double>(feature) / static_cast<double>(head_size));
    double unscaled_share = 0;
    if (type == "llama3") {
      const double turns = rope.get<double>("original_max_position_embeddings") * frequency / (2 * std::numbers::pi);
      const auto low = rope.get<double>("low_freq_factor");
      const auto high = rope.get<double>("high_freq_factor");
      unscaled_share = turns <= low ? 0 : turns >= high ? 1 : (turns - low) / (high - low);
    }
    frequencies.push_back(std::lerp(frequency / factor, frequency, unscaled_share));
  }
  return frequencies;
}

}  // namespace RAGTAG_NAMESPACE::models
