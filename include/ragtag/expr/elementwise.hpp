// Element-wise functions as objects: each applies to a tensor, works inside `fuse`, and is a network stage.
#pragma once

#include "ragtag/expr/frame_math.hpp"
#include "ragtag/expr/fuse.hpp"

namespace RAGTAG_NAMESPACE {

/// An element-wise function such as `rt::relu`. It applies to a tensor or a frame, works inside `rt::fuse`, and is a
/// stage of a network. `F` maps a formula to a formula.
template <class F>
class Elementwise {
 public:
  static constexpr bool keeps_dims = true;

  constexpr Elementwise() = default;

  /// From a function of a formula.
  constexpr explicit Elementwise(F f) : f_(std::move(f)) {}

  /// Inside `rt::fuse`.
  template <detail::Formula A>
  constexpr auto operator()(const A& a) const {
    return f_(a);
  }

  /// On a tensor. The result has its dims.
  template <AnyTensor X>
  typename detail::FuseRule<X>::Result operator()(X&& x) const {
    return fuse(f_, std::forward<X>(x));
  }
  template <AnyTensor X>
  typename detail::FuseRule<X>::Error operator()(X&&) const;

  /// On a frame.
  template <class T, class D>
  Frame<T, D> operator()(const Frame<T, D>& x) const noexcept {
    return fuse(f_, x);
  }

 private:
  [[no_unique_address]] F f_;
};

/// The user's own activation: `rt::elementwise([](auto x) { return x * rt::sigmoid(x); })`.
template <class F>
constexpr Elementwise<F> elementwise(F f) {
  return Elementwise<F>(std::move(f));
}

namespace detail {

struct Unchanged {
  template <Formula A>
  constexpr A operator()(const A& a) const {
    return a;
  }
};

template <class Op>
struct Applies {
  [[no_unique_address]] Op op;

  template <Formula A>
  constexpr auto operator()(const A& a) const {
    return formula(op, a);
  }
};

template <class Op>
constexpr auto function(Op op = {}) {
  return Elementwise<Applies<Op>>({op});
}

template <class T>
concept TensorOrNumber = AnyTensor<T> || Number<std::remove_cvref_t<T>>;
template <class A, class B>
concept TensorPair = TensorOrNumber<A> && TensorOrNumber<B> && (AnyTensor<A> || AnyTensor<B>);

template <class A, class B>
using PairRule = FuseRule<std::conditional_t<AnyTensor<A>, A, B>, std::conditional_t<AnyTensor<B>, B, A>>;

template <class Op>
struct Combines {
  template <class A, class B>
  constexpr auto operator()(const A& a, const B& b) const {
    return formula(Op{}, a, b);
  }
};

/// Beside an integer tensor, a number must not be rounded. Formulas hold theirs as doubles.
template <class E, class X>
void check_exact([[maybe_unused]] const X& operand) {
  if constexpr (std::is_integral_v<E> && Number<X>) {
    static_assert(std::is_integral_v<X>,
                  "an integer tensor would round this number: convert it first, with rt::to<double>");
    if (std::abs(static_cast<double>(operand)) >= 0x1p53)
      fail("a number beside an integer tensor must be below 2^53; put ", operand, " in a tensor");
  }
}

/// A binary op on two tensors, or on a tensor and a number.
template <class Op, class A, class B>
auto combine(A&& a, B&& b) {
  using Result = ResultOf<PairRule<A, B>>;
  check_exact<ElementOf<Result>>(a);
  check_exact<ElementOf<Result>>(b);
  if constexpr (!AnyTensor<A>)
    return fuse_into<Result>(Op::name, [&](auto x) { return formula(Op{}, a, x); }, std::forward<B>(b));
  else if constexpr (!AnyTensor<B>)
    return fuse_into<Result>(Op::name, [&](auto x) { return formula(Op{}, x, b); }, std::forward<A>(a));
  else return fuse_into<Result>(Op::name, Combines<Op>{}, std::forward<A>(a), std::forward<B>(b));
}

/// A function of two tensors, numbers or formulas.
template <class Op>
struct BinaryFunction {
  template <class A, class B>
    requires Terms<A, B>
  constexpr auto operator()(const A& a, const B& b) const {
    return formula(Op{}, a, b);
  }

  template <class A, class B>
    requires TensorPair<A, B>
  typename PairRule<A, B>::Result operator()(A&& a, B&& b) const {
    return combine<Op>(std::forward<A>(a), std::forward<B>(b));
  }
  template <class A, class B>
    requires TensorPair<A, B>
  typename PairRule<A, B>::Error operator()(A&&, B&&) const;
};

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
