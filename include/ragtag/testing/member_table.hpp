// The time of each member of a model, added up from a timeline, and its table.
#pragma once

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "ragtag/testing/profile.hpp"
#include "ragtag/testing/timeline.hpp"

namespace RAGTAG_NAMESPACE {

/// The time that one member of a model took, with that of the members inside it.
struct ProfiledMember {
  std::string path;                 ///< as in a saved file, such as "encoder.0.linear1"; empty for the model itself
  double forward_seconds = 0;       ///< of its ops, and between ops in its marked calls
  double backward_seconds = 0;      ///< of its ops
  std::int64_t flop = 0;            ///< the operations of its matrix products on the CPU, in both passes
  std::vector<ProfiledOp> own_ops;  ///< the ops that belong to no member inside it, in the order of their first calls

  /// Of both passes.
  double seconds() const { return forward_seconds + backward_seconds; }
};

namespace detail {

/// An entry for each member of the tree. That for `MemberTree::outside` has the totals of the whole timeline.
inline List<ProfiledMember> member_totals(const Timeline& timeline, const List<double>& seconds_between_ops) {
  const MemberTree& tree = timeline.tree;
  List<ProfiledMember> members(tree.size());
  for (const TimedEvent& event : timeline.events()) {
    ProfiledMember& member = members[event.member];
    std::vector<ProfiledOp>& ops = member.own_ops;
    auto op = std::find_if(ops.begin(), ops.end(), [&](const ProfiledOp& each) { return each.name == event.name; });
    if (op == ops.end()) op = ops.insert(op, {.name = event.name});
    add_call(*op, event.backward, event.seconds, event.flop);
    (event.backward ? member.backward_seconds : member.forward_seconds) += event.seconds;
    member.flop += event.flop;
  }
  for (Int i = tree.size() - 1; i != MemberTree::outside; --i) {
    ProfiledMember& member = members[i];
    member.path = tree.path(i);
    member.forward_seconds += seconds_between_ops[i];
    ProfiledMember& parent = members[tree.parent(i)];
    parent.forward_seconds += member.forward_seconds;
    parent.backward_seconds += member.backward_seconds;
    parent.flop += member.flop;
  }
  return members;
}

/// A row for each member that ran, and under it one for each of its own ops. A member that is just one op has one row.
class MemberTable {
 public:
  MemberTable(const MemberTree& tree, const List<ProfiledMember>& members, double total_seconds)
      : total_seconds_(total_seconds) {
    List<bool> has_timed_members(tree.size(), false);
    for (Int i = MemberTree::whole_model; i < tree.size(); ++i) {
      if (members[i].seconds() > 0) has_timed_members[tree.parent(i)] = true;
    }
    for (Int i = MemberTree::whole_model; i < tree.size(); ++i) {
      const ProfiledMember& member = members[i];
      if (member.seconds() == 0) continue;
      const std::string path = i == MemberTree::whole_model ? "(model)" : member.path;
      const bool is_one_op = member.own_ops.size() == 1 && !has_timed_members[i];
      add_row(path, is_one_op ? member.own_ops[0].name : "", member);
      if (is_one_op) continue;
      for (const ProfiledOp& op : member.own_ops) add_row("", op.name, op);
    }
    const ProfiledMember& all = members[MemberTree::outside];
    for (const ProfiledOp& op : all.own_ops) add_row("(other)", op.name, op);
    add_row("(outside ops)", "", ProfiledOp{.name = "", .forward_seconds = total_seconds - all.seconds()});
  }

  std::string lines() const {
    std::size_t member_width = 0;
    std::size_t op_width = 0;
    for (const Row& row : rows_) {
      member_width = std::max(member_width, row.member.size());
      op_width = std::max(op_width, row.op.size());
    }
    std::string out;
    for (const Row& row : rows_) {
      out += row.member + std::string(member_width - row.member.size() + 2, ' ');
      out += row.op + std::string(op_width - row.op.size(), ' ');
      out += row.figures + '\n';
    }
    return out;
  }

 private:
  struct Row {
    std::string member;
    std::string op;
    std::string figures;
  };

  template <class Timed>
  void add_row(const std::string& member, const std::string& op, const Timed& timed) {
    char times[96];
    std::snprintf(times, sizeof times, " %11.3f %12.3f %6.1f%%", 1e3 * timed.forward_seconds,
                  1e3 * timed.backward_seconds, 100 * timed.seconds() / total_seconds_);
    char rate[32] = "";
    if (timed.flop > 0)
      std::snprintf(rate, sizeof rate, " %8.1f", 1e-9 * static_cast<double>(timed.flop) / timed.seconds());
    rows_.push_back({.member = member, .op = op, .figures = std::string(times) + rate});
  }

  double total_seconds_;
  List<Row> rows_{Row{.member = "member", .op = "op", .figures = "  forward ms  backward ms   share  GFLOP/s"}};
};

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
