// What all optimisers share: the walk over a model, the count of steps, and state for each parameter.
#pragma once

#include <map>

#include "ragtag/module/walk.hpp"
#include "ragtag/optim/schedule.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// What an optimiser keeps for one parameter: PyTorch's `optimizer.state[parameter]`.
struct ParameterState {
  Int steps = 0;        // updates of this parameter, this one included
  RawArray moments[2];  // Adam's first and second, or SGD's velocity

  /// One of the moments, for writing. It starts as zeros.
  template <class E>
  Out<E> moment(int which, const Shape& shape) {
    Array<E> values = moments[which] ? Array<E>(std::move(moments[which])) : filled<E>(shape, 0);
    const Out<E> out = values.edit();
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

/// The update for a sparse gradient, of only some rows. The other rows and their moments stay as they are.
template <class E>
[[gnu::cold]] void update_rows(Array<E>& weights, ParameterState& state, const LeafGradient& gradient,
                               FunctionRef<Array<E>&, ParameterState&> apply) {
  const List<Box> gather_boxes = row_boxes(weights.shape, gradient.rows);
  const List<Box> scatter_boxes = reversed(gather_boxes);
  const auto gather_rows = [&](In<E> whole) {
    Array<E> rows(gradient.values.shape);
    copy_boxes(Backend<E>{}, gather_boxes, whole, rows.write());
    return rows;
  };
  Array<E> rows = gather_rows(weights.read());
  ParameterState state_of_rows{.steps = state.steps, .moments = {}};
  for (const int i : {0, 1}) {
    if (state.moments[i]) state_of_rows.moments[i] = gather_rows(Array<E>(state.moments[i]).read());
  }
  apply(rows, state_of_rows);
  copy_boxes(Backend<E>{}, scatter_boxes, rows.read(), weights.edit());
  for (const int i : {0, 1}) {
    if (state_of_rows.moments[i])
      copy_boxes(Backend<E>{}, scatter_boxes, Array<E>(state_of_rows.moments[i]).read(),
                 state.moment<E>(i, weights.shape));
  }
}

/// Runs a method's element-wise step over a parameter.
template <class E, class Step>
void run_step(Int count, const Step& step) {
  for_each(flat<E>(count), step);
}

template <class E>
void update_statistic(Array<E>& buffer, const StatisticUpdate& update) {
  const Out<E> values = buffer.edit();
  assign(flat<E>(buffer.size()), values,
         cells(buffer.read()) * update.keep + cells(Array<E>(update.values).read()) * update.take);
}

/// One call of an optimiser's `update`.
struct Update {
  const LeafGradients& gradients;
  const List<StatisticUpdate>& statistics;
  OptimizerState& optimizer_state;
  double learning_rate;
  bool touches_model = false;  // some leaf has a gradient, a statistic to update, or optimiser state
  bool has_trainable = false;  // some leaf is a trainable parameter
};

template <class Method, class Options, class E>
[[gnu::noinline]] void update_leaf(const Options& options, Update& update, const StoredRef<E>& leaf) {
  const LeafId id = leaf.array.trace.leaf();
  for (const StatisticUpdate& statistic : update.statistics) {
    if (statistic.buffer != id) continue;
    update.touches_model = true;
    update_statistic(leaf.array, statistic);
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
  const auto apply = [&](Array<E>& weights, ParameterState& its_state) {
    Method::apply(options, learning_rate, weight_decay, weights, Array<E>(gradient.values).read(), its_state);
  };
  if (gradient.make_dense == nullptr) apply(leaf.array, state);
  else update_rows<E>(leaf.array, state, gradient, apply);
}

inline void check_decay_rate(const char* optimizer, const char* option, double value) {
  if (!(value >= 0 && value < 1)) fail(optimizer, ": ", option, " must be at least 0 and under 1, but is ", value);
}

/// The base of the optimisers. `Method` has a `name`, `check(options)` and `apply(options, learning_rate, weight_decay,
/// weights, gradient, state)`.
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
    for_each_stored(model, "update",
                    [&](const std::string&, const auto& leaf) { update_leaf<Method>(options, update, leaf); });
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
