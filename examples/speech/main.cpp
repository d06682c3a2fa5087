// The command line of `speech`.
#include <cstdio>

#include "../transcribe/bf16_flag.hpp"
#include "../transcribe/device_flag.hpp"
#include "choices.hpp"
#include "ranks.hpp"
#include "train_flags.hpp"

namespace {

using speech::count_up_to;

void add_search_flags(CLI::App& command, speech::SearchArguments& a) {
  const auto add = [&](const std::string& flag, auto& value, const std::string& description) {
    return command.add_option(flag, value, description)->group("Search");
  };
  const CLI::Range not_negative(0.0, 1000.0);
  add("--beam", a.beam, "Hypotheses to keep; 1 is greedy")->check(count_up_to(10'000));
  CLI::Option* lm = add("--lm", a.lm, "An n-gram model in ARPA format, gzipped or not")->type_name("FILE");
  add("--lm-weight", a.lm_weight, "Multiplies its log probability")->check(not_negative)->needs(lm);
  add("--word-bonus", a.word_bonus, "Is added for each word")->check(CLI::Range(-1000.0, 1000.0))->needs(lm);
  add("--unknown-penalty", a.unknown_penalty, "Is taken off for a typical character of a word that it lacks")
      ->check(not_negative)
      ->needs(lm);
  add("--lexicon", a.lexicon, "The only words to allow: the first of each line")->type_name("FILE");
  CLI::Option* hotwords = add("--hotwords", a.hotwords, "Words or phrases to favour, one a line")->type_name("FILE");
  add("--hotword-weight", a.hotword_weight, "Is added for each, or a fifth for each label of a short one")
      ->capture_default_str()
      ->check(not_negative)
      ->needs(hotwords);
  add("--decoder-weight", a.decoder_weight, "Multiplies the attention decoder's log probability")->check(not_negative);
}

void add_lm_flags(CLI::App& lm, speech::LmArguments& a) {
  lm.add_option("TEXT", a.text, "A text file with a sentence on each line")->required();
  lm.add_option("--out", a.out, "The ARPA file to write; it is gzipped if its name ends in .gz")
      ->type_name("FILE")
      ->check(run_options::not_empty)
      ->required();
  lm.add_flag("--corpus", a.is_corpus, "TEXT is a corpus, of which the transcripts are taken");
  lm.add_flag("--characters", a.characters, "Model characters, not words, which suits a small text");
  lm.add_option("--order", a.order, "The longest n-grams; by default 3, or 6 for characters")->check(count_up_to(10));
  speech::add_normalize_flag(lm, a.normalize, "What is taken out of the text, as in training");
}

/// Returns the flags that a checkpoint remembers.
std::vector<CLI::Option*> add_machine_flags(CLI::App& command, speech::Machine& machine) {
  return {add_bf16_flag(command, machine.bf16),
          command
              .add_option("--memory", machine.memory_megabytes,
                          "Megabytes that one recording may need; by default half of all")
              ->check(count_up_to(1'000'000'000))};
}

/// Returns false if it was interrupted.
bool train_with(const speech::TrainFlags& flags, speech::TrainArguments& a, const speech::Machine& machine) {
  const auto ranks = speech::join_ranks(machine.device == "cuda");
  run_options::Notes stored;
  if (a.resume && ranks->rank() == 0) stored = speech::with_former_defaults(speech::checkpoint_metadata(a.folder));
  a.notes = run_options::remember(flags.remembered, stored, *ranks);
  flags.check(a);
  run_options::remember_defaults(flags.remembered, a.notes);
  return speech::train_command(a, machine, *ranks);
}

int run(int argc, char** argv) {
  CLI::App app("Trains a speech recogniser on your recordings, and runs it.", "speech");
  app.require_subcommand(1);
  CLI::App* check = app.add_subcommand("check", "Print what a corpus holds, and every broken entry");
  CLI::App* train = app.add_subcommand("train", "Train a model, and write it to DIR/model.safetensors");
  CLI::App* lm = app.add_subcommand("lm", "Estimate an n-gram language model from text");
  CLI::App* tune = app.add_subcommand("tune", "Choose the search's weights on a validation set, and keep them in DIR");
  CLI::App* eval = app.add_subcommand("eval", "Print the misheard recordings of a corpus, and the error rates");
  CLI::App* transcribe = app.add_subcommand("transcribe", "Print a line of words for each audio file");
  CLI::App* align = app.add_subcommand("align", "Print the time of each word of a corpus, in CTM format");
  train->footer("Options that show no default are chosen from the corpus.");
  app.footer(
      "  speech check CORPUS\n"
      "  speech train CORPUS --out DIR [--resume]\n"
      "  speech lm TEXT --out FILE.arpa\n"
      "  speech tune DIR CORPUS --lm FILE.arpa\n"
      "  speech eval DIR CORPUS [--lm FILE.arpa]\n"
      "  speech transcribe DIR FILE... [--lm FILE.arpa]\n"
      "  speech align DIR CORPUS\n\n"
      "A corpus is a manifest, whose lines are an audio path (relative to the manifest), a tab and the transcript.\n"
      "It may also be a table with a header, or be laid out as Kaldi, LibriSpeech, Common Voice, NeMo, LJSpeech or\n"
      "Festival do it. Audio may be WAV, FLAC, Ogg, MP3 and others, at any rate and with any number of channels.\n"
      "`speech train --help` lists a command's options.");

  speech::Machine machine;
  speech::TrainArguments training;
  speech::LmArguments estimation;
  speech::RunArguments a;
  speech::TrainFlags train_flags(*train, training);
  for (CLI::Option* flag : add_machine_flags(*train, machine)) train_flags.remembered.push_back(flag);
  add_lm_flags(*lm, estimation);
  for (CLI::App* command : {tune, eval, transcribe, align}) {
    command->add_option("DIR", a.folder, "The folder of a trained model")->required();
    add_machine_flags(*command, machine);
  }
  for (CLI::App* command : {check, tune, eval, align})
    command->add_option("CORPUS", a.corpus, "Recordings and their transcripts")->required();
  for (CLI::App* command : {tune, eval, align})
    speech::add_normalize_flag(*command, a.normalize, "In place of the model's");
  for (CLI::App* command : {tune, eval, transcribe}) add_search_flags(*command, a.search);
  eval->add_option("--n-best", a.search.n_best, "Also print the error rate of the best among so many texts")
      ->check(count_up_to(5000));
  eval->add_flag("--all", a.show_all, "Print the correct transcripts too");
  eval->add_flag("--aligned", a.show_aligned,
                 "Print what was said and heard in columns, with S, D or I under each error");
  eval->add_option("--confusions", a.confusions, "How many of the commonest errors to print")
      ->capture_default_str()
      ->check(CLI::Range(0, 1'000'000));
  transcribe
      ->add_option("--n-best", a.search.n_best,
                   "Print up to so many lines for a file: its name, the rank, the score and the text")
      ->check(count_up_to(5000));
  transcribe->add_option("FILE", a.files, "Audio files")->required();
  for (CLI::App* command : {&app, train, tune, eval, transcribe, align}) add_device_flag(*command, machine.device);
  for (CLI::App* command : {&app, check, train, tune, eval, transcribe, align})
    command->add_option_function<int>("--threads", ragtag::set_threads, "CPU threads; by default one a core")
        ->check(count_up_to(1024));
  CLI11_PARSE(app, argc, argv);

  constexpr int interrupted = 130;  // as a shell reports SIGINT
  if (*train && !train_with(train_flags, training, machine)) return interrupted;
  if (*lm) speech::lm_command(estimation);
  if (*tune) speech::tune_command(a, machine);
  if (*eval) speech::eval_command(a, machine);
  if (*align) speech::align_command(a, machine);
  const bool failed =
      (*check && !speech::check_command(a.corpus)) || (*transcribe && !speech::transcribe_command(a, machine));
  if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
  return failed ? 1 : 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs(
        "speech: out of memory; a lower --memory skips long recordings, and a lower --batch-frames or --cache needs "
        "less\n",
        stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "speech: %s\n", error.what());
  }
  return 1;
}
