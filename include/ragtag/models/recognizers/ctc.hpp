// What the recognisers share: their masks, and what follows from logits for CTC.
#pragma once

#include "ragtag/models/recognizers/findings.hpp"
#include "ragtag/train/losses.hpp"

namespace RAGTAG_NAMESPACE::models::recognizer {

/// The masks that a recogniser puts on its features in training.
inline SpecAugment<Bands> spec_augment_for(const Design& design) {
  return {{.time_masks = design.regularization.time_masks, .max_frames = 10, .max_share = 0.1, .max_bands = 6}};
}

/// Each run of a label on a CTC path, whose steps have these probabilities.
inline std::vector<Steps> runs_of(std::span<const int> path, std::span<const float> probabilities, std::int64_t blank) {
  std::vector<Steps> runs;
  for (std::int64_t step = 0, previous = blank; const int label : path) {
    if (label != blank && label != previous) runs.push_back({.first = step, .last = step});
    if (label != blank) {
      Steps& run = runs.back();
      ++run.last;
      run.probability += (probabilities.data()[step] - run.probability) / static_cast<double>(run.last - run.first);
    }
    previous = label;
    ++step;
  }
  return runs;
}

/// A prefix beam search, or a greedy one if that is all that is asked for.
template <class E>
Findings search_ctc(const Tensor<E, Batch, Time, Classes>& logits, const Search& search) {
  if (search.beam > 1 || search.n_best > 0 || search.scorer != nullptr) {
    return findings_of(ctc_beam_search<Words>(logits, {.beam = search.beam,
                                                       .n_best = std::min(search.beam, std::max(10, 4 * search.n_best)),
                                                       .scorer = search.scorer,
                                                       .label_margin = search.label_margin,
                                                       .beam_margin = search.beam_margin}));
  }
  const Transcripts best = ctc_greedy_search<Words>(logits);
  Findings findings;
  for (std::int64_t i = 0; i < size<Batch>(best); ++i)
    findings.push_back({{.labels = {best.values(i).begin(), best.values(i).end()}}});
  return findings;
}

/// Gives `listen` and `align` to a model whose call gives the logits.
template <class Model>
struct WithCtc {
  Heard listen(const auto& features) const {
    return [logits = logits(features)](const Search& search) { return search_ctc(logits, search); };
  }

  std::vector<Steps> align(const auto& features, const Transcripts& words) const {
    const auto scores = logits(features);
    const auto [path, loss] = ctc_align(scores, words);
    if (!std::isfinite(item(sum(loss)))) return {};
    const auto probabilities = to<float>(exp(-cross_entropy(scores, path)));
    return runs_of(path.values(), probabilities.values(), size<Vocab>(words));
  }

 private:
  auto logits(const auto& features) const { return static_cast<const Model&>(*this)(features); }
};

/// An encoder's frames after all its layers, and after half of them.
template <class E>
struct Encoded {
  Tensor<E, Batch, Time, Hidden> last;
  Tensor<E, Batch, Time, Hidden> middle{};
};

/// With intermediate CTC (Lee and Watanabe, 2021), the middle of the encoder gets a share of the loss, through the same
/// output layer. That shortens the gradient's way to the lower layers.
template <class E>
void add_ctc_losses(const Encoded<E>& encoded, const Linear<Hidden, Classes, E>& output, double middle_share,
                    const Transcripts& words, Losses<E>& losses) {
  losses.add("loss", ctc_loss(output(encoded.last), words), words, {.scale = 1 - middle_share});
  if (middle_share > 0)
    losses.add("intermediate", ctc_loss(output(encoded.middle), words), words, {.scale = middle_share});
}

}  // namespace RAGTAG_NAMESPACE::models::recognizer
