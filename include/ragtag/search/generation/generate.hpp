// `rt::generate`: continues prompts with a language model that reads many tokens at once.
#pragma once

#include "ragtag/autodiff/scopes.hpp"
#include "ragtag/ops/shape/convert.hpp"
#include "ragtag/search/generation/generation.hpp"

namespace RAGTAG_NAMESPACE {

/// Continues prompts of any lengths, greedily, with a beam or by sampling. `step(tokens, state)` reads each row's next
/// tokens, over Batch and `Words`, and gives the logits that follow the last of them, over Batch and `Vocab`. Its first
/// call gets the whole prompts, and later ones a token for each row that is still open. `state` has a row for each
/// prompt, or is empty.
///
/// The results hold neither the prompt nor the stop token. A score is the log probability under the penalties, with
/// the stop token's and without the temperature; a beam's is divided as `length_penalty` says.
template <class Vocab, RaggedDim Words, class S, class Step>
Hypotheses<Vocab, Words> generate(const Tensor<Index<Vocab>, Batch, Words>& prompts, S state, const Step& step,
                                  const GenerateOptions& options = {}) {
  const Inference inference;
  const Size<Vocab> classes{detail::array_of(prompts).classes};
  detail::Generation generation(detail::array_of(prompts), options);
  detail::check_batch_of_state("generate", state, generation.rows());
  for (auto tokens = prompts; generation.rows() > 0;) {
    const detail::Int rows = generation.rows();
    const auto logits = step(std::as_const(tokens), state);
    using Float = detail::WithScalar<ElementOf<decltype(logits)>, float>;
    generation.advance(detail::array_of(Tensor<Float, Batch, Vocab>(to<Float>(logits))));
    if (generation.rows() == 0) break;
    if (generation.parents != detail::all_rows(rows)) detail::take_rows(state, generation.parents);
    const Lengths<Words> ones(detail::List<detail::Int>(generation.rows(), 1));
    tokens = Tensor<Index<Vocab>, Batch, Words>(generation.labels, ones, classes);
  }
  return generation.findings().template typed<Vocab, Words>(classes.value);
}

}  // namespace RAGTAG_NAMESPACE
