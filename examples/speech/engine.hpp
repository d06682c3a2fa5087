// Training and recognition on one backend. Each backend compiles engine_impl.hpp in a file of its own.
#pragma once

#include <cstdint>

#include "settings.hpp"
#include "utterance.hpp"

namespace speech {

struct TrainOptions {
  int epochs = 30;
  int batch = 16;
  double learning_rate = 5e-3;
  std::uint64_t seed = 1;
};

struct Engine {
  /// Prints a line for each epoch, and saves the model.
  void (*train)(std::vector<Utterance> utterances, const Settings&, const TrainOptions&,
                const std::filesystem::path& model_file);

  /// A transcript for each utterance.
  std::vector<std::string> (*recognize)(const std::vector<Utterance>&, const Settings&,
                                        const std::filesystem::path& model_file);
};

Engine cpu_engine();

/// Only in a build with RAGTAG_DEVICE. It throws at once if there is no such device.
Engine device_engine();

}  // namespace speech
