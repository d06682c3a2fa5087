#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>

#include "toy_task.hpp"

namespace {

/// Its figure "score" follows the list, epoch by epoch, for a data set of one batch.
ToyObjective scored(const Values& scores) {
  return [=, calls = std::size_t{0}](const ToyModel& model, const ToyBatch& part, rt::Losses<double>& losses) mutable {
    losses.add("sum", rt::sum(*model.second.bias), {.summed = true});
    losses.add_error("score", Tensor<double>{scores.at(calls++)});
    losses.add("report only", rt::sum(model(part)) * inf, {.scale = 0});
  };
}

}  // namespace

TEST_CASE("losses are scaled and normalised for the optimiser, and reported as they are") {
  rt::Tape tape;
  const auto x = tape.watch(Tensor<double, Batch, Time>{{1, 2, 3}, rt::Lengths<Time>{1, 2}});
  rt::Losses<double> losses;
  losses.add("frames", x, {.scale = 6});
  losses.add("sequences", rt::sum<Time>(x));
  losses.add("labels", rt::sum<Time>(x), transcripts<A>({{0, 0, 0}, {1}}));
  losses.add("summed", x, {.normalizer = 12, .summed = true});
  losses.add_error("error", x);
  check_close(tape.gradients(losses.objective())[x], Values(3, 2 + 0.5 + 0.25 + 1));
  rt::Figures figures = losses.figures();
  figures += {{{"frames", 4, 1}}};
  Values values;
  for (const rt::Figure& figure : figures) values.push_back(figure.value());
  CHECK(values == Values{2.5, 3, 1.5, 0.5, 2});
  CHECK(rt::to_string({3, 2.314, {{{"loss", 0.421, 1}}}, {}}) == "epoch 3 loss 0.4210 seconds 2.31");
}

TEST_CASE("the trainer learns, and accumulated batches equal their sum") {
  const ToyBatch data = toy_batch(24);
  ToyModel large = ToyModel::make(false), small = ToyModel::make(false);
  const ToyRun run(large, data, {.epochs = 20, .batch = {.sequences = 6}}, toy_objective, rt::Dataset(data));
  const ToyRun accumulated(small, data, {.epochs = 20, .batch = {.sequences = 2}, .accumulate = 3});
  CHECK(run.reports.back().validation.value("error") < 0.1);
  check_close(small.values(), large.values(), tolerance<double>);
  check_close({rt::evaluate<double>(large, rt::Dataset(data), ToyObjective(toy_objective)).value("ce")},
              values_of(rt::mean(rt::cross_entropy(large(data), data.labels))), tolerance<double>);
}

TEST_CASE("a run that is interrupted at any batch resumes to the same bits") {
  const ToyBatch data = toy_batch(10);
  const auto run = [&](int every) {
    const ScratchFolder folder;
    rt::TrainOptions options{
        .epochs = 3, .batch = {.sequences = 3}, .average = 2, .folder = folder.path(), .resume = true};
    int calls = 0, starts = 0;
    const auto interrupting = [&](const ToyModel& model, const ToyBatch& part, rt::Losses<double>& losses) {
      if (++calls % every == 0) std::raise(SIGINT);
      toy_objective(model, part, losses);
    };
    Values figures;
    for (bool done = false; !done; ++starts) {
      ToyModel model = ToyModel::make(true, 0.3);
      const ToyRun part(model, data, options, interrupting);
      for (const auto& report : part.reports) figures.push_back(report.training.value("ce"));
      done = part.end == rt::TrainEnd::finished;
    }
    CHECK(starts == 12 / every + 1);
    options.batch.sequences = 4;
    ToyModel model = ToyModel::make(true);
    CHECK_FAILS(rt::FileError, "batching was '3 sequences", ToyRun(model, data, options));
    return std::pair(folder.read("model.safetensors"), figures);
  };
  CHECK((run(1) == run(100)));
  CHECK((run(5) == run(100)));
}

TEST_CASE("a plateau lowers the rate, and patience stops with the best model") {
  const ScratchFolder folder;
  ToyModel model = ToyModel::make(false);
  const Values first = values_of(*model.second.bias);
  const auto run = [&](rt::TrainOptions options) {
    model = ToyModel::make(false);
    rt::Sgd optimizer{{.learning_rate = 1}};
    options.monitor = "score";
    options.folder = folder.path();
    options.on_epoch = {};
    const auto end =
        rt::train<double>(model, optimizer, rt::Dataset(toy_batch(1)), scored({5, 6, 7, 4, 8, 8, 8, 1}), options);
    return std::pair(end, std::round(1000 * (first[0] - model.second.bias->values()[0])));
  };
  CHECK(run({.epochs = 7, .plateau = rt::Plateau{.factor = 0.5, .patience = 2}}) ==
        std::pair(rt::TrainEnd::finished, 3000.0 + 1500 + 250));
  CHECK(run({.epochs = 8, .patience = 3}) == std::pair(rt::TrainEnd::stopped_early, 4000.0));
  CHECK(run({.epochs = 6, .average = 3}) == std::pair(rt::TrainEnd::finished, 5000.0));
  CHECK_FALSE(std::filesystem::exists(folder / "epoch-3.safetensors"));
  CHECK_FAILS(rt::Error, "choose one", run({.patience = 3, .average = 3}));
}

TEST_CASE("a new run neither destroys an earlier one nor takes its files") {
  const ScratchFolder folder;
  const ToyBatch data = toy_batch(2);
  const auto run = [&](rt::TrainOptions options, const std::optional<rt::Dataset<ToyBatch>>& validation = {}) {
    ToyModel model = ToyModel::make(false);
    options.folder = folder.path();
    const ToyRun done(model, data, options, toy_objective, validation);
    return folder.read("model.safetensors");
  };
  const std::string first = run({.epochs = 2, .average = 2}, rt::Dataset(data)), second = run({}),
                    third = run({.epochs = 2, .resume = true});
  CHECK(
      (folder.read("previous-1/model.safetensors") == first && folder.read("previous-2/model.safetensors") == second));
  for (const std::string name : {"best.safetensors", "epoch-2.safetensors"})
    CHECK((std::filesystem::exists(folder / ("previous-1/" + name)) && !std::filesystem::exists(folder / name)));
  CHECK_FAILS(rt::FileError, "average 1', and is now", run({.epochs = 2, .average = 2, .resume = true}));
  CHECK_FAILS(rt::FileError, "selection was", run({.epochs = 2, .resume = true}, rt::Dataset(data)));
  CHECK_FAILS(rt::FileError, "it has 2 epochs, more than 1", run({.resume = true}));
  CHECK((folder.read("model.safetensors") == third));

  CHECK_FAILS(rt::Error, "no loss or error called 'wrong'", run({.monitor = "wrong"}));
  CHECK(rt::load_metadata(folder / "checkpoint.safetensors").at("ragtag.steps") == "1");
  CHECK((run({.monitor = "ce", .resume = true}) == second));
}

TEST_CASE("planned steps are the steps made, and summed losses accumulate to their sum") {
  const ToyBatch data = toy_batch(24);
  const auto summed = [](const ToyModel& model, const ToyBatch& part, rt::Losses<double>& losses) {
    losses.add("ce", rt::cross_entropy(model(part), part.labels), {.summed = true});
  };
  ToyModel large = ToyModel::make(false), small = ToyModel::make(false);
  const ToyRun whole(large, data, {.batch = {.sequences = 6}}, summed),
      parts(small, data, {.batch = {.sequences = 2}, .accumulate = 3}, summed);
  check_close(small.values(), large.values(), tolerance<double>);

  const rt::TrainOptions options{.epochs = 9, .batch = {.frames = 10}, .on_epoch = {}};
  rt::Sgd optimizer;
  rt::train<double>(small, optimizer, rt::Dataset(data), ToyObjective(summed), options);
  CHECK(optimizer.steps() == rt::planned_steps(rt::Dataset(data), options));
}

TEST_CASE("a second Ctrl-C ends a run that is stuck, and an echo of the first does not") {
  const auto killed_after = [](int milliseconds) {
    const pid_t child = fork();
    if (child == 0) {
      const rt::detail::StopSignals signals;
      std::raise(SIGINT);
      std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
      std::raise(SIGINT);
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WIFSIGNALED(status);
  };
  CHECK(killed_after(600));
  CHECK_FALSE(killed_after(0));
}

TEST_CASE("a loss that is not finite names its sequences, and never reaches the weights") {
  ToyBatch data = toy_batch(4);
  const ToyBatch clean = rt::take(data, std::array{0, 1});
  data.frames.edit().back() = nan_value;
  ToyModel model = ToyModel::make(false), expected = ToyModel::make(false);
  const rt::BatchOptions pairs{.sequences = 2, .shuffle = false};
  CHECK_FAILS(rt::Error,
              "the loss 'ce' is not finite, so the weights stay as they were. The batch was:\n  sequence 2\n  sequence "
              "3 (not finite)",
              ToyRun(model, data, {.batch = pairs}));
  const ToyRun clean_run(expected, clean, {.batch = pairs});
  CHECK((model.values() == expected.values()));
  model = ToyModel::make(false);
  const ToyRun skipping(model, data, {.batch = pairs, .skip_non_finite = 1});
  CHECK((model.values() == expected.values()));
  const auto steep = [](const ToyModel& m, const ToyBatch&, rt::Losses<double>& losses) {
    losses.add("root", rt::sqrt(0 * m.first.weight));
  };
  CHECK_FAILS(rt::Error, "the gradient is not finite", ToyRun(model, clean, {}, steep));
}

TEST_CASE("a checkpoint's parts change together, or not at all") {
  const ScratchFolder folder;
  const auto file = folder / "checkpoint";
  const ToyBatch data = toy_batch(3);
  const auto two_steps = [&](ToyModel& model, rt::Adam& optimizer, rt::Rng& rng) {
    for (int i = 0; i < 2; ++i) {
      rt::TrainStep step{rng};
      optimizer.update(model, step.gradients(rt::mean(rt::cross_entropy(model(data), data.labels))));
    }
  };
  ToyModel model = ToyModel::make(true, 0.3), resumed = ToyModel::make(true, 0.3);
  rt::Adam optimizer{{.learning_rate = rt::cosine_decay(0.1, 4)}}, other = optimizer;
  rt::Rng rng{seed}, other_rng{rt::Seed{7}};
  two_steps(model, optimizer, rng);
  rt::save_checkpoint(model, optimizer, rng, file, {{"note", "two"}});
  two_steps(model, optimizer, rng);

  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit half{std::filesystem::file_size(file) / 2, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &half);
  const std::string failure = message_of([&] { rt::save_checkpoint(model, optimizer, rng, file); });
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, handler);
  check_message(failure, "cannot write");

  ToyModel unfit = ToyModel::make(false);
  CHECK_FAILS(rt::FileError, "unused: norm.", rt::load_checkpoint(unfit, other, other_rng, file));
  CHECK((other.steps() == 0 && other_rng.draws() == 0));
  rt::Sgd sgd;
  CHECK_FAILS(rt::FileError, "was trained with Adam, not Sgd", rt::load_checkpoint(resumed, sgd, other_rng, file));
  rt::load(resumed, file);
  CHECK(rt::load_checkpoint(resumed, other, other_rng, file).at("note") == "two");
  two_steps(resumed, other, other_rng);
  CHECK((resumed.values() == model.values()));
}

TEST_CASE("a summary lists the parameters, and frame statistics split off silence") {
  auto model = rt::make(rt::Linear<A, C>{} | rt::RunningMean<C>{}, seed);
  model.stage<0>().bias->set_trainable(false);
  CHECK(rt::summary(model) ==
        "name      shape  values  role\n0.weight  2 x 3  6       trained\n0.bias    2      2       frozen\n1.mean    2 "
        "     2       buffer\nparameters 8\n");

  const auto logits = rt::log(Tensor<double, A, C>{0.5, 0.5, 0.01, 0.99, 0.87, 0.13});
  rt::FrameStatistics statistics = rt::frame_statistics(logits, Tensor<rt::Index<C>, A>{0, 1, 1}, 0);
  statistics += rt::FrameStatistics(statistics);
  CHECK((statistics.all.frames == 6 && statistics.silence.errors == 0 && statistics.speech.error_rate() == 0.5));
  CHECK((statistics.silence.histogram[10] == 2 && statistics.speech.histogram[19] == 2 &&
         statistics.all.histogram[3] == 2));
  check_close({statistics.silence.perplexity(), statistics.speech.cross_entropy()}, {2, -std::log(0.99 * 0.13) / 2},
              tolerance<double>);
}
