// Where CTC puts the labels: on all paths, or on the best.
#pragma once

#include "ragtag/losses/ctc.hpp"
#include "ragtag/losses/forward_backward.hpp"
#include "ragtag/ops/elementwise/comparisons.hpp"
#include "ragtag/ops/normalization/softmax.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class Logits, class Labels>
struct CtcAlignRules : CtcRules<Logits, Labels, true> {
  using Base = CtcRules<Logits, Labels, true>;
  using Aligning = AlignRules<typename Base::Classes, Logits>;
  using Soft = std::conditional_t<Broken<typename Base::Type>, typename Base::Type, typename Aligning::Soft>;
  using Path = std::conditional_t<Broken<typename Base::Type>, typename Base::Type, typename Aligning::Path>;
};

}  // namespace detail

/// CTC's occupancies. From the arguments of `rt::ctc_loss`, it gives an `alignment` like the logits, with each class's
/// posterior at each frame, and the `loss` over `Batch`. Neither has a gradient. `rt::mean<Batch, Time>` of the
/// alignment estimates the label priors.
template <AnyTensor Logits, AnyTensor Labels>
typename detail::CtcAlignRules<Logits, Labels>::Soft::Result ctc_soft_align(const Logits& logits, const Labels& labels,
                                                                            const CtcOptions& options = {}) {
  using E = ElementOf<Logits>;
  using Rules = detail::CtcAlignRules<Logits, Labels>;
  const auto problem = Rules::problem("ctc_soft_align", logits, labels, options);
  auto lattice = problem.lattice();
  detail::Array<E> shares = detail::filled<E>(problem.logits.shape, 0);
  detail::Array<E> loss(shares.shape.pick({0}));
  lattice.run(problem.logits.read(), true, options.zero_infinity, loss.write());
  lattice.add_occupancy(shares.write());
  return {typename Rules::Layout::Ordered(shares), Tensor<E, Batch>(loss)};
}
template <AnyTensor Logits, AnyTensor Labels>
typename detail::CtcAlignRules<Logits, Labels>::Soft::Error ctc_soft_align(const Logits&, const Labels&,
                                                                           const CtcOptions& = {});

/// Forced alignment. From the arguments of `rt::ctc_loss`, it gives `labels` over `Batch, Time`, with each frame's
/// class or the blank on the best path, and that path's `loss` over `Batch`. There is no gradient.
template <AnyTensor Logits, AnyTensor Labels>
typename detail::CtcAlignRules<Logits, Labels>::Path::Result ctc_align(const Logits& logits, const Labels& labels,
                                                                       const CtcOptions& options = {}) {
  using Rules = detail::CtcAlignRules<Logits, Labels>;
  const auto problem = Rules::problem("ctc_align", logits, labels, options);
  std::vector<Automaton> automata;
  for (detail::Int i = 0; i + 1 < problem.starts.size(); ++i) {
    const std::span own(problem.labels.data() + problem.starts[i], problem.labels.data() + problem.starts[i + 1]);
    automata.push_back(ctc_automaton(own, problem.blank));
  }
  const typename Rules::Layout::Ordered log_p(detail::log_softmax_last(problem.logits.detached()));
  auto best = viterbi<typename Rules::Classes>(log_p, automata);
  if (options.zero_infinity) best.loss = where(best.loss == detail::math::infinity, 0, best.loss);
  return best;
}
template <AnyTensor Logits, AnyTensor Labels>
typename detail::CtcAlignRules<Logits, Labels>::Path::Error ctc_align(const Logits&, const Labels&,
                                                                      const CtcOptions& = {});

}  // namespace RAGTAG_NAMESPACE
