// What the scorers of text share. A label may be a character, a subword or a word, so they all read a hypothesis one
// character at a time, and follow it through a trie of the words that they know.
#pragma once

#include <set>

#include "ragtag/data/transcripts/normalize.hpp"
#include "ragtag/data/transcripts/vocabulary.hpp"
#include "ragtag/search/scorer.hpp"

namespace RAGTAG_NAMESPACE {

/// The text that each label of a model adds to a hypothesis, where a space parts words.
class Spellings {
 public:
  /// For each label in turn. That of a blank among them is never read.
  Spellings(const std::vector<std::string>& texts) {
    for (const std::string& text : texts) add(text);
  }
  /// Those of a vocabulary's labels.
  Spellings(const Vocabulary& vocabulary) {
    for (int label = 0; label < vocabulary.size(); ++label) add(vocabulary.spelling(label));
  }

  /// A label's code points.
  const std::u32string& of(int label) const {
    if (label < 0 || label >= std::ssize(labels_))
      detail::fail("a scorer was asked about label ", label, ", but has only ", labels_.size());
    return labels_.data()[label];
  }

  /// The most words that one label can begin, continue or end.
  std::int64_t most_words() const { return most_words_; }
  /// Whether some label has a space after another character, and so both spells a word and ends it.
  bool ends_own_words() const { return ends_own_words_; }

  /// The code points of a text as the labels can write it: as it is, or else in lower case, or else in upper case.
  /// Empty if they lack one of its characters in each.
  std::u32string fit(std::string_view text) const {
    for (const LetterCase letters : {LetterCase::as_written, LetterCase::lower, LetterCase::upper}) {
      const std::u32string points = code_points(normalize_text(text, {.letters = letters}));
      if (std::ranges::all_of(points, [&](char32_t point) { return alphabet_.contains(point); })) return points;
    }
    return {};
  }

  /// The fewest labels that write some words, not counting spaces. A character that no label writes counts as one.
  std::int64_t fewest_labels(std::u32string_view text) const {
    std::vector<std::int64_t> fewest{0};  // for each prefix
    for (std::size_t end = 1; end <= text.size(); ++end) {
      fewest.push_back(fewest.back() + (text[end - 1] == U' ' ? 0 : 1));
      for (std::size_t length = 2; length <= std::min(end, longest_piece_); ++length) {
        if (pieces_.contains(text.substr(end - length, length)))
          fewest[end] = std::min(fewest[end], fewest[end - length] + 1);
      }
    }
    return fewest.back();
  }

 private:
  static std::u32string code_points(std::string_view text) {
    std::u32string points;
    while (!text.empty()) points += static_cast<char32_t>(detail::take_code_point(text).value);
    return points;
  }

  void add(std::string_view text) {
    labels_.push_back(code_points(text));
    alphabet_.insert(labels_.back().begin(), labels_.back().end());
    longest_piece_ = std::max(longest_piece_, pieces_.insert(code_points(detail::trim(text))).first->size());
    most_words_ = std::max<std::int64_t>(most_words_, std::ranges::count(text, ' ') + 1);
    ends_own_words_ |= text.find(' ', text.find_first_not_of(' ')) != std::string_view::npos;
  }

  std::vector<std::u32string> labels_;
  std::set<char32_t> alphabet_{U' '};
  std::set<std::u32string, std::less<>> pieces_;  // the labels without their outer spaces
  std::size_t longest_piece_ = 0;
  std::int64_t most_words_ = 1;
  bool ends_own_words_ = false;
};

namespace detail {

/// Words or phrases, each with a space after it. A node's children lie side by side, in order of their characters.
class SpellingTrie {
 public:
  static constexpr int root = 0;
  static constexpr int outside = -1;

  struct Entry {
    std::u32string text;  // without the last space
    int number = 0;
    float value = 0;
  };

  /// Of entries with the same text, the one with the highest value counts.
  explicit SpellingTrie(std::vector<Entry> entries = {}) {
    for (Entry& entry : entries) entry.text += U' ';
    std::ranges::sort(entries, [](const Entry& a, const Entry& b) {
      return std::tie(a.text, b.value, a.number) < std::tie(b.text, a.value, b.number);
    });
    struct Range {
      std::span<const Entry> entries;
      std::size_t depth;
    };
    std::vector<Range> below{{entries, 0}};  // for each node
    for (std::size_t node = 0; node < below.size(); ++node) {
      auto [rest, depth] = below[node];
      nodes_.push_back({.first_child = static_cast<int>(below.size())});
      if (!rest.empty() && rest[0].text.size() == depth) nodes_.back().number = rest[0].number;
      while (!rest.empty() && rest[0].text.size() == depth) rest = rest.subspan(1);
      while (!rest.empty()) {
        const char32_t character = rest[0].text[depth];
        std::size_t count = 0;
        for (; count < rest.size() && rest[count].text[depth] == character; ++count)
          nodes_.back().best = std::max(nodes_.back().best, rest[count].value);
        nodes_.back().sieve |= sieve_bit(character);
        characters_.push_back(character);
        below.push_back({rest.first(count), depth + 1});
        rest = rest.subspan(count);
      }
    }
    nodes_.push_back({.first_child = static_cast<int>(below.size())});
  }

  int child(int node, char32_t character) const {
    if (node == outside || (nodes_[node].sieve & sieve_bit(character)) == 0) return outside;
    const char32_t* const end = characters_.data() + nodes_[node + 1].first_child;
    const char32_t* const found = std::lower_bound(characters_.data() + nodes_[node].first_child, end, character);
    return found != end && *found == character ? static_cast<int>(found - characters_.data()) : outside;
  }

  /// Of the entry that ends at the node, or -1.
  int number(int node) const { return node == outside ? -1 : nodes_[node].number; }
  /// The highest value of the entries that go on from the node, or minus infinity.
  float best(int node) const { return nodes_[node].best; }

 private:
  struct Node {
    int first_child;
    int number = -1;
    float best = -std::numeric_limits<float>::infinity();
    std::uint32_t sieve = 0;  // has the bits of its children's characters, which spares most searches that would fail
  };

  static std::uint32_t sieve_bit(char32_t character) { return 1U << (character % 32); }

  List<Node> nodes_;
  std::vector<char32_t> characters_{U'\0'};  // that leads to each node
};

/// The session of a scorer that reads characters. `Reader` has a type `Place`, and `start()`; `read(place, character)`
/// and `finish(place)`, which return scores; and `bound(place, spellings)`, for any of their labels. It sees
/// no space at the start or after another, and always one before the end.
template <class Reader>
class SpellingSession : public Scorer::Session {
 public:
  SpellingSession(const Spellings& spellings, Reader reader) : spellings_(spellings), reader_(std::move(reader)) {
    states_.push_back({.place = reader_.start()});
  }

  double score(Scorer::State state, int label) override {
    Reading reading = states_[state];
    return read(reading, spellings_.of(label));
  }
  Scorer::State advance(Scorer::State state, int label) override {
    states_.push_back(states_[state]);
    read(states_.back(), spellings_.of(label));
    return states_.size() - 1;
  }
  double finish(Scorer::State state) override {
    Reading reading = states_[state];
    const double last_word = read(reading, U" ");
    return last_word + reader_.finish(reading.place);
  }
  double bound(Scorer::State state) override { return reader_.bound(states_[state].place, spellings_); }

 private:
  struct Reading {
    typename Reader::Place place;
    bool is_in_word = false;
  };

  double read(Reading& reading, std::u32string_view characters) const {
    double sum = 0;
    for (const char32_t character : characters) {
      if (character != U' ' || reading.is_in_word) sum += reader_.read(reading.place, character);
      reading.is_in_word = character != U' ';
    }
    return sum;
  }

  const Spellings& spellings_;
  Reader reader_;
  List<Reading> states_;
};

template <class Reader>
std::unique_ptr<Scorer::Session> spelling_session(const Spellings& spellings, Reader reader) {
  return std::make_unique<SpellingSession<Reader>>(spellings, std::move(reader));
}

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
