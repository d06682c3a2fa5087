// Lowers the frame rate by joining neighbouring frames.
#pragma once

#include "ragtag/ops/shape/to_and_from_padded.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class Out, class In, class Time, class X>
using StackRule = FeatureRule<In, Out, ElementOf<X>, X, RunsOver<Time, DimsOf<X>, In>, NotRagged<In>, NotRagged<Out>>;

}  // namespace detail

/// Every `count` frames of `In` features become one frame of `Out` features. Frames left over are dropped.
template <class Out, class In, class Time, AnyTensor X>
typename detail::StackRule<Out, In, Time, X>::Result stack_frames(const X& x, Over<Time>, std::int64_t count) {
  check_positive("stack_frames", "the count", count);
  const auto& moved = detail::moved_last<Time, In>(x);
  const auto& array = detail::array_of(moved);
  constexpr int time = X::rank - 2;
  const detail::Axis stacks = array.shape[time].resized([&](detail::Int length) { return length / count; });
  const detail::Shape used = array.shape.with(time, stacks.resized([&](detail::Int length) { return length * count; }));
  const detail::Shape shape = used.with(time, detail::axis_like<Time>("stack_frames", stacks))
                                  .with_back(detail::sized_axis<Out>("stack_frames", count * used.back().size));
  using Result = detail::ResultOf<detail::StackRule<Out, In, Time, X>>;
  return detail::moved_back<Result, Time, Out>(detail::reshape(detail::crop_or_pad(array, used), shape));
}
template <class Out, class In, class Time, AnyTensor X>
typename detail::StackRule<Out, In, Time, X>::Error stack_frames(const X&, Over<Time>, std::int64_t);

}  // namespace RAGTAG_NAMESPACE
