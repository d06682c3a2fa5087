// From transcripts to labels and back.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>

#include "ragtag/data/text.hpp"

namespace RAGTAG_NAMESPACE {

/// What one label stands for.
enum class Units : std::uint8_t {
  words,       ///< a word, as `split_words` gives them
  characters,  ///< a code point, or the " " between two words, as `split_characters` gives them
  subwords,    ///< a piece of a word, as `rt::Subwords` gives them; a word's first piece starts with U+2581
};

/// Numbers the words, characters or subwords of transcripts, from 0. It has no label for CTC's blank, or for unknown
/// units.
class Vocabulary {
 public:
  /// Cuts a transcript into subwords.
  using Splitter = std::function<std::vector<std::string>(std::string_view)>;

  /// An empty vocabulary of words.
  Vocabulary() = default;

  /// Entry `i` gets label `i`. Throws if an entry occurs twice. Subwords can be encoded only with a `splitter`, as in
  /// the vocabulary that `rt::Subwords` gives.
  Vocabulary(Units units, std::vector<std::string> entries, Splitter splitter = {})
      : units_(units), entries_(std::move(entries)), splitter_(std::move(splitter)) {
    if (splitter_ && units != Units::subwords) detail::fail("Vocabulary: only subwords take a splitter");
    for (const std::string& entry : entries_) {
      const auto label = static_cast<int>(labels_.size());
      const bool is_new = labels_.emplace(entry, label).second;
      if (!is_new) detail::fail("Vocabulary: '", entry, "' is there twice");
    }
  }

  /// All words or characters that occur in the transcripts, in the order of their code points.
  static Vocabulary from_transcripts(Units units, const std::vector<std::string>& transcripts) {
    if (units == Units::subwords) detail::fail("Vocabulary: subwords come from rt::Subwords::train");
    std::set<std::string> found;
    std::vector<bool> is_found(UCHAR_MAX_VALUE + 1);  // spares a large corpus a search for each of its characters
    for (const std::string& transcript : transcripts) {
      if (units == Units::words) {
        for (std::string& word : split_words(transcript)) found.insert(std::move(word));
        continue;
      }
      const std::string words = detail::with_single_spaces(transcript);
      for (std::string_view rest = words; !rest.empty();) {
        const auto [bytes, value] = detail::take_code_point(rest);
        if (value < 0 || !is_found[static_cast<std::size_t>(value)]) found.emplace(bytes);
        if (value >= 0) is_found[static_cast<std::size_t>(value)] = true;
      }
    }
    return {units, {found.begin(), found.end()}};
  }

  /// What the labels stand for.
  Units units() const { return units_; }
  /// The text of each label.
  const std::vector<std::string>& entries() const { return entries_; }
  /// The number of labels, which is the size of a label tensor's class dim.
  std::int64_t size() const { return std::ssize(entries_); }

  /// The first unit of a transcript that has no label. Empty if all have one.
  std::string unknown_in(std::string_view transcript) const {
    for (const std::string& unit : split(transcript)) {
      if (!labels_.contains(unit)) return unit;
    }
    return {};
  }

  /// The label of each unit of a transcript. Throws if one is not in the vocabulary.
  std::vector<int> encode(std::string_view transcript) const {
    std::vector<int> labels;
    for (const std::string& unit : split(transcript)) {
      if (!labels_.contains(unit)) detail::fail("'", unit, "' is not in the vocabulary");
      labels.push_back(labels_.at(unit));
    }
    return labels;
  }

  /// What a label adds to the text. A space in it parts words.
  std::string spelling(int label) const {
    if (label < 0 || label >= size()) detail::fail("there is no label ", label, " in a vocabulary of ", size());
    std::string entry = entries_[static_cast<std::size_t>(label)];
    if (units_ == Units::words) return entry + ' ';
    constexpr std::string_view word_start = "\u2581";
    for (std::size_t i = 0; units_ == Units::subwords && (i = entry.find(word_start)) != std::string::npos;)
      entry.replace(i, word_start.size(), 1, ' ');
    return entry;
  }

  /// The text that the labels stand for, with one space between words. Throws if a label is out of range.
  std::string decode(std::span<const int> labels) const {
    std::string joined;
    for (const int label : labels) joined += spelling(label);
    return detail::with_single_spaces(joined);
  }

 private:
  std::vector<std::string> split(std::string_view transcript) const {
    if (units_ == Units::words) return split_words(transcript);
    if (units_ == Units::characters) return split_characters(transcript);
    if (!splitter_) detail::fail("Vocabulary: to encode subwords, take the vocabulary from rt::Subwords");
    return splitter_(detail::with_single_spaces(transcript));
  }

  Units units_ = Units::words;
  std::vector<std::string> entries_;
  Splitter splitter_;
  std::map<std::string, int> labels_;
};

}  // namespace RAGTAG_NAMESPACE
