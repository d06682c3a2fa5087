// The layer classes around automata and alignments.
#pragma once

#include "ragtag/io/openfst.hpp"
#include "ragtag/netdict/build/call.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// An automaton for each sequence, which is made from the numbers or the lengths of a value. With no `make`, the
/// program's callback gives them.
struct Automata {
  Var source{};
  std::function<std::vector<Automaton>(const HostCall&)> make{};  // it sees `source` as its input 1
};

inline Var as_transcripts(const Var& labels) {
  if (labels->classes == 0 || labels->rank() != 2 || !labels->has(Role::batch))
    fail<ShapeError>("it needs sequences of labels, but got ", labels->described());
  return labels;
}

/// [batch, time, classes]
inline Var as_sequences(const Var& x) {
  const Var ordered = in_standard_order(x);
  if (ordered->rank() != 3 || !x->has(Role::batch) || x->classes > 0)
    fail<ShapeError>("it needs the batch, time and classes, but got ", x->described());
  return ordered;
}

inline Automata automata_of_labels(const Var& labels, std::function<Automaton(const List<Int>&)> make) {
  return {as_transcripts(labels), [make = std::move(make)](const HostCall& call) {
            std::vector<Automaton> all;
            for (const List<Int>& own : call.sequences(1)) all.push_back(make(own));
            return all;
          }};
}

inline Automata ctc_automata(const Var& labels, Int blank) {
  return automata_of_labels(labels, [blank](const List<Int>& own) { return ctc_automaton(own, blank); });
}

inline Automata staircase_automata(const Var& x, const StaircaseOptions& options) {
  return {lengths_along(x, x->axis(Role::time)), [options](const HostCall& call) {
            std::vector<Automaton> all;
            for (const Int length : call.integers(1)) all.push_back(staircase_automaton(length, options));
            return all;
          }};
}

inline Output fsa_layer(Call& call) {
  Output y = call.source();
  const std::string kind = call.one_of("kind", "ctc hmm staircase openfst", "ctc");
  if (kind == "ctc") {
    y.hint = ctc_automata(y.value, call.integer("blank_idx", y.value->classes, 0));
  } else if (kind == "hmm") {
    const HmmOptions costs{call.number("loop", 0), call.number("forward", 0), call.number("skip", math::infinity)};
    y.hint = automata_of_labels(y.value, [costs](const List<Int>& own) { return hmm_automaton(own, costs); });
  } else if (kind == "staircase") {
    y.hint = staircase_automata(y.value, {call.integer("max_skip", max_size, 0), call.flag("with_loop")});
  } else {
    const Automaton shared = parse_openfst(call.required_word("text"), {call.flag("acceptor")});
    y.hint = Automata{batch_of(y.value), [shared](const HostCall& host) {
                        return std::vector(static_cast<std::size_t>(host.shape(1)[0].size), shared);
                      }};
  }
  return y;
}

/// `o` are a layer's options, or a loss's.
inline Automata automata_for(Call& call, Options& o) {
  const std::string kind = o.one_of("align_target", "ctc staircase fsa sprint", o.has("fsa") ? "fsa" : "sprint");
  if (kind == "ctc") {
    const Var target = call.data(o.word("align_target_key", call.target_key())).value;
    Options ctc = o.nested("ctc_opts");
    const Int blank = ctc.integer("blank_idx", target->classes, 0);
    ctc.check_all_used();
    return ctc_automata(target, blank);
  }
  if (kind == "staircase") return staircase_automata(call.layer(o.required_word("staircase_seq_len_source")).value, {});
  if (kind == "sprint") {
    o.find("sprint_opts");
    if (!call.builder.has_automaton_callback)
      fail("it needs an align_target, or NetOptions::automaton_of in place of Sprint");
    return {};
  }
  const Output graph = call.layer(o.required_word("fsa"));
  const auto* const automata = std::any_cast<Automata>(&graph.hint);
  if (automata == nullptr) fail("fsa must name a layer of the class fsa");
  return *automata;
}

/// The soft alignment, or the labels of the best path, with each sequence's loss.
inline Output aligned(const Var& log_scores, const Automata& automata, const AutomatonOptions& options,
                      bool is_viterbi) {
  const Var x = as_sequences(log_scores);
  const Layout alignment = is_viterbi ? x->pick({0, 1}).with_classes((*x)[2].is_fixed() ? (*x)[2].size : max_size) : *x;
  const List<Var> results = x.graph().add_with_outputs(op::Align{automata.make, options, is_viterbi},
                                                       {x, automata.source}, {alignment, x->pick({0})});
  Output y = results[0];
  y.loss = results[1];
  return y;
}

inline Var log_scores_of(Call& call, const char* usual_kind) {
  const Output x = call.whole_input();
  return applied(Function::stop_gradient,
                 call.one_of("input_type", "log_prob prob", usual_kind) == "prob" ? x.log() : x.value);
}

inline Output fast_bw_layer(Call& call) {
  const Var scores = log_scores_of(call, "log_prob");
  const AutomatonOptions options{false, call.number("am_scale", 1), call.number("tdp_scale", 1),
                                 call.number("min_prob", 0)};
  return aligned(scores, automata_for(call, call), options, call.flag("viterbi"));
}

inline Int blank_of(Options& o, const char* key, Int classes) {
  const Int given = o.integer(key, -1, -classes);
  if (given >= classes) fail(key, " cannot be ", given, ": there are ", classes, " classes");
  return given < 0 ? given + classes : given;
}

inline Output forced_align_layer(Call& call) {
  const Var scores = log_scores_of(call, nullptr);
  call.one_of("topology", "ctc");
  call.without_effect({"blank_included"});
  Output y =
      aligned(scores, ctc_automata(call.required_operand("align_target"), blank_of(call, "blank_idx", scores->width())),
              {}, true);
  y.parts["scores"] = y.loss * -1;
  return y;
}

inline Output ctc_loss_layer(Call& call) {
  call.check_no_sources();
  call.check_is("label_loop", true);
  const Var logits = call.required_operand("logits");
  const Automata automata =
      ctc_automata(call.required_operand("targets"), blank_of(call, "blank_index", logits->width()));
  const Var scores = call.flag("logits_normalized") ? logits : log_softmax_of(logits);
  if (!call.flag("max_approx")) return aligned(scores, automata, {}, false).loss;
  const Var path = aligned(applied(Function::stop_gradient, scores), automata, {}, true).value;
  return sum_by_sequence(gathered(as_sequences(scores), 2, path)) * -1;
}

inline constexpr LayerClass alignment_classes[] = {
    {"ctc_loss", "logits targets logits_normalized blank_index max_approx label_loop", ctc_loss_layer},
    {"fast_bw",
     "align_target align_target_key ctc_opts fsa staircase_seq_len_source sprint_opts input_type am_scale tdp_scale "
     "min_prob viterbi",
     fast_bw_layer},
    {"forced_align", "align_target topology input_type blank_idx blank_included", forced_align_layer},
    {"fsa", "kind blank_idx loop forward skip max_skip with_loop text acceptor", fsa_layer}};

}  // namespace RAGTAG_NAMESPACE::detail::net
