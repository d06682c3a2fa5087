// Benchmarks of work with a deadline: a stream's chunks, and real-time frames.
#pragma once

#include "ragtag/benchmark/measure.hpp"
#include "ragtag/network/real_time.hpp"
#include "ragtag/network/streaming.hpp"
#include "ragtag/testing/statistics.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::add_streaming_benchmark`.
struct StreamingBenchmarkOptions {
  std::int64_t chunks = 100;   ///< of one stream, after which the next begins; attention slows down along a stream
  std::vector<int> threads{};  ///< if empty, one and all
};

namespace detail {

/// Reading the clock takes as long as a small network's frame, so single calls are timed in a pass of their own. It is
/// as long as the timed loop was, up to a million calls.
inline void report_latencies(benchmark::State& state, const Workload& work) {
  const Int calls = round_up(smaller(state.iterations(), 1'000'000), work.period);
  std::vector<double> latencies(static_cast<std::size_t>(calls));
  for (double& seconds : latencies) seconds = seconds_for(work.run, 1);
  std::sort(latencies.begin(), latencies.end());
  state.counters["p99_us"] = 1e6 * percentile(latencies, 0.99);
  state.counters["worst_us"] = 1e6 * latencies.back();
}

}  // namespace detail

/// Adds the benchmark NAME/streaming, whose time is that of one `layer(chunk, over, state)`. It also reports the frames
/// a second, and the 99th percentile and the worst of the chunks' times. Options: `StreamingBenchmarkOptions`.
template <class F, AnyTensor X, class Time>
void add_streaming_benchmark(const std::string& name, F&& layer, const X& chunk, Over<Time> over,
                             const StreamingBenchmarkOptions& options = {}) {
  using Layer = std::decay_t<F>;
  static_assert(sizeof(Verdict<StageRule<Streamed<Layer>, X, Over<Time>>>) > 0);
  check_positive("add_streaming_benchmark", "chunks", options.chunks);
  const auto kept = detail::owned(std::forward<F>(layer));
  auto trial_state = initial_state_of(*kept);
  const detail::Int result_bytes = detail::bytes_in(call_stage(streamed(*kept, trial_state), chunk, over));

  detail::Workload work{.run = {}, .bytes = detail::bytes_in(chunk) + result_bytes, .period = options.chunks};
  if constexpr (RaggedDim<Time>) work.frames = lengths<Time>(chunk).total();
  else work.frames = size<Batch>(chunk) * size<Time>(chunk);
  work.run = [kept, chunk, over, chunks = options.chunks, done = detail::Int{0},
              state = std::make_shared<StreamState<Layer>>(initial_state_of(*kept))]() mutable {
    detail::complete<X>(call_stage(streamed(*kept, *state), chunk, over));
    ++done;
    if (done % chunks == 0) *state = initial_state_of(*kept);
  };
  const auto body = [work](benchmark::State& state) {
    const detail::WorkloadCosts costs(work);
    costs.report(state, detail::run_timed_loop(state, work));
    detail::report_latencies(state, work);
  };
  detail::register_benchmark(name + "/streaming", body, options.threads);
}

/// Adds the benchmark NAME/frame, whose time is that of one real-time `layer.step(frame, state)`, over `signal` again
/// and again. It also reports the frames a second, and the 99th percentile and the worst of the frames' times.
template <class F, class T, class D>
void add_real_time_benchmark(const std::string& name, F&& layer, std::vector<Frame<T, D>> signal) {
  if (signal.empty()) detail::fail("add_real_time_benchmark: the signal of '", name, "' has no frames");
  const auto kept = detail::owned(std::forward<F>(layer));
  detail::Workload work;
  work.run = [kept, signal = std::move(signal), next = std::size_t{0},
              state = detail::owned(initial_state_of(*kept, frame))]() mutable {
    auto y = step_stage(*kept, signal[next], *state);
    benchmark::DoNotOptimize(y);
    ++next;
    if (next == signal.size()) next = 0;
  };
  const auto body = [work](benchmark::State& state) {
    state.counters["frames/s"] = 1 / detail::run_timed_loop(state, work);
    detail::report_latencies(state, work);
  };
  detail::register_benchmark(name + "/frame", body, {1});
}

/// The same, with one frame as the signal.
template <class F, class T, class D>
void add_real_time_benchmark(const std::string& name, F&& layer, const Frame<T, D>& input) {
  add_real_time_benchmark(name, std::forward<F>(layer), std::vector<Frame<T, D>>{input});
}

}  // namespace RAGTAG_NAMESPACE
