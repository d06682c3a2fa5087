// `rt::check_op`: the properties that any op on ragged batches should have, on seeded random input.
#pragma once

#include "ragtag/expr/operators.hpp"
#include "ragtag/module/convert.hpp"
#include "ragtag/module/make.hpp"
#include "ragtag/network/stage.hpp"
#include "ragtag/ops/indexing/gather.hpp"
#include "ragtag/ops/indexing/take_sequences.hpp"
#include "ragtag/ops/shape/convert.hpp"
#include "ragtag/testing/check_gradient.hpp"

namespace RAGTAG_NAMESPACE {

/// What `rt::check_op` found. It converts to true if every property held.
struct OpCheck {
  std::string message;  ///< names the first property that did not hold

  /// Whether every property held.
  explicit operator bool() const { return message.empty(); }

  /// Prints the message, or "passed".
  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const OpCheck& check) {
    return out << (check ? "passed" : check.message);
  }
};

/// Options of `rt::check_op`.
struct OpCheckOptions {
  Seed seed{1};                 ///< of the random input
  std::int64_t max_length = 7;  ///< of its sequences
};

namespace detail {

using Doubles = List<double>;

template <class X>
Doubles to_doubles(const X& x) {
  Doubles numbers;
  for (const auto value : download<Core<ElementOf<X>>>(array_of(x).storage, array_of(x).size()))
    numbers.push_back(value);
  return numbers;
}

template <class Dims>
struct Reversed {
  using Type = Types<>;
};
template <class D, class... Ds>
struct Reversed<Types<D, Ds...>> {
  using Type = Join<typename Reversed<Types<Ds...>>::Type, Types<D>>;
};

/// Compares a function's gradients with central differences: that of its input, and those of all parameters that it
/// uses at every call, wherever it keeps them. It perturbs their values in place, and restores them.
/// `T` is double. As a template, it compiles no kernels in the programs that do not use it.
template <class T>
class LeafChecker {
 public:
  /// `call` replaces an input by its result.
  LeafChecker(const Array<T>& input, std::function<void(Array<T>&)> call)
      : input_(input.detached()), call_(std::move(call)) {
    input_.edit();
  }

  /// Names a parameter. It is checked even if the tape never hears of it.
  template <class E>
  void add(const std::string& name, const StoredRef<E>& leaf) {
    if (std::is_same_v<E, T> && leaf.options.trainable)
      leaves_[leaf.array.trace.leaf()] = {
          .name = name, .values = Array<T>(leaf.array).storage, .size = leaf.array.size()};
  }

  GradientCheck check() {
    // A layer that the function makes for itself has other parameters at each call, which cannot be perturbed.
    std::map<LeafId, Leaf> first_used;
    std::map<LeafId, Leaf> used;
    gradients(first_used);
    const LeafGradients found = gradients(used);
    for (const auto& [id, leaf] : used) {
      if (first_used.contains(id) && found.contains(id) && found.at(id).element == type_name<T>)
        leaves_.emplace(id, leaf);
    }
    leaves_[input_id_] = {.name = "the input", .values = input_.storage, .size = input_.size()};

    GradientCheck check{.message = "there was no value to check"};
    const RecordingScope unrecorded{nullptr};
    const auto total = [&](double& result) {
      Array<T> y = input_;
      call_(y);
      result = weighted_total(y);
    };
    for (auto& [id, leaf] : leaves_) compare_derivatives<T>(check, leaf.name, leaf.values, leaf.size, found, id, total);
    return check;
  }

 private:
  struct Leaf {
    std::string name;
    Storage values;
    Int size = 0;
  };

  LeafGradients gradients(std::map<LeafId, Leaf>& used) {
    const auto note = [&](const RawArray& array) {
      used.emplace(
          array.trace.leaf(),
          Leaf{.name = "a parameter over " + describe(array.shape), .values = array.storage, .size = array.size()});
    };
    Tape tape;
    auto& recording = *static_cast<Recording*>(RecordingScope::current());
    recording.on_leaf = note;
    Array<T> y = input_;
    y.trace = Trace::of_watched(recording);
    input_id_ = y.trace.leaf();
    call_(y);
    return probe_gradients(tape, y);
  }

  Array<T> input_;
  std::function<void(Array<T>&)> call_;
  LeafId input_id_ = 0;
  std::map<LeafId, Leaf> leaves_;
};

template <class E, class... Ds>
class OpChecker {
  using X = Tensor<E, Batch, Ds...>;
  static constexpr double tolerance = 200 * double{std::numeric_limits<Scalar<E>>::epsilon()};

 public:
  template <class Sizes>
  OpChecker(const OpCheckOptions& options, const Sizes& sizes)
      : rng_(options.seed), max_length_(options.max_length), axes_{{type_name<Batch>, 0}, fixed_axis<Ds>(sizes)...} {}

  /// `Y` is what `f` returns.
  template <class Y, class F>
  OpCheck run(const F& f) {
    // Lengths 0, 1 and 2 are shorter than most kernels.
    const X x = draw({max_length_, 0, 1, 2, 3 + rng_.below(larger(max_length_ - 2, 1))});
    const Outcome whole = outcome(f, x);
    if constexpr (std::is_same_v<E, double> || !holds_leaves<F>()) check_in_double(f, x, whole);
    else check_in_double(to<double>(f), x, whole);

    for (const Int sequence : {0, 1, 2, 3, 4}) {
      const Outcome alone = outcome(f, take(x, List<Int>{sequence}));
      compare(text("sequence ", sequence, " differs between NaN neighbours"),
              outcome(f, poisoned(x, sequence), sequence), alone);
    }
    if (!outcome(f, take(x, List<Int>{})).values.empty()) fail_with("an empty batch gives values");

    using Permuted = TensorOf<E, Join<Types<Batch>, typename Reversed<Types<Ds...>>::Type>>;
    compare("it differs with permuted dims", outcome([&](const X& input) { return Y(f(Permuted(input))); }, x), whole);
    return {problem_};
  }

 private:
  struct Outcome {
    Doubles values;
    Doubles gradient;
  };

  template <class F>
  void check_in_double(const F& f, const X& x, [[maybe_unused]] const Outcome& whole) {
    using Exact = Tensor<double, Batch, Ds...>;
    const Exact exact = to<double>(x);
    if constexpr (!std::is_same_v<E, double>) compare("it differs from double on the host", whole, outcome(f, exact));
    LeafChecker<double> leaves(array_of(exact),
                               [&](Array<double>& in_and_out) { in_and_out = array_of(f(Exact(in_and_out))); });
    if constexpr (holds_leaves<F>()) {
      for_each_stored(f, "check_op", [&](const std::string& name, const auto& leaf) { leaves.add(name, leaf); });
    }
    if (const GradientCheck gradient = leaves.check(); !gradient)
      fail_with(text("the gradient is wrong: ", gradient.message));
  }

  template <class D, class Sizes>
  static Axis fixed_axis(const Sizes& sizes) {
    if constexpr (RaggedDim<D>) return {type_name<D>, 0, share({})};
    else return sizes.template axis<D>();
  }

  X draw(List<Int> lengths) {
    List<Axis> axes = axes_;
    axes[0].size = lengths.size();
    for (Axis& axis : axes) {
      if (!axis.ragged()) continue;
      axis.lengths = share(lengths);
      std::swap(lengths[1], lengths[2 + rng_.below(lengths.size() - 2)]);  // another ragged dim has other lengths
    }
    return X(drawn<E>(Shape(std::move(axes)), [&] { return rng_.normal(); }));
  }

  /// `x` with NaN in all sequences but one.
  static X poisoned(const X& x, Int spared) {
    const Shape& shape = array_of(x).shape;
    Doubles values = to_doubles(x);
    for (Int i = 0; i < values.size(); ++i) {
      if (i < shape.start(spared) || i >= shape.start(spared + 1)) values[i] = std::numeric_limits<double>::quiet_NaN();
    }
    return X(from_values<E>(shape, values));
  }

  /// The values, and the gradient of a weighted sum of them; of all sequences, or of one.
  template <class F, class Input>
  static Outcome outcome(const F& f, const Input& x, Int only = -1) {
    using Element = ElementOf<Input>;
    const auto part = [&](const auto& all) { return only < 0 ? all : take(all, List<Int>{only}); };
    Tape tape;
    const Input watched = tape.watch(x);
    const auto y = part(f(watched));
    const decltype(y) weights(probe_weights<Element>(array_of(y).shape));
    const auto gradients = tape.gradients(sum(y * weights));
    return {.values = to_doubles(y), .gradient = to_doubles(part(gradients[watched]))};
  }

  void compare(const std::string& problem, const Outcome& got, const Outcome& expected) {
    for (const auto side : {&Outcome::values, &Outcome::gradient}) {
      const Doubles& a = got.*side;
      const Doubles& b = expected.*side;
      const char* const what = side == &Outcome::values ? "value" : "gradient";
      if (a.size() != b.size()) return fail_with(text(problem, ": ", a.size(), " ", what, "s for ", b.size()));
      for (Int i = 0; i < a.size(); ++i) {
        if (a[i] != b[i] && !(std::abs(a[i] - b[i]) <= tolerance * std::max(1.0, std::abs(b[i]))))
          return fail_with(text(problem, ": ", what, " ", i, " is ", a[i], " for ", b[i]));
      }
    }
  }

  void fail_with(std::string problem) {
    if (problem_.empty()) problem_ = std::move(problem);
  }

  Rng rng_;
  Int max_length_;
  List<Axis> axes_;
  std::string problem_;
};

/// A lambda has no rule to ask: a mistake in it is reported from inside.
template <class F, class X>
constexpr auto check_call() {
  if constexpr (AnyStage<F>) return StageRule<F, X>{};
  else return Fine<>{};
}

template <class F, class X, class... Given>
using CheckOpRule =
    DimRule<OpCheck, decltype(check_call<F, X>()),
            decltype(knows_all<Extents<Given...>>(Without<DimsOf<X>, Join<Types<Batch>, RaggedDims<DimsOf<X>>>>{}))>;

}  // namespace detail

/// Calls `f` on random tensors of `E` over Batch and `Ds...`, with a `Size` for each run-time dim. Its result must
/// have Batch too. `f` must also take those dims in another order, and in double; a module is converted for that.
/// Labels or other inputs for each sequence can be made from its own values, as by `rt::argmax`. The checks are:
///  - in double, the gradients of the input and of the parameters that `f` holds or refers to, against differences;
///  - for any other `E`, value and gradient against double;
///  - a sequence alone equals itself between neighbours full of NaN, in value and gradient;
///  - lengths 0, 1 and 2, and an empty batch;
///  - permuted dims give the same.
template <class E, class... Ds, class F, class... Sized>
typename detail::CheckOpRule<F, Tensor<E, Batch, Ds...>, Size<Sized>...>::Result check_op(
    const F& f, const OpCheckOptions& options = {}, const Size<Sized>&... sizes) {
  // The first call is here, so that a mistake inside `f` is reported once, and with few lines of context.
  using Y = decltype(f(std::declval<const Tensor<E, Batch, Ds...>&>()));
  if constexpr (!AnyTensor<Y>) return {.message = "the function does not return a tensor"};
  else return detail::OpChecker<E, Ds...>(options, detail::Extents<Size<Sized>...>(sizes...)).template run<Y>(f);
}
template <class E, class... Ds, class F, class... Sized>
typename detail::CheckOpRule<F, Tensor<E, Batch, Ds...>, Size<Sized>...>::Error check_op(const F&,
                                                                                         const OpCheckOptions& = {},
                                                                                         const Size<Sized>&...);

}  // namespace RAGTAG_NAMESPACE
