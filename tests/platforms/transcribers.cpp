// From samples to text, on the platforms that have neither our programs nor a decoder for audio files.
#include <ragtag/models/transcriber.hpp>

#include "../pretrained/fixtures.hpp"

TEST_CASE("each kind of recogniser gives its text, from a folder whose name is not ASCII") {
  const std::vector<float> chirp = wav_fixture("chirp15000.wav");
  for (const std::string name : {"tiny_whisper", "tiny_wav2vec2"}) {
    const auto model = models::load_transcriber(PatchedFolder(name).path(), {.fallback = false});
    CHECK(model->transcribe(chirp).text ==
          json_fixture("pretrained.json")[name]["chirp15000.wav"]["text"].get<std::string>());
  }
  for (const std::string kind : {"blstm", "conformer", "transducer"}) {
    const auto model = models::load_transcriber(PatchedFolder("format_1/" + kind).path());
    std::vector<float> samples;  // the chirp is low enough to be thinned without a filter
    for (std::size_t i = 0; i < chirp.size(); i += static_cast<std::size_t>(16000 / model->sample_rate))
      samples.push_back(chirp[i]);
    CHECK(model->transcribe(samples).text == "long one");
  }
}
