// The graph that a net dict is compiled to. A node is one of a few dozen ops (ops.hpp), and writes its results into
// slots. Nodes are in the order of their making, so each comes after its inputs. Nothing here depends on the element
// type, and building a graph computes nothing.
//
// A node belongs to the innermost loop that one of its inputs belongs to. So whatever a loop's layer computes from
// weights and `base:` layers alone is outside the loop from the start.
#pragma once

#include <any>

#include "ragtag/netdict/graph/layout.hpp"

namespace RAGTAG_NAMESPACE::detail::net {

class Graph;

inline constexpr int no_slot = -1;
inline constexpr int no_loop = -1;

/// A slot, seen with a layout. It may be missing.
class Var {
 public:
  Var() = default;
  Var(Graph& graph, int slot, const Layout& layout)
      : graph_(&graph), slot_(slot), layout_(std::make_shared<const Layout>(layout)) {}

  explicit operator bool() const { return slot_ != no_slot; }
  Graph& graph() const { return *graph_; }
  int slot() const { return slot_; }
  const Layout& operator*() const { return *layout_; }
  const Layout* operator->() const { return layout_.get(); }

  /// The same numbers under other roles or names.
  Var as(const Layout& layout) const { return {*graph_, slot_, layout.settled()}; }

 private:
  Graph* graph_ = nullptr;
  int slot_ = no_slot;
  std::shared_ptr<const Layout> layout_;
};

/// Where a batch's rows come from, if they are not the input's sequences.
struct RowOrigin {
  // The hypotheses of a search. Each slot has a number for each row.
  int sources = no_slot;  // the sequence that it belongs to
  int ranking = no_slot;  // its score, after any length normalisation
  int scores = no_slot;   // its log probability, with a gradient
  bool is_normalized = false;

  // Other axes that were merged into the batch.
  int counts = no_slot;  // how many rows each sequence has, unless they do not follow each other
  Var unmerged{};
  bool is_time_major = false;

  bool is_beam() const { return sources != no_slot; }
};

inline bool is_beam(const Layout& x) { return x.origin() != nullptr && x.origin()->is_beam(); }

/// A node runs only if the first number of the condition is true, or only if it is not.
struct Guard {
  Var condition;
  bool wanted = true;
};

/// Where new nodes go.
struct Place {
  std::string layer{};
  int loop = no_loop;
  List<Guard> guards{};
  int new_axes = 0;
};

struct NodeTraits {
  /// It treats rows alike and apart, so it can run on all steps of a loop at once, with their time as axis 1.
  bool lifts = false;
  bool has_own_rows = false;  // its inputs need not have the same batch
  int whole_input = -1;       // in a loop, this input from outside keeps the rows that it has there
  std::optional<int> loop{};  // if the inputs do not decide it
};

inline constexpr NodeTraits liftable{.lifts = true};

struct Node {
  std::any op;
  List<Var> inputs;
  List<Var> outputs;
  NodeTraits traits;
  int loop = no_loop;
  List<Guard> guards;
  std::string layer;
};

/// A fused op's result, which stands in for a plain one unless something else reads a value that the op skips.
struct Fusion {
  int plain;
  int fused;
  List<int> skipped;
};

namespace op {

/// The rows of input 0 that input 1 numbers.
struct TakeRows {};

}  // namespace op

class Graph {
 public:
  Place place;
  List<Fusion> fusions;

  Graph() = default;
  Graph(const Graph&) = delete;  // each `Var` points to it
  Graph& operator=(const Graph&) = delete;
  ~Graph() = default;

  const List<Node>& nodes() const { return nodes_; }
  int slot_count() const { return static_cast<int>(makers_.size()); }
  int node_number(int slot) const { return makers_[slot]; }
  const Node& maker(int slot) const { return nodes_[makers_[slot]]; }
  Node& maker(int slot) { return nodes_[makers_[slot]]; }
  Var var(int slot) const { return maker(slot).outputs[slot - maker(slot).outputs[0].slot()]; }

  /// The op whose first result `x` is, or null if that is of another kind.
  template <class Op>
  const Op* op_of(const Var& x) const {
    const Node& node = maker(x.slot());
    return node.outputs[0].slot() == x.slot() ? std::any_cast<Op>(&node.op) : nullptr;
  }

  Var add(std::any op, List<Var> inputs, const Layout& layout, const NodeTraits& traits = {}) {
    return add_with_outputs(std::move(op), std::move(inputs), {layout}, traits)[0];
  }

  /// If an input has come through a search, the others are repeated for its hypotheses.
  List<Var> add_with_outputs(std::any op, List<Var> inputs, List<Layout> layouts, const NodeTraits& traits = {}) {
    if (nodes_.size() >= max_nodes) fail("this network is too large to build");
    if (const auto beam = traits.has_own_rows ? nullptr : beam_among(inputs)) {
      for (Var& input : inputs) input = for_beam(input, beam);
      for (Layout& layout : layouts) {
        if (layout.has(Role::batch) && !layout.origin()) layout.dims[0].origin = beam;
      }
    }
    Node node{.op = std::move(op), .inputs = {}, .outputs = {}, .traits = traits, .guards = {}, .layer = place.layer};
    node.loop = traits.loop.value_or(innermost_loop(inputs));
    for (const Guard& guard : inputs.empty() ? List<Guard>{} : place.guards) {
      if (depth(loop_of(guard.condition)) <= depth(node.loop)) node.guards.push_back(guard);
    }
    node.inputs = std::move(inputs);
    for (Layout& layout : layouts) layout = layout.settled();
    for (const Layout& layout : layouts) {
      node.outputs.emplace_back(*this, slot_count(), layout);
      makers_.push_back(static_cast<int>(nodes_.size()));
    }
    nodes_.push_back(std::move(node));
    for (const Var& output : nodes_.back().outputs) note_axes(output);
    return nodes_.back().outputs;
  }

  /// `x` with a row for each hypothesis.
  Var for_beam(const Var& x, const std::shared_ptr<const RowOrigin>& beam) {
    if (!x || !x->has(Role::batch) || x->origin() == beam) return x;
    if (is_beam(*x)) fail("its inputs come from different searches");
    if (x->origin()) fail("an input whose batch is merged with other axes cannot meet the result of a search");
    const Var sources = var(beam->sources);
    if (depth(loop_of(x)) > depth(loop_of(sources)))
      fail("a loop can follow a search only through its source or its target; put a `decide` layer between");
    Layout layout = *x;
    layout.dims[0].origin = beam;
    return add(op::TakeRows{}, {x, sources}, layout, {.has_own_rows = true});
  }

  /// For an op that must run in every step of the present loop, whatever its inputs.
  NodeTraits stepwise() const { return {.loop = place.loop}; }

  int new_loop() {
    constexpr int max_depth = 4;
    if (depth(place.loop) == max_depth) fail("loops may be nested ", max_depth, " deep");
    depths_.push_back(depth(place.loop) + 1);
    return static_cast<int>(depths_.size()) - 1;
  }
  int loop_count() const { return static_cast<int>(depths_.size()); }
  int loop_of(const Var& x) const { return maker(x.slot()).loop; }
  int depth(int loop) const { return loop == no_loop ? 0 : depths_[loop]; }
  int innermost_loop(const List<Var>& values) const {
    int loop = no_loop;
    for (const Var& x : values) {
      if (x && depth(loop_of(x)) > depth(loop)) loop = loop_of(x);
    }
    return loop;
  }

  /// Lengths that no input has are the layer's own, and get its name.
  Dimension new_axis(Role role) { return {.role = role, .name = text("spatial:", place.layer, ":", place.new_axes++)}; }

  /// Remembers the first value that has each ragged axis.
  void note_axes(const Var& x) {
    for (const int axis : x->ragged()) holders_.try_emplace((*x)[axis].name, x);
  }
  /// A value that has the ragged axis; missing if there is none yet.
  Var holder_of(const Dimension& axis) const {
    const auto found = holders_.find(axis.name);
    return found == holders_.end() ? Var() : found->second;
  }
  /// How many loops are around the place where an axis gets its lengths.
  int depth_of(const Dimension& axis) const {
    const Var holder = holder_of(axis);
    return depth(holder ? loop_of(holder) : place.loop);
  }

 private:
  static constexpr Int max_nodes = 50 * max_layers;

  static std::shared_ptr<const RowOrigin> beam_among(const List<Var>& inputs) {
    for (const Var& input : inputs) {
      if (input && is_beam(*input)) return input->origin();
    }
    return nullptr;
  }

  List<Node> nodes_;
  List<int> makers_;  // for each slot
  List<int> depths_;  // for each loop
  std::map<std::string, Var> holders_;
};

/// Sets a graph's place until the end of the block.
class Placed {
 public:
  Placed(Graph& graph, Place place) : graph_(graph), before_(std::exchange(graph.place, std::move(place))) {}
  Placed(const Placed&) = delete;
  Placed& operator=(const Placed&) = delete;
  ~Placed() { graph_.place = std::move(before_); }

 private:
  Graph& graph_;
  Place before_;
};

/// Adds a guard to a graph's place until the end of the block.
class Guarded {
 public:
  Guarded(const Var& condition, bool wanted) : graph_(condition.graph()) {
    graph_.place.guards.push_back({condition, wanted});
  }
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  ~Guarded() { graph_.place.guards.pop_back(); }

 private:
  Graph& graph_;
};

}  // namespace RAGTAG_NAMESPACE::detail::net
