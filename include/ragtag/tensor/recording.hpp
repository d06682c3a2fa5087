// The tape: reverse-mode automatic differentiation (Griewank and Walther, 2008), as ops see it. Throughout the library,
// `dx` is the gradient of the loss with respect to x. For y = f(x), an op records a step that multiplies `dy` by the
// Jacobian of f, and adds the result to `dx`:
//
//   if (const auto to_x = gradient_edge(x)) record(y, [=](const Array<E>& dy) { to_x.add(...); });
//
// Layout: the tape is a list of slots, one for each recorded result, in the order of the calls. A slot has the result's
// gradient so far and its step. A tensor's `Trace` (trace.hpp) holds the number of its slot, or for a leaf (a parameter
// or a watched tensor) the key under which its gradient is gathered. A `GradientEdge` holds only that number or key, so
// a step keeps no values alive but those that it captures.
//
// Every use of a result comes after it in the list. So the backward pass needs no graph: it runs the slots from last to
// first, skips those that got no gradient, and frees each with all that it kept.
#pragma once

#include <map>
#include <memory>
#include <utility>

#include "ragtag/core/function_ref.hpp"
#include "ragtag/core/timed_op.hpp"
#include "ragtag/kernels/backend/kernels.hpp"
#include "ragtag/tensor/array.hpp"

namespace RAGTAG_NAMESPACE::detail {

template <class E>
Array<E> filled(const Shape& shape, double value) {
  return {shape, filled<E>(shape.size(), value)};
}

/// total += part, where a missing total is zero.
template <class E>
RAGTAG_NOINLINE void accumulate(RawArray& total, RawArray part) {
  const Array<E> a(std::exchange(total, {}));
  Array<E> b(std::move(part));
  if (!a) {
    total = std::move(b);
    return;
  }
  Array<E> sum = a.storage.unique() ? a : b.storage.unique() ? b : Array<E>(a.shape);
  assign(flat<E>(a.size()), sum.write(), cells(a.read()) + cells(b.read()));
  total = std::move(sum);
}

/// The gradient of a parameter or of a watched tensor, of any element type.
struct LeafGradient {
  RawArray values;
  void (*accumulate)(RawArray&, RawArray) = nullptr;
  std::string_view element;

  /// Unless this is null, `values` holds only some rows of a leaf of the shape `whole`; the others are zero.
  void (*make_dense)(LeafGradient&) = nullptr;
  Shape whole{};
  List<Int> rows{};

  RawArray& dense() {
    if (make_dense != nullptr) make_dense(*this);
    return values;
  }
};

using LeafGradients = std::map<LeafId, LeafGradient>;

/// buffer = keep * buffer + take * values
struct StatisticUpdate {
  LeafId buffer;
  RawArray values;
  double keep, take;
};

class Recording : public RecordingBase {
 public:
  struct Step {
    virtual ~Step() = default;
    virtual void run(RawArray gradient) = 0;
  };

  /// A result's gradient so far, and what passes it on to the op's inputs.
  struct Slot {
    RawArray gradient;
    std::unique_ptr<Step> step;
    OpCall op;  // for a profile
  };

  List<Slot> slots;
  LeafGradients leaves;
  List<StatisticUpdate> statistics;
  FunctionRef<const RawArray&> on_leaf{};  ///< told of each use of a parameter or a watched tensor, for a test

  /// Runs the steps last to first, and frees each with all that it kept.
  RAGTAG_CORE void run_backward() {
    while (!slots.empty()) {
      Slot slot = std::move(slots.back());
      slots.pop_back();
      if (!slot.gradient) continue;
      const TimedOp timed(slot.op);
      slot.step->run(std::move(slot.gradient));
    }
  }
};

RAGTAG_CORE Recording* tape_of(const RawArray& input) {
  auto* const tape = static_cast<Recording*>(input.trace.tape());
  if (tape != nullptr && tape->on_leaf && input.trace.leaf() != 0) tape->on_leaf(input);
  if (input.trace.leaf() != 0) TimedOp::note_leaf(input.trace.leaf());
  return tape;
}

/// Where the gradient of an op's input goes: to its slot, or to its leaf's gradient. False if nothing wants it.
template <class E>
class GradientEdge {
 public:
  GradientEdge() = default;
  explicit GradientEdge(const RawArray& input)
      : tape_(tape_of(input)), slot_(input.trace.slot()), leaf_(input.trace.leaf()) {}

  explicit operator bool() const { return tape_ != nullptr; }

  RAGTAG_NOINLINE void add(Array<E> gradient) const {
    if (tape_ == nullptr) return;
    if (leaf_ == 0) return accumulate<E>(tape_->slots[slot_].gradient, std::move(gradient));
    LeafGradient& leaf = tape_->leaves[leaf_];
    leaf.accumulate = &accumulate<E>;
    leaf.element = type_name<E>;
    accumulate<E>(leaf.dense(), std::move(gradient));
  }

  /// Where the gradient of a leaf goes, if it has none yet.
  LeafGradient* untouched_leaf() const {
    return leaf_ == 0 || tape_->leaves.contains(leaf_) ? nullptr : &tape_->leaves[leaf_];
  }

 private:
  Recording* tape_ = nullptr;
  Int slot_ = -1;
  LeafId leaf_ = 0;
};

template <class E>
GradientEdge<E> gradient_edge(const Array<E>& input) {
  return GradientEdge<E>(input);
}

RAGTAG_CORE void record_step(RawArray& result, std::unique_ptr<Recording::Step> step) {
  auto& tape = *static_cast<Recording*>(RecordingScope::current());
  tape.slots.push_back({{}, std::move(step), TimedOp::running()});
  result.trace = Trace::of_result(tape, tape.slots.size() - 1);
}

/// Puts `result` on the tape. `backward` gets the result's gradient.
template <class E, class Backward>
void record(Array<E>& result, Backward backward) {
  struct Step : Recording::Step {
    Backward backward;
    explicit Step(Backward&& pass) : backward(std::move(pass)) {}
    void run(RawArray gradient) override { backward(Array<E>(std::move(gradient))); }
  };
  record_step(result, std::unique_ptr<Recording::Step>(new Step(std::move(backward))));
}

template <class E>
inline constexpr bool differentiable = std::is_floating_point_v<Scalar<E>>;

}  // namespace RAGTAG_NAMESPACE::detail
