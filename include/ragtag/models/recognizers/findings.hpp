// What a recogniser finds in a recording: labels, the steps at which they lie, and from those the times of words.
#pragma once

#include <functional>

#include "ragtag/data/text.hpp"
#include "ragtag/models/recognizers/design.hpp"
#include "ragtag/models/speech/transcript.hpp"

namespace RAGTAG_NAMESPACE::models::recognizer {

/// How a recogniser searches. A transducer has no margins.
struct Search {
  int beam = 1;
  int n_best = 0;                                                 ///< 0 if only the best is wanted, and no score
  const Scorer* scorer = nullptr;                                 ///< such as a language model
  double label_margin = std::numeric_limits<double>::infinity();  ///< as in `rt::ctc_beam_search`
  double beam_margin = std::numeric_limits<double>::infinity();   ///< likewise
  double decoder_weight = 0;                                      ///< of the score of a Conformer's attention decoder
};

/// A text that a search found.
struct Hypothesis {
  std::vector<int> labels;
  double score = 0;
  std::optional<std::string> text{};  ///< in place of the labels, from a model that has a tokenizer
};

/// For each recording at least one hypothesis, with the best first.
using Findings = std::vector<std::vector<Hypothesis>>;

/// Searches a batch that has been through a model's encoder, as often as is wanted. It refers to the model.
using Heard = std::function<Findings(const Search&)>;

/// The results of one of the library's searches, by recording.
inline Findings findings_of(const Hypotheses<Vocab, Words>& found) {
  Findings findings;
  for (std::size_t row = 0; row < found.sources.size(); ++row) {
    if (found.sources[row] == std::ssize(findings)) findings.emplace_back();
    const auto labels = found.labels.values(row);
    findings.back().push_back({.labels = {labels.begin(), labels.end()}, .score = found.scores.values()[row]});
  }
  return findings;
}

/// Where a label lies: in the model's steps from `first` up to `last`.
struct Steps {
  std::int64_t first, last;
  double probability = 0;  ///< the label's mean there
};

/// The words of a recording of so many `seconds`, whose labels lie at `steps`. A model marks a word at some moment of
/// it, and gives blanks for the rest. So each word also gets half of the gap on either side, up to a quarter of a
/// second.
inline std::vector<TimedWord> timed_words(const Vocabulary& vocabulary, std::span<const int> labels,
                                          std::span<const Steps> steps, double step_seconds, double seconds) {
  const auto time_of = [&](std::int64_t step) { return std::min(static_cast<double>(step) * step_seconds, seconds); };
  std::vector<TimedWord> words;
  double labels_in_word = 0;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const std::string spelling = vocabulary.spelling(labels[i]);
    if (spelling.starts_with(' ')) labels_in_word = 0;
    for (const std::string& part : split_words(spelling)) {
      if (labels_in_word == 0) words.push_back({.text = " ", .start = time_of(steps[i].first)});
      TimedWord& word = words.back();
      word.text += part;
      word.end = time_of(steps[i].last);
      labels_in_word += 1;
      word.probability += (steps[i].probability - word.probability) / labels_in_word;
    }
    if (spelling.ends_with(' ')) labels_in_word = 0;
  }
  constexpr double reach = 0.25;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i == 0) words[i].start = std::max(0.0, words[i].start - reach);
    const bool is_last = i + 1 == words.size();
    const double border = is_last ? seconds : (words[i].end + words[i + 1].start) / 2;
    words[i].end = std::min(words[i].end + reach, border);
    if (!is_last) words[i + 1].start = std::max(words[i + 1].start - reach, border);
  }
  return words;
}

}  // namespace RAGTAG_NAMESPACE::models::recognizer
