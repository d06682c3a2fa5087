// Whether each frame's best class is wrong.
#pragma once

#include "ragtag/losses/cross_entropy.hpp"
#include "ragtag/ops/reductions/argmax.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class Logits, class Labels>
using FrameErrorRule = DimRule<TensorOf<float, DimsOf<Labels>>, typename CrossEntropyRules<Logits, Labels>::Type>;

}  // namespace detail

/// 1 where the likeliest class is not the label, and else 0. Logits over `..., V` and labels of `V` over `...` give
/// floats on the host over `...`.
template <AnyTensor Logits, AnyTensor Labels>
typename detail::FrameErrorRule<Logits, Labels>::Result frame_errors(const Logits& logits, const Labels& labels) {
  const PlainTensor<Labels> best = argmax<typename ElementOf<Labels>::Classes>(logits);
  detail::check_same("frame_errors", detail::array_of(best).shape, detail::array_of(labels).shape);
  detail::Array<float> errors(detail::array_of(best).shape);
  std::ranges::transform(best.values(), labels.values(), errors.write(), std::not_equal_to<>());
  return TensorOf<float, DimsOf<Labels>>(std::move(errors));
}
template <AnyTensor Logits, AnyTensor Labels>
typename detail::FrameErrorRule<Logits, Labels>::Error frame_errors(const Logits&, const Labels&);

}  // namespace RAGTAG_NAMESPACE
