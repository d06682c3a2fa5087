// The flags for the form of a model's weights, which `transcribe`, `embed` and `generate` share.
#pragma once

#include <CLI/CLI.hpp>
#include <ragtag/models/loading.hpp>

inline void add_weight_flags(CLI::App& command, ragtag::models::Weights& weights) {
  command.add_flag_callback(
      "--int8", [&weights] { weights = ragtag::models::Weights::int8; },
      "Round the weights of products, and their inputs, to 8 bits");
}
