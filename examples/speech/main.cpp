// The command line of `speech`.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <ragtag/ragtag.hpp>

#include "../transcribe/bf16_flag.hpp"
#include "commands.hpp"
#include "ranks.hpp"
#include "run_options.hpp"
#include "settings.hpp"

namespace {

CLI::Range count_up_to(int most) { return {1, most}; }

/// Returns the options that a checkpoint remembers.
std::vector<CLI::Option*> add_train_options(CLI::App& train, speech::Arguments& a) {
  train.option_defaults()->always_capture_default();
  train.add_option("MANIFEST", a.manifest, "The recordings to learn from")->required();
  train.add_option("--out", a.folder, "The folder for the model, its checkpoint and TensorBoard's files")
      ->type_name("DIR")
      ->check(run_options::not_empty)
      ->required();
  train.add_flag("--resume", a.resume, "Go on from DIR's checkpoint, with its options");
  return {
      add_bf16_flag(train, a.bf16),
      train.add_option("--checkpoint-seconds", a.checkpoint_seconds, "Between checkpoints within an epoch")
          ->check(CLI::Range(0.0, 1e9)),
      train.add_option("--cache", a.cache_megabytes, "Megabytes of features to keep in memory")
          ->check(CLI::Range(0, 100'000'000)),
      train.add_option("--validation", a.validation, "Recordings to measure the loss on after each epoch")
          ->type_name("MANIFEST"),
      train.add_option("--from", a.from, "A pretrained wav2vec2, whose top --layers are fine-tuned")
          ->type_name("MODEL_DIR"),
      train
          .add_option("--epochs", a.epochs,
                      "Passes over the recordings; 60 for a transducer, and more for under 500 recordings")
          ->check(count_up_to(1'000'000)),
      train.add_option("--seed", a.seed, "Decides the first weights, the order and the dropout"),
      train.add_option("--units", a.units, "What the model writes; characters can spell new words")
          ->check(CLI::IsMember({"words", "characters"})),
      train.add_option("--model", a.model, "The kind of network")->check(CLI::IsMember(speech::model_kinds)),
      train.add_option("--layers", a.layers, "Recurrent layers or Conformer blocks")
          ->check(count_up_to(speech::max_layers)),
      train.add_option("--hidden", a.hidden, "Units in each direction, or the model's width")
          ->check(count_up_to(speech::max_hidden)),
      train.add_option("--sample-rate", a.sample_rate, "The model's, in Hz; by default the recordings', up to 16000")
          ->default_str("")
          ->check(CLI::Range(speech::min_sample_rate, speech::max_sample_rate)),
      train.add_option("--batch", a.batch, "The most recordings in a batch; 8 for a transducer")
          ->check(count_up_to(65536)),
      train.add_option("--batch-frames", a.batch_frames, "The most frames in a batch; 0 for no limit")
          ->check(CLI::Range(0, 1'000'000'000)),
      train.add_option("--accumulate", a.accumulate, "Batches in one update")->check(count_up_to(65536)),
      train.add_option("--learning-rate", a.learning_rate, "The peak of the one-cycle schedule")
          ->check(CLI::Range(1e-9, 10.0)),
      train
          .add_option("--patience", a.patience,
                      "Stop after so many epochs without a lower loss, and keep the best; 0 for never")
          ->check(CLI::Range(0, 1'000'000)),
      train.add_option("--average", a.average, "End with the mean of the last so many epochs' models")
          ->check(count_up_to(1000))};
}

/// Checkpoints of the first release hold only the options that were given. These defaults have changed since.
run_options::Notes with_first_defaults(run_options::Notes stored) {
  if (!stored.contains("speech.model") || stored.at("speech.model") == "wav2vec2") return stored;
  stored.emplace("option--sample-rate", "8000");
  stored.emplace("option--epochs", stored.at("speech.model") == "transducer" ? "60" : "30");
  return stored;
}

/// Returns false if it was interrupted.
bool train_with(CLI::App& train, const std::vector<CLI::Option*>& remembered, speech::Arguments& a) {
  const auto ranks = speech::join_ranks(a.device == "cuda");
  run_options::Notes stored;
  if (a.resume && ranks->rank() == 0) stored = with_first_defaults(speech::checkpoint_metadata(a.folder));
  a.remembered = run_options::remember(remembered, stored, *ranks);

  const auto set_default = [&](const char* name, const std::string& value) {
    if (train.count(name) == 0) train.get_option(name)->default_val(value);
  };
  if (!a.from.empty()) {
    for (const char* fixed : {"--model", "--units", "--hidden", "--sample-rate"}) {
      if (train.count(fixed) > 0) throw std::runtime_error(std::string("--from decides ") + fixed);
      train.get_option(fixed)->default_str("");
    }
    set_default("--epochs", "3");
    set_default("--batch", "4");
    set_default("--learning-rate", "0.0003");
  }
  if (a.model == "transducer") {  // it learns more slowly, since it cannot look ahead
    set_default("--epochs", "60");
    set_default("--batch", "8");
  }
  a.epochs_are_default = train.count("--epochs") == 0;
  run_options::remember_defaults(remembered, a.remembered);
  return speech::train_command(a, *ranks);
}

int run(int argc, char** argv) {
  CLI::App app("Trains a speech recogniser on your recordings, and runs it.", "speech");
  app.require_subcommand(1);
  app.footer(
      "  speech train MANIFEST --out DIR [--epochs N] [--threads N] [--seed N] [--resume]\n"
      "  speech eval DIR MANIFEST [--beam N]\n"
      "  speech transcribe DIR FILE...\n"
      "  speech align DIR MANIFEST\n\n"
      "Each line of a manifest is an audio path (relative to the manifest), a tab and the transcript.\n"
      "A Kaldi folder with wav.scp and text may stand for it.\n"
      "Audio may be WAV, FLAC, Ogg, MP3 and others, at any rate and with any number of channels.\n"
      "`speech train --help` lists a command's options.");

  speech::Arguments a;
  CLI::App* train = app.add_subcommand("train", "Train a model, and write it to DIR/model.safetensors");
  CLI::App* eval = app.add_subcommand("eval", "Print the misheard recordings of a manifest, and the word error rate");
  CLI::App* transcribe = app.add_subcommand("transcribe", "Print a line of words for each audio file");
  CLI::App* align = app.add_subcommand("align", "Print the time of each word of a manifest, in CTM format");
  const std::vector<CLI::Option*> remembered = add_train_options(*train, a);
  for (CLI::App* command : {eval, transcribe, align}) {
    command->add_option("DIR", a.folder, "The folder of a trained model")->required();
    add_bf16_flag(*command, a.bf16);
  }
  for (CLI::App* command : {eval, align})
    command->add_option("MANIFEST", a.manifest, "Recordings and their transcripts")->required();
  for (CLI::App* command : {eval, transcribe})
    command->add_option("--beam", a.beam, "Hypotheses to keep; 1 is greedy")->check(count_up_to(10'000));
  eval->add_flag("--all", a.show_all, "Print the correct transcripts too");
  transcribe->add_option("FILE", a.files, "Audio files")->required();
  for (CLI::App* command : {&app, train, eval, transcribe, align}) {
    if (command != &app) command->footer("");
    command->add_option("--device", a.device, "cpu, or cuda for the GPU");
    command->add_option_function<int>("--threads", ragtag::set_threads, "CPU threads; by default one a core")
        ->check(count_up_to(1024));
  }
  CLI11_PARSE(app, argc, argv);

  constexpr int interrupted = 130;  // as a shell reports SIGINT
  if (*train && !train_with(*train, remembered, a)) return interrupted;
  if (*eval) speech::eval_command(a);
  const bool failed = *transcribe && !speech::transcribe_command(a);
  if (*align) speech::align_command(a);
  if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
  return failed ? 1 : 0;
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
