// The losses by RETURNN's names, and the layer classes that give a loss's values. A loss is summed over the batch for
// the optimiser, and reported over the target's frames.
#pragma once

#include "ragtag/netdict/losses/sequence_losses.hpp"
#include "ragtag/train/frame_statistics.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

struct LossClass {
  const char* name;
  const char* options;  // without those that every loss takes
  void (*build)(LossCall&);
};

inline constexpr const char* common_loss_options =
    "scale use_normalized_loss custom_norm_factor custom_inv_norm_factor use_flatten_frames";
inline constexpr const char* ce_options =
    "input_type label_smoothing label_smoothing_gaussian focal_loss_factor safe_log_opts time_limit use_fused";
inline constexpr const char* ctc_options =
    "target_collapse_repeated auto_clip_target_len output_in_log_space beam_width ctc_opts use_native use_viterbi "
    "skip_unfit focal_loss_factor";
inline constexpr const char* sampling_options = "num_sampled sampler remove_accidental_hits use_full_softmax";

inline void expected_loss_of(LossCall& c);

inline void priori_loss(LossCall& c) {
  c.find("priors");  // the layer's output is divided by them
  ce_loss(c);
}

inline constexpr LossClass loss_classes[] = {
    {"as_is", "as_error", as_is_loss},
    {"bin_ce", "pos_weight", bin_ce_loss},
    {"bleu", "", bleu_loss},
    {"ce", ce_options, ce_loss},
    {"ce_ctc", "", ce_ctc_loss},
    {"ctc", ctc_options, ctc_loss_of},
    {"ctc2", ctc_options, ctc2_loss},
    {"decode", "", decode_loss},
    {"deep_clustering", "embedding_dimension nr_of_sources", deep_clustering_loss},
    {"edit_distance", "label_map ctc_decode output_in_log_space debug_print", edit_distance_loss},
    {"entropy", "", entropy_loss},
    {"expected_loss",
     "loss loss_kind norm_scores norm_scores_stop_gradient subtract_average_loss loss_correction_grad_only "
     "divide_beam_size",
     expected_loss_of},
    {"fast_bw", "align_target align_target_key ctc_opts fsa staircase_seq_len_source sprint_opts tdp_scale",
     fast_bw_loss},
    {"generic_ce", "", generic_ce_loss},
    {"l1", "", l1_loss},
    {"mean_l1", "", mean_l1_loss},
    {"mse", "", mse_loss},
    {"neural_transducer", "", transducer_loss_of},
    {"priori", "priors input_type label_smoothing label_smoothing_gaussian focal_loss_factor time_limit use_fused",
     priori_loss},
    {"sampled_softmax", sampling_options, sampled_softmax_loss},
    {"sampling_loss", sampling_options, sampled_softmax_loss},
    {"search_score", "", search_score_loss},
    {"sprint", "sprint_opts trust_unnormalized prior_scale log_prior loss_like_ce ce_smoothing", sprint_loss},
    {"sse", "", sse_loss},
    {"sse_sigmoid", "pos_weight", bin_ce_loss},
    {"unsupervised", "d t b use_max", unsupervised_loss},
    {"via_layer", "align_layer error_signal_layer loss_wrt_to_act_in", via_layer_loss}};

/// `also_taken` are the options that the caller reads itself.
inline void build_loss(const std::string& kind, LossCall& c, std::string_view also_taken) {
  std::map<std::string, const LossClass*> by_name;
  for (const LossClass& each : loss_classes) by_name[each.name] = &each;
  const LossClass& entry = *look_up(by_name, kind, "loss");
  c.check_known(text(entry.options, " ", also_taken));
  entry.build(c);
}

/// Without a search, each sequence is a beam of one.
inline void expected_loss_of(LossCall& c) {
  LossCall inner(c.nested("loss"), c.layer, c.output);
  const std::string kind = inner.required_word("class");
  if (kind == "expected_loss") fail("an expected_loss cannot be inside another");
  build_loss(kind, inner, "class");
  inner.check_all_used();
  const Var& costs = c.one_of("loss_kind", "error value") == "error" ? inner.error : inner.loss;
  if (!costs) fail("the loss '", kind, "' has no such kind");
  const op::Risk risk{{c.flag("norm_scores", true), c.flag("norm_scores_stop_gradient", true),
                       c.flag("subtract_average_loss", true), c.flag("loss_correction_grad_only"),
                       c.flag("divide_beam_size", true)}};
  const Var each = sum_by_sequence(costs);
  const auto beam = is_beam(*each) ? each->origin() : nullptr;
  const List<Var> inputs{beam ? c.graph.var(beam->scores) : batch_of(each), each,
                         beam ? c.graph.var(beam->sources) : Var()};
  c.loss = c.graph.add(risk, inputs, {.dims = {{.role = Role::batch}}}, {.has_own_rows = true});
  c.frames = frame_count(c.loss);
}

inline void add_term(Call& call, const std::string& suffix, const Var& values, const Var& normalizer, double scale,
                     bool is_summed = true) {
  if (values)
    call.builder.program.terms.push_back(
        {call.full_name + suffix, total_of(values), normalizer, scale, is_summed, call.builder.only_on_eval});
}

inline void add_loss(Call& call, const Output& y) {
  LossCall c(call.nested("loss_opts"), call, y);
  build_loss(call.word("loss"), c, common_loss_options);
  if (const Json* count = c.find("custom_inv_norm_factor")) {
    const Var counts = call.operand_of(*count, "custom_inv_norm_factor");
    c.frames = reduced(counts, counts->all(), Reduction::sum);
  }
  if (c.has("custom_norm_factor")) c.frames = constant(c.graph, 1 / c.number("custom_norm_factor", 1));
  const double scale = call.number("loss_scale", 1) * c.number("scale", 1);
  add_term(call, "", c.loss, c.frames, scale, !c.flag("use_normalized_loss"));
  add_term(call, ":error", c.error, c.frames, 0);
  c.without_effect({"use_flatten_frames"});
  c.check_all_used();
}

inline Output loss_layer(Call& call) {
  LossCall c(call.nested("loss_opts_"), call, call.source());
  build_loss(call.required_word("loss_"), c, "");
  c.check_all_used();
  const Var& values = call.flag("use_error") ? c.error : c.loss;
  if (!values) fail("the loss '", call.word("loss_"), "' has no such values");
  const bool is_by_feature = values->has(Role::feature) && values->rank() == c.output.value->rank();
  Output y = is_by_feature ? reduced(values, {values->axis(Role::feature)}, Reduction::sum) : values;
  if (c.error) y.parts["error"] = c.error;
  return y;
}

inline Output softmax_cross_entropy_layer(Call& call) {
  call.check_no_sources();
  const Var logits = call.required_operand("logits");
  const Var x = moved_last(logits, {logits->inner_axis(call.value("axis", "F"))});
  const Var labels = labels_for(x.as(x->with_role(x->rank() - 1, Role::feature)), call.required_operand("targets"));
  return call.graph.add(op::CrossEntropy{}, {x, labels}, by_frame(x), liftable);
}

inline Output edit_distance_layer(Call& call) {
  call.check_no_sources();
  const Var a = call.required_operand("a");
  return edit_distances(a, call.required_operand("b"));
}

inline Output framewise_statistics_layer(Call& call) {
  const Output x = call.source();
  const op::CountFrames count{as_integer(call.required("sil_label_idx"), "sil_label_idx", 0)};
  if (call.integer("histogram_num_bins", FrameCounts::bins) != FrameCounts::bins) fail("histogram_num_bins must be 20");
  const std::string source = call.source_names()[0];
  const std::string target =
      call.word("target", call.scope.layers.contains(source) ? Call(call.scope, source).target_key() : "classes");
  if (call.scope.steps != nullptr) fail("it cannot be inside a loop");
  const Var scores = features_last(x.log());
  const Var counts = call.graph.add(count, {scores, labels_for(scores, call.data(target).value)}, layout_of({9}));
  const auto entry = [&](Int i) { return squeezed(sliced(counts, 0, {i, i + 1}), {0}); };
  for (Int first = 0; const std::string part : {":", ":silence ", ":speech "}) {
    add_term(call, part + "error", entry(first), entry(first + 2), 0);
    add_term(call, part + "ce", entry(first + 1), entry(first + 2), 0);
    first += 3;
  }
  return call.graph.add(op::Either{}, {x.value, counts}, *x.value);
}

inline constexpr LayerClass scoring_classes[] = {
    {"edit_distance", "a b", edit_distance_layer},
    {"framewise_statistics", "sil_label_idx histogram_num_bins", framewise_statistics_layer},
    {"loss", "loss_ loss_opts_ target_ use_error", loss_layer},
    {"sparse_softmax_cross_entropy_with_logits", "logits targets axis", softmax_cross_entropy_layer}};

}  // namespace RAGTAG_NAMESPACE::detail::net
