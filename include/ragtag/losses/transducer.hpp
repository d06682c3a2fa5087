// The transducer (RNN-T) loss: -log of the probability of all paths through the lattice of frames and labels.
#pragma once

#include "ragtag/kernels/lattices/transducer.hpp"
#include "ragtag/ops/lattices/alignment.hpp"
#include "ragtag/ops/lattices/ctc_classes.hpp"
#include "ragtag/tensor/tensor.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::transducer_loss` and `rt::transducer_align`.
struct TransducerOptions {
  std::optional<std::int64_t> blank{};  ///< its class; needed unless the logits' dim is a `WithBlank`
};

namespace detail {

/// The logits' dim for the positions is the labels' own, with one entry more; the remaining one is time.
template <class Logits, class Labels>
struct TransducerRules {
  using E = ElementOf<Logits>;
  using Classes = ClassesFor<Logits, Labels>;
  using Words = First<Without<DimsOf<Labels>, Types<Batch>>>;
  using Lattice = Without<DimsOf<Logits>, Types<Batch, Classes>>;
  using Time = First<Without<Lattice, Types<Words>>>;
  using Check = All<Numbers<E>, HasClassesFor<Logits, Labels>, HasDims<DimsOf<Logits>, Batch, Words>,
                    Need<RaggedDim<Words>, dim_must_be_ragged<Words>>,
                    Need<Logits::rank == 4, expected_dims<dims<Batch, one_more_dim, Words, Classes>,
                                                          typename DimsOf<Logits>::template Into<but_got>>>>;
  using Loss = DimRule<Tensor<E, Batch>, Check>;
  using Path = DimRule<BestPath<Tensor<Index<Time>, Batch, Words>, Tensor<E, Batch>>, Check>;

  static Array<E> ordered(const Logits& logits) {
    return array_of(TensorOf<E, Join<Types<Batch>, Lattice, Types<Classes>>>(logits));
  }
  static constexpr int time_axis = 1 + axis_of<Time, Lattice>;

  static Label blank(const char* op, const Array<E>& logits, const Array<Label>& labels,
                     const TransducerOptions& options) {
    return checked_blank<Classes, ElementOf<Labels>>(op, logits.shape, labels, options.blank);
  }
};

template <class E>
TransducerLattice<E> transducer_lattice(const char* op, const Shape& logits, int time_axis, const Array<Label>& labels,
                                        Label blank) {
  const Axis& positions = logits[3 - time_axis];
  for (Int i = 0; i < logits[0].size; ++i) {
    if (positions.extent(i) != labels.shape[1].extent(i) + 1) {
      fail<ShapeError>(op, ": sequence ", i, " has ", labels.shape[1].extent(i),
                       " labels, so the logits need one more along ", positions.name, ", but have ",
                       positions.extent(i));
    }
  }
  const List<Int> frame_starts = logits.pick({0, time_axis}).row_starts(1, 2);
  const List<Int> label_starts = labels.shape.row_starts(1, 2);
  const bool frames_first = time_axis == 1;
  return TransducerLattice<E>(frame_starts, label_starts, labels.read(), frames_first, logits[3].size, blank);
}

template <class E>
Array<E> loss_over_lattice(TransducerLattice<E> lattice, const Array<E>& logits) {
  using Paths = typename TransducerLattice<E>::Paths;
  const auto to_logits = gradient_edge(logits);
  Array<E> loss(logits.shape.pick({0}));
  lattice.run(logits.read(), to_logits ? Paths::all_both_ways : Paths::all, loss.write());
  if (to_logits) record(loss, lattice_gradient(to_logits, std::move(lattice), logits));
  return loss;
}

template <class E>
Array<E> transducer(const Array<E>& logits, int time_axis, const Array<Label>& labels, Label blank) {
  const TimedOp timed("transducer_loss");
  return loss_over_lattice(transducer_lattice<E>("transducer_loss", logits.shape, time_axis, labels, blank), logits);
}

}  // namespace detail

/// The RNN-T loss (Graves, 2012): logits over `Batch, Time, Words, WithBlank<V>` and labels of `V` over `Batch, Words`
/// give a loss over `Batch`. Along `Words`, the logits have one entry more than the labels. A sequence with labels but
/// no frames has an infinite loss. It is torchaudio's `rnnt_loss` with `reduction="none"`.
template <AnyTensor Logits, AnyTensor Labels>
typename detail::TransducerRules<Logits, Labels>::Loss::Result transducer_loss(const Logits& logits,
                                                                               const Labels& labels,
                                                                               const TransducerOptions& options = {}) {
  using Rules = detail::TransducerRules<Logits, Labels>;
  const auto ordered = Rules::ordered(logits);
  const auto blank = Rules::blank("transducer_loss", ordered, detail::array_of(labels), options);
  return detail::ResultOf<typename Rules::Loss>(
      detail::transducer(ordered, Rules::time_axis, detail::array_of(labels), blank));
}
template <AnyTensor Logits, AnyTensor Labels>
typename detail::TransducerRules<Logits, Labels>::Loss::Error transducer_loss(const Logits&, const Labels&,
                                                                              const TransducerOptions& = {});

/// Forced alignment. From the arguments of `rt::transducer_loss`, it gives `labels` of `Time` over `Batch, Words`, with
/// the frame at which the best path emits each label, and that path's `loss` over `Batch`. There is no gradient.
template <AnyTensor Logits, AnyTensor Labels>
typename detail::TransducerRules<Logits, Labels>::Path::Result transducer_align(const Logits& logits,
                                                                                const Labels& labels,
                                                                                const TransducerOptions& options = {}) {
  using Rules = detail::TransducerRules<Logits, Labels>;
  using E = typename Rules::E;
  const auto ordered = Rules::ordered(logits);
  const auto& targets = detail::array_of(labels);
  auto lattice = detail::transducer_lattice<E>("transducer_align", ordered.shape, Rules::time_axis, targets,
                                               Rules::blank("transducer_align", ordered, targets, options));
  detail::Array<E> loss(ordered.shape.pick({0}));
  lattice.run(ordered.read(), decltype(lattice)::Paths::best, loss.write());
  detail::Memory<E, detail::Label> frames(targets.size());
  lattice.best_frames(frames.write());
  return detail::best_path<detail::ResultOf<typename Rules::Path>>(frames, targets.shape,
                                                                   ordered.shape[Rules::time_axis].longest(), loss);
}
template <AnyTensor Logits, AnyTensor Labels>
typename detail::TransducerRules<Logits, Labels>::Path::Error transducer_align(const Logits&, const Labels&,
                                                                               const TransducerOptions& = {});

}  // namespace RAGTAG_NAMESPACE
