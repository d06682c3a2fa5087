#include "utterance.hpp"

#include "audio.hpp"
#include "model.hpp"
#include "progress.hpp"

namespace speech {
namespace {

std::vector<float> features_of(const std::vector<float>& samples, int sample_rate) {
  const rt::Tensor<float, Batch, Time> signal{samples, rt::Lengths<Time>{samples.size()}};
  auto mel = rt::log_mel<Mel>(signal, rt::over<Time>, {.sample_rate = sample_rate});
  mel -= rt::mean<Time>(mel);
  mel /= rt::sqrt(rt::mean<Time>(rt::square(mel))) + 1e-5;
  if (!std::isfinite(rt::item(rt::sum(mel)))) throw std::runtime_error("its samples are far beyond full scale");
  return {mel.values().begin(), mel.values().end()};
}

}  // namespace

bool Utterance::fits_labels(std::size_t stride) const {
  std::size_t steps = labels.size();
  for (std::size_t i = 1; i < labels.size(); ++i) steps += labels[i] == labels[i - 1] ? 1U : 0U;
  return steps <= frames() / stride;
}

// Normalising each recording makes a word's features depend on the words around it. A random gain and a smooth
// random tilt of the spectrum teach the model to look past that.
Utterance Utterance::perturbed(rt::Rng& rng, std::size_t stride) const {
  const auto within = [&](double spread) { return 1 + spread * (2 * rng.uniform() - 1); };
  const double pace = within(0.15);
  const auto gain = static_cast<float>(within(0.2));
  std::array<float, mel_bands> tilt{};
  for (int wave = 0; wave < 4; ++wave) {
    const double height = 0.25 * rng.normal(), step = std::numbers::pi * wave / (mel_bands - 1);
    for (std::size_t band = 0; band < mel_bands; ++band)
      tilt[band] += static_cast<float>(height * std::cos(step * static_cast<double>(band)));
  }
  Utterance changed{{}, labels};
  const double start = 0.5 + static_cast<double>(stride - 1) * rng.uniform();
  for (std::size_t count = 0;; ++count) {
    const auto frame = static_cast<std::size_t>(start + pace * static_cast<double>(count));
    if (frame >= frames()) break;
    for (std::size_t band = 0; band < mel_bands; ++band)
      changed.features.push_back(gain * features[frame * mel_bands + band] + tilt[band]);
  }
  return changed.fits_labels(stride) ? changed : *this;
}

std::vector<Utterance> read_utterances(const std::vector<Recording>& recordings, int sample_rate) {
  std::vector<Utterance> utterances;
  Progress progress("reading", recordings.size());
  for (const Recording& recording : recordings) {
    std::string context = recording.origin;
    try {
      const std::vector<float> samples = read_audio(recording.audio, sample_rate);
      context += recording.audio.string() + ": ";
      utterances.push_back({features_of(samples, sample_rate)});
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(context + error.what());
    }
    progress.advance();
  }
  return utterances;
}

}  // namespace speech
