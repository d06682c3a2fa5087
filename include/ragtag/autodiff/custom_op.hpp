// `custom_op`: a function with the user's own gradient.
#pragma once

#include <tuple>

#include "ragtag/autodiff/tape.hpp"
#include "ragtag/kernels/cpu/bfloat16/table.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// Takes the tensor or tuple that a user's function has returned. If nothing else has a tensor's values, the function
/// is done with writing to them, so they need not be copied.
template <AnyTensor Y>
PlainTensor<Y> taken_over(Y&& returned) {
  PlainTensor<Y> y = std::forward<Y>(returned);
  Storage& storage = Access::array(y).storage;
  if (storage && storage.unique()) storage.end_loan();
  return y;
}
template <class Tuple>
  requires(!AnyTensor<Tuple>)
auto taken_over(Tuple&& returned) {
  const auto take_each = []<class... Ys>(Ys&&... ys) { return std::tuple{taken_over(std::forward<Ys>(ys))...}; };
  return std::apply(take_each, std::forward<Tuple>(returned));
}

/// Hands one input's gradient to the tape, after checking it against that input.
template <class X>
class CustomEdge {
  using E = Core<ElementOf<X>>;

 public:
  explicit CustomEdge(const X& x) : shape_(array_of(x).shape), edge_(array_of(x)) {}
  explicit operator bool() const { return static_cast<bool>(edge_); }

  /// A gradient without values stands for zero.
  void add(const PlainTensor<X>& gradient) const {
    if constexpr (differentiable<E>) {
      if (!edge_ || !gradient.has_values()) return;
      check_same("custom_op's gradient", shape_, array_of(gradient).shape);
      edge_.add(array_of(gradient).detached());
    }
  }

 private:
  Shape shape_;
  GradientEdge<E> edge_;
};

template <class Gradient, class... Xs>
void add_custom(const std::tuple<CustomEdge<Xs>...>& edges, const Gradient& gradients) {
  if constexpr (AnyTensor<Gradient>) {
    add_custom(edges, std::tie(gradients));
  } else {
    static_assert(std::tuple_size_v<Gradient> == sizeof...(Xs),
                  "custom_op: backward must return one gradient for each input");
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      (std::get<I>(edges).add(std::get<I>(gradients)), ...);
    }(std::index_sequence_for<Xs...>{});
  }
}

}  // namespace detail

/// Returns `forward(inputs...)`, which runs unrecorded. `backward` takes `(dy)`, `(dy, inputs...)` or
/// `(dy, y, inputs...)`, and only what it takes is kept. It returns the one input's gradient, or a tuple of
/// them. It runs after this call has returned, so it must capture by value. `name` is the op's name in a profile.
template <class Forward, class Backward, AnyTensor... Xs>
auto custom_op(std::string_view name, const Forward& forward, Backward backward, const Xs&... inputs) {
  const detail::TimedOp timed(detail::lasting_name(name));
  std::tuple edges{detail::CustomEdge<Xs>(inputs)...};
  auto y = [&] {
    const detail::RecordingScope unrecorded{nullptr};
    return detach(detail::taken_over(forward(detach(inputs)...)));
  }();
  using Y = decltype(y);
  if (!std::apply([](const auto&... edge) { return (static_cast<bool>(edge) || ...); }, edges)) return y;

  auto kept = [&] {
    if constexpr (std::is_invocable_v<Backward&, Y, PlainTensor<Xs>...>) return std::make_tuple(detach(inputs)...);
    else if constexpr (std::is_invocable_v<Backward&, Y>) return std::tuple<>{};
    else return std::make_tuple(y, detach(inputs)...);
  }();
  auto result = detail::array_of(y);
  detail::record(result, [edges, kept, shape = result.shape, rounding = detail::PrecisionScope::current(),
                          backward = std::move(backward)](const auto& dy) mutable {
    const detail::PrecisionScope precision{rounding};
    const auto pass = [&](const auto&... values) { return backward(Y(dy.viewed_as(shape)), values...); };
    detail::add_custom(edges, detail::taken_over(std::apply(pass, kept)));
  });
  return Y(std::move(result));
}

/// The same under the name "custom_op".
template <class Forward, class Backward, AnyTensor... Xs>
auto custom_op(const Forward& forward, Backward backward, const Xs&... inputs) {
  return ragtag::custom_op(std::string_view("custom_op"), forward, std::move(backward), inputs...);
}

}  // namespace RAGTAG_NAMESPACE
