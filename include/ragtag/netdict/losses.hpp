// The losses, by RETURNN's names. Each adds its terms to the run: summed over the batch for the optimiser, and
// reported over the target's frames.
#pragma once

#include "ragtag/losses/bleu.hpp"
#include "ragtag/losses/ctc_alignment.hpp"
#include "ragtag/losses/deep_clustering.hpp"
#include "ragtag/losses/expected_loss.hpp"
#include "ragtag/losses/regression.hpp"
#include "ragtag/losses/sampled_softmax.hpp"
#include "ragtag/losses/transducer.hpp"
#include "ragtag/losses/unsupervised.hpp"
#include "ragtag/netdict/alignment_layers.hpp"
#include "ragtag/netdict/feature_layers.hpp"
#include "ragtag/search/ctc_beam_search.hpp"

namespace ragtag::detail::net {

template <class E>
struct LossCall : Options {
  Call<E>& layer;
  Value<E> output;
  Value<E> loss{}, error{};  // each has the batch; either may be missing
  double frames = 0;

  LossCall(Options options, Call<E>& call, Value<E> y)
      : Options(std::move(options)), layer(call), output(std::move(y)), frames(frames_of(output)) {}

  static double frames_of(const Value<E>& x) {
    return static_cast<double>(x.has(Role::time)    ? x.shape.pick({0, x.find(Role::time)}).size()
                               : x.has(Role::batch) ? x.shape[0].size
                                                    : 1);
  }

  Value<E> target() {
    const Value<E> value = layer.find("copy_output") != nullptr ? layer.operand("copy_output") : layer.target();
    frames = frames_of(value);
    return value;
  }

  /// Before a softmax, or else the logarithm of the output.
  Value<E> logits() const {
    return output.activation == "softmax" || output.activation == "exp" ? output.dense(output.before_activation)
                                                                        : applied("safe_log", output);
  }

  /// The target with the output's axes; labels become one-hot.
  Value<E> dense_target() {
    const Value<E> t = target();
    if (t.classes == 0) return output.dense(shaped_like(t, output));
    const Value<E> labels = t.with_axis(t.rank(), {{}, t.classes}, Role::other),
                   positions = positions_along<E>(labels, t.rank());
    if (t.classes != output.dim())
      fail<ShapeError>("it has ", output.dim(), " outputs, but its target has ", t.classes, " classes");
    return output.dense(shaped_like(binary<Equal>(labels.dense(labels.numbers), positions), output));
  }
};

/// A value's frames as rows of [frames, classes].
template <class E>
struct FrameRows {
  Value<E> like;  // one number for each frame
  Tensor<E, Batch, Outputs> rows;

  explicit FrameRows(const Value<E>& input) {
    const Value<E> x = input.moved_last({input.axis(Role::feature)});
    const Axes front = Axes::range(0, x.rank() - 1);
    like = {Array<E>(x.shape.pick(front)), x.roles_of(front), 1};
    rows = Tensor<E, Batch, Outputs>(reshape(x.numbers, shape_of({like.numbers.size(), x.dim()})));
  }

  Tensor<Index<Outputs>, Batch> labels(const Value<E>& target) const {
    if (target.classes != size<Outputs>(rows))
      fail<ShapeError>("it has ", size<Outputs>(rows), " outputs, but its target is ", target.described());
    const Value<E> placed(shaped_like(target, like), like.roles, target.classes);
    return Tensor<Index<Outputs>, Batch>(
        (target.host_labels && like.rank() == target.rank() && like.rank() <= 2 ? target : placed)
            .labels()
            .viewed_as(shape_of({like.numbers.size()})));
  }

  template <class Any>
  Value<E> back(const Tensor<Any, Batch>& each) const {
    return like.dense(reshape(array_of(to<E>(each)), like.shape));
  }
};

template <class E>
Value<E> by_sequence(const auto& tensor) {
  return {array_of(to<E>(tensor)), {Role::batch}};
}

template <class E>
void add_cross_entropy(LossCall<E>& c, const Value<E>& logits, const Value<E>& target,
                       const CrossEntropyOptions& options = {}) {
  const FrameRows<E> x(logits);
  if (target.classes == 0) {
    if (options.label_smoothing > 0) fail("label_smoothing needs labels as the target");
    c.loss = x.back(cross_entropy<Outputs>(x.rows, FrameRows<E>(logits.dense(shaped_like(target, logits))).rows,
                                           {options.focal, options.probabilities}));
    return;
  }
  c.loss = x.back(cross_entropy(x.rows, x.labels(target), options));
  c.error = x.back(frame_errors(x.rows, x.labels(target)));
}

template <class E>
void ce_loss(LossCall<E>& c) {
  const bool takes_logits =
      c.one_of("input_type", {"prob", "logits"}, "prob") == "logits" || c.layer.find("copy_input") != nullptr;
  c.without_effect({"use_fused"});
  const bool fused = takes_logits || c.output.activation == "softmax";
  const CrossEntropyOptions options{c.number("label_smoothing", 0),
                                    c.flag("label_smoothing_gaussian") ? Smoothing::gaussian : Smoothing::other_classes,
                                    c.number("focal_loss_factor", 0), !fused};
  add_cross_entropy(c,
                    c.layer.find("copy_input") != nullptr ? c.layer.operand("copy_input")
                    : takes_logits || !fused              ? c.output
                                                          : c.logits(),
                    c.target(), options);
  if (const auto limit = c.maybe_integer("time_limit", 1)) {
    c.loss = c.loss.dense(slice_along(c.loss.numbers, c.loss.axis(Role::time), {.end = limit}));
    c.loss = c.loss * (c.frames / std::max(1.0, c.frames_of(c.loss)));
  }
}

template <class E>
void generic_ce_loss(LossCall<E>& c) {
  add_cross_entropy(c, applied("safe_log", c.output), c.target());
}

template <class E>
void decode_loss(LossCall<E>& c) {
  if (c.output.logits_by_source.empty()) fail("the loss decode needs a softmax layer");
  Value<E> total = constant<E>(0);
  for (const Array<E>& logits : c.output.logits_by_source) {
    add_cross_entropy(c, c.output.dense(logits), c.target());
    total = total + c.loss;
  }
  add_cross_entropy(c, c.logits(), c.target());
  c.loss = total / static_cast<double>(c.output.logits_by_source.size());
}

/// A sequence without labels has an empty target.
template <class E>
void entropy_loss(LossCall<E>& c) {
  const Value<E> logits = c.logits(), target = c.target();
  List<Int> labelled, others;
  for (Int i = 0; const Int length : lengths_along<E>(target, target.axis(Role::time)).integers())
    (length > 0 ? labelled : others).push_back(i++);
  add_cross_entropy(c, logits.taken(labelled), target.taken(labelled));
  const FrameRows<E> unlabelled(logits.taken(others));
  c.loss = {concat_arrays<E>(
                {sum_by_sequence(c.loss), sum_by_sequence(unlabelled.back(entropy<Outputs>(unlabelled.rows)))}, 0),
            {Role::batch}};
  c.frames = c.frames_of(logits);
}

template <class E>
void unsupervised_loss(LossCall<E>& c) {
  const UnsupervisedLossOptions options{c.number("d", 1), c.number("t", 1e-5), c.number("b", 0.1), c.flag("use_max")};
  const auto logits = sequences_of(c.logits());
  if (!is_training() || c.layer.scope.has_data(c.layer.target_key()))
    return add_cross_entropy(c, c.logits(), c.target());
  c.loss = {array_of(ragtag::unsupervised_loss(logits, options)), {}};
  c.frames = 1;
}

template <class E>
void bin_ce_loss(LossCall<E>& c) {
  const Value<E> target = c.dense_target();
  const FrameRows<E> x(c.output.activation == "sigmoid" ? c.output.dense(c.output.before_activation) : c.output);
  c.loss = x.back(binary_cross_entropy<Outputs>(x.rows, FrameRows<E>(target).rows));
}

template <class E>
void l1_loss(LossCall<E>& c) {
  c.loss = applied("abs", c.output - c.dense_target());
}
template <class E>
void mse_loss(LossCall<E>& c) {
  c.loss = applied("square", c.output - c.dense_target()) / static_cast<double>(larger(c.output.dim(), 1));
}
template <class E>
void sse_loss(LossCall<E>& c) {
  c.loss = applied("square", c.output - c.dense_target()) / static_cast<double>(larger(c.target().classes, 1));
}
template <class E>
void as_is_loss(LossCall<E>& c) {
  (c.flag("as_error") ? c.error : c.loss) = c.output;
}

/// The blank is the last class.
template <class E>
Tensor<E, Batch, Frames, WithBlank<Inputs>> with_blank(const Value<E>& logits) {
  return tensor_of<E, Batch, Frames, WithBlank<Inputs>>(logits, "its output");
}

/// Training decodes greedily, since a beam would take longer than the step.
template <class E>
auto ctc_decoded(const Value<E>& logits, Int beam) {
  const auto scores = with_blank(logits);
  return beam == 1 || is_training() ? ctc_greedy_decode<Positions>(scores)
                                    : ctc_beam_search<Positions>(scores, {.beam = beam}).labels;
}

template <class E>
Value<E> without_repeats(const Value<E>& labels) {
  const List<Int> values = labels.integers();
  List<int> keep(values.size(), 1);
  for (Int sequence = 0; sequence < labels.shape[0].size; ++sequence) {
    for (Int i = labels.shape.start(sequence) + 1; i < labels.shape.start(sequence + 1); ++i)
      keep[i] = values[i] != values[i - 1] ? 1 : 0;
  }
  return labels.with(compress_along(labels.numbers, 1, labels.shape, keep));
}

template <bool from_alignment, class E>
void ctc_loss_of(LossCall<E>& c) {
  c.without_effect({"use_native"});
  const Value<E> logits = c.flag("output_in_log_space") ? c.output : c.logits(), given = c.target();
  transcripts_of(given);
  const Value<E> target = c.flag("target_collapse_repeated", from_alignment) ? without_repeats(given) : given;
  if (logits.dim() != target.classes + 1)
    fail<ShapeError>("it has ", logits.dim(), " outputs, but CTC needs one more than the target's ", target.classes,
                     " classes");
  const CtcOptions options{.zero_infinity = c.flag("skip_unfit"), .clip_labels = c.flag("auto_clip_target_len")};
  if (const double focal = c.number("focal_loss_factor", 0); focal > 0) {
    const auto shares = ctc_soft_align(with_blank(logits), transcripts_of(target), options).alignment;
    c.loss =
        by_sequence<E>(sum<Frames>(cross_entropy<WithBlank<Inputs>>(with_blank(logits), shares, {.focal = focal})));
  } else {
    c.loss = by_sequence<E>(ctc_loss(with_blank(logits), transcripts_of(target), options));
  }
  c.error = by_sequence<E>(
      edit_distance(ctc_decoded(logits, smaller(c.integer("beam_width", 100, 1), 1000)), transcripts_of(target)));
}

/// The last class is the blank of the frames' alignment.
template <class E>
void ce_ctc_loss(LossCall<E>& c) {
  const Value<E> target = c.target();
  add_cross_entropy(c, c.logits(), target);
  Array<Label> said = collapse_alignment(array_of(transcripts_of(target)), static_cast<Label>(target.classes - 1), {});
  said.classes = target.classes - 1;
  c.error = by_sequence<E>(edit_distance(ctc_decoded(c.logits(), 1), Tensor<Index<Inputs>, Batch, Positions>(said)));
}

template <class E>
void edit_distance_loss(LossCall<E>& c) {
  Value<E> target = c.target(), heard = c.output;
  const bool in_log_space = c.flag("output_in_log_space");
  if (c.flag("ctc_decode")) heard = value_of<E>(ctc_decoded(in_log_space ? c.output : c.logits(), 1));
  else if (heard.classes == 0) heard = value_of<E>(argmax<Outputs>(sequences_of(heard)));
  const Json map = c.value("label_map", Json::object());
  if (!map.is_object()) fail("label_map must be an object from labels to labels, or to null");
  const auto mapped = [&](std::span<const Label> labels) {
    std::vector<Int> result;
    for (const Label label : labels) {
      const Json other = map.value(std::to_string(label), Json(label));
      if (!other.is_null()) result.push_back(as_integer(other, "label_map"));
    }
    return result;
  };
  c.error = by_sequence<E>(score_pairs("edit_distance", transcripts_of(heard), transcripts_of(target),
                                       [&](auto a, auto b) { return edit_distance(mapped(a), mapped(b)); }));
}

template <class E>
void bleu_loss(LossCall<E>& c) {
  c.error = by_sequence<E>(bleu(
                transcripts_of(c.output.classes > 0 ? c.output : value_of<E>(argmax<Outputs>(sequences_of(c.output)))),
                transcripts_of(c.target()))) *
            -1;
  c.frames = static_cast<double>(c.error.shape[0].size);
}

template <class E>
void deep_clustering_loss(LossCall<E>& c) {
  const auto bins = [](const Value<E>& x, Int width) {
    const Array<E> frames = array_of(sequences_of(x));
    return reshape(frames, merged(split_axis(frames.shape, 2, {{{}, -1}, {{}, width}}), 1, 3));
  };
  const Tensor<E, Batch, Frames, Inputs> embeddings(bins(c.output, c.size("embedding_dimension")));
  c.loss = by_sequence<E>(ragtag::deep_clustering_loss<Inputs, Outputs>(
      embeddings, Sequences<E>(bins(c.target(), c.size("nr_of_sources")))));
}

template <class E>
void fast_bw_loss(LossCall<E>& c) {
  const Value<E> scores = log_of(c.output).in_standard_order();
  const AutomatonOptions options{.transition_scale = c.number("tdp_scale", 1)};
  c.loss =
      by_sequence<E>(forward_backward<Outputs>(sequences_of(scores), automata_for(c.layer, c, scores), options).loss);
}

template <class E>
void sprint_loss(LossCall<E>& c) {
  c.find("sprint_opts");
  if (!c.layer.run.options.external_loss) fail("the loss sprint needs NetOptions::external_loss");
  ExternalLossOptions options{!c.flag("trust_unnormalized"), {}, c.number("prior_scale", 1), c.flag("loss_like_ce")};
  for (const Json& each : as_list(c.value("log_prior", Json::array())))
    options.log_prior.push_back(as_number(each, "log_prior"));
  const double share = c.number("ce_smoothing", 0);
  const Value<E> outside = by_sequence<E>(external_loss(sequences_of(c.logits()), tags_for(c.layer.run, c.output),
                                                        c.layer.run.options.external_loss, options));
  if (share > 0) add_cross_entropy(c, c.logits(), c.target());
  c.loss = share > 0 ? outside * (1 - share) + Value<E>(sum_by_sequence(c.loss), {Role::batch}) * share : outside;
}

template <class E>
void via_layer_loss(LossCall<E>& c) {
  const bool aligned = c.find("align_layer") != nullptr;
  const char* const key = aligned ? "align_layer" : "error_signal_layer";
  const Value<E> other = c.layer.layer(as_word(c.required(key), key));
  if (!other.loss) fail(key, " must name a layer that has a loss value, such as fast_bw");
  const Json wanted = c.value("loss_wrt_to_act_in", false);
  if (wanted != false && (!c.output.before_activation || (wanted.is_string() && wanted != c.output.activation)))
    fail("loss_wrt_to_act_in does not fit the activation '", c.output.activation, "'");
  const auto rows = [](const Array<E>& x) {
    return typed<Tensor<E, Batch, Frames>>("via_layer", reshape(x, merged(x.shape, 1, x.shape.rank())));
  };
  c.output.axis(Role::batch);
  const Array<E> signal = shaped_like(aligned ? c.output - other : other, c.output);
  c.loss = by_sequence<E>(surrogate_loss(Tensor<E, Batch>(other.loss),
                                         rows(wanted != false ? c.output.before_activation : c.output.numbers),
                                         rows(signal)));
}

template <class E>
void sampled_softmax_loss(LossCall<E>& c) {
  const std::string sampler = c.one_of("sampler", {"uniform", "log_uniform", "learned_unigram"}, "log_uniform");
  const SampledSoftmaxOptions options{c.integer("num_sampled", 128, 1),
                                      sampler == "uniform"       ? Sampler::uniform
                                      : sampler == "log_uniform" ? Sampler::log_uniform
                                                                 : Sampler::unigram,
                                      c.flag("remove_accidental_hits", true)};
  const bool samples = !c.flag("use_full_softmax") && is_training();
  const Value<E> target = c.target();
  const auto& parameters = c.layer.run.used[c.layer.full_name];
  if (!parameters.contains("W") || !parameters.contains("b") || options.samples > target.classes)
    fail("sampling needs a linear layer with a bias, and no more samples than classes");
  const Array<E>* counts = options.sampler == Sampler::unigram
                               ? &c.layer.leaf("counts", {target.classes}, init::constant(1), {.is_buffer = true}).array
                               : nullptr;
  if (!samples)
    return add_cross_entropy(c, c.output.before_activation ? c.output.dense(c.output.before_activation) : c.output,
                             target);
  const FrameRows<E> x(concatenated(c.layer.sources())), y(c.output);
  const Array<E> weight =
      c.layer.flag("use_transposed_weights") ? parameters.at("W") : permute(parameters.at("W"), {1, 0});

  c.loss = y.back(Tensor<E, Batch>(sampled_loss(array_of(x.rows), array_of(y.labels(target)), weight,
                                                parameters.at("b"), counts, options, c.layer.key())));
}

/// The output is [batch, time, one more than the labels, classes].
template <class E>
void transducer_loss_of(LossCall<E>& c) {
  const auto logits = tensor_of<E, Batch, Frames, Positions, WithBlank<Inputs>>(
      c.output.before_activation ? c.logits() : c.output, "its output");
  c.loss = by_sequence<E>(transducer_loss(logits, transcripts_of(c.target())));
}

template <class E>
void expected_loss_of(LossCall<E>& c);

template <class E>
const std::map<std::string, void (*)(LossCall<E>&)>& losses() {
  static const std::map<std::string, void (*)(LossCall<E>&)> table{{"as_is", as_is_loss<E>},
                                                                   {"bin_ce", bin_ce_loss<E>},
                                                                   {"bleu", bleu_loss<E>},
                                                                   {"ce", ce_loss<E>},
                                                                   {"ce_ctc", ce_ctc_loss<E>},
                                                                   {"ctc", ctc_loss_of<false, E>},
                                                                   {"ctc2", ctc_loss_of<true, E>},
                                                                   {"decode", decode_loss<E>},
                                                                   {"deep_clustering", deep_clustering_loss<E>},
                                                                   {"edit_distance", edit_distance_loss<E>},
                                                                   {"entropy", entropy_loss<E>},
                                                                   {"expected_loss", expected_loss_of<E>},
                                                                   {"fast_bw", fast_bw_loss<E>},
                                                                   {"generic_ce", generic_ce_loss<E>},
                                                                   {"l1", l1_loss<E>},
                                                                   {"mse", mse_loss<E>},
                                                                   {"neural_transducer", transducer_loss_of<E>},
                                                                   {"priori", ce_loss<E>},
                                                                   {"sampled_softmax", sampled_softmax_loss<E>},
                                                                   {"sampling_loss", sampled_softmax_loss<E>},
                                                                   {"sprint", sprint_loss<E>},
                                                                   {"sse", sse_loss<E>},
                                                                   {"sse_sigmoid", bin_ce_loss<E>},
                                                                   {"unsupervised", unsupervised_loss<E>},
                                                                   {"via_layer", via_layer_loss<E>}};
  return table;
}

/// Without a search, each sequence is a beam of one.
template <class E>
void expected_loss_of(LossCall<E>& c) {
  LossCall<E> inner(c.nested("loss"), c.layer, c.output);
  const std::string kind = as_word(inner.required("class"), "class");
  if (kind == "expected_loss") fail("an expected_loss cannot be inside another");
  look_up(losses<E>(), kind, "loss")(inner);
  inner.check_all_used();
  const Value<E>& costs = c.one_of("loss_kind", {"error", "value"}) == "error" ? inner.error : inner.loss;
  if (!costs) fail("the loss '", kind, "' has no such kind");
  const ExpectedLossOptions options{c.flag("norm_scores", true), c.flag("norm_scores_stop_gradient", true),
                                    c.flag("subtract_average_loss", true), c.flag("loss_correction_grad_only"),
                                    c.flag("divide_beam_size", true)};
  const Array<E> each = sum_by_sequence(costs);
  Hypotheses<Inputs, Positions> rows;
  rows.sources = c.output.beam ? c.output.beam->sources : all_rows(each.size());
  const auto grouped = [&](const Array<E>& x) { return rows.template grouped<Frames>(Tensor<E, Batch>(x)); };
  c.loss = by_sequence<E>(expected_loss<Frames>(
      grouped(c.output.beam ? c.output.beam->scores : filled<E>(each.shape, 0)), grouped(each), options));
  c.frames = static_cast<double>(c.loss.shape[0].size);
}

template <class E>
void add_loss(Call<E>& call, const Value<E>& y) {
  LossCall<E> c(call.nested("loss_opts"), call, y);
  look_up(losses<E>(), call.word("loss"), "loss")(c);
  const double scale = call.number("loss_scale", 1) * c.number("scale", 1);
  const bool summed = !c.flag("use_normalized_loss");
  c.without_effect({"use_flatten_frames"});
  if (call.word("loss") == "priori") c.find("priors");
  c.check_all_used();
  const auto total = [](const Value<E>& x) {
    return x.has(Role::batch) ? sum_by_sequence(x) : sum_over(x.numbers, x.shape.all());
  };
  if (c.loss) call.run.terms.push_back({call.full_name, total(c.loss), c.frames, scale, summed});
  if (c.error) call.run.terms.push_back({call.full_name + ":error", total(c.error).detached(), c.frames, 0});
}

template <class E>
Value<E> framewise_statistics_layer(Call<E>& call) {
  const Value<E> x = call.sources(1, 1)[0];
  const Int silence = as_integer(call.required("sil_label_idx"), "sil_label_idx", 0);
  if (call.integer("histogram_num_bins", FrameCounts::bins) != FrameCounts::bins) fail("histogram_num_bins must be 20");
  const FrameRows<E> rows(log_of(x));
  const std::string source = call.source_names()[0];
  const std::string target =
      call.word("target", call.scope.layers.contains(source) ? Call<E>(call.scope, source).target_key() : "classes");
  const FrameStatistics found = call.run.inputs.statistics[call.full_name] =
      frame_statistics(rows.rows, rows.labels(call.data(target)), silence);
  for (const auto& [part, counts] :
       {std::pair{":", found.all}, {":silence ", found.silence}, {":speech ", found.speech}}) {
    const auto frames = static_cast<double>(counts.frames);
    call.run.terms.push_back({text(call.full_name, part, "error"),
                              filled<E>(scalar_shape(), static_cast<double>(counts.errors)), frames, 0});
    call.run.terms.push_back(
        {text(call.full_name, part, "ce"), filled<E>(scalar_shape(), counts.summed_cross_entropy), frames, 0});
  }
  return x;
}

}  // namespace ragtag::detail::net
