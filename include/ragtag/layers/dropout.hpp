// `Dropout`: in training, zeroes each value with probability `rate` and scales the rest by 1 / (1 - rate).
#pragma once

#include "ragtag/module/module.hpp"
#include "ragtag/ops/dropout.hpp"

namespace ragtag {

struct DropoutOptions {
  double rate = 0.5;
};

struct Dropout {
  static constexpr bool keeps_dims = true;

  DropoutOptions options;
  RandomKey key;
  RAGTAG_MODULE(options, key);

  Dropout() = default;
  Dropout(DropoutOptions chosen) : options(chosen) { detail::check_dropout_rate(options.rate); }
  explicit Dropout(std::floating_point auto rate) : Dropout(DropoutOptions{rate}) {}

  template <detail::AnyTensor X>
  typename detail::FuseRule<X>::Result operator()(X&& x) const {
    return detail::drop(std::forward<X>(x), options.rate, key);
  }
  template <detail::AnyTensor X>
  typename detail::FuseRule<X>::Error operator()(X&&) const;
};

}  // namespace ragtag
