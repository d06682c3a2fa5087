// `ModelProfile`: a scope that says which members of a model the time goes to.
#pragma once

#include "ragtag/io/file.hpp"
#include "ragtag/testing/member_table.hpp"
#include "ragtag/testing/trace_events.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// Numbers are unique in the program, since a tape may be recorded under one profile and run under another.
RAGTAG_SHARED inline std::atomic<Int> numbered_ops{0};

}  // namespace detail

/// An `rt::Profile` that also knows which member of a model each op belongs to, and when it ran. An op belongs to the
/// owner of its parameters, or else to the innermost member that is known to be running: see `rt::ProfiledCall`. It
/// keeps a record of every op, so open it for a few steps, and not for a whole training.
class ModelProfile final : public Profile {
 public:
  /// Starts to time this thread's ops. The model must be made, and must not be moved meanwhile.
  template <detail::Model M>
  explicit ModelProfile(const M& model) {
    timeline_.tree.add_model(model);
    seconds_between_ops_.resize(timeline_.tree.size(), 0);
    restart_clock();
  }

  /// The model, and then its members in the order of their listing, each before those inside it.
  std::vector<ProfiledMember> members() const {
    const auto totals = detail::member_totals(timeline_, seconds_between_ops_);
    return {totals.begin() + detail::MemberTree::whole_model, totals.end()};
  }

  /// A line for each member that ran and for each of its own ops, then the ops outside the model, and the rest of the
  /// time since the scope began.
  std::string member_table() const {
    const double total = elapsed();
    return detail::MemberTable(timeline_.tree, detail::member_totals(timeline_, seconds_between_ops_), total).lines();
  }

  /// Writes the ops so far, inside their members, as JSON that Perfetto and chrome://tracing open.
  void save_trace(const detail::Path& path) const {
    const std::string json = detail::trace_json(timeline_);
    detail::AtomicFile file(path.name);
    file.write(json.data(), json.size());
    file.commit();
  }

 private:
  void start() override {
    timeline_.start_op();
    running.number = ++detail::numbered_ops;
    event_number_ = running.number;
    Profile::start();
  }

  void note_leaf(std::uint64_t leaf) override { timeline_.note_leaf(leaf); }

  void stopped(bool backward, double start, double seconds, std::int64_t flop) override {
    count_time_until(start);
    counted_until_ = start + seconds;
    const detail::TimedEvent event{.name = running.name,
                                   .number = event_number_,
                                   .backward = backward,
                                   .start = start,
                                   .seconds = seconds,
                                   .flop = flop};
    if (backward) timeline_.add_backward(event, running.number);
    else timeline_.add_forward(event);
  }

  bool enter(detail::ModuleId id) override {
    const detail::Int member = timeline_.tree.member_of(id);
    if (member == detail::MemberTree::outside || member == timeline_.marked()) return false;
    count_time_until(elapsed());
    timeline_.enter(member);
    return true;
  }

  void leave() noexcept override {
    count_time_until(elapsed());
    timeline_.leave();
  }

  /// A layer may work outside ops, such as in a loop of its own.
  void count_time_until(double time) {
    seconds_between_ops_[timeline_.marked()] += time - counted_until_;
    counted_until_ = time;
  }

  detail::Timeline timeline_;
  detail::List<double> seconds_between_ops_;  // by member
  double counted_until_ = 0;
  detail::Int event_number_ = 0;
};

}  // namespace RAGTAG_NAMESPACE
