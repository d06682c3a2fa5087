// The flags for the form of a model's weights, which `transcribe`, `embed` and `generate` share.
#pragma once

#include <CLI/CLI.hpp>
#include <ragtag/models/loading.hpp>

inline void add_weight_flags(CLI::App& command, ragtag::Weights& weights) {
  CLI::Option* const int8 = command.add_flag_callback(
      "--int8", [&weights] { weights = ragtag::Weights::int8; },
      "Round the weights of products, and their inputs, to 8 bits");
  command
      .add_flag_callback(
          "--int4", [&weights] { weights = ragtag::Weights::int4; }, "Likewise, but linear layers' weights to 4 bits")
      ->excludes(int8);
}
