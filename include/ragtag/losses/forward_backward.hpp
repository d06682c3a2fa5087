// Baum-Welch and Viterbi alignment of each sequence's frames with its own automaton.
#pragma once

#include <map>

#include "ragtag/expr/map.hpp"
#include "ragtag/kernels/lattices/automaton.hpp"
#include "ragtag/ops/lattices/alignment.hpp"
#include "ragtag/ops/lattices/automaton.hpp"

namespace RAGTAG_NAMESPACE {

/// Options of `rt::forward_backward` and `rt::viterbi`.
struct AutomatonOptions {
  bool probabilities = false;   ///< the scores are probabilities, and not their logarithms
  double emission_scale = 1;    ///< multiplies the log scores, as an acoustic scale does
  double transition_scale = 1;  ///< multiplies the automaton's costs
  double min_probability = 0;   ///< a floor on the scores' probabilities
};

namespace detail {

inline Graph graph_of(const char* op, const Automaton& automaton, Int sequence, const Axis& classes, double scale) {
  Graph graph;
  std::map<Int, Int> numbers;
  const auto number = [&](Int state) {
    return static_cast<std::int32_t>(numbers.insert({state, std::ssize(numbers)}).first->second);
  };
  const auto weight = [&](double cost) {
    if (!(cost > -math::infinity)) fail(op, ": the automaton of sequence ", sequence, " has the cost ", cost);
    return cost == math::infinity ? -cost : -scale * cost;
  };
  number(automaton.start);
  for (const Automaton::Arc& arc : automaton.arcs) {
    if (arc.emission < 0 || arc.emission >= classes.extent(sequence)) {
      fail<ShapeError>(op, ": the automaton of sequence ", sequence, " emits ", arc.emission, ", but ", classes.name,
                       " has ", classes.extent(sequence), " classes");
    }
    graph.arcs.push_back({.from = number(arc.from),
                          .to = number(arc.to),
                          .emission = static_cast<std::int32_t>(arc.emission),
                          .weight = weight(arc.cost)});
  }
  graph.initial_weight = List<double>(std::ssize(numbers), -math::infinity);
  graph.final_weight = graph.initial_weight;
  graph.initial_weight[0] = 0;
  for (const Automaton::Final& end : automaton.finals) {
    if (numbers.contains(end.state)) graph.final_weight[number(end.state)] = weight(end.cost);
  }
  return graph;
}

template <class E>
Array<E> emission_scores(const char* op, Array<E> x, const AutomatonOptions& options) {
  check_positive(op, "emission_scale", options.emission_scale);
  check_not_negative(op, "transition_scale", options.transition_scale);
  check_probability(op, "min_probability", options.min_probability);
  constexpr Argument<0> score;
  // The least normal number, and not 0, keeps the logarithm's gradient finite.
  if (options.probabilities)
    x = map(formula(Log{}, formula(Maximum{}, score, std::numeric_limits<Scalar<E>>::min())), std::move(x));
  if (options.emission_scale == 1 && options.min_probability == 0) return x;
  return map(
      formula(Maximum{}, score, options.min_probability > 0 ? std::log(options.min_probability) : -math::infinity) *
          options.emission_scale,
      std::move(x));
}

/// `scores` is [batch, time, classes], and must outlive the result.
template <class E>
GraphLattice<E> graph_lattice(const char* op, const Array<E>& scores, std::span<const Automaton> automata, double scale,
                              bool is_viterbi) {
  const Shape& shape = scores.shape;
  check_same(op, shape[0], Axis{{}, std::ssize(automata)});
  List<Graph> graphs;
  List<ScoredFrames> scored;
  Int first_frame = 0;
  for (Int i = 0; i < shape[0].size; ++i) {
    graphs.push_back(graph_of(op, automata[static_cast<std::size_t>(i)], i, shape[2], scale));
    scored.push_back({.frames = shape[1].extent(i),
                      .classes = shape[2].extent(i),
                      .first_frame = first_frame,
                      .first_value = shape.start(i)});
    first_frame += shape[1].extent(i);
  }
  return GraphLattice<E>(graphs, scored, scores.read(), is_viterbi);
}

template <class Classes, class X>
struct AlignRules {
  using E = ElementOf<X>;
  using Time = First<Without<DimsOf<X>, Types<Batch, Classes>>>;
  using Ordered = Tensor<E, Batch, Time, Classes>;
  using Check =
      All<Numbers<E>, HasDims<DimsOf<X>, Batch, Classes>,
          Need<X::rank == 3,
               expected_dims<dims<Batch, one_more_dim, Classes>, typename DimsOf<X>::template Into<but_got>>>>;
  using Soft = DimRule<SoftAlignment<Ordered, Tensor<E, Batch>>, Check>;
  using Path = DimRule<BestPath<Tensor<Index<Classes>, Batch, Time>, Tensor<E, Batch>>, Check>;
};

}  // namespace detail

/// The forward-backward (Baum-Welch) algorithm. Log probabilities over `Batch, Time, Classes` and an automaton for each
/// sequence give an `alignment` like the scores, with each class's posterior at each frame, and a `loss` over `Batch`:
/// minus the log score of all paths. With `rt::log_softmax` in front, the loss's gradient with respect to the logits is
/// their softmax less the alignment.
template <class Classes, AnyTensor X>
typename detail::AlignRules<Classes, X>::Soft::Result forward_backward(const X& scores,
                                                                       std::span<const Automaton> automata,
                                                                       const AutomatonOptions& options = {}) {
  const detail::TimedOp timed("forward_backward");
  using Ordered = typename detail::AlignRules<Classes, X>::Ordered;
  using E = ElementOf<X>;
  const auto emissions = detail::emission_scores("forward_backward", detail::array_of(Ordered(scores)), options);
  detail::Array<E> shares = detail::filled<E>(emissions.shape, 0);
  detail::Array<E> loss(emissions.shape.pick({0}));
  detail::graph_lattice("forward_backward", emissions, automata, options.transition_scale, false)
      .all_paths(shares.write(), loss.write());
  if (const auto to_emissions = detail::gradient_edge(emissions)) {
    detail::record(loss, [to_emissions, shares](const detail::Array<E>& dy) {
      detail::Array<E> gradient(shares.shape);
      assign(detail::rows_of<E>(shares.shape, 1), gradient.write(),
             -detail::cells(shares.read()) * detail::per_row(dy.read()));
      to_emissions.add(std::move(gradient));
    });
  }
  return {Ordered(shares), Tensor<E, Batch>(loss)};
}
template <class Classes, AnyTensor X>
typename detail::AlignRules<Classes, X>::Soft::Error forward_backward(const X&, std::span<const Automaton>,
                                                                      const AutomatonOptions& = {});

/// The Viterbi algorithm. From the arguments of `rt::forward_backward`, it gives `labels` over `Batch, Time`, with each
/// frame's class on the best path, and that path's `loss` over `Batch`. There is no gradient.
template <class Classes, AnyTensor X>
typename detail::AlignRules<Classes, X>::Path::Result viterbi(const X& scores, std::span<const Automaton> automata,
                                                              const AutomatonOptions& options = {}) {
  using Rules = detail::AlignRules<Classes, X>;
  using E = ElementOf<X>;
  const auto emissions =
      detail::emission_scores("viterbi", detail::array_of(typename Rules::Ordered(scores)).detached(), options);
  const detail::Shape frames = emissions.shape.pick({0, 1});
  detail::Array<E> loss(frames.pick({0}));
  detail::Memory<E, detail::Label> emitted(frames.size());
  detail::graph_lattice("viterbi", emissions, automata, options.transition_scale, true)
      .best_path(emitted.write(), loss.write());
  return detail::best_path<detail::ResultOf<typename Rules::Path>>(emitted, frames, emissions.shape[2].longest(), loss);
}
template <class Classes, AnyTensor X>
typename detail::AlignRules<Classes, X>::Path::Error viterbi(const X&, std::span<const Automaton>,
                                                             const AutomatonOptions& = {});

}  // namespace RAGTAG_NAMESPACE
