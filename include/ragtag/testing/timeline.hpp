// The ops that a profile has timed, each with the member of the model that it belongs to.
//
// A plain C++ call of a member leaves no trace, so three rules find an op's member:
//
//   1. An op in a marked call (`ProfiledCall`) belongs to that module or to one of its members.
//   2. An op that takes a parameter belongs to the parameter's owner.
//   3. Any other op belongs to the innermost member that holds what ran before it and what runs after it. So `gelu` in
//      `fc2(gelu(fc1(x)))` goes to the struct that has both. If what runs after it is a parameter's second use,
//      that member is taken to be called anew, and the op between goes to its parent.
//
// A backward pass belongs where its forward pass does.
#pragma once

#include <algorithm>
#include <set>

#include "ragtag/testing/member_tree.hpp"

namespace RAGTAG_NAMESPACE::detail {

struct TimedEvent {
  const char* name = nullptr;
  Int number = 0;  // grows from event to event
  bool backward = false;
  double start = 0;  // in seconds since the profile began
  double seconds = 0;
  Int flop = 0;
  Int member = MemberTree::outside;
};

class Timeline {
 public:
  MemberTree tree;

  const List<TimedEvent>& events() const { return events_; }

  /// The member of the innermost marked call.
  Int marked() const { return marks_.back(); }

  void enter(Int member) {
    marks_.reserve(marks_.size() + 1);
    const Use call{member, 0};
    arrive_at(member, tree.holds(member, previous_) || (tree.has_leaves(member) && uses_.contains(call)));
    uses_.insert(call);
    marks_.push_back(member);
  }

  void leave() {
    previous_ = marked();
    has_left_previous_ = true;
    marks_.pop_back();
    unsettled_ = events_.size();
  }

  /// Makes room for the op that begins.
  void start_op() {
    events_.reserve(events_.size() + 1);
    uses_of_op_.clear();
  }

  void note_leaf(LeafId leaf) {
    const Int owner = tree.owner_of(leaf);
    if (owner != MemberTree::outside) uses_of_op_.push_back({owner, leaf});
  }

  void add_forward(TimedEvent event) {
    if (uses_of_op_.empty()) {
      event.member = marked();
      events_.push_back(event);
      return;
    }
    Int owner = uses_of_op_[0].first;
    bool is_repeated = false;
    for (const Use& use : uses_of_op_) {
      owner = tree.common(owner, use.first);
      is_repeated = is_repeated || uses_.contains(use);
    }
    event.member = within_mark(owner);
    arrive_at(event.member, is_repeated);
    uses_.insert(uses_of_op_.begin(), uses_of_op_.end());
    events_.push_back(event);
    unsettled_ = events_.size();
  }

  /// A forward pass that this profile did not see counts as outside the model.
  void add_backward(TimedEvent event, Int forward_number) {
    const auto is_earlier = [&](const TimedEvent& each) { return each.number < forward_number; };
    const TimedEvent* const forward = std::partition_point(events_.begin(), events_.end(), is_earlier);
    if (forward != events_.end() && forward->number == forward_number) event.member = forward->member;
    events_.push_back(event);
    unsettled_ = events_.size();
    previous_ = marked();
    has_left_previous_ = false;
    uses_.clear();
  }

 private:
  /// A member with one of its parameters, or with 0 for its marked call.
  using Use = std::pair<Int, LeafId>;

  Int within_mark(Int member) const { return tree.holds(marked(), member) ? member : marked(); }

  /// Applies rule 3 to the ops that wait for it. Until then they have the member of the marked call.
  void arrive_at(Int member, bool is_repeated) {
    const Int around = tree.common(previous_, member);
    const bool is_new_call = is_repeated || (has_left_previous_ && around == previous_);
    const Int between = within_mark(is_new_call ? tree.parent(around) : around);
    for (; unsettled_ < events_.size(); ++unsettled_) events_[unsettled_].member = between;
    if (is_new_call) std::erase_if(uses_, [&](const Use& use) { return tree.holds(around, use.first); });
    previous_ = member;
    has_left_previous_ = false;
  }

  List<TimedEvent> events_;
  List<Int> marks_{MemberTree::outside};
  Int unsettled_ = 0;                   // the first event that waits
  Int previous_ = MemberTree::outside;  // where the model was last known to be
  bool has_left_previous_ = false;
  List<Use> uses_of_op_;
  std::set<Use> uses_;  // in the present calls of their members
};

}  // namespace RAGTAG_NAMESPACE::detail
