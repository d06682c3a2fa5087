// The layer classes that choose labels, and those that read a search's results.
#pragma once

#include "ragtag/netdict/build/loop_body.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

inline Var log_probabilities(Call& call, Int classes) {
  const Output x = call.source();
  const std::string kind = call.one_of("input_type", "prob log_prob logits", "prob");
  const Var scores = kind == "prob" ? x.log() : kind == "logits" ? log_softmax_of(x.value) : x.value;
  if (scores->rank() != 1 + scores->of_role(Role::batch).size() || (classes > 0 && scores->dim() != classes))
    fail<ShapeError>("it needs ", classes, " scores for each sequence, but got ", scores->described());
  return scores;
}

/// The target's label in this step. It may be a layer's from outside the loop.
inline Var target_label(Call& call) {
  const Var target = call.target();
  Stepping& steps = *call.scope.steps;
  const bool is_whole = target->has(Role::time) && call.graph.loop_of(target) != steps.loop.number;
  const std::string key = call.target_key();
  if (steps.target.empty() && !key.starts_with("layer:")) steps.target = key;
  if (steps.target.empty() && key.starts_with("layer:base:")) steps.target = "layer:" + key.substr(11);
  return is_whole ? steps.loop.frames_of(target, target->axis(Role::time)) : target;
}

inline Var sampled_label(const Var& scores) {
  const auto draw = [](const HostCall& call) {
    const List<double> all = call.numbers(0);
    const Int classes = call.shape(0).back().size;
    Rng rng = call.rng();
    HostArray y{call.output_shape(), {}};
    for (Int first = 0; first < all.size(); first += classes) {
      const List<Label> label = sample_label(all.data() + first, classes, {}, rng);
      y.values.push_back(label.empty() ? 0 : label[0]);
    }
    return y;
  };
  return on_host(scores.graph(), scores->pick({0}).with_classes(scores->dim()), {scores}, draw,
                 scores.graph().stepwise());
}

/// Scheduled sampling (Bengio and others, 2015).
inline Var sampled_or_target(Call& call, Int classes) {
  Options options(call.required("scheduled_sampling").is_object() ? call.find("scheduled_sampling") : nullptr, "");
  const double share = options.number("gold_mixin_prob", 0);
  options.check_all_used();
  const Var target = target_label(call);
  const Var label = sampled_label(call.loop().in_step(log_probabilities(call, classes)));
  const auto toss = [share](const HostCall& host) {
    Rng rng = host.rng();
    HostArray y{host.output_shape(), {}};
    for (Int i = 0; i < y.shape.size(); ++i) y.values.push_back(rng.uniform() < share ? 1 : 0);
    return y;
  };
  return share > 0 ? selected(on_host(call.graph, label->dense(), {label}, toss), target, label) : label;
}

inline Var searched_label(Call& call, const op::Choose& choose, Int classes) {
  Stepping& steps = *call.scope.steps;
  if (steps.loop.is_closed()) fail("the loop's output does not need this choice; give it is_output_layer");
  if (is_beam(*steps.loop.rows)) fail("a search cannot follow another; put a `decide` layer between");
  const Var scores = steps.loop.in_step(log_probabilities(call, classes) * call.number("prob_scale", 1));
  const bool cheats = call.value("cheating", false) != false;
  const Var gold = cheats ? steps.loop.in_step(target_label(call)) : Var();
  const Layout by_row = scores->pick({0});
  const List<Var> results = call.graph.add_with_outputs(
      choose, {scores, gold}, {by_row.with_classes(scores->dim()), by_row}, call.graph.stepwise());
  steps.loop.choices.push_back(results[0]);
  steps.chosen = steps.chosen ? steps.chosen + results[1] : results[1];
  steps.is_normalized = steps.is_normalized || choose.length_exponent != 0;
  steps.runs_free = true;
  steps.cheats = steps.cheats || cheats;
  return results[0];
}

inline op::Choose choice_options(Call& call) {
  constexpr Int widest_beam = 10'000;
  if (call.size("beam_size") > widest_beam) fail("beam_size may be at most ", widest_beam);
  const Json cheating = call.value("cheating", false);
  if (!cheating.is_boolean() && cheating != "exclusive") fail(R"(cheating must be true, false or "exclusive")");
  const double exponent = call.number("length_normalization_exponent", 1);
  if (!(exponent >= 0)) fail("length_normalization_exponent must not be negative");
  call.check_is("base_beam_score_scale", 1);
  call.check_is("random_sample_scale", 0);
  call.without_effect({"explicit_search_source", "explicit_search_sources"});
  call.number("prob_scale", 1);
  call.source_names();
  return {.beam = call.size("beam_size"),
          .length_exponent = call.flag("length_normalization", true) ? exponent : 0,
          .excludes_gold = cheating == "exclusive",
          .keeps_beams = call.flag("keep_beams")};
}

inline Output choice_layer(Call& call) {
  Loop& loop = call.loop();
  const op::Choose choose = choice_options(call);
  const bool searches = call.flag("search", call.scope.searches);
  const bool samples = call.value("scheduled_sampling", false) != false;
  const bool adds_scores = call.flag("add_to_beam_scores", call.scope.searches);
  if (call.one_of("input_type", "prob log_prob logits regression", "prob") == "regression") {
    if (choose.beam != 1 || samples || call.source_names().size() != 1)
      fail("regression needs one source, a beam_size of 1, and no scheduled_sampling");
    call.builder.plan.searches = true;
    if (!searches)
      call.builder.postpone(call.scope.steps,
                            [&scope = call.scope, sources = call.source_names()] { scope.get(sources.at(0)); });
    if (searches && !call.scope.is_sketch) call.scope.steps->runs_free = true;
    return searches ? call.source() : target_label(call);
  }
  const Int classes = call.is_null("target") ? call.stated_size().value_or(0) : call.target_size();
  if (call.scope.is_sketch) {
    const Var zeros = loop.step_number();
    return zeros.as(zeros->with_classes(classes > 0 ? classes : call.source().value->width()));
  }
  call.builder.plan.searches = true;
  if (searches && !adds_scores && call.has("add_to_beam_scores"))
    fail("in a search, add_to_beam_scores cannot be false");
  if (searches) return searched_label(call, choose, classes);
  if (samples) return sampled_or_target(call, classes);

  // The scores are not needed here, but they have parameters, and they may depend on the label.
  call.builder.postpone(call.scope.steps, [&scope = call.scope, name = call.name, classes, adds_scores] {
    Call again(scope, name);
    const Placed placed(again.graph, scope.place(name));
    naming_errors(again.full_name, [&] {
      log_probabilities(again, classes);
      if (adds_scores && (is_beam(*scope.steps->loop.rows) || !scope.steps->loop.choices.empty()))
        fail("a choice that does not search cannot add to a beam's scores; set add_to_beam_scores to false");
    });
    again.info.name = again.full_name;
    scope.builder.plan.list(again.info);
  });
  return target_label(call);
}

inline Output decide_layer(Call& call) {
  Output x = call.source();
  const bool normalizes = call.flag("length_normalization");
  if (!is_beam(*x.value)) return x;
  Graph& graph = call.graph;
  const auto beam = x.value->origin();
  const Var lengths = normalizes ? lengths_along(x.value, x.value->axis(Role::time)) : Var();
  const auto find_best = [](const HostCall& host) {
    const List<Int> sources = host.integers(0);
    List<double> scores = host.numbers(1);
    for (Int row = 0; const double length : host.has(2) ? host.numbers(2) : List<double>{}) scores[row++] /= length;
    List<double> best;
    for (Int row = 0; row < sources.size(); ++row) {
      if (sources[row] == best.size()) best.push_back(static_cast<double>(row));
      if (scores[row] > scores[static_cast<Int>(best.back())]) best.back() = static_cast<double>(row);
    }
    return HostArray{shape_of({best.size()}), best};
  };
  const Var sources = graph.var(beam->sources);
  const Var rows =
      on_host(graph, *sources, {sources, graph.var(beam->ranking), lengths}, find_best, {.has_own_rows = true});
  return x.mapped([&](const Var& y) {
    return is_beam(*y) ? graph.add(op::TakeRows{}, {y, rows}, y->with(0, (*sources)[0]), {.has_own_rows = true}) : y;
  });
}

/// The log probability of each hypothesis that `x` has a row for.
inline Var beam_scores(const Var& x) {
  if (!is_beam(*x)) fail("its input is not the result of a search; give it only_on_search");
  if (x->origin()->is_normalized)
    fail("RETURNN's scores with length_normalization depend on the batch; set that to false");
  return x.graph().var(x->origin()->scores);
}

inline Output beam_scores_layer(Call& call) {
  const Var x = call.source().value;
  const bool will_search = !call.scope.searches && call.builder.plan.searches && !is_beam(*x);
  return will_search ? batch_of(x) : beam_scores(x);
}

/// The whole of a target, also inside a loop.
inline Var whole_target(Call& call) {
  const std::string key = call.target_key();
  const Var target = key.starts_with("layer:") ? call.target() : call.scope.steps->outside->data_key(key).value;
  if (target->rank() != 2 || target->axis(Role::time) != 1)
    fail("its target must be sequences of labels, but is ", target->described());
  return target;
}

/// From the edit distances of some labels to each beginning of the target, to those with one label more.
inline List<Int> next_distances(const List<Int>& row, Int label, const List<Int>& target) {
  if (row.size() != target.size() + 1) fail<ShapeError>("its distances are not those to its target");
  List<Int> next{row[0] + 1};
  for (Int i = 0; i < target.size(); ++i)
    next.push_back(std::min({next.back() + 1, row[i + 1] + 1, row[i] + (target[i] == label ? 0 : 1)}));
  return next;
}

inline Output edit_distance_table_layer(Call& call) {
  Loop& loop = call.loop();
  const Var label = loop.in_step(call.source().value);
  if (label->rank() != 1) fail("it needs a label in each step, but got ", label->described());
  const Var target = whole_target(call);
  call.without_effect({"debug"});
  const Var before = loop.previous(positions_below(lengths_along(target, 1) + 1, call.graph.new_axis(Role::time)));
  const auto advance = [blank = call.integer("blank_idx", -1)](const HostCall& host) {
    const List<Int> labels = host.integers(1);
    const List<List<Int>> targets = host.sequences(2);
    HostArray y{host.shape(0), {}};
    for (Int i = 0; const List<Int>& row : host.sequences(0)) {
      const List<Int> next = labels[i] == blank ? row : next_distances(row, labels[i], targets[i]);
      for (const Int distance : next) y.values.push_back(static_cast<double>(distance));
      ++i;
    }
    return y;
  };
  return call.named(call.carry(before, on_host(call.graph, *before, {before, label, target}, advance)), 1);
}

/// For each next label, the least edit distance that the hypothesis can still reach (Sabour and others, 2019).
inline Output optimal_completions_layer(Call& call) {
  const Var rows = call.loop().in_step(call.source().value);
  const Var target = whole_target(call);
  if (rows->rank() != 2) fail("it needs a row of an edit_distance_table, but got ", rows->described());
  call.without_effect({"debug"});
  const Int blank = call.integer("blank_idx", -1);
  const Int classes = larger(target->dim(), blank + 1);
  const auto complete = [blank, classes](const HostCall& host) {
    const List<List<Int>> targets = host.sequences(1);
    HostArray y{host.output_shape(), {}};
    for (Int i = 0; const List<Int>& row : host.sequences(0)) {
      for (Int label = 0; label < classes; ++label)
        y.values.push_back(
            static_cast<double>(std::ranges::min(label == blank ? row : next_distances(row, label, targets[i]))));
      ++i;
    }
    return y;
  };
  return on_host(call.graph, rows->with(1, fixed(classes, Role::feature)), {rows, target}, complete);
}

inline constexpr LayerClass search_classes[] = {
    {"choice",
     "beam_size input_type prob_scale length_normalization length_normalization_exponent cheating keep_beams search "
     "add_to_beam_scores scheduled_sampling base_beam_score_scale random_sample_scale explicit_search_source "
     "explicit_search_sources",
     choice_layer},
    {"choice_get_beam_scores", "", beam_scores_layer},
    {"decide", "length_normalization", decide_layer},
    {"edit_distance_table", "blank_idx debug", edit_distance_table_layer},
    {"optimal_completions", "blank_idx debug", optimal_completions_layer}};

}  // namespace RAGTAG_NAMESPACE::detail::net
