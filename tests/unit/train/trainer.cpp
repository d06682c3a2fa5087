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
        .epochs = 3, .batch = {.sequences = 3}, .average = 2, .folder = folder.path().string(), .resume = true};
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
    options.folder = folder.path().string();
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

TEST_CASE("the trainer resumes with a rate that a callback set, unless it is handed a new one") {
  const ScratchFolder folder;
  const auto rate_after = [&](int epochs, double rate) {
    ToyModel model = ToyModel::make(false);
    rt::Sgd optimizer{{.learning_rate = rate}};
    const auto halve = [&](const rt::EpochReport&) { optimizer.options.learning_rate = optimizer.learning_rate() / 2; };
    rt::train<double>(model, optimizer, rt::Dataset(toy_batch(1)), ToyObjective(toy_objective),
                      {.epochs = epochs, .folder = folder.path().string(), .resume = true, .on_epoch = halve});
    return optimizer.learning_rate();
  };
  CHECK(rate_after(1, 1) == 0.5);
  CHECK(rate_after(2, 1) == 0.25);
  CHECK(rate_after(3, 0.75) == 0.375);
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

TEST_CASE("the epochs of a partition make one pass together") {
  ToyModel whole = ToyModel::make(false), parts = ToyModel::make(false);
  const ToyRun in_two(whole, toy_batch(14), {.epochs = 2, .batch = {.sequences = 2}});
  const rt::TrainOptions options{.epochs = 6, .partition = 3, .batch = {.sequences = 2}};
  CHECK(ToyRun(parts, toy_batch(14), options).reports.size() == 6);
  CHECK(parts.values() == whole.values());
  CHECK(rt::planned_steps(rt::Dataset(toy_batch(14)), options) == 14);
  CHECK_FAILS(rt::Error, "too few for a partition", ToyRun(parts, toy_batch(4), options));
}

TEST_CASE("the trainer clips a gradient's entries before its norm") {
  const auto step = [](double clip_norm) {
    const ToyObjective objective = [](const ToyModel& model, const ToyBatch&, rt::Losses<double>& losses) {
      losses.add("sum", rt::sum(*model.second.bias * Tensor<double, A>{30, -4, 0}), {.summed = true});
    };
    ToyModel model = ToyModel::make(false);
    const Tensor<double, A> before = *model.second.bias + 0;
    rt::Sgd optimizer{{.learning_rate = 1}};
    rt::train<double>(model, optimizer, rt::Dataset(toy_batch(1)), objective,
                      {.clip_norm = clip_norm, .clip_value = 5, .on_epoch = {}});
    return values_of(before - *model.second.bias);
  };
  check_close(step(10), {5, -4, 0}, tolerance<double>);
  check_close(step(1), {5 / std::sqrt(41), -4 / std::sqrt(41), 0}, tolerance<float>);  // the norm has 1e-6 added
}
