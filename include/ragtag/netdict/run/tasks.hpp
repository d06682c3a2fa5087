// Runs a schedule's tasks, each by the kernel of its op.
#pragma once

#include <typeindex>
#include <unordered_map>

#include "ragtag/netdict/layer_call.hpp"
#include "ragtag/netdict/run/layers.hpp"
#include "ragtag/netdict/run/loop.hpp"
#include "ragtag/netdict/run/losses.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

template <class E>
Array<E> compute(const op::OwnClass& op, KernelCall<E>& call) {
  OwnLayerRun<E> own(op, call.node, call.inputs);
  return own.run(look_up(call.run.options.classes, op.kind, "layer class"));
}

template <class E, class... Ops>
auto kernel_table() {
  using Kernel = Array<E> (*)(KernelCall<E>&);
  return std::unordered_map<std::type_index, Kernel>{
      {typeid(Ops), [](KernelCall<E>& call) { return compute(*std::any_cast<Ops>(&call.node.op), call); }}...};
}

template <class E>
RAGTAG_PER_MODULE Array<E> run_kernel(KernelCall<E>& call) {
  using namespace op;
  static const auto kernels =
      kernel_table<E, ReadData, ReadBatch, ReadParameter, ReadEarlier, OnHost, Reshape, Permute, ColumnsAsRows,
                   Broadcast, Join, Cut, TakeRows, MapRows, MapAlong, Upsample, Windows, Either, Print, Picture, AtStep,
                   InStep, StepNumber, Previous, Apply, Combine, Select, ChangeGradient, FilterGradient,
                   SyntheticGradient, Drop, Augment, Reduce, ArgExtreme, Softmax, RunningSum, Contract, Project, Embed,
                   Normalize, Convolve, Pool, NormalizeBatch, MovingMean, ResidualNet, ResidualNetPenalty, Recur,
                   AttendToSelf, AttendToMemory, Choose, CrossEntropy, Ctc, DecodeCtc, Transducer, DeepClustering,
                   Unsupervised, External, Surrogate, SampledSoftmax, Risk, Align, Penalty, CountFrames, OwnClass>();
  return kernels.at(call.node.op.type())(call);
}

[[noreturn]] inline void reject_missing(const Graph& graph, int slot) {
  const auto* const data = std::any_cast<op::ReadData>(&graph.maker(slot).op);
  if (data != nullptr) fail("it needs the data '", data->key, "', which the input lacks");
  fail("it needs '", graph.maker(slot).layer, "', which has not been computed; is that part of a cycle?");
}

template <class E>
void run_tasks(const List<Task>& tasks, Frame<E>& frame);

template <class E>
void run_loop(const Task& task, Frame<E>& frame) {
  for (const int slot :
       {task.inputs[op::RunLoop::rows], task.inputs[op::RunLoop::timed], task.inputs[op::RunLoop::limit]}) {
    if (slot != no_slot && !frame.read(slot)) reject_missing(frame.run.graph, slot);
  }
  LoopRun<E>(task, frame, run_tasks<E>).run();
  for (Int i = 0; i < task.inputs.size(); ++i) {
    if (task.is_last_use[i] && frame.owns(task.inputs[i])) frame.run.slots[task.inputs[i]] = {};
  }
}

template <class E>
void run_task(const Task& task, Frame<E>& frame) {
  for (Int i = 0; i < task.guards.size(); ++i) {
    const Array<E> condition = frame.read(task.guards[i]);
    if (!condition || (numbers_of(condition)[0] != 0) != task.node->guards[i].wanted) return;
  }
  if (task.loop) return run_loop(task, frame);
  if (frame.is_stepping() && frame.step > 0 && task.op<op::Previous>() != nullptr) return;  // the loop has carried it
  KernelCall<E> call(frame, task);
  for (int i = 0; i < task.inputs.size(); ++i) {
    const bool may_lack = task.inputs[i] == no_slot || (task.inputs.size() > 1 && task.op<op::Either>() != nullptr);
    if (!call.has(i) && !may_lack) reject_missing(frame.run.graph, task.inputs[i]);
  }
  Array<E> y = run_kernel(call);
  if (task.is_wanted[0]) frame.run.slots[task.outputs[0]] = std::move(y);
  if (call.second_output && task.is_wanted[1]) frame.run.slots[task.outputs[1]] = std::move(call.second_output);
}

template <class E>
void run_tasks(const List<Task>& tasks, Frame<E>& frame) {
  for (const Task& task : tasks) naming_errors(task.node->layer, [&] { run_task(task, frame); });
}

}  // namespace RAGTAG_NAMESPACE::detail::net
