// Dims whose size follows from others': at compile time if theirs are fixed, and else from the `Size`s given for them.
#pragma once

#include "ragtag/dims/rule.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <auto formula, class... Ds>
constexpr Int derived_extent() {
  if constexpr ((StaticDim<Ds> && ...)) return formula(Ds::extent...);
  else return dynamic;
}

struct AddSizes {
  constexpr Int operator()(auto... sizes) const { return (sizes + ...); }
};
struct MultiplySizes {
  constexpr Int operator()(auto... sizes) const { return (sizes * ...); }
};
struct DivideSizes {
  constexpr Int operator()(Int size, Int divisor) const { return size / larger(divisor, 1); }
};

template <class D>
concept DerivedDim = AnyDim<D> && requires { typename D::Sources; };

}  // namespace detail

/// A dim whose size is `formula(sizes of Ds...)`, where `formula` is a constexpr function. Use it as it is, or give it
/// a name: `struct Inner : rt::Derived<wider, Hidden> {};`. It needs no `Size` of its own.
template <auto formula, class... Ds>
struct Derived : Dim<detail::derived_extent<formula, Ds...>()> {
  static_assert(sizeof(Verdict<detail::All<NotRagged<Ds>...>>) > 0);

  using Sources = Types<Ds...>;  ///< the dims that it follows from

  /// Its size, from theirs.
  static std::int64_t derive(auto... sizes) { return formula(sizes...); }
};

/// A dim as large as all of `Ds` together. `rt::Dim<N>` among them stands for a number.
template <class... Ds>
struct SumOf : Derived<detail::AddSizes{}, Ds...> {};

/// A dim whose size is the product of the sizes of `Ds`.
template <class... Ds>
struct ProductOf : Derived<detail::MultiplySizes{}, Ds...> {};

/// A dim of `factor` times the size of `D`.
template <class D, std::int64_t factor>
struct Times : ProductOf<D, Dim<factor>> {};

namespace detail {

/// It checks for a remainder only at run time.
template <class D, class Divisor>
struct Quotient : Derived<DivideSizes{}, D, Divisor> {
  static Int derive(Int size, Int divisor) {
    if (divisor < 1 || size % divisor != 0)
      fail<ShapeError>("the size of ", type_name<D>, " must be a multiple of ", divisor, ", but is ", size);
    return size / divisor;
  }
};

}  // namespace detail

/// A dim of the size of `D` divided by that of `Divisor`, such as `rt::Dim<2>` or a number of heads. A remainder is an
/// error.
template <class D, class Divisor>
struct QuotientOf : detail::Quotient<D, Divisor> {
  static_assert(sizeof(Verdict<MultipleOf<D, Divisor>>) > 0);
};

/// `D` and one more class, the last: CTC's blank.
template <class D>
struct WithBlank : SumOf<D, Dim<1>> {};

/// A second dim of `D`'s size, for a square matrix: a tag occurs only once in a tensor.
template <class D>
struct Twin : SumOf<D> {};

}  // namespace RAGTAG_NAMESPACE
