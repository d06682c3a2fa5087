// CTC's forward-backward algorithm (Graves and others, 2006). A sequence with L labels has 2 L + 1 states: a blank, the
// first label, a blank, and so on. With T frames, and y(t, s) the probability that frame t gives the class of state s:
//
//   alpha(t, s) = y(t, s) (alpha(t - 1, s) + alpha(t - 1, s - 1) + skip(s) alpha(t - 1, s - 2))
//   beta(t, s)  = y(t, s) (beta(t + 1, s) + beta(t + 1, s + 1) + skip(s + 2) beta(t + 1, s + 2))
//   P = alpha(T - 1, 2 L) + alpha(T - 1, 2 L - 1)           loss = -log P
//   occupancy(t, s) = alpha(t, s) beta(t, s) / (y(t, s) P)
//   dloss / dlogit(t, k) = softmax(t, k) - the sum of occupancy(t, s) over the states of class k
//
// skip(s) is 1 for a label that differs from the label before, and else 0. In the first frame the bracket is 1 for the
// first two states, and in the last frame for the last two. y may be 0, so beta / y is not divided out: the bracket is
// kept as `beta_without_emission`.
//
// Layout: each sequence has a table [frame][state] of its own size, and the tables follow each other. The states of a
// frame do not depend on each other, so they are the lanes of a vector. All values are logarithms in double precision,
// which keeps thousands of frames accurate.
#pragma once

#include "ragtag/kernels/dense/softmax_normalizer.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Each frame of the lattice has two cells of minus infinity on either side, so that reading a neighbour
/// needs no test.
struct CtcSequence {
  static constexpr Int margin = 2;
  Int frames, states, first_frame, first_state, first_cell;

  RAGTAG_FORMULA Int stride() const { return states + 2 * margin; }
  RAGTAG_FORMULA Int cell(Int frame, Int state) const { return first_cell + frame * stride() + margin + state; }
};

/// Links the states of a sequence that have the same label.
struct CtcRepeat {
  std::int32_t next = 0;  // 0 for none
  bool is_first = false;
};

template <class E>
struct CtcTables {
  In<E, CtcSequence> sequences;
  Int count, classes;
  In<E, std::int32_t> emitted;  // each state's class
  In<E, CtcRepeat> repeats;     // for each state
  In<E, double> skips;          // 0 if a state can be entered from two before it, else minus infinity
};

/// Each cell's log probability, for one frame. Gathered inside the recursion, it would hold up every step.
template <class E>
struct CtcEmissions {
  CtcTables<E> tables;
  In<E, Int> sequence_of_frame;
  typename Normalizer<E>::View normalizer;
  In<E> logits;
  Out<E, double> emissions;

  template <class Threads>
  RAGTAG_FORMULA void operator()(const Threads& threads, Int row) const {
    const CtcSequence s = tables.sequences[sequence_of_frame[row]];
    const In<E> classes = logits + row * tables.classes;
    const In<E, std::int32_t> emitted = tables.emitted + s.first_state;
    const Out<E, double> out = emissions + s.cell(row - s.first_frame, 0);
    const double max = normalizer.max[row];
    const double log_sum = normalizer.log_sum[row];
    for (Int state = threads.thread(); state < s.states; state += threads.size())
      out[state] = MinusMax{}(double{classes[emitted[state]]}, max) - log_sum;
  }
};

/// One frame of one recursion. Rows are the sequences going forward and then, if wanted, going backward.
template <class E>
struct CtcStep {
  CtcTables<E> tables;
  In<E, double> emissions;
  Out<E, double> alpha, beta;
  Out<E, double> beta_without_emission;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at, Int step) const {
    using V = typename At::Value;
    const bool reversed = at.row >= tables.count;
    const CtcSequence s = tables.sequences[reversed ? at.row - tables.count : at.row];
    if (step >= s.frames) return;
    const Int frame = reversed ? s.frames - 1 - step : step;
    const Int cell = s.cell(frame, at.column);
    const Int towards_start = reversed ? 1 : -1;  // of this recursion, in frames and in states
    const Out<E, double> scores = reversed ? beta : alpha;

    V arriving;
    if (step == 0) {  // a path starts in the outermost blank, or in the label beside it
      const V outermost = math::all<V>(static_cast<double>(reversed ? s.states - 1 : 0));
      const V distance = math::abs(ColumnNumber{}(at)-outermost);
      arriving = math::select(distance < math::all<V>(2), math::all<V>(0), math::all<V>(-math::infinity));
    } else {
      const Out<E, double> previous = scores + (cell + towards_start * s.stride());
      const V may_skip = at.load(tables.skips + (s.first_state + at.column + (reversed ? 2 : 0)));
      const V by_staying = at.load(previous);
      const V by_advancing = at.load(previous + towards_start);
      const V by_skipping = at.load(previous + 2 * towards_start) + may_skip;
      arriving = math::log_add(by_staying, by_advancing, by_skipping);
    }
    at.store(scores + cell, arriving + at.load(emissions + cell));
    if (reversed) at.store(beta_without_emission + cell, arriving);
  }
};

/// log P of one sequence, and its loss.
template <class E>
struct CtcTotal {
  In<E, CtcSequence> sequences;
  In<E, double> alpha;
  bool zero_infinity;
  Out<E, double> totals;
  Out<E> loss;

  RAGTAG_FORMULA void operator()(Int i) const {
    const CtcSequence s = sequences[i];
    double total = s.states == 1 ? 0 : -math::infinity;
    if (s.frames > 0) {
      const Int last = s.cell(s.frames - 1, s.states - 1);
      total = math::log_add<double>(alpha[last], alpha[last - 1]);
    }
    totals[i] = total;
    loss[i] = static_cast<Scalar<E>>(zero_infinity && total == -math::infinity ? 0 : 0 - total);
  }
};

/// The factor on a frame's gradient: zero if no path fits its sequence.
template <class E>
struct CtcFrameWeight {
  In<E, Int> sequence_of_frame;
  In<E, double> totals;
  In<E> dy;
  Out<E> weights;

  template <class Threads>
  RAGTAG_FORMULA void operator()(const Threads& threads, Int row) const {
    const Int i = sequence_of_frame[row];
    if (threads.thread() == 0) weights[row] = totals[i] == -math::infinity ? 0 : dy[i];
  }
};

/// Subtracts each state's occupancy from its class's gradient. The first state of each label collects the others, so no
/// two threads collide.
template <class E>
struct CtcSubtractOccupancy {
  CtcTables<E> tables;
  In<E, Int> sequence_of_frame;
  In<E, double> occupancy;
  In<E> weights;
  Out<E> gradient;

  template <class Threads>
  RAGTAG_FORMULA void operator()(const Threads& threads, Int row) const {
    const double weight = weights[row];
    if (weight == 0) return;
    const CtcSequence s = tables.sequences[sequence_of_frame[row]];
    const In<E, double> occupancies = occupancy + s.cell(row - s.first_frame, 0);
    const In<E, std::int32_t> emitted = tables.emitted + s.first_state;
    const Out<E> classes = gradient + row * tables.classes;
    const In<E, CtcRepeat> repeats = tables.repeats + s.first_state;
    double blank = 0;
    for (Int state = 2 * threads.thread(); state < s.states; state += 2 * threads.size()) {
      blank += occupancies[state];
      if (!repeats[state + 1].is_first) continue;
      double sum = 0;
      for (Int same = state + 1; same != 0; same = repeats[same].next) sum += occupancies[same];
      classes[emitted[state + 1]] -= static_cast<Scalar<E>>(weight * sum);
    }
    blank = threads.reduce(blank, Add{});
    if (threads.thread() == 0) classes[emitted[0]] -= static_cast<Scalar<E>>(weight * blank);
  }
};

template <class E>
class CtcLattice {
  using Wide = WithScalar<E, double>;

 public:
  /// The starts are those of each sequence's frames and labels, with the end of the last.
  CtcLattice(const List<Int>& frame_starts, const List<Int>& label_starts, const std::int32_t* labels, Int classes,
             std::int32_t blank)
      : grid_{frame_starts.back(), classes}, normalizer_(grid_.rows) {
    List<std::int32_t> emitted;
    List<CtcRepeat> repeats;
    List<Int> latest_state(classes, -1);  // with each class, among all sequences
    List<double> skips;
    List<Int> sequence_of_frame;
    for (Int i = 0; i + 1 < frame_starts.size(); ++i) {
      const std::int32_t* own_labels = labels + label_starts[i];
      const CtcSequence s{.frames = frame_starts[i + 1] - frame_starts[i],
                          .states = 2 * (label_starts[i + 1] - label_starts[i]) + 1,
                          .first_frame = frame_starts[i],
                          .first_state = emitted.size(),
                          .first_cell = cell_starts_.back()};
      for (Int state = 0; state < s.states + CtcSequence::margin; ++state) {
        const bool is_label = state % 2 == 1 && state < s.states;
        emitted.push_back(is_label ? own_labels[state / 2] : blank);
        skips.push_back(is_label && state > 1 && own_labels[state / 2] != own_labels[state / 2 - 1] ? 0
                                                                                                    : -math::infinity);
      }
      repeats.resize(emitted.size());
      for (std::int32_t state = 1; state < s.states; state += 2) {
        const Int before = std::exchange(latest_state[own_labels[state / 2]], s.first_state + state);
        if (before < s.first_state) repeats[s.first_state + state].is_first = true;
        else repeats[before].next = state;
      }
      host_sequences_.push_back(s);
      sequence_of_frame.append(s.frames, i);
      cell_starts_.push_back(s.first_cell + s.frames * s.stride());
    }
    sequences_ = upload<E>(host_sequences_);
    emitted_ = upload<E>(emitted);
    repeats_ = upload<E>(repeats);
    skips_ = upload<E>(skips);
    sequence_of_frame_ = upload<E>(sequence_of_frame);
  }

  /// Writes each sequence's loss. With `with_beta`, `gradient` may follow.
  void run(In<E> logits, bool with_beta, bool zero_infinity, Out<E> loss) {
    const Int count = host_sequences_.size();
    const Int cell_count = cell_starts_.back();
    List<Int> row_starts{0};
    Int steps = 0;
    for (Int row = 0; row < (with_beta ? 2 : 1) * count; ++row) {
      row_starts.push_back(row_starts.back() + host_sequences_[row % count].states);
      steps = larger(steps, host_sequences_[row % count].frames);
    }
    Memory<Wide> scores = filled<Wide>((with_beta ? 3 : 1) * cell_count, -math::infinity);
    const Out<Wide> alpha = scores.write();
    const Out<Wide> beta = alpha + (with_beta ? cell_count : 0);
    const Out<Wide> beta_without_emission = beta + (with_beta ? cell_count : 0);
    Memory<Wide> emissions(cell_count);
    normalizer_.run(grid_, logits,
                    whole_row_step(CtcEmissions<E>{.tables = tables(),
                                                   .sequence_of_frame = sequence_of_frame_.read(),
                                                   .normalizer = normalizer_.view(),
                                                   .logits = logits,
                                                   .emissions = emissions.write()}));
    for_each_step(Rows<Wide>(row_starts), steps,
                  CtcStep<E>{.tables = tables(),
                             .emissions = emissions.read(),
                             .alpha = alpha,
                             .beta = beta,
                             .beta_without_emission = beta_without_emission});
    totals_ = Memory<Wide>(count);
    for_each_index(Backend<E>{}, count, count,
                   CtcTotal<E>{.sequences = sequences_.read(),
                               .alpha = alpha,
                               .zero_infinity = zero_infinity,
                               .totals = totals_.write(),
                               .loss = loss});
    if (!with_beta) return;
    occupancy_ = std::move(emissions);
    assign(Rows<Wide>(cell_starts_), occupancy_.write(),
           formula(Exp{}, cells(alpha) + cells(beta_without_emission) - per_row(totals_.read())));
  }

  /// dy (softmax(logits) - occupancy)
  void gradient(In<E> logits, In<E> dy, Out<E> out) const {
    Memory<E> weights(grid_.rows);
    for_each_row(grid_, weigh_frames(dy, weights.write()),
                 assigned<E>(out, normalizer_.probabilities(logits) * per_row(weights.read())),
                 subtract_occupancy(weights.read(), out));
  }

  void add_occupancy(Out<E> out) const {
    const Memory<E> minus_one = filled<E>(host_sequences_.size(), -1);
    Memory<E> weights(grid_.rows);
    for_each_row(grid_, weigh_frames(minus_one.read(), weights.write()), subtract_occupancy(weights.read(), out));
  }

 private:
  WholeRow<CtcFrameWeight<E>> weigh_frames(In<E> dy, Out<E> weights) const {
    return whole_row_step(CtcFrameWeight<E>{
        .sequence_of_frame = sequence_of_frame_.read(), .totals = totals_.read(), .dy = dy, .weights = weights});
  }

  WholeRow<CtcSubtractOccupancy<E>> subtract_occupancy(In<E> weights, Out<E> out) const {
    return whole_row_step(CtcSubtractOccupancy<E>{.tables = tables(),
                                                  .sequence_of_frame = sequence_of_frame_.read(),
                                                  .occupancy = occupancy_.read(),
                                                  .weights = weights,
                                                  .gradient = out});
  }

  CtcTables<E> tables() const {
    return CtcTables<E>{.sequences = sequences_.read(),
                        .count = host_sequences_.size(),
                        .classes = grid_.columns,
                        .emitted = emitted_.read(),
                        .repeats = repeats_.read(),
                        .skips = skips_.read()};
  }

  Grid<E> grid_;
  Normalizer<E> normalizer_;
  List<CtcSequence> host_sequences_;
  List<Int> cell_starts_{0};
  Memory<E, CtcSequence> sequences_;
  Memory<E, std::int32_t> emitted_;
  Memory<E, CtcRepeat> repeats_;
  Memory<E, double> skips_;
  Memory<E, Int> sequence_of_frame_;
  Memory<Wide> totals_, occupancy_;
};

}  // namespace RAGTAG_NAMESPACE::detail
