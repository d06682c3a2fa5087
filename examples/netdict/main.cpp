// The command line of `netdict`.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <ragtag/ragtag.hpp>

#include "../speech/run_options.hpp"
#include "../transcribe/bf16_flag.hpp"
#include "commands.hpp"

namespace {

int run(int argc, char** argv) {
  CLI::App app("Runs RETURNN's JSON networks on HDF5 data sets.", "netdict");
  app.require_subcommand(1);
  app.option_defaults()->always_capture_default();

  netdict::Arguments a;
  CLI::App* summary = app.add_subcommand("summary", "Print a table of the layers, and the count of parameters");
  CLI::App* dot = app.add_subcommand("dot", "Print the network in Graphviz's language");
  CLI::App* train = app.add_subcommand("train", "Train with Adam, and write DIR/model.safetensors and DIR/model.hdf5");
  CLI::App* forward = app.add_subcommand("forward", "Write a layer's outputs to an HDF5 data file");
  CLI::App* search = app.add_subcommand("search", "Print each sequence's tag and its best labels");
  for (CLI::App* command : {summary, dot, train, forward, search}) {
    command->add_option("NET", a.network, "A JSON net dict, a trained model, or its folder")
        ->required()
        ->check(CLI::ExistingPath);
    command->add_option("--size", a.sizes, "A data key's features or classes")
        ->type_name("KEY=N")
        ->allow_extra_args(false);
    command->add_option("--sparse", a.sparse, "That key holds labels, as all but 'data' do")
        ->type_name("KEY")
        ->allow_extra_args(false);
    command->add_option("--dense", a.dense, "That key holds frames, as 'data' does")
        ->type_name("KEY")
        ->allow_extra_args(false);
    command->add_option("--config", a.config, "A JSON object of variables for \"(config:name)\"");
  }
  for (CLI::App* command : {train, forward, search}) {
    command->add_option("DATA", a.data, "An HDF5 data file")->required();
    command->add_option("--batch", a.batch, "The most sequences in a batch")->check(CLI::Range(1, 65536));
    command->add_option("--batch-frames", a.batch_frames, "The most frames in a batch; 0 for no limit")
        ->check(CLI::Range(0, 1'000'000'000));
    command->add_option("--seed", a.seed, "Decides the first weights, the order and the dropout");
    add_bf16_flag(*command, a.bf16);
    command->add_option_function<int>("--threads", ragtag::set_threads, "CPU threads; by default one a core")
        ->check(CLI::Range(1, 1024));
  }
  for (CLI::App* command : {forward, search}) command->add_option("--layer", a.layer, "The layer to read");
  forward->add_option("--out", a.out, "The file to write; it may replace only an earlier output of forward")
      ->type_name("FILE")
      ->check(run_options::not_empty)
      ->required();
  train->add_option("--out", a.out, "The folder for the model and its checkpoint")
      ->type_name("DIR")
      ->check(run_options::not_empty)
      ->required();
  train->add_option("--validation", a.validation, "An HDF5 data file to measure after each epoch");
  train->add_option("--epochs", a.epochs, "Passes over the data")->check(CLI::Range(1, 1'000'000));
  train->add_option("--learning-rate", a.learning_rate, "It falls to 0 over the last quarter")
      ->check(CLI::Range(1e-9, 10.0));
  train->add_flag("--resume", a.resume, "Go on from DIR's checkpoint, with its network and options");
  CLI11_PARSE(app, argc, argv);

  constexpr int interrupted = 130;  // as a shell reports SIGINT
  if (*summary) netdict::summary_command(a);
  if (*dot) netdict::dot_command(a);
  if (*train) {
    std::vector<CLI::Option*> deciding;
    for (const char* name :
         {"--epochs", "--learning-rate", "--batch", "--batch-frames", "--seed", "--validation", "--bf16"})
      deciding.push_back(train->get_option(name));
    ragtag::Ranks alone;
    a.remembered = run_options::remember(deciding, netdict::stored_notes(a), alone);
    run_options::remember_defaults(deciding, a.remembered);
  }
  if (*train && !netdict::train_command(a)) return interrupted;
  const ragtag::MixedPrecision mixed{a.bf16};
  if (*forward) netdict::forward_command(a);
  if (*search) netdict::search_command(a);
  if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
  return 0;
}

}  // namespace

int main(int argc, char** argv) try { return run(argc, argv); } catch (const std::exception& error) {
  std::fprintf(stderr, "netdict: %s\n", error.what());
  return 1;
}
