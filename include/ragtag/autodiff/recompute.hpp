// `rt::checkpoint`: trades time for memory, by running a block again in the backward pass (Chen and others, 2016).
#pragma once

#include <optional>
#include <tuple>

#include "ragtag/autodiff/scopes.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// An argument as the backward pass keeps it. Only a tensor of numbers has a gradient to pass on.
template <class X>
struct KeptArgument {
  X value;

  explicit KeptArgument(const X& x) : value(x) {}
  const X& on(Tape&) const { return value; }
  void pass_on(LeafGradients&) const {}
};

template <AnyTensor X>
  requires differentiable<typename X::Element>
struct KeptArgument<X> {
  using E = typename X::Element;
  using Plain = decltype(detach(std::declval<X>()));
  Plain value;
  GradientEdge<E> to_x;
  LeafId watched = 0;

  explicit KeptArgument(const X& x) : value(detach(x)), to_x(gradient_edge(array_of(x))) {}

  Plain on(Tape& tape) {
    if (!to_x) return value;
    Plain x = tape.watch(value);
    watched = array_of(x).trace.leaf();
    return x;
  }

  void pass_on(LeafGradients& leaves) const {
    if (auto own = leaves.extract(watched)) to_x.add(Array<E>(std::move(own.mapped().dense())));
  }
};

inline Recording& current_recording() { return *static_cast<Recording*>(RecordingScope::current()); }

/// This thread's scopes as they are now, to be entered again later.
class ScopesNow {
 public:
  ScopesNow() {
    if (const TrainingState* state = TrainingScope::current()) training_ = *state;
  }

  template <class F>
  auto again(const F& f) {
    const TrainingScope training(training_ ? &*training_ : nullptr);
    const Scoped<void, ScopeKind::precision> precision(precision_);
    return f();
  }

 private:
  std::optional<TrainingState> training_;
  void* precision_ = Scoped<void, ScopeKind::precision>::current();
};

/// Runs the backward pass from `y`, whose gradient is `dy`.
template <class E>
LeafGradients backward_from(Tape& tape, const Array<E>& y, const Array<E>& dy) {
  Array<E> start = filled<E>(Shape(List<Axis>{}), 0);
  record(start, [to_y = gradient_edge(y), dy](const Array<E>&) { to_y.add(dy); });
  Gradients<E> gradients = tape.gradients(Tensor<E>(std::move(start)));
  return std::move(leaves_of(gradients));
}

}  // namespace detail

/// `block(arguments...)`, but the tape keeps only the arguments, and the backward pass runs the block again, with the
/// same dropout and precision. The block's parameters get their gradients as usual. It gives one tensor. A named block
/// must live until the gradients are taken, and a temporary one, such as a lambda, is kept. Each tensor of the tape
/// that it reads must be an argument. PyTorch's `torch.utils.checkpoint`.
template <class Block, class... Arguments>
auto checkpoint(Block&& block, const Arguments&... arguments) {
  using namespace detail;
  using Result = decltype(detach(block(arguments...)));
  using E = typename Result::Element;
  if (RecordingScope::current() == nullptr) return Result(block(arguments...));
  Recording& own_tape = current_recording();
  std::tuple<KeptArgument<Arguments>...> kept(arguments...);
  const auto run = [](auto& layer, auto& inputs, Tape& tape) {
    return std::apply([&](auto&... each) { return Result(layer(each.on(tape)...)); }, inputs);
  };

  ScopesNow scopes;
  Array<E> y;
  {
    Tape first;  // so that both runs take the same way, and a batch norm's statistics move once
    const Result result = run(block, kept, first);
    const bool has_gradient = static_cast<bool>(gradient_edge(array_of(result)));
    const Recording& inner = current_recording();
    if (inner.has_met_other_tape)
      fail("checkpoint: the block reads a tensor of the tape that is not one of its arguments");
    own_tape.statistics.append(inner.statistics.begin(), inner.statistics.end());
    y = array_of(result).detached();
    if (!has_gradient) return Result(std::move(y));
  }
  record(y, [&own_tape, run, held = std::tuple<Block>(std::forward<Block>(block)), kept = std::move(kept),
             scopes = std::move(scopes)](const Array<E>& dy) mutable {
    Tape second;
    const Result result = scopes.again([&] { return run(std::get<0>(held), kept, second); });
    LeafGradients leaves = backward_from(second, array_of(result), dy);
    std::apply([&](const auto&... each) { (each.pass_on(leaves), ...); }, kept);
    add_leaves(own_tape.leaves, leaves);
  });
  return Result(std::move(y));
}

}  // namespace RAGTAG_NAMESPACE
