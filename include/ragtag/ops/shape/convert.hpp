// The same values under other dims, in another order, or of another element type.
#pragma once

#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class From, class To>
using SizesAgree = Need<!StaticDim<From> || !StaticDim<To> || From::extent == To::extent, sizes_differ<From, To>>;

template <class From, class To, class E, class... Ds>
using RenameRule =
    Gives<std::conditional_t<std::is_same_v<E, Index<From>>, Index<To>, E>,
          typename Types<Ds...>::template Replace<From, To>,
          HasDims<Join<Types<Ds...>, typename ElementTraits<E>::ClassDims>, From>, SizesAgree<From, To>,
          std::conditional_t<RaggedDim<From>, Need<RaggedDim<To>, dim_must_be_ragged<To>>, NotRagged<To>>>;

template <class To, class From>
Array<To> converted(const Array<From>& x) {
  const TimedOp timed("to");
  Array<To> y = convert_values<To>(x);
  if constexpr (differentiable<From> && differentiable<To>) {
    if (const auto to_x = gradient_edge(x))
      record(y, [to_x](const Array<To>& dy) { to_x.add(convert_values<From>(dy)); });
  }
  return y;
}

}  // namespace detail

/// `x` with the dim `From` called `To`. No value is copied.
template <class From, class To, class E, class... Ds>
typename detail::RenameRule<From, To, E, Ds...>::Result rename(const Tensor<E, Ds...>& x) {
  auto array = detail::array_of(x);
  if constexpr (std::is_same_v<E, Index<From>>) detail::sized_axis<To>("rename", array.classes);
  if constexpr (Types<Ds...>::template has<From>) {
    constexpr int axis = detail::axis_of<From, Types<Ds...>>;
    array.shape = array.shape.with(axis, detail::axis_like<To>("rename", array.shape[axis]));
  }
  return detail::ResultOf<detail::RenameRule<From, To, E, Ds...>>(std::move(array));
}
template <class From, class To, class E, class... Ds>
typename detail::RenameRule<From, To, E, Ds...>::Error rename(const Tensor<E, Ds...>&);

/// `x` with its dims in the order given.
template <class... Order, class E, class... Ds>
typename detail::Gives<E, Types<Order...>, SameDims<Types<Order...>, Types<Ds...>>>::Result permute(
    const Tensor<E, Ds...>& x) {
  return x;
}
template <class... Order, class E, class... Ds>
typename detail::Gives<E, Types<Order...>, SameDims<Types<Order...>, Types<Ds...>>>::Error permute(
    const Tensor<E, Ds...>&);

/// `x` in another precision or on another backend, with a gradient. Labels become their numbers.
template <class To, class E, class... Ds>
  requires(!detail::LabelElement<To> && (detail::MaskElement<E> || !detail::MaskElement<To>))
Tensor<To, Ds...> to(const Tensor<E, Ds...>& x) {
  if constexpr (std::is_same_v<To, E>) return x;
  else if constexpr (std::is_same_v<E, Mask<To>>) return Tensor<To, Ds...>(detail::array_of(x));
  else if constexpr (detail::MaskElement<To>)
    return Tensor<To, Ds...>(detail::converted<detail::Core<To>>(detail::array_of(x)));
  else return Tensor<To, Ds...>(detail::converted<To>(detail::array_of(x)));
}

}  // namespace RAGTAG_NAMESPACE
