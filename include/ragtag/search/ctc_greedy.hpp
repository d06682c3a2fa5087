// Greedy CTC decoding: each frame's best class, with repeats merged and blanks dropped.
#pragma once

#include "ragtag/ops/lattices/ctc_classes.hpp"
#include "ragtag/ops/reductions/argmax.hpp"

namespace RAGTAG_NAMESPACE {

/// The options of `rt::ctc_greedy_search`.
struct CtcGreedyOptions {
  std::optional<std::int64_t> blank{};  ///< needed unless the logits' dim is a `WithBlank`
};

namespace detail {

inline Array<Label> collapse_alignment(const Array<Label>& frames, Label blank, std::string_view name) {
  List<Label> labels;
  List<Int> lengths;
  for (Int sequence = 0; sequence < frames.shape[0].size; ++sequence) {
    const Int before = labels.size();
    Label previous = blank;
    for (Int i = frames.shape.start(sequence); i < frames.shape.start(sequence + 1); ++i) {
      const Label label = frames.read()[i];
      if (label != blank && label != previous) labels.push_back(label);
      previous = label;
    }
    lengths.push_back(labels.size() - before);
  }
  return from_values<Label>(frames.shape.with_back({name, 0, share(std::move(lengths))}), labels);
}

/// The classes are the dim with a blank, or else the last.
template <class Words, class Logits, bool has_options>
struct CtcGreedyRules {
  template <class... Ds>
  static auto with_blank(Types<Ds...>) -> Join<KeepIf<BlankTraits<Ds>::has_blank, Ds>...>;
  using Classes = Last<Join<DimsOf<Logits>, decltype(with_blank(DimsOf<Logits>{}))>>;
  using Layout = CtcLogits<Logits, Classes, has_options>;
  using Type = Gives<Index<typename BlankTraits<Classes>::Labels>, Types<Batch, Words>, typename Layout::Check,
                     Need<RaggedDim<Words>, dim_must_be_ragged<Words>>>;
};

}  // namespace detail

/// Takes each frame's best class, merges repeats and drops blanks. From logits over Batch, time and the classes to
/// labels over Batch and the ragged dim `Words`.
template <class Words, AnyTensor Logits>
typename detail::CtcGreedyRules<Words, Logits, true>::Type::Result ctc_greedy_search(const Logits& logits,
                                                                                     const CtcGreedyOptions& options) {
  using Rules = detail::CtcGreedyRules<Words, Logits, true>;
  using Classes = typename Rules::Classes;
  const typename Rules::Layout::Ordered& ordered = logits;
  const detail::Int classes = detail::array_of(ordered).shape.back().size;
  const auto blank = detail::blank_of<Classes>("ctc_greedy_search", classes, options.blank);
  auto labels = detail::collapse_alignment(detail::array_of(argmax<Classes>(ordered)), blank, detail::type_name<Words>);
  labels.classes = detail::BlankTraits<Classes>::has_blank ? classes - 1 : classes;
  return detail::ResultOf<typename Rules::Type>(std::move(labels));
}
template <class Words, AnyTensor Logits>
typename detail::CtcGreedyRules<Words, Logits, true>::Type::Error ctc_greedy_search(const Logits&,
                                                                                    const CtcGreedyOptions&);

/// The same for logits whose classes are an `rt::WithBlank`.
template <class Words, AnyTensor Logits>
typename detail::CtcGreedyRules<Words, Logits, false>::Type::Result ctc_greedy_search(const Logits& logits) {
  return ctc_greedy_search<Words>(logits, {});
}
template <class Words, AnyTensor Logits>
typename detail::CtcGreedyRules<Words, Logits, false>::Type::Error ctc_greedy_search(const Logits&);

}  // namespace RAGTAG_NAMESPACE
