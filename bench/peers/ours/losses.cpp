// CTC from logits, and a wide output layer with cross-entropy.
#include "workloads.hpp"

namespace ours {
namespace {

struct Words : rt::Ragged {};

std::vector<std::int64_t> draw_labels(const Job& job, std::int64_t count) {
  std::vector<std::int64_t> labels(static_cast<std::size_t>(count));
  for (std::int64_t& label : labels) label = generator().below(job.number("classes"));
  if (writes_inputs(job)) job.write("labels", {std::vector<float>(labels.begin(), labels.end())});
  return labels;
}

}  // namespace

void ctc(const Job& job) {
  const auto classes = size_of<Out>(job, "classes");
  const auto logits = input<Batch, Time, rt::WithBlank<Out>>(job, "x", lengths_of(job), classes);
  const std::vector<std::int64_t> counts = job.numbers("label_counts");
  std::int64_t total = 0;
  for (const std::int64_t count : counts) total += count;
  const rt::Tensor<rt::Index<Out>, Batch, Words> words{draw_labels(job, total), rt::Lengths<Words>{counts}, classes};
  const auto work = [&] {
    rt::Tape tape;
    const auto watched = tape.watch(logits);
    const auto loss = rt::mean(rt::ctc_loss(watched, words));
    return std::pair{loss, tape.gradients(loss)[watched]};
  };
  job.write_output(work().first.values());
  job.write_gradient(work().second.values());
  take_turns(job, work);
}

void head(const Job& job) {
  const auto frames = size_of<Batch>(job, "frames");
  const auto inputs = size_of<In>(job, "inputs");
  const auto classes = size_of<Out>(job, "classes");
  auto layer = saved(job, rt::Linear<In, Out>{}, inputs, classes);
  const auto x = input<Batch, In>(job, "x", frames, inputs);
  const rt::Tensor<rt::Index<Out>, Batch> labels{draw_labels(job, job.number("frames")), frames, classes};
  const auto forward = [&](rt::Tape& tape) { return rt::cross_entropy(layer(tape.watch(x)), labels); };
  compete_in_training(job, layer, layer.weight, forward, [](const auto& losses) { return rt::mean(losses); });
}

}  // namespace ours
