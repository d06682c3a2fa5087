// The command line of `transcribe`.
#include <CLI/CLI.hpp>
#include <chrono>
#include <ragtag/audio.hpp>

#include "../text/weight_flags.hpp"
#include "bf16_flag.hpp"
#include "transcriber.hpp"

namespace {

using ragtag::models::Samples;
using ragtag::models::Transcript;

int run(int argc, char** argv) {
  CLI::App app("Prints a line of text for each audio file, with a pretrained Whisper, wav2vec2 or HuBERT model.",
               "transcribe");
  std::string folder;
  std::vector<std::string> files;
  ragtag::models::TranscribeOptions options;
  bool bf16 = false;
  int repeats = 0;
  app.add_option("MODEL_DIR", folder, "A folder as Hugging Face publishes it")->required();
  app.add_option("FILE", files, "WAV, FLAC, Ogg, MP3 and others, of any length and rate; it may be a pipe")->required();
  app.add_option("--beam", options.beam, "Hypotheses to keep; by default the folder's, or else 1, which is greedy")
      ->check(CLI::Range(1, 100));
  app.add_option("--language", options.language,
                 "For Whisper, such as en; by default the folder's, or else it is detected");
  add_weight_flags(app, options.model.weights);
  add_bf16_flag(app, bf16);
  app.add_option_function<int>("--threads", ragtag::set_threads, "CPU threads; by default one a core")
      ->check(CLI::Range(1, 1024));
  app.add_option("--repeat", repeats, "Repeat the work so often, and print the seconds to standard error")
      ->check(CLI::Range(0, 1000));
  CLI11_PARSE(app, argc, argv);

  const auto model = open_transcriber(folder, options);
  const ragtag::MixedPrecision mixed{bf16};
  bool failed = false;
  for (std::size_t next = 0; next < files.size();) {
    std::vector<std::vector<float>> recordings;
    for (std::size_t samples = 0; next < files.size() && samples < model->longest_piece; ++next) {
      recordings.emplace_back();
      try {
        recordings.back() = ragtag::read_audio(files[next], model->sample_rate);
      } catch (const ragtag::Error& error) {  // its line stays empty, and the other files go on
        std::fprintf(stderr, "transcribe: %s\n", error.what());
        failed = true;
      }
      samples += recordings.back().size();
    }
    const std::vector<Samples> batch(recordings.begin(), recordings.end());
    for (std::size_t file = next - recordings.size(); const Transcript& line : model->transcribe_all(batch)) {
      std::cout << line.text << '\n' << std::flush;
      if (line.truncated) {
        std::fprintf(stderr,
                     "transcribe: %s: the model reached its limit of tokens even in a short piece, so words may be "
                     "repeated or missing\n",
                     files[file].c_str());
        failed = true;
      }
      ++file;
    }
    for (int i = 0; i < repeats; ++i) {
      const auto start = std::chrono::steady_clock::now();
      model->transcribe_all(batch);
      std::fprintf(stderr, "seconds %.4f\n",
                   std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
  }
  if (!std::cout) throw std::runtime_error("cannot write to standard output");
  return failed ? 1 : 0;
}

}  // namespace

int main(int argc, char** argv) try { return run(argc, argv); } catch (const std::exception& error) {
  std::fprintf(stderr, "transcribe: %s\n", error.what());
  return 1;
}
