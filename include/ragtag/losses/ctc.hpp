// Connectionist temporal classification: -log of the probability of all alignments of the labels.
#pragma once

#include "ragtag/kernels/lattices/ctc.hpp"
#include "ragtag/ops/lattices/alignment.hpp"
#include "ragtag/ops/lattices/ctc_classes.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::ctc_loss`, `rt::ctc_align` and `rt::ctc_soft_align`.
struct CtcOptions {
  std::optional<std::int64_t> blank{};  ///< its class; needed unless the logits' dim is a `WithBlank`
  bool zero_infinity = false;           ///< labels that cannot fit their frames give 0, not infinity
  bool collapse_repeats = false;        ///< merges runs of equal labels first, so a frame alignment can serve
  bool clip_labels = false;             ///< cuts a sequence's labels to one fewer than its frames
};

namespace detail {

/// Logits of [batch, time, classes], and each sequence's labels as the options leave them.
template <class E>
struct CtcProblem {
  Array<E> logits;
  Label blank;
  List<Label> labels{};
  List<Int> starts{0};

  CtcProblem(Array<E> scores, const Array<Label>& given, Label blank_class, const CtcOptions& options)
      : logits(std::move(scores)), blank(blank_class) {
    for (Int sequence = 0; sequence < given.shape[0].size; ++sequence) {
      const Int first = given.shape.start(sequence);
      const Int room = starts.back() + logits.shape[1].extent(sequence) - 1;
      for (Int i = first; i < given.shape.start(sequence + 1) && !(options.clip_labels && labels.size() >= room); ++i) {
        if (!options.collapse_repeats || i == first || given.read()[i] != given.read()[i - 1])
          labels.push_back(given.read()[i]);
      }
      starts.push_back(labels.size());
    }
  }

  CtcLattice<E> lattice() const {
    return CtcLattice<E>(logits.shape.row_starts(1, 2), starts, labels.data(), logits.shape[2].size, blank);
  }
};

template <class E>
Array<E> ctc(const CtcProblem<E>& problem, bool zero_infinity) {
  const TimedOp timed("ctc_loss");
  const Array<E>& logits = problem.logits;
  CtcLattice<E> lattice = problem.lattice();
  const auto to_logits = gradient_edge(logits);
  Array<E> loss(logits.shape.pick({0}));
  lattice.run(logits.read(), static_cast<bool>(to_logits), zero_infinity, loss.write());
  if (to_logits) record(loss, lattice_gradient(to_logits, std::move(lattice), logits));
  return loss;
}

template <class Logits, class Labels, bool has_options>
struct CtcRules {
  using Classes = ClassesFor<Logits, Labels>;
  using Layout = CtcLogits<Logits, Classes, has_options>;
  using Type = Gives<ElementOf<Logits>, Types<Batch>, HasClassesFor<Logits, Labels>, typename Layout::Check>;

  static CtcProblem<ElementOf<Logits>> problem(const char* op, const Logits& logits, const Labels& labels,
                                               const CtcOptions& options) {
    const typename Layout::Ordered& ordered = logits;
    const BatchMajor<Labels>& targets = labels;
    const Label blank =
        checked_blank<Classes, ElementOf<Labels>>(op, array_of(ordered).shape, array_of(targets), options.blank);
    return CtcProblem<ElementOf<Logits>>(array_of(ordered), array_of(targets), blank, options);
  }
};

}  // namespace detail

/// The CTC loss (Graves and others, 2006): logits over `Batch, Time, WithBlank<V>` and labels of `V` over `Batch,
/// Words` give a loss over `Batch`. With logits over a plain `V`, pass `{.blank = 0}`. Labels that cannot fit their
/// frames give an infinite loss and no gradient.
///
/// It is PyTorch's `F.ctc_loss` with `reduction="none"`, but takes logits, and not log probabilities.
template <AnyTensor Logits, AnyTensor Labels>
typename detail::CtcRules<Logits, Labels, true>::Type::Result ctc_loss(const Logits& logits, const Labels& labels,
                                                                       const CtcOptions& options) {
  using Rules = detail::CtcRules<Logits, Labels, true>;
  return detail::ResultOf<typename Rules::Type>(
      detail::ctc(Rules::problem("ctc_loss", logits, labels, options), options.zero_infinity));
}
template <AnyTensor Logits, AnyTensor Labels>
typename detail::CtcRules<Logits, Labels, true>::Type::Error ctc_loss(const Logits&, const Labels&, const CtcOptions&);

/// The CTC loss with the default options: logits over `Batch, Time, WithBlank<V>` and labels of `V` over `Batch, Words`
/// give a loss over `Batch`. Labels that cannot fit their frames give an infinite loss and no gradient.
template <AnyTensor Logits, AnyTensor Labels>
typename detail::CtcRules<Logits, Labels, false>::Type::Result ctc_loss(const Logits& logits, const Labels& labels) {
  return ctc_loss(logits, labels, {});
}
template <AnyTensor Logits, AnyTensor Labels>
typename detail::CtcRules<Logits, Labels, false>::Type::Error ctc_loss(const Logits&, const Labels&);

}  // namespace RAGTAG_NAMESPACE
