// What the benchmarks share.
#pragma once

#include <benchmark/benchmark.h>

#include <ragtag/ragtag.hpp>

namespace rt = ragtag;
using rt::Batch;

struct Time : rt::Ragged {};

/// 16 sequences of 20, 32, ..., 200 frames.
inline rt::Lengths<Time> batch_lengths() {
  std::vector<int> lengths;
  for (int length = 20; length <= 200; length += 12) lengths.push_back(length);
  return rt::Lengths<Time>{lengths};
}

/// Reports `count` things an iteration as a rate.
inline void report_rate(benchmark::State& state, const char* unit, std::int64_t count) {
  state.counters[unit] = benchmark::Counter(static_cast<double>(count), benchmark::Counter::kIsIterationInvariantRate);
}

/// Runs a benchmark on one thread and on two. It reads the count as its first argument.
inline void on_one_and_two_threads(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("threads")->Arg(1)->Arg(2)->UseRealTime()->Unit(benchmark::kMicrosecond);
}

inline void use_threads(const benchmark::State& state) { rt::set_threads(static_cast<int>(state.range(0))); }
