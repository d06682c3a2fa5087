// From a graph and the values that a call wants, to the nodes that run and their order.
//
//   1. Only what those values depend on is kept, and fused ops stand in for plain ones where they can.
//   2. A loop whose lengths are known is cut in three. What does not depend on a cycle through `prev:` runs before it,
//      on all steps at once. What no such cycle depends on runs after it, likewise. The rest runs step by step.
//      Nothing is left of the loop for a Transformer's decoder in training.
//   3. Each value's last use is marked, so that it is freed there, or its buffer is taken.
#pragma once

#include "ragtag/netdict/graph/ops.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

struct LoopSchedule;

struct Task {
  const Node* node = nullptr;
  List<int> inputs{};  // slots, in the node's order. Those of a loop are followed by all that its body reads.
  List<int> guards{};
  List<int> outputs{};
  List<bool> is_last_use{};  // for each input
  List<bool> is_wanted{};    // for each output
  std::shared_ptr<const LoopSchedule> loop{};

  template <class Op>
  const Op* op() const {
    return std::any_cast<Op>(&node->op);
  }
};

struct LoopSchedule {
  struct Carry {
    int previous;
    int next;
  };
  struct Result {
    int inner;
    int outer;
    bool with_end;
  };

  List<Task> before{};
  List<Task> each_step{};
  List<Task> after{};
  List<int> captured{};  // slots from outside
  List<int> framed{};    // slots from before the steps, of which each step reads a frame
  List<int> kept{};      // slots whose values at all steps are needed
  List<Carry> carries{};
  List<Result> results{};
  int end = no_slot;
  bool searches = false;
  bool has_lengths = false;  // that are known before it runs
};

class Schedule {
 public:
  List<Task> tasks;

  Schedule(const Graph& graph, const List<int>& wanted) : graph_(graph), by_loop_(graph.loop_count() + 1) {
    choose_fusions(wanted);
    for (const Node& node : graph.nodes()) {
      const auto is_needed = [&](const Var& output) { return is_live(output.slot()); };
      if (std::ranges::any_of(node.outputs, is_needed)) by_loop_[node.loop + 1].push_back(&node);
    }
    tasks = tasks_in(no_loop);
    Slots kept = no_slots();
    for (const int slot : wanted) kept[actual(slot)] = true;
    mark_last_uses(tasks, kept);
  }

  /// The slot that holds a value, which may be that of a fused op.
  int actual(int slot) const { return slot == no_slot ? no_slot : stand_ins_[slot]; }
  bool is_live(int slot) const { return is_live_[slot]; }

 private:
  using Slots = List<bool>;
  enum class Phase : std::uint8_t { outside, before, each_step, after };

  Slots no_slots() const { return Slots(graph_.slot_count()); }

  void mark_live(const List<int>& wanted) {
    is_live_ = no_slots();
    List<int> open = wanted;
    while (!open.empty()) {
      const int slot = actual(open.back());
      open.pop_back();
      if (slot == no_slot || std::exchange(is_live_[slot], true)) continue;
      for (const Var& input : graph_.maker(slot).inputs) open.push_back(input.slot());
      for (const Guard& guard : graph_.maker(slot).guards) open.push_back(guard.condition.slot());
    }
  }

  void choose_fusions(const List<int>& wanted) {
    for (int slot = 0; slot < graph_.slot_count(); ++slot) stand_ins_.push_back(slot);
    for (const Fusion& fusion : graph_.fusions) stand_ins_[fusion.plain] = fusion.fused;
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      mark_live(wanted);
      for (const Fusion& fusion : graph_.fusions) {
        const bool skips_too_much = std::ranges::any_of(fusion.skipped, [&](int slot) { return is_live(slot); });
        if (!is_live(fusion.fused) || !skips_too_much) continue;
        stand_ins_[fusion.plain] = fusion.plain;
        has_changed = true;
      }
    }
  }

  List<Task> tasks_in(int loop) const {
    List<Task> found;
    for (const Node* node : by_loop_[loop + 1]) {
      Task task{.node = node};
      if (task.op<op::OverSteps>() != nullptr) continue;  // its loop's task gives its value
      for (const Var& input : node->inputs) task.inputs.push_back(actual(input.slot()));
      for (const Guard& guard : node->guards) task.guards.push_back(actual(guard.condition.slot()));
      for (const Var& output : node->outputs) task.outputs.push_back(output.slot());
      if (task.op<op::RunLoop>() != nullptr) schedule_loop(task);
      for (const int slot : task.outputs) task.is_wanted.push_back(is_live(slot));
      found.push_back(std::move(task));
    }
    return after_their_inputs(found);
  }

  /// A loop's body may grow after the loop was made, and then reads values that were made later still.
  static List<Task> after_their_inputs(const List<Task>& tasks) {
    std::map<int, Int> makers;
    for (Int i = 0; i < tasks.size(); ++i) {
      for (const int slot : tasks[i].outputs) makers[slot] = i;
    }
    List<Task> ordered;
    List<bool> is_placed(tasks.size());
    const std::function<void(Int)> place = [&](Int i) {
      if (std::exchange(is_placed[i], true)) return;
      for (const int slot : tasks[i].op<op::Previous>() != nullptr ? List<int>{} : reads_of(tasks[i])) {
        if (const auto maker = makers.find(slot); maker != makers.end()) place(maker->second);
      }
      ordered.push_back(tasks[i]);
    };
    for (Int i = 0; i < tasks.size(); ++i) place(i);
    return ordered;
  }

  void schedule_loop(Task& task) const {
    const op::RunLoop& run = *task.op<op::RunLoop>();
    LoopSchedule loop{.end = task.inputs[op::RunLoop::end], .searches = task.inputs.size() > op::RunLoop::first_choice};
    task.inputs.resize(op::RunLoop::end);
    for (const Node* node : by_loop_[task.node->loop + 1]) {
      const auto* const stacking = std::any_cast<op::OverSteps>(&node->op);
      if (stacking == nullptr || node->inputs[1].slot() != task.outputs[0]) continue;
      loop.results.push_back({actual(node->inputs[0].slot()), node->outputs[0].slot(), stacking->with_end});
      task.outputs.push_back(node->outputs[0].slot());
    }

    const List<Task> body = tasks_in(run.loop);
    loop.has_lengths = task.inputs[op::RunLoop::timed] != no_slot && !loop.searches;
    const List<Phase> phases = cut_in_three(body, loop);
    note_crossings(body, phases, loop);
    task.inputs.append(loop.captured.begin(), loop.captured.end());
    task.loop = std::make_shared<const LoopSchedule>(std::move(loop));
  }

  /// Whether a value's steps fit into one array: they have the loop's rows, and the same lengths.
  bool can_be_stacked(const Var& x, int loop) const {
    const auto is_from_outside = [&](int axis) {
      const Var holder = graph_.holder_of((*x)[axis]);
      return holder && graph_.depth(graph_.loop_of(holder)) < graph_.depth(loop);
    };
    const bool is_merged_here = x->origin() && x->origin()->unmerged && graph_.loop_of(x->origin()->unmerged) == loop;
    return x->has(Role::batch) && !is_merged_here && x->rank() < max_rank &&
           std::ranges::all_of(x->ragged(), is_from_outside);
  }

  bool can_lift(const Task& task) const {
    const Node& node = *task.node;
    if (!node.traits.lifts || !task.guards.empty() || !can_be_stacked(node.outputs[0], node.loop)) return false;
    const auto is_inner = [&](const Var& x) { return x && graph_.loop_of(x) == node.loop; };
    if (task.op<op::Previous>() != nullptr && is_inner(node.inputs[0])) return false;
    return std::ranges::all_of(node.inputs, [&](const Var& x) { return !is_inner(x) || can_be_stacked(x, node.loop); });
  }

  /// Returns each slot's phase.
  List<Phase> cut_in_three(const List<Task>& body, LoopSchedule& loop) const {
    List<Phase> phases(graph_.slot_count(), Phase::outside);
    const auto put = [&](const Task& task, Phase phase) {
      for (const int slot : task.outputs) phases[slot] = phase;
    };
    const auto is_in_step = [&](int slot) { return slot != no_slot && phases[slot] == Phase::each_step; };
    List<bool> is_liftable;
    for (const Task& task : body) {
      put(task, Phase::each_step);
      is_liftable.push_back(task.op<op::AtStep>() != nullptr || (loop.has_lengths && can_lift(task)));
    }

    // A `Previous` comes before the node that it reads, so one pass may not be enough.
    for (Int known = -1; std::exchange(known, loop.before.size()) != loop.before.size();) {
      for (Int i = 0; i < body.size(); ++i) {
        if (!is_liftable[i] || !is_in_step(body[i].outputs[0]) || std::ranges::any_of(body[i].inputs, is_in_step))
          continue;
        put(body[i], Phase::before);
        loop.before.push_back(body[i]);
      }
    }

    List<int> readers(graph_.slot_count());  // among the tasks that run in each step
    const auto count_reads = [&](const Task& task, int change) {
      for (const int slot : reads_of(task)) readers[slot] += change;
    };
    for (const Task& task : body) count_reads(task, is_in_step(task.outputs[0]) ? 1 : 0);
    for (Int known = -1; std::exchange(known, loop.after.size()) != loop.after.size();) {
      for (Int i = body.size() - 1; i >= 0; --i) {
        if (!is_liftable[i] || !is_in_step(body[i].outputs[0]) || readers[body[i].outputs[0]] > 0) continue;
        put(body[i], Phase::after);
        count_reads(body[i], -1);
        loop.after.push_back(body[i]);
      }
    }
    std::ranges::reverse(loop.after);

    for (const Task& task : body) {
      if (is_in_step(task.outputs[0])) loop.each_step.push_back(task);
    }
    return phases;
  }

  /// Finds the values that go from one phase to another, or from step to step.
  void note_crossings(const List<Task>& body, const List<Phase>& phases, LoopSchedule& loop) const {
    Slots is_captured = no_slots();
    for (const Task& task : body) {
      for (const int slot : reads_of(task)) {
        if (phases[slot] == Phase::outside && !std::exchange(is_captured[slot], true)) loop.captured.push_back(slot);
      }
    }

    Slots needed = no_slots();
    for (const LoopSchedule::Result& result : loop.results) needed[result.inner] = true;
    mark_last_uses(loop.after, needed);
    Slots outlives_step = is_captured;
    for (int slot = 0; slot < graph_.slot_count(); ++slot) {
      const bool is_kept =
          needed[slot] && (phases[slot] == Phase::each_step || (!loop.has_lengths && phases[slot] == Phase::before));
      if (is_kept) loop.kept.push_back(slot);
      outlives_step[slot] = outlives_step[slot] || is_kept || phases[slot] == Phase::before;
    }

    for (Task& task : loop.each_step) {
      for (const int slot : reads_of(task)) {
        needed[slot] = true;
        if (phases[slot] == Phase::before && !loop.framed.contains(slot)) loop.framed.push_back(slot);
      }
      if (task.op<op::Previous>() == nullptr) continue;
      loop.carries.push_back({.previous = task.outputs[0], .next = std::exchange(task.inputs[1], no_slot)});
      outlives_step[loop.carries.back().next] = true;
    }
    for (const int slot : loop.kept) {
      if (phases[slot] == Phase::before && !loop.framed.contains(slot)) loop.framed.push_back(slot);
    }
    if (loop.end != no_slot) outlives_step[loop.end] = needed[loop.end] = true;
    mark_last_uses(loop.each_step, outlives_step);
    mark_last_uses(loop.before, needed);
  }

  static List<int> reads_of(const Task& task) {
    List<int> slots = task.inputs;
    slots.append(task.guards.begin(), task.guards.end());
    slots.erase_if([](int slot) { return slot == no_slot; });
    return slots;
  }

  /// `needed` has the slots that are read after the tasks, and gets those that they read.
  static void mark_last_uses(List<Task>& tasks, Slots& needed) {
    for (Int i = tasks.size() - 1; i >= 0; --i) {
      Task& task = tasks[i];
      task.is_last_use = List<bool>(task.inputs.size());
      for (Int input = task.inputs.size() - 1; input >= 0; --input) {
        if (task.inputs[input] != no_slot) task.is_last_use[input] = !std::exchange(needed[task.inputs[input]], true);
      }
      for (const int slot : task.guards) needed[slot] = true;
    }
  }

  const Graph& graph_;
  List<List<const Node*>> by_loop_;  // the live nodes, first those outside all loops
  List<int> stand_ins_;
  Slots is_live_;
};

}  // namespace RAGTAG_NAMESPACE::detail::net
