// The flags of `speech train`.
#pragma once

#include <CLI/CLI.hpp>

#include "commands.hpp"
#include "run_options.hpp"

namespace speech {

inline CLI::Range count_up_to(int most) { return {1, most}; }

inline CLI::Option* add_normalize_flag(CLI::App& command, std::string& value, const std::string& description) {
  const auto problem_of = [](const std::string& names) -> std::string {
    try {
      normalization_named(names);
      return {};
    } catch (const std::runtime_error& error) {
      return error.what();
    }
  };
  return command
      .add_option("--normalize", value, description + ": none, lower, upper, punctuation, or as in lower,punctuation")
      ->check(problem_of);
}

/// Adds the flags that a checkpoint remembers. Those without a default are chosen from the corpus.
class TrainFlags {
 public:
  TrainFlags(CLI::App& train, TrainArguments& a) : train_(train) {
    train.add_option("CORPUS", a.corpus, "The recordings to learn from")->required();
    train.add_option("--out", a.folder, "The folder for the model, its checkpoint and TensorBoard's files")
        ->type_name("DIR")
        ->check(run_options::not_empty)
        ->required();
    train.add_flag("--resume", a.resume, "Go on from DIR's checkpoint, with its options");
    add_data(a);
    add_model(a);
    add_updates(a);
  }

  std::vector<CLI::Option*> remembered;

  /// Throws for a flag that the others leave nothing to do.
  void check(const TrainArguments& a) const {
    const auto is_changed = [&](const char* flag) {
      const CLI::Option* option = train_.get_option(flag);
      return !option->empty() && option->results().back() != option->get_default_str();
    };
    for (const char* flag : {"--model", "--units", "--subwords", "--hidden", "--sample-rate", "--chunk",
                             "--decoder-layers", "--prune", "--intermediate-ctc", "--dropout", "--time-masks"}) {
      if (!a.from.empty() && is_changed(flag)) throw std::runtime_error(std::string("--from decides ") + flag);
    }
    if (a.noise.empty() && (is_changed("--min-snr") || is_changed("--max-snr")))
      throw std::runtime_error("--min-snr and --max-snr need --noise");
    if (a.noise.empty() && a.reverb.empty() && is_changed("--augment-share"))
      throw std::runtime_error("--augment-share needs --noise or --reverb");
    if (!(a.noise.empty() && a.reverb.empty()) && a.cache_megabytes > 0)
      throw std::runtime_error("with --noise or --reverb, features differ each time, so --cache must be 0");
  }

 private:
  CLI::Option* chosen(const std::string& flag, auto& value, const std::string& description) {
    return remembered.emplace_back(train_.add_option(flag, value, description)->group(group_));
  }
  CLI::Option* fixed(const std::string& flag, auto& value, const std::string& description) {
    return chosen(flag, value, description)->capture_default_str();
  }

  void add_data(TrainArguments& a) {
    group_ = "Data";
    fixed("--validation", a.validation, "Recordings to measure the loss on after each epoch")->type_name("CORPUS");
    chosen("--scan", a.scan, "Which recordings are read before training starts")
        ->check(CLI::IsMember({"all", "sample"}));
    chosen("--sample-rate", a.settings.sample_rate, "The model's, in Hz")
        ->check(CLI::Range(Design::min_sample_rate, Design::max_sample_rate));
    remembered.push_back(add_normalize_flag(train_, a.normalize, "What is taken out of transcripts")->group(group_));
    chosen("--units", a.units, "What the model writes; only words cannot spell new words")
        ->check(CLI::IsMember(unit_kinds));
    chosen("--subwords", a.subwords, "The most subword units")->check(CLI::Range(2, 100'000));
    fixed("--noise", a.noise, "Recordings of noise, to mix in")->type_name("DIR");
    fixed("--min-snr", a.min_snr, "The lowest ratio of speech to that noise, in dB")->check(CLI::Range(-100.0, 100.0));
    fixed("--max-snr", a.max_snr, "The highest")->check(CLI::Range(-100.0, 100.0));
    fixed("--reverb", a.reverb, "Impulse responses of rooms")->type_name("DIR");
    fixed("--augment-share", a.augment_share, "The chance of noise, and that of a room")->check(CLI::Range(0.0, 1.0));
    chosen("--cache", a.cache_megabytes, "Megabytes of features to keep in memory")->check(CLI::Range(0, 100'000'000));
  }

  void add_model(TrainArguments& a) {
    group_ = "Model";
    Settings& settings = a.settings;
    chosen("--model", settings.model, "The kind of network")->check(CLI::IsMember(model_kinds));
    chosen("--layers", settings.layers, "Recurrent layers or Conformer blocks")->check(count_up_to(Design::max_layers));
    chosen("--hidden", settings.hidden, "Units in each direction, or the model's width")
        ->check(count_up_to(Design::max_hidden));
    fixed("--decoder-layers", settings.decoder_layers, "Of an attention decoder that rescores a Conformer's hypotheses")
        ->check(CLI::Range(0, Design::max_layers));
    fixed("--chunk", settings.chunk, "Makes a Conformer that streams, in chunks of so many milliseconds")
        ->check(CLI::Range(0, Design::max_chunk));
    chosen("--prune", settings.prune, "Label positions for each step of a transducer's lattice; 0 for all")
        ->check(CLI::Range(0, Design::max_prune));
    fixed("--from", a.from, "A pretrained model, whose top --layers are fine-tuned")->type_name("MODEL_DIR");
    chosen("--alphabet", a.alphabet, "Whether a wav2vec2 keeps its characters, or gets the transcripts'")
        ->check(CLI::IsMember({"keep", "new"}));
    fixed("--language", a.language, "That of the recordings, for Whisper: a code such as de, or a name");
  }

  void add_updates(TrainArguments& a) {
    group_ = "Training";
    Regularization& regularization = a.settings.regularization;
    chosen("--epochs", a.epochs, "Passes over the recordings")->check(count_up_to(1'000'000));
    chosen("--batch", a.batch, "The most recordings in a batch")->check(count_up_to(65536));
    chosen("--batch-frames", a.batch_frames, "The most frames in a batch; 0 for no limit")
        ->check(CLI::Range(0, 1'000'000'000));
    fixed("--accumulate", a.accumulate, "Batches in one update")->check(count_up_to(65536));
    chosen("--learning-rate", a.updates.learning_rate, "The peak of the one-cycle schedule")
        ->check(CLI::Range(1e-9, 10.0));
    chosen("--warm-up", a.updates.warm_up, "The share of the updates before that peak")->check(CLI::Range(0.0, 1.0));
    chosen("--weight-decay", a.updates.weight_decay, "AdamW's")->check(CLI::Range(0.0, 10.0));
    chosen("--dropout", regularization.dropout, "The rate within the encoder and the decoder")
        ->check(CLI::Range(0.0, 0.99));
    chosen("--time-masks", regularization.time_masks, "SpecAugment's, of up to 100 ms each")
        ->check(CLI::Range(0, 1000));
    chosen("--intermediate-ctc", regularization.intermediate_ctc, "The share of CTC's loss that the middle layer gets")
        ->check(CLI::Range(0.0, 0.99));
    fixed("--patience", a.patience, "Stop after so many epochs without a lower loss, and keep the best; 0 for never")
        ->check(CLI::Range(0, 1'000'000));
    chosen("--average", a.average, "End with the mean of the last so many epochs' models")->check(count_up_to(1000));
    fixed("--seed", a.seed, "Decides the first weights, the order and the dropout");
    fixed("--checkpoint-seconds", a.checkpoint_seconds, "Between checkpoints within an epoch")
        ->check(CLI::Range(0.0, 1e9));
  }

  CLI::App& train_;
  std::string group_;
};

}  // namespace speech
