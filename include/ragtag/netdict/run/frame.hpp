// What a kernel sees as its node runs: the call of the network, the loop that it is in, and its own inputs.
#pragma once

#include "ragtag/netdict/data.hpp"
#include "ragtag/netdict/options.hpp"
#include "ragtag/netdict/parameters.hpp"
#include "ragtag/netdict/run/beam.hpp"
#include "ragtag/netdict/run/stepwise_weight.hpp"
#include "ragtag/ops/attention/key_value_cache.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

/// One call of a network.
template <class E>
struct Run {
  const Graph& graph;
  const DataKeys& keys;
  const Parameters<E>& parameters;
  const NetOptions<E>& options;
  const NetData<E>& inputs;
  NetData<E>& outputs;  // for statistics
  std::uint64_t key;
  std::uint64_t draws = 0;
  List<Array<E>> slots{};
  std::map<std::string, Array<E>> earlier{};  // for `calc_step`
};

template <class E>
List<double> numbers_of(const Array<E>& x) {
  const auto values = download<E>(x.storage, x.size());
  List<double> numbers;
  numbers.append(values.begin(), values.end());
  return numbers;
}

/// The network's top level, or a loop as it runs.
template <class E>
class Frame {
 public:
  Run<E>& run;
  Frame* const outer;
  const int loop;
  Int batch = 0;                    // outside the loop
  const Axis* all_steps = nullptr;  // while tasks run on all steps at once
  Int step = 0;
  std::optional<LoopBeam> beam{};
  std::map<const Node*, CachedFrames<E>> caches{};
  std::map<int, StepwiseWeight<E>> weights{};  // by slot

  Frame(Run<E>& shared, Frame* around, int number) : run(shared), outer(around), loop(number) {}

  bool is_stepping() const { return outer != nullptr && all_steps == nullptr; }
  bool owns(int slot) const { return run.graph.maker(slot).loop == loop; }

  /// Each row's sequence outside the loop.
  const List<Int>& sources() const { return sources_; }
  /// Each row's number at the end of the step before.
  List<Int> restart_lineage() { return std::exchange(lineage_, all_rows(sources_.size())); }

  /// A value from outside is cut down, or repeated, to the loop's present rows.
  Array<E> read(int slot) {
    if (owns(slot)) return run.slots[slot];
    Array<E> x = outer->read(slot);
    if (!x || !has_batch(slot)) return x;
    check_rows(slot, x, batch);
    if (all_steps != nullptr || has_all_rows_) return x;
    Array<E>& own = own_rows_[slot];
    return own ? own : own = take_along(x, 0, sources_);
  }

  void start(Int sequences, List<int> slots) {
    batch = sequences;
    sources_ = lineage_ = all_rows(sequences);
    slots_ = std::move(slots);
  }

  /// Goes on with these rows, in all the values that the loop holds.
  void take(const List<Int>& rows) {
    if (rows == all_rows(sources_.size())) return;
    for (const int slot : slots_) {
      Array<E>& x = run.slots[slot];
      if (!x || !has_batch(slot)) continue;
      check_rows(slot, x, sources_.size());
      x = take_along(x, 0, rows);
    }
    for (auto& entry : caches) entry.second.take(rows);
    lineage_ = picked(lineage_, rows);
    List<Int> sources = picked(sources_, rows);
    if (sources != sources_) own_rows_.clear();
    sources_ = std::move(sources);
    has_all_rows_ = sources_ == all_rows(batch);
  }

  void check_rows(int slot, const Array<E>& x, Int wanted) const {
    if (x.shape[0].size != wanted) {
      fail<ShapeError>("'", run.graph.maker(slot).layer, "' has ", x.shape[0].size, " rows for the loop's ", wanted,
                       " sequences; split its batch again with split_batch_time");
    }
  }

 private:
  bool has_batch(int slot) const { return run.graph.var(slot)->has(Role::batch); }

  List<Int> sources_;
  List<Int> lineage_;
  bool has_all_rows_ = true;
  List<int> slots_;  // of one step
  std::map<int, Array<E>> own_rows_;
};

template <class E>
class KernelCall final : public HostCall {
 public:
  Frame<E>& frame;
  Run<E>& run;
  const Task& task;
  List<Array<E>> inputs;  // as they are stored. One that nothing else reads is unique, and may be overwritten.
  Array<E> second_output{};

  KernelCall(Frame<E>& where, const Task& running)
      : HostCall(*running.node, where.all_steps),
        frame(where),
        run(where.run),
        task(running),
        inputs(running.inputs.size()) {
    for (Int i = 0; i < inputs.size(); ++i) {
      const int slot = task.inputs[i];
      if (slot == no_slot) continue;
      if (frame.owns(slot)) inputs[i] = task.is_last_use[i] ? std::exchange(run.slots[slot], {}) : run.slots[slot];
      else inputs[i] = i == node.traits.whole_input ? frame.outer->read(slot) : frame.read(slot);
    }
  }

  /// With the time of all steps, if it has a batch and the node runs on all steps at once.
  Array<E> input(int number) const {
    if (!has(number) || !lacks_steps(number)) return inputs[number];
    return broadcast(inputs[number], axes(inputs[number].shape.all()), shape(number));
  }

  /// Where an input's axes, as it is stored, are in the result. `in_layout` says that for one step.
  Axes places(int number, const Axes& in_layout) const {
    const Axes moved = axes(in_layout);
    return has_steps(number) ? Axes{0, 1} + (moved - Axes{0}) : moved;
  }

  Array<Label> labels(int number) const {
    const Int classes = node.inputs[number]->classes;
    const Array<Label> own = from_labels(inputs[number].shape, integers(number), {"the classes", classes});
    return lacks_steps(number) ? broadcast_values(own, axes(own.shape.all()), shape(number)) : own;
  }

  RandomKey key() const { return RandomKey(subkey(run.key, node.layer)); }

  bool has(int input) const override { return static_cast<bool>(inputs[input]); }
  List<double> numbers(int input) const override { return numbers_of(inputs[input]); }
  Rng rng() const override { return is_training() ? key().draw() : Rng(Seed(subkey(run.key, ++run.draws))); }
  bool has_data(const std::string& key) const override { return run.inputs.contains(key) || !run.keys.contains(key); }
  const std::vector<std::string>& tags(Int count) const override {
    if (std::ssize(run.inputs.tags) != count) fail("it needs a tag for each sequence, in NetData::tags");
    return run.inputs.tags;
  }

 protected:
  const Shape& stored_shape(int input) const override { return inputs[input].shape; }
};

}  // namespace RAGTAG_NAMESPACE::detail::net
