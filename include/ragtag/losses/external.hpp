// Losses whose value and gradient come from outside the tape.
#pragma once

#include "ragtag/autodiff/custom_op.hpp"
#include "ragtag/losses/soft_cross_entropy.hpp"
#include "ragtag/ops/shape/convert.hpp"
#include "ragtag/tensor/create.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class Value, class X>
using SurrogateRule = DimRule<PlainTensor<Value>, Alike<Value, X>, typename HasAll<DimsOf<X>, DimsOf<Value>>::Type>;

}  // namespace detail

/// A loss whose value is `value`, and whose gradient with respect to `x` is `signal`. The dims of `value` are among
/// those of `x`.
template <AnyTensor Value, AnyTensor X>
typename detail::SurrogateRule<Value, X>::Result surrogate_loss(const Value& value, const X& x,
                                                                const PlainTensor<X>& signal) {
  const detail::Shape& shape = detail::array_of(x).shape;
  detail::check_same("surrogate_loss", shape, detail::array_of(signal).shape);
  detail::check_same("surrogate_loss", detail::array_of(value).shape,
                     shape.pick(detail::axes_of<DimsOf<Value>, DimsOf<X>>));
  return custom_op([&](const auto&) { return value; }, [kept = detach(signal)](const auto& dy) { return kept * dy; },
                   x);
}
template <AnyTensor Value, AnyTensor X>
typename detail::SurrogateRule<Value, X>::Error surrogate_loss(const Value&, const X&, const PlainTensor<X>&);

/// Options of `rt::external_loss`.
struct ExternalLossOptions {
  bool normalize = true;              ///< false gives the callback the logits as they are
  std::vector<double> log_prior{};    ///< added to the scores: one for each class, or none
  double prior_scale = 1;             ///< multiplies the log prior
  bool report_cross_entropy = false;  ///< gives the cross-entropy against softmax - gradient as the value
};

/// A loss that other code computes, on the host: logits over `Batch, Time, Classes` and a tag for each sequence give a
/// loss over `Batch`.
///
/// `callback(tag, scores, gradient)` returns one sequence's loss. It reads the log posteriors, with the scaled log
/// prior added, as a span of [time, class]. It writes the gradient with respect to the logits into a second span, which
/// starts as zeros.
template <class E, class Time, class Classes, class Tags, class Callback>
Tensor<E, Batch> external_loss(const Tensor<E, Batch, Time, Classes>& logits, const Tags& tags, Callback&& callback,
                               const ExternalLossOptions& options = {}) {
  const auto log_p = log_softmax<Classes>(detach(logits));
  auto scores = to<double>(options.normalize ? log_p : detach(logits));
  const detail::Shape shape = detail::array_of(scores).shape;
  detail::check_same("external_loss's tags", shape[0], {{}, std::ssize(tags)});
  if (!options.log_prior.empty())
    scores +=
        options.prior_scale * Tensor<double, Classes>(detail::from_values<double>(shape.pick({2}), options.log_prior));

  auto gradient = full_like(scores, 0);
  std::vector<double> losses;
  for (const auto& tag : tags) {
    const auto sequence_scores = scores.values(losses.size());
    const auto first = static_cast<std::size_t>(shape.start(std::ssize(losses)));
    losses.push_back(callback(tag, sequence_scores, gradient.edit().subspan(first, sequence_scores.size())));
  }
  const auto signal = to<E>(gradient);
  const Tensor<E, Batch> value = options.report_cross_entropy
                                     ? sum<Time, Classes>(fuse(detail::cross_entropy_term, exp(log_p) - signal, log_p))
                                     : Tensor<E, Batch>(losses, Size<Batch>{losses.size()});
  return surrogate_loss(value, logits, signal);
}

}  // namespace RAGTAG_NAMESPACE
