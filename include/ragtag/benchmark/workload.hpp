// What a benchmark runs: a layer or a function with its arguments, behind one type.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <memory>

#include "ragtag/autodiff/scopes.hpp"
#include "ragtag/module/clone.hpp"
#include "ragtag/ops/reductions/reduce.hpp"
#include "ragtag/tensor/inspect.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// The sizes are those of one call of `run`.
struct Workload {
  std::function<void()> run;
  Int bytes = 0;  // of the arguments and the result
  Int parameter_bytes = 0;
  Int frames = 0;  // zero if the work has no sequences
  Int period = 1;  // calls may differ, as the chunks of a stream do, but repeat after so many
};

/// Zero for anything but a tensor.
template <class X>
Int bytes_in([[maybe_unused]] const X& x) {
  if constexpr (AnyTensor<X>) return array_of(x).size() * Int{sizeof(typename X::value_type)};
  else return 0;
}

/// Zero for a function, whose captures cannot be seen.
template <class F>
Int parameter_bytes_in([[maybe_unused]] const F& f) {
  Int bytes = 0;
  if constexpr (holds_leaves<F>())
    for_each_leaf(f, [&](const std::string&, const auto& leaf) { bytes += bytes_in(leaf); });
  return bytes;
}

template <class X, class D, class... Rest>
Int frames_along_first_ragged([[maybe_unused]] const X& x, Types<D, Rest...>) {
  if constexpr (RaggedDim<D>) return lengths<D>(x).total();
  else if constexpr (sizeof...(Rest) > 0) return frames_along_first_ragged(x, Types<Rest...>{});
  else return 0;
}

/// The frames of all sequences of the first argument, if that is a ragged tensor.
inline Int frames_in() { return 0; }
template <class X>
Int frames_in([[maybe_unused]] const X& x, const auto&...) {
  if constexpr (requires { frames_along_first_ragged(x, DimsOf<X>{}); })
    return frames_along_first_ragged(x, DimsOf<X>{});
  else return 0;
}

/// Keeps the compiler from dropping the work behind `y`, and waits for the device that `Like` is on, if any.
template <class Like, class Y>
void complete(Y y) {
  benchmark::DoNotOptimize(y);
  if constexpr (requires { Space<ElementOf<Like>>::System::wait(); }) Space<ElementOf<Like>>::System::wait();
}

template <class X>
decltype(auto) watched_if_numbers(Tape& tape, const X& x) {
  if constexpr (requires { tape.watch(x); }) return tape.watch(x);
  else return x;
}

/// A benchmark outlives the call that adds it, so it owns what it runs. Models cannot be copied.
template <class F>
auto owned(F&& f) {
  if constexpr (std::is_constructible_v<std::decay_t<F>, F>)
    return std::make_shared<std::decay_t<F>>(std::forward<F>(f));
  else return std::make_shared<std::decay_t<F>>(clone(f));
}

template <class F, class... Arguments>
Workload forward_workload(std::shared_ptr<F> f, const Arguments&... arguments) {
  using Y = std::decay_t<decltype((*f)(arguments...))>;
  const Int result_bytes = bytes_in((*f)(arguments...));
  return {.run = [f, arguments...] { complete<Y>((*f)(arguments...)); },
          .bytes = (result_bytes + ... + bytes_in(arguments)),
          .parameter_bytes = parameter_bytes_in(*f),
          .frames = frames_in(arguments...)};
}

/// Both passes, with gradients for the parameters and the arguments.
template <class F, class... Arguments>
Workload training_workload(std::shared_ptr<F> f, const Arguments&... arguments) {
  using Y = std::decay_t<decltype((*f)(arguments...))>;
  Workload work = forward_workload(f, arguments...);
  work.run = [f, arguments...] {
    Rng rng{Seed{1}};
    TrainStep step{rng};
    const auto call = [&](const auto&... watched) { return (*f)(watched...); };
    complete<Y>(step.gradients(sum(call(watched_if_numbers(step, arguments)...))));
  };
  // Each tensor has a gradient of its size.
  work.bytes *= 2;
  work.parameter_bytes *= 2;
  return work;
}

}  // namespace RAGTAG_NAMESPACE::detail
