// whisper.cpp's side of the workload "transcribe": greedy, in English, without timestamps or a second try.
#include <whisper.h>

#include "../worker.hpp"

namespace {

void run(Job job) {
  whisper_context_params model_settings = whisper_context_default_params();
  model_settings.flash_attn = job.contestant.ends_with("flash");
  whisper_context* const context =
      whisper_init_from_file_with_params(job.settings.at("converted").c_str(), model_settings);
  if (context == nullptr) throw std::runtime_error("whisper.cpp cannot load the model");
  whisper_full_params settings = whisper_full_default_params(WHISPER_SAMPLING_GREEDY);
  settings.language = "en";
  settings.no_timestamps = true;
  settings.print_progress = false;
  settings.temperature_inc = 0;
  settings.greedy.best_of = 1;
  settings.n_threads = job.threads;
  job.set_threads = [&settings](int count) { settings.n_threads = count; };

  const std::vector<float> samples = job.read("samples");
  const auto work = [&] {
    if (whisper_full(context, settings, samples.data(), static_cast<int>(samples.size())) != 0)
      throw std::runtime_error("whisper_full failed");
    std::string text;
    for (int i = 0; i < whisper_full_n_segments(context); ++i) text += whisper_full_get_segment_text(context, i);
    return text;
  };
  std::ofstream(job.folder / (job.contestant + ".txt")) << work();
  take_turns(job, work);
}

}  // namespace

int main(int argc, char** argv) { return serve(argc, argv, run); }
