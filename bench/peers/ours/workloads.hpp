// What ragtag's workloads share. Each leaves its weights and inputs in the job's folder, for the peers.
#pragma once

#include <ragtag/ragtag.hpp>

#include "../worker.hpp"

namespace rt = ragtag;

namespace ours {

using rt::Batch;
struct Time : rt::Ragged {};
struct In : rt::Dim<> {};
struct Hidden : rt::Dim<> {};
struct Out : rt::Dim<> {};

inline constexpr rt::Over<Time> over_time;

void blstm(const Job& job);
void lstm(const Job& job);
void step(const Job& job);
void transformer(const Job& job);
void conformer(const Job& job);
void conv(const Job& job);
void resnet(const Job& job);
void ctc(const Job& job);
void head(const Job& job);
void gemm(const Job& job);
void decode(const Job& job);
void fuse(const Job& job);
void transcribe(const Job& job);
void language(const Job& job);
void lora(const Job& job);
void embed(const Job& job);

/// A second ragtag in the same contest must not write the files that the peers are reading.
inline bool writes_inputs(const Job& job) { return job.contestant == "ragtag"; }

inline bool trains(const Job& job) { return job.settings.at("mode") == "train"; }

inline rt::Lengths<Time> lengths_of(const Job& job) { return rt::Lengths<Time>{job.numbers("lengths")}; }

template <class D>
rt::Size<D> size_of(const Job& job, const std::string& name) {
  return rt::Size<D>{job.number(name)};
}

inline rt::Rng& generator() {
  static rt::Rng rng{rt::Seed{1}};
  return rng;
}

template <class... Dims>
rt::Tensor<float, Dims...> input(const Job& job, const std::string& name, const auto&... sizes) {
  auto x = rt::randn<float, Dims...>(generator(), sizes...);
  if (writes_inputs(job)) job.write(name, {x.values()});
  return x;
}

template <class M>
M saved(const Job& job, M model, const auto&... sizes) {
  model = rt::make(std::move(model), rt::Seed{1}, sizes...);
  if (writes_inputs(job)) rt::save(model, job.folder / "model.safetensors");
  return model;
}

/// `work` returns a tensor.
void compete(const Job& job, const auto& work) {
  job.write_output(work().values());
  take_turns(job, work);
}

/// Times `forward()`, the gradients of `loss_of(its result)`, and a step of plain SGD, after which the weights have to
/// be packed anew. The gradient of the parameter `checked` is compared with the peers'.
void compete_in_training(const Job& job, auto& model, const auto& checked, const auto& forward, const auto& loss_of) {
  rt::Sgd optimizer{{.learning_rate = std::stod(job.settings.at("rate"))}};
  const auto train = [&](bool writes_results) {
    rt::TrainStep train_step{generator()};
    const auto y = forward(train_step);
    const auto gradients = train_step.gradients(loss_of(y));
    if (writes_results) {
      job.write_output(y.values());
      job.write_gradient(gradients[checked].values());
    }
    optimizer.update(model, gradients);
  };
  train(true);
  take_turns(job, [&] { train(false); });
}

/// The loss is the result times random numbers, summed: the squares of a normalised result would have no gradient.
void compete_with_probe(const Job& job, auto& model, const auto& checked, const auto& x, const auto& probe) {
  compete_in_training(
      job, model, checked, [&](rt::Tape&) { return model(x); }, [&](const auto& y) { return rt::sum(y * probe); });
}

}  // namespace ours
