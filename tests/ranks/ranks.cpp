// Runs on each rank of an MPI job.
#include <ragtag/mpi.hpp>

#include "toy_task.hpp"

namespace {

void check_same_on_all_ranks(rt::Ranks& ranks, const Values& values) {
  const std::string own(reinterpret_cast<const char*>(values.data()), sizeof(double) * values.size());
  std::string first = own;
  ranks.broadcast(first);
  CHECK((own == first));
}

}  // namespace

TEST_CASE("ranks equal one rank on the joined batch") {
  rt::Mpi ranks;
  REQUIRE(ranks.size() > 1);
  const ToyBatch data = toy_batch(11);
  const ScratchFolder folder;
  // The last batch of 5 has one sequence, and leaves the other ranks without data.
  for (const int accumulate : {1, 2}) {
    const auto trained = [&](rt::Ranks* with, bool resumed) {
      ToyModel model = ToyModel::make(true);
      model.first.weight.set_trainable(false);
      rt::TrainOptions options{.batch = {.sequences = 5},
                               .accumulate = accumulate,
                               .clip_norm = 0.5,
                               .folder = folder.path(),
                               .ranks = with};
      if (resumed) ToyRun(model, data, options, toy_objective, rt::Dataset(data));
      options.epochs = 3;
      options.resume = resumed;
      const ToyRun run(model, data, options, toy_objective, rt::Dataset(data));
      Values all = model.values();
      check_close(model.unused.weight, values_of(ToyModel::make(true).unused.weight), 0);
      if (with != nullptr) check_same_on_all_ranks(ranks, all);
      if (ranks.rank() == 0)
        all.insert(all.end(), {run.reports.back().training.value("ce"), run.reports.back().validation.value("error")});
      return all;
    };
    const Values together = trained(&ranks, false);
    check_close(together, trained(nullptr, false), tolerance<double>);
    CHECK((trained(&ranks, true) == together));
  }

  // The ranks share the search for a sequence that cannot be scored, and a run goes on with another number of them.
  ToyBatch spoiled = toy_batch(4);
  spoiled.frames.edit().back() = nan_value;
  const auto validated = [&](rt::TrainOptions options) {
    ToyModel model = ToyModel::make(false);
    options.batch.sequences = 3;
    options.folder = folder.path();
    return ToyRun(model, data, options, toy_objective, rt::Dataset(spoiled)).reports;
  };
  const auto alone = validated({}), shared = validated({.ranks = &ranks});
  if (ranks.rank() == 0) {
    CHECK(shared.at(0).left_out == std::vector<std::string>{"sequence 3"});
    check_close({shared.at(0).validation.value("ce")}, {alone.at(0).validation.value("ce")}, tolerance<double>);
    CHECK(validated({.epochs = 2, .resume = true}).size() == 1);
  }

  // Only rank 0 uses the layer, and only rank 1 has statistics to add.
  auto model = rt::make(rt::Linear<A, Any>{} | rt::RunningMean<Any>{{.momentum = 0.5}}, seed, rt::Size<Any>{100'000});
  rt::Rng rng{seed};
  rt::TrainStep step{rng};
  if (ranks.rank() == 1) model.stage<1>()(rt::ones<float, C, Any>(rt::Size<Any>{100'000}));
  auto gradients = step.gradients(ranks.rank() == 0 ? rt::sum(model.stage<0>()(Tensor<float, A>{1, 2, 3}))
                                                    : rt::sum(step.watch(rt::ones<float>())));
  rt::sum_gradients(ranks, model, gradients);
  check_close(rt::mean<Any>(gradients[model.stage<0>().weight]), {1, 2, 3});
  rt::Sgd{}.update(model, gradients);
  check_close(rt::mean(model.stage<1>().mean), {0.5});

  // Rank 1 leaves, as it would after catching an exception. The others must not wait for it.
  if (ranks.rank() == 1) return;
  CHECK_FAILS(rt::Error, "rank 1 has stopped", rt::sum_gradients(ranks, model, gradients));
  CHECK_FAILS(rt::Error, "rank 1 has stopped", check_same_on_all_ranks(ranks, {1}));
}

TEST_CASE("a program that starts MPI itself may end it first" * doctest::skip()) {  // it needs a process of its own
  MPI_Init(nullptr, nullptr);
  rt::Mpi ranks;
  Values one{1};
  ranks.sum(one);
  CHECK(one[0] == ranks.size());
  MPI_Finalize();
}

TEST_CASE("MPI cannot start again") { CHECK_FAILS(rt::Error, "MPI has ended", rt::Mpi()); }
