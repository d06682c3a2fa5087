// What the page calls: a model of `speech train`, which it has written to /model. Each call gives null, or else an
// error.
#include <ragtag/models/transcriber.hpp>

namespace models = ragtag::models;

namespace {

std::unique_ptr<models::RecognizerTranscriber<>> recognizer;
models::recognizer::Features features;
models::Transcript transcript;

const char* error_of(const auto& action) {
  static std::string message;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}

}  // namespace

extern "C" {

const char* load_model() {
  return error_of([] {
    recognizer = std::make_unique<models::RecognizerTranscriber<>>("/model", models::TranscribeOptions{.times = true});
  });
}
int sample_rate() { return recognizer->sample_rate; }

const char* transcribe(const float* samples, std::size_t count) {
  return error_of([&] {
    transcript = recognizer->transcribe({samples, count});
    features = recognizer->design.features_of({samples, count});
  });
}

/// Frame after frame, with the lowest band first.
const float* spectrogram() { return features.values().data(); }
std::size_t spectrogram_size() { return features.values().size(); }
int bands() { return models::recognizer::mel_bands; }

std::size_t word_count() { return transcript.words.size(); }
const char* word_text(std::size_t i) { return transcript.words[i].text.c_str(); }
double word_start(std::size_t i) { return transcript.words[i].start; }
double word_end(std::size_t i) { return transcript.words[i].end; }
}
