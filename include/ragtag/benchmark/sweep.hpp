// `add_sweep`: benchmarks of a layer over lengths, batch sizes and widths.
#pragma once

#include "ragtag/benchmark/measure.hpp"
#include "ragtag/module/make.hpp"
#include "ragtag/network/stage.hpp"
#include "ragtag/tensor/create.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::add_sweep`, which times every combination.
struct SweepOptions {
  std::vector<std::int64_t> lengths{16, 128, 1024};  ///< the frames of each sequence
  std::vector<std::int64_t> batch_sizes{1};          ///< the sequences of a batch
  std::vector<int> threads{};                        ///< if empty, one and all
  bool training = true;                              ///< times both passes too, beside the forward pass alone
};

namespace detail {

template <std::int64_t size>
struct Width : Dim<size> {};

struct SweepPoint {
  bool training;
  Int batch_size;
  Int length;
};

/// A point's input exists only while that point runs.
inline void register_sweep(const std::string& name, Int width, const SweepOptions& options,
                           const std::function<Workload(const SweepPoint&)>& workload_at) {
  if (options.lengths.empty() || options.batch_sizes.empty())
    fail("add_sweep: '", name, "' needs at least one length and one batch size");
  for (const Int length : options.lengths) check_positive("add_sweep", "a length", length);
  for (const Int batch_size : options.batch_sizes) check_positive("add_sweep", "a batch size", batch_size);

  const auto add_point = [&](const SweepPoint& point) {
    const auto body = [workload_at, point](benchmark::State& state) {
      const Workload work = workload_at(point);
      const WorkloadCosts costs(work);
      costs.report(state, run_timed_loop(state, work));
      costs.report_roofline(state);
    };
    const char* const pass = point.training ? "/training" : "/forward";
    register_benchmark(text(name, pass, "/width:", width, "/batch:", point.batch_size, "/length:", point.length), body,
                       options.threads);
  };
  for (const bool training : {false, true}) {
    if (training && !options.training) continue;
    for (const Int batch_size : options.batch_sizes) {
      for (const Int length : options.lengths)
        add_point({.training = training, .batch_size = batch_size, .length = length});
    }
  }
}

/// Passes a layer through `rt::make`, unless it has its values.
template <class Layer>
void make_if_needed([[maybe_unused]] Layer& layer, [[maybe_unused]] const auto&... sizes) {
  if constexpr (holds_leaves<Layer>()) {
    bool has_values = false;
    bool lacks_values = false;
    for_each_untyped(layer,
                     [&](const std::string&, const auto& leaf) { (leaf.array ? has_values : lacks_values) = true; });
    if (has_values && !lacks_values) return;
    if constexpr (Defined<decltype(make(std::move(layer), Seed{1}, sizes...))>) {
      MakeContext context(Seed{1}, /*only_shapes=*/false);
      make_in_place(layer, context, sizes...);
    } else if (lacks_values) {
      fail("add_sweep: the layer has dims whose sizes are not known; pass it through rt::make first");
    }
  }
}

/// That of a layer's first parameter, or else float.
template <class Layer>
using SweptElement = First<Join<decltype(stored_elements<Layer>()), Types<float>>>;

template <class Time, class D, class Layer>
using SweepRule = StageRule<Layer, Tensor<SweptElement<Layer>, Batch, Time, D>, Over<Time>>;

}  // namespace detail

/// Adds the benchmarks NAME/PASS/width:W/batch:B/length:L of a layer, a model or a function, on normal values over
/// `Batch, Time, D`. The layer gets `rt::over<Time>` if it takes that, and is made if it has no values yet. A run-time
/// `D` needs its `size`. Options: `SweepOptions`.
template <RaggedDim Time, AnyDim D, class F, std::same_as<Size<D>>... Given>
void add_sweep(const std::string& name, F&& layer, const SweepOptions& options = {}, const Given&... size) {
  using Layer = std::decay_t<F>;
  static_assert(sizeof(Verdict<detail::SweepRule<Time, D, Layer>>) > 0);
  const auto kept = detail::owned(std::forward<F>(layer));
  detail::make_if_needed(*kept, size...);
  const auto call = detail::owned([kept](const auto& x) { return call_stage(*kept, x, over<Time>); });

  const auto workload_at = [kept, call, size...](const detail::SweepPoint& point) {
    Rng rng{Seed{1}};
    const Lengths<Time> frames{detail::List<detail::Int>(point.batch_size, point.length)};
    const auto x = randn<detail::SweptElement<Layer>, Batch, Time, D>(rng, frames, size...);
    detail::Workload work = point.training ? detail::training_workload(call, x) : detail::forward_workload(call, x);
    work.parameter_bytes = (point.training ? 2 : 1) * detail::parameter_bytes_in(*kept);
    return work;
  };
  detail::register_sweep(name, detail::Extents<Given...>(size...).template size<D>(), options, workload_at);
}

/// The same for several widths that are fixed at compile time. `layer_for` gets a dim of each width, and returns the
/// layer: `rt::add_sweep<Time, 64, 256>("lstm", []<class D>(D) { return rt::Lstm<D, D>{}; })`.
template <RaggedDim Time, std::int64_t width, std::int64_t... more_widths, class LayerFor>
void add_sweep(const std::string& name, const LayerFor& layer_for, const SweepOptions& options = {}) {
  static_assert(width > 0, "add_sweep: a width must be positive");
  add_sweep<Time, detail::Width<width>>(name, layer_for(detail::Width<width>{}), options);
  (add_sweep<Time, more_widths>(name, layer_for, options), ...);
}

}  // namespace RAGTAG_NAMESPACE
