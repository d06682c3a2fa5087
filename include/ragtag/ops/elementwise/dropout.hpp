// Dropout. The mask is a function of a key and the element's position, so the backward pass keeps none.
#pragma once

#include "ragtag/expr/fuse.hpp"
#include "ragtag/module/param.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// 0 where the noise is under the rate, else 1 / (1 - rate).
struct DropoutFactor {
  double rate, scale;
  template <class V> RAGTAG_FORMULA V operator()(V noise) const {
    return math::keep_if(noise >= math::all<V>(rate), math::all<V>(scale));
  }
};

inline void check_dropout_rate(double rate) { check_probability("Dropout", "the rate", rate); }

inline auto dropout_factor(double rate, const RandomKey& key) {
  return formula(DropoutFactor{rate, rate < 1 ? 1 / (1 - rate) : 0}, UniformNoise(key.draw()()));
}

/// The formula of dropout with a mask over all dims.
using Dropped = Binary<Multiply, Argument<0>, decltype(dropout_factor(0, {}))>;

template <class X, class... Varying>
using DropoutRule = DimRule<PlainTensor<X>, Numbers<ElementOf<X>>, HasDims<DimsOf<X>, Varying...>,
                            ValidLayout<Shared<DimsOf<X>, Types<Varying...>>>>;

/// The mask varies over the given dims, or over all.
template <class... Varying, class X>
PlainTensor<X> drop(X&& x, double rate, const RandomKey& key) {
  check_dropout_rate(rate);
  if (rate == 0 || !is_training()) {
    return std::forward<X>(x);
  }
  const auto factor = dropout_factor(rate, key);
  if constexpr (sizeof...(Varying) == 0) {
    return fuse([&](auto value) { return value * factor; }, std::forward<X>(x));
  } else {
    using Dims = Shared<DimsOf<X>, Types<Varying...>>;
    Array<ElementOf<X>> mask(array_of(x).shape.pick(axes_of<Dims, DimsOf<X>>));
    assign(flat<ElementOf<X>>(mask.size()), mask.write(), factor);
    return fuse([](auto value, auto kept) { return value * kept; }, std::forward<X>(x),
                TensorOf<ElementOf<X>, Dims>(std::move(mask)));
  }
}

}  // namespace detail

/// In training, zeroes each value with probability `rate` and scales the rest up. With dims named, one mask over
/// those serves all others. These calls share one stream, so their masks depend on their order; those of
/// `rt::Dropout` layers do not.
template <class... Varying, AnyTensor X>
typename detail::DropoutRule<X, Varying...>::Result dropout(X&& x, double rate) {
  return detail::drop<Varying...>(std::forward<X>(x), rate, RandomKey{});
}
template <class... Varying, AnyTensor X>
typename detail::DropoutRule<X, Varying...>::Error dropout(X&&, double);

}  // namespace RAGTAG_NAMESPACE
