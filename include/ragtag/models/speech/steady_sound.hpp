// Tells silence, a tone or noise from speech, whose level rises and falls with each syllable.
#pragma once

#include <algorithm>

#include "ragtag/models/parts/dims.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct WideBands : Dim<12> {};

/// The median over 110 ms around each frame of 10 ms, which removes clicks and evens out noise.
inline std::vector<float> smoothed_levels(std::span<const float> levels) {
  constexpr std::size_t width = 11;
  std::vector<float> medians;
  for (std::size_t first = 0; first + width <= levels.size(); ++first) {
    std::array<float, width> around{};
    std::ranges::copy(levels.subspan(first, width), around.begin());
    std::ranges::nth_element(around, around.begin() + width / 2);
    medians.push_back(around[width / 2]);
  }
  return medians;
}

/// Whether some level stands 8 dB over one in the second before it, and over one in the second after. A sound that
/// only starts or stops has no such peak. A short clip may be cut close to its word, so there one side is enough.
inline bool has_syllable(std::span<const float> levels) {
  constexpr std::size_t second = 100;
  constexpr float rise = 0.8F * std::numbers::ln10_v<float>;
  if (levels.empty()) return false;
  if (levels.size() < 3 * second / 2) return std::ranges::max(levels) - std::ranges::min(levels) > rise;
  for (std::size_t now = 1; now < levels.size(); ++now) {
    const float before = std::ranges::min(levels.first(now).last(std::min(now, second)));
    const float after = std::ranges::min(levels.subspan(now, std::min(levels.size() - now, second)));
    if (levels[now] - std::max(before, after) > rise) return true;
  }
  return false;
}

/// No band between 150 and 4000 Hz has a syllable. What lies 50 dB under the loudest band does not count.
inline bool is_steady(models::Samples piece, int sample_rate) {
  if (std::ssize(piece) < sample_rate / 10) return true;
  const LogMelOptions options{
      .sample_rate = sample_rate, .low_hz = 150, .high_hz = std::min(4000.0, sample_rate / 2.0)};
  const auto all = log_mel<WideBands>(models::signals_of({&piece, 1}), over<models::Time>, options);
  const float lowest = std::ranges::max(all.values()) - 5 * std::numbers::ln10_v<float>;
  const auto bands = static_cast<std::size_t>(size<WideBands>(all));
  for (std::size_t band = 0; band < bands; ++band) {
    std::vector<float> levels;
    for (std::size_t i = band; i < all.values().size(); i += bands) levels.push_back(std::max(all.values()[i], lowest));
    if (has_syllable(smoothed_levels(levels))) return false;
  }
  return true;
}

/// The whole seconds in which the sound is not steady.
inline std::int64_t changing_seconds(models::Samples piece, int sample_rate) {
  const auto second = static_cast<std::size_t>(sample_rate);
  std::int64_t count = 0;
  for (; piece.size() >= second; piece = piece.subspan(second))
    count += is_steady(piece.first(second), sample_rate) ? 0 : 1;
  return count;
}

}  // namespace RAGTAG_NAMESPACE::detail
