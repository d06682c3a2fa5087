// `Dropout`: in training, zeroes each value with probability `rate` and scales the rest by 1 / (1 - rate).
#pragma once

#include "ragtag/module/module.hpp"
#include "ragtag/module/profiled_call.hpp"
#include "ragtag/ops/elementwise/dropout.hpp"
#include "ragtag/tensor/frame.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::Dropout` and `rt::DropoutOver`.
struct DropoutOptions {
  double rate = 0.5;  ///< the probability that a value is zeroed
};

/// Dropout with one mask over the dims `Varying`, which all other dims share: `DropoutOver<Batch, Hidden>` drops a
/// feature for a whole sequence. With no dims named, it is `rt::Dropout`. Options: `DropoutOptions`.
template <class... Varying>
struct DropoutOver {
  static constexpr bool keeps_dims = true;
  static constexpr bool frame_wise = true;

  DropoutOptions options;
  RandomKey key;
  RAGTAG_MODULE(options, key);

  DropoutOver() = default;

  /// With options, which go in braces: `rt::Dropout{{.rate = 0.1}}`.
  DropoutOver(DropoutOptions chosen) : options(chosen) { detail::check_dropout_rate(options.rate); }

  /// With a rate: `rt::Dropout{0.1}`.
  explicit DropoutOver(std::floating_point auto rate) : DropoutOver(DropoutOptions{rate}) {}

  /// Any dims to the same. Outside training it returns `x`.
  template <AnyTensor X>
  typename detail::DropoutRule<X, Varying...>::Result operator()(X&& x) const {
    const ProfiledCall call(*this);
    return detail::drop<Varying...>(std::forward<X>(x), options.rate, key);
  }
  template <AnyTensor X>
  typename detail::DropoutRule<X, Varying...>::Error operator()(X&&) const;

  /// Real-time steps need no state.
  FrameTag initial_state(FrameTag) const { return {}; }

  /// Returns the frame, since real-time steps are for inference.
  template <class T, class D>
  Frame<T, D> step(const Frame<T, D>& x, FrameTag&) const noexcept {
    return x;
  }
};

/// In training, zeroes each value with probability `rate` (0.5), and scales the rest by 1 / (1 - rate). PyTorch's
/// `nn.Dropout`.
using Dropout = DropoutOver<>;

}  // namespace RAGTAG_NAMESPACE
