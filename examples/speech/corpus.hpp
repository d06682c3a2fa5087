// A corpus's list, with its transcripts as a model takes them.
#pragma once

#include <cstdio>

#include "settings.hpp"

namespace speech {

inline void normalize_transcripts(std::vector<rt::Utterance>& utterances, const std::string& normalize) {
  const rt::TextNormalization options = normalization_named(normalize);
  if (options == rt::TextNormalization{}) return;
  for (rt::Utterance& utterance : utterances) utterance.transcript = rt::normalize_text(utterance.transcript, options);
}

/// For scores, where Common Voice's training table must not stand in unasked.
inline std::vector<rt::Utterance> read_held_out(const std::string& path, const std::string& normalize) {
  if (std::filesystem::is_directory(path) && rt::corpus_layout(path).name == "Common Voice")
    throw std::runtime_error(path + " has several tables; name one, such as " +
                             (std::filesystem::path(path) / "dev.tsv").string());
  std::vector<rt::Utterance> utterances = rt::read_utterances(path);
  normalize_transcripts(utterances, normalize);
  return utterances;
}

inline std::vector<std::string> transcripts_of(const std::vector<rt::Utterance>& utterances) {
  std::vector<std::string> transcripts;
  for (const rt::Utterance& utterance : utterances) transcripts.push_back(utterance.transcript);
  return transcripts;
}

/// Leaves out those with a unit that the model cannot write, and names them if `verbose`.
inline std::vector<rt::Utterance> within_vocabulary(std::vector<rt::Utterance> utterances, const Settings& settings,
                                                    bool verbose) {
  std::erase_if(utterances, [&](const rt::Utterance& utterance) {
    const std::string unknown = settings.is_whisper() ? "" : settings.vocabulary.unknown_in(utterance.transcript);
    if (!unknown.empty() && verbose)
      std::fprintf(stderr, "%s'%s' is not in the vocabulary, so this is skipped\n", utterance.origin.c_str(),
                   unknown.c_str());
    return !unknown.empty();
  });
  return utterances;
}

/// Up to `most` of the utterances, at even steps.
inline std::vector<rt::Utterance> sample_of(const std::vector<rt::Utterance>& utterances, std::size_t most) {
  std::vector<rt::Utterance> sample;
  for (std::size_t i = 0; i < utterances.size(); i += (utterances.size() + most - 1) / most)
    sample.push_back(utterances[i]);
  return sample;
}

/// Advice for transcripts with both cases or with punctuation, or else an empty string.
inline std::string normalization_hint(const std::vector<rt::Utterance>& utterances) {
  bool has_upper = false;
  bool has_lower = false;
  bool has_punctuation = false;
  for (const rt::Utterance& utterance : sample_of(utterances, 1000)) {
    const std::string& text = utterance.transcript;
    has_upper |= rt::normalize_text(text, {.letters = rt::LetterCase::lower}) != text;
    has_lower |= rt::normalize_text(text, {.letters = rt::LetterCase::upper}) != text;
    has_punctuation |= rt::normalize_text(text, {.drop_punctuation = true}) != text;
  }
  if (!(has_upper && has_lower) && !has_punctuation) return {};
  return "the transcripts have capitals or punctuation, which a model must then learn to write; if you need neither, "
         "train with --normalize lower,punctuation";
}

}  // namespace speech
