// Decoding with the step function that trains the model: `logits = step(labels, state)`, for the last label of each
// row. The beam is folded into Batch, so layers never see it.
#pragma once

#include "ragtag/autodiff/scopes.hpp"
#include "ragtag/expr/fuse.hpp"
#include "ragtag/ops/normalization/softmax.hpp"
#include "ragtag/search/beam.hpp"

namespace RAGTAG_NAMESPACE {

/// A step whose results are taken as log scores as they are, where a search would else normalise them as logits.
template <class Step>
struct LogScores {
  Step step;  ///< the function that gives the scores

  /// Calls the step.
  auto operator()(const auto& labels, auto& state) const { return step(labels, state); }
};
template <class Step>
LogScores(Step) -> LogScores<Step>;

namespace detail {

template <class Step>
inline constexpr bool gives_log_scores = false;
template <class Step>
inline constexpr bool gives_log_scores<LogScores<Step>> = true;

template <class Vocab, class Step, class S>
auto log_scores(const Step& step, const Tensor<Index<Vocab>, Batch>& labels, S& state) {
  if constexpr (gives_log_scores<Step>) return step(labels, state);
  else return log_softmax<Vocab>(step(labels, state));
}

}  // namespace detail

/// A step over a pair of states, whose score is the first model's log probability plus `weight` times the second's.
template <class First, class Second>
auto shallow_fusion(First first, Second second, double weight) {
  check_not_negative("shallow_fusion", "the weight", weight);
  return LogScores{[=]<class Vocab>(const Tensor<Index<Vocab>, Batch>& labels, auto& states) {
    const auto main = detail::log_scores(first, labels, std::get<0>(states));
    const auto other = detail::log_scores(second, labels, std::get<1>(states));
    return weight == 0 ? main : fuse([=](auto a, auto b) { return a + weight * b; }, main, other);
  }};
}

namespace detail {

/// `propose` looks at no more than a row's `proposed` best scores.
template <class Words, class Vocab, class S, class Step, class Propose>
Hypotheses<Vocab, Words> grow_hypotheses(const char* op, Beam beam, const Array<Label>& prompts, S state,
                                         const Step& step, Int proposed, const Propose& propose) {
  const Inference inference;
  check_batch_of_state(op, state, prompts.shape[0].size);
  for (Int rows = prompts.shape[0].size; !beam.labels.empty();) {
    if (beam.parents != all_rows(rows)) take_rows(state, beam.parents);
    rows = beam.labels.size();
    const auto logits =
        step(Tensor<Index<Vocab>, Batch>(beam.labels, Size<Batch>{rows}, Size<Vocab>{prompts.classes}), state);
    using Logits = decltype(logits);
    auto scores = array_of(Tensor<ElementOf<Logits>, Batch, Vocab>(logits));
    check_same(op, scores.shape, Shape({{{}, rows}, {{}, prompts.classes}}));
    if constexpr (!gives_log_scores<Step>) scores = log_softmax_last(scores);
    beam.advance(best_scores_on_host(scores, beam.scores_needed(proposed)).data(), propose);
  }
  return beam.findings().template typed<Vocab, Words>(prompts.classes);
}

template <class Words, class Prompt, class S, class Step>
constexpr auto search_rule() {
  using Dims = DimsOf<Prompt>;
  using Labels = Tensor<ElementOf<Prompt>, Batch>;
  using Arguments = All<Need<RaggedDim<Words>, dim_must_be_ragged<Words>>, Labelling<ElementOf<Prompt>>,
                        Need<std::is_same_v<First<Dims>, Batch> && Dims::size <= 2,
                             expected_dims<dims<Batch, one_more_dim>, typename Dims::template Into<but_got>>>>;
  if constexpr (Broken<Arguments>) {
    return Arguments{};
  } else if constexpr (Broken<StepTakes<Step, Labels, S&>>) {
    return StepTakes<Step, Labels, S&>{};
  } else {
    using Vocab = typename ElementOf<Prompt>::Classes;
    using Logits = std::invoke_result_t<const Step&, Labels, S&>;
    return DimRule<Hypotheses<Vocab, Words>, SameDims<Types<Batch, Vocab>, DimsOf<Logits>>>{};
  }
}
template <class Words, class Prompt, class S, class Step>
using SearchRule = decltype(search_rule<Words, Prompt, S, Step>());

}  // namespace detail

/// Beam search with the model's step function, `logits = step(labels, state)`, which takes each row's last label over
/// Batch and gives logits over Batch and `Vocab`. `prompt` is each source's first label, over Batch, or its first
/// labels, over Batch and one more dim. `state` has a row for each source. The results hold neither the prompt nor the
/// end label, but the score counts the latter.
template <class Words, AnyTensor Prompt, class S, class Step>
typename detail::SearchRule<Words, Prompt, S, Step>::Result beam_search(const Prompt& prompt, S state, const Step& step,
                                                                        const BeamOptions& options) {
  constexpr const char* op = "beam_search";
  const auto& prompts = detail::array_of(prompt);
  return detail::grow_hypotheses<Words, typename ElementOf<Prompt>::Classes>(
      op, detail::Beam(op, prompts, options, 1), prompts, std::move(state), step, options.beam,
      [&](const auto* scores) { return detail::best_classes(op, scores, prompts.classes, options.beam); });
}
template <class Words, AnyTensor Prompt, class S, class Step>
typename detail::SearchRule<Words, Prompt, S, Step>::Error beam_search(const Prompt&, S, const Step&,
                                                                       const BeamOptions&);

/// Takes the best label at each step: `rt::beam_search` with a beam of 1.
template <class Words, AnyTensor Prompt, class S, class Step>
typename detail::SearchRule<Words, Prompt, S, Step>::Result greedy_search(const Prompt& prompt, S state,
                                                                          const Step& step, BeamOptions options) {
  options.beam = options.n_best = 1;
  return beam_search<Words>(prompt, std::move(state), step, options);
}
template <class Words, AnyTensor Prompt, class S, class Step>
typename detail::SearchRule<Words, Prompt, S, Step>::Error greedy_search(const Prompt&, S, const Step&, BeamOptions);

/// Draws each label from the model, with arguments as for `rt::beam_search`. The scores are the model's own, whatever
/// the temperature.
template <class Words, AnyTensor Prompt, class S, class Step>
typename detail::SearchRule<Words, Prompt, S, Step>::Result sample(const Prompt& prompt, S state, const Step& step,
                                                                   Rng& rng, const SampleOptions& options) {
  constexpr const char* op = "sample";
  check_positive(op, "samples", options.samples);
  check_positive(op, "the temperature", options.temperature);
  check_positive(op, "top_k", options.top_k);
  check_probability(op, "top_p", options.top_p);
  const auto& prompts = detail::array_of(prompt);
  const BeamOptions rows{.end = options.end,
                         .max_length = options.max_length,
                         .beam = options.samples,
                         .n_best = options.samples,
                         .length_normalization = 0,
                         .suppress = options.suppress};
  return detail::grow_hypotheses<Words, typename ElementOf<Prompt>::Classes>(
      op, detail::Beam(op, prompts, rows, options.samples), prompts, std::move(state), step, options.top_k,
      [&](const auto* scores) { return detail::sample_label(scores, prompts.classes, options, rng); });
}
template <class Words, AnyTensor Prompt, class S, class Step>
typename detail::SearchRule<Words, Prompt, S, Step>::Error sample(const Prompt&, S, const Step&, Rng&,
                                                                  const SampleOptions&);

}  // namespace RAGTAG_NAMESPACE
