// `rt::generate`: continues prompts with a language model that reads many tokens at once.
#pragma once

#include "ragtag/autodiff/scopes.hpp"
#include "ragtag/ops/shape/convert.hpp"
#include "ragtag/search/generation/generation.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

template <class E, class Float>
struct RoundToFloat {
  In<E> from;
  Out<Float> to;

  RAGTAG_FORMULA void operator()(Int i) const { to[i] = static_cast<float>(from[i]); }
};

/// The logits in float, on their own backend. `to` would take a device's through the host.
template <class Vocab, class E, class... Ds>
auto float_scores(const Tensor<E, Ds...>& logits) {
  using Float = WithScalar<E, float>;
  if constexpr (HostElement<E> || std::is_same_v<E, Float>) {
    return Array<Float>(array_of(Tensor<Float, Batch, Vocab>(to<Float>(logits))));
  } else {
    const Array<E> wide = array_of(Tensor<E, Batch, Vocab>(logits));
    Array<Float> scores(wide.shape);
    for_each_index(Backend<Float>{}, wide.size(), 1, RoundToFloat<E, Float>{wide.read(), scores.write()});
    return scores;
  }
}

}  // namespace detail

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
    generation.advance(detail::float_scores<Vocab>(step(std::as_const(tokens), state)));
    if (generation.rows() == 0) break;
    if (generation.parents != detail::all_rows(rows)) detail::take_rows(state, generation.parents);
    const Lengths<Words> ones(detail::List<detail::Int>(generation.rows(), 1));
    tokens = Tensor<Index<Vocab>, Batch, Words>(generation.labels, ones, classes);
  }
  return generation.findings().template typed<Vocab, Words>(classes.value);
}

}  // namespace RAGTAG_NAMESPACE
