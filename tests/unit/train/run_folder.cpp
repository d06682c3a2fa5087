#include <csignal>

#include "toy_task.hpp"

TEST_CASE("a new run neither destroys an earlier one nor takes its files") {
  const ScratchFolder folder;
  const ToyBatch data = toy_batch(2);
  const auto run = [&](rt::TrainOptions options, const std::optional<rt::Dataset<ToyBatch>>& validation = {}) {
    ToyModel model = ToyModel::make(false);
    options.folder = folder.path().string();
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

TEST_CASE("a finished model and its files serve until the next model is finished") {
  const ScratchFolder folder;
  const auto run = [&](rt::TrainOptions options, const ToyObjective& objective = toy_objective) {
    ToyModel model = ToyModel::make(false);
    options.folder = folder.path().string();
    return ToyRun(model, toy_batch(2), options, objective).end;
  };
  const auto interrupting = [](const ToyModel& model, const ToyBatch& part, rt::Losses<double>& losses) {
    std::raise(SIGINT);
    toy_objective(model, part, losses);
  };
  run({.model_files = {{"words.txt", "old"}, {"extra.json", "{}"}}});
  const std::string first = folder.read("model.safetensors"), checkpoint = folder.read("checkpoint.safetensors");
  CHECK_FAILS(rt::Error, "no loss to optimise", run({}, [](const auto&...) {}));
  CHECK((folder.read("checkpoint.safetensors") == checkpoint));
  CHECK_FAILS(rt::Error, "cannot be the name", run({.model_files = {{"best.safetensors", ""}}}));

  rt::TrainOptions next{.epochs = 3, .model_files = {{"words.txt", "new"}, {"extra.json", std::nullopt}}};
  for (const bool resume : {false, true}) {
    next.resume = resume;
    REQUIRE(run(next, interrupting) == rt::TrainEnd::interrupted);
    CHECK((folder.read("model.safetensors") == first && folder.read("words.txt") == "old"));
  }
  run(next);
  run(next);
  CHECK((folder.read("model.safetensors") != first && folder.read("words.txt") == "new"));
  CHECK((folder.read("previous-1/model.safetensors") == first && folder.read("previous-1/words.txt") == "old" &&
         folder.read("previous-1/extra.json") == "{}"));
  for (const char* gone : {"extra.json", "previous-2"}) CHECK_FALSE(std::filesystem::exists(folder / gone));

#ifdef TEST_ON_POSIX
  std::filesystem::remove(folder / "model.safetensors");
  std::filesystem::create_symlink(folder.write("elsewhere/model", "linked"), folder / "model.safetensors");
  run({});
  CHECK(folder.read("elsewhere/model") == "linked");
#endif
}
