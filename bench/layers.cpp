// Layers and losses, forward and backward, on a ragged batch.
#include "common.hpp"

namespace {

struct Words : rt::Ragged {};
struct Features : rt::Dim<120> {};
struct Hidden : rt::Dim<256> {};
struct Wide : rt::Dim<1024> {};
struct Vocab : rt::Dim<999> {};

template <class D, class F>
void forward_and_backward(benchmark::State& state, const F& f) {
  use_threads(state);
  rt::Rng rng{rt::Seed{1}};
  const auto x = rt::randn<float, Batch, Time, D>(rng, batch_lengths());
  for ([[maybe_unused]] auto step : state) {
    rt::Tape tape;
    benchmark::DoNotOptimize(tape.gradients(rt::sum(f(tape, x))));
  }
  report_rate(state, "frames", batch_lengths().total());
}

template <template <class, class, class> class Layer>
void two_layers(benchmark::State& state) {
  const auto model = rt::make(Layer<Features, Hidden, float>{} | Layer<Hidden, Hidden, float>{}, rt::Seed{1});
  forward_and_backward<Features>(state, [&](rt::Tape&, const auto& x) { return model(x, rt::over<Time>); });
}

void blstm(benchmark::State& state) { two_layers<rt::BiLstm>(state); }
void bigru(benchmark::State& state) { two_layers<rt::BiGru>(state); }

void feed_forward(benchmark::State& state) {
  const auto block = rt::make(
      rt::residual(rt::LayerNorm<Hidden>{} | rt::Linear<Hidden, Wide>{} | rt::relu | rt::Linear<Wide, Hidden>{}),
      rt::Seed{1});
  forward_and_backward<Hidden>(state, [&](rt::Tape& tape, const auto& x) { return block(tape.watch(x)); });
}

void ctc(benchmark::State& state) {
  std::vector<std::int64_t> counts, labels;
  rt::Rng rng{rt::Seed{2}};
  for (const std::int64_t frames : batch_lengths()) {
    counts.push_back(frames / 4);
    for (std::int64_t i = 0; i < frames / 4; ++i) labels.push_back(rng.below(Vocab::extent));
  }
  const rt::Tensor<rt::Index<Vocab>, Batch, Words> words{labels, rt::Lengths<Words>{counts}};
  forward_and_backward<rt::WithBlank<Vocab>>(
      state, [&](rt::Tape& tape, const auto& x) { return rt::ctc_loss(tape.watch(x), words); });
}

BENCHMARK(blstm)->Apply(on_one_and_two_threads);
BENCHMARK(bigru)->Apply(on_one_and_two_threads);
BENCHMARK(feed_forward)->Apply(on_one_and_two_threads);
BENCHMARK(ctc)->Apply(on_one_and_two_threads);

}  // namespace
