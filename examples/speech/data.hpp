// Recordings as the models see them.
#pragma once

#include <ragtag/audio.hpp>
#include <ragtag/train.hpp>

#include "settings.hpp"

namespace speech {

using rt::Batch;
using rt::models::Time;
using rt::models::Words;

struct Utterances {
  Features features;
  Transcripts words;
  RAGTAG_STATE(features, words);
};

using Data = rt::Dataset<Utterances>;

/// For a pretrained model, those are the samples.
Features features_of(const std::vector<float>& samples, const Settings& settings);

/// A batch of one.
Utterances utterance_of(const std::vector<float>& samples, const std::vector<int>& labels, const Settings& settings);

/// A corpus, and what a scan of its audio found.
struct Recordings {
  std::vector<rt::Utterance> utterances;
  std::vector<rt::AudioInfo> audio;
  bool is_estimate = false;  // then most recordings have not been read yet
};

/// Reads all audio once, or with `estimate` only a sample of it. Throws for the first file that is found unusable.
Recordings scan_recordings(std::vector<rt::Utterance> utterances, int sample_rate, bool estimate);

/// Other rooms and other noises, for training.
struct Surroundings {
  std::optional<rt::SoundFolder> impulse_responses{};
  std::optional<rt::SoundFolder> noises{};
  double share = 0;  // the chance of each
  double min_snr = 0;
  double max_snr = 0;

  std::vector<float> operator()(std::vector<float> samples, rt::Rng& rng) const;
};

struct DataOptions {
  std::int64_t memory_megabytes = 0;  // for one recording
  std::int64_t cache_megabytes = 0;   // for features, unless the surroundings change them
  Surroundings surroundings{};
  bool verbose = true;
};

/// Recordings that are too short for their transcripts or too long for memory are left out, and named on standard
/// error. If the scan was an estimate, that and damage show only as they are loaded, and they are then empty sequences.
Data make_data(Recordings recordings, const Settings& settings, DataOptions options);

/// For training: as if spoken at another speed and through another microphone.
Data perturbed(const Data& data, const Settings& settings);

}  // namespace speech
