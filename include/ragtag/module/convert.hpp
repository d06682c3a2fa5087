// `rt::to<E>(model)`: a model in another precision, or on another backend.
#pragma once

#include "ragtag/module/clone.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// `T` with `To` in place of the elements in the list `From`, among its template arguments and theirs.
template <class T, class From, class To>
struct ReplaceArguments {
  using Type = T;
};

template <class T, class From, class To>
constexpr auto replace_element() {
  if constexpr (From::template has<T>) return std::type_identity<To>{};
  else if constexpr (requires { typename T::template WithElement<To>; })
    return std::type_identity<typename T::template WithElement<To>>{};
  else return std::type_identity<typename ReplaceArguments<T, From, To>::Type>{};
}
template <class T, class From, class To>
using ReplaceElement = typename decltype(replace_element<T, From, To>())::type;

template <template <class...> class T, class... As, class From, class To>
struct ReplaceArguments<T<As...>, From, To> {
  using Type = T<ReplaceElement<As, From, To>...>;
};

// C++ has no pattern for any mix of types and numbers. These have one number, such as a count of layers.
template <template <auto, class...> class T, auto n, class... As, class From, class To>
struct ReplaceArguments<T<n, As...>, From, To> {
  using Type = T<n, ReplaceElement<As, From, To>...>;
};
template <template <class, auto, class...> class T, class A, auto n, class... As, class From, class To>
struct ReplaceArguments<T<A, n, As...>, From, To> {
  using Type = T<ReplaceElement<A, From, To>, n, ReplaceElement<As, From, To>...>;
};
template <template <class, class, auto, class...> class T, class A, class B, auto n, class... As, class From, class To>
struct ReplaceArguments<T<A, B, n, As...>, From, To> {
  using Type = T<ReplaceElement<A, From, To>, ReplaceElement<B, From, To>, n, ReplaceElement<As, From, To>...>;
};

template <class E, class M, class Converted = ReplaceElement<M, decltype(stored_elements<M>()), E>>
using ConvertRule =
    DimRule<Converted, Numbers<E>, ShowsAllLayers<M>,
            Need<covers<Types<E>, decltype(stored_elements<Converted>())>, model_has_a_fixed_element<M>>>;

template <class M>
concept WholeModel = Model<M> && !AnyTensor<M>;

}  // namespace detail

/// A clone of a model with the element type `E`: `rt::to<rt::Cuda<float>>(model)`. The model's element type must be a
/// template argument, of the model or of its stages. If its other arguments include several numbers, it names its
/// other forms itself: `template <class E2> using WithElement = Model<2, 3, E2>;`.
template <class E, detail::WholeModel M>
typename detail::ConvertRule<E, M>::Result to(const M& model) {
  detail::SharedClones shared;
  return detail::cloned<detail::ResultOf<detail::ConvertRule<E, M>>>(model, shared);
}
template <class E, detail::WholeModel M>
typename detail::ConvertRule<E, M>::Error to(const M&);

}  // namespace RAGTAG_NAMESPACE
