#include "toy_task.hpp"

namespace {

/// Each frame's label, moved on by one class in the last frame.
ToyBatch relabelled(const ToyBatch& data) {
  std::vector<int> labels(data.labels.values().begin(), data.labels.values().end());
  labels.back() = (labels.back() + 1) % 3;
  return {data.frames, decltype(data.labels){labels, rt::lengths<Time>(data.labels)}};
}

}  // namespace

TEST_CASE("a run resumes only on the values and labels that it began with") {
  const ScratchFolder folder;
  const ToyBatch data = toy_batch(20);
  const auto resume = [&](const ToyBatch& training, const ToyBatch& validation) {
    ToyModel model = ToyModel::make(false);
    return ToyRun(model, training, {.folder = folder.path().string(), .resume = true}, toy_objective,
                  rt::Dataset(validation));
  };
  resume(data, data);
  CHECK_FAILS(rt::FileError, "the training data has other values or labels", resume(relabelled(data), data));
  CHECK_FAILS(rt::FileError, "the validation data has other values or labels", resume(data, relabelled(data)));
  CHECK_FAILS(rt::FileError, "the training data has other", resume({data.frames * 2, data.labels}, data));
  ToyBatch edited = data;
  edited.frames.edit()[7] += 0.1;
  CHECK_FAILS(rt::FileError, "the training data has other", resume(edited, data));
  CHECK(resume({data.frames + 1e-6, data.labels}, data).reports.empty());

  // Another build may compute slightly other features, but no other labels.
  std::string checkpoint = folder.read("checkpoint.safetensors");
  folder.write("checkpoint.safetensors", checkpoint.replace(checkpoint.find(rt::detail::this_build()), 5, "other"));
  CHECK(resume({data.frames + 0.01, data.labels}, data).reports.empty());
  CHECK_FAILS(rt::FileError, "the training data has other", resume({-data.frames, data.labels}, data));
  CHECK_FAILS(rt::FileError, "the training data has other", resume(relabelled(data), data));
}
