// Reading a tensor: its sizes and lengths, a single value, a printout.
#pragma once

#include <iosfwd>

#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class D, class E, class... Ds>
using SizeRule = DimRule<Int, HasDims<Join<Types<Ds...>, typename ElementTraits<E>::ClassDims>, D>, NotRagged<D>>;

template <class D, class... Ds>
using LengthsRule = DimRule<Lengths<D>, HasDims<Types<Ds...>, D>, Need<RaggedDim<D>, dim_must_be_ragged<D>>>;

template <class E>
std::string printout(const Array<E>& x) {
  constexpr Int most_values = 16;
  std::string out = describe(x.shape) + " {";
  for (const auto value : download<E>(x.storage, smaller(x.size(), most_values)))
    out += text(out.back() == '{' ? "" : ", ", value);
  return out + (x.size() > most_values ? ", ...}" : "}");
}

}  // namespace detail

/// The size of a dim of `x`, or of the dim that its labels index.
template <class D, class E, class... Ds>
typename detail::SizeRule<D, E, Ds...>::Result size(const Tensor<E, Ds...>& x) {
  if constexpr (Types<Ds...>::template has<D>) return detail::array_of(x).shape[detail::axis_of<D, Types<Ds...>>].size;
  else return detail::array_of(x).classes;
}
template <class D, class E, class... Ds>
typename detail::SizeRule<D, E, Ds...>::Error size(const Tensor<E, Ds...>&);

/// Each sequence's length along the ragged dim `D` of `x`.
template <class D, class E, class... Ds>
typename detail::LengthsRule<D, Ds...>::Result lengths(const Tensor<E, Ds...>& x) {
  return Lengths<D>(detail::array_of(x).shape[detail::axis_of<D, Types<Ds...>>].lengths);
}
template <class D, class E, class... Ds>
typename detail::LengthsRule<D, Ds...>::Error lengths(const Tensor<E, Ds...>&);

/// The value of a tensor without dims. On a device this waits for it.
template <class E>
typename Tensor<E>::value_type item(const Tensor<E>& x) {
  return detail::download<detail::Core<E>>(detail::array_of(x).storage, 1)[0];
}
template <class E, class D, class... Ds>
expected_dims<dims<>, but_got<D, Ds...>> item(const Tensor<E, D, Ds...>&);

/// Dims, lengths and the first values: "[Batch 2, Time {2, 1}] {0.5, 1, 2}".
template <class E, class... Ds>
std::string to_string(const Tensor<E, Ds...>& x) {
  return x.has_values() ? detail::printout(detail::array_of(x)) : "no values";
}

/// Prints what `rt::to_string` gives.
template <class Traits, class E, class... Ds>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const Tensor<E, Ds...>& x) {
  return out << to_string(x);
}

}  // namespace RAGTAG_NAMESPACE
