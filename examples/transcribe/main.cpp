// The command line of `transcribe`.
#include <CLI/CLI.hpp>
#include <chrono>
#include <ragtag/audio.hpp>

#include "bf16_flag.hpp"
#include "transcriber.hpp"

namespace {

using pretrained::Samples;
using pretrained::Transcript;

/// As many pieces from the front as fit in a batch, which has no more samples than the longest piece may have.
std::span<const Samples> first_batch(std::span<const Samples> pieces, const pretrained::Transcriber& model) {
  std::size_t count = 0;
  std::size_t samples = 0;
  for (; count < pieces.size() && count < model.most_pieces; ++count) {
    samples += pieces[count].size();
    if (samples > model.longest_piece) break;
  }
  return pieces.first(count);
}

/// Long recordings are cut into pieces, and the pieces of all are batched together.
std::vector<Transcript> transcribe(const pretrained::Transcriber& model,
                                   const std::vector<std::vector<float>>& recordings) {
  std::vector<Samples> pieces;
  std::vector<std::size_t> owners;
  for (std::size_t i = 0; i < recordings.size(); ++i) {
    for (const Samples piece : pretrained::pieces_of(recordings[i], model)) pieces.push_back(piece);
    owners.resize(pieces.size(), i);
  }
  std::vector<Transcript> lines(recordings.size());
  for (std::size_t done = 0; done < pieces.size();) {
    for (const Transcript& piece : model.transcribe(first_batch(std::span(pieces).subspan(done), model))) {
      Transcript& line = lines[owners[done]];
      line.truncated |= piece.truncated;
      for (const std::string& word : ragtag::split_words(piece.text))
        line.text.append(line.text.empty() ? "" : " ").append(word);
      ++done;
    }
  }
  return lines;
}

int run(int argc, char** argv) {
  CLI::App app("Prints a line of text for each audio file, with a pretrained wav2vec2 or Whisper model.", "transcribe");
  std::string folder;
  std::vector<std::string> files;
  pretrained::Options options;
  bool bf16 = false;
  int repeats = 0;
  app.add_option("MODEL_DIR", folder, "A folder as Hugging Face publishes it")->required();
  app.add_option("FILE", files, "WAV, FLAC, Ogg, MP3 and others, of any length and rate; it may be a pipe")->required();
  app.add_option("--beam", options.beam, "Hypotheses to keep; 1, the default, is greedy")->check(CLI::Range(1, 100));
  app.add_option("--language", options.language,
                 "For Whisper, such as en; by default the folder's, or else it is detected");
  app.add_flag("--int8", options.int8, "Round the products of linear layers, convolutions and attention to 8 bits");
  add_bf16_flag(app, bf16);
  app.add_option_function<int>("--threads", ragtag::set_threads, "CPU threads; by default one a core")
      ->check(CLI::Range(1, 1024));
  app.add_option("--repeat", repeats, "Repeat the work so often, and print the seconds to standard error")
      ->check(CLI::Range(0, 1000));
  CLI11_PARSE(app, argc, argv);

  const auto model = pretrained::open_model(pretrained::Folder(folder), options);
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
    for (std::size_t file = next - recordings.size(); const Transcript& line : transcribe(*model, recordings)) {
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
      transcribe(*model, recordings);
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
