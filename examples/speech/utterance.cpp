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

bool Utterance::fits_labels() const {
  std::size_t steps = labels.size();
  for (std::size_t i = 1; i < labels.size(); ++i) steps += labels[i] == labels[i - 1] ? 1U : 0U;
  return steps <= frames() / stacked_frames;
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
