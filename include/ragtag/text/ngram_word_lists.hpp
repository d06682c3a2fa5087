// Scorers from lists of words: those that alone are allowed, and those that are wanted.
#pragma once

#include "ragtag/text/ngram_spelling.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

inline std::vector<SpellingTrie::Entry> entries_of(const std::vector<std::string>& texts, const Spellings& spellings,
                                                   std::vector<std::string>& unspellable) {
  std::vector<SpellingTrie::Entry> entries;
  for (const std::string& text : texts) {
    const std::u32string fitted = spellings.fit(text);
    if (!fitted.empty()) entries.push_back({.text = fitted});
    else if (!trim(text).empty()) unspellable.push_back(text);
  }
  return entries;
}

struct LexiconReader {
  using Place = int;
  const SpellingTrie& trie;

  Place start() const { return SpellingTrie::root; }
  double read(Place& node, char32_t character) const {
    node = trie.child(node, character);
    if (node == SpellingTrie::outside) return -math::infinity;
    if (character == U' ') node = start();
    return 0;
  }
  double finish(Place&) const { return 0; }
  double bound(Place, const Spellings&) const { return 0; }
};

inline constexpr std::size_t longest_phrase = 8;  // in words

/// What it costs to make up a phrase that was not said grows with its labels, so fewer than these get less weight.
inline constexpr int labels_of_whole_weight = 5;

/// An entry's number is its labels that count, and its value is the share of the weight for each of its characters and
/// its last space.
inline SpellingTrie hotword_trie(std::vector<SpellingTrie::Entry> entries, const Spellings& spellings) {
  for (SpellingTrie::Entry& entry : entries) {
    entry.number = static_cast<int>(std::min<Int>(spellings.fewest_labels(entry.text), labels_of_whole_weight));
    entry.value = static_cast<float>(entry.number) / labels_of_whole_weight / static_cast<float>(entry.text.size() + 1);
  }
  return SpellingTrie(std::move(entries));
}

/// A match begins with each word, so that phrases may overlap.
struct HotwordReader {
  struct Match {
    int node = SpellingTrie::root;
    int length = 0;
  };
  struct Place {
    std::array<Match, longest_phrase> matches{};
    std::size_t count = 1;
    double advanced = 0;  // the share of a weight that the furthest match has got
  };

  const SpellingTrie& trie;
  double weight;

  Place start() const { return {}; }

  double read(Place& place, char32_t character) const {
    Place next{.count = 0};
    double completed = 0;
    for (const Match& match : std::span(place.matches).first(place.count)) {
      const int node = trie.child(match.node, character);
      if (trie.number(node) >= 0) completed += static_cast<double>(trie.number(node)) / labels_of_whole_weight;
      if (node == SpellingTrie::outside || std::isinf(trie.best(node))) continue;
      next.matches[next.count++] = {.node = node, .length = match.length + 1};
      next.advanced = std::max(next.advanced, (match.length + 1) * double{trie.best(node)});
    }
    if (character == U' ') ++next.count;
    return weight * (completed + next.advanced - std::exchange(place, next).advanced);
  }

  double finish(Place& place) const { return -weight * place.advanced; }
  double bound(const Place&, const Spellings&) const { return math::infinity; }
};

}  // namespace detail

/// Allows only hypotheses whose words are all in a list.
class LexiconScorer : public Scorer {
 public:
  /// Words are taken in the letter case that the labels can write. Throws if they can write none, or one has a space.
  LexiconScorer(const std::vector<std::string>& words, Spellings spellings)
      : spellings_(std::move(spellings)), trie_(detail::entries_of(words, spellings_, unspellable_)) {
    for (const std::string& word : words) {
      if (split_words(word).size() > 1) detail::fail("LexiconScorer: '", word, "' is more than one word");
    }
    if (std::isinf(trie_.best(detail::SpellingTrie::root)))
      detail::fail("LexiconScorer: the labels cannot spell any word of the lexicon");
  }

  /// The words that have a character which the labels lack.
  const std::vector<std::string>& unspellable() const { return unspellable_; }

  /// For the searches.
  std::unique_ptr<Session> open() const override {
    return detail::spelling_session(spellings_, detail::LexiconReader{trie_});
  }

 private:
  Spellings spellings_;
  std::vector<std::string> unspellable_;
  detail::SpellingTrie trie_;
};

/// Adds a weight for each time that a hypothesis has one of some words or phrases. One that fewer than five labels can
/// write gets a fifth of it for each label. So that a rare name stays in the beam until its end, each of its characters
/// gets a share in advance, which is taken back if the rest does not follow.
class HotwordScorer : public Scorer {
 public:
  /// Phrases have up to 8 words, and are taken in the letter case that the labels can write.
  HotwordScorer(const std::vector<std::string>& phrases, Spellings spellings, double weight = 10)
      : spellings_(std::move(spellings)),
        trie_(detail::hotword_trie(detail::entries_of(phrases, spellings_, unspellable_), spellings_)),
        weight_(weight) {
    check_not_negative("HotwordScorer", "the weight", weight);
    for (const std::string& phrase : phrases) {
      if (split_words(phrase).size() > detail::longest_phrase)
        detail::fail("HotwordScorer: '", phrase, "' has more than ", detail::longest_phrase, " words");
    }
  }

  /// The phrases that have a character which the labels lack.
  const std::vector<std::string>& unspellable() const { return unspellable_; }

  /// For the searches.
  std::unique_ptr<Session> open() const override {
    return detail::spelling_session(spellings_, detail::HotwordReader{trie_, weight_});
  }

 private:
  Spellings spellings_;
  std::vector<std::string> unspellable_;
  detail::SpellingTrie trie_;
  double weight_;
};

}  // namespace RAGTAG_NAMESPACE
