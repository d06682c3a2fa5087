// The command line of `netdict`.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <ragtag/ragtag.hpp>

#include "../speech/run_options.hpp"
#include "../transcribe/bf16_flag.hpp"
#include "../transcribe/device_flag.hpp"
#include "commands.hpp"

namespace {

/// Those that a checkpoint remembers.
void add_training_options(CLI::App& train, netdict::TrainArguments& a) {
  const CLI::Range count(1, 1'000'000);
  train.add_option("--validation", a.validation, "An HDF5 data file to measure after each epoch");
  train.add_option("--epochs", a.epochs, "Passes over the data, or parts of one")->check(count);
  train.add_option("--partition", a.partition, "So many epochs make one pass")->check(count);
  train.add_option("--chunk", a.chunk, "Train on chunks of so many frames; 0 for whole sequences")
      ->check(CLI::NonNegativeNumber);
  train.add_option("--chunk-step", a.chunk_step, "From one chunk to the next; 0 for no overlap")
      ->check(CLI::NonNegativeNumber);
  train.add_option("--least-chunk", a.least_chunk, "Leave out a last chunk of at most so many frames")
      ->check(CLI::NonNegativeNumber);
  train.add_option("--max-length", a.max_length, "Leave out longer sequences")->type_name("KEY=N,...");
  train.add_option("--optimizer", a.optimizer)->check(CLI::IsMember({"adam", "nadam", "sgd"}));
  train.add_option("--momentum", a.momentum, "Of sgd");
  train.add_option("--beta1", a.beta1, "Of adam and nadam");
  train.add_option("--beta2", a.beta2, "Of adam and nadam");
  train.add_option("--epsilon", a.epsilon, "Of adam and nadam");
  train.add_option("--accumulate", a.accumulate, "Batches in one update")->check(count);
  train.add_option("--clip-norm", a.clip_norm, "The limit on the whole gradient's norm; 0 for none");
  train.add_option("--clip-value", a.clip_value, "The limit on each of its entries; 0 for none");
  train.add_option("--learning-rate", a.learning_rate)->check(CLI::Range(1e-9, 10.0));

  netdict::RateArguments& rate = a.rate;
  train.add_option("--schedule", rate.schedule, "With linear, the rate falls to 0 over the last quarter")
      ->check(CLI::IsMember({"linear", "constant", "newbob"}));
  train.add_option("--first-rates", rate.first_rates, "The rates of the first epochs")->type_name("X,...");
  train.add_option("--monitor", a.monitor, "The figure that should fall; by default the first");
  train.add_option("--newbob-change", rate.change, "How a change of that figure is measured")
      ->check(CLI::IsMember({"relative", "relative-to-old", "absolute"}));
  train.add_option("--newbob-per-rate", rate.per_rate, "Divide it by the rate's share of --learning-rate");
  train.add_option("--newbob-mean-of", rate.mean_of, "Take the mean of the last so many changes");
  train.add_option("--newbob-threshold", rate.threshold, "A change above this lowers the rate");
  train.add_option("--newbob-decay", rate.decay, "By this factor");
  train.add_option("--newbob-least-rate", rate.least_rate, "But not below this");
  train.add_option("--newbob-growth-threshold", rate.growth_threshold, "A change below this raises the rate");
  train.add_option("--newbob-growth", rate.growth, "By this factor");
  train.add_option("--newbob-interval", rate.interval, "Decide after every so many epochs");
  train.add_option("--newbob-hold", rate.hold, "Keep each rate for at least so many epochs");
}

/// Takes the stored values of the options that the command line lacks, and notes all for the checkpoints.
void settle_options(const std::vector<CLI::Option*>& deciding, netdict::Arguments& a) {
  const netdict::Notes stored = netdict::stored_options(a);
  ragtag::Ranks alone;
  netdict::Notes notes = run_options::remember(deciding, stored, alone);
  if (!notes.contains("option--schedule") || notes.at("option--schedule") != "newbob") {
    for (const CLI::Option* option : deciding) {
      if (option->get_name().starts_with("--newbob") && !option->empty() &&
          !stored.contains("option" + option->get_name()))
        throw std::runtime_error(option->get_name() + " needs --schedule newbob");
    }
  }
  run_options::remember_defaults(deciding, notes);
  for (const auto& entry : stored) {
    if (entry.first.starts_with("option--") && entry.first != "option--config" && !notes.contains(entry.first))
      throw std::runtime_error("the stored option " + entry.first.substr(6) + " is not one of train's");
  }
  a.train.remembered = notes;
}

int run(int argc, char** argv) {
  CLI::App app("Runs RETURNN's JSON networks on HDF5 data sets.", "netdict");
  app.footer("./run netdict import turns a Python config and its checkpoint into a folder for these commands.");
  app.require_subcommand(1);
  app.option_defaults()->always_capture_default();

  netdict::Arguments a;
  CLI::App* summary = app.add_subcommand("summary", "Print a table of the layers, and the count of parameters");
  CLI::App* dot = app.add_subcommand("dot", "Print the network in Graphviz's language");
  CLI::App* parameters =
      app.add_subcommand("parameters", "Print the parameters' shapes and a model file's metadata, as JSON");
  CLI::App* cpp = app.add_subcommand("cpp", "Print the network as a typed model");
  CLI::App* train = app.add_subcommand("train", "Train, and write DIR/model.safetensors and DIR/model.hdf5");
  CLI::App* forward = app.add_subcommand("forward", "Write a layer's outputs to an HDF5 data file");
  CLI::App* search = app.add_subcommand("search", "Print each sequence's tag and its best labels");
  for (CLI::App* command : {summary, dot, parameters, cpp, train, forward, search}) {
    command->add_option("NET", a.network, "A JSON net dict, a trained model, or the folder of either")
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
    add_device_flag(*command, a.device);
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
  cpp->add_option("--out", a.out, "A new file for a trained model's weights, in the typed model's names")
      ->type_name("FILE");
  train->add_flag("--resume", a.train.resume, "Go on from DIR's checkpoint, with its network and options");
  const auto others = std::ssize(train->get_options());
  add_training_options(*train, a.train);
  std::vector<CLI::Option*> deciding = train->get_options();
  deciding.erase(deciding.begin(), deciding.begin() + others);
  for (const char* name : {"--batch", "--batch-frames", "--seed", "--bf16"})
    deciding.push_back(train->get_option(name));
  CLI11_PARSE(app, argc, argv);

  constexpr int interrupted = 130;  // as a shell reports SIGINT
  if (*summary) netdict::summary_command(a);
  if (*dot) netdict::dot_command(a);
  if (*parameters) netdict::parameters_command(a);
  if (*cpp) netdict::cpp_command(a);
#ifdef RAGTAG_DEVICE_NAME
  const netdict::Commands commands = a.device == "cpu" ? netdict::commands_on_cpu() : netdict::commands_on_device();
#else
  const netdict::Commands commands = netdict::commands_on_cpu();
#endif
  if (*train) settle_options(deciding, a);
  if (*train && !commands.train(a)) return interrupted;
  const ragtag::MixedPrecision mixed{a.bf16};
  if (*forward) commands.forward(a);
  if (*search) commands.search(a);
  if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
  return 0;
}

}  // namespace

int main(int argc, char** argv) try { return run(argc, argv); } catch (const std::exception& error) {
  std::fprintf(stderr, "netdict: %s\n", error.what());
  return 1;
}
