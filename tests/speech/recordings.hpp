// Recordings made of tones, which a small model learns in a second.
#pragma once

#include <sndfile.h>

#include "support.hpp"

/// 0.2 s at each pitch, fading in and out.
inline std::vector<float> tones(const std::vector<double>& pitches, int rate) {
  std::vector<float> samples;
  for (const double pitch : pitches) {
    for (int i = 0; i < rate / 5; ++i) {
      const double phase = 2 * std::numbers::pi * i / rate;
      samples.push_back(static_cast<float>(0.1 * (1 - std::cos(5 * phase)) * std::sin(pitch * phase)));
    }
  }
  return samples;
}

/// The signal is all in the last channel, so that only the mean of the channels gives it back.
inline void write_audio(const std::filesystem::path& path, const std::vector<float>& samples, int rate, int channels,
                        int format) {
  SF_INFO info{0, rate, channels, format, 0, 0};
  SNDFILE* file = sf_open(path.c_str(), SFM_WRITE, &info);
  REQUIRE(file != nullptr);
  std::vector<float> frame(static_cast<std::size_t>(channels));
  for (const float sample : samples) {
    frame.back() = sample * static_cast<float>(channels);
    sf_writef_float(file, frame.data(), 1);
  }
  sf_close(file);
}
