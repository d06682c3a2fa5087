// Comparisons, selection and rounding as formulas. Truth is 1 and falsehood 0.
#pragma once

#include "ragtag/kernels/formulas/arithmetic.hpp"

namespace RAGTAG_NAMESPACE::detail {

#define RAGTAG_DETAIL_PREDICATE(Name, symbol, ...)                          \
  struct Name : Stepwise {                                                  \
    static constexpr const char* name = #symbol;                            \
    template <class V> RAGTAG_FORMULA V operator()(V a, V b) const {        \
      [[maybe_unused]] const V yes = math::all<V>(1), no = math::all<V>(0); \
      return __VA_ARGS__;                                                   \
    }                                                                       \
  };                                                                        \
  template <class A, class B>                                               \
    requires Terms<A, B>                                                    \
  constexpr auto operator symbol(const A& a, const B& b) {                  \
    return formula(Name{}, a, b);                                           \
  }

RAGTAG_DETAIL_PREDICATE(Equal, ==, math::select(a == b, yes, no))
RAGTAG_DETAIL_PREDICATE(NotEqual, !=, math::select(a == b, no, yes))
RAGTAG_DETAIL_PREDICATE(Less, <, math::select(a < b, yes, no))
RAGTAG_DETAIL_PREDICATE(LessEqual, <=, math::select(a <= b, yes, no))
RAGTAG_DETAIL_PREDICATE(Greater, >, math::select(b < a, yes, no))
RAGTAG_DETAIL_PREDICATE(GreaterEqual, >=, math::select(b <= a, yes, no))
RAGTAG_DETAIL_PREDICATE(And, &&, math::select(a == no, no, math::select(b == no, no, yes)))
RAGTAG_DETAIL_PREDICATE(Or, ||, math::select(a == no, math::select(b == no, no, yes), yes))

#undef RAGTAG_DETAIL_PREDICATE

template <Formula A>
constexpr auto operator!(const A& a) {
  return formula(Equal{}, a, 0);
}

/// A NaN in the branch that is not taken reaches neither the value nor the gradient.
template <class C, class A, class B>
struct Where {
  static constexpr Degree degree =
      has_gradient(A::degree) || has_gradient(B::degree) ? Degree::general : Degree::stepwise;
  C condition;
  A a;
  B b;

  template <class At>
  RAGTAG_FORMULA auto operator()(const At& at) const {
    return math::select(condition(at) == math::all<typename At::Value>(0), b(at), a(at));
  }

  template <class At>
  RAGTAG_FORMULA auto evaluate(const At& at) const {
    using V = typename At::Value;
    using Branches = Evaluated<V, decltype(a.evaluate(at)), decltype(b.evaluate(at))>;
    Evaluated<V, Branches> y{Branches{a.evaluate(at), b.evaluate(at), condition(at)}};
    y.value = math::select(y.a.value == math::all<V>(0), y.a.b.value, y.a.a.value);
    return y;
  }

  template <class Values, class V, std::size_t count>
  RAGTAG_FORMULA void backward(const Values& y, V gradient, V (&sums)[count]) const {
    V from_a[count];
    V from_b[count];
    for (std::size_t i = 0; i < count; ++i) from_a[i] = from_b[i] = sums[i];
    a.backward(y.a.a, gradient, from_a);
    b.backward(y.a.b, gradient, from_b);
    for (std::size_t i = 0; i < count; ++i) sums[i] = math::select(y.a.value == math::all<V>(0), from_b[i], from_a[i]);
  }
};

struct Floor : Stepwise {
  template <class V> RAGTAG_FORMULA V operator()(V x) const {
    if constexpr (std::is_integral_v<V>) return x;
    else return math::floor(x);
  }
};

struct Ceil : Stepwise {
  template <class V> RAGTAG_FORMULA V operator()(V x) const { return -Floor{}(-x); }
};

/// Rounds towards minus infinity, as Python's // does.
struct FloorDivide : Stepwise {
  static constexpr const char* name = "floor_divide";
  template <class V> RAGTAG_FORMULA V operator()(V a, V b) const {
    if constexpr (std::is_integral_v<V>) {
      if (b == 0 || (b == -1 && a == std::numeric_limits<V>::min()))
        fail("the integer ", a, " cannot be divided by ", b);
      return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    } else {
      return math::floor(a / b);
    }
  }
};

/// Has the sign of b, as Python's % does.
struct Remainder {
  static constexpr const char* name = "%";
  template <class V> RAGTAG_FORMULA V operator()(V a, V b) const { return a - FloorDivide{}(a, b) * b; }
  template <class V> RAGTAG_FORMULA V backward_left(V dy, V, V, V) const { return dy; }
  template <class V> RAGTAG_FORMULA V backward_right(V dy, V a, V b, V) const { return -dy * FloorDivide{}(a, b); }
};

template <class A, class B>
  requires Terms<A, B>
constexpr auto operator%(const A& a, const B& b) {
  return formula(Remainder{}, a, b);
}

}  // namespace RAGTAG_NAMESPACE::detail
