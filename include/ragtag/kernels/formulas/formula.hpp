// Element-wise formulas as expression templates. A formula is a functor that a kernel calls at each place
// of a grid; the place (`at`) is a vector of neighbouring columns on the CPU and one element on a device.
#pragma once

#include <type_traits>

#include "ragtag/core/random.hpp"
#include "ragtag/kernels/formulas/math.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// How a formula depends on its arguments. The gradient of an affine one needs no saved values.
enum class Degree : std::uint8_t { constant, stepwise, affine, general };

/// Whether a gradient flows into a formula of this degree.
RAGTAG_FORMULA constexpr bool has_gradient(Degree degree) { return degree >= Degree::affine; }

template <class F>
concept Formula = std::is_same_v<decltype(F::degree), const Degree>;

/// A formula's value, with the values below it that the backward pass reads. These trees are built in place, and hold
/// nothing but values: g++ copies any others through memory, which makes a backward pass three times as slow.
template <class V, class... Operands>
struct Evaluated {
  V value;
};
template <class V, class A>
struct Evaluated<V, A> {
  A a;
  V value{};
};
template <class V, class A, class B>
struct Evaluated<V, A, B> {
  A a;
  B b;
  V value{};
};

/// The base of formulas that no gradient flows into.
template <class Self>
struct Leaf {
  static constexpr Degree degree = Degree::constant;

  template <class At>
  RAGTAG_FORMULA auto evaluate(const At& at) const {
    return Evaluated<typename At::Value>{static_cast<const Self&>(*this)(at)};
  }
  template <class Values, class V, class Sums>
  RAGTAG_FORMULA void backward(const Values&, V, Sums&) const {}
};

struct Constant : Leaf<Constant> {
  double number;
#ifdef __aarch64__
  bool unused = false;  // for a lone double behind an empty base, g++ prints a note on the calling convention
#endif

  constexpr explicit Constant(double value) : number(value) {}
  template <class At>
  RAGTAG_FORMULA auto operator()(const At&) const {
    return math::all<typename At::Value>(number);
  }
};

enum class Varies : std::uint8_t { by_cell, by_row, by_column, never };

/// Reads memory that has a value for each cell, row or column of the grid, or one for all.
template <Varies varies, class Pointer>
struct Read : Leaf<Read<varies, Pointer>> {
  Pointer data;

  explicit Read(Pointer values) : data(values) {}
  template <class At>
  RAGTAG_FORMULA auto operator()(const At& at) const {
    if constexpr (varies == Varies::by_cell) return at.load(data + at.index);
    else if constexpr (varies == Varies::by_column) return at.load(data + at.column);
    else return at.broadcast(data + (varies == Varies::by_row ? at.row : 0));
  }
};

template <class Pointer>
auto cells(Pointer data) {
  return Read<Varies::by_cell, Pointer>(data);
}
template <class Pointer>
auto per_row(Pointer data) {
  return Read<Varies::by_row, Pointer>(data);
}
template <class Pointer>
auto per_column(Pointer data) {
  return Read<Varies::by_column, Pointer>(data);
}
template <class Pointer>
auto single(Pointer data) {
  return Read<Varies::never, Pointer>(data);
}

struct ColumnNumber : Leaf<ColumnNumber> {
  template <class At>
  RAGTAG_FORMULA auto operator()(const At& at) const {
    using V = typename At::Value;
    return V(static_cast<math::Lane<V>>(at.column)) + at.lane_numbers();
  }
};

/// Uniform in [0, 1): a function of the key and the cell's index alone.
struct UniformNoise : Leaf<UniformNoise> {
  std::uint64_t key;

  explicit UniformNoise(std::uint64_t stream) : key(stream) {}
  template <class At>
  RAGTAG_FORMULA auto operator()(const At& at) const {
    return at.random_bits(key) * math::all<typename At::Value>(0x1p-24);
  }
};

/// The placeholder for operand `I` of `rt::fuse`.
template <int I>
struct Argument {
  static constexpr Degree degree = Degree::affine;

  template <class At>
  RAGTAG_FORMULA auto operator()(const At& at) const {
    return at.arguments[I];
  }
  template <class At>
  RAGTAG_FORMULA auto evaluate(const At& at) const {
    return Evaluated<typename At::Value>{at.arguments[I]};
  }
  template <class Values, class V, class Sums>
  RAGTAG_FORMULA void backward(const Values&, V gradient, Sums& sums) const {
    sums[I] = sums[I] + gradient;
  }
};

/// A place together with the operands' values there.
template <class At, int count>
struct WithArguments : At {
  typename At::Value arguments[std::size_t{count}];
};

/// The base of ops that are flat between jumps, such as comparisons: no gradient passes them.
struct Stepwise {};

template <class Op, class... Operands>
constexpr Degree degree_of() {
  if constexpr (((Operands::degree == Degree::constant) && ...)) return Degree::constant;
  else if constexpr (std::is_base_of_v<Stepwise, Op> || !(has_gradient(Operands::degree) || ...))
    return Degree::stepwise;
  else if constexpr (((Operands::degree == Degree::general) || ...)) return Degree::general;
  else if constexpr (requires { Op::affine(Operands::degree...); })
    return Op::affine(Operands::degree...) ? Degree::affine : Degree::general;
  else return Degree::general;
}

/// `Op` has `operator()(x)` and `backward(gradient, x, y)`.
template <class Op, class A>
struct Unary {
  static constexpr Degree degree = degree_of<Op, A>();
  Op op;
  A a;

  template <class At>
  RAGTAG_FORMULA auto operator()(const At& at) const {
    return op(a(at));
  }
  template <class At>
  RAGTAG_FORMULA auto evaluate(const At& at) const {
    Evaluated<typename At::Value, decltype(a.evaluate(at))> y{a.evaluate(at)};
    y.value = op(y.a.value);
    return y;
  }
  template <class Values, class V, class Sums>
  RAGTAG_FORMULA void backward(const Values& y, V gradient, Sums& sums) const {
    if constexpr (has_gradient(degree)) a.backward(y.a, op.backward(gradient, y.a.value, y.value), sums);
  }
};

/// `Op` has `operator()(a, b)`, and `backward_left` and `backward_right` of `(gradient, a, b, y)`.
template <class Op, class A, class B>
struct Binary {
  static constexpr Degree degree = degree_of<Op, A, B>();
  Op op;
  A a;
  B b;

  template <class At>
  RAGTAG_FORMULA auto operator()(const At& at) const {
    return op(a(at), b(at));
  }
  template <class At>
  RAGTAG_FORMULA auto evaluate(const At& at) const {
    Evaluated<typename At::Value, decltype(a.evaluate(at)), decltype(b.evaluate(at))> y{a.evaluate(at), b.evaluate(at)};
    y.value = op(y.a.value, y.b.value);
    return y;
  }
  template <class Values, class V, class Sums>
  RAGTAG_FORMULA void backward(const Values& y, V gradient, Sums& sums) const {
    if constexpr (has_gradient(degree) && has_gradient(A::degree))
      a.backward(y.a, op.backward_left(gradient, y.a.value, y.b.value, y.value), sums);
    if constexpr (has_gradient(degree) && has_gradient(B::degree))
      b.backward(y.b, op.backward_right(gradient, y.a.value, y.b.value, y.value), sums);
  }
};

template <class T>
concept Number = std::is_arithmetic_v<T>;
template <class T>
concept Term = Formula<T> || Number<T>;
template <class A, class B>
concept Terms = Term<A> && Term<B> && (Formula<A> || Formula<B>);

template <Term T>
constexpr auto as_formula(const T& term) {
  if constexpr (Number<T>) return Constant(static_cast<double>(term));
  else return term;
}

template <class Op, Formula A>
constexpr Unary<Op, A> formula(Op op, const A& a) {
  return {op, a};
}

template <class Op, class A, class B>
  requires Terms<A, B>
constexpr auto formula(Op op, const A& a, const B& b) {
  return Binary<Op, decltype(as_formula(a)), decltype(as_formula(b))>{op, as_formula(a), as_formula(b)};
}

}  // namespace RAGTAG_NAMESPACE::detail
