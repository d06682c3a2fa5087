// Losses of each value against its own target. Each is the mean over the dims named, and with none is not reduced.
#pragma once

#include "ragtag/ops/elementwise/activations.hpp"
#include "ragtag/ops/reductions/reduce.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class X, class Target, class... Reduced>
using RegressionRule = Gives<ElementOf<X>, Without<DimsOf<X>, Types<Reduced...>>, Alike<X, Target>,
                             SameDims<DimsOf<X>, DimsOf<Target>>, HasDims<DimsOf<X>, Reduced...>>;

/// `loss_of(value, target)` for each value, and then the mean over the dims `Reduced`.
template <class... Reduced, class X, class Target, class F>
auto elementwise_loss(const char* op, const F& loss_of, const X& y, const Target& target) {
  auto losses = fuse_into<PlainTensor<X>>(op, loss_of, y, target);
  if constexpr (sizeof...(Reduced) == 0) return losses;
  else return mean<Reduced...>(losses);
}

}  // namespace detail

/// |y - target|, of two tensors with the same dims. The result is the mean over the dims `Reduced`, and keeps the
/// others. With none named, it is PyTorch's `F.l1_loss` with `reduction="none"`.
template <class... Reduced, AnyTensor X, AnyTensor Target>
typename detail::RegressionRule<X, Target, Reduced...>::Result l1_loss(const X& y, const Target& target) {
  const auto loss_of = [](auto x, auto t) { return abs(x - t); };
  return detail::elementwise_loss<Reduced...>("l1_loss", loss_of, y, target);
}
template <class... Reduced, AnyTensor X, AnyTensor Target>
typename detail::RegressionRule<X, Target, Reduced...>::Error l1_loss(const X&, const Target&);

/// (y - target)^2, of two tensors with the same dims. The result is the mean over the dims `Reduced`, and keeps the
/// others. With none named, it is PyTorch's `F.mse_loss` with `reduction="none"`.
template <class... Reduced, AnyTensor X, AnyTensor Target>
typename detail::RegressionRule<X, Target, Reduced...>::Result mse_loss(const X& y, const Target& target) {
  const auto loss_of = [](auto x, auto t) { return square(x - t); };
  return detail::elementwise_loss<Reduced...>("mse_loss", loss_of, y, target);
}
template <class... Reduced, AnyTensor X, AnyTensor Target>
typename detail::RegressionRule<X, Target, Reduced...>::Error mse_loss(const X&, const Target&);

/// -target log sigmoid(y) - (1 - target) log sigmoid(-y), of two tensors with the same dims. The result is the mean
/// over the dims `Reduced`, and keeps the others. With none named, it is PyTorch's function of this name with
/// `reduction="none"`.
template <class... Reduced, AnyTensor X, AnyTensor Target>
typename detail::RegressionRule<X, Target, Reduced...>::Result binary_cross_entropy_with_logits(const X& y,
                                                                                                const Target& target) {
  // Without the bound, an infinite logit on the right side would give 0 times infinity.
  const auto loss_of = [](auto x, auto t) {
    return t * minimum(softplus(-x), 1e30) + (1 - t) * minimum(softplus(x), 1e30);
  };
  return detail::elementwise_loss<Reduced...>("binary_cross_entropy_with_logits", loss_of, y, target);
}
template <class... Reduced, AnyTensor X, AnyTensor Target>
typename detail::RegressionRule<X, Target, Reduced...>::Error binary_cross_entropy_with_logits(const X&, const Target&);

}  // namespace RAGTAG_NAMESPACE
