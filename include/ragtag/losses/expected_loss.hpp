// Minimum Bayes risk: the mean loss of a beam's hypotheses, weighted by their probabilities.
#pragma once

#include "ragtag/autodiff/tape.hpp"
#include "ragtag/losses/soft_cross_entropy.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::expected_loss`.
struct ExpectedLossOptions {
  bool normalize = true;                   ///< renormalises the probabilities over the beam
  bool constant_normalizer = true;         ///< no gradient flows through that normaliser
  bool subtract_mean = true;               ///< takes the mean loss as a baseline, which lowers the gradient's variance
  bool subtract_only_in_gradient = false;  ///< the result is as without the baseline, and only the gradient has it
  bool divide_by_beam = true;              ///< takes the mean over the beam, and not the sum
};

/// The minimum Bayes risk loss: the hypotheses' `losses`, weighted by their probabilities. `scores` are log
/// probabilities. Both are over `..., Beam`, as `Hypotheses::grouped<Beam>` gives them, and the result is over `...`.
template <class Beam, AnyTensor X>
typename detail::FrameLossRule<Beam, X>::Result expected_loss(const X& scores, const PlainTensor<X>& losses,
                                                              const ExpectedLossOptions& options = {}) {
  PlainTensor<X> weights = scores;
  if (options.normalize) {
    const auto total = maximum(logsumexp<Beam>(scores), -1e30);
    weights -= options.constant_normalizer ? detach(total) : total;
  }
  weights = exp(std::move(weights));
  const auto reduced = [&](const auto& terms) { return options.divide_by_beam ? mean<Beam>(terms) : sum<Beam>(terms); };
  if (!options.subtract_mean) return reduced(weights * losses);
  const auto baseline = mean<Beam>(losses);
  const auto risk = reduced(weights * (losses - baseline));
  return options.subtract_only_in_gradient ? risk + detach(reduced(weights * baseline)) : risk;
}
template <class Beam, AnyTensor X>
typename detail::FrameLossRule<Beam, X>::Error expected_loss(const X&, const PlainTensor<X>&,
                                                             const ExpectedLossOptions& = {});

}  // namespace RAGTAG_NAMESPACE
