// From FFmpeg's frames, in any sample format and with any channels, to one channel of floats.
#pragma once

extern "C" {
#include <libavutil/frame.h>
#include <libavutil/samplefmt.h>
}

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "ragtag/core/config.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// Takes one channel, or else their mean, and keeps account of what that loses.
class Downmix {
 public:
  explicit Downmix(std::optional<int> channel) : only_(channel) {}

  bool lacks_channel(const AVFrame& frame) const {
    return only_ && (*only_ < 0 || *only_ >= frame.ch_layout.nb_channels);
  }

  /// Valid until the next call.
  std::span<const float> operator()(const AVFrame& frame) {
    const int channels = frame.ch_layout.nb_channels;
    mean_.resize(static_cast<std::size_t>(frame.nb_samples));
    copy_channel(frame, only_.value_or(0), mean_);
    if (channels == 1 || only_) return mean_;

    channel_.resize(mean_.size());
    channels_energy_ += energy_of(mean_);
    for (int index = 1; index < channels; ++index) {
      copy_channel(frame, index, channel_);
      channels_energy_ += energy_of(channel_);
      for (std::size_t i = 0; i < mean_.size(); ++i) mean_[i] += channel_[i];
    }
    sum_energy_ += energy_of(mean_);
    count_ += frame.nb_samples;
    for (float& sample : mean_) sample /= static_cast<float>(channels);
    return mean_;
  }

  /// Unrelated channels have as much energy in their sum as apart. These have lost 17 dB of it, and are not silent.
  bool channels_cancel() const {
    constexpr double silent_power = 1e-8;
    return sum_energy_ < 0.02 * channels_energy_ && channels_energy_ > silent_power * static_cast<double>(count_);
  }

 private:
  /// Without the DC offset.
  static double energy_of(std::span<const float> samples) {
    double sum = 0;
    double squares = 0;
    for (const double sample : samples) {
      sum += sample;
      squares += sample * sample;
    }
    return squares - sum * sum / static_cast<double>(std::max<std::size_t>(samples.size(), 1));
  }

  /// A sample becomes (stored - silence) * scale.
  struct Scaling {
    float silence = 0;
    float scale = 1;
  };

  template <class T>
  static void convert(const AVFrame& frame, int channel, Scaling scaling, std::span<float> out) {
    const bool is_planar = av_sample_fmt_is_planar(static_cast<AVSampleFormat>(frame.format)) != 0;
    const T* in = reinterpret_cast<const T*>(frame.extended_data[is_planar ? channel : 0]) + (is_planar ? 0 : channel);
    const auto stride = static_cast<std::size_t>(is_planar ? 1 : frame.ch_layout.nb_channels);
    for (std::size_t i = 0; i < out.size(); ++i)
      out[i] = (static_cast<float>(in[i * stride]) - scaling.silence) * scaling.scale;
  }

  static void copy_channel(const AVFrame& frame, int channel, std::span<float> out) {
    switch (av_get_packed_sample_fmt(static_cast<AVSampleFormat>(frame.format))) {
      case AV_SAMPLE_FMT_U8: return convert<std::uint8_t>(frame, channel, {.silence = 128, .scale = 0x1p-7F}, out);
      case AV_SAMPLE_FMT_S16: return convert<std::int16_t>(frame, channel, {.scale = 0x1p-15F}, out);
      case AV_SAMPLE_FMT_S32: return convert<std::int32_t>(frame, channel, {.scale = 0x1p-31F}, out);
      case AV_SAMPLE_FMT_S64: return convert<std::int64_t>(frame, channel, {.scale = 0x1p-63F}, out);
      case AV_SAMPLE_FMT_DBL: return convert<double>(frame, channel, {}, out);
      default: return convert<float>(frame, channel, {}, out);
    }
  }

  std::optional<int> only_;
  std::vector<float> mean_, channel_;
  double channels_energy_ = 0;
  double sum_energy_ = 0;
  Int count_ = 0;
};

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
