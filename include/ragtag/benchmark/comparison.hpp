// `add_comparison`: how variants of some work compare, on a machine whose speed swings.
//
// A variant takes turns with the baseline, in rounds of baseline, variant, variant, baseline. So a drift in speed hits
// both alike, and each runs once after itself and once after the other. Each round gives one ratio.
#pragma once

#include <set>

#include "ragtag/benchmark/measure.hpp"
#include "ragtag/testing/statistics.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::add_comparison`.
struct ComparisonOptions {
  std::vector<int> threads{};  ///< if empty, one and all
  bool training = true;        ///< compares both passes too, beside the forward pass alone
};

namespace detail {

/// A shorter turn would show the cost of reading the clocks, which is up to a microsecond.
inline constexpr double shortest_turn_seconds = 2e-4;

/// The seconds of a call, roughly.
inline double estimate_seconds(const Workload& work) {
  for (Int calls = 1;; calls *= 4) {
    const double seconds = seconds_for(work.run, calls);
    if (seconds >= shortest_turn_seconds) return seconds / static_cast<double>(calls);
  }
}

/// So many calls of a workload as take about a given time.
class Turn {
 public:
  Turn(const Workload& work, double calls) : work_(work), calls_(larger(std::llround(calls), 1)) {}

  Int calls() const { return calls_; }
  double seconds_per_call() const { return seconds_for(work_.run, calls_) / static_cast<double>(calls_); }

 private:
  const Workload& work_;
  Int calls_;
};

inline void compare(benchmark::State& state, const Workload& variant, const Workload& baseline) {
  const WorkloadCosts costs(variant);
  baseline.run();
  const double variant_estimate = estimate_seconds(variant);
  const double baseline_estimate = estimate_seconds(baseline);
  const double turn_seconds = std::max({shortest_turn_seconds, variant_estimate, baseline_estimate});
  const Turn variant_turn(variant, turn_seconds / variant_estimate);
  const Turn baseline_turn(baseline, turn_seconds / baseline_estimate);

  std::vector<double> ratios;
  double variant_total = 0;
  const auto run_round = [&](const auto& before_variant, const auto& after_variant) {
    double baseline_seconds = baseline_turn.seconds_per_call();
    before_variant();
    const double variant_seconds = variant_turn.seconds_per_call() + variant_turn.seconds_per_call();
    after_variant();
    baseline_seconds += baseline_turn.seconds_per_call();
    ratios.push_back(variant_seconds / baseline_seconds);
    variant_total += variant_seconds / 2;
  };
  // Google Benchmark's own clocks run only for the variant.
  while (state.KeepRunningBatch(2 * variant_turn.calls())) {
    state.PauseTiming();
    run_round([&] { state.ResumeTiming(); }, [&] { state.PauseTiming(); });
    state.ResumeTiming();
  }
  while (ratios.size() < fewest_samples_for_median) run_round([] {}, [] {});

  costs.report(state, variant_total / static_cast<double>(ratios.size()));
  const Median ratio = median_of(ratios);
  state.counters["ratio"] = ratio.value;
  state.counters["ratio_noise"] = std::max(ratio.value - ratio.low, ratio.high - ratio.value);
}

}  // namespace detail

/// One entry of `rt::add_comparison`, written in braces: `{"fused", layer, x, rt::over<Time>}`.
class ComparedVariant {
 public:
  /// `f` is a layer, a model or any function of tensors, and is called with `arguments`.
  template <class F, class... Arguments>
  ComparedVariant(std::string name, F&& f, const Arguments&... arguments) : name_(std::move(name)) {
    const auto kept = detail::owned(std::forward<F>(f));
    forward_ = detail::forward_workload(kept, arguments...);
    if constexpr (requires(Tape& tape) { tape.watch((*kept)(arguments...)); })
      training_ = detail::training_workload(kept, arguments...);
  }

 private:
  friend void add_comparison(const std::string&, const std::vector<ComparedVariant>&, const ComparisonOptions&);

  std::string name_;
  detail::Workload forward_;
  detail::Workload training_;  // empty if the result has no gradient
};

/// Adds the benchmarks NAME/PASS/VARIANT, in which each variant takes turns with the first. The counter `ratio` is the
/// median of its time over the first's, and `ratio_noise` bounds that median's error with 95% confidence. The first
/// runs against itself, as a control. Options: `ComparisonOptions`.
inline void add_comparison(const std::string& name, const std::vector<ComparedVariant>& variants,
                           const ComparisonOptions& options = {}) {
  if (variants.size() < 2) detail::fail("add_comparison: '", name, "' needs at least two variants");
  std::set<std::string> names;
  for (const ComparedVariant& variant : variants) {
    if (!names.insert(variant.name_).second)
      detail::fail("add_comparison: two variants are called '", variant.name_, "'");
    if (options.training && !variant.training_.run)
      detail::fail("add_comparison: the result of '", variant.name_, "' has no gradient; pass {.training = false}");
  }
  const auto add_pass = [&](const char* pass, detail::Workload ComparedVariant::* workload) {
    for (const ComparedVariant& variant : variants) {
      const auto body = [work = variant.*workload, baseline = variants[0].*workload](benchmark::State& state) {
        detail::compare(state, work, baseline);
      };
      detail::register_benchmark(name + pass + variant.name_, body, options.threads);
    }
  };
  add_pass("/forward/", &ComparedVariant::forward_);
  if (options.training) add_pass("/training/", &ComparedVariant::training_);
}

}  // namespace RAGTAG_NAMESPACE
