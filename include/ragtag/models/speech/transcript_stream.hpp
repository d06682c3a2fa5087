// From samples to text, for recordings of any length in constant memory. They are cut into pieces at pauses, and the
// pieces are batched, across recordings too.
#pragma once

#include "ragtag/models/speech/pieces.hpp"
#include "ragtag/models/speech/speech_gate.hpp"

namespace RAGTAG_NAMESPACE::models {

/// Text that is final. Its times count from the start of its recording.
struct TranscriptPart : Transcript {
  std::size_t recording = 0;  ///< counted from 0
  bool is_last = false;       ///< each recording has one such part, perhaps without text
};

/// Options of a `TranscriptStream`.
struct StreamOptions {
  bool live = false;  ///< text comes at each pause of 0.6 s, and not once a batch is full
};

/// Takes samples as they arrive, one recording after the other, and hands on their text in order.
class TranscriptStream {
 public:
  /// The model must outlive it. `on_text` is called from within its other functions.
  TranscriptStream(const PieceDecoder& model, std::function<void(const TranscriptPart&)> on_text,
                   StreamOptions options = {})
      : model_(&model), on_text_(std::move(on_text)), options_(options), gate_(new_gate()) {}

  /// The next samples of the present recording.
  void add(Samples samples) {
    const Inference inference;
    constexpr std::size_t block = 1 << 17;
    for (; !samples.empty(); samples = samples.subspan(std::min(block, samples.size()))) {
      gate_.add(samples.first(std::min(block, samples.size())), options_.live ? 4 : 256,
                [&] { cut(/*all=*/options_.live); });
      cut(/*all=*/false);
      run(/*all=*/options_.live);
    }
  }

  /// The text of the samples that have none yet. It may still change, and costs a run of the model.
  Transcript tentative() const {
    if (gate_.kept.samples.empty()) return {};
    const Piece piece{gate_.kept.samples, language_of(recording_)};
    return placed(model_->decode_fully({&piece, 1})[0], gate_.kept);
  }

  /// Further samples begin another recording. The text of this one may wait for those to fill its batch.
  void end_recording() {
    const Inference inference;
    gate_.finish();
    cut(/*all=*/true);
    close_recording();
  }

  /// Ends the recording, but its samples that have no text yet get none.
  void drop_recording() {
    std::erase_if(queue_, [&](const Waiting& piece) { return piece.recording == recording_; });
    close_recording();
  }

  /// Hands on all the text of the recordings that have ended.
  void flush() { run(/*all=*/true); }

 private:
  /// One without samples marks a recording's end.
  struct Waiting {
    std::size_t recording;
    detail::KeptSound sound;
  };

  detail::SpeechGate new_gate() const { return detail::SpeechGate(model_->detector ? &*model_->detector : nullptr); }
  std::string language_of(std::size_t recording) const {
    return languages_.contains(recording) ? languages_.at(recording) : "";
  }

  void close_recording() {
    queue_.push_back({recording_++, {}});
    gate_ = new_gate();
    run(/*all=*/options_.live);
  }

  void cut(bool all) {
    while (gate_.kept.samples.size() > (all ? 0 : model_->longest_piece))
      queue_.push_back(
          {recording_, gate_.kept.take_first(static_cast<detail::Int>(model_->first_piece_of(gate_.kept.samples)))});
  }

  /// As many pieces from the front as fit, and whether no more could.
  std::pair<std::vector<Piece>, bool> next_batch() const {
    std::vector<Piece> batch;
    std::size_t samples = 0;
    std::optional<std::size_t> undecided;  // the last recording, if its language is not known
    for (const auto& [recording, sound] : queue_) {
      if (sound.samples.empty()) continue;
      samples += sound.samples.size();
      if (!batch.empty() && (samples > model_->batch_samples || undecided == recording)) return {batch, true};
      batch.push_back({sound.samples, language_of(recording)});
      if (batch.size() >= model_->most_pieces) return {batch, true};
      if (model_->detects_language && batch.back().language.empty()) undecided = recording;
    }
    return {batch, false};
  }

  void run(bool all) {
    while (!queue_.empty()) {
      if (queue_.front().sound.samples.empty()) {
        hand_on({});
        continue;
      }
      const auto [batch, is_full] = next_batch();
      if (!is_full && !all) return;
      for (const Transcript& heard : model_->decode_fully(batch)) {
        while (queue_.front().sound.samples.empty()) hand_on({});
        hand_on(heard);
      }
    }
  }

  /// The text of the queue's front.
  void hand_on(const Transcript& heard) {
    const Waiting piece = std::move(queue_.front());
    queue_.pop_front();
    const bool is_last = piece.sound.samples.empty();
    if (!heard.text.empty()) languages_.emplace(piece.recording, heard.language);
    if (is_last) languages_.erase(piece.recording);
    if (is_last || !heard.text.empty() || heard.truncated)
      on_text_({placed(heard, piece.sound), piece.recording, is_last});
  }

  Transcript placed(Transcript heard, const detail::KeptSound& sound) const {
    const double rate = model_->sample_rate;
    for (TimedWord& word : heard.words) {
      word.start = sound.source_of(word.start * rate, /*is_end=*/false) / rate;
      word.end = std::max(word.start, sound.source_of(word.end * rate, /*is_end=*/true) / rate);
    }
    return heard;
  }

  const PieceDecoder* model_;
  std::function<void(const TranscriptPart&)> on_text_;
  StreamOptions options_;
  detail::SpeechGate gate_;
  std::deque<Waiting> queue_;
  std::map<std::size_t, std::string> languages_;
  std::size_t recording_ = 0;
};

/// From samples to text, for recordings that are in memory.
class Transcriber : public PieceDecoder {
 public:
  /// Of one recording.
  Transcript transcribe(Samples recording) const { return transcribe_all({&recording, 1}).front(); }

  /// Of several, whose pieces are batched together.
  std::vector<Transcript> transcribe_all(std::span<const Samples> recordings) const {
    std::vector<Transcript> transcripts(recordings.size());
    TranscriptStream stream(*this, [&](const TranscriptPart& part) { transcripts[part.recording].append(part); });
    for (const Samples samples : recordings) {
      stream.add(samples);
      stream.end_recording();
    }
    stream.flush();
    return transcripts;
  }
};

}  // namespace RAGTAG_NAMESPACE::models
