// A timeline in the JSON of Chrome's Trace Event Format, which Perfetto opens.
//
// Each op is a pair of events that begin ("B") and end ("E") a slice. Around the ops are slices for their members, from
// the model inwards, each over a run of ops of one pass.
#pragma once

#include <cmath>
#include <string>

#include "ragtag/io/json.hpp"
#include "ragtag/testing/timeline.hpp"

namespace RAGTAG_NAMESPACE::detail {

class TraceWriter {
 public:
  explicit TraceWriter(const MemberTree& tree) : tree_(tree) {}

  void add(const TimedEvent& op) {
    leave_to(op.backward == backward_ ? tree_.common(open_, op.member) : MemberTree::outside);
    backward_ = op.backward;
    time_ = std::max(time_, op.start);
    enter(op.member);
    begin(op.name, text(R"(,"args":{"flop":)", op.flop, "}"));
    time_ = std::max(time_, op.start + op.seconds);
    end();
  }

  std::string finish() {
    leave_to(MemberTree::outside);
    return R"({"displayTimeUnit":"ns","traceEvents":[)" + events_ + "\n]}\n";
  }

 private:
  void enter(Int member) {
    if (member == open_) return;
    enter(tree_.parent(member));
    begin(member == MemberTree::whole_model ? "(model)" : tree_.path(member), "");
    open_ = member;
  }

  void leave_to(Int member) {
    for (; open_ != member; open_ = tree_.parent(open_)) end();
  }

  void begin(const std::string& name, const std::string& more_fields) {
    if (!is_utf8(name)) fail("save_trace: the name '", name, "' is not UTF-8");
    const char* const pass = backward_ ? "backward" : "forward";
    write("B", text(R"(,"name":)", json_string(name), R"(,"cat":")", pass, "\"", more_fields));
  }

  void end() { write("E", ""); }

  /// Times are in microseconds. They are written from integers, since a locale may change the decimal point.
  void write(const char* phase, const std::string& more_fields) {
    const Int nanoseconds = std::llround(1e9 * time_);
    const std::string decimals = text(1000 + nanoseconds % 1000).substr(1);
    events_ += events_.empty() ? "\n" : ",\n";
    events_ +=
        text(R"({"ph":")", phase, R"(","pid":1,"tid":1,"ts":)", nanoseconds / 1000, ".", decimals, more_fields, "}");
  }

  const MemberTree& tree_;
  std::string events_;
  Int open_ = MemberTree::outside;
  bool backward_ = false;
  double time_ = 0;
};

inline std::string trace_json(const Timeline& timeline) {
  TraceWriter writer(timeline.tree);
  for (const TimedEvent& op : timeline.events()) writer.add(op);
  return writer.finish();
}

}  // namespace RAGTAG_NAMESPACE::detail
