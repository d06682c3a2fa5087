// `Tape`: a scope in which ops are recorded for a backward pass.
#pragma once

#include "ragtag/autodiff/gradients.hpp"

namespace RAGTAG_NAMESPACE {

/// A scope that records the ops of this thread, for `gradients` to run backward. Parameters are watched without asking.
/// To a tape inside another, the outer one's tensors are constants.
class Tape {
 public:
  RAGTAG_CORE Tape() { detail::open_tapes.add(recording_); }
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  RAGTAG_CORE ~Tape() { stop_recording(); }

  /// `x` as a new input of this tape, whose gradient can be looked up.
  template <class E, class... Ds>
    requires(!detail::Broken<detail::Numbers<E>>)
  Tensor<E, Ds...> watch(const Tensor<E, Ds...>& x) {
    check_alive("watch");
    auto array = detail::array_of(x).detached();
    array.trace = detail::Trace::of_watched(recording_);
    return Tensor<E, Ds...>(std::move(array));
  }

  /// Runs the backward pass from a loss without dims, and ends the tape.
  template <class E>
  Gradients<E> gradients(const Tensor<E>& loss) {
    check_alive("gradients");
    if (detail::RecordingScope::current() != &recording_) {
      detail::fail(
          "gradients: this tape is not the one recording here: another scope is open inside it, or it belongs to "
          "another thread");
    }
    const auto to_loss = detail::gradient_edge(detail::array_of(loss));
    if (!to_loss)
      detail::fail(
          "gradients: the loss depends on no parameter or watched tensor of this tape; compute it after the tape has "
          "begun");
    stop_recording();
    scope_.clear();
    detail::Space<E>::pool().note_backward_pass();
    to_loss.add(detail::filled<E>(detail::array_of(loss).shape, 1));
    recording_.run_backward();
    scope_.end();  // an outer tape records again
    return Gradients<E>(std::move(recording_));
  }

  /// A loss must be reduced first: rt::mean(loss) or rt::sum(loss).
  template <class E, class D, class... Ds>
  expected_dims<dims<>, but_got<D, Ds...>> gradients(const Tensor<E, D, Ds...>&);

 private:
  RAGTAG_CORE void stop_recording() {
    if (recording_.life->alive.exchange(false)) detail::open_tapes.remove(recording_);
  }

  void check_alive(const char* op) const {
    if (!recording_.life->alive) detail::fail(op, ": this tape has ended, since its gradients were taken");
  }

  detail::Recording recording_;
  detail::RecordingScope scope_{&recording_};
};

/// The same values as a constant, which no gradient passes.
template <class E, class... Ds>
Tensor<E, Ds...> detach(const Tensor<E, Ds...>& x) {
  return Tensor<E, Ds...>(detail::array_of(x).detached());
}

}  // namespace RAGTAG_NAMESPACE
