// A recording as the model sees it.
#pragma once

#include <ragtag/core/random.hpp>
#include <vector>

#include "manifest.hpp"

namespace speech {

inline constexpr int mel_bands = 40;

struct Utterance {
  std::vector<float> features;  // log-mel frames of 25 ms every 10 ms, each band with mean 0 and variance 1
  std::vector<int> labels{};

  std::size_t frames() const { return features.size() / mel_bands; }

  /// CTC needs a step of the model for each label, and one more between equal neighbours.
  bool fits_labels(std::size_t stride) const;

  /// For training: as if spoken at another pace and through another microphone.
  Utterance perturbed(ragtag::Rng& rng, std::size_t stride) const;
};

/// Features without labels. An error names the recording's file and line.
std::vector<Utterance> read_utterances(const std::vector<Recording>& recordings, int sample_rate);

}  // namespace speech
