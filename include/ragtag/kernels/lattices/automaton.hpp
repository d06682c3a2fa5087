// Forward-backward (Baum-Welch) and Viterbi over any weighted automata (Rabiner, 1989). Each arc takes one frame and
// emits one class. With y(t, k) the score of class k in frame t:
//
//   alpha(0, s) = initial(s)
//   alpha(t + 1, s) = the sum over the arcs a that arrive in s of alpha(t, from(a)) weight(a) y(t, emission(a))
//   P = the sum over s of alpha(T, s) final(s)               loss = -log P
//   occupancy(t, a) = alpha(t, from(a)) weight(a) y(t, emission(a)) beta(t + 1, to(a)) / P
//
// beta is alpha of the reversed automaton on the reversed frames, so one kernel computes both; each of the two is
// called a pass. Viterbi takes a maximum in place of each sum, and then follows the best arcs back.
//
// Layout: each pass has a table [frame + 1][state], and its arcs grouped by the state that they arrive in. It numbers
// its states by their count of arriving arcs, most first, so that a vector's lanes have similar work and its first lane
// the most. All values are logarithms in double precision.
#pragma once

#include <algorithm>

#include "ragtag/kernels/backend/kernels.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// States count from 0, and weights are log probabilities.
struct Graph {
  struct Arc {
    std::int32_t from, to, emission;
    double weight;
  };
  List<Arc> arcs;
  List<double> initial_weight, final_weight;  // for each state
};

/// Where one sequence's emission scores lie.
struct ScoredFrames {
  Int frames, classes, first_frame, first_value;
};

/// One direction of one sequence. It has a row of cells before each frame, and one after the last.
struct GraphPass {
  ScoredFrames scored;
  Int states, first_state, first_cell;
};

struct GraphState {
  Int first_arc, arcs;
  double initial_weight, final_weight;
};

template <class E>
struct GraphTables {
  In<E, GraphPass> passes;  // the sequences going forward and then, if wanted, going backward
  In<E, GraphState> states;
  In<E, Graph::Arc> arcs;  // `from` is numbered as in its own pass, and `to` as in the opposite one
  Int count;
  In<E> emissions;
  Out<E, double> cells;

  /// The score of the paths whose `step`th arc, counting from 1, is this one.
  RAGTAG_FORMULA double through(const GraphPass& pass, const Graph::Arc& arc, Int step, Int frame) const {
    return cells[pass.first_cell + (step - 1) * pass.states + arc.from] + arc.weight +
           double{emissions[pass.scored.first_value + frame * pass.scored.classes + arc.emission]};
  }
  RAGTAG_FORMULA double ending_in(const GraphPass& pass, Int state) const {
    return cells[pass.first_cell + pass.scored.frames * pass.states + state] +
           states[pass.first_state + state].final_weight;
  }
};

template <class E>
struct GraphStep {
  GraphTables<E> tables;
  bool is_viterbi;

  template <class At>
  RAGTAG_FORMULA void operator()(const At& at, Int step) const {
    using V = typename At::Value;
    const GraphPass pass = tables.passes[at.row];
    if (step > pass.scored.frames) return;
    const In<E, GraphState> states = tables.states + pass.first_state;
    const Out<E, double> out = tables.cells + (pass.first_cell + step * pass.states + at.column);
    if (step == 0) return at.store(out, at.gather([&](Int state) { return states[state].initial_weight; }));
    const Int frame = at.row < tables.count ? step - 1 : pass.scored.frames - step;
    // An online log-sum-exp: `total` is the sum of exp(score - running_max) over the arcs so far.
    V running_max = math::all<V>(is_viterbi ? -math::infinity : -math::largest<V>);
    V total = math::all<V>(0);
    for (Int k = 0; k < states[at.column].arcs; ++k) {
      const V score = at.gather([&](Int state) {
        return k < states[state].arcs ? tables.through(pass, tables.arcs[states[state].first_arc + k], step, frame)
                                      : -math::infinity;
      });
      if (!is_viterbi) {
        const V ratio = math::exp(-math::abs(score - running_max));
        total = math::select(score > running_max, total * ratio + math::all<V>(1), total + ratio);
      }
      running_max = Maximum{}(running_max, score);
    }
    at.store(out, is_viterbi ? running_max : running_max + math::log(total));
  }
};

template <class E>
struct GraphTotal {
  GraphTables<E> tables;
  Out<E, double> totals;
  Out<E> loss;

  RAGTAG_FORMULA void operator()(Int i) const {
    double total = -math::infinity;
    for (Int state = 0; state < tables.passes[i].states; ++state)
      total = math::log_add(total, tables.ending_in(tables.passes[i], state));
    totals[i] = total;
    loss[i] = static_cast<Scalar<E>>(0 - total);
  }
};

/// Adds each arc's occupancy to its class. One frame is one task, so no two collide.
template <class E>
struct GraphOccupancy {
  GraphTables<E> tables;
  In<E, Int> sequence_of_frame;
  In<E, double> totals;
  Out<E> occupancies;

  RAGTAG_FORMULA void operator()(Int row) const {
    // Most arcs are far from every likely path, and e^-50 is lost beside a frame's total of 1.
    constexpr double negligible = -50;
    const Int i = sequence_of_frame[row];
    if (totals[i] == -math::infinity) return;
    const GraphPass pass = tables.passes[i];
    const Int frame = row - pass.scored.first_frame;
    const Int first_beta = tables.passes[tables.count + i].first_cell + (pass.scored.frames - 1 - frame) * pass.states;
    const GraphState last = tables.states[pass.first_state + pass.states - 1];
    for (Int k = tables.states[pass.first_state].first_arc; k < last.first_arc + last.arcs; ++k) {
      const Graph::Arc arc = tables.arcs[k];
      const double log_occupancy =
          tables.through(pass, arc, frame + 1, frame) + tables.cells[first_beta + arc.to] - totals[i];
      if (!(log_occupancy < negligible))
        occupancies[pass.scored.first_value + frame * pass.scored.classes + arc.emission] +=
            static_cast<Scalar<E>>(std::exp(log_occupancy));
    }
  }
};

template <class E>
struct GraphBacktrack {
  GraphTables<E> tables;
  Out<E, std::int32_t> emitted;
  Out<E> loss;

  RAGTAG_FORMULA void operator()(Int i) const {
    const GraphPass pass = tables.passes[i];
    Int state = 0;
    for (Int other = 1; other < pass.states; ++other)
      state = tables.ending_in(pass, other) > tables.ending_in(pass, state) ? other : state;
    const double best = tables.ending_in(pass, state);
    loss[i] = static_cast<Scalar<E>>(0 - best);
    for (Int frame = pass.scored.frames - 1; frame >= 0; --frame) {
      const GraphState here = tables.states[pass.first_state + state];
      Graph::Arc taken = here.arcs > 0 ? tables.arcs[here.first_arc] : Graph::Arc{};
      for (Int k = here.first_arc + 1; k < here.first_arc + here.arcs; ++k) {
        if (tables.through(pass, tables.arcs[k], frame + 1, frame) > tables.through(pass, taken, frame + 1, frame))
          taken = tables.arcs[k];
      }
      emitted[pass.scored.first_frame + frame] = taken.emission;
      state = taken.from;
    }
  }
};

/// The tables of all passes, on the host.
struct GraphPlan {
  List<GraphPass> passes;
  List<GraphState> states;
  List<Graph::Arc> arcs;
  List<Int> state_starts{0};
  Int cells = 0, steps = 0;

  GraphPlan(const List<Graph>& graphs, const List<ScoredFrames>& scored, bool with_beta) {
    for (Int pass = 0; pass < (with_beta ? 2 : 1) * graphs.size(); ++pass)
      add(graphs[pass % graphs.size()], scored[pass % graphs.size()], pass >= graphs.size());
  }

 private:
  /// Each state's number in a pass.
  static List<std::int32_t> numbering(const Graph& graph, bool reversed) {
    List<Int> arriving(graph.initial_weight.size());
    for (const Graph::Arc& arc : graph.arcs) ++arriving[reversed ? arc.from : arc.to];
    const List<Int> order = sorted_order(arriving.size(), [&](Int a, Int b) { return arriving[a] > arriving[b]; });
    List<std::int32_t> numbers(order.size());
    for (std::int32_t i = 0; i < order.size(); ++i) numbers[order[i]] = i;
    return numbers;
  }

  void add(const Graph& graph, const ScoredFrames& scored, bool reversed) {
    const List<std::int32_t> own = numbering(graph, reversed);
    const List<std::int32_t> opposite = numbering(graph, !reversed);
    List<List<Graph::Arc>> arriving(own.size());
    for (Graph::Arc arc : graph.arcs) {
      if (reversed) std::swap(arc.from, arc.to);
      arriving[own[arc.to]].push_back(
          {.from = own[arc.from], .to = opposite[arc.to], .emission = arc.emission, .weight = arc.weight});
    }
    const Int first = states.size();
    for (const List<Graph::Arc>& group : arriving) {
      states.push_back({.first_arc = arcs.size(), .arcs = group.size(), .initial_weight = 0, .final_weight = 0});
      arcs.append(group.begin(), group.end());
    }
    for (Int state = 0; state < own.size(); ++state) {
      states[first + own[state]].initial_weight = (reversed ? graph.final_weight : graph.initial_weight)[state];
      states[first + own[state]].final_weight = (reversed ? graph.initial_weight : graph.final_weight)[state];
    }
    passes.push_back({.scored = scored, .states = own.size(), .first_state = first, .first_cell = cells});
    state_starts.push_back(states.size());
    cells += (scored.frames + 1) * own.size();
    steps = larger(steps, scored.frames + 1);
  }
};

template <class E>
class GraphLattice {
  using Wide = WithScalar<E, double>;

 public:
  GraphLattice(const List<Graph>& graphs, const List<ScoredFrames>& scored, In<E> emissions, bool is_viterbi)
      : plan_(graphs, scored, !is_viterbi),
        passes_(upload<E>(plan_.passes)),
        states_(upload<E>(plan_.states)),
        arcs_(upload<E>(plan_.arcs)),
        cells_(plan_.cells),
        tables_{.passes = passes_.read(),
                .states = states_.read(),
                .arcs = arcs_.read(),
                .count = graphs.size(),
                .emissions = emissions,
                .cells = cells_.write()} {
    for_each_step(Rows<Wide>(plan_.state_starts), plan_.steps, GraphStep<E>{tables_, is_viterbi});
  }

  /// `occupancies` starts as zeros.
  void all_paths(Out<E> occupancies, Out<E> loss) const {
    List<Int> sequences;
    Int longest = 0;
    for (Int i = 0; i < tables_.count; ++i) {
      sequences.append(plan_.passes[i].scored.frames, i);
      longest = larger(longest, plan_.passes[i].scored.frames);
    }
    Memory<Wide> totals(tables_.count);
    for_each_index(Backend<E>{}, tables_.count, 16 * plan_.states.size(), GraphTotal<E>{tables_, totals.write(), loss});
    const auto sequence_of_frame = upload<E>(sequences);
    for_each_index(Backend<E>{}, sequences.size(), longest * plan_.arcs.size(),
                   GraphOccupancy<E>{.tables = tables_,
                                     .sequence_of_frame = sequence_of_frame.read(),
                                     .totals = totals.read(),
                                     .occupancies = occupancies});
  }

  void best_path(Out<E, std::int32_t> emitted, Out<E> loss) const {
    for_each_index(Backend<E>{}, tables_.count, tables_.count, GraphBacktrack<E>{tables_, emitted, loss});
  }

 private:
  GraphPlan plan_;
  Memory<E, GraphPass> passes_;
  Memory<E, GraphState> states_;
  Memory<E, Graph::Arc> arcs_;
  Memory<Wide> cells_;
  GraphTables<E> tables_;
};

}  // namespace RAGTAG_NAMESPACE::detail
