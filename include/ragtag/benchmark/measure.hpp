// Runs a workload under Google Benchmark, and reports its rates and its memory as counters.
#pragma once

#include <chrono>
#include <cstdlib>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "ragtag/benchmark/workload.hpp"
#include "ragtag/testing/memory_use.hpp"
#include "ragtag/testing/peak.hpp"
#include "ragtag/testing/profile.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// Without optimisation, the loops that measure the peaks fall far short of them.
#ifdef __OPTIMIZE__
inline constexpr bool is_optimised = true;
#else
inline constexpr bool is_optimised = false;
#endif

inline double seconds_for(const std::function<void()>& run, Int calls) {
  const auto start = std::chrono::steady_clock::now();
  for (Int call = 0; call < calls; ++call) run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Google Benchmark's CSV takes its columns from the first row, and may abort at a later row that has others. So for
/// CSV every row has every counter, and those that do not apply are NaN.
inline bool reports_every_counter = false;
inline constexpr const char* counter_names[] = {"GFLOP/s", "GB/s",        "%peak",       "frames/s",
                                                "FLOP/B",  "peak_GB/s",   "peak_memory", "allocations",
                                                "ratio",   "ratio_noise", "p99_us",      "worst_us"};

inline bool asks_for_csv(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const std::string_view flag = argv[i];
    if (flag == "--benchmark_format=csv" || flag == "--benchmark_out_format=csv") return true;
  }
  const auto is_csv = [](const char* format) { return format != nullptr && std::string_view(format) == "csv"; };
  return is_csv(std::getenv("BENCHMARK_FORMAT")) || is_csv(std::getenv("BENCHMARK_OUT_FORMAT"));
}

/// Sets the thread count for one run of a benchmark, and gives its row what all rows have.
class BenchmarkScope {
 public:
  BenchmarkScope(benchmark::State& state, Int thread_count) {
    set_threads(static_cast<int>(thread_count));
    state.SetLabel(std::string(instruction_set()) + (is_optimised ? "" : ", unoptimised"));
    if (!reports_every_counter) return;
    for (const char* name : counter_names) state.counters[name] = std::numeric_limits<double>::quiet_NaN();
  }
  BenchmarkScope(const BenchmarkScope&) = delete;
  BenchmarkScope& operator=(const BenchmarkScope&) = delete;
  ~BenchmarkScope() { set_threads(threads_before_); }

 private:
  int threads_before_ = threads();
};

/// The highest of a peak's measurements so far, since a shared core is slow at times. Measuring takes a while, so it is
/// repeated at most every few seconds.
class HighestPeak {
 public:
  double update(const std::function<double()>& measure) {
    if (std::chrono::steady_clock::now() < due_) return peak_;
    peak_ = std::max(peak_, measure());
    due_ = std::chrono::steady_clock::now() + std::chrono::seconds(3);
    return peak_;
  }

 private:
  double peak_ = 0;
  std::chrono::steady_clock::time_point due_;
};

inline double highest_peak_flops() {
  static std::map<int, HighestPeak> by_threads;
  return by_threads[threads()].update(measure_peak_flops);
}

inline double highest_peak_bytes(Int bytes) {
  static std::map<std::pair<int, Int>, HighestPeak> by_threads_and_bytes;
  return by_threads_and_bytes[{threads(), bytes}].update([&] { return measure_peak_bytes(bytes); });
}

/// All that is known of a workload but its time. The rate of work with matrix products is compared with the peak of
/// arithmetic, and that of any other with the peak of memory.
class WorkloadCosts {
 public:
  /// Leaves the workload warm.
  explicit WorkloadCosts(const Workload& work) : work_(work) {
    {
      const Profile profile;
      seconds_for(work.run, work.period);  // also packs the weights
      for (const ProfiledOp& op : profile.ops()) flop_ += static_cast<double>(op.flop);
    }
    flop_ /= static_cast<double>(work.period);
    if (is_optimised) peak_ = flop_ > 0 ? highest_peak_flops() : highest_peak_bytes(work.bytes);
    HostMemory::pool().release_idle();  // or larger buffers of earlier benchmarks would stand in for this one's
    memory_ = measure_memory([&] { seconds_for(work.run, work.period); });
  }

  void report(benchmark::State& state, double seconds_per_call) const {
    const double rate = (flop_ > 0 ? flop_ : static_cast<double>(work_.bytes)) / seconds_per_call;
    state.counters[flop_ > 0 ? "GFLOP/s" : "GB/s"] = 1e-9 * rate;
    if (is_optimised) state.counters["%peak"] = 100 * rate / peak_;
    if (work_.frames > 0) state.counters["frames/s"] = static_cast<double>(work_.frames) / seconds_per_call;
    state.counters["peak_memory"] = static_cast<double>(memory_.peak_bytes);
    state.counters["allocations"] = static_cast<double>(memory_.allocations) / static_cast<double>(work_.period);
  }

  /// What a roofline (Williams and others, 2009) needs besides. The bytes are those that the work cannot avoid, and
  /// their number decides which cache's peak applies.
  void report_roofline(benchmark::State& state) const {
    if (flop_ == 0) return;
    const Int bytes = work_.bytes + work_.parameter_bytes;
    state.counters["FLOP/B"] = flop_ / static_cast<double>(bytes);
    if (is_optimised) state.counters["peak_GB/s"] = 1e-9 * highest_peak_bytes(bytes);
  }

 private:
  const Workload& work_;
  double flop_ = 0;
  double peak_ = 0;
  MemoryUse memory_;
};

/// Google Benchmark's timed loop, over whole periods. Returns the mean seconds of a call.
inline double run_timed_loop(benchmark::State& state, const Workload& work) {
  const auto start = std::chrono::steady_clock::now();
  while (state.KeepRunningBatch(work.period)) {
    for (Int call = 0; call < work.period; ++call) work.run();
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  return seconds.count() / static_cast<double>(state.iterations());
}

/// Adds NAME/threads:N for each count of threads. If none are given, those are one and all.
inline void register_benchmark(const std::string& name, const std::function<void(benchmark::State&)>& body,
                               std::vector<int> thread_counts = {}) {
  if (thread_counts.empty()) thread_counts = threads() > 1 ? std::vector{1, threads()} : std::vector{1};
  for (const int count : thread_counts) {
    if (count < 1 || count > max_threads)
      fail("benchmark '", name, "': threads must be from 1 to ", max_threads, ", but is ", count);
  }
  auto* const entry = benchmark::RegisterBenchmark(name.c_str(), [body](benchmark::State& state) {
    const BenchmarkScope scope(state, state.range(0));
    body(state);
  });
  entry->ArgName("threads")->UseRealTime()->Unit(benchmark::kMicrosecond);
  for (const int count : thread_counts) entry->Arg(count);
}

}  // namespace detail

/// Runs all that was added, as `main` does in Google Benchmark, with its flags. Returns the exit status.
inline int run_benchmarks(int argc, char** argv) {
  detail::reports_every_counter = detail::asks_for_csv(argc, argv);
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return 0;
}

}  // namespace RAGTAG_NAMESPACE
