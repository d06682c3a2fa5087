// How well frames are classified, for silence and for the rest.
#pragma once

#include <array>

#include "ragtag/autodiff/scopes.hpp"
#include "ragtag/losses/frame_errors.hpp"

namespace RAGTAG_NAMESPACE {

/// The errors and the cross-entropy of some frames.
struct FrameCounts {
  static constexpr int bins = 20;  ///< of the histogram

  std::int64_t frames = 0;                     ///< all that were counted
  std::int64_t errors = 0;                     ///< the frames whose likeliest class is not the label
  double summed_cross_entropy = 0;             ///< in nats
  std::array<std::int64_t, bins> histogram{};  ///< of the true label's probability times 20, rounded; 1 is in the last

  /// Errors per frame.
  double error_rate() const { return static_cast<double>(errors) / static_cast<double>(detail::larger(frames, 1)); }

  /// The mean over the frames.
  double cross_entropy() const { return summed_cross_entropy / static_cast<double>(detail::larger(frames, 1)); }

  /// exp(cross_entropy())
  double perplexity() const { return std::exp(cross_entropy()); }

  /// Adds more frames.
  FrameCounts& operator+=(const FrameCounts& more) {
    frames += more.frames;
    errors += more.errors;
    summed_cross_entropy += more.summed_cross_entropy;
    for (std::size_t bin = 0; bin < bins; ++bin) histogram[bin] += more.histogram[bin];
    return *this;
  }
};

/// What `rt::frame_statistics` returns.
struct FrameStatistics {
  FrameCounts all;      ///< every frame
  FrameCounts silence;  ///< those whose label is silence
  FrameCounts speech;   ///< the others

  /// Adds another batch.
  FrameStatistics& operator+=(const FrameStatistics& more) {
    all += more.all;
    silence += more.silence;
    speech += more.speech;
    return *this;
  }
};

/// Frame errors, cross-entropy, perplexity and a histogram, for the frames whose label is `silence_label` and for the
/// rest. The logits are over `..., V`, and the labels of `V` over `...`.
template <AnyTensor Logits, AnyTensor Labels>
typename DimRule<FrameStatistics, detail::FrameErrorRule<Logits, Labels>>::Result frame_statistics(
    const Logits& logits, const Labels& labels, std::int64_t silence_label) {
  const Inference inference;
  const auto errors = frame_errors(logits, labels);
  const TensorOf<ElementOf<Logits>, DimsOf<Labels>> loss = cross_entropy(logits, labels);
  FrameStatistics statistics;
  const auto losses =
      detail::download<ElementOf<Logits>>(detail::array_of(loss).storage, detail::array_of(loss).size());
  for (std::size_t i = 0; const double frame_loss : losses) {
    FrameCounts frame{.frames = 1, .errors = errors.values()[i] > 0 ? 1 : 0, .summed_cross_entropy = frame_loss};
    const double bin = std::round(FrameCounts::bins * std::exp(-frame_loss));
    frame.histogram[bin > 0 ? static_cast<std::size_t>(std::min(bin, FrameCounts::bins - 1.0)) : 0] = 1;
    statistics.all += frame;
    if (labels.values()[i] == silence_label) statistics.silence += frame;
    else statistics.speech += frame;
    ++i;
  }
  return statistics;
}
template <AnyTensor Logits, AnyTensor Labels>
typename detail::FrameErrorRule<Logits, Labels>::Error frame_statistics(const Logits&, const Labels&, std::int64_t);

}  // namespace RAGTAG_NAMESPACE
