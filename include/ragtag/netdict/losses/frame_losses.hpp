// What a loss is given, and the losses that compare each frame with its target.
#pragma once

#include "ragtag/netdict/classes/alignment.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// One number: how many frames there are, or without a time how many sequences.
inline Var frame_count(const Var& x) {
  const Axes counted = x->of_role(Role::batch) + x->of_role(Role::time);
  return host_number(x.graph(), {x}, [counted](const HostCall& call) { return call.shape(0).pick(counted).size(); });
}

/// For each sequence, or without a batch one number.
inline Var total_of(const Var& x) { return x ? sum_by_sequence(x) : x; }

struct LossCall : Options {
  Call& layer;
  Graph& graph;
  Output output;
  Var loss{};  // this or the error may be missing
  Var error{};
  Var frames;  // what the figures are divided by

  LossCall(Options options, Call& call, Output y)
      : Options(std::move(options)),
        layer(call),
        graph(call.graph),
        output(std::move(y)),
        frames(frame_count(output.value)) {}

  Var target() {
    Var value = layer.has("copy_output") ? layer.operand("copy_output")
                : layer.has("target_")   ? layer.data(layer.word("target_")).value
                                         : layer.target();
    value = for_rows_of(value, output.value);
    frames = frame_count(value);
    return value;
  }

  /// Before a softmax, or else the logarithm of the output.
  Var logits() const {
    return output.activation == "softmax" || output.activation == "exp" ? output.before_activation
                                                                        : safe_log_of(output.value);
  }

  /// The target with the output's axes; labels become one-hot.
  Var dense_target() {
    const Var t = target();
    if (t->classes > 0 && t->classes != output.value->dim())
      fail<ShapeError>("it has ", output.value->dim(), " outputs, but its target has ", t->classes, " classes");
    return shaped_like(t->classes > 0 ? one_hot_of(t) : t, output.value);
  }
};

/// The labels for the rows of scores whose classes come last.
inline Var labels_for(const Var& scores, const Var& target) {
  if (target->classes != scores->width())
    fail<ShapeError>("it has ", scores->width(), " outputs, but its target is ", target->described());
  return shaped_as(target, scores->without({scores->rank() - 1}), {scores});
}

/// Without a feature axis, so that no other is taken for it.
inline Layout by_frame(const Var& scores) { return scores->without({scores->rank() - 1}); }

inline void add_cross_entropy(LossCall& c, const Var& logits, const Var& target,
                              const CrossEntropyOptions& options = {}) {
  if (logits->classes > 0) fail("it needs scores, but got ", logits->described());
  const Var x = features_last(logits);
  if (target->classes == 0 && options.label_smoothing > 0) fail("label_smoothing needs labels as the target");
  check_probability("ce", "label_smoothing", options.label_smoothing);
  const Var wanted = target->classes > 0 ? labels_for(x, target) : shaped_like(target, x);
  c.loss = c.graph.add(op::CrossEntropy{options}, {x, wanted}, by_frame(x));
  if (target->classes > 0)
    c.error = combined_at(Operator::not_equal, arg_extreme_of(x, {x->rank() - 1}, true), wanted, wanted->all());
}

inline void ce_loss(LossCall& c) {
  const Output& y = c.output;
  const bool takes_logits =
      c.one_of("input_type", "prob logits", "prob") == "logits" || (c.layer.has("copy_input") && y.activation.empty());
  c.without_effect({"use_fused"});
  CrossEntropyOptions options{c.number("label_smoothing", 0),
                              c.flag("label_smoothing_gaussian") ? Smoothing::gaussian : Smoothing::other_classes,
                              c.number("focal_loss_factor", 0), !takes_logits && y.activation != "softmax"};
  Options safe_log = c.nested("safe_log_opts");
  const double least = safe_log.number("eps", least_probability);
  const bool passes_gradient = safe_log.flag("use_fake_grad", true);
  safe_log.check_all_used();
  Var scores = takes_logits || options.probabilities ? y.value : c.logits();
  if (options.probabilities && c.has("safe_log_opts")) scores = at_least(scores, least, passes_gradient);
  const Var target = c.target();
  add_cross_entropy(c, y.value, target, options);
  const Var error = c.error;
  add_cross_entropy(c, scores, target, options);
  if (options.probabilities) c.error = error;  // the floor may have made ties
  if (const auto limit = c.maybe_integer("time_limit", 1)) {
    const Var first = sliced(c.loss, c.loss->axis(Role::time), {.end = limit});
    c.loss = first * (c.frames / combined(Operator::maximum, frame_count(first), 1));
  }
}

inline void generic_ce_loss(LossCall& c) { add_cross_entropy(c, safe_log_of(c.output.value), c.target()); }

inline void decode_loss(LossCall& c) {
  if (c.output.logits_by_source.empty()) fail("the loss decode needs a softmax layer");
  Var total = constant(c.graph, 0);
  for (const Var& logits : c.output.logits_by_source) {
    add_cross_entropy(c, logits, c.target());
    total = total + c.loss;
  }
  add_cross_entropy(c, c.logits(), c.target());
  c.loss = total / static_cast<double>(c.output.logits_by_source.size());
}

/// A sequence without labels has an empty target.
inline void entropy_loss(LossCall& c) {
  const Var logits = as_sequences(c.logits());
  const Var target = as_transcripts(c.target());
  const auto plan = [](const HostCall& call) {
    const Axis time = call.shape(1)[1];
    return AxisMap{time, [time](const OutputEntry& entry) {
                     if (entry.length > 0 && entry.length != time.extent(entry.sequence))
                       fail<ShapeError>("sequence ", entry.sequence, " has ", time.extent(entry.sequence),
                                        " frames and ", entry.length, " labels");
                     entry.take(entry.position);
                   }};
  };
  add_cross_entropy(c, logits, mapped_along(target, 1, (*logits)[1], {logits}, plan));
  const Var has_labels = combined(Operator::greater, lengths_along(target, 1), 0);
  c.loss = selected(has_labels, c.loss, reduced(softmax_of(logits) * log_softmax_of(logits), {2}, Reduction::sum) * -1);
  c.error = c.error * has_labels;
  c.frames = frame_count(logits);
}

/// In training, a batch may come without its target.
inline void unsupervised_loss(LossCall& c) {
  const op::Unsupervised unlabelled{{c.number("d", 1), c.number("t", 1e-5), c.number("b", 0.1), c.flag("use_max")}};
  const Var logits = as_sequences(c.logits());
  const Var has_labels = host_number(c.graph, {}, [key = c.layer.target_key()](const HostCall& call) {
    return !is_training() || call.has_data(key) ? 1 : 0;
  });
  const auto on_labels = [&] {
    add_cross_entropy(c, logits, c.target());
    c.error = total_of(c.error);
    return reduced(c.loss, c.loss->all(), Reduction::sum);
  };
  c.loss = branched(has_labels, on_labels, [&] { return c.graph.add(unlabelled, {logits}, {}); });
  c.frames = selected(has_labels, frame_count(logits), constant(c.graph, 1));
}

inline void bin_ce_loss(LossCall& c) {
  const Var target = c.dense_target();
  const Var x = c.output.activation == "sigmoid" ? c.output.before_activation : c.output.value;
  const Var for_ones = target * applied(Function::softplus, x * -1) * c.number("pos_weight", 1);
  c.loss = (for_ones + (1 - target) * applied(Function::softplus, x)) / static_cast<double>(larger(x->dim(), 1));
}

inline Var difference_of(LossCall& c) { return c.output.value - c.dense_target(); }
inline double feature_count(const LossCall& c) { return static_cast<double>(larger(c.output.value->dim(), 1)); }

inline void l1_loss(LossCall& c) { c.loss = applied(Function::abs, difference_of(c)); }
inline void mean_l1_loss(LossCall& c) { c.loss = applied(Function::abs, difference_of(c)) / feature_count(c); }
inline void mse_loss(LossCall& c) { c.loss = applied(Function::square, difference_of(c)) / feature_count(c); }
inline void sse_loss(LossCall& c) {
  c.loss = applied(Function::square, difference_of(c)) / static_cast<double>(larger(c.target()->classes, 1));
}
inline void as_is_loss(LossCall& c) { (c.flag("as_error") ? c.error : c.loss) = c.output.value; }

inline void sampled_softmax_loss(LossCall& c) {
  const std::string sampler = c.one_of("sampler", "uniform log_uniform learned_unigram", "log_uniform");
  op::SampledSoftmax sampled{{c.integer("num_sampled", 128, 1),
                              sampler == "uniform"       ? Sampler::uniform
                              : sampler == "log_uniform" ? Sampler::log_uniform
                                                         : Sampler::unigram,
                              c.flag("remove_accidental_hits", true)}};
  const Var target = c.target();
  const auto& parameters = c.layer.builder.parameters[c.layer.full_name];
  if (!parameters.contains("W") || !parameters.contains("b") || sampled.options.samples > target->classes)
    fail("sampling needs a linear layer with a bias, and no more samples than classes");
  if (sampler == "learned_unigram") sampled.counts = c.layer.buffer("counts", {target->classes}, 1);
  const Var logits = features_last(c.output.before_activation ? c.output.before_activation : c.output.value);
  const auto in_full = [&] {
    add_cross_entropy(c, logits, target);
    c.error = total_of(c.error);
    return c.loss;
  };
  const auto by_samples = [&] {
    const Var x = features_last(c.layer.input());
    const Var weight =
        c.layer.flag("use_transposed_weights") ? parameters.at("W") : permuted(parameters.at("W"), {1, 0});
    const Var labels = shaped_as(target, by_frame(x), {x});
    return c.graph.add(sampled, {x, labels, weight, parameters.at("b")}, by_frame(x));
  };
  c.loss = c.flag("use_full_softmax") ? in_full() : branched(training_flag(c.graph), by_samples, in_full);
}

}  // namespace RAGTAG_NAMESPACE::detail::net
