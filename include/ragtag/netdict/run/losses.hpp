// The kernels of the losses. They call the typed ones.
#pragma once

#include "ragtag/losses/ctc_alignment.hpp"
#include "ragtag/losses/deep_clustering.hpp"
#include "ragtag/losses/regularizers.hpp"
#include "ragtag/losses/soft_cross_entropy.hpp"
#include "ragtag/losses/transducer.hpp"
#include "ragtag/netdict/run/arithmetic.hpp"
#include "ragtag/netdict/run/moving.hpp"
#include "ragtag/search/ctc_beam_search.hpp"
#include "ragtag/search/ctc_greedy.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// All axes but the last as rows.
template <class E>
Tensor<E, Batch, Outputs> frame_rows(const Array<E>& x) {
  return Tensor<E, Batch, Outputs>(reshape(x, shape_of({x.shape.rows(x.shape.rank() - 1), x.shape.back().size})));
}

inline Tensor<Index<Outputs>, Batch> label_rows(const Array<Label>& labels) {
  return Tensor<Index<Outputs>, Batch>(labels.viewed_as(shape_of({labels.size()})));
}

template <class E>
Array<E> for_each_frame(const Tensor<E, Batch>& values, const Array<E>& scores) {
  return reshape(array_of(values), scores.shape.pick(Axes::range(0, scores.shape.rank() - 1)));
}

template <class Classes, class E>
Tensor<E, Batch, Frames, Classes> sequences_over(const Array<E>& x) {
  return typed<Tensor<E, Batch, Frames, Classes>>("its input", x);
}

inline Tensor<Index<Inputs>, Batch, Positions> transcripts_of(const Array<Label>& labels) {
  return typed<Tensor<Index<Inputs>, Batch, Positions>>("its labels", labels);
}

template <class E>
Array<E> compute(const op::CrossEntropy& op, KernelCall<E>& call) {
  const Array<E> x = call.input(0);
  if (call.node.inputs[1]->classes > 0)
    return for_each_frame(cross_entropy(frame_rows(x), label_rows(call.labels(1)), op.options), x);
  return for_each_frame(
      cross_entropy<Outputs>(frame_rows(x), frame_rows(call.inputs[1]), {op.options.focal, op.options.probabilities}),
      x);
}

template <class E>
Array<E> compute(const op::Ctc& op, KernelCall<E>& call) {
  const auto logits = sequences_over<WithBlank<Inputs>>(call.inputs[0]);
  const auto labels = transcripts_of(call.labels(1));
  if (op.focal <= 0) return array_of(ctc_loss(logits, labels, op.options));
  const auto shares = ctc_soft_align(logits, labels, op.options).alignment;
  return array_of(sum<Frames>(cross_entropy<WithBlank<Inputs>>(logits, shares, {.focal = op.focal})));
}

template <class E>
Array<E> compute(const op::DecodeCtc& op, KernelCall<E>& call) {
  const auto scores = sequences_over<WithBlank<Inputs>>(call.inputs[0].detached());
  const bool is_greedy = op.beam == 1 || is_training();
  return numbers_from<E>(array_of(is_greedy ? ctc_greedy_search<Positions>(scores)
                                            : ctc_beam_search<Positions>(scores, {.beam = op.beam}).labels));
}

template <class E>
Array<E> compute(const op::Transducer&, KernelCall<E>& call) {
  const auto logits = typed<Tensor<E, Batch, Frames, Positions, WithBlank<Inputs>>>("its output", call.inputs[0]);
  return array_of(transducer_loss(logits, transcripts_of(call.labels(1))));
}

template <class E>
Array<E> compute(const op::DeepClustering&, KernelCall<E>& call) {
  return array_of(ragtag::deep_clustering_loss<Inputs, Outputs>(sequences_over<Inputs>(call.inputs[0]),
                                                                sequences_over<Outputs>(call.inputs[1])));
}

template <class E>
Array<E> compute(const op::Unsupervised& op, KernelCall<E>& call) {
  return array_of(ragtag::unsupervised_loss(sequences_over<Outputs>(call.inputs[0]), op.options));
}

template <class E>
Array<E> compute(const op::External& op, KernelCall<E>& call) {
  const Array<E>& x = call.inputs[0];
  return array_of(external_loss(sequences_over<Outputs>(x), call.tags(x.shape[0].size), call.run.options.external_loss,
                                op.options));
}

template <class E>
Array<E> compute(const op::Surrogate&, KernelCall<E>& call) {
  return array_of(
      surrogate_loss(Tensor<E, Batch>(call.inputs[0]), by_sequence(call.inputs[1]), by_sequence(call.inputs[2])));
}

template <class E>
Array<E> compute(const op::SampledSoftmax& op, KernelCall<E>& call) {
  const Array<E>* const counts = op.counts.empty() ? nullptr : &stored_array(call.run, op.counts);
  const Array<E> losses = sampled_loss(array_of(frame_rows(call.inputs[0])), array_of(label_rows(call.labels(1))),
                                       call.inputs[2], call.inputs[3], counts, op.options, call.key());
  return for_each_frame(Tensor<E, Batch>(losses), call.inputs[0]);
}

template <class E>
Array<E> compute(const op::Risk& op, KernelCall<E>& call) {
  Hypotheses<Inputs, Positions> rows;
  rows.sources = call.has(2) ? call.integers(2) : all_rows(call.inputs[1].size());
  const auto grouped = [&](int input) { return rows.template grouped<Frames>(Tensor<E, Batch>(call.inputs[input])); };
  return array_of(expected_loss<Frames>(grouped(0), grouped(1), op.options));
}

template <class E>
Array<E> compute(const op::Align& op, KernelCall<E>& call) {
  const Shape& shape = call.inputs[0].shape;
  std::vector<Automaton> automata;
  if (op.automata) automata = op.automata(call);
  else std::ranges::transform(call.tags(shape[0].size), std::back_inserter(automata), call.run.options.automaton_of);
  const auto scores = sequences_over<Positions>(call.inputs[0]);
  if (op.viterbi) {
    const auto [labels, loss] = viterbi<Positions>(scores, automata, op.options);
    call.second_output = array_of(loss);
    return numbers_from<E>(array_of(labels).viewed_as(shape.pick({0, 1})));
  }
  const auto [alignment, loss] = forward_backward<Positions>(scores, automata, op.options);
  call.second_output = array_of(loss);
  return array_of(alignment).viewed_as(shape);
}

template <class E>
Array<E> compute(const op::Penalty& op, KernelCall<E>& call) {
  const auto rows = frame_rows(call.inputs[0]);
  return array_of(op.is_darc1 ? darc1_penalty<Outputs>(rows) : spatial_smoothing_penalty<Outputs>(rows));
}

template <class E>
Array<E> compute(const op::CountFrames& op, KernelCall<E>& call) {
  const FrameStatistics found = frame_statistics(frame_rows(call.inputs[0]), label_rows(call.labels(1)), op.silence);
  call.run.outputs.statistics[call.node.layer] = found;
  List<double> values;
  for (const FrameCounts& counts : {found.all, found.silence, found.speech})
    values.insert(values.end(), {static_cast<double>(counts.errors), counts.summed_cross_entropy,
                                 static_cast<double>(counts.frames)});
  return from_values<E>(shape_of({values.size()}), values);
}

}  // namespace RAGTAG_NAMESPACE::detail::net
