// Loops over a step function, which sees only the sequences that are still running.
#pragma once

#include "ragtag/ops/recurrence/time_steps.hpp"

namespace RAGTAG_NAMESPACE {

/// The options of `rt::scan`.
struct ScanOptions {
  bool reverse = false;  ///< from each sequence's own end
};

/// The result of `rt::scan` and `rt::scan_until`.
template <class Outputs, class S>
struct Scanned {
  Outputs outputs;  ///< what the step returned, with the loop's dim after Batch
  S state;          ///< each sequence's after its own last step
};

namespace detail {

/// A loop's state, from which sequences drop out.
template <class S>
class RunningBatch {
 public:
  S state;
  RunningRows rows;

  RunningBatch(S first, Int count) : state(std::move(first)), rows(share(all_rows(count))) {}

  /// `goes_on(i)` says whether the `i`th running sequence stays. Returns whether any does.
  template <class F>
  bool keep(const F& goes_on) {
    List<Int> staying;
    List<Int> leaving;
    for (Int i = 0; i < rows->size(); ++i) (goes_on(i) ? staying : leaving).push_back(i);
    if (staying.empty() || leaving.empty()) return !staying.empty();
    set_aside(detail::taken(state, leaving), picked(*rows, leaving));
    take_rows(state, staying);
    rows = share(picked(*rows, staying));
    return true;
  }

  S finish() && {
    if (!ended_) return std::move(state);
    set_aside(std::move(state), *rows);
    List<Int> places(ended_rows_.size());
    for (Int i = 0; i < places.size(); ++i) places[ended_rows_[i]] = i;
    return detail::taken(std::move(*ended_), places);
  }

 private:
  void set_aside(S part, const List<Int>& part_rows) {
    ended_ = ended_ ? joined_states(std::move(*ended_), ended_rows_.size(), std::move(part), part_rows.size())
                    : std::move(part);
    ended_rows_.append(part_rows.begin(), part_rows.end());
  }

  std::optional<S> ended_;
  List<Int> ended_rows_;
};

/// A loop's input: a tensor, or a tuple of them.
template <class Time, class X>
class LoopInput {};
template <class Time, AnyTensor X>
class LoopInput<Time, X> {
  using Rest = Without<DimsOf<X>, Types<Batch, Time>>;

 public:
  using Check = All<HasDims<DimsOf<X>, Batch>, RunsOver<Time, DimsOf<X>>>;
  using Entry = TensorOf<ElementOf<X>, Join<Types<Batch>, Rest>>;

  LoopInput(const X& x, bool reverse)
      : reader_(array_of(TensorOf<ElementOf<X>, Join<Types<Batch, Time>, Rest>>(x)), reverse) {}
  const Shape& shape() const { return reader_.shape(); }
  Entry read(const RunningRows& rows, Int step) { return Entry(reader_.read(rows, step)); }

 private:
  StepReader<Core<ElementOf<X>>> reader_;
};
template <class Time, class... Xs>
class LoopInput<Time, std::tuple<Xs...>> {
 public:
  using Check = All<typename LoopInput<Time, std::remove_cvref_t<Xs>>::Check...>;
  using Entry = std::tuple<typename LoopInput<Time, std::remove_cvref_t<Xs>>::Entry...>;

  LoopInput(const std::tuple<Xs...>& xs, bool reverse)
      : parts_(std::apply([&](const auto&... x) { return decltype(parts_){{x, reverse}...}; }, xs)) {
    for (const int axis : {0, 1})
      std::apply([&](const auto&... part) { (check_same("scan", shape()[axis], part.shape()[axis]), ...); }, parts_);
  }
  const Shape& shape() const { return std::get<0>(parts_).shape(); }
  auto read(const RunningRows& rows, Int step) {
    return std::apply([&](auto&... part) { return std::tuple{part.read(rows, step)...}; }, parts_);
  }

 private:
  std::tuple<LoopInput<Time, std::remove_cvref_t<Xs>>...> parts_;
};

/// What the steps returned: tensors, or tuples of them.
template <class Y>
class LoopOutput {
  static_assert(sizeof(Verdict<HasDims<DimsOf<Y>, Batch>>) > 0);

 public:
  void add(const BatchMajor<Y>& y) { steps_.push_back(array_of(y)); }
  Int first_batch() const { return steps_[0].shape[0].size; }

  template <class Time>
  auto stack(const List<RunningRows>& rows, Int batch, const Axis& time, bool reverse) const {
    using Result = TensorOf<ElementOf<Y>, Join<Types<Batch, Time>, Without<DimsOf<Y>, Types<Batch>>>>;
    return Result(stack_steps(steps_, rows, batch, time, reverse));
  }

 private:
  List<Array<Core<ElementOf<Y>>>> steps_;
};
template <class... Ys>
class LoopOutput<std::tuple<Ys...>> {
 public:
  void add(const std::tuple<Ys...>& ys) {
    std::apply([&](auto&... part) { std::apply([&](const auto&... y) { (part.add(y), ...); }, ys); }, parts_);
  }
  Int first_batch() const { return std::get<0>(parts_).first_batch(); }

  template <class Time>
  auto stack(const auto&... layout) const {
    return std::apply([&](const auto&... part) { return std::tuple{part.template stack<Time>(layout...)...}; }, parts_);
  }

 private:
  std::tuple<LoopOutput<Ys>...> parts_;
};

template <class Time, class Xs, class S, class Step, class Input = LoopInput<Time, Xs>,
          class Check = typename Input::Check>
constexpr auto scan_check() {
  if constexpr (Broken<Check>) return Check{};
  else return StepTakes<Step, typename Input::Entry, S&>{};
}
template <class Time, class Xs, class S, class Step>
using ScanCheck = decltype(scan_check<Time, Xs, S, Step>());

template <class Outputs, class S>
Scanned<Outputs, S> scanned(Outputs outputs, S state) {
  return {std::move(outputs), std::move(state)};
}

}  // namespace detail

/// Calls `y = step(x, state)` for each entry `x` of `Time`; `step` takes the state by reference, and changes it.
/// `xs` and `y` are tensors with Batch, or tuples of them.
template <class Time, class Xs, class S, class Step>
  requires(!detail::Broken<detail::ScanCheck<Time, Xs, S, Step>>)
auto scan(const Xs& xs, S state, const Step& step, const ScanOptions& options = {}) {
  detail::LoopInput<Time, Xs> input(xs, options.reverse);
  const detail::Int batch = input.shape()[0].size;
  const detail::Axis time = input.shape()[1];
  detail::check_batch_of_state("scan", state, batch);

  detail::RunningBatch<S> running(std::move(state), batch);
  detail::LoopOutput<std::remove_cvref_t<decltype(step(input.read({}, 0), running.state))>> output;
  detail::List<detail::RunningRows> rows;
  for (detail::Int t = 0; running.keep([&](detail::Int i) { return time.extent((*running.rows)[i]) > t; }); ++t) {
    output.add(step(input.read(running.rows, t), running.state));
    rows.push_back(running.rows);
  }
  if (rows.empty()) {  // only a step can tell the sizes of its result
    rows.push_back(detail::share({}));
    S none = detail::taken(running.state, *rows[0]);
    output.add(step(input.read(rows[0], 0), none));
  }
  return detail::scanned(output.template stack<Time>(rows, batch, time, options.reverse), std::move(running).finish());
}
template <class Time, class Xs, class S, class Step>
typename detail::ScanCheck<Time, Xs, S, Step>::Error scan(const Xs&, const S&, const Step&, const ScanOptions& = {});

/// Calls `y = step(state)` up to `max_steps` times. A sequence ends with the step for which `done(y, state)`, a
/// mask over Batch, is true.
template <RaggedDim Time, class S, class Step, class Done>
auto scan_until(S state, const Step& step, const Done& done, std::int64_t max_steps) {
  check_positive("scan_until", "max_steps", max_steps);
  auto y = step(state);
  detail::LoopOutput<decltype(y)> output;
  output.add(y);
  const detail::Int batch = output.first_batch();
  detail::RunningBatch<S> running(std::move(state), batch);
  detail::List<detail::RunningRows> rows;
  detail::List<detail::Int> lengths(batch);
  while (true) {
    rows.push_back(running.rows);
    for (const detail::Int row : *running.rows) ++lengths[row];
    if (rows.size() == max_steps) break;
    const auto mask = done(std::as_const(y), std::as_const(running.state));
    using Mask = decltype(mask);
    static_assert(sizeof(Verdict<SameDims<Types<Batch>, DimsOf<Mask>>>) > 0);
    detail::check_same("scan_until", detail::array_of(mask).shape[0], {{}, running.rows->size()});
    const auto ended =
        detail::download<detail::Core<ElementOf<Mask>>>(detail::array_of(mask).storage, running.rows->size());
    if (!running.keep([&](detail::Int i) { return ended[i] == 0; })) break;
    y = step(running.state);
    output.add(y);
  }
  const detail::Axis time{detail::type_name<Time>, 0, detail::share(std::move(lengths))};
  return detail::scanned(output.template stack<Time>(rows, batch, time, false), std::move(running).finish());
}

}  // namespace RAGTAG_NAMESPACE
