// The transducer's forward-backward algorithm (Graves, 2012). The lattice has a node for each frame t and each count u
// of labels so far. A path leaves a node by the blank, to the next frame, or by the next label:
//
//   alpha(t, u) = alpha(t - 1, u) blank(t - 1, u) + alpha(t, u - 1) emit(t, u - 1)
//   beta(t, u)  = beta(t + 1, u) blank(t, u) + beta(t, u + 1) emit(t, u)
//   P = alpha(T - 1, U) blank(T - 1, U)                      loss = -log P
//
// An arc's occupancy is alpha before it, times its probability, times beta after it, over P. A node's gradient is its
// softmax times the occupancy of its two arcs, less each arc's occupancy at its own class. For the best path, a maximum
// takes the place of each sum (Viterbi).
//
// Layout: nodes with the same t + u do not depend on each other, so such a diagonal is computed as vectors. Node (t, u)
// lies in row (t + u) mod T and column u of its sequence's table. A row thus holds the end of one diagonal beside the
// start of another, and nothing is padded. All values are logarithms in double precision.
//
// A pruned lattice has rows of logits for a band of nodes in each frame. No arc leaves the other nodes.
#pragma once

#include "ragtag/kernels/dense/softmax_normalizer.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct TransducerSequence {
  Int frames, positions;  // one position more than there are labels
  Int width;              // the positions that have rows
  Int first_row, first_frame, first_label;
  Int frame_stride, position_stride;  // between rows of the logits
  Int first_cell;                     // with a spare cell on either side, so that reading a neighbour needs no test

  RAGTAG_FORMULA Int diagonal(Int diagonal_number) const { return first_cell + diagonal_number % frames * positions; }
  RAGTAG_FORMULA Int cell(Int t, Int u) const { return diagonal(t + u) + u; }
};

/// The tables of all sequences.
template <class E>
struct TransducerCells {
  In<E, TransducerSequence> sequences;
  In<E, std::int32_t> labels, sequence_of_row;
  In<E, std::int32_t> band_starts;  // for each frame; null for a whole lattice
  Int count, classes, blank_class;
  Out<E, double> blank, emit, alpha, beta;

  struct Node {
    Int sequence, t, u, cell;
    Int label;  // the next, or -1
  };
  RAGTAG_FORMULA Node node(Int row) const {
    const Int i = sequence_of_row[row];
    const TransducerSequence s = sequences[i];
    const Int t = (row - s.first_row) / s.frame_stride % s.frames;
    const Int u =
        (row - s.first_row) / s.position_stride % s.width + (band_starts ? band_starts[s.first_frame + t] : 0);
    return Node{.sequence = i,
                .t = t,
                .u = u,
                .cell = s.cell(t, u),
                .label = u + 1 < s.positions ? labels[s.first_label + u] : -1};
  }
};

/// Fills `blank` and `emit` from the logits, for one node.
template <class E>
struct TransducerArcs {
  TransducerCells<E> lattice;
  typename Normalizer<E>::View normalizer;
  In<E> logits;

  RAGTAG_FORMULA double log_probability(Int row, Int label) const {
    return MinusMax{}(double{logits[row * lattice.classes + label]}, double{normalizer.max[row]}) -
           double{normalizer.log_sum[row]};
  }
  RAGTAG_FORMULA void operator()(Int row) const {
    const auto node = lattice.node(row);
    lattice.blank[node.cell] = log_probability(row, lattice.blank_class);
    lattice.emit[node.cell] = node.label < 0 ? -math::infinity : log_probability(row, node.label);
  }
};

/// The same from log probabilities over [node, arc], with the blank's first.
template <class E>
struct TransducerGivenArcs {
  TransducerCells<E> lattice;
  In<E> arcs;

  RAGTAG_FORMULA void operator()(Int row) const {
    const auto node = lattice.node(row);
    lattice.blank[node.cell] = arcs[2 * row];
    lattice.emit[node.cell] = node.label < 0 ? -math::infinity : double{arcs[2 * row + 1]};
  }
};

/// One diagonal. Rows are the sequences going forward and then, if wanted, going backward.
template <class E>
struct TransducerStep {
  TransducerCells<E> lattice;
  bool is_viterbi;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at, Int step) const {
    using V = typename At::Value;
    const bool reversed = at.row >= lattice.count;
    const TransducerSequence s = lattice.sequences[reversed ? at.row - lattice.count : at.row];
    const Int last = s.frames + s.positions - 2;
    const Int diagonal_number = reversed ? last - step : step;
    if (s.frames == 0 || step > last || at.column > diagonal_number) return;
    const V u = ColumnNumber{}(at);
    const V t = V(static_cast<double>(diagonal_number)) - u;
    const V frames(static_cast<double>(s.frames));
    const V zero = math::all<V>(0);
    const V log_zero = math::all<V>(-math::infinity);
    const Int here = s.diagonal(diagonal_number) + at.column;
    V by_blank = zero;
    V by_label = log_zero;
    if (reversed) {
      const Int next = s.diagonal(diagonal_number + 1) + at.column;
      if (step > 0) {
        by_blank = math::select(t + math::all<V>(1) < frames, at.load(lattice.beta + next), log_zero);
        by_label = at.load(lattice.emit + here) + at.load(lattice.beta + (next + 1));
        by_label = math::select(u < V(static_cast<double>(s.positions - 1)), by_label, log_zero);
      }
      by_blank = by_blank + at.load(lattice.blank + here);
    } else if (step > 0) {
      const Int before = s.diagonal(diagonal_number - 1) + at.column;
      by_blank = math::select(t > zero, at.load(lattice.alpha + before) + at.load(lattice.blank + before), log_zero);
      by_label = math::select(u > zero, at.load(lattice.alpha + (before - 1)) + at.load(lattice.emit + (before - 1)),
                              log_zero);
    }
    const V score = is_viterbi ? Maximum{}(by_blank, by_label) : math::log_add(by_blank, by_label);
    const Out<E, double> out = (reversed ? lattice.beta : lattice.alpha) + here;
    const V other_diagonal = at.load(out);
    at.store(out, math::select(t < zero, other_diagonal, math::select(t < frames, score, other_diagonal)));
  }
};

/// log P
template <class E>
RAGTAG_FORMULA double transducer_total(const TransducerCells<E>& lattice, Int sequence) {
  const TransducerSequence s = lattice.sequences[sequence];
  if (s.frames == 0) return s.positions == 1 ? 0 : -math::infinity;
  const Int last = s.cell(s.frames - 1, s.positions - 1);
  return lattice.alpha[last] + lattice.blank[last];
}

template <class E>
struct TransducerLoss {
  TransducerCells<E> lattice;
  Out<E> loss;

  RAGTAG_FORMULA void operator()(Int i) const { loss[i] = static_cast<Scalar<E>>(0 - transducer_total(lattice, i)); }
};

/// The occupancy of a node's two arcs, times dy if there is one.
template <class E>
struct TransducerOccupancy {
  TransducerCells<E> lattice;
  In<E> dy;
  Out<E> by_blank, by_label;
  Int stride = 1;

  RAGTAG_FORMULA void operator()(Int row) const {
    const auto node = lattice.node(row);
    const TransducerSequence s = lattice.sequences[node.sequence];
    const double total = transducer_total(lattice, node.sequence);
    const double arrived = lattice.alpha[node.cell] - total;
    const double after_last_frame = node.label < 0 ? 0 : -math::infinity;
    const double after_blank = node.t + 1 < s.frames ? lattice.beta[s.cell(node.t + 1, node.u)] : after_last_frame;
    const double after_label = node.label < 0 ? 0 : lattice.beta[s.cell(node.t, node.u + 1)];
    const double weight = dy ? double{dy[node.sequence]} : 1;
    const bool fits = total != -math::infinity;
    by_blank[row * stride] =
        static_cast<Scalar<E>>(fits ? weight * std::exp(arrived + lattice.blank[node.cell] + after_blank) : 0);
    by_label[row * stride] =
        static_cast<Scalar<E>>(fits ? weight * std::exp(arrived + lattice.emit[node.cell] + after_label) : 0);
  }
};

template <class E>
struct TransducerSubtractOccupancy {
  TransducerCells<E> lattice;
  In<E> by_blank, by_label;
  Out<E> gradient;

  RAGTAG_FORMULA void operator()(Int row) const {
    const Int label = lattice.node(row).label;
    gradient[row * lattice.classes + lattice.blank_class] -= by_blank[row];
    if (label >= 0) gradient[row * lattice.classes + label] -= by_label[row];
  }
};

/// Follows the best path back, and notes the frame at which it emits each label.
template <class E>
struct TransducerBacktrack {
  TransducerCells<E> lattice;
  Out<E, std::int32_t> frames;

  RAGTAG_FORMULA void operator()(Int i) const {
    const TransducerSequence s = lattice.sequences[i];
    for (Int t = larger(s.frames - 1, 0), u = s.positions - 1; u > 0;) {
      const bool by_blank = t > 0 && lattice.alpha[s.cell(t - 1, u)] + lattice.blank[s.cell(t - 1, u)] >=
                                         lattice.alpha[s.cell(t, u - 1)] + lattice.emit[s.cell(t, u - 1)];
      if (by_blank) {
        --t;
      } else {
        --u;
        frames[s.first_label + u] = static_cast<std::int32_t>(t);
      }
    }
  }
};

/// The nodes of a pruned lattice: in each frame, so many positions from a start on. Empty for a whole lattice.
struct TransducerBands {
  List<Int> widths;           // for each sequence
  List<std::int32_t> starts;  // for each frame
};

template <class E>
class TransducerLattice {
  using Wide = WithScalar<E, double>;

 public:
  enum class Paths : std::uint8_t { all, all_both_ways, best };

  /// The starts are those of each sequence's frames and labels. The logits have a row for each node.
  TransducerLattice(const List<Int>& frame_starts, const List<Int>& label_starts, const std::int32_t* labels,
                    bool frames_first, Int classes, Int blank, const TransducerBands& bands = {})
      : grid_{0, classes}, blank_(blank), labels_(upload<E>(labels, label_starts.back())) {
    List<std::int32_t> sequence_of_row;
    for (Int i = 0; i + 1 < frame_starts.size(); ++i) {
      const Int frames = frame_starts[i + 1] - frame_starts[i];
      const Int positions = label_starts[i + 1] - label_starts[i] + 1;
      const Int width = bands.widths.empty() ? positions : bands.widths[i];
      host_sequences_.push_back(TransducerSequence{.frames = frames,
                                                   .positions = positions,
                                                   .width = width,
                                                   .first_row = grid_.rows,
                                                   .first_frame = frame_starts[i],
                                                   .first_label = label_starts[i],
                                                   .frame_stride = frames_first ? width : 1,
                                                   .position_stride = frames_first ? 1 : frames,
                                                   .first_cell = table_size_ + 1});
      grid_.rows += frames * width;
      table_size_ += frames * positions + 2;
      sequence_of_row.resize(grid_.rows, static_cast<std::int32_t>(i));
    }
    sequences_ = upload<E>(host_sequences_);
    sequence_of_row_ = upload<E>(sequence_of_row);
    if (!bands.starts.empty()) band_starts_ = upload<E>(bands.starts);
  }

  void run(In<E> logits, Paths paths, Out<E> loss) {
    make_tables(paths);
    normalizer_ = Normalizer<E>(grid_.rows);
    normalizer_.run(grid_, logits);
    for_each_index(Backend<E>{}, grid_.rows, 16 * grid_.rows, TransducerArcs<E>{cells_, normalizer_.view(), logits});
    sum_paths(paths, loss);
  }

  /// From the arcs' log probabilities to their occupancies, both over [node, arc].
  void run_on_arcs(In<E> arcs, Out<E> loss, Out<E> occupancies) {
    make_tables(Paths::all_both_ways);
    for_each_index(Backend<E>{}, grid_.rows, 16 * grid_.rows, TransducerGivenArcs<E>{cells_, arcs});
    sum_paths(Paths::all_both_ways, loss);
    for_each_index(Backend<E>{}, grid_.rows, 32 * grid_.rows,
                   TransducerOccupancy<E>{
                       .lattice = cells_, .dy = {}, .by_blank = occupancies, .by_label = occupancies + 1, .stride = 2});
  }

  void gradient(In<E> logits, In<E> dy, Out<E> out) const {
    Memory<E> occupancies(2 * grid_.rows);
    const Out<E> by_blank = occupancies.write();
    const Out<E> by_label = by_blank + grid_.rows;
    for_each_index(Backend<E>{}, grid_.rows, 32 * grid_.rows,
                   TransducerOccupancy<E>{.lattice = cells_, .dy = dy, .by_blank = by_blank, .by_label = by_label});
    assign(grid_, out, normalizer_.probabilities(logits) * (per_row(by_blank) + per_row(by_label)));
    for_each_index(
        Backend<E>{}, grid_.rows, 16 * grid_.rows,
        TransducerSubtractOccupancy<E>{.lattice = cells_, .by_blank = by_blank, .by_label = by_label, .gradient = out});
  }

  void best_frames(Out<E, std::int32_t> frames) const {
    for_each_index(Backend<E>{}, cells_.count, cells_.count, TransducerBacktrack<E>{cells_, frames});
  }

 private:
  void make_tables(Paths paths) {
    scores_ = filled<Wide>((paths == Paths::all_both_ways ? 4 : 3) * table_size_, -math::infinity);
    const Out<Wide> first = scores_.write();
    cells_ = TransducerCells<E>{.sequences = sequences_.read(),
                                .labels = labels_.read(),
                                .sequence_of_row = sequence_of_row_.read(),
                                .band_starts = band_starts_.read(),
                                .count = host_sequences_.size(),
                                .classes = grid_.columns,
                                .blank_class = blank_,
                                .blank = first,
                                .emit = first + table_size_,
                                .alpha = first + 2 * table_size_,
                                .beta = first + 3 * table_size_};
  }

  void sum_paths(Paths paths, Out<E> loss) const {
    const Int count = cells_.count;
    List<Int> row_starts{0};
    Int steps = 0;
    for (Int row = 0; row < (paths == Paths::all_both_ways ? 2 : 1) * count; ++row) {
      const TransducerSequence& s = host_sequences_[row % count];
      row_starts.push_back(row_starts.back() + s.positions);
      steps = larger(steps, s.frames + s.positions - 1);
    }
    for_each_step(Rows<Wide>(row_starts), steps, TransducerStep<E>{cells_, paths == Paths::best});
    for_each_index(Backend<E>{}, count, count, TransducerLoss<E>{cells_, loss});
  }

  Grid<E> grid_;
  Int table_size_ = 0;
  Normalizer<E> normalizer_{0};
  Int blank_;
  List<TransducerSequence> host_sequences_;
  Memory<E, TransducerSequence> sequences_;
  Memory<E, std::int32_t> labels_, sequence_of_row_, band_starts_;
  Memory<Wide> scores_;
  TransducerCells<E> cells_{};
};

}  // namespace RAGTAG_NAMESPACE::detail
