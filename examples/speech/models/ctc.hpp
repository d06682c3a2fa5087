// What the models share: their dims, and what follows from logits for CTC.
#pragma once

#include "recognizer.hpp"

namespace speech {

struct Hidden : rt::Dim<> {};
using Classes = rt::WithBlank<Vocab>;

inline constexpr rt::Over<Time> over_time;

inline rt::SpecAugment<Bands> spec_augment_for(const Settings& settings) {
  return {{.time_masks = settings.regularization.time_masks, .max_frames = 10, .max_share = 0.1, .max_bands = 6}};
}

/// Each run of a label on a CTC path.
inline std::vector<Steps> runs_of(std::span<const int> path, std::int64_t blank) {
  std::vector<Steps> runs;
  for (std::int64_t step = 0, previous = blank; const int label : path) {
    if (label != blank && label != previous) runs.push_back({.first = step, .last = step});
    if (label != blank) ++runs.back().last;
    previous = label;
    ++step;
  }
  return runs;
}

template <class E>
Findings search_ctc(const rt::Tensor<E, Batch, Time, Classes>& logits, const Search& search) {
  if (search.beam > 1 || search.n_best > 0 || search.scorer != nullptr) {
    return findings_of(
        rt::ctc_beam_search<Words>(logits, {.beam = search.beam,
                                            .n_best = std::min(search.beam, std::max(10, 4 * search.n_best)),
                                            .scorer = search.scorer,
                                            .label_margin = search.label_margin,
                                            .beam_margin = search.beam_margin}));
  }
  const Transcripts best = rt::ctc_greedy_search<Words>(logits);
  Findings findings;
  for (std::int64_t i = 0; i < rt::size<Batch>(best); ++i)
    findings.push_back({{.labels = {best.values(i).begin(), best.values(i).end()}}});
  return findings;
}

/// For a model whose call gives the logits.
template <class Model>
struct WithCtc {
  Heard listen(const auto& features) const {
    return [logits = logits(features)](const Search& search) { return search_ctc(logits, search); };
  }

  std::vector<Steps> align(const auto& features, const Transcripts& words) const {
    const auto [path, loss] = rt::ctc_align(logits(features), words);
    return std::isfinite(rt::item(rt::sum(loss))) ? runs_of(path.values(), rt::size<Vocab>(words))
                                                  : std::vector<Steps>{};
  }

 private:
  auto logits(const auto& features) const { return static_cast<const Model&>(*this)(features); }
};

/// An encoder's frames after all its layers, and after half of them.
template <class E>
struct Encoded {
  rt::Tensor<E, Batch, Time, Hidden> last;
  rt::Tensor<E, Batch, Time, Hidden> middle{};
};

/// With intermediate CTC (Lee and Watanabe, 2021), the middle of the encoder gets a share of the loss, through the same
/// output layer. That shortens the gradient's way to the lower layers.
template <class E>
void add_ctc_losses(const Encoded<E>& encoded, const rt::Linear<Hidden, Classes, E>& output, double middle_share,
                    const Transcripts& words, rt::Losses<E>& losses) {
  losses.add("loss", rt::ctc_loss(output(encoded.last), words), words, {.scale = 1 - middle_share});
  if (middle_share > 0)
    losses.add("intermediate", rt::ctc_loss(output(encoded.middle), words), words, {.scale = middle_share});
}

}  // namespace speech
