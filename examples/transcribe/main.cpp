// The command line of `transcribe`.
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <ragtag/audio.hpp>

#include "../text/weight_flags.hpp"
#include "bf16_flag.hpp"
#include "device_flag.hpp"
#include "outputs.hpp"
#include "transcriber.hpp"

namespace {

namespace models = ragtag::models;

/// A bar on a terminal, for a file that states its length.
std::unique_ptr<ragtag::Progress> progress_of(const std::string& file) {
  if (::isatty(STDERR_FILENO) == 0 || !std::filesystem::is_regular_file(file)) return nullptr;
  const std::optional<double> seconds = ragtag::stated_audio_seconds(file);
  return seconds ? std::make_unique<ragtag::Progress>(file, std::llround(*seconds), "seconds") : nullptr;
}

void transcribe_files(const models::Transcriber& model, const std::vector<std::string>& files,
                      const OutputOptions& options, Outputs& outputs) {
  std::unique_ptr<ragtag::Progress> progress;
  const bool prints_to_terminal = options.folder.empty() && ::isatty(STDOUT_FILENO) != 0;
  const auto on_text = [&](const models::TranscriptPart& part) {
    if (progress) progress->clear();
    if (prints_to_terminal) progress.reset();  // the bar would overwrite the text, which shows the progress itself
    outputs.add(part);
  };
  models::TranscriptStream stream(model, on_text, {.live = options.live});
  for (std::size_t i = 0; i < files.size(); ++i) {
    std::int64_t samples = 0;
    bool is_reading = true;
    const auto consume = [&](models::Samples block) {
      is_reading = false;
      stream.add(block);
      is_reading = true;
      const std::int64_t seconds_before = samples / model.sample_rate;
      samples += std::ssize(block);
      if (progress) progress->advance(samples / model.sample_rate - seconds_before);
    };
    try {
      progress = progress_of(files[i]);
      ragtag::stream_audio({.name = "", .recording = "", .audio = files[i]}, model.sample_rate, consume);
    } catch (const ragtag::Error& error) {  // the other files go on
      if (!is_reading) throw;
      progress.reset();
      outputs.note_unreadable(i, error.what());
      stream.drop_recording();
      continue;
    }
    stream.end_recording();
  }
  stream.flush();
}

/// Without reading and writing.
void print_seconds(const models::Transcriber& model, const std::vector<std::string>& files, int repeats) {
  std::vector<std::vector<float>> recordings;
  for (const std::string& file : files) recordings.push_back(ragtag::read_audio(file, model.sample_rate));
  const std::vector<models::Samples> batch(recordings.begin(), recordings.end());
  for (int i = 0; i < repeats; ++i) {
    const auto start = std::chrono::steady_clock::now();
    model.transcribe_all(batch);
    std::fprintf(stderr, "seconds %.4f\n",
                 std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
}

int run(int argc, char** argv) {
  CLI::App app("Prints a line of text for each audio file, with Whisper, wav2vec2, HuBERT or a model of your own.",
               "transcribe");
  std::string folder;
  std::vector<std::string> files;
  models::TranscribeOptions options;
  OutputOptions output;
  std::string device = "cpu";
  bool bf16 = false;
  int repeats = 0;
  app.add_option("MODEL_DIR", folder, "A folder as Hugging Face publishes it, or as `speech train` wrote it")
      ->required();
  app.add_option("FILE", files, "Audio or video of any length and rate, a pipe, or - for standard input")->required();
  app.add_option("--beam", options.beam, "Hypotheses to keep; 1 is greedy. By default the model's own choice")
      ->check(CLI::Range(1, 100));
  app.add_option("--language", options.language,
                 "For Whisper, such as en; by default the folder's, or else it is detected");
  app.add_flag("--translate", options.translate, "For Whisper: into English");
  app.add_option("--prompt", options.prompt, "For Whisper: text that seems to come before, such as names");
  app.add_flag("!--no-fallback", options.fallback, "For Whisper: never draw a doubtful text again");
  app.add_option("--vad", options.vad, "Silero's weights, so that only speech reaches the model")->type_name("FILE");
  app.add_option("--format", output.format, "By default txt, a line for each file")
      ->check(CLI::IsMember({"txt", "srt", "vtt", "json"}));
  app.add_flag("--words", output.words, "Put each word's times and probability into the JSON");
  CLI::Option* const into_folder =
      app.add_option("--output-dir", output.folder, "Write a file for each recording there")->type_name("DIR");
  app.add_flag("--overwrite", output.overwrite, "Replace files in that folder")->needs(into_folder);
  app.add_flag("--stream", output.live, "Print text at each pause, for sound that comes as it is spoken");
  add_weight_flags(app, options.model.weights);
  add_device_flag(app, device);
  add_bf16_flag(app, bf16);
  app.add_option_function<int>("--threads", ragtag::set_threads, "CPU threads; by default one a core")
      ->check(CLI::Range(1, 1024));
  app.add_option("--repeat", repeats, "Repeat the work so often, and print the seconds to standard error")
      ->check(CLI::Range(0, 1000));
  CLI11_PARSE(app, argc, argv);

  std::ranges::replace(files, std::string("-"), std::string("/dev/stdin"));
  options.times = output.format != "txt";
  Outputs outputs(files, output);
#ifdef RAGTAG_DEVICE_NAME
  const auto model = device == "cpu" ? open_transcriber(folder, options) : open_transcriber_on_device(folder, options);
#else
  const auto model = open_transcriber(folder, options);
#endif
  const ragtag::MixedPrecision mixed{bf16};
  transcribe_files(*model, files, output, outputs);
  if (repeats > 0) print_seconds(*model, files, repeats);
  return outputs.failed ? 1 : 0;
}

}  // namespace

int main(int argc, char** argv) try { return run(argc, argv); } catch (const std::exception& error) {
  std::fprintf(stderr, "transcribe: %s\n", error.what());
  return 1;
}
