// Pooling as a stage of a network: `rt::MaxPool{{.kernel = 2}}`.
#pragma once

#include "ragtag/module/module.hpp"
#include "ragtag/module/profiled_call.hpp"
#include "ragtag/ops/convolution/pool.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <bool is_max>
struct Pool {
  static constexpr bool keeps_dims = true;

  PoolOptions options;
  RAGTAG_MODULE(options);

  Pool() = default;

  /// With options, which go in braces: `rt::MaxPool{{.kernel = 3}}`.
  Pool(PoolOptions chosen) : options(std::move(chosen)) {}

  /// Pools along the one to three dims that `over` names. One whose fixed size changes is written `rt::To<Mel, Mel2>`.
  template <AnyTensor X, class... Spatial>
  typename PoolRule<X, Spatial...>::Result operator()(const X& x, Over<Spatial...>) const {
    const ProfiledCall call(*this);
    return pool<is_max, Spatial...>(is_max ? "MaxPool" : "MeanPool", x, options);
  }
  template <AnyTensor X, class... Spatial>
  typename PoolRule<X, Spatial...>::Error operator()(const X&, Over<Spatial...>) const;

  /// A call without `over<...>` is a compile error.
  template <AnyTensor X>
  NeedsOver<X> operator()(const X&) const;
};

}  // namespace detail

/// `rt::max_pool` as a stage: the largest value of each window. PyTorch's `nn.MaxPool1d` and its kin. Options:
/// `PoolOptions`.
struct MaxPool : detail::Pool<true> {
  using Pool::Pool;
};

/// `rt::mean_pool` as a stage: the mean of each window, in which padding does not count. PyTorch's `nn.AvgPool1d` and
/// its kin, with `count_include_pad=False`. Options: `PoolOptions`.
struct MeanPool : detail::Pool<false> {
  using Pool::Pool;
};

}  // namespace RAGTAG_NAMESPACE
