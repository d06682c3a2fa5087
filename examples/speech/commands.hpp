// The commands of `speech`, and their arguments.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <ragtag/ragtag.hpp>
#include <string>
#include <vector>

#include "settings.hpp"

namespace speech {

/// Where and how a model runs.
struct Machine {
  std::string device = "cpu";
  bool bf16 = false;
  std::int64_t memory_megabytes = 0;  // for one recording; 0 until it is chosen
};

/// Those without a default here are chosen from the corpus.
struct TrainArguments {
  std::string corpus;
  std::string validation;
  std::string folder;
  bool resume = false;

  // The data.
  std::string scan;
  std::string normalize;
  std::string units;
  int subwords = 0;
  std::string noise;
  std::string reverb;
  double min_snr = 5;
  double max_snr = 20;
  double augment_share = 0.5;
  std::int64_t cache_megabytes = 0;

  // The model.
  std::string from;  // a pretrained model's folder
  std::string alphabet;
  std::string language;
  Settings settings;

  // The updates.
  int epochs = 0;
  int batch = 0;
  int batch_frames = 0;
  int accumulate = 1;
  int patience = 0;
  int average = 0;
  Updates updates;
  double checkpoint_seconds = 600;
  std::uint64_t seed = 1;

  /// For a later --resume: "option--epochs" and so on. The value is empty for one that is yet to be chosen.
  std::map<std::string, std::string> notes;
};

/// Those that are left out come from `speech tune`, or else are defaults.
struct SearchArguments {
  std::optional<int> beam;
  int n_best = 0;  // 0 for the best text alone, without a score
  std::string lm;
  std::string lexicon;
  std::string hotwords;
  std::optional<double> lm_weight;
  std::optional<double> word_bonus;
  std::optional<double> unknown_penalty;
  std::optional<double> decoder_weight;
  double hotword_weight = 10;
};

/// Of `eval`, `transcribe`, `align` and `tune`.
struct RunArguments {
  std::string folder;  // of the model
  std::string corpus;
  std::vector<std::string> files;  // to transcribe
  std::string normalize;           // empty for the model's
  SearchArguments search;
  bool show_all = false;
  bool show_aligned = false;
  std::size_t confusions = 10;
};

struct LmArguments {
  std::string text;
  std::string out;
  bool is_corpus = false;
  bool characters = false;
  std::optional<int> order;
  std::string normalize = "none";
};

/// Empty if the folder has no checkpoint.
std::map<std::string, std::string> checkpoint_metadata(const std::string& folder);

/// Returns false if an entry is broken.
bool check_command(const std::string& corpus);
/// Returns false if it was interrupted.
bool train_command(TrainArguments, Machine, ragtag::Ranks&);
void lm_command(const LmArguments&);
void tune_command(const RunArguments&, const Machine&);
void eval_command(const RunArguments&, const Machine&);
/// Returns false if a file was skipped. Its line stays empty, and the others go on.
bool transcribe_command(const RunArguments&, const Machine&);
void align_command(const RunArguments&, const Machine&);

}  // namespace speech
