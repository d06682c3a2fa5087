// Runs a loop's schedule. Rows leave the loop as they end, and a search reorders them. So each step notes where its
// rows came from, and the values of each hypothesis are traced back at the end.
#pragma once

#include "ragtag/netdict/run/frame.hpp"
#include "ragtag/ops/recurrence/time_steps.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

template <class E>
class LoopRun {
 public:
  using RunTasks = void (*)(const List<Task>&, Frame<E>&);

  LoopRun(const Task& task, Frame<E>& outer, RunTasks run_tasks)
      : task_(task),
        plan_(*task.loop),
        outer_(outer),
        slots_(outer.run.slots),
        run_tasks_(run_tasks),
        frame_(outer.run, &outer, task.op<op::RunLoop>()->loop) {}

  void run() {
    prepare();
    on_all_steps(plan_.before, time_);
    if (!plan_.has_lengths || !plan_.each_step.empty()) step_through();
    else results_ = one_for_each_sequence();
    on_all_steps(plan_.after, time_);
    hand_out();
  }

 private:
  /// Without a limit, a loop whose `end` never comes would run until memory is full.
  static constexpr Int most_steps = Int{1} << 16;

  Array<E> input(op::RunLoop::Input number) const {
    return task_.inputs[number] == no_slot ? Array<E>() : outer_.read(task_.inputs[number]);
  }

  void prepare() {
    List<int> own = plan_.framed;
    for (const Task& task : plan_.each_step) own.append(task.outputs.begin(), task.outputs.end());
    step_slots_ = own;
    const Int batch = input(op::RunLoop::rows).size();
    frame_.start(batch, std::move(own));
    frame_.beam.emplace(batch);
    if (const Array<E> timed = input(op::RunLoop::timed)) {
      frame_.check_rows(task_.inputs[op::RunLoop::timed], timed, batch);
      time_ = timed.shape[1];
      for (Int i = 0; i < batch; ++i) limits_.push_back(time_->extent(i));
    } else if (const Array<E> limit = input(op::RunLoop::limit)) {
      const List<double> given = numbers_of(limit);
      if (given.size() != 1) fail<ShapeError>("max_seq_len must be one number");
      limits_ = List<Int>(batch, static_cast<Int>(std::fmin(std::fmax(given[0], 0), max_size)));
    }
  }

  /// Without a time, the tasks only hand their inputs on.
  void on_all_steps(const List<Task>& tasks, const std::optional<Axis>& time) {
    if (tasks.empty()) return;
    frame_.all_steps = time ? &*time : nullptr;
    run_tasks_(tasks, frame_);
    frame_.all_steps = nullptr;
  }

  List<Hypothesis> one_for_each_sequence() const {
    List<Hypothesis> each;
    for (const Int length : limits_) each.push_back({.source = each.size(), .steps = length});
    return each;
  }

  void step_through() {
    for (const int slot : plan_.framed) wholes_[slot] = std::exchange(slots_[slot], {});
    for (const auto& [slot, whole] : wholes_) readers_.try_emplace(slot, whole, false);
    leave_ended(List<bool>(frame_.batch));
    do {  // even with no rows, since the results need their shapes
      read_frames();
      run_tasks_(plan_.each_step, frame_);
      finish_step();
    } while (!frame_.sources().empty());
    results_ = frame_.beam->results();
    for (const int slot : step_slots_) slots_[slot] = {};
    for (auto& [slot, whole] : wholes_) slots_[slot] = std::move(whole);
    stack_kept();
  }

  void read_frames() {
    List<Int> sequences;
    List<Int> places;  // of each row among those
    for (const Int source : frame_.sources()) {
      if (sequences.empty() || sequences.back() != source) sequences.push_back(source);
      places.push_back(sequences.size() - 1);
    }
    if (!running_ || *running_ != sequences) running_ = share(sequences);
    for (auto& [slot, reader] : readers_) {
      for (const Int sequence : sequences) {
        if (reader.shape()[1].extent(sequence) <= frame_.step)
          fail<ShapeError>("'", frame_.run.graph.maker(slot).layer, "' has no frame for step ", frame_.step,
                           " of sequence ", sequence);
      }
      const Array<E> frames = reader.read(running_, frame_.step);
      slots_[slot] = places.size() == sequences.size() ? frames : take_along(frames, 0, places);
    }
  }

  void finish_step() {
    const Int rows = frame_.sources().size();
    for (const int slot : plan_.kept) {
      frame_.check_rows(slot, slots_[slot], rows);
      kept_[slot].push_back(slots_[slot]);
    }
    List<bool> has_end(rows);
    for (Int row = 0; const double truth : plan_.end == no_slot ? List<double>{} : numbers_of(frame_.read(plan_.end)))
      has_end[row++] = truth != 0;
    List<Array<E>> carried;
    for (const LoopSchedule::Carry& carry : plan_.carries) carried.push_back(frame_.read(carry.next));
    for (const int slot : step_slots_) slots_[slot] = {};
    for (Int i = 0; i < carried.size(); ++i) slots_[plan_.carries[i].previous] = std::move(carried[i]);
    parents_.push_back(frame_.restart_lineage());
    if (++frame_.step == most_steps && limits_.empty() && rows > 0)
      fail("it has not ended after ", most_steps, " steps; give it max_seq_len");
    leave_ended(has_end);
  }

  void leave_ended(const List<bool>& has_end) {
    List<Int> staying;
    for (Int row = 0; row < has_end.size(); ++row) {
      if (!has_end[row] && (limits_.empty() || frame_.step < limits_[frame_.sources()[row]])) staying.push_back(row);
    }
    frame_.beam->end_others(staying, has_end, frame_.step);
    frame_.take(staying);
  }

  List<Int> sources() const {
    List<Int> each;
    for (const Hypothesis& own : results_) each.push_back(own.source);
    return each;
  }

  Axis time_of_results(bool with_end) const {
    if (time_ && (!plan_.searches || !time_->ragged())) return *time_;
    List<Int> lengths;
    for (const Hypothesis& own : results_) lengths.push_back(own.steps - (own.has_end && !with_end ? 1 : 0));
    return ragged_axis(std::move(lengths));
  }

  void stack_kept() {
    List<RunningRows> hypotheses(parents_.size());  // that ran in each step
    List<List<Int>> rows(parents_.size());          // and their rows then
    List<Int> row_of(results_.size());
    for (Int step = parents_.size() - 1; step >= 0; --step) {
      List<Int> running;
      for (Int i = 0; i < results_.size(); ++i) {
        if (results_[i].steps <= step) continue;
        row_of[i] = results_[i].steps == step + 1 ? results_[i].last_row : parents_[step + 1][row_of[i]];
        running.push_back(i);
        rows[step].push_back(row_of[i]);
      }
      const bool is_as_next = step + 1 < parents_.size() && *hypotheses[step + 1] == running;
      hypotheses[step] = is_as_next ? hypotheses[step + 1] : share(std::move(running));
    }
    const Axis time = time_of_results(true);
    for (auto& [slot, steps] : kept_) {
      for (Int step = 0; step < steps.size(); ++step) {
        if (rows[step] != all_rows(steps[step].shape[0].size)) steps[step] = take_along(steps[step], 0, rows[step]);
      }
      slots_[slot] =
          with_outer_lengths(slot, stack_steps(std::exchange(steps, {}), hypotheses, results_.size(), time, false));
    }
  }

  /// A sequence without steps has shown no lengths of its other ragged axes. The values from outside have them.
  Array<E> with_outer_lengths(int slot, const Array<E>& y) const {
    const Graph& graph = frame_.run.graph;
    const Layout layout = *graph.var(slot);
    Shape shape = y.shape;
    const bool has_empty = std::ranges::count(results_, 0, &Hypothesis::steps) > 0;
    for (const int axis : has_empty ? layout.ragged() : Axes{}) {
      for (const int other : plan_.captured) {
        const Layout outer = *graph.var(other);
        const auto* const same = std::ranges::find(outer.dims, layout[axis].name, &Dimension::name);
        if (same == outer.dims.end() || !outer.has(Role::batch) || !outer_.read(other)) continue;
        shape = shape.with(
            axis + 1, with_sequences(outer_.read(other).shape, sources())[static_cast<int>(same - outer.dims.begin())]);
      }
    }
    return has_empty && shape.size() == y.size() ? reshape(y, shape) : y;
  }

  void hand_out() {
    const Shape by_row = shape_of({results_.size()});
    List<double> ranking;
    for (const Hypothesis& own : results_) ranking.push_back(own.score);
    slots_[task_.outputs[0]] = from_values<E>(by_row, sources());
    slots_[task_.outputs[1]] = from_values<E>(by_row, ranking);
    const bool has_ends = std::ranges::any_of(results_, &Hypothesis::has_end);
    const Axis without_end = time_of_results(false);
    for (const LoopSchedule::Result& result : plan_.results) {
      const Array<E>& all = slots_[result.inner];
      const auto take_same = [](const OutputEntry& entry) { entry.take(entry.position); };
      slots_[result.outer] = has_ends && !result.with_end ? sparse_map_along(all, 1, without_end, take_same) : all;
    }
    for (const List<Task>* tasks : {&plan_.before, &plan_.each_step, &plan_.after}) {
      for (const Task& task : *tasks) slots_[task.outputs[0]] = {};
    }
  }

  const Task& task_;
  const LoopSchedule& plan_;
  Frame<E>& outer_;
  List<Array<E>>& slots_;
  RunTasks run_tasks_;
  Frame<E> frame_;

  std::optional<Axis> time_;
  List<Int> limits_;  // each sequence's most steps, or empty
  List<int> step_slots_;
  std::map<int, Array<E>> wholes_;  // of the framed slots
  std::map<int, StepReader<E>> readers_;
  RunningRows running_;
  std::map<int, List<Array<E>>> kept_;
  List<List<Int>> parents_;  // for each step: each row's number in the step before
  List<Hypothesis> results_;
};

}  // namespace RAGTAG_NAMESPACE::detail::net
