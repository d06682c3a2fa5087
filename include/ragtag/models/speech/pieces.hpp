// What a speech recogniser implements: it turns pieces of a recording, of a limited length, into text.
#pragma once

#include "ragtag/data/text.hpp"
#include "ragtag/models/loading.hpp"
#include "ragtag/models/silero.hpp"
#include "ragtag/models/speech/transcript.hpp"

namespace RAGTAG_NAMESPACE::models {

/// Options of a `Transcriber`.
struct TranscribeOptions {
  std::optional<std::int64_t> beam{};  ///< hypotheses to keep; by default the model's choice, such as `num_beams`
  std::string language{};              ///< for Whisper, such as "de" or "German"; by default the folder's, or detected
  bool translate = false;              ///< for Whisper: into English
  std::string prompt{};                ///< for Whisper: text that seems to come before each piece, such as names
  bool fallback = true;  ///< for Whisper: a text that is repetitive or unlikely is drawn again, at rising temperatures
  bool times = false;    ///< gives each word its times and its probability
  std::filesystem::path vad{};  ///< Silero's weights; then only speech reaches the model
  ModelOptions model{};         ///< how its weights are loaded

  /// Any other model's transcriber calls it.
  void refuse_those_for_whisper() const {
    if (!language.empty()) throw Error("a language is only for Whisper");
    if (translate || !prompt.empty()) throw Error("translation and prompts are only for Whisper");
  }
};

/// Some seconds of a recording.
struct Piece {
  Samples samples;         ///< no more than `PieceDecoder::longest_piece`
  std::string language{};  ///< that an earlier piece of the recording had, if any
};

/// The part of a `Transcriber` that depends on its model.
class PieceDecoder {
 public:
  int sample_rate = 16000;                 ///< that the samples must have
  std::size_t longest_piece = 30 * 16000;  ///< in samples
  std::size_t batch_samples = 30 * 16000;  ///< the most in a batch
  std::size_t most_pieces = 16;            ///< in a batch
  bool detects_language = false;           ///< then a recording's later pieces wait for the first that has text
  std::optional<silero::Model> detector;   ///< of speech

  virtual ~PieceDecoder() = default;

  /// One search for each piece. Times count from its start.
  virtual std::vector<Transcript> decode(std::span<const Piece> pieces) const = 0;

  /// `decode`, with single spaces, and with a second try for a piece that holds more than the model can write.
  std::vector<Transcript> decode_fully(std::span<const Piece> pieces) const {
    const Inference inference;
    std::vector<Transcript> transcripts = decode(pieces);
    for (std::size_t i = 0; Transcript & own : transcripts) {
      if (own.truncated) own = in_halves({pieces[i].samples, own.language}).value_or(own);
      own.text = detail::join(split_words(own.text), " ");
      ++i;
    }
    return transcripts;
  }

  /// Where a recording that is too long is cut: at the quietest fifth of a second in the last third of a piece.
  std::size_t first_piece_of(Samples rest) const {
    return rest.size() > longest_piece ? pause_in(rest, longest_piece * 2 / 3, longest_piece) : rest.size();
  }

 protected:
  /// Call it once `sample_rate` is set.
  void load_detector(const TranscribeOptions& options) {
    if (options.vad.empty()) return;
    if (sample_rate != 16000) throw Error("the detector of speech needs a model for 16 kHz");
    detector = silero::load(options.vad);
  }

 private:
  /// The middle of the quietest fifth of a second that ends after `first` and by `last`.
  std::size_t pause_in(Samples samples, std::size_t first, std::size_t last) const {
    const std::size_t fifth = static_cast<std::size_t>(sample_rate) / 5;
    const std::size_t span = std::max<std::size_t>(2, std::min(fifth, (last - first) / 2));
    double least_energy = HUGE_VAL;
    std::size_t pause = last;
    for (std::size_t end = last; end > first; end -= span / 2) {
      double energy = 0;
      for (const double sample : samples.subspan(end - span, span)) energy += sample * sample;
      if (energy < least_energy) {
        least_energy = energy;
        pause = end - span / 2;
      }
    }
    return pause;
  }

  /// The piece is cut in two at a pause, and so on. Nothing, if cutting ends no search: the model is then caught in a
  /// loop.
  std::optional<Transcript> in_halves(const Piece& piece) const {
    const Samples all = piece.samples;
    if (all.size() <= longest_piece / 8) return {};
    const std::size_t cut = pause_in(all, all.size() / 3, all.size() * 2 / 3);
    Transcript joined;
    bool has_helped = false;
    for (const Samples samples : {all.first(cut), all.subspan(cut)}) {
      const Piece half{samples, piece.language};
      const Transcript whole = decode({&half, 1})[0];
      const std::optional<Transcript> better = whole.truncated ? in_halves(half) : whole;
      has_helped |= better.has_value();
      joined.append(better.value_or(whole), static_cast<double>(samples.data() - all.data()) / sample_rate);
    }
    return has_helped ? std::optional(joined) : std::nullopt;
  }
};

}  // namespace RAGTAG_NAMESPACE::models
