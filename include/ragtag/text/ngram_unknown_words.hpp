// What it costs to spell a word that a language model lacks. Each character, and the word's end, costs its surprisal
// under a trigram of the characters in the model's own words, smoothed as by Witten and Bell (1991):
//
//   p(c | history) = (count(history, c) + kinds(history) p(c | shorter history)) / (count(history) + kinds(history))
//
// So a new form of a known word costs little, and a slip of the recogniser much.
#pragma once

#include <map>
#include <numeric>

#include "ragtag/text/ngram_spelling.hpp"

namespace RAGTAG_NAMESPACE::detail {

class SpellingCosts {
 public:
  /// The last two characters. That of a word's start is 0.
  using History = int;

  explicit SpellingCosts(const std::vector<SpellingTrie::Entry>& words) {
    const Int rare_characters = choose_symbols(words);
    List<double> counts(Int{symbols_} * symbols_ * symbols_);
    for (const SpellingTrie::Entry& word : words) {
      History history = 0;
      for (const char32_t character : word.text + U' ') ++counts[step(history, character)];
    }
    List<double> surprisals = smoothed(counts);
    for (Int i = 0; i < surprisals.size(); ++i)
      surprisals[i] = -std::log(surprisals[i] / static_cast<double>(i % symbols_ == rare ? rare_characters : 1));
    const double mean = std::inner_product(counts.begin(), counts.end(), surprisals.begin(), 0.0) /
                        std::accumulate(counts.begin(), counts.end(), 0.0);
    for (const double surprisal : surprisals) costs_.push_back(static_cast<float>(surprisal / mean));
  }

  /// The cost of a character, or of a space for the word's end. Over the model's words, its mean is 1.
  float advance(History& history, char32_t character) const { return costs_[step(history, character)]; }

 private:
  static constexpr int word_end = 0, rare = 1;
  static constexpr int most_symbols = 64;  // so that the table takes a megabyte at most

  /// The commonest characters get symbols of their own. Returns how many share `rare`, with one for all unseen.
  Int choose_symbols(const std::vector<SpellingTrie::Entry>& words) {
    std::map<char32_t, Int> counts;
    for (const SpellingTrie::Entry& word : words) {
      for (const char32_t character : word.text) ++counts[character];
    }
    counts.erase(U' ');
    std::vector<std::pair<char32_t, Int>> by_count(counts.begin(), counts.end());
    std::ranges::sort(by_count, {}, [](const auto& entry) { return std::pair{-entry.second, entry.first}; });
    by_count.resize(std::min(by_count.size(), static_cast<std::size_t>(most_symbols - symbols_)));
    symbol_of_.resize(U' ', rare);
    symbol_of_.push_back(word_end);
    for (const auto& [character, count] : by_count) {
      if (character >= symbol_of_.size()) symbol_of_.resize(character + 1, rare);
      symbol_of_[character] = static_cast<std::uint8_t>(symbols_++);
    }
    return std::ssize(counts) - std::ssize(by_count) + 1;
  }

  /// The trigram's place in a table [older][newer][character].
  Int step(History& history, char32_t character) const {
    const int symbol = character < symbol_of_.size() ? symbol_of_[character] : rare;
    const int place = history * symbols_ + symbol;
    history = place % (symbols_ * symbols_);
    return place;
  }

  /// From counts [history][character] to probabilities. Without a history's oldest character, the table is smaller.
  List<double> smoothed(const List<double>& counts) const {
    if (counts.size() == 1) return {1.0 / symbols_};
    List<double> shorter(counts.size() / symbols_);
    for (Int i = 0; i < counts.size(); ++i) shorter[i % shorter.size()] += counts[i];
    shorter = smoothed(shorter);
    List<double> chances;
    for (const double* row = counts.data(); row != counts.data() + counts.size(); row += symbols_) {
      const double total = std::accumulate(row, row + symbols_, 0.0);
      const auto kinds = static_cast<double>(larger(symbols_ - std::count(row, row + symbols_, 0.0), 1));
      for (int i = 0; i < symbols_; ++i)
        chances.push_back((row[i] + kinds * shorter[chances.size() % shorter.size()]) / (total + kinds));
    }
    return chances;
  }

  int symbols_ = 2;
  std::vector<std::uint8_t> symbol_of_;  // for each code point up to the highest that has its own
  List<float> costs_;
};

}  // namespace RAGTAG_NAMESPACE::detail
