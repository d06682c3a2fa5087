#include "toy_task.hpp"

TEST_CASE("validation sequences that cannot be scored are named, and the others choose the best model") {
  const ToyBatch data = toy_batch(12);
  ToyBatch spoiled = toy_batch(5);
  spoiled.frames.edit().back() = nan_value;
  const auto run = [&](const ToyBatch& validation) {
    const ScratchFolder folder;
    ToyModel model = ToyModel::make(false);
    const ToyRun done(model, data,
                      {.epochs = 4, .batch = {.sequences = 3}, .patience = 2, .folder = folder.path().string()},
                      toy_objective, rt::Dataset(validation));
    CHECK(done.end == rt::TrainEnd::finished);
    return std::pair(done.reports.back(), model.values());
  };
  const auto [report, best] = run(spoiled);
  const auto [expected, expected_best] = run(rt::take(spoiled, std::array{0, 1, 2, 3}));
  CHECK(report.left_out == std::vector<std::string>{"sequence 4"});
  CHECK(report.validation.value("ce") == expected.validation.value("ce"));
  CHECK((best == expected_best));
  CHECK(std::isnan(run(rt::take(spoiled, std::array{4})).first.validation.value("ce")));
  CHECK_FAILS(rt::Error, "the validation set is empty", run(rt::take(spoiled, std::vector<int>{})));

  using rt::detail::Score;
  CHECK_FALSE(Score{.left_out = 2, .value = 1}.improves_on({.left_out = 1, .value = 9}));
  CHECK_FALSE(Score{.value = -inf}.improves_on({.value = 9}));
}

TEST_CASE("a validation transcript that cannot fit its frames does not make the first epoch the best") {
  ToyBatch validation = toy_batch(2);
  validation = rt::concat_batches<ToyBatch>({validation, rt::Dataset(validation).chunked<Time>(1, 1).load({0})});
  const auto two_labels = [](const ToyModel& model, const ToyBatch& part, rt::Losses<double>& losses) {
    const auto labels = transcripts<A>(Transcripts(static_cast<std::size_t>(rt::size<Batch>(part.frames)), {1, 2}));
    losses.add("ctc", rt::ctc_loss(model(part), labels, {.blank = 0}), labels);
  };
  const ScratchFolder folder;
  ToyModel model = ToyModel::make(false);
  const ToyRun run(model, toy_batch(2), {.epochs = 3, .folder = folder.path().string()}, two_labels,
                   rt::Dataset(validation));
  CHECK(run.reports[0].left_out == std::vector<std::string>{"sequence 2"});
  CHECK(run.reports[2].validation.value("ctc") < run.reports[1].validation.value("ctc"));
  CHECK((folder.read("best.safetensors") == folder.read("model.safetensors")));
}
