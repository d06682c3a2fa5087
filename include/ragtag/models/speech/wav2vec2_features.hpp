// wav2vec2's feature extractor: strided convolutions that turn 16,000 samples a second into 50 frames. The first has
// 100 times as many results as it has samples, so a recording goes through in chunks.
#pragma once

#include <map>

#include "ragtag/models/parts/dims.hpp"

namespace RAGTAG_NAMESPACE::models::wav2vec2 {

/// The one channel of a recording.
struct Mono : Dim<1> {};
/// The channels of the convolutions.
struct Channels : Dim<> {};

/// How many samples lie between two results of some convolutions, and under one.
struct ReceptiveField {
  std::int64_t hop = 1;
  std::int64_t window = 1;

  /// With one more convolution.
  ReceptiveField then(const ConvOptions& conv) const {
    return {.hop = hop * conv.stride[0], .window = window + hop * (conv.kernel[0] - 1)};
  }

  /// Of one recording, for so many results each. They overlap so that each result comes from just one.
  template <class Signal>
  std::vector<Signal> chunks(const Signal& samples, std::int64_t results) const {
    std::vector<Signal> all;
    for (std::int64_t start = 0; start == 0 || start + window <= lengths<Time>(samples)[0]; start += results * hop)
      all.push_back(slice<Time>(samples, {.start = start, .end = start + (results - 1) * hop + window}));
    return all;
  }
};

/// A convolution, perhaps a norm, and a GELU.
template <class In, class E>
struct ConvLayer {
  Conv1d<In, Channels, E> conv;
  std::optional<LayerNorm<Channels, E>> layer_norm;
  RAGTAG_MODULE(conv, layer_norm);

  /// The norm is over each frame's channels.
  auto operator()(const Tensor<E, Batch, Time, In>& x) const {
    return layer_norm ? gelu((*layer_norm)(conv(x, over<Time>))) : ragtag::apply(x, over<Time>, conv, gelu);
  }
};

/// All the convolutions.
template <class E>
struct FeatureExtractor {
  std::map<int, ConvLayer<Mono, E>> first;
  std::map<int, ConvLayer<Channels, E>> later;
  bool normalizes_over_time = true;  ///< the base model's only norm is of each channel of the first, over a recording
  RAGTAG_MODULE_AS("conv_layers, conv_layers, ", first, later, normalizes_over_time);  // one list in the file

  using Signal = Tensor<E, Batch, Time, Mono>;
  using Frames = Tensor<E, Batch, Time, Channels>;

  /// From samples to frames, a recording at a time.
  Frames operator()(const Tensor<E, Batch, Time>& samples) const {
    auto frames = zeros<E, Batch, Time, Channels>(Lengths<Time>{}, channels());
    for (std::int64_t i = 0; i < size<Batch>(samples); ++i) {
      const Frames own = of_recording(expand<Mono>(take(samples, std::array{i})));
      frames = i == 0 ? own : concat<Batch, Batch, Batch>(frames, own);
    }
    return frames;
  }

 private:
  struct Statistics {
    Tensor<E, Batch, Channels> mean, gain;
  };

  Size<Channels> channels() const { return Size<Channels>{size<Channels>(first.at(0).layer_norm->weight)}; }

  Frames of_recording(const Signal& samples) const {
    const ConvLayer<Mono, E>& start = first.at(0);
    const Statistics statistics = normalizes_over_time ? statistics_of(samples) : Statistics{};
    const auto normalized = [](auto y, auto mean, auto gain, auto bias) { return gelu((y - mean) * gain + bias); };
    ReceptiveField field = ReceptiveField{}.then(start.conv.options);
    for (const auto& entry : later) field = field.then(entry.second.conv.options);
    std::optional<Frames> frames;
    for (const Signal& chunk : field.chunks(samples, 96)) {
      Frames x = normalizes_over_time ? fuse(normalized, start.conv(chunk, over<Time>), statistics.mean,
                                             statistics.gain, *start.layer_norm->bias)
                                      : start(chunk);
      for (const auto& entry : later) x = entry.second(x);
      frames = frames ? concat<Time, Time, Time>(*frames, x) : x;
    }
    return *frames;
  }

  /// Of each channel of the first convolution, over a whole recording.
  Statistics statistics_of(const Signal& samples) const {
    const ConvLayer<Mono, E>& start = first.at(0);
    const ReceptiveField field = ReceptiveField{}.then(start.conv.options);
    const std::int64_t count = std::max<std::int64_t>(lengths<Time>(samples)[0] - field.window, 0) / field.hop + 1;
    Tensor<E, Batch, Channels> origin;  // near the mean, so that no digits of the variance cancel
    auto total = zeros<E, Batch, Channels>(Size<Batch>{1}, channels());
    auto squares = total;
    for (const Signal& chunk : field.chunks(samples, 256)) {
      Frames y = start.conv(chunk, over<Time>);
      if (!origin.has_values()) origin = mean<Time>(y);
      y -= origin;
      total += sum<Time>(y);
      squares += sum<Time>(square(std::move(y)));
    }
    const auto variance = relu(squares / count - square(total / count));
    return {
        .mean = origin + total / count,
        .gain = fuse([](auto v, auto weight) { return weight / sqrt(v + 1e-5); }, variance, start.layer_norm->weight)};
  }
};

}  // namespace RAGTAG_NAMESPACE::models::wav2vec2
