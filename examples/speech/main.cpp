// The command line of `speech`.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <ragtag/core/threads.hpp>

#include "commands.hpp"

namespace {

speech::Engine engine_for(const std::string& device) {
  if (device == "cpu") return speech::cpu_engine();
#ifdef RAGTAG_DEVICE_NAME
  if (device == RAGTAG_DEVICE_NAME) return speech::device_engine();
#endif
  if (device == "cuda")
    throw std::runtime_error("this build has no CUDA; with nvcc installed, `./run speech --device cuda` makes one");
  throw std::runtime_error("--device must be cpu or cuda, but is '" + device + "'");
}

int run(int argc, char** argv) {
  CLI::App app("Trains a speech recogniser on your recordings, and runs it.", "speech");
  app.require_subcommand(1);
  app.footer(
      "  speech train MANIFEST --out DIR [--epochs N] [--threads N] [--seed N]\n"
      "  speech eval DIR MANIFEST\n"
      "  speech transcribe DIR FILE...\n\n"
      "Each line of a manifest is an audio path (relative to the manifest), a tab and the transcript.\n"
      "Audio may be WAV, FLAC, Ogg or MP3, at any rate and with any number of channels.\n"
      "`speech train --help` lists a command's options.");

  std::string manifest, folder, device = "cpu";
  std::vector<std::string> files;
  speech::Settings settings;
  speech::TrainOptions options;
  bool show_all = false;
  const auto count_up_to = [](int most) { return CLI::Range(1, most); };

  CLI::App* train = app.add_subcommand("train", "Train a CTC model, and write it to DIR/model.safetensors");
  train->option_defaults()->always_capture_default();
  train->add_option("MANIFEST", manifest, "The recordings to learn from")->required();
  train->add_option("--out", folder, "The folder for the model")->type_name("DIR")->required();
  train->add_option("--epochs", options.epochs, "Passes over the recordings")->check(count_up_to(1'000'000));
  train->add_option("--seed", options.seed, "Decides the first weights, the order and the dropout");
  train->add_option("--units", settings.units, "What the model writes; characters can spell new words")
      ->check(CLI::IsMember({"words", "characters"}));
  train->add_option("--model", settings.model, "The kind of network")->check(CLI::IsMember({"blstm", "conformer"}));
  train->add_option("--batch", options.batch, "Recordings in one update")->check(count_up_to(65536));
  train->add_option("--learning-rate", options.learning_rate, "The peak of the one-cycle schedule")
      ->check(CLI::Range(1e-9, 10.0));
  train->add_option("--layers", settings.layers, "BLSTM layers or Conformer blocks")
      ->check(count_up_to(speech::max_layers));
  train->add_option("--hidden", settings.hidden, "Units in each direction, or the Conformer's width")
      ->check(count_up_to(speech::max_hidden));
  train->add_option("--rate", settings.sample_rate, "The model's sample rate in Hz")
      ->check(CLI::Range(speech::min_sample_rate, speech::max_sample_rate));

  CLI::App* eval = app.add_subcommand("eval", "Print the misheard recordings of a manifest, and the word error rate");
  eval->add_option("DIR", folder, "The folder of a trained model")->required();
  eval->add_option("MANIFEST", manifest, "The recordings to test on")->required();
  eval->add_flag("--all", show_all, "Print the correct transcripts too");

  CLI::App* transcribe = app.add_subcommand("transcribe", "Print a line of words for each audio file");
  transcribe->add_option("DIR", folder, "The folder of a trained model")->required();
  transcribe->add_option("FILE", files, "Audio files")->required();

  for (CLI::App* command : {&app, train, eval, transcribe}) {
    if (command != &app) command->footer("");
    command->add_option("--device", device, "cpu, or cuda for the GPU");
    command->add_option_function<int>("--threads", ragtag::set_threads, "CPU threads; by default one a core")
        ->check(count_up_to(1024));
  }
  CLI11_PARSE(app, argc, argv);

  const speech::Engine engine = engine_for(device);
  if (*train) speech::train_command(engine, manifest, folder, settings, options);
  if (*eval) speech::eval_command(engine, folder, manifest, show_all);
  if (*transcribe) speech::transcribe_command(engine, folder, files);
  if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "speech: %s\n", error.what());
    return 1;
  }
}
