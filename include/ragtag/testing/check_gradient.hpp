// `rt::check_gradient`: compares the tape's gradients with central differences.
#pragma once

#include <tuple>

#include "ragtag/module/clone.hpp"
#include "ragtag/ops/reductions/reduce.hpp"
#include "ragtag/tensor/create.hpp"

namespace RAGTAG_NAMESPACE {

/// What `rt::check_gradient` found. It converts to true if every derivative agreed.
struct GradientCheck {
  double error = 0;      ///< the largest difference, relative to the derivative or to 1
  double tolerance = 0;  ///< the largest error that passes
  std::string message;   ///< describes the worst derivative

  /// Whether every derivative agreed.
  explicit operator bool() const { return error <= tolerance; }

  /// Prints the message.
  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out,
                                                      const GradientCheck& check) {
    return out << check.message;
  }
};

namespace detail {

/// A fixed random weighting of a result's values, so that errors in a gradient cannot cancel.
template <class E>
Array<E> probe_weights(const Shape& shape) {
  Rng rng{Seed{1}};
  return drawn<E>(shape, [&] { return 0.5 + rng.uniform(); });
}

template <class E>
double weighted_total(const Array<E>& y) {
  const auto values = download<E>(y.storage, y.size());
  const auto weights = download<E>(probe_weights<E>(y.shape).storage, y.size());
  double total = 0;
  for (Int i = 0; i < y.size(); ++i) total += double{values[i]} * double{weights[i]};
  return total;
}

/// The gradients of `weighted_total(y)`. It ends the tape.
template <class E>
LeafGradients probe_gradients(Tape& tape, const Array<E>& y) {
  if (!gradient_edge(y)) return {};
  const auto weights = probe_weights<E>(y.shape);
  const auto weighted = map("check_gradient", Argument<0>{} * Argument<1>{}, Operands<E, 2>{whole(y), whole(weights)});
  return leaves_of(tape.gradients(Tensor<E>(sum_over(weighted, y.shape.all()))));
}

/// Perturbs each of the `count` values of `x` in turn, in place, so that every array that shares them sees it.
/// `total(result)` evaluates the function. `check` keeps the worst disagreement.
template <class E>
void compare_derivatives(GradientCheck& check, const std::string& name, Storage& x, Int count,
                         const LeafGradients& gradients, LeafId id, FunctionRef<double&> total) {
  using T = Scalar<E>;
  const auto found = gradients.find(id);
  const List<T> derivatives =
      found == gradients.end() ? List<T>(count) : download<E>(LeafGradient(found->second).dense().storage, count);
  List<T> values = download<E>(x, count);
  const auto store = [&] { Space<E>::copy(x.write(), upload<E>(values).storage.read(), bytes_for<T>(count)); };
  // A central difference is best at a step of the cube root of epsilon.
  const T step = std::cbrt(std::numeric_limits<T>::epsilon());
  const double tolerance = std::is_same_v<T, double> ? 1e-6 : 1e-2;
  for (Int i = 0; i < values.size(); ++i) {
    const T value = values[i];
    const T delta = step * std::max(T{1}, std::abs(value));
    const T points[2] = {value - delta, value + delta};
    double totals[2]{};
    for (const int side : {0, 1}) {
      values[i] = points[side];
      store();
      try {
        total(totals[side]);
      } catch (...) {
        values[i] = value;
        store();
        throw;
      }
    }
    values[i] = value;
    const double expected = (totals[1] - totals[0]) / double{points[1] - points[0]};
    double error = std::abs(double{derivatives[i]} - expected) / std::max(1.0, std::abs(expected));
    if (std::isnan(error)) error = math::infinity;
    if (check.tolerance > 0 && error / tolerance <= check.error / check.tolerance) continue;
    check = {
        .error = error,
        .tolerance = tolerance,
        .message = text(name, ", value ", i, ": the tape gives ", derivatives[i], " and differences give ", expected)};
  }
  if (count > 0) store();
}

/// The same for an array that gets values of its own first.
template <class E>
void compare_derivatives(GradientCheck& check, const std::string& name, Array<E>& x, const LeafGradients& gradients,
                         FunctionRef<double&> total) {
  x.edit();
  compare_derivatives<E>(check, name, x.storage, x.size(), gradients, x.trace.leaf(), total);
}

template <class X>
concept FloatTensor = AnyTensor<X> && !Broken<Numbers<ElementOf<X>>>;

template <class X>
auto own_copy(const X& x) {
  if constexpr (AnyTensor<X>) return detach(x);
  else return clone(x);
}

}  // namespace detail

/// Compares the tape's gradient of `f(inputs...)`, which returns any tensor, with central differences, for each value
/// of each input. For an input that is a module, it checks the trainable parameters; labels and other inputs are just
/// passed on. The tolerance is 1e-6 in double and 1e-2 in float. PyTorch's `gradcheck`.
template <class F, class... Xs>
GradientCheck check_gradient(const F& f, const Xs&... inputs) {
  std::tuple<decltype(detail::own_copy(inputs))...> copies{detail::own_copy(inputs)...};
  const auto for_each_input = [&](const auto& visit) {
    int position = 0;
    std::apply([&](auto&... xs) { (visit(xs, position++), ...); }, copies);
  };
  const auto evaluate = [&] { return detail::array_of(std::apply(f, std::as_const(copies))); };

  detail::LeafGradients gradients;
  {
    Tape tape;
    for_each_input([&]<class X>(X& x, int) {
      if constexpr (detail::FloatTensor<X>) x = tape.watch(x);
    });
    gradients = detail::probe_gradients(tape, evaluate());
  }

  GradientCheck check{.message = "there was no value to check"};
  const detail::RecordingScope unrecorded{nullptr};
  const auto total = [&](double& result) { result = detail::weighted_total(evaluate()); };
  for_each_input([&]<class X>(X& x, int position) {
    const std::string input = detail::text("input ", position);
    if constexpr (detail::FloatTensor<X>) {
      auto& array = detail::Access::array(x);
      detail::compare_derivatives(check, input, array, gradients, total);
    } else if constexpr (detail::holds_leaves<X>()) {
      detail::for_each_stored(x, "check_gradient", [&](const std::string& path, const auto& leaf) {
        if (leaf.options.trainable)
          detail::compare_derivatives(check, detail::text(input, ", ", path), leaf.array, gradients, total);
      });
    }
  });
  return check;
}

}  // namespace RAGTAG_NAMESPACE
