// Dropout. The mask is a function of a key and the element's position, so the backward pass keeps none.
#pragma once

#include "ragtag/expr/fuse.hpp"
#include "ragtag/module/param.hpp"

namespace ragtag {
namespace detail {

/// 0 where the noise is under the rate, else 1 / (1 - rate).
struct DropoutFactor {
  double rate, scale;
  template <class V> RAGTAG_FORMULA V operator()(V noise) const {
    return math::keep_if(noise >= math::all<V>(rate), math::all<V>(scale));
  }
};

inline void check_dropout_rate(double rate) {
  if (!(rate >= 0 && rate <= 1)) fail("Dropout: the rate must be from 0 to 1, but is ", rate);
}

template <class X>
PlainTensor<X> drop(X&& x, double rate, const RandomKey& key) {
  check_dropout_rate(rate);
  if (rate == 0 || !is_training()) {
    return std::forward<X>(x);
  }
  const auto factor = formula(DropoutFactor{rate, rate < 1 ? 1 / (1 - rate) : 0}, UniformNoise(key.draw()()));
  return fuse([&](auto value) { return value * factor; }, std::forward<X>(x));
}

}  // namespace detail

/// In training, zeroes each value with probability `rate` and scales the rest up. These calls share one
/// stream, so their masks depend on their order; those of `rt::Dropout` layers do not.
template <detail::AnyTensor X>
typename detail::FuseRule<X>::Result dropout(X&& x, double rate) {
  return detail::drop(std::forward<X>(x), rate, RandomKey{});
}
template <detail::AnyTensor X>
typename detail::FuseRule<X>::Error dropout(X&&, double);

}  // namespace ragtag
