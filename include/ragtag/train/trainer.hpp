// `rt::train`, around any model. This file has the parts that know its type; the loop is in run.hpp.
#pragma once

#include "ragtag/autodiff/scopes.hpp"
#include "ragtag/data/prefetcher.hpp"
#include "ragtag/io/load_average.hpp"
#include "ragtag/optim/clip.hpp"
#include "ragtag/train/data_parallel.hpp"
#include "ragtag/train/evaluate.hpp"
#include "ragtag/train/run.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// The name of a buffer that these requests would leave not finite, or nothing. A batch's variance can overflow
/// while its loss and gradients do not.
template <class M>
std::optional<std::string> non_finite_buffer(const M& model, const List<StatisticUpdate>& requests) {
  std::optional<std::string> found;
  if (requests.empty()) return found;
  for_each_stored(model, "train", [&]<class E>(const std::string& name, const StoredRef<E>& leaf) {
    if (leaf.is_parameter || found) return;
    for (const StatisticUpdate& request : requests) {
      if (request.buffer != leaf.array.trace.leaf()) continue;
      const auto values = download<E>(request.values.storage, leaf.array.size());
      if (forbidden_value(values.data(), values.size(), Infinities::none) != nullptr) found = name;
    }
  });
  return found;
}

template <class E, class M, class O, class B, class Objective>
struct TypedTrainee : Trainee {
  M& model;
  O& optimizer;
  const Objective& objective;
  const Dataset<B>& data;
  const std::optional<Dataset<B>>& validation;
  const TrainOptions& options;
  Ranks& ranks;

  TypedTrainee(M& its_model, O& its_optimizer, const Objective& its_objective, const Dataset<B>& its_data,
               const std::optional<Dataset<B>>& its_validation, const TrainOptions& its_options, Ranks& its_ranks)
      : model(its_model),
        optimizer(its_optimizer),
        objective(its_objective),
        data(its_data),
        validation(its_validation),
        options(its_options),
        ranks(its_ranks) {}

  Int steps() const override { return optimizer.steps(); }

  void begin_epoch(const BatchPlan& parts, Int first, Seed seed) override {
    parts_ = parts;
    next_ = static_cast<std::size_t>(first);
    batches_.emplace(data, parts, seed, next_);
  }

  UpdateOutcome update(Int batches, Rng& rng, double rate_factor) override {
    UpdateOutcome outcome;
    Gradients<E> total;
    double weights = 0;
    for (Int i = 0; i < batches; ++i) {
      Losses<E> losses;
      Gradients<E> gradients = gradients_of(*batches_->next(), losses, rng);
      if (batches > 1 && losses.weight_) {
        gradients *= *losses.weight_;
        weights += *losses.weight_;
      }
      total += std::move(gradients);
      outcome.figures += losses.figures(ranks);
      check_finite(losses, parts_[next_], outcome);
      ++next_;
    }
    if (!outcome.problem.empty()) return outcome;
    sum_gradients(ranks, model, total);
    if (weights > 0) total *= 1 / weights;
    outcome.gradient_norm = item(norm(total));
    if (!std::isfinite(outcome.gradient_norm)) return {.problem = "the gradient"};
    if (const auto buffer = non_finite_buffer(model, statistics_of(total)))
      return {.problem = text("the statistic '", *buffer, "'")};
    const double left =
        options.clip_value > 0 ? item(norm(clip_value(total, options.clip_value))) : outcome.gradient_norm;
    if (options.clip_norm > 0 && left > options.clip_norm) total *= options.clip_norm / (left + 1e-6);
    outcome.learning_rate = rate_factor * optimizer.learning_rate();
    optimizer.update(model, total, rate_factor);
    return outcome;
  }

  /// Only the objective is in the scope, so that data load alike at any precision. The backward pass follows it.
  auto objective_at_precision() const {
    return [this](const M& current, const B& batch, Losses<E>& losses) {
      options.mixed_precision.apply([&] { objective(current, batch, losses); });
    };
  }

  Validation validate(EventWriter* events) override {
    batches_.reset();
    if (!validation) {
      if (events != nullptr && draws_images())
        score_batches<E>(model, data, objective_at_precision(), {all_rows(smaller(data.size(), 4))}, events, steps());
      return {};
    }
    const auto score = [&](const BatchPlan& plan) {
      std::vector<Figures> figures =
          score_batches<E>(model, *validation, objective_at_precision(), plan, events, steps());
      events = nullptr;  // images are drawn only once
      return figures;
    };
    return detail::validate(validation->sequences(), options.batch, options.monitor, ranks, score);
  }

  Fingerprint fingerprint(bool of_validation) const override {
    return fingerprint_of(of_validation ? *validation : data, options.batch, ranks, options.show_progress);
  }
  Metadata optimizer_options(const char* prefix) const override {
    return options_as_metadata(optimizer.options, prefix);
  }

  void save_model(const std::string& path) const override { save(model, path, {.metadata = options.metadata}); }
  void save_checkpoint(const std::string& path, const Metadata& metadata) const override {
    ragtag::save_checkpoint(model, optimizer, Rng(options.seed), path, metadata);
  }
  void load_checkpoint(std::span<const std::byte> bytes, const std::string& source) override {
    Rng rng{options.seed};
    load_checkpoint_bytes(model, optimizer, rng, bytes, source, /*for_trainer=*/true);
  }
  void average_and_broadcast(const std::vector<std::string>& paths) override {
    if (!paths.empty()) load_average(model, paths);
    broadcast_model(ranks, model);
  }

 private:
  struct ImageFinder {
    bool found = false;
    void enter(const std::string&, ImageSummary&) { found = true; }
    void operator()(const std::string&, auto&) const {}
  };
  bool draws_images() const {
    ImageFinder finder;
    walk(model, finder);
    return finder.found;
  }

  Gradients<E> gradients_of(const B& batch, Losses<E>& losses, Rng& rng) const {
    const SharedStatistics shared(ranks);
    TrainStep step{rng};
    objective_at_precision()(model, batch, losses);
    const Tensor<E> loss = losses.objective(ranks);
    // A rank without sequences may have used no parameter.
    if (ranks.size() > 1 && !gradient_edge(array_of(loss))) return Gradients<E>();
    return step.gradients(loss);
  }

  static void check_finite(const Losses<E>& losses, const std::vector<Int>& rows, UpdateOutcome& outcome) {
    if (losses.first_not_finite().empty()) return;
    outcome.problem = text("the loss '", losses.first_not_finite(), "'");
    for (Int i = 0; i < std::ssize(rows); ++i) {
      if (losses.is_not_finite_for(i)) outcome.non_finite_rows.push_back(rows.data()[i]);
    }
  }

  BatchPlan parts_;
  std::size_t next_ = 0;
  std::optional<Prefetcher<B>> batches_;
};

}  // namespace detail

/// Trains `model` in place on `data`, and scores it on `validation` after each epoch. `objective(model, batch, losses)`
/// calls the model on a batch, and adds its losses and errors to an `rt::Losses<E>`.
///
/// With `options.folder`, it writes checkpoints and TensorBoard's events there, and at the end `model.safetensors`. A
/// loss or gradient that is not finite never reaches the model.
template <class E = float, detail::Model M, class O, class B, class Objective>
TrainEnd train(M& model, O& optimizer, const Dataset<B>& data, const Objective& objective,
               const TrainOptions& options = {},
               const std::type_identity_t<std::optional<Dataset<B>>>& validation = {}) {
  Ranks alone;
  Ranks& ranks = options.ranks != nullptr ? *options.ranks : alone;
  detail::TypedTrainee<E, M, O, B, Objective> trainee(model, optimizer, objective, data, validation, options, ranks);
  return detail::Run(trainee, data.sequences(), validation ? &validation->sequences() : nullptr, options, ranks).run();
}

}  // namespace RAGTAG_NAMESPACE
