// The pruned transducer loss (Kuang and others, 2022). The whole lattice has logits for frames x labels x classes,
// which is too many for subwords. A joiner that only adds two sets of logits needs none of them, because its normaliser
// is a matrix product:
//
//   log p(k | t, u) = f(t, k) + g(u, k) - log sum over j of exp f(t, j) exp g(u, j)
//
// Its paths show a narrow band in each frame, and the real joiner runs on that alone.
#pragma once

#include "ragtag/expr/operators.hpp"
#include "ragtag/losses/banded_lattice.hpp"
#include "ragtag/ops/elementwise/activations.hpp"
#include "ragtag/ops/indexing/gather.hpp"
#include "ragtag/ops/lattices/ctc_classes.hpp"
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

/// Adds the classes of a node's two arcs. After the last label there is no second, and the blank fills its place.
inline void add_arc_classes(List<Label>& classes, std::span<const Label> labels, Int u, Int blank) {
  classes.push_back(static_cast<Label>(blank));
  classes.push_back(u < std::ssize(labels) ? labels.data()[u] : static_cast<Label>(blank));
}

inline LatticeBand band_from_positions(std::span<const Label> positions, Int frames, Int width, Int labels,
                                       Int sequence) {
  LatticeBand band{.starts = {}, .width = width, .labels = labels};
  for (Int i = 0; i < frames * width; ++i) {
    if (i % width == 0) band.starts.push_back(positions.data()[i]);
    if (positions.data()[i] != band.starts.back() + i % width || positions.data()[i] > labels) {
      fail<ShapeError>("pruned_transducer_loss: in frame ", i / width, " of sequence ", sequence,
                       ", the positions must follow each other, up to ", labels, " at most");
    }
  }
  if (width == 0 && frames > 0) fail<ShapeError>("pruned_transducer_loss: sequence ", sequence, " has no positions");
  return band;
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
  const Int blank = checked_blank<Classes, Index<Vocab>>(op, array_of(frame_logits).shape, array_of(labels), {});
  check_same(op, array_of(label_logits).shape[0], array_of(labels).shape[0]);
  const Lengths<Time> frames = lengths<Time>(frame_logits);
  const Lengths<Words> places = lengths<Words>(label_logits);
  List<LatticeBand> wholes;
  List<Label> classes;
  for (Int i = 0; i < frames.size(); ++i) {
    const Int count = std::ssize(labels.values(i));
    if (places[i] != count + 1) {
      fail<ShapeError>(op, ": sequence ", i, " has ", count, " labels, so the predictor's logits need one more along ",
                       type_name<Words>, ", but have ", places[i]);
    }
    wholes.push_back({.starts = List<Int>(frames[i]), .width = count + 1, .labels = count});
    for (Int u = 0; u <= count; ++u) add_arc_classes(classes, labels.values(i), u, blank);
  }

  constexpr double tiny = 1e-30;  // keeps the logarithm finite where the two agree on no class
  const Tensor<Index<Classes>, Batch, Words, TransducerArc> arc_classes(classes, places, Size<Vocab>{blank});
  const auto f = log_softmax<Classes>(frame_logits);
  const auto g = log_softmax<Classes>(label_logits);
  const Tensor<E, Batch, Time, Words, TransducerArc> arcs =
      gather(f, arc_classes) + gather(g, arc_classes) -
      ragtag::log(dot<Classes>(ragtag::exp(f), ragtag::exp(g)) + tiny);
  const BandedLoss<E> whole = banded_loss(array_of(arcs), wholes);

  List<Int> positions;
  List<Int> widths;
  for (Int i = 0; i < wholes.size(); ++i) {
    const LatticeBand band = likeliest_band(wholes[i], whole.occupancies.data() + array_of(arcs).shape.start(i), width);
    widths.push_back(band.width);
    for (const Int start : band.starts) {
      for (Int u = start; u < start + band.width; ++u) positions.push_back(u);
    }
  }
  const Shape shape = array_of(frame_logits).shape.with_back({type_name<Band>, 0, share(widths)});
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
  List<LatticeBand> bands;
  List<Label> classes;
  for (Int i = 0; i < shape[0].size; ++i) {
    bands.push_back(band_from_positions(positions.values(i), shape[1].extent(i), shape[2].extent(i),
                                        std::ssize(labels.values(i)), i));
    for (const Label u : positions.values(i)) add_arc_classes(classes, labels.values(i), u, blank);
  }
  const Tensor<Index<Classes>, Batch, Time, Band, TransducerArc> arc_classes(classes, lengths<Time>(logits),
                                                                             lengths<Band>(logits), Size<Vocab>{blank});
  return Tensor<E, Batch>(banded_loss(array_of(gather(log_softmax<Classes>(logits), arc_classes)), bands).loss);
}

}  // namespace RAGTAG_NAMESPACE
