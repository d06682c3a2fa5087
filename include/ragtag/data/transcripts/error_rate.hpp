// Word and character errors: the alignment of a hypothesis with its reference, and what follows from many of them.
#pragma once

#include <map>
#include <span>

#include "ragtag/core/list.hpp"
#include "ragtag/core/random.hpp"
#include "ragtag/data/text.hpp"

namespace RAGTAG_NAMESPACE {

/// One place in an alignment. A deletion has an empty hypothesis, and an insertion an empty reference.
struct AlignedPair {
  std::string reference;   ///< the word or character that was said
  std::string hypothesis;  ///< the one that was recognised

  bool operator==(const AlignedPair&) const = default;
};

/// The counts of an alignment, or the sum of several.
struct ErrorCounts {
  std::int64_t hits = 0;           ///< units that were recognised
  std::int64_t substitutions = 0;  ///< units that were taken for another
  std::int64_t deletions = 0;      ///< units that were missed
  std::int64_t insertions = 0;     ///< units that were not said

  /// The edit distance.
  std::int64_t errors() const { return substitutions + deletions + insertions; }
  /// The length of the reference.
  std::int64_t units() const { return hits + substitutions + deletions; }
  /// Errors for each unit of the reference. Without any units it is the number of errors, as in jiwer.
  double rate() const {
    return static_cast<double>(errors()) / static_cast<double>(std::max<std::int64_t>(units(), 1));
  }

  /// Adds another's counts.
  ErrorCounts& operator+=(const ErrorCounts& other) {
    hits += other.hits;
    substitutions += other.substitutions;
    deletions += other.deletions;
    insertions += other.insertions;
    return *this;
  }
};

namespace detail {

/// Levenshtein's table D(h, r), for the first h units of the hypothesis and r of the reference. It is kept as two bits
/// a cell: whether D rises or falls from (h, r - 1) to (h, r).
class EditTable {
 public:
  EditTable(std::span<const std::string> reference, std::span<const std::string> hypothesis)
      : width_(reference.size() + 1), rises_(width_ * (hypothesis.size() + 1), true), falls_(rises_.size()) {
    std::vector<std::size_t> row(width_);
    for (std::size_t r = 0; r < width_; ++r) row[r] = r;
    for (std::size_t h = 1; h <= hypothesis.size(); ++h) {
      std::size_t diagonal = std::exchange(row[0], h);
      for (std::size_t r = 1; r < width_; ++r) {
        const std::size_t by_pair = diagonal + (reference[r - 1] == hypothesis[h - 1] ? 0 : 1);
        diagonal = std::exchange(row[r], std::min({row[r] + 1, row[r - 1] + 1, by_pair}));
        rises_[h * width_ + r] = row[r] > row[r - 1];
        falls_[h * width_ + r] = row[r] < row[r - 1];
      }
    }
  }

  bool rises(std::size_t h, std::size_t r) const { return rises_[h * width_ + r]; }
  bool falls(std::size_t h, std::size_t r) const { return falls_[h * width_ + r]; }

 private:
  std::size_t width_;
  std::vector<bool> rises_, falls_;
};

}  // namespace detail

/// An alignment with the fewest errors, of lists such as `split_words` and `split_characters` give. Among equally good
/// ones it chooses as jiwer does: a common start and end are hits, and from the end back a deletion comes first.
inline std::vector<AlignedPair> align_units(std::span<const std::string> reference,
                                            std::span<const std::string> hypothesis) {
  std::vector<AlignedPair> pairs;
  while (!reference.empty() && !hypothesis.empty() && reference[0] == hypothesis[0]) {
    pairs.push_back({reference[0], hypothesis[0]});
    reference = reference.subspan(1);
    hypothesis = hypothesis.subspan(1);
  }
  const auto common_start = std::ssize(pairs);
  std::size_t r = reference.size();
  std::size_t h = hypothesis.size();
  while (r > 0 && h > 0 && reference[r - 1] == hypothesis[h - 1]) pairs.push_back({reference[--r], hypothesis[--h]});

  const detail::EditTable table(reference.first(r), hypothesis.first(h));
  while (r > 0 || h > 0) {
    if (r > 0 && table.rises(h, r)) pairs.push_back({reference[--r], ""});
    else if (r == 0 || table.falls(h - 1, r)) pairs.push_back({"", hypothesis[--h]});
    else pairs.push_back({reference[--r], hypothesis[--h]});
  }
  std::reverse(pairs.begin() + common_start, pairs.end());
  return pairs;
}

/// The errors of a test set, in words or in characters.
class ErrorRate {
 public:
  /// A wrong pair, and how often it occurs.
  struct Confusion {
    AlignedPair pair;    ///< a substitution, deletion or insertion
    std::int64_t count;  ///< in all utterances
  };

  /// Adds an utterance's alignment, from `align_units`.
  void add(std::span<const AlignedPair> alignment) {
    ErrorCounts& counts = utterances_.emplace_back();
    for (const auto& [reference, hypothesis] : alignment) {
      if (reference == hypothesis) ++counts.hits;
      else if (reference.empty()) ++counts.insertions;
      else if (hypothesis.empty()) ++counts.deletions;
      else ++counts.substitutions;
      if (reference != hypothesis) ++confusions_[{reference, hypothesis}];
    }
    total_ += counts;
  }

  /// The sum over all utterances.
  const ErrorCounts& total() const { return total_; }

  /// Up to `count` of the commonest errors. Equally common ones are in the order of their text.
  std::vector<Confusion> confusions(std::size_t count) const {
    std::vector<Confusion> found;
    for (const auto& [pair, times] : confusions_) found.push_back({{pair.first, pair.second}, times});
    detail::sort_stably(found.data(), std::ssize(found),
                        [](const auto& a, const auto& b) { return a.count > b.count; });
    if (found.size() > count) found.resize(count);
    return found;
  }

  /// The rates between which the share `confidence` of test sets lie that are drawn from this one's utterances, with
  /// replacement: the percentile bootstrap of Bisani and Ney (2004). The same utterances give the same interval.
  std::pair<double, double> interval(double confidence = 0.95, std::int64_t resamples = 10'000) const {
    check_probability("ErrorRate", "the confidence", confidence);
    check_positive("ErrorRate", "resamples", resamples);
    Rng rng{Seed{1}};
    std::vector<double> rates;
    while (std::ssize(rates) < resamples) {
      ErrorCounts drawn;
      for (std::size_t i = 0; i < utterances_.size(); ++i)
        drawn += utterances_.data()[rng.below(std::ssize(utterances_))];
      rates.push_back(drawn.rate());
    }
    std::ranges::sort(rates);
    const auto outside = static_cast<std::size_t>((1 - confidence) / 2 * static_cast<double>(resamples - 1));
    return {rates[outside], rates[rates.size() - 1 - outside]};
  }

 private:
  std::vector<ErrorCounts> utterances_;
  ErrorCounts total_;
  std::map<std::pair<std::string, std::string>, std::int64_t> confusions_;
};

}  // namespace RAGTAG_NAMESPACE
