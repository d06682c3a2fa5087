// What was said in a recording, and when.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "ragtag/core/config.hpp"

namespace RAGTAG_NAMESPACE::models {

/// A word with its punctuation. In a script without spaces it is a few characters.
struct TimedWord {
  std::string text{};      ///< it begins with a space if one comes before it, as in Whisper's own output
  double start = 0;        ///< in seconds
  double end = 0;          ///< in seconds
  double probability = 0;  ///< the mean of its tokens'
};

/// What was said in a recording, or in a part of one.
struct Transcript {
  std::string text{};      ///< its words, with one space between them
  bool truncated = false;  ///< the search stopped at the model's limit of tokens, so words may be repeated or missing
  std::string language{};  ///< such as "en", if the model tells
  std::vector<TimedWord> words{};  ///< only with `TranscribeOptions::times`

  /// Adds what was said next, `later` seconds after this part began.
  void append(const Transcript& next, double later = 0) {
    text.append(text.empty() || next.text.empty() ? "" : " ").append(next.text);
    truncated = truncated || next.truncated;
    if (language.empty()) language = next.language;
    for (const TimedWord& word : next.words)
      words.push_back({word.text, word.start + later, word.end + later, word.probability});
  }
};

/// Words that follow each other.
using Segment = std::span<const TimedWord>;

/// Without a space in front.
inline std::string text_of(Segment segment) {
  std::string text;
  for (const TimedWord& word : segment) text += word.text;
  return text.erase(0, text.find_first_not_of(' '));
}

/// Cuts words into segments after each sentence, and at each pause of over a second.
inline std::vector<Segment> segments_of(Segment words) {
  const auto is_last = [](const TimedWord& word, const TimedWord& next) {
    const bool is_title =
        word.text.size() <= 5 && word.text.find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 1;  // " Mr."
    if (is_title && word.text.ends_with('.') && next.start - word.end < 0.3) return false;
    const auto ends_with = [&](const char* mark) { return word.text.ends_with(mark); };
    return next.start - word.end > 1 ||
           std::ranges::any_of(
               std::initializer_list<const char*>{".", "?", "!", "\u3002", "\uff1f", "\uff01", "\u0964"}, ends_with);
  };
  std::vector<Segment> segments;
  while (!words.empty()) {
    const auto last = std::ranges::adjacent_find(words, is_last);
    segments.emplace_back(words.begin(), last == words.end() ? last : last + 1);
    words = words.subspan(segments.back().size());
  }
  return segments;
}

}  // namespace RAGTAG_NAMESPACE::models
