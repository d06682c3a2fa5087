#include <csignal>

#include "support.hpp"

namespace {

struct In : rt::Dim<48> {};
struct Out : rt::Dim<40> {};
using Frames = Tensor<float, Batch, Time, In>;

struct Network {
  rt::Linear<In, Out> first;
  rt::Linear<Out, In> second;
  RAGTAG_MODULE(first, second);

  Frames operator()(const Frames& x) const { return second(rt::tanh(first(x))); }
};

Frames some_frames() {
  rt::Rng rng{seed};
  return rt::randn<float, Batch, Time, In>(rng, rt::Lengths<Time>{20, 31, 17, 25, 40, 19});
}

void reconstruct(const Network& network, const Frames& x, rt::Losses<>& losses) {
  losses.add("mse", rt::square(network(x) - x));
}

}  // namespace

TEST_CASE("the option mixed_precision decides the products of training and validation") {
  const Frames frames = some_frames();
  Network network = rt::make(Network{}, seed);
  const auto loss_in_scope = [&](bool mixed) {
    const rt::MixedPrecision scope{mixed};
    return rt::evaluate(network, rt::Dataset(frames), reconstruct).value("mse");
  };
  const auto losses_with = [&](rt::PrecisionOption option) {
    rt::Sgd optimizer{{.learning_rate = 0}};
    std::pair<double, double> losses;
    const auto keep = [&](const rt::EpochReport& report) {
      losses = {report.training.value("mse"), report.validation.value("mse")};
    };
    rt::train(network, optimizer, rt::Dataset(frames), reconstruct,
              {.batch = {.shuffle = false}, .mixed_precision = option, .on_epoch = keep}, rt::Dataset(frames));
    return losses;
  };
  const double exact = loss_in_scope(false);
  const double rounded = loss_in_scope(true);
  CHECK((rounded != exact) == rt::MixedPrecision::available());
  CHECK((losses_with(true) == std::pair(rounded, rounded)));
  CHECK((losses_with({}) == std::pair(exact, exact)));
  const rt::MixedPrecision mixed;
  CHECK((losses_with(false) == std::pair(exact, exact)));
  CHECK((losses_with({}) == std::pair(rounded, rounded)));
}

TEST_CASE("a run in mixed precision resumes to the same bits") {
  const auto model_file = [](bool mixed, bool interrupts) {
    const ScratchFolder folder;
    const auto objective = [&](const Network& network, const Frames& x, rt::Losses<>& losses) {
      if (interrupts) std::raise(SIGINT);
      reconstruct(network, x, losses);
    };
    const rt::TrainOptions options{.epochs = 2,
                                   .batch = {.sequences = 2},
                                   .mixed_precision = mixed,
                                   .folder = folder.path().string(),
                                   .resume = true,
                                   .on_epoch = {}};
    int starts = 0;
    for (rt::TrainEnd end = rt::TrainEnd::interrupted; end == rt::TrainEnd::interrupted; ++starts) {
      Network network = rt::make(Network{}, seed);
      rt::Sgd optimizer{{.learning_rate = 0.1, .momentum = 0.5}};
      end = rt::train(network, optimizer, rt::Dataset(some_frames()), objective, options);
    }
    CHECK(starts == (interrupts ? 7 : 1));
    return folder.read("model.safetensors");
  };
  const std::string unbroken = model_file(true, false);
  CHECK((model_file(true, true) == unbroken));
  CHECK((model_file(false, false) != unbroken) == rt::MixedPrecision::available());
}
