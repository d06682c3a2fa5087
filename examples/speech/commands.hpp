// What the commands of `speech` do.
#pragma once

#include <cstdint>
#include <map>
#include <ragtag/ragtag.hpp>
#include <string>
#include <vector>

namespace speech {

/// The command line.
struct Arguments {
  std::string manifest;
  std::string folder;              // of the model
  std::vector<std::string> files;  // to transcribe
  std::string device = "cpu";
  bool bf16 = false;
  bool show_all = false;
  int beam = 1;

  // The model that `train` makes.
  std::string model = "blstm";
  std::string from;  // a pretrained model's folder
  std::string units = "words";
  int sample_rate = 0;  // 0 for that of the recordings
  int hidden = 128;
  int layers = 2;

  // Its training.
  std::string validation;  // a manifest
  bool resume = false;
  int epochs = 30;
  bool epochs_are_default = false;  // then a small set gets more
  int batch = 16;
  int batch_frames = 0;
  int accumulate = 1;
  int patience = 0;
  int average = 1;
  int cache_megabytes = 24;
  double learning_rate = 5e-3;
  double checkpoint_seconds = 600;
  std::uint64_t seed = 1;
  std::map<std::string, std::string> remembered;  // for a later --resume
};

/// Empty if the folder has no checkpoint.
std::map<std::string, std::string> checkpoint_metadata(const std::string& folder);

/// Returns false if it was interrupted.
bool train_command(const Arguments&, ragtag::Ranks&);
void eval_command(const Arguments&);
/// Returns false if a file could not be read. Its line stays empty, and the others go on.
bool transcribe_command(const Arguments&);
void align_command(const Arguments&);

}  // namespace speech
