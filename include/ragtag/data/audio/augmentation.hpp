// Noise and reverberation from folders of recordings, such as MUSAN and the impulse responses of Ko and others (2017).
#pragma once

extern "C" {
#include <libavutil/tx.h>
}

#include <bit>
#include <complex>

#include "ragtag/core/random.hpp"
#include "ragtag/data/audio/measure.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

inline double power_of(std::span<const float> samples) {
  double squares = 0;
  for (const double sample : samples) squares += sample * sample;
  return squares / static_cast<double>(std::max<std::size_t>(samples.size(), 1));
}

/// FFmpeg's transform, which does not normalise.
class ComplexFourier {
 public:
  using Values = std::vector<std::complex<float>>;

  ComplexFourier(std::size_t size, bool inverse) {
    AVTXContext* context = nullptr;
    const float scale = 1;
    const int code =
        av_tx_init(&context, &run_, AV_TX_FLOAT_FFT, inverse ? 1 : 0, static_cast<int>(size), &scale, AV_TX_UNALIGNED);
    if (code < 0) fail("cannot make a Fourier transform of size ", size, ": ", ffmpeg_message(code));
    context_.reset(context);
  }

  Values operator()(Values values) const {
    Values result(values.size());
    run_(context_.get(), result.data(), values.data(), sizeof values[0]);
    return result;
  }

 private:
  struct Deleter {
    void operator()(AVTXContext* context) const { av_tx_uninit(&context); }
  };
  std::unique_ptr<AVTXContext, Deleter> context_;
  av_tx_fn run_ = nullptr;
};

/// The full convolution, by overlap-add.
inline std::vector<float> convolved(std::span<const float> samples, std::span<const float> kernel) {
  const std::size_t size = std::bit_ceil(std::max<std::size_t>(2 * kernel.size(), 1024));
  const ComplexFourier forward(size, /*inverse=*/false);
  const ComplexFourier inverse(size, /*inverse=*/true);
  const auto spectrum_of = [&](std::span<const float> part) {
    ComplexFourier::Values padded(part.begin(), part.end());
    padded.resize(size);
    return forward(std::move(padded));
  };
  const ComplexFourier::Values response = spectrum_of(kernel);
  const std::size_t block = size - kernel.size() + 1;
  std::vector<float> sum(samples.size() + size);
  for (std::size_t first = 0; first < samples.size(); first += block) {
    ComplexFourier::Values spectrum = spectrum_of(samples.subspan(first, std::min(block, samples.size() - first)));
    for (std::size_t i = 0; i < size; ++i) spectrum[i] *= response[i];
    const ComplexFourier::Values part = inverse(std::move(spectrum));
    for (std::size_t i = 0; i < size; ++i) sum[first + i] += part[i].real() / static_cast<float>(size);
  }
  sum.resize(samples.size() + kernel.size() - 1);
  return sum;
}

}  // namespace detail

/// Adds noise at a signal-to-noise ratio in decibels, by their mean powers. Noise that is too short is repeated, and
/// silent noise adds nothing.
inline std::vector<float> add_noise(std::vector<float> samples, std::span<const float> noise, double snr_db) {
  if (noise.empty()) return samples;
  std::vector<float> tiled(samples.size());
  for (std::size_t i = 0; i < tiled.size(); ++i) tiled[i] = noise[i % noise.size()];
  const double noise_power = detail::power_of(tiled);
  if (noise_power == 0) return samples;
  const double gain = std::sqrt(detail::power_of(samples) / noise_power) * std::pow(10, -snr_db / 20);
  for (std::size_t i = 0; i < samples.size(); ++i) samples[i] += static_cast<float>(gain * tiled[i]);
  return samples;
}

/// Convolves with a room's impulse response. The result keeps the samples' length and power, and their timing: the
/// response's peak counts as no delay.
inline std::vector<float> reverberate(std::span<const float> samples, std::span<const float> impulse_response) {
  if (detail::power_of(impulse_response) == 0) detail::fail("reverberate: the impulse response is silent");
  const auto peak = std::ranges::max_element(impulse_response, {}, [](float sample) { return std::abs(sample); });
  std::vector<float> heard = detail::convolved(samples, impulse_response);
  heard.erase(heard.begin(), heard.begin() + (peak - impulse_response.begin()));
  heard.resize(samples.size());
  const double power = detail::power_of(heard);
  const auto gain = static_cast<float>(power > 0 ? std::sqrt(detail::power_of(samples) / power) : 0);
  for (float& sample : heard) sample *= gain;
  return heard;
}

/// The recordings in a folder and below it, to draw from at random. They are read as they are drawn.
class SoundFolder {
 public:
  /// Takes the files with an audio extension, and decodes each once. Throws `FileError` if there is none, or if one is
  /// damaged or silent.
  SoundFolder(const std::filesystem::path& folder, int sample_rate) : sample_rate_(sample_rate) {
    for (const std::filesystem::path& file : detail::files_below(folder, detail::has_audio_extension))
      sounds_.push_back(detail::whole_file(file, file, "", ""));
    if (sounds_.empty()) detail::fail<FileError>(folder.string(), " holds no recordings");
    for (const AudioInfo& info : measure_audio(sounds_, sample_rate)) {
      if (!info.problem.empty()) throw FileError(info.problem);
      if (info.peak == 0) detail::fail<FileError>(sounds_[lengths_.size()].name, " is silent");
      lengths_.push_back(info.samples);
    }
  }

  /// All of one recording.
  std::vector<float> draw(Rng& rng) const {
    return read_audio(sounds_.data()[rng.below(std::ssize(sounds_))], sample_rate_);
  }

  /// About `samples` from a random place in one recording, or all of it if it has no more.
  std::vector<float> draw(Rng& rng, std::int64_t samples) const {
    const std::int64_t chosen = rng.below(std::ssize(sounds_));
    const std::int64_t start = rng.below(std::max<std::int64_t>(lengths_.data()[chosen] - samples, 0) + 1);
    const std::int64_t end = std::min(start + samples, lengths_.data()[chosen]);
    const TimeSpan part{.start = static_cast<double>(start) / sample_rate_,
                        .end = static_cast<double>(end) / sample_rate_};
    return read_audio(sounds_.data()[chosen].audio, sample_rate_, part);
  }

 private:
  int sample_rate_;
  std::vector<Utterance> sounds_;
  std::vector<std::int64_t> lengths_;
};

}  // namespace RAGTAG_NAMESPACE
