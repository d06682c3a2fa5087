// The pruned transducer loss (Kuang and others, 2022). The whole lattice has logits for frames x labels x classes,
// which is too many for subwords. A joiner that only adds two sets of logits needs none of them, because its normaliser
// is a matrix product:
//
//   log p(k | t, u) = f(t, k) + g(u, k) - log sum over j of exp f(t, j) exp g(u, j)
//
// Its paths show a narrow band in each frame, and the real joiner runs on that alone.
#pragma once

#include "ragtag/expr/operators.hpp"
#include "ragtag/kernels/lattices/transducer_bands.hpp"
#include "ragtag/losses/transducer.hpp"
#include "ragtag/ops/elementwise/activations.hpp"
#include "ragtag/ops/indexing/gather.hpp"
#include "ragtag/ops/normalization/softmax.hpp"
#include "ragtag/ops/products/dot.hpp"

namespace RAGTAG_NAMESPACE {

/// The result of `rt::prune_transducer`.
template <class E, class Time, class Words, class Band>
struct TransducerPruning {
  Tensor<E, Batch> loss;  ///< of the adding joiner. Train on it too, or the bands stay poor.
  Tensor<Index<Words>, Batch, Time, Band> positions;  ///< each frame's counts of labels so far, for `rt::gather`
};

namespace detail {

struct TransducerArc : Dim<2> {};

/// The loss over a whole lattice, from its arcs' log probabilities over [batch, frame, position, arc].
template <class E>
SoftAlignment<Array<E>, Array<E>> loss_over_arcs(const Array<E>& arcs, const Array<Label>& labels, Label blank) {
  const TimedOp timed("prune_transducer");
  Array<E> loss(arcs.shape.pick({0}));
  Array<E> occupancies(arcs.shape);
  transducer_lattice<E>("prune_transducer", arcs.shape, 1, labels, blank)
      .run_on_arcs(arcs.read(), loss.write(), occupancies.write());
  if (const auto to_arcs = gradient_edge(arcs)) {
    record(loss, [to_arcs, occupancies](const Array<E>& dy) {
      Array<E> gradient(occupancies.shape);
      assign(rows_of<E>(gradient.shape, 1), gradient.write(), -cells(occupancies.read()) * per_row(dy.read()));
      to_arcs.add(std::move(gradient));
    });
  }
  return {.alignment = std::move(occupancies), .loss = std::move(loss)};
}

/// `positions` is [batch, frame, place in the band].
inline TransducerBands bands_from_positions(const Array<Label>& positions, const Axis& labels) {
  const Shape& shape = positions.shape;
  TransducerBands bands;
  for (Int i = 0; i < shape[0].size; ++i) {
    const Int width = shape[2].extent(i);
    if (width == 0 && shape[1].extent(i) > 0)
      fail<ShapeError>("pruned_transducer_loss: sequence ", i, " has no positions");
    bands.widths.push_back(width);
    const Label* const own = positions.read() + shape.start(i);
    for (Int node = 0; node < shape[1].extent(i) * width; ++node) {
      if (node % width == 0) bands.starts.push_back(own[node]);
      if (own[node] != bands.starts.back() + node % width || own[node] > labels.extent(i)) {
        fail<ShapeError>("pruned_transducer_loss: in frame ", node / width, " of sequence ", i,
                         ", the positions must follow each other, up to ", labels.extent(i), " at most");
      }
    }
  }
  return bands;
}

}  // namespace detail

/// The first step of the pruned transducer loss. The encoder and the predictor each give logits of their own, and the
/// predictor's have one entry more along `Words` than the labels. The result has `width` positions for each frame:
/// fewer if a sequence has no more, and more if its labels would not fit.
template <RaggedDim Band, class E, RaggedDim Time, RaggedDim Words, class Vocab>
TransducerPruning<E, Time, Words, Band> prune_transducer(const Tensor<E, Batch, Time, WithBlank<Vocab>>& frame_logits,
                                                         const Tensor<E, Batch, Words, WithBlank<Vocab>>& label_logits,
                                                         const Tensor<Index<Vocab>, Batch, Words>& labels,
                                                         std::int64_t width = 5) {
  using namespace detail;
  using Classes = WithBlank<Vocab>;
  constexpr const char* op = "prune_transducer";
  if (width < 2) fail(op, ": the width must be at least 2, but is ", width);
  const Label blank = checked_blank<Classes, Index<Vocab>>(op, array_of(frame_logits).shape, array_of(labels), {});
  check_same(op, array_of(label_logits).shape[0], array_of(labels).shape[0]);
  const Lengths<Time> frames = lengths<Time>(frame_logits);
  const Lengths<Words> places = lengths<Words>(label_logits);
  List<Label> classes;
  for (Int i = 0; i < frames.size(); ++i) {
    const Int count = std::ssize(labels.values(i));
    if (places[i] != count + 1) {
      fail<ShapeError>(op, ": sequence ", i, " has ", count, " labels, so the predictor's logits need one more along ",
                       type_name<Words>, ", but have ", places[i]);
    }
    for (Int u = 0; u <= count; ++u) {
      classes.push_back(blank);
      classes.push_back(u < count ? labels.values(i).data()[u] : blank);  // the last position has no second arc
    }
  }

  constexpr double tiny = 1e-30;  // keeps the logarithm finite where the two agree on no class
  const Tensor<Index<Classes>, Batch, Words, TransducerArc> arc_classes(classes, places, Size<Vocab>{blank});
  const auto f = log_softmax<Classes>(frame_logits);
  const auto g = log_softmax<Classes>(label_logits);
  const Tensor<E, Batch, Time, Words, TransducerArc> arcs =
      gather(f, arc_classes) + gather(g, arc_classes) -
      ragtag::log(dot<Classes>(ragtag::exp(f), ragtag::exp(g)) + tiny);
  const auto whole = loss_over_arcs(array_of(arcs), array_of(labels), blank);

  const TransducerBands bands =
      likeliest_bands<E>({frames.begin(), frames.end()}, {places.begin(), places.end()}, whole.alignment.read(), width);
  List<Int> positions;
  for (Int i = 0, frame = 0; i < frames.size(); ++i) {
    for (const Int end = frame + frames[i]; frame < end; ++frame) {
      for (Int place = 0; place < bands.widths[i]; ++place) positions.push_back(bands.starts[frame] + place);
    }
  }
  const Shape shape = array_of(frame_logits).shape.with_back({type_name<Band>, 0, share(bands.widths)});
  const Axis counts{{}, larger(array_of(label_logits).shape[1].longest(), 1)};
  return {.loss = Tensor<E, Batch>(whole.loss),
          .positions = Tensor<Index<Words>, Batch, Time, Band>(from_labels(shape, positions, counts))};
}

/// The second step: `rt::transducer_loss` over the paths that stay within the positions. The logits are the joiner's
/// for the encoder's frames and `rt::gather(predictions, positions)`.
template <class E, RaggedDim Time, RaggedDim Band, RaggedDim Words, class Vocab>
Tensor<E, Batch> pruned_transducer_loss(const Tensor<E, Batch, Time, Band, WithBlank<Vocab>>& logits,
                                        const Tensor<Index<Vocab>, Batch, Words>& labels,
                                        const Tensor<Index<Words>, Batch, Time, Band>& positions) {
  using namespace detail;
  using Classes = WithBlank<Vocab>;
  constexpr const char* op = "pruned_transducer_loss";
  const Shape& shape = array_of(logits).shape;
  const Int blank = checked_blank<Classes, Index<Vocab>>(op, shape, array_of(labels), {});
  check_same(op, shape.pick({0, 1, 2}), array_of(positions).shape);
  const TimedOp timed(op);
  const Array<Label>& targets = array_of(labels);
  TransducerLattice<E> lattice(shape.row_starts(1, 2), targets.shape.row_starts(1, 2), targets.read(), true,
                               shape[3].size, blank, bands_from_positions(array_of(positions), targets.shape[1]));
  return Tensor<E, Batch>(loss_over_lattice(std::move(lattice), array_of(logits)));
}

}  // namespace RAGTAG_NAMESPACE
