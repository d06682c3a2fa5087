// wav2vec2 and Whisper, from samples to text.
#include <ragtag/audio.hpp>

#include "transcriber.hpp"
#include "workloads.hpp"

void ours::transcribe(const Job& job) {
  const std::string folder = job.settings.at("model");
  const bool is_whisper = folder.find("whisper") != std::string::npos;
  const pretrained::Options options{.int8 = job.settings.at("precision") == "int8", .language = is_whisper ? "en" : ""};
  const auto model = pretrained::open_model(pretrained::Folder(folder), options);
  const std::vector<float> samples = rt::read_audio(job.settings.at("audio"), model->sample_rate);
  const auto work = [&] { return model->transcribe(std::array{pretrained::Samples(samples)})[0]; };
  std::ofstream(job.folder / (job.contestant + ".txt")) << work().text;
  take_turns(job, work);
}
