#include <set>

#include "toy_task.hpp"

namespace {

/// The steps from which the folder's event files tell TensorBoard to forget. They must be under 128.
std::set<int> restarts_in(const ScratchFolder& folder) {
  const std::string session_start("\x3a\x02\x08\x01");  // field 7 of an Event, which follows its step
  std::set<int> steps;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    if (!contains(entry.path().filename().string(), "tfevents")) continue;
    const std::string bytes = folder.read(entry.path().filename().string());
    if (const std::size_t found = bytes.find(session_start); found != std::string::npos) steps.insert(bytes[found - 1]);
  }
  return steps;
}

}  // namespace

TEST_CASE("only a resumed run takes curves back") {
  const ScratchFolder folder;
  const auto run = [&](int epochs) {
    ToyModel model = ToyModel::make(false);
    const ToyRun done(model, toy_batch(1), {.epochs = epochs, .folder = folder.path().string(), .resume = true});
  };
  rt::EventWriter(folder.path()).scalar("before", 1, 1);
  run(2);
  rt::EventWriter(folder.path()).scalar("after", 1, 9);
  run(2);
  CHECK(restarts_in(folder).empty());
  run(3);
  CHECK(restarts_in(folder) == std::set{3});
}
