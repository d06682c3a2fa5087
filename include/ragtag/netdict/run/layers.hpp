// The kernels of the ops that have weights or a state.
#pragma once

#include "ragtag/module/for_each_parameter.hpp"
#include "ragtag/netdict/run/arithmetic.hpp"
#include "ragtag/netdict/run/moving.hpp"
#include "ragtag/ops/indexing/embedding.hpp"
#include "ragtag/ops/normalization/layer_norm.hpp"
#include "ragtag/ops/recurrence/recurrent_layer.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

template <class E>
Array<E> compute(const op::Project& op, KernelCall<E>& call) {
  const Array<E>& x = call.inputs[0];
  const Array<E>& weight = call.inputs[1];
  const Array<E>& bias = call.inputs[2];
  Frame<E>& frame = call.frame;
  const int slot = call.task.inputs[1];
  if (frame.is_stepping() && !frame.owns(slot) && gradient_edge(weight) && StepwiseWeight<E>::suits(x, weight))
    return function_of(op.activation, frame.weights.try_emplace(slot, weight).first->second(x, bias));
  const auto with = [&](const auto& f) { return linear("its input", x, weight, bias, f(Argument<0>{})); };
  switch (op.activation) {
    case Function::gelu: return with(gelu);
    case Function::relu: return with(relu);
    case Function::silu: return with(silu);
    case Function::tanh: return with(ragtag::tanh);
    default: return linear("its input", x, weight, bias);
  }
}

template <class E>
Array<E> compute(const op::Embed&, KernelCall<E>& call) {
  return embed(call.labels(0), call.inputs[1]);
}

template <class E>
Array<E> compute(const op::Normalize& op, KernelCall<E>& call) {
  return layer_norm(call.inputs[0], call.inputs[1], call.inputs[2], op.epsilon);
}

template <class E>
Array<E> compute(const op::Convolve& op, KernelCall<E>& call) {
  return convolve(op.convolution, call.inputs[0], call.inputs[1], call.inputs[2], Argument<0>{});
}

template <class E>
Array<E> compute(const op::Pool& op, KernelCall<E>& call) {
  const Array<E>& x = call.inputs[0];
  const int first = x.shape.rank() - 1 - op.dims;
  return op.is_max ? pool_last<true>("pool", x, first, op.dims, op.options)
                   : pool_last<false>("pool", x, first, op.dims, op.options);
}

/// Takes the batch into the running statistics, without a gradient. Returns those to normalise by, if they are not the
/// stored ones.
template <class E>
std::optional<ColumnMoments<E>> moved_statistics(const op::NormalizeBatch& op, Run<E>& run, const Array<E>& x) {
  // In training, `normalize_batch` moves the stored ones, and only `use_sample` reads them.
  if (!(is_training() ? op.uses_moved && op.options.running_share > 0 : op.moves_in_evaluation)) return {};
  const ColumnMoments<E> batch = column_moments(x);
  if (batch.frames == 0) return {};
  const auto take_in = [&](const std::string& path, const Array<E>& of_batch) {
    auto& carried = running_statistics_of(run.outputs);
    const Array<E> before = (!is_training() && carried.contains(path) ? carried.at(path) : stored_array(run, path))
                                .viewed_as(of_batch.shape);
    Array<E> moved(of_batch.shape);
    assign(flat<E>(moved.size()), moved.write(),
           cells(before.read()) + (cells(of_batch.read()) - cells(before.read())) * op.options.momentum);
    if (!is_training()) carried[path] = moved;
    return op.uses_moved ? moved : before;
  };
  return ColumnMoments<E>{take_in(op.mean, batch.mean), take_in(op.variance, batch.variance)};
}

template <class E>
Array<E> compute(const op::NormalizeBatch& op, KernelCall<E>& call) {
  const Array<E>& x = call.inputs[0];
  return normalize_batch(x, op.options, call.inputs[1], call.inputs[2], stored_array(call.run, op.mean),
                         stored_array(call.run, op.variance), moved_statistics(op, call.run, x))
      .first;
}

template <class E>
Array<E> compute(const op::MovingMean& op, KernelCall<E>& call) {
  const Array<E>& mean = stored_array(call.run, op.path);
  if (call.inputs[1].size() > 0) request_change(mean, call.inputs[0], 1 - op.rate, op.rate);
  return mean.detached();
}

template <class E>
Array<E> compute(const op::ResidualNet& op, KernelCall<E>& call) {
  const auto& net = look_up(call.run.parameters.resnets, op.path, "ResNet").net;
  return array_of(
      net(typed<Tensor<E, Batch, Frames, Positions, Inputs>>("its input", call.inputs[0]), over<Frames, Positions>));
}

template <class E>
Array<E> compute(const op::ResidualNetPenalty& op, KernelCall<E>& call) {
  List<Array<E>> sums;
  for_each_stored(look_up(call.run.parameters.resnets, op.path, "ResNet").net, "Net",
                  [&](const std::string&, const StoredRef<E>& leaf) {
                    if (leaf.is_parameter)
                      sums.push_back(reshape(
                          sum_over(function_of(Function::square, leaf.array), leaf.array.shape.all()), shape_of({1})));
                  });
  return sum_over(concat_arrays(sums, 0), {0});
}

template <class Cell, class E>
Array<E> recur(const op::Recur& op, KernelCall<E>& call) {
  const List<Array<E>>& in = call.inputs;
  const RecurrentWeights<E> first{in[2], in[3], in[4], in[5]};
  if (in.size() > 6) return recurrent<Cell, E>(in[0], {first, {in[6], in[7], in[8], in[9]}}, {}, op.reverse, nullptr);
  Array<E>& state = call.second_output = in[1];
  if (!state && call.task.is_wanted[1]) state = filled<E>(shape_of({in[0].shape[0].size, 2 * in[3].shape[1].size}), 0);
  return recurrent<Cell, E>(in[0], {first}, {}, op.reverse, state ? &state : nullptr);
}

template <class E>
Array<E> compute(const op::Recur& op, KernelCall<E>& call) {
  return op.is_lstm ? recur<LstmCell>(op, call) : recur<RnnCell>(op, call);
}

/// A step's value as sequences of one frame, or of none where the mask is false.
template <class E>
Array<E> as_chunk(const Array<E>& x, const std::optional<Axis>& masked_time) {
  if (!x) return x;
  const Array<E> chunk = reshape(x, x.shape.spliced(1, 1, {{{}, 1}}));
  return masked_time ? sparse_map_along(chunk, 1, *masked_time, [](const OutputEntry& entry) { entry.take(0); })
                     : chunk;
}

template <class E>
Array<E> compute(const op::AttendToSelf& op, KernelCall<E>& call) {
  constexpr const char* name = "self_attention";
  const Array<E>& all = call.inputs[0];
  const Int width = all.shape.back().size / 3;
  if (!op.steps || call.steps != nullptr) {
    AttentionInputs<E> inputs{
        .arrays = {all}, .keys = {.first_column = width}, .values = {.first_column = 2 * width}, .width = width};
    return detail::attend<E>(name, std::move(inputs), call.inputs[1], op.options, call.key());
  }
  std::optional<Axis> time;
  if (call.has(2)) time = ragged_axis(call.integers(2)).resized([](Int truth) { return truth != 0 ? 1 : 0; });
  const Array<E> chunk = as_chunk(all, time);
  CachedFrames<E>& cache = call.frame.caches[&call.node];
  cache.expect(name, all.shape[0], width);
  cache.append(slice_along(chunk, 2, {.start = width}));
  Array<E> y = cache.attend_from(name, chunk, width, as_chunk(call.inputs[1], time), op.options, call.key());
  if (time) y = sparse_map_along(y, 1, {{}, 1}, [](const OutputEntry& entry) { entry.take(0); });
  return reshape(y, all.shape.with_back({{}, width}));
}

/// In a loop, the memory is not copied for the rows: they point into it.
template <class E>
Array<E> compute(const op::AttendToMemory& op, KernelCall<E>& call) {
  constexpr const char* name = "generic_attention";
  const Array<E>& given = call.inputs[0];
  const Array<E> queries = given.shape.rank() == 2 ? as_chunk(given, {}) : given;
  const Int width = given.shape.back().size;
  if (!call.frame.is_stepping()) {
    AttentionInputs<E> inputs{.arrays = {queries, call.inputs[1]},
                              .keys = {.array = 1},
                              .values = {.array = 1, .first_column = width},
                              .width = width};
    return reshape(detail::attend<E>(name, std::move(inputs), {}, op.options, call.key()), given.shape);
  }
  CachedFrames<E> memory(call.inputs[1]);
  memory.take(call.frame.sources());
  return reshape(memory.attend_from(name, queries, width, {}, op.options, call.key()), given.shape);
}

/// Reorders all that the loop holds.
template <class E>
Array<E> compute(const op::Choose& op, KernelCall<E>& call) {
  const Array<E>& scores = call.inputs[0];
  const Int classes = scores.shape[1].size;
  const auto choose = [&](const Scalar<E>* values) {
    return call.frame.beam->choose(op, values, classes, call.has(1) ? call.integers(1) : List<Int>{}, call.frame.step);
  };
  LoopBeam::Choices choices;
  if constexpr (HostElement<E>) choices = choose(scores.read());
  else choices = choose(best_scores_on_host(scores, call.has(1) ? classes : op.beam).data());
  call.frame.take(choices.parents);

  const Shape shape = shape_of({choices.labels.size()});
  CsrMatrix picks;
  for (Int row = 0; row < choices.labels.size(); ++row) {
    picks.terms.push_back({choices.parents[row] * classes + choices.labels[row], 1});
    picks.end_row();
  }
  if (call.task.is_wanted[1]) call.second_output = sparse_map(std::move(picks), scores, 2, shape, 1);
  return from_values<E>(shape, choices.labels);
}

}  // namespace RAGTAG_NAMESPACE::detail::net
