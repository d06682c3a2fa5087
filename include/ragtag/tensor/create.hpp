// New tensors: `rt::zeros<float, Batch, Mel>(rt::Size<Batch>{2})`.
#pragma once

#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class E, class Dims, class... Given>
using CreateRule = Gives<E, Dims, Arithmetic<E>, typename ExtentsCheck<E, Dims, Extents<Given...>>::Type>;

/// Drawn on the host, so that every backend gets the same values.
template <class E, class Draw>
Array<E> drawn(const Shape& shape, const Draw& draw) {
  List<Scalar<E>> values(shape.size());
  for (auto& value : values) value = static_cast<Scalar<E>>(draw());
  return {shape, upload<E>(values)};
}

}  // namespace detail

/// A tensor over `Ds` with `value` everywhere. `given` are a `Size` for each run-time dim and `Lengths` for each ragged
/// one.
template <class E, class... Ds, detail::Extent... Given>
typename detail::CreateRule<E, Types<Ds...>, Given...>::Result full(double value, const Given&... given) {
  return Tensor<E, Ds...>(detail::filled<E>(detail::Extents<Given...>(given...).template shape<Ds...>(), value));
}
template <class E, class... Ds, detail::Extent... Given>
typename detail::CreateRule<E, Types<Ds...>, Given...>::Error full(double, const Given&...);

/// A tensor of zeros over `Ds`, with sizes as for `rt::full`.
template <class E, class... Ds, detail::Extent... Given>
typename detail::CreateRule<E, Types<Ds...>, Given...>::Result zeros(const Given&... given) {
  return full<E, Ds...>(0, given...);
}
template <class E, class... Ds, detail::Extent... Given>
typename detail::CreateRule<E, Types<Ds...>, Given...>::Error zeros(const Given&...);

/// A tensor of ones over `Ds`, with sizes as for `rt::full`.
template <class E, class... Ds, detail::Extent... Given>
typename detail::CreateRule<E, Types<Ds...>, Given...>::Result ones(const Given&... given) {
  return full<E, Ds...>(1, given...);
}
template <class E, class... Ds, detail::Extent... Given>
typename detail::CreateRule<E, Types<Ds...>, Given...>::Error ones(const Given&...);

/// A tensor over `Ds` of values that are uniform between 0 and 1, with sizes as for `rt::full`. Every backend gets the
/// same values.
template <class E, class... Ds, detail::Extent... Given>
typename detail::CreateRule<E, Types<Ds...>, Given...>::Result rand(Rng& rng, const Given&... given) {
  const auto shape = detail::Extents<Given...>(given...).template shape<Ds...>();
  return Tensor<E, Ds...>(detail::drawn<E>(shape, [&] { return rng.uniform(); }));
}
template <class E, class... Ds, detail::Extent... Given>
typename detail::CreateRule<E, Types<Ds...>, Given...>::Error rand(Rng&, const Given&...);

/// A tensor over `Ds` of normal values with mean 0 and variance 1, with sizes as for `rt::full`.
template <class E, class... Ds, detail::Extent... Given>
typename detail::CreateRule<E, Types<Ds...>, Given...>::Result randn(Rng& rng, const Given&... given) {
  const auto shape = detail::Extents<Given...>(given...).template shape<Ds...>();
  return Tensor<E, Ds...>(detail::drawn<E>(shape, [&] { return rng.normal(); }));
}
template <class E, class... Ds, detail::Extent... Given>
typename detail::CreateRule<E, Types<Ds...>, Given...>::Error randn(Rng&, const Given&...);

/// A constant with the dims, sizes and lengths of `x`.
template <class E, class... Ds>
  requires std::is_same_v<E, detail::Core<E>>
Tensor<E, Ds...> full_like(const Tensor<E, Ds...>& x, double value) {
  return Tensor<E, Ds...>(detail::filled<E>(detail::array_of(x).shape, value));
}

}  // namespace RAGTAG_NAMESPACE
