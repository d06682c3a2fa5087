// Finds the pauses in a recording, and with a detector of speech leaves out the long ones.
#pragma once

#include <deque>

#include "ragtag/models/silero.hpp"

namespace RAGTAG_NAMESPACE::detail {

/// Samples that were kept, and where in their recording they were.
struct KeptSound {
  /// From the sample `kept` on, samples follow each other as they did from `source` on.
  struct Run {
    Int kept, source;
  };
  std::vector<float> samples;
  std::vector<Run> runs;

  void append(models::Samples more, Int source) {
    const Int count = std::ssize(samples);
    if (runs.empty() || runs.back().source + count - runs.back().kept != source) runs.push_back({count, source});
    samples.insert(samples.end(), more.begin(), more.end());
  }

  /// At a gap, an end stays before it and a start comes after it.
  double source_of(double position, bool is_end) const {
    auto run = runs.begin();
    while (run + 1 != runs.end() && static_cast<double>(run[1].kept) + (is_end ? 1 : 0) <= position) ++run;
    return position + static_cast<double>(run->source - run->kept);
  }

  KeptSound take_first(Int count) {
    KeptSound first{{samples.begin(), samples.begin() + count}, runs};
    const auto next = static_cast<Int>(source_of(static_cast<double>(count), /*is_end=*/false));
    samples.erase(samples.begin(), samples.begin() + count);
    std::erase_if(first.runs, [&](const Run& run) { return run.kept >= count; });
    std::erase_if(runs, [&](const Run& run) { return run.kept <= count; });
    for (Run& run : runs) run.kept -= count;
    if (!samples.empty()) runs.insert(runs.begin(), {0, next});
    return first;
  }
};

class SpeechGate {
 public:
  KeptSound kept;

  /// Without a detector, all is kept, and a pause is where the level is low.
  explicit SpeechGate(const models::silero::Model* detector) : detector_(detector) {}

  /// Calls `at_pause()` whenever 0.6 s have passed since speech. It waits until it has `least_frames`.
  void add(models::Samples samples, Int least_frames, FunctionRef<> at_pause) {
    waiting_.insert(waiting_.end(), samples.begin(), samples.end());
    if (std::ssize(waiting_) < least_frames * frame) return;
    const std::vector<float> probabilities =
        detector_ != nullptr ? (*detector_)(waiting_, state_) : std::vector<float>();
    const Int count = std::ssize(waiting_) / frame;
    for (Int i = 0; i < count; ++i) {
      const models::Samples own(waiting_.begin() + i * frame, frame);
      pass(own, detector_ != nullptr ? probabilities.data()[i] >= (quiet_frames_ == 0 ? 0.35F : 0.5F) : is_loud(own));
      if (quiet_frames_ == frames_in_pause) at_pause();
    }
    waiting_.erase(waiting_.begin(), waiting_.begin() + count * frame);
  }

  void finish() {
    add({}, 0, [] {});
    if (!waiting_.empty()) pass(waiting_, /*seems_speech=*/false);
  }

 private:
  static constexpr Int frame = models::silero::frame_samples;  // 32 ms
  static constexpr Int frames_to_start = 2, frames_before = 14, frames_in_pause = 19, frames_after = 31;

  /// 10 dB over the quietest frame of the last 3 s, and over -60 dB.
  bool is_loud(models::Samples samples) {
    double& energy = energies_.emplace_back(0);
    for (const double sample : samples) energy += sample * sample / frame;
    if (energies_.size() > 94) energies_.pop_front();
    return energy > std::max(10 * std::ranges::min(energies_), 1e-6);
  }

  void pass(models::Samples samples, bool seems_speech) {
    likely_frames_ = seems_speech ? likely_frames_ + 1 : 0;
    quiet_frames_ = likely_frames_ >= frames_to_start ? 0 : quiet_frames_ + 1;
    position_ += std::ssize(samples);
    held_.insert(held_.end(), samples.begin(), samples.end());
    if (detector_ == nullptr || quiet_frames_ <= frames_after) kept.append(held_, position_ - std::ssize(held_));
    const Int most_held = detector_ == nullptr || quiet_frames_ <= frames_after ? 0 : frames_before * frame;
    held_.erase(held_.begin(), held_.end() - smaller(std::ssize(held_), most_held));
  }

  const models::silero::Model* detector_;
  models::silero::Model::State state_;
  std::deque<double> energies_;
  std::vector<float> waiting_;
  std::vector<float> held_;  // what would come just before speech
  Int position_ = 0;
  Int likely_frames_ = 0;
  Int quiet_frames_ = frames_after;
};

}  // namespace RAGTAG_NAMESPACE::detail
