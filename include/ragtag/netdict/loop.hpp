// `rec` with a network as its unit. A search first finds its hypotheses, and then runs the loop on them as on
// targets, which gives every layer's outputs and scores that have a gradient.
#pragma once

#include "ragtag/netdict/axis_layers.hpp"
#include "ragtag/netdict/recurrent_layers.hpp"
#include "ragtag/search/beam.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

inline bool has_terms(Options& layer) {
  return layer.find("loss") != nullptr ||
         std::ranges::any_of(std::array{"L2", "darc1", "spatial_smoothing"},
                             [&](const char* key) { return layer.number(key, 0) != 0; });
}

/// What enters a loop, leaves it or goes on to its next step has a row for each of the loop's sequences.
inline void check_rows(const Layout& x, Int sequences, const std::string& name) {
  if (x.has(Role::batch) && x.shape[0].size != sequences) {
    fail<ShapeError>("'", name, "' has ", x.shape[0].size, " rows for the loop's ", sequences,
                     " sequences; split its batch again with split_batch_time");
  }
}

template <class E>
class Loop : public Step<E> {
 public:
  explicit Loop(Call<E>& call)
      : call_(call),
        run_(call.run),
        unit_(*call.find("unit")),
        growing_(run_.building != nullptr ? &run_.building->loops[call.full_name] : nullptr),
        plan_(run_.plan.loops.at(call.full_name)),
        includes_end_(call.flag("include_eos")),
        reverse_(call.integer("direction", 1) == -1) {
    if (!unit_.contains("output")) fail("its unit needs a layer called 'output'");
    if (call.scope.step != nullptr) fail("a loop cannot be inside another");
    if (std::abs(call.integer("direction", 1)) != 1) fail("direction must be 1 or -1");
    call.without_effect({"unroll", "debug"});
    call.flag("optimize_move_layers_out");
    if (!call.source_names(Json::array()).empty()) source_ = call.input().in_standard_order();
    batch_ = source_ ? source_.shape[source_.axis(Role::batch)].size : call.scope.batch_size();
    if (growing_ != nullptr) settle_layouts();
    for (const std::string& reference : plan_.bases) bases_[reference] = call.layer(reference);
    if (call.beam) fail("a loop cannot follow a search; put a `decide` layer between");
    max_steps_ = read_max_steps();
    for (const std::string& name : keys_of(unit_)) {
      const bool asked = std::ranges::count(run_.asked, text(call.full_name, "/", name)) > 0;
      if (plan_.exported.contains(name) || (asked && plan_.layouts.contains(name))) wanted_outside_.push_back(name);
    }
  }

  /// The result keeps what it needs to give any of its layers over time.
  std::function<Value<E>(const std::string&)> run() {
    if (run_.searching && !plan_.choice.empty()) search();
    else start(all_rows(batch_));
    unroll();
    auto outputs = std::make_shared<Recorded>(std::move(recorded_));
    auto over_time = [outputs](const std::string& name) { return outputs->stacked(name); };
    Scope<E> whole(call_.scope, unit_, call_.name, "rec/", call_.trains());
    for (const auto& entry : unit_.items()) {
      if (!run_.wants_losses || !outputs->steps.contains(entry.key())) continue;
      Call<E> layer(whole, entry.key());
      if (!has_terms(layer)) continue;
      for (const std::string& name : keys_of(outputs->steps)) {
        if (layer.find("loss") != nullptr &&
            unit_[entry.key()].dump().find(text("\"", name, "\"")) != std::string::npos)
          whole.values[name] = over_time(name);
      }
      layer.beam = outputs->beam;
      layer.naming_errors([&] { run_.finish(layer, over_time(entry.key())); });
    }
    return [over_time, plan = growing_](const std::string& name) {
      if (plan != nullptr) plan->exported.insert(name);
      return over_time(name);
    };
  }

  Int rows() const override { return sources_.size(); }
  bool may_move_layers_out() const override { return call_.flag("optimize_move_layers_out", true); }

  Value<E> previous(const std::string& layer) override {
    if (!unit_.contains(layer)) fail("there is no layer '", layer, "'", suggestion(layer, keys_of(unit_)));
    if (growing_ != nullptr) growing_->carried.insert(layer);
    const auto found = before_.find("prev:" + layer);
    return found != before_.end() ? found->second : first_output(layer);
  }

  Value<E> base(const std::string& reference) override {
    if (growing_ != nullptr) growing_->bases.insert(reference);
    if (!bases_.contains(reference)) bases_[reference] = call_.layer(reference);
    check_rows(bases_.at(reference), batch_, "base:" + reference);
    if (sources_ != localized_for_) local_bases_.clear();
    localized_for_ = sources_;
    Value<E>& local = local_bases_[reference];
    return local ? local
                 : local = sources_ == all_rows(batch_) ? bases_.at(reference) : bases_.at(reference).taken(sources_);
  }

  Value<E> data(const std::string& key) override {
    const bool is_source = key == "source" || (key == "data" && source_);
    if (is_source && !source_) fail("the loop has no source; name one in its 'from'");
    if (searching_) fail("a search has no frames of '", key, "'");
    if (!readers_.contains(key)) {
      const Value<E> all = (is_source ? source_ : call_.data(key)).in_standard_order();
      add_reader(key, recorded_.beam ? all.taken(recorded_.beam->sources) : all);
    }
    auto& [layout, reader] = readers_.at(key);
    return {reader.read(rows_, position_), layout.roles, layout.classes};
  }

  Value<E> recalled(const std::string& key) override { return before_.contains(key) ? before_.at(key) : Value<E>(); }
  void remember(const std::string& key, Value<E> value) override { after_[key] = value.with_batch(rows()); }

  void get_on_targets(Scope<E>& scope, const std::string& layer) override {
    const bool stands_in = !plan_.choice.empty() && !scope.values.contains(plan_.choice) && !searching_;
    if (stands_in)
      scope.values[plan_.choice] = data(recorded_.beam ? found_key : Call<E>(scope, plan_.choice).target_key());
    scope.get(layer);
    if (stands_in) scope.values.erase(plan_.choice);
  }

  Value<E> choose(Call<E>& call, const std::function<Value<E>()>& log_probabilities) override {
    if (growing_ != nullptr) {
      if ((!plan_.choice.empty() && plan_.choice != call.name) || !call.scope.is_step)
        fail("a loop can have one choice, among its own layers");
      growing_->choice = call.name;
      run_.building->searches = true;
    }
    if (growing_ != nullptr && !recorded_.beam) {
      const Value<E> scores = log_probabilities();
      if (scores.rank() != 2 || scores.dim() != call.target_size())
        fail<ShapeError>("it needs ", call.target_size(), " scores for each sequence, but got ", scores.described());
    }
    if (!searching_ && !recorded_.beam) return data(call.target_key());
    const Value<E> scores = log_probabilities();
    if (searching_) return advance_beam(scores);
    const Value<E> label = data(found_key);
    const Array<Label> picks = label.labels();
    const Shape shape = scores.shape.pick({0});
    recorded_.steps[found_key].push_back(
        {sparse_map(rows_of_labels("choice", picks, scores.shape, 1), scores.numbers, 2, shape, 1), {Role::batch}});
    return label;
  }

 private:
  static constexpr const char* found_key = "the search's labels";

  /// All layers' values at all steps.
  struct Recorded {
    std::map<std::string, List<Value<E>>> steps;
    List<RunningRows> rows;
    Axis time;
    Int batch = 0;
    bool reverse = false;
    std::optional<Axis> cut;  // the time without the step that ended it
    std::shared_ptr<const BeamRows<E>> beam;

    Array<E> stacked(const List<Value<E>>& values, Array<E> Value<E>::* part) const {
      List<Array<E>> arrays;
      for (const Value<E>& value : values) arrays.push_back(value.*part);
      return stack_steps(arrays, rows, batch, time, reverse);
    }

    Value<E> stacked(const std::string& name) const {
      const List<Value<E>>& values = look_up(steps, name, "layer in the loop called");
      for (Int step = 0; step < smaller(values.size(), rows.size()); ++step)
        check_rows(values[step], rows[step]->size(), name);
      const auto whole = [&](Array<E> Value<E>::* part) {
        const Array<E> all = stacked(values, part);
        return cut ? sparse_map_along(all, 1, *cut, [](const OutputEntry& entry) { entry.take(entry.position); }) : all;
      };
      List<Role> roles = values[0].roles;
      std::ranges::replace(roles, Role::time, Role::other);
      roles.insert(roles.begin() + 1, Role::time);
      Value<E> y(whole(&Value<E>::numbers), roles, values[0].classes);
      if (values[0].before_activation) y.before_activation = whole(&Value<E>::before_activation);
      y.activation = values[0].activation;
      y.time_major = true;
      y.beam = beam;
      return y;
    }
  };

  Scope<E> new_scope() {
    Scope<E> scope(call_.scope, unit_, call_.name, "rec/", call_.trains());
    scope.step = this;
    scope.is_step = true;
    return scope;
  }

  void start(List<Int> sources) {
    sources_ = std::move(sources);
    rows_ = share(all_rows(sources_.size()));
    position_ = 0;
    before_.clear();
    after_.clear();
    readers_.clear();
  }

  void keep(const List<Int>& kept) {
    for (auto* states : {&before_, &after_}) {
      for (auto& entry : *states) entry.second = entry.second.taken(kept);
    }
    sources_ = picked(sources_, kept);
    rows_ = share(picked(*rows_, kept));
  }

  /// The choice comes first, since it changes the rows under all other layers.
  void step(Scope<E>& scope) {
    scope_ = &scope;
    if (!plan_.choice.empty()) scope.get(plan_.choice);
    for (const std::string& name : searching_ ? std::vector<std::string>{} : scope.roots()) scope.get(name);
    if (!searching_ && unit_.contains("end")) scope.get("end");
    for (const std::string& name : searching_ ? std::vector<std::string>{} : wanted_outside_) scope.get(name);
    for (const std::string& name : plan_.carried) {
      const Value<E> carried = scope.get(name).with_batch(rows());
      check_rows(carried, rows(), name);
      after_["prev:" + name] = carried;
    }
    before_ = std::exchange(after_, {});
    ++position_;
  }

  /// What `prev:` gives is not known before the layer has run, so this guesses, runs, and tries again with what it saw.
  void settle_layouts() {
    const std::size_t known_layers = run_.plan.layers.size();
    const Int known_count = run_.plan.parameter_count;
    const std::vector<std::string> known =
        run_.growing != nullptr ? keys_of(run_.growing->slots) : std::vector<std::string>{};
    if (!plan_.layouts.empty()) return;
    for (int attempt = 0;; ++attempt) {
      start(all_rows(batch_));
      Scope<E> scope = new_scope();
      std::exception_ptr problem;
      std::vector<std::string> names = scope.roots();
      if (unit_.contains("end")) names.emplace_back("end");
      for (std::size_t i = 0; i < names.size(); ++i) {
        try {
          scope.get(names[i]);
        } catch (const Error&) {
          problem = problem ? problem : std::current_exception();
        }
        std::ranges::copy_if(plan_.carried, std::back_inserter(names),
                             [&](const std::string& name) { return std::ranges::count(names, name) == 0; });
      }
      bool changed = false;
      for (const auto& [name, value] : scope.values) {
        const Layout now = value.with_batch(0), before = std::exchange(growing_->layouts[name], now);
        changed = changed || (plan_.carried.contains(name) && (!before.shape || before.described() != now.described()));
      }
      if (!changed && problem) std::rethrow_exception(problem);
      if (!changed) return;
      if (attempt == 16) fail("the sizes of its layers grow from step to step");
      run_.building->layers.resize(known_layers);
      run_.building->parameter_count = known_count;
      if (run_.growing != nullptr)
        std::erase_if(run_.growing->slots, [&](const auto& slot) {
          return slot.first.starts_with(scope.parameter_prefix) && !std::ranges::binary_search(known, slot.first);
        });
    }
  }

  Value<E> zeros_like(const Layout& layout) {
    List<Axis> axes = layout.shape.axes();
    axes[0].size = rows();
    for (Axis& axis : axes) {
      if (!axis.ragged()) continue;
      axis.lengths = {};
      for (const std::string& reference : plan_.bases) {
        const Shape shape = base(reference).shape;
        const auto found = std::ranges::find_if(
            shape.axes(), [&](const Axis& other) { return other.ragged() && other.name == axis.name; });
        if (found != shape.axes().end()) axis.lengths = found->lengths;
      }
      for (auto other = bases_.begin(); other != bases_.end() && !axis.ragged(); ++other) {
        if (other->second.has(Role::time))
          axis.lengths = base(other->first).shape[other->second.find(Role::time)].lengths;
      }
      if (!axis.ragged()) fail("before the first step, the lengths of ", layout.described(), " are not known");
    }
    return {filled<E>(Shape(std::move(axes)), 0), layout.roles, layout.classes};
  }

  Layout guessed_layout(Call<E>& layer) {
    if (layer.word("class") == "choice") return {shape_of({0}), {Role::batch}, layer.target_size()};
    return {shape_of({0, layer.stated_size().value_or(1)}), {Role::batch, Role::feature}};
  }

  Value<E> first_output(const std::string& name) {
    Scope<E> scope = new_scope();
    Call<E> layer(scope, name);
    const bool is_known = plan_.layouts.contains(name);
    Value<E> zeros = zeros_like(is_known ? plan_.layouts.at(name) : guessed_layout(layer));
    if (layer.find("initial_state") != nullptr && layer.find("initial_output") == nullptr)
      return zeros.with(initial_state_of(layer, "h", rows(), zeros.dim()));
    const Json given = layer.value("initial_output", "zeros");
    if (given == "zeros" || !is_known) return zeros;
    if (given == "var")
      return zeros.with(shaped_like(
          Value<E>(layer.parameter(text("init_", name, "_var"), {zeros.dim()}, 0), {Role::feature}), zeros));
    if (given == "apply(0)") {
      for (const std::string& source : layer.source_names())
        scope.values[source] = zeros_like(plan_.layouts.at(source));
      return scope.get(name);
    }
    if (given.is_string() && given != "ones")
      return zeros.with(shaped_like(scope.get(given.template get<std::string>()), zeros));
    return zeros.with((zeros + (given == "ones" ? 1 : as_number(given, "initial_output"))).numbers);
  }

  Int read_max_steps() {
    const Json* given = call_.find("max_seq_len");
    if (given == nullptr || !given->is_string()) return call_.integer("max_seq_len", 0, 1);
    FormulaReader<E> reader;
    reader.longest_of = [&](const std::string& reference) {
      const Value<E> other = call_.layer(reference.starts_with("base:") ? reference.substr(5) : reference);
      return constant<E>(static_cast<double>(other.shape[other.axis(Role::time)].longest()));
    };
    const List<Int> limit = reader.read(given->template get<std::string>()).integers();
    return std::clamp(limit.size() == 1 ? limit[0] : 1, Int{1}, max_size);
  }

  void add_reader(const std::string& key, const Value<E>& all) {
    if (all.axis(Role::time) != 1) fail("'", key, "' needs a batch and a time axis");
    if (recorded_.time.lengths || recorded_.time.size > 0)
      check_same(text("the time of '", key, "'"), recorded_.time, all.shape[1]);
    readers_.emplace(key, std::pair(Layout{{}, all.roles_of(all.shape.all() - Axes{1}), all.classes},
                                    StepReader<E>(all.numbers, reverse_)));
  }

  /// The time is that of the search's labels, of the source or of the target; else `end` or `max_seq_len` decides it.
  std::optional<Axis> known_time() {
    if (recorded_.beam) return recorded_.time;
    if (source_) return source_.shape[source_.axis(Role::time)];
    std::string key = call_.find("size_target") != nullptr ? call_.word("size_target")
                      : call_.find("target") != nullptr    ? call_.target_key()
                                                           : "";
    if (Scope<E> scope = new_scope(); key.empty() && !plan_.choice.empty())
      key = Call<E>(scope, plan_.choice).target_key();
    if (key.empty()) return {};
    const Value<E> target = call_.data(key);
    return target.shape[target.axis(Role::time)];
  }

  void unroll() {
    const std::optional<Axis> time = known_time();
    if (!time && (max_steps_ == 0 || reverse_))
      fail("without a source or a target it needs max_seq_len, and runs forward");
    recorded_.time = time.value_or(Axis{});
    recorded_.batch = rows();
    recorded_.reverse = reverse_;
    List<Int> lengths(rows()), shortened(rows()), ended(rows());
    do {
      List<Int> staying;
      for (Int i = 0; i < rows(); ++i) {
        if (time ? time->extent((*rows_)[i]) > position_ : ended[i] == 0 && position_ < max_steps_)
          staying.push_back(i);
      }
      if (staying.empty() && position_ > 0) break;
      if (staying.size() < rows()) keep(staying);
      Scope<E> scope = new_scope();
      recorded_.rows.push_back(rows_);
      step(scope);
      for (const auto& [name, value] : scope.values) {
        if (unit_.contains(name)) recorded_.steps[name].push_back(value.with_batch(rows()));
      }
      ended = !time && unit_.contains("end")
                  ? integers_by_sequence(scope.get("end"), {shape_of({rows()}), {Role::batch}})
                  : List<Int>(rows());
      for (Int i = 0; i < rows(); ++i)
        shortened[(*rows_)[i]] = ++lengths[(*rows_)[i]] - (ended[i] != 0 && !includes_end_ ? 1 : 0);
    } while (rows() > 0);
    if (!time) {
      recorded_.time = {lasting_name("time:" + call_.full_name), 0, share(std::move(lengths))};
      recorded_.cut = Axis{recorded_.time.name, 0, share(std::move(shortened))};
    }
    if (!recorded_.beam) return;
    BeamRows<E> scored = *recorded_.beam;
    scored.scores = sum_over(recorded_.stacked(recorded_.steps.at(found_key), &Value<E>::numbers), {1});
    recorded_.beam = std::make_shared<const BeamRows<E>>(std::move(scored));
  }

  std::optional<Int> end_label() const {
    if (!unit_.contains("end")) return {};
    const Json& end = unit_["end"];
    if (end.value("class", Json()) != "compare" || as_list(end.value("from", Json())) != Json{plan_.choice} ||
        end.value("kind", Json("equal")) != "equal" || !end.contains("value"))
      fail("for a search, its layer 'end' must compare '", plan_.choice, "' with a value");
    return as_integer(end["value"], "the end label", 0);
  }

  void search() {
    Scope<E> options_scope = new_scope();
    Call<E> choice(options_scope, plan_.choice);
    if (source_ || max_steps_ == 0) fail("a search needs max_seq_len, and no source");
    const Int width = choice.size("beam_size"), classes = choice.target_size();
    const BeamOptions options{
        end_label(), max_steps_, width, width,
        choice.flag("length_normalization", true) ? choice.number("length_normalization_exponent", 1) : 0};
    Array<Label> prompts = from_values<Label>(shape_of({batch_}), List<int>(batch_));
    prompts.classes = classes;
    beam_.emplace("choice", prompts, options, 1).ended_keep_places = true;
    {
      const Inference inference;
      const auto with_gradients = std::pair(run_.derived, run_.used);
      searching_ = true;
      for (start(all_rows(batch_)); rows() > 0;) {
        Scope<E> scope = new_scope();
        step(scope);
      }
      searching_ = false;
      std::tie(run_.derived, run_.used) = with_gradients;
    }
    const auto found = beam_->findings().template typed<Outputs, Frames>(classes);
    const auto lengths_found = lengths<Frames>(found.labels);
    const Axis without_end{lasting_name("time:" + call_.full_name), 0, length_list(lengths_found)};
    const Axis time =
        without_end.resized([&](Int length) { return length + (options.end && length < max_steps_ ? 1 : 0); });
    const Value<E> labels = Value<E>::of_labels(array_of(found.labels), {Role::batch, Role::time}, classes);
    BeamRows<E> beam;
    beam.sources.append(found.sources.begin(), found.sources.end());
    beam.ranking.append(found.scores.values().begin(), found.scores.values().end());
    start(beam.sources);
    recorded_.beam = std::make_shared<const BeamRows<E>>(std::move(beam));
    recorded_.time = time;
    if (!includes_end_) recorded_.cut = without_end;
    add_reader(found_key, labels.with(sparse_map_along(
                              labels.numbers, 1, time, [](const OutputEntry& entry) { entry.take(entry.position); },
                              static_cast<double>(options.end.value_or(0)))));
  }

  Value<E> advance_beam(const Value<E>& scores) {
    const Int classes = scores.dim();
    beam_->advance(download<E>(scores.numbers.storage, scores.numbers.size()).data(),
                   [&](const auto* row) { return best_classes("choice", row, classes, beam_->width()); });
    keep(beam_->parents);
    for (auto& entry : scope_->values) entry.second = entry.second.taken(beam_->parents);
    return Value<E>::of_labels(from_values<Label>(shape_of({rows()}), beam_->labels), {Role::batch}, classes);
  }

  Call<E>& call_;
  Run<E>& run_;
  const Json& unit_;
  LoopPlan* growing_;
  const LoopPlan& plan_;
  bool includes_end_, reverse_, searching_ = false;
  Value<E> source_;
  std::vector<std::string> wanted_outside_;
  Int batch_ = 0, max_steps_ = 0, position_ = 0;

  List<Int> sources_, localized_for_;  // each row's sequence outside the loop
  RunningRows rows_;                   // and among those that the loop began with
  std::map<std::string, Value<E>> before_, after_, bases_, local_bases_;
  std::map<std::string, std::pair<Layout, StepReader<E>>> readers_;
  Scope<E>* scope_ = nullptr;
  std::optional<Beam> beam_;
  Recorded recorded_;
};

}  // namespace RAGTAG_NAMESPACE::detail::net
