// What all optimisers share: the walk over a model, the count of steps, and state for each parameter.
#pragma once

#include <map>

#include "ragtag/kernels/backend/batch.hpp"
#include "ragtag/module/walk.hpp"
#include "ragtag/optim/schedule.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// What an optimiser keeps for one parameter: PyTorch's `optimizer.state[parameter]`.
struct ParameterState {
  Int steps = 0;        // updates of this parameter, this one included
  RawArray moments[2];  // Adam's first and second, or SGD's velocity

  /// One of the moments, for writing. It starts as zeros, in the batch's first round.
  template <class E>
  Out<E> moment(int which, const Shape& shape, KernelBatch& batch) {
    const bool is_new = !moments[which];
    Array<E> values = is_new ? Array<E>(shape) : Array<E>(std::move(moments[which]));
    const Out<E> out = values.edit();
    if (is_new) batch.add<E>(shape.size(), Assign<E, Constant>{out, Constant(0)});
    moments[which] = std::move(values);
    return out;
  }
};

/// All that an optimiser keeps between updates, beside its options.
struct OptimizerState {
  Int steps = 0;
  std::map<LeafId, ParameterState> parameters{};
  std::string first_schedule{};  // at the first update; tells whether a resuming program states another
};

/// Runs a method's element-wise step over a parameter, or for a sparse gradient over just its rows. The other rows and
/// their moments then stay as they are.
template <class E, class Step>
void add_step(KernelBatch& batch, const Step& step, const LeafGradient& gradient) {
  constexpr int after_new_moments = 1;
  const bool is_sparse = gradient.make_dense != nullptr;
  const Int width = is_sparse ? gradient.whole.product(1, gradient.whole.rank()) : gradient.values.size();
  for (Int i = 0; i < (is_sparse ? gradient.rows.size() : 1); ++i)
    batch.add<E>(width, step.from(i * width, is_sparse ? gradient.rows[i] * width : 0), after_new_moments);
}

/// A buffer's updates follow each other, so each has a round of its own.
template <class E>
void update_statistic(KernelBatch& batch, int round, Array<E>& buffer, const StatisticUpdate& update) {
  const Out<E> values = buffer.edit();
  const auto blend = cells(buffer.read()) * update.keep + cells(Array<E>(update.values).read()) * update.take;
  batch.add<E>(buffer.size(), assignment<E>(values, blend), round);
}

/// One call of an optimiser's `update`.
struct Update {
  const LeafGradients& gradients;
  const List<StatisticUpdate>& statistics;
  OptimizerState& optimizer_state;
  double learning_rate;
  KernelBatch batch{};
  bool touches_model = false;  // some leaf has a gradient, a statistic to update, or optimiser state
  bool has_trainable = false;  // some leaf is a trainable parameter
};

template <class Method, class Options, class E>
RAGTAG_NOINLINE void update_leaf(const Options& options, Update& update, const StoredRef<E>& leaf) {
  const LeafId id = leaf.array.trace.leaf();
  int round = 0;
  for (const StatisticUpdate& statistic : update.statistics) {
    if (statistic.buffer != id) continue;
    update.touches_model = true;
    update_statistic(update.batch, round++, leaf.array, statistic);
  }
  const auto found = update.gradients.find(id);
  update.touches_model =
      update.touches_model || found != update.gradients.end() || update.optimizer_state.parameters.contains(id);
  update.has_trainable = update.has_trainable || (leaf.is_parameter && leaf.options.trainable);
  if (found == update.gradients.end() || !leaf.options.trainable) return;
  const LeafGradient& gradient = found->second;
  ParameterState& state = update.optimizer_state.parameters[id];
  ++state.steps;
  const double weight_decay = leaf.options.weight_decay.value_or(options.weight_decay);
  const double learning_rate = update.learning_rate * leaf.options.rate_factor;
  auto step = Method::step(options, learning_rate, weight_decay, leaf.array, state, update.batch);
  step.gradient = Array<E>(gradient.values).read();
  add_step<E>(update.batch, step, gradient);
}

inline void check_decay_rate(const char* optimizer, const char* option, double value) {
  if (!(value >= 0 && value < 1)) fail(optimizer, ": ", option, " must be at least 0 and under 1, but is ", value);
}

/// The base of the optimisers. `Method` has a `name`, `check(options)` and `step(options, learning_rate, weight_decay,
/// weights, state, batch)`, which gives the kernel for one parameter.
template <class Options, class Method>
class Optimizer {
 public:
  /// These may be changed between updates.
  Options options;

  Optimizer() = default;

  /// With options, which go in braces: `rt::Adam{{.learning_rate = 1e-4}}`.
  explicit Optimizer(Options chosen) : options(std::move(chosen)) { Method::check(options); }

  /// The number of updates so far.
  std::int64_t steps() const { return state_.steps; }

  /// The learning rate of the next update.
  double learning_rate() const { return options.learning_rate(state_.steps); }

  /// One step, as PyTorch's `optimizer.step()`: changes each trainable parameter of `model` that has a gradient, and
  /// the running statistics that the forward pass asked to change. `rate_factor` scales this step's learning rate. It
  /// throws if the gradients are all another model's, such as a clone's.
  template <Model M, class Loss>
    requires(!std::is_const_v<M>)
  void update(M& model, const Gradients<Loss>& gradients, double rate_factor = 1) {
    const TimedOp timed(Method::name);
    Method::check(options);
    check_not_negative("update", "the rate's factor", rate_factor);
    const double rate = rate_factor * learning_rate();
    if (!missed_by(gradients).empty()) {
      for_each_stored(model, "update", [&](const std::string& name, const auto& leaf) {
        check_recorded(missed_by(gradients), leaf.array.trace.leaf(), name);
      });
    }
    if (state_.steps == 0) state_.first_schedule = call_of(options.learning_rate);
    Update update{.gradients = leaves_of(gradients),
                  .statistics = statistics_of(gradients),
                  .optimizer_state = state_,
                  .learning_rate = rate};
    update.batch.collect([&] {
      for_each_stored(model, "update",
                      [&](const std::string&, const auto& leaf) { update_leaf<Method>(options, update, leaf); });
    });
    if (!update.touches_model && update.has_trainable && !update.gradients.empty())
      fail("update: none of these gradients is for a parameter of this model; a clone has parameters of its own");
    ++state_.steps;
  }

  friend OptimizerState& state_of(Optimizer& optimizer) { return optimizer.state_; }
  friend const OptimizerState& state_of(const Optimizer& optimizer) { return optimizer.state_; }

 private:
  OptimizerState state_;
};

}  // namespace RAGTAG_NAMESPACE::detail
