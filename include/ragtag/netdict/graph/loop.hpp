// A loop of a graph, while its body is being made.
#pragma once

#include "ragtag/netdict/graph/gathering.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// What decides a loop's steps. With `timed`, the others are not needed.
struct LoopEnds {
  Var timed{};  // its time is the loop's
  Var limit{};  // the most steps
  Var end{};    // true in a sequence's last step
  bool includes_end = false;
};

class Loop {
 public:
  const int number;
  const Var rows;  // from outside, with the loop's batch
  List<Var> choices;

  Loop(const Var& with_rows, bool is_reverse)
      : number(with_rows.graph().new_loop()),
        rows(batch_of(with_rows)),
        graph_(with_rows.graph()),
        outer_(graph_.place.loop),
        reverse_(is_reverse) {}

  bool is_closed() const { return static_cast<bool>(done_); }

  /// The frames of `x` along `axis`, one in each step.
  Var frames_of(const Var& x, int axis) {
    const Var batched = with_batch(x, rows);
    const int time = axis + batched->rank() - x->rank();
    Var whole = permuted(batched, Axes{0, time} + (batched->all() - Axes{0, time}));
    if (reverse_) whole = sliced(whole, 1, {.step = -1});
    Layout layout = whole->without({1}).with_default_time();
    layout.time_major = false;
    return graph_.add(op::AtStep{}, {whole, rows}, layout, traits());
  }

  /// `first` in the first step, and then what `carry` is given.
  Var previous(const Var& first) {
    const Var batched = for_rows_of(with_batch(first, rows), rows);
    return graph_.add(op::Previous{}, {batched, Var()}, *batched, traits());
  }
  void carry(const Var& previous, const Var& next) {
    check_rows(*next);
    const Var batched = with_batch(next, rows);
    // A ragged axis may grow from step to step, so equal layouts are left as they are.
    const Var fitted = batched->described() == previous->described() ? batched : shaped_like(next, previous);
    graph_.maker(previous.slot()).inputs[1] = for_rows_of(fitted, rows);
  }

  Var step_number() { return graph_.add(op::StepNumber{}, {rows}, rows->pick({0}).dense(), traits()); }

  /// `x` as a value of each step, with the loop's rows.
  Var in_step(const Var& x) {
    const Var batched = for_rows_of(with_batch(x, rows), rows);
    return graph_.loop_of(batched) == number ? batched : graph_.add(op::InStep{}, {batched}, *batched, traits());
  }

  /// Whether `x` has a row for each of the loop's sequences, or no batch.
  bool has_own_rows(const Layout& x) const {
    return !x.has(Role::batch) || !x.origin() || x.origin() == rows->origin();
  }
  void check_rows(const Layout& x) const {
    if (!has_own_rows(x))
      fail("a value's rows are not its loop's sequences; split its batch again with split_batch_time");
  }

  /// `chosen` are the log probabilities of the choices in a step.
  void close(const LoopEnds& ends, const Var& chosen = {}, bool is_normalized = false) {
    const Var timed = ends.timed ? for_rows_of(in_standard_order(with_batch(ends.timed, rows)), rows) : Var();
    const Var end = ends.end && !timed ? in_step(shaped_as(ends.end, rows->pick({0}), {rows})) : Var();
    List<Var> inputs{rows, timed, timed ? Var() : ends.limit, end};
    inputs.append(choices.begin(), choices.end());
    includes_end_ = ends.includes_end;
    batch_ = (*rows)[0];
    time_ = timed ? (*timed)[timed->axis(Role::time)] : Dimension{Role::time, dynamic, "time:" + graph_.place.layer};
    const Layout by_row{.dims = {batch_}};
    const op::RunLoop run{.loop = number};
    const List<Var> results = graph_.add_with_outputs(run, inputs, {by_row, by_row}, outside());
    done_ = results[0];
    if (choices.empty()) return;

    const auto beam = std::make_shared<RowOrigin>(
        RowOrigin{.sources = results[0].slot(), .ranking = results[1].slot(), .is_normalized = is_normalized});
    batch_.origin = beam;
    const Layout by_step{.dims = {batch_, graph_.new_axis(Role::time)}};
    beam->scores =
        sum_by_sequence(graph_.add(op::OverSteps{true}, {in_step(chosen), done_}, by_step, outside())).slot();
  }

  /// The values of all steps, once the loop is closed.
  Var over_time(const Var& each) {
    check_rows(*each);
    const Var x = in_step(each);
    Layout layout = x->with(0, batch_).inserted(1, time_);
    layout.time_major = true;
    const Var y = graph_.add(op::OverSteps{includes_end_}, {x, done_}, layout, outside());
    return reverse_ ? sliced(y, 1, {.step = -1}) : y;
  }

  /// Of a result of `over_time`: each sequence's value in the last step that it ran, and zeros if it has none.
  Var at_last_step(const Var& y) const {
    return gathered(y, 1, reverse_ ? constant(graph_, 0) : lengths_along(y, 1) + -1);
  }

 private:
  NodeTraits traits() const { return {.lifts = true, .loop = number}; }
  NodeTraits outside() const { return {.has_own_rows = true, .loop = outer_}; }

  Graph& graph_;
  int outer_;
  bool reverse_;
  bool includes_end_ = false;
  Dimension batch_;
  Dimension time_;
  Var done_;
};

}  // namespace RAGTAG_NAMESPACE::detail::net
