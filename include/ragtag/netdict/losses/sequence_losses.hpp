// The losses of whole sequences, and those that come from outside.
#pragma once

#include "ragtag/losses/bleu.hpp"
#include "ragtag/netdict/classes/search.hpp"
#include "ragtag/netdict/losses/frame_losses.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// `score(a, b)` of each pair of sequences.
inline Var pair_scores(const Var& a, const Var& b, std::function<double(const List<Int>&, const List<Int>&)> score) {
  const auto compute = [score = std::move(score)](const HostCall& call) {
    check_same("its inputs", call.shape(0)[0], call.shape(1)[0]);
    const List<List<Int>> others = call.sequences(1);
    HostArray y{call.output_shape(), {}};
    for (const List<Int>& own : call.sequences(0)) y.values.push_back(score(own, others[y.values.size()]));
    return y;
  };
  return on_host(a.graph(), a->pick({0}).dense(), {as_transcripts(a), as_transcripts(b)}, compute);
}

inline Var edit_distances(const Var& a, const Var& b) {
  return pair_scores(a, b, [](const List<Int>& x, const List<Int>& y) { return edit_distance(x, y); });
}

/// The blank is the last class.
inline Var ctc_decoded(const Var& logits, Int beam) {
  const Var x = as_sequences(logits);
  if (x->width() < 2) fail<ShapeError>("CTC needs a class beside the blank");
  const Layout layout = x->pick({0}).appended(x.graph().new_axis(Role::time)).with_classes(x->width() - 1);
  return x.graph().add(op::DecodeCtc{beam}, {x}, layout);
}

/// One label for each run of equal ones, unless that is `blank`.
inline Var without_repeats(const Var& labels, Int blank = -1) {
  return chosen_frames(as_transcripts(labels), labels, [blank](const List<Int>& own) {
    List<Int> firsts;
    for (Int i = 0; i < own.size(); ++i) {
      if (own[i] != blank && (i == 0 || own[i] != own[i - 1])) firsts.push_back(i);
    }
    return firsts;
  });
}

inline void add_ctc(LossCall& c, bool is_from_alignment) {
  const bool is_native = c.flag("use_native");
  if (is_native && (c.flag("target_collapse_repeated") || c.flag("auto_clip_target_len") || c.has("ctc_opts")))
    fail("with use_native, RETURNN ignores target_collapse_repeated, auto_clip_target_len and ctc_opts; leave one out");
  c.check_is("use_viterbi", false);
  Options more = c.nested("ctc_opts");
  more.check_is("ctc_merge_repeated", true);
  const bool collapses = more.flag("preprocess_collapse_repeated");
  const bool skips = more.flag("ignore_longer_outputs_than_inputs");
  more.check_all_used();

  const Var logits = as_sequences(c.flag("output_in_log_space") ? c.output.value : c.logits());
  const Var given = as_transcripts(c.target());
  const Var target = c.flag("target_collapse_repeated", is_from_alignment) ? without_repeats(given) : given;
  if (logits->width() != target->classes + 1)
    fail<ShapeError>("it has ", logits->width(), " outputs, but CTC needs one more than the target's ", target->classes,
                     " classes");
  const op::Ctc ctc{
      .options = {.zero_infinity = c.flag("skip_unfit") || skips || (is_native && c.layer.behavior_version() >= 30),
                  .clip_labels = c.flag("auto_clip_target_len")},
      .focal = c.number("focal_loss_factor", 0)};
  c.loss = c.graph.add(ctc, {logits, collapses ? without_repeats(target) : target}, logits->pick({0}));
  c.error = edit_distances(ctc_decoded(logits, smaller(c.integer("beam_width", 100, 1), 1000)), target);
}

inline void ctc_loss_of(LossCall& c) { add_ctc(c, false); }
inline void ctc2_loss(LossCall& c) { add_ctc(c, true); }

/// The last class is the blank of the frames' alignment.
inline void ce_ctc_loss(LossCall& c) {
  const Var target = c.target();
  add_cross_entropy(c, c.logits(), target);
  c.error = edit_distances(ctc_decoded(c.logits(), 1), without_repeats(target, target->classes - 1));
}

inline Var best_labels(const Var& y) { return y->classes > 0 ? y : arg_extreme_of(as_sequences(y), {2}, true); }

inline void edit_distance_loss(LossCall& c) {
  c.without_effect({"debug_print"});
  const Var target = c.target();
  const Var scores = c.flag("output_in_log_space") || !c.flag("ctc_decode") ? c.output.value : c.logits();
  const Json map = c.value("label_map", Json::object());
  if (!map.is_object()) fail("label_map must be an object from labels to labels, or to null");
  std::map<std::string, Int> replacements;  // -1 leaves a label out
  for (const auto& [label, other] : map.items())
    replacements[label] = other.is_null() ? -1 : as_integer(other, "label_map", 0);
  const auto mapped = [replacements](List<Int> labels) {
    for (Int& label : labels) {
      if (const auto found = replacements.find(std::to_string(label)); found != replacements.end())
        label = found->second;
    }
    labels.erase_if([](Int label) { return label < 0; });
    return labels;
  };
  c.error =
      pair_scores(c.flag("ctc_decode") ? ctc_decoded(scores, 1) : best_labels(scores), target,
                  [mapped](const List<Int>& a, const List<Int>& b) { return edit_distance(mapped(a), mapped(b)); });
}

inline void bleu_loss(LossCall& c) {
  c.error =
      pair_scores(best_labels(c.output.value), c.target(), [](const List<Int>& hypothesis, const List<Int>& reference) {
        Bleu sentence;
        sentence.add(hypothesis, reference);
        return -sentence.score();
      });
  c.frames = frame_count(c.error);
}

inline void deep_clustering_loss(LossCall& c) {
  const auto bins = [](const Var& x, Int width) {
    return merged_axes(split_in_two(as_sequences(x), 2, width), 1, 3, Role::time);
  };
  const Var embeddings = bins(c.output.value, c.size("embedding_dimension"));
  c.loss =
      c.graph.add(op::DeepClustering{}, {embeddings, bins(c.target(), c.size("nr_of_sources"))}, embeddings->pick({0}));
}

inline void fast_bw_loss(LossCall& c) {
  c.loss =
      aligned(c.output.log(), automata_for(c.layer, c), {.transition_scale = c.number("tdp_scale", 1)}, false).loss;
}

inline void sprint_loss(LossCall& c) {
  c.find("sprint_opts");
  if (!c.layer.builder.has_loss_callback) fail("the loss sprint needs NetOptions::external_loss");
  ExternalLossOptions options{!c.flag("trust_unnormalized"), {}, c.number("prior_scale", 1), c.flag("loss_like_ce")};
  for (const Json& each : c.list("log_prior")) options.log_prior.push_back(as_number(each, "log_prior"));
  const double share = c.number("ce_smoothing", 0);
  const Var logits = as_sequences(c.logits());
  const Var outside = c.graph.add(op::External{options}, {logits}, logits->pick({0}));
  if (share > 0) add_cross_entropy(c, logits, c.target());
  c.loss = share > 0 ? outside * (1 - share) + sum_by_sequence(c.loss) * share : outside;
}

inline void via_layer_loss(LossCall& c) {
  const Output& y = c.output;
  const bool is_alignment = c.has("align_layer");
  const char* const key = is_alignment ? "align_layer" : "error_signal_layer";
  const Output other = c.layer.layer(c.required_word(key));
  if (!other.loss) fail(key, " must name a layer that has a loss value, such as fast_bw");
  const Json wanted = c.value("loss_wrt_to_act_in", false);
  if (wanted != false && (!y.before_activation || (wanted.is_string() && wanted != y.activation)))
    fail("loss_wrt_to_act_in does not fit the activation '", y.activation, "'");
  const Var signal = shaped_like(is_alignment ? y.value - other.value : other.value, y.value);
  const Var receiver = wanted != false ? y.before_activation : y.value;
  c.loss = c.graph.add(op::Surrogate{}, {other.loss, receiver, signal}, y.value->pick({y.value->axis(Role::batch)}));
}

/// The output is [batch, time, one more than the labels, classes].
inline void transducer_loss_of(LossCall& c) {
  const Var logits = in_standard_order(c.output.before_activation ? c.logits() : c.output.value);
  const Var target = as_transcripts(c.target());
  if (logits->rank() != 4 || !logits->has(Role::batch) || (*logits)[3].size != target->classes + 1)
    fail<ShapeError>("it needs the batch, time, labels and ", target->classes + 1, " classes, but got ",
                     logits->described());
  c.loss = c.graph.add(op::Transducer{}, {logits, target}, logits->pick({0}));
}

/// Without a search, there is nothing to score.
inline void search_score_loss(LossCall& c) {
  if (!is_beam(*c.output.value)) return;
  c.loss = beam_scores(c.output.value) * -1;
  c.frames = frame_count(c.loss);
}

}  // namespace RAGTAG_NAMESPACE::detail::net
