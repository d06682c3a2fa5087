// What all speech recognisers share: long recordings are cut into pieces at pauses, and pieces are batched.
#pragma once

#include "ragtag/data/text.hpp"
#include "ragtag/models/loading.hpp"

namespace RAGTAG_NAMESPACE::models {

/// Options of a `Transcriber`.
struct TranscribeOptions {
  std::optional<std::int64_t> beam{};  ///< hypotheses to keep; by default Whisper's `num_beams`, or else 1
  std::string language{};              ///< for Whisper, such as "de" or "German"; by default the folder's, or detected
  ModelOptions model{};                ///< how its weights are loaded
};

/// What was said in a recording.
struct Transcript {
  std::string text{};      ///< its words, with one space between them
  bool truncated = false;  ///< the search stopped at the model's limit of tokens, so words may be repeated or missing
};

/// From samples to text, for recordings of any length.
class Transcriber {
 public:
  int sample_rate = 16000;                 ///< that the samples must have
  std::size_t longest_piece = 30 * 16000;  ///< in samples; a batch has no more either
  std::size_t most_pieces = 16;            ///< in a batch

  virtual ~Transcriber() = default;

  /// Of one recording.
  Transcript transcribe(Samples recording) const { return transcribe_all({&recording, 1}).front(); }

  /// Of several, whose pieces are batched together.
  std::vector<Transcript> transcribe_all(std::span<const Samples> recordings) const {
    std::vector<Samples> pieces;
    std::vector<std::size_t> owners;
    for (std::size_t i = 0; i < recordings.size(); ++i) {
      for (const Samples piece : pieces_of(recordings[i])) pieces.push_back(piece);
      owners.resize(pieces.size(), i);
    }
    const Inference inference;
    std::vector<Transcript> lines(recordings.size());
    for (std::size_t done = 0; done < pieces.size();) {
      for (const Transcript& whole : decode(first_batch(std::span(pieces).subspan(done)))) {
        const Transcript piece = whole.truncated ? in_halves(pieces[done]).value_or(whole) : whole;
        Transcript& line = lines[owners[done]];
        line.truncated = line.truncated || piece.truncated;
        for (const std::string& word : split_words(piece.text))
          line.text.append(line.text.empty() ? "" : " ").append(word);
        ++done;
      }
    }
    return lines;
  }

  /// Cuts a recording that is too long at the quietest fifth of a second in the last third of each piece.
  std::vector<Samples> pieces_of(Samples rest) const {
    std::vector<Samples> pieces;
    while (rest.size() > longest_piece) {
      pieces.push_back(rest.first(pause_in(rest, longest_piece * 2 / 3, longest_piece)));
      rest = rest.subspan(pieces.back().size());
    }
    if (!rest.empty()) pieces.push_back(rest);
    return pieces;
  }

  /// What a model implements: one search for each piece.
  virtual std::vector<Transcript> decode(std::span<const Samples> pieces) const = 0;

 private:
  /// As many pieces from the front as fit.
  std::span<const Samples> first_batch(std::span<const Samples> pieces) const {
    std::size_t count = 1;
    for (std::size_t samples = pieces[0].size(); count < pieces.size() && count < most_pieces; ++count) {
      samples += pieces[count].size();
      if (samples > longest_piece) break;
    }
    return pieces.first(count);
  }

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

  /// A piece that holds more than the model can write is cut in two at a pause, and so on. Nothing, if cutting ends no
  /// search: the model is then caught in a loop.
  std::optional<Transcript> in_halves(Samples piece) const {
    if (piece.size() <= longest_piece / 8) return {};
    const std::size_t cut = pause_in(piece, piece.size() / 3, piece.size() * 2 / 3);
    Transcript joined;
    bool has_helped = false;
    for (const Samples half : {piece.first(cut), piece.subspan(cut)}) {
      const Transcript whole = decode({&half, 1})[0];
      const std::optional<Transcript> better = whole.truncated ? in_halves(half) : whole;
      has_helped |= better.has_value();
      joined.text += " " + better.value_or(whole).text;
      joined.truncated |= better.value_or(whole).truncated;
    }
    return has_helped ? std::optional(joined) : std::nullopt;
  }
};

}  // namespace RAGTAG_NAMESPACE::models
