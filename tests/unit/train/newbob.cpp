#include "toy_task.hpp"

namespace {

/// The rate of each epoch in a run whose figures follow a list. The run is resumed after each epoch.
Values newbob_rates(const rt::Newbob& newbob) {
  const ScratchFolder folder;
  Values rates;
  double before = ToyModel::make(false).second.bias->values()[0];
  for (const double figure : {3.0, 2.5, 2.49, 2.2, 2.3, 2.1, 2.095, 1.6, 1.61, 1.6, 1.2, 1.19}) {
    const ToyObjective objective = [&](const ToyModel& model, const ToyBatch&, rt::Losses<double>& losses) {
      losses.add("sum", rt::sum(*model.second.bias), {.summed = true});
      losses.add_error("figure", Tensor<double>{figure});
    };
    ToyModel model = ToyModel::make(false);
    rt::Sgd optimizer{{.learning_rate = 1}};
    rt::train<double>(model, optimizer, rt::Dataset(toy_batch(1)), objective,
                      {.epochs = std::ssize(rates) + 1,
                       .monitor = "figure",
                       .newbob = newbob,
                       .folder = folder.path().string(),
                       .resume = true,
                       .on_epoch = {}});
    rates.push_back(before - model.second.bias->values()[0]);
    before -= rates.back();
  }
  return rates;
}

}  // namespace

TEST_CASE("Newbob gives the rates that RETURNN's learning_rate_control gives") {
  check_close(newbob_rates({}), {1, 1, 1, 0.5, 0.5, 0.25, 0.25, 0.125, 0.125, 0.0625, 0.03125, 0.03125},
              tolerance<double>);
  check_close(
      newbob_rates({.threshold = -0.25, .growth = 1.5, .change = rt::NewbobChange::absolute, .least_factor = 0.1}),
      {1, 1, 1.5, 0.75, 1.125, 0.5625, 0.28125, 0.140625, 0.2109375, 0.10546875, 0.1, 0.15}, tolerance<double>);
  check_close(newbob_rates({.threshold = -0.1, .per_rate = true, .mean_of = 3, .hold = 2, .first_factors = {0.25, 1}}),
              {0.25, 1, 1, 1, 1, 0.5, 0.5, 0.25, 0.25, 0.25, 0.25, 0.25}, tolerance<double>);
  check_close(newbob_rates({.threshold = -0.06,
                            .growth = 2,
                            .growth_threshold = -0.15,
                            .change = rt::NewbobChange::relative_to_old,
                            .mean_of = 2,
                            .interval = 2}),
              {1, 1, 2, 2, 2, 2, 1, 1, 1, 1, 0.5, 0.5}, tolerance<double>);
  CHECK_FAILS(rt::Error, "Newbob: interval", newbob_rates({.interval = 0}));
}
