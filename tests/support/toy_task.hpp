// A small task for the trainer's tests: each frame's label is its largest feature.
#pragma once

#include "support.hpp"

struct ToyBatch {
  Tensor<double, Batch, Time, A> frames;
  Tensor<rt::Index<A>, Batch, Time> labels;
  RAGTAG_STATE(frames, labels);
};

inline ToyBatch toy_batch(int count) {
  rt::Rng rng{seed};
  std::vector<std::int64_t> lengths(static_cast<std::size_t>(count));
  for (auto& length : lengths) length = 2 + rng.below(7);
  const auto frames = rt::randn<double, Batch, Time, A>(rng, rt::Lengths<Time>{lengths});
  return {frames, rt::argmax<A>(frames)};
}

struct ToyModel {
  rt::Linear<A, B, double> first;
  std::optional<rt::BatchNorm<B, double>> norm;
  rt::Dropout dropout{0.0};
  rt::Linear<B, A, double> second, unused;
  RAGTAG_MODULE(first, norm, dropout, second, unused);

  static ToyModel make(bool with_norm, double dropout = 0) {
    ToyModel model;
    if (with_norm) model.norm.emplace();
    model.dropout.options.rate = dropout;
    return rt::make(std::move(model), seed);
  }

  auto operator()(const ToyBatch& part) const {
    const auto hidden = rt::tanh(first(part.frames));
    return second(dropout(norm ? (*norm)(hidden) : hidden));
  }

  /// Its parameters and buffers.
  Values values() const {
    Values all;
    rt::detail::for_each_leaf(*this, [&](const std::string&, const auto& leaf) {
      std::ranges::copy(leaf.values(), std::back_inserter(all));
    });
    return all;
  }
};

using ToyObjective = std::function<void(const ToyModel&, const ToyBatch&, rt::Losses<double>&)>;

inline void toy_objective(const ToyModel& model, const ToyBatch& part, rt::Losses<double>& losses) {
  const auto logits = model(part);
  losses.add("ce", rt::cross_entropy(logits, part.labels));
  losses.add("l2", rt::l2_penalty<double>(model.second), {.scale = 1e-3});
  losses.add_error("error", rt::frame_errors(logits, part.labels));
}

struct ToyRun {
  std::vector<rt::EpochReport> reports;
  rt::TrainEnd end;

  ToyRun(ToyModel& model, const ToyBatch& data, rt::TrainOptions options, const ToyObjective& objective = toy_objective,
         const std::optional<rt::Dataset<ToyBatch>>& validation = {}, double rate = 0.2) {
    rt::Sgd optimizer{{.learning_rate = rate, .momentum = 0.5, .weight_decay = 1e-3}};
    options.on_epoch = [&](const rt::EpochReport& report) { reports.push_back(report); };
    end = rt::train<double>(model, optimizer, rt::Dataset(data), objective, options, validation);
  }
};
