// What a recogniser needs beside its weights. It is stored in the same file, so the two always match.
#pragma once

#include <charconv>

#include "ragtag/data/transcripts/vocabulary.hpp"
#include "ragtag/models/parts/dims.hpp"

namespace RAGTAG_NAMESPACE::models::recognizer {

/// The features of a frame.
struct Bands : Dim<> {};
/// The features that pass from layer to layer.
struct Hidden : Dim<> {};
/// The words, characters or subwords that a recogniser writes.
struct Vocab : Dim<> {};
/// Those and the blank.
using Classes = WithBlank<Vocab>;

/// A batch of recordings, as a recogniser takes them.
using Features = Tensor<float, Batch, Time, Bands>;
/// A batch of texts.
using Transcripts = Tensor<Index<Vocab>, Batch, Words>;

/// The size of `Bands`.
inline constexpr std::int64_t mel_bands = 40;
/// The milliseconds of one of a Conformer's steps.
inline constexpr int conformer_step = 40;

/// What `Design::model` may be.
inline const std::vector<std::string> model_kinds{"blstm", "conformer", "transducer"};
/// The names of `Units`, in its order.
inline const std::vector<std::string> unit_kinds{"words", "characters", "subwords"};

/// From one of `unit_kinds`.
inline Units units_named(const std::string& name) {
  return static_cast<Units>(std::ranges::find(unit_kinds, name) - unit_kinds.begin());
}

/// What acts only in training, and is not stored with the model.
struct Regularization {
  double dropout = 0;
  int time_masks = 0;
  double intermediate_ctc = 0;  ///< the share of CTC's loss that the middle layer gets
};

/// The kind and the size of a recogniser, and what it writes.
struct Design {
  static constexpr int min_sample_rate = 4000;
  static constexpr int max_sample_rate = 96000;
  static constexpr int max_hidden = 4096;
  static constexpr int max_layers = 32;
  static constexpr int max_chunk = 60'000;
  static constexpr int max_prune = 1000;

  std::string model = "blstm";
  int sample_rate = 8000;
  int hidden = 128;  ///< units in each direction, or the width of the other models
  int layers = 2;
  int decoder_layers = 0;  ///< of a Conformer's attention decoder
  int chunk = 0;           ///< in milliseconds, for a Conformer that streams
  int prune = 0;           ///< the label positions that a transducer's joiner sees in each step; 0 for all
  Vocabulary vocabulary{};
  Regularization regularization{};

  /// Whether it hears a recording as it goes, and not all of it first.
  bool streams() const { return model == "transducer" || chunk > 0; }
  int samples_per_frame() const { return sample_rate / 100; }
  int frames_per_step() const { return model == "blstm" ? 3 : 4; }

  /// A batch of one recording: log-mel frames of 25 ms every 10 ms.
  Features features_of(Samples samples) const {
    auto mel =
        log_mel<Bands>(signals_of({&samples, 1}), over<Time>, {.sample_rate = sample_rate}, Size<Bands>{mel_bands});
    if (streams()) return std::move(mel) / 4;  // about the spread of speech; a stream's own is not known yet
    mel -= mean<Time>(mel);
    mel /= sqrt(mean<Time>(square(mel))) + 1e-5;
    return mel;
  }

  Metadata to_metadata() const {
    Metadata metadata{{"speech.model", model},
                      {"speech.sample_rate", std::to_string(sample_rate)},
                      {"speech.hidden", std::to_string(hidden)},
                      {"speech.layers", std::to_string(layers)},
                      {"speech.units", unit_kinds[static_cast<std::size_t>(vocabulary.units())]},
                      {"speech.vocabulary", detail::join(vocabulary.entries(), "\n")}};
    // A run resumes only if its checkpoint has every key, and earlier releases wrote none of these.
    if (decoder_layers > 0) metadata["speech.decoder_layers"] = std::to_string(decoder_layers);
    if (chunk > 0) metadata["speech.chunk"] = std::to_string(chunk);
    if (prune > 0) metadata["speech.prune"] = std::to_string(prune);
    return metadata;
  }

  /// Throws a `FileError` that names the file. A vocabulary of subwords can then write text, but not cut it.
  static Design from_metadata(const Metadata& metadata, const std::string& file,
                              const std::vector<std::string>& kinds = model_kinds) {
    const auto entry = [&](const std::string& key) {
      if (!metadata.contains(key))
        throw FileError(file + " was not written by `speech train`: its metadata lacks " + key);
      return metadata.at(key);
    };
    const auto one_of = [&](const std::string& key, const std::vector<std::string>& known) {
      if (std::ranges::count(known, entry(key)) == 0)
        throw FileError(file + " has the unknown " + key + " '" + entry(key) + "'");
      return entry(key);
    };
    const auto number = [&](const std::string& key, int low, int high) {
      const std::string digits = entry(key);
      int value = 0;
      const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), value).ptr;
      if (end != digits.data() + digits.size() || value < low || value > high)
        throw FileError(file + " has the impossible " + key + " '" + digits + "'");
      return value;
    };
    const auto number_or_zero = [&](const std::string& key, int low, int high) {
      return metadata.contains(key) ? number(key, low, high) : 0;
    };
    std::vector<std::string> entries;
    const std::string lines = entry("speech.vocabulary");
    for (std::size_t start = 0; start < lines.size(); start += entries.back().size() + 1)
      entries.push_back(lines.substr(start, lines.find('\n', start) - start));
    if (entries.empty()) throw FileError(file + " has an empty speech.vocabulary");
    if (std::ranges::count(entries, "") > 0) throw FileError(file + " has an empty entry in speech.vocabulary");
    return {.model = one_of("speech.model", kinds),
            .sample_rate = number("speech.sample_rate", min_sample_rate, max_sample_rate),
            .hidden = number("speech.hidden", 1, max_hidden),
            .layers = number("speech.layers", 1, max_layers),
            .decoder_layers = number_or_zero("speech.decoder_layers", 1, max_layers),
            .chunk = number_or_zero("speech.chunk", conformer_step, max_chunk),
            .prune = number_or_zero("speech.prune", 2, max_prune),
            .vocabulary = Vocabulary(units_named(one_of("speech.units", unit_kinds)), entries)};
  }
};

}  // namespace RAGTAG_NAMESPACE::models::recognizer
