// Benchmarks of one call, with the arguments that the user gives.
#pragma once

#include "ragtag/benchmark/measure.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

inline void register_workload(const std::string& name, const Workload& work) {
  register_benchmark(name, [work](benchmark::State& state) {
    const WorkloadCosts costs(work);
    costs.report(state, run_timed_loop(state, work));
  });
}

}  // namespace detail

/// Adds the benchmark NAME/forward of `f(arguments...)`, on one thread and on all. `f` is a layer, a model or any
/// function of tensors.
template <class F, class... Arguments>
void add_forward_benchmark(const std::string& name, F&& f, const Arguments&... arguments) {
  const auto kept = detail::owned(std::forward<F>(f));
  detail::register_workload(name + "/forward", detail::forward_workload(kept, arguments...));
}

/// Adds NAME/forward, and NAME/training: both passes, with gradients for the parameters and the arguments.
template <class F, class... Arguments>
void add_benchmarks(const std::string& name, F&& f, const Arguments&... arguments) {
  const auto kept = detail::owned(std::forward<F>(f));
  detail::register_workload(name + "/forward", detail::forward_workload(kept, arguments...));
  detail::register_workload(name + "/training", detail::training_workload(kept, arguments...));
}

}  // namespace RAGTAG_NAMESPACE
