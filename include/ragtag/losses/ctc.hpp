// Connectionist temporal classification: -log of the probability of all alignments of the labels.
#pragma once

#include "ragtag/kernels/ctc_lattice.hpp"
#include "ragtag/ops/ctc_classes.hpp"

namespace ragtag {

struct CtcOptions {
  std::optional<std::int64_t> blank{};  ///< needed unless the logits' dim is a `WithBlank`
  bool zero_infinity = false;           ///< labels that cannot fit their frames give 0, not infinity
};

namespace detail {

/// The logits are [batch, time, classes], and the labels [batch, position].
template <class E>
Array<E> ctc(const Array<E>& logits, const Array<Label>& labels, Label blank, bool zero_infinity) {
  check_same("ctc_loss", logits.shape[0], labels.shape[0]);
  const List<Int> label_starts = labels.shape.row_starts(1, 2);
  for (Int sequence = 0; sequence < labels.shape[0].size; ++sequence) {
    for (Int i = label_starts[sequence]; i < label_starts[sequence + 1]; ++i) {
      if (labels.read()[i] == blank) fail("ctc_loss: the labels of sequence ", sequence, " contain the blank, ", blank);
    }
  }
  CtcLattice<E> lattice(logits.shape.row_starts(1, 2), label_starts, labels.read(), logits.shape[2].size, blank);
  const Normalizer<E> normalizer(lattice.grid(), logits.read());
  const auto to_logits = source(logits);
  Array<E> loss(logits.shape.pick({0}));
  lattice.run(normalizer, logits.read(), static_cast<bool>(to_logits), zero_infinity, loss.write());
  if (!to_logits) return loss;
  record(loss, [to_logits, normalizer, lattice = std::move(lattice), logits = logits.detached()](const Array<E>& dy) {
    Array<E> gradient(logits.shape);
    lattice.gradient(normalizer, logits.read(), dy.read(), gradient.write());
    to_logits.add(std::move(gradient));
  });
  return loss;
}

template <class Logits, class Labels, bool has_options>
struct CtcRules {
  using Vocab = First<typename ElementTraits<ElementOf<Labels>>::ClassDims>;
  template <class... Ds>
  static auto matching(Types<Ds...>)
      -> Join<KeepIf<std::is_same_v<Ds, Vocab> || std::is_same_v<typename BlankTraits<Ds>::Labels, Vocab>, Ds>...>;
  using Classes = First<decltype(matching(DimsOf<Logits>{}))>;
  using Layout = CtcLogits<Logits, Classes, has_options>;
  using Type = Gives<ElementOf<Logits>, Types<Batch>, LabelSequences<Labels>,
                     Need<!std::is_void_v<Classes>, op_needs_dim<WithBlank<Vocab>, InputHas<DimsOf<Logits>>>>,
                     typename Layout::Check>;
};

}  // namespace detail

/// One loss for each sequence, from logits. If its labels cannot fit its frames, the gradient is zero.
template <detail::AnyTensor Logits, detail::AnyTensor Labels>
typename detail::CtcRules<Logits, Labels, true>::Type::Result ctc_loss(const Logits& logits, const Labels& labels,
                                                                       const CtcOptions& options) {
  using Rules = detail::CtcRules<Logits, Labels, true>;
  using Classes = typename Rules::Classes;
  const typename Rules::Layout::Ordered& ordered = logits;
  const detail::BatchMajor<Labels>& targets = labels;
  const detail::Axis& classes = detail::array_of(ordered).shape.back();
  const detail::Int blanks = std::is_same_v<Classes, typename Rules::Vocab> ? 0 : 1;
  detail::check_same("ctc_loss", classes, detail::Axis{{}, detail::array_of(targets).classes + blanks});
  const auto blank = detail::blank_of<Classes>("ctc_loss", classes.size, options.blank);
  return detail::ResultOf<typename Rules::Type>(
      detail::ctc(detail::array_of(ordered), detail::array_of(targets), blank, options.zero_infinity));
}
template <detail::AnyTensor Logits, detail::AnyTensor Labels>
typename detail::CtcRules<Logits, Labels, true>::Type::Error ctc_loss(const Logits&, const Labels&, const CtcOptions&);

template <detail::AnyTensor Logits, detail::AnyTensor Labels>
typename detail::CtcRules<Logits, Labels, false>::Type::Result ctc_loss(const Logits& logits, const Labels& labels) {
  return ctc_loss(logits, labels, {});
}
template <detail::AnyTensor Logits, detail::AnyTensor Labels>
typename detail::CtcRules<Logits, Labels, false>::Type::Error ctc_loss(const Logits&, const Labels&);

}  // namespace ragtag
