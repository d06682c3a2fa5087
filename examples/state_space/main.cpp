// Three layers of one's own, chained with ragtag's into a network that takes the noise out of tones. The program
// checks, trains, streams and moves the network, and then times it. Flags go to Google Benchmark.
#include <iostream>
#include <ragtag/benchmark.hpp>
#include <ragtag/device.hpp>
#include <ragtag/xtensor.hpp>

#include "gated_feed_forward.hpp"
#include "pre_norm.hpp"
#include "state_space.hpp"

namespace {

using rt::Batch;

struct Time : rt::Ragged {};
struct Mono : rt::Dim<1> {};
struct Hidden : rt::Dim<> {};
struct Modes : rt::Dim<24> {};

using Signals = rt::Tensor<float, Batch, Time, Mono>;

auto make_denoiser() {
  return rt::make(rt::Conv1d<Mono, Hidden>{{.kernel = 5, .padding = rt::same}} |  // looks two samples ahead
                      rt::residual(PreNorm<StateSpace<Hidden, Modes>>{}) |
                      rt::residual(PreNorm<GatedFeedForward<Hidden>>{}) | rt::Linear<Hidden, Mono>{},
                  rt::Seed{1}, rt::Size<Hidden>{16});
}

struct Tones {
  Signals clean;
  Signals noisy;
};

/// Sines of 40 to 119 samples, as some other part of a program might hold them in xtensor's arrays.
Tones draw_tones(rt::Rng& rng, int count) {
  std::vector<xt::xtensor<double, 2>> tones;
  for (int i = 0; i < count; ++i) {
    const auto times = xt::arange<double>(static_cast<double>(40 + rng.below(80)));
    const double frequency = 0.05 + 0.1 * rng.uniform();
    tones.emplace_back(xt::view(xt::sin(frequency * times + 6 * rng.uniform()), xt::all(), xt::newaxis()));
  }
  const Signals clean = rt::from_sequences<float, Batch, Time, Mono>(tones);
  return {.clean = clean, .noisy = clean + 0.5 * rt::randn<float, Batch, Time, Mono>(rng, rt::lengths<Time>(clean))};
}

void train(auto& denoiser, rt::Rng& rng) {
  const int steps = 400;
  rt::Adam optimizer{{.learning_rate = rt::cosine_decay(0.01, steps)}};
  for (int i = 0; i < steps; ++i) {
    const auto [clean, noisy] = draw_tones(rng, 8);
    rt::TrainStep step{rng};
    optimizer.update(denoiser, step.gradients(rt::mean(rt::square(denoiser(noisy, rt::over<Time>) - clean))));
  }
}

/// Feeds the signals in chunks of 16 samples, and joins what comes back. The flush gives the last two samples.
Signals in_chunks(const auto& denoiser, const Signals& signals) {
  auto state = denoiser.initial_state();
  Signals joined = rt::slice<Time>(signals, {.end = 0});
  for (int start = 0; start < 120; start += 16) {
    const Signals chunk = rt::slice<Time>(signals, {.start = start, .end = start + 16});
    joined = rt::concat<Time, Time, Time>(joined, denoiser(chunk, rt::over<Time>, state));
  }
  const Signals no_more = rt::slice<Time>(signals, {.end = 0});
  return rt::concat<Time, Time, Time>(joined, rt::flush(denoiser, no_more, rt::over<Time>, state));
}

Signals on_omp(const auto& denoiser, const Signals& signals) {
  const auto moved = rt::to<rt::Omp<float>>(denoiser);
  return rt::to<float>(moved(rt::to<rt::Omp<float>>(signals), rt::over<Time>));
}

bool check_own_gradient() {
  const auto layer = rt::make(StateSpace<Modes, Mono, double>{}, rt::Seed{1});
  const rt::OpCheck check = rt::check_op<double, Time, Modes>([&](const auto& x) { return layer(x, rt::over<Time>); });
  std::cout << "StateSpace: " << check << '\n';
  return static_cast<bool>(check);
}

/// Prints the root of the mean squared difference, and returns whether it is below the limit.
bool is_close(const char* what, const Signals& a, const Signals& b, double limit) {
  const double difference = std::sqrt(rt::item(rt::mean(rt::square(a - b))));
  std::cout << what << ": " << difference << '\n';
  return difference < limit;
}

}  // namespace

int main(int argc, char** argv) {
  auto denoiser = make_denoiser();
  rt::Rng rng{rt::Seed{1}};
  train(denoiser, rng);

  const auto [clean, noisy] = draw_tones(rng, 32);
  const Signals denoised = denoiser(noisy, rt::over<Time>);
  const bool all_is_well = check_own_gradient() && is_close("noise left of 0.5", denoised, clean, 0.21) &&
                           is_close("streamed, against whole", in_chunks(denoiser, noisy), denoised, 1e-5) &&
                           is_close("on rt::Omp, against the CPU", on_omp(denoiser, noisy), denoised, 1e-5);
  if (!all_is_well) return 1;

  rt::add_sweep<Time, Mono>("denoiser", denoiser, {.lengths = {100, 10000}, .threads = {1}});
  rt::add_streaming_benchmark("denoiser", denoiser, rt::slice<Time>(noisy, {.end = 16}), rt::over<Time>);
  return rt::run_benchmarks(argc, argv);
}
