// From the steps at which a model gives its labels, to the times of words.
#pragma once

#include "models/recognizer.hpp"

namespace speech {

struct WordTime {
  std::string word;
  double start = 0;  // in seconds
  double end = 0;
};

/// A model marks a word at some moment of it, and gives blanks for the rest. So each word also gets half of the gap
/// on either side, up to a quarter of a second.
inline std::vector<WordTime> word_times(const std::vector<int>& labels, const std::vector<Steps>& steps,
                                        std::int64_t frames, const Settings& settings) {
  const auto seconds = [&](std::int64_t frame) {
    return static_cast<double>(std::min(frame, frames - 1) * settings.hop()) / settings.sample_rate;
  };
  std::vector<WordTime> words;
  bool in_word = false;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const std::string spelling = settings.vocabulary.spelling(labels[i]);
    if (spelling.starts_with(' ')) in_word = false;
    for (const std::string& part : rt::split_words(spelling)) {
      if (!in_word) words.push_back({.word = "", .start = seconds(steps[i].first * settings.stride())});
      words.back().word += part;
      words.back().end = seconds(steps[i].last * settings.stride());
    }
    in_word = !spelling.ends_with(' ');
  }
  constexpr double reach = 0.25;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i == 0) words[i].start = std::max(0.0, words[i].start - reach);
    const bool is_last = i + 1 == words.size();
    const double border = is_last ? seconds(frames) : (words[i].end + words[i + 1].start) / 2;
    words[i].end = std::min(words[i].end + reach, border);
    if (!is_last) words[i + 1].start = std::max(words[i + 1].start - reach, border);
  }
  return words;
}

/// A line `recording channel start duration word` for each word.
inline void print_ctm(const rt::Utterance& utterance, const std::vector<WordTime>& words) {
  for (const auto& [word, start, end] : words) {
    const auto rounded = [&](double time) { return std::round(100 * (utterance.part.start + time)) / 100; };
    std::printf("%s %d %.2f %.2f %s\n", utterance.recording.c_str(), utterance.channel.value_or(0) + 1, rounded(start),
                rounded(end) - rounded(start), word.c_str());
  }
}

}  // namespace speech
