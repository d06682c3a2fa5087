// BLEU (Papineni and others, 2002) over 1- to 4-grams, from 0 to 1.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>

#include "ragtag/losses/edit_distance.hpp"

namespace RAGTAG_NAMESPACE {

/// The BLEU score of a corpus: `add` each sentence, and then ask for the `score`. It is smoothed as by NIST: an n-gram
/// order without a match counts as half a match, the next such order as a quarter, and so on. An order longer than
/// every hypothesis is left out.
class Bleu {
 public:
  /// Counts one sentence. Both arguments are containers, such as lists of words.
  template <class A, class B>
    requires(!AnyTensor<A>)
  void add(const A& hypothesis, const B& reference) {
    using Tokens = std::vector<detail::ItemOf<A>>;
    const Tokens hypothesis_tokens(hypothesis.begin(), hypothesis.end());
    const Tokens reference_tokens(reference.begin(), reference.end());
    reference_length_ += static_cast<double>(reference_tokens.size());
    for (std::ptrdiff_t n = 1; n <= orders; ++n) {
      std::map<Tokens, int> unmatched;
      for (auto first = reference_tokens.begin(); reference_tokens.end() - first >= n; ++first)
        ++unmatched[Tokens(first, first + n)];
      for (auto first = hypothesis_tokens.begin(); hypothesis_tokens.end() - first >= n; ++first) {
        ++ngrams_[n - 1];
        int& left = unmatched[Tokens(first, first + n)];
        if (left == 0) continue;
        --left;
        ++matches_[n - 1];
      }
    }
  }

  /// From 0 to 1, with the brevity penalty.
  double score() const {
    if (ngrams_[0] == 0) return 0;
    double log_precisions = 0;
    double smoothed_matches = 1;
    for (int n = 0; n < orders && ngrams_[n] > 0; ++n) {
      if (matches_[n] == 0) smoothed_matches /= 2;
      const double matches = matches_[n] > 0 ? matches_[n] : smoothed_matches;
      log_precisions += std::log(matches / ngrams_[n]);
    }
    const double log_brevity_penalty = std::min(0.0, 1 - reference_length_ / ngrams_[0]);
    return std::exp(log_precisions / orders + log_brevity_penalty);
  }

 private:
  static constexpr int orders = 4;
  double ngrams_[orders]{};
  double matches_[orders]{};
  double reference_length_ = 0;
};

/// The sentence BLEU, from 0 to 1, of each pair of label sequences. Labels over `Batch` and one more dim give floats
/// over `Batch`.
template <AnyTensor A, AnyTensor B>
typename detail::PairScoreRule<A, B>::Result bleu(const A& hypotheses, const B& references) {
  return detail::score_pairs("bleu", hypotheses, references, [](const auto& hypothesis, const auto& reference) {
    Bleu sentence;
    sentence.add(hypothesis, reference);
    return sentence.score();
  });
}
template <AnyTensor A, AnyTensor B>
typename detail::PairScoreRule<A, B>::Error bleu(const A&, const B&);

}  // namespace RAGTAG_NAMESPACE
