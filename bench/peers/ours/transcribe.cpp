// wav2vec2 and Whisper, from samples to text.
#include "transcriber.hpp"
#include "weights.hpp"

void ours::transcribe(const Job& job) {
  const std::string folder = job.settings.at("model");
  const bool is_whisper = folder.find("whisper") != std::string::npos;
  const auto model =
      open_transcriber(folder, {.language = is_whisper ? "en" : "", .model = {.weights = weights_of(job)}});
  const std::vector<float> samples = job.read("samples");
  const auto work = [&] { return model->transcribe(samples); };
  std::ofstream(job.folder / (job.contestant + ".txt")) << work().text;
  take_turns(job, work);
}
