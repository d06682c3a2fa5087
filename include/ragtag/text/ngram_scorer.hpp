// An n-gram model as a scorer. In the end, a hypothesis of n words has from it:
//
//   weight ln p(words, end) + word_bonus n - unknown_penalty (the cost of spelling the words that the model lacks)
//
// A model of words can score a word only at its end, which would favour hypotheses that never end theirs. So a word
// that has begun pays in advance what the likeliest 1-gram with that beginning costs (Steinbiss and others, 1994), and
// the difference when it ends.
#pragma once

#include <numbers>

#include "ragtag/text/ngram_model.hpp"
#include "ragtag/text/ngram_unknown_words.hpp"

namespace RAGTAG_NAMESPACE {

/// How much an `rt::NgramScorer` counts. Choose these on a validation set.
struct NgramScorerWeights {
  double weight = 0.5;         ///< multiplies the natural logarithm of the model's probability
  double word_bonus = 1;       ///< is added for each word
  double unknown_penalty = 1;  ///< is taken off for a typical character of a word that a model of words lacks
};

namespace detail {

/// The most that one label can earn by its words.
inline double highest_bonus(const NgramScorerWeights& weights, const Spellings& spellings) {
  return static_cast<double>(spellings.most_words()) * std::max(weights.word_bonus, 0.0);
}

struct WordNgramReader {
  struct Place {
    NgramModel::Context context;  // of the words that have ended
    int node = SpellingTrie::root;
    SpellingCosts::History history = 0;
    double spelling = 0;  // the cost of the word that has begun, should it be unknown
    double paid = 0;      // for it so far
  };

  const NgramModel& model;
  const SpellingTrie& trie;
  const SpellingCosts& costs;
  NgramScorerWeights weights;
  double scale = weights.weight * std::numbers::ln10;
  double unknown_unigram = unigram_of(model, model.unknown());

  static float unigram_of(const NgramModel& of, int word) {
    NgramModel::Context none;
    return of.advance(none, word);
  }

  Place start() const { return {.context = model.start()}; }

  double read(Place& place, char32_t character) const {
    place.node = trie.child(place.node, character);
    place.spelling += costs.advance(place.history, character);
    if (character == U' ') return end_word(place);
    const double due = estimate(place);
    return due - std::exchange(place.paid, due);
  }

  /// Of the word that has begun: as the likeliest that begins so, or as an unknown one. No further character raises it.
  double estimate(const Place& place) const {
    const double unknown = scale * unknown_unigram - weights.unknown_penalty * place.spelling;
    const double known = place.node != SpellingTrie::outside ? scale * trie.best(place.node) : unknown;
    return std::max(known, unknown) + weights.word_bonus;
  }

  double end_word(Place& place) const {
    const int word = trie.number(place.node);
    const double penalty = word < 0 ? weights.unknown_penalty * place.spelling : 0;
    const double due =
        scale * model.advance(place.context, word < 0 ? model.unknown() : word) + weights.word_bonus - penalty;
    place.node = SpellingTrie::root;
    place.history = 0;
    place.spelling = 0;
    return due - std::exchange(place.paid, 0);
  }

  double finish(Place& place) const { return scale * model.advance(place.context, model.number_of("</s>")); }

  /// A label that goes on with the word adds nothing. Another ends it, and may begin the next.
  double bound(Place place, const Spellings& spellings) const {
    if (spellings.ends_own_words()) return highest_bonus(weights, spellings) - place.paid;
    const double ending = place.node != SpellingTrie::root ? read(place, U' ') : 0;
    return std::max({0.0, ending, ending + estimate(place)});
  }
};

/// Its trie has the model's characters for words. A space is scored only once another word follows it.
struct CharacterNgramReader {
  struct Place {
    NgramModel::Context context;
    bool has_begun = false;
    bool is_in_word = false;
  };

  const NgramModel& model;
  const SpellingTrie& trie;
  NgramScorerWeights weights;
  double scale = weights.weight * std::numbers::ln10;
  int space = model.number_of(space_token);

  Place start() const { return {.context = model.start()}; }

  double read(Place& place, char32_t character) const {
    const bool starts_word = !std::exchange(place.is_in_word, character != U' ');
    if (character == U' ') return 0;
    double score = starts_word ? weights.word_bonus : 0;
    if (std::exchange(place.has_begun, true) && starts_word) score += scale * model.advance(place.context, space);
    const int token = trie.number(trie.child(trie.child(SpellingTrie::root, character), U' '));
    return score + scale * model.advance(place.context, token < 0 ? model.unknown() : token);
  }

  double finish(Place& place) const { return scale * model.advance(place.context, model.number_of("</s>")); }
  double bound(const Place&, const Spellings& spellings) const { return highest_bonus(weights, spellings); }
};

}  // namespace detail

/// Scores the text of a hypothesis with an n-gram model: of words, or of characters if it has the token `<space>`.
/// The search's labels may be characters, subwords or words. Copies are cheap.
class NgramScorer : public Scorer {
 public:
  /// The model's words are taken in the letter case that the labels can write. Throws if they can write none.
  /// `also_known` are words, such as hotwords, that count as `<unk>` but without the penalty, if the model lacks them.
  NgramScorer(NgramModel model, const Spellings& spellings, const NgramScorerWeights& weights = {},
              const std::vector<std::string>& also_known = {})
      : model_(std::move(model)), spellings_(std::make_shared<const Spellings>(spellings)) {
    set_weights(weights);
    std::vector<detail::SpellingTrie::Entry> entries;
    const auto add = [&](const std::string& word, int number, float unigram) {
      std::u32string text = spellings.fit(word);
      if (!text.empty()) entries.push_back({.text = std::move(text), .number = number, .value = unigram});
    };
    std::int64_t words = 0;
    for (int number = 0; number < std::ssize(model_.words()); ++number) {
      const std::string& word = model_.words().data()[number];
      if (word == "<s>" || word == "</s>" || word == "<unk>" || word == detail::space_token) continue;
      add(word, number, detail::WordNgramReader::unigram_of(model_, number));
      ++words;
    }
    if (entries.empty()) detail::fail("NgramScorer: the labels cannot spell any word of the language model");
    spellable_share_ = static_cast<double>(entries.size()) / static_cast<double>(words);
    if (!reads_characters()) costs_ = std::make_shared<const detail::SpellingCosts>(entries);

    std::set<std::u32string> others;
    for (const std::string& word : also_known) others.insert(spellings.fit(word));
    for (const auto& entry : entries) others.erase(entry.text);
    others.erase(U"");
    const float unknown = detail::WordNgramReader::unigram_of(model_, model_.unknown());
    for (const std::u32string& text : others)
      entries.push_back({.text = text, .number = model_.unknown(), .value = unknown});
    trie_ = std::make_shared<const detail::SpellingTrie>(std::move(entries));
  }

  /// For the sessions that are opened from now on.
  void set_weights(const NgramScorerWeights& weights) {
    check_not_negative("NgramScorer", "the weight", weights.weight);
    check_not_negative("NgramScorer", "unknown_penalty", weights.unknown_penalty);
    if (!std::isfinite(weights.weight + weights.word_bonus + weights.unknown_penalty))
      detail::fail("NgramScorer: the weight, the bonus and the penalty must be finite");
    weights_ = weights;
  }

  /// Whether the model is one of characters.
  bool reads_characters() const { return model_.number_of(detail::space_token) != model_.unknown(); }
  /// The share of the model's words that have only the labels' characters. A low one hints at other conventions.
  double spellable_share() const { return spellable_share_; }

  /// For the searches.
  std::unique_ptr<Session> open() const override {
    if (reads_characters())
      return detail::spelling_session(*spellings_, detail::CharacterNgramReader{model_, *trie_, weights_});
    return detail::spelling_session(*spellings_, detail::WordNgramReader{model_, *trie_, *costs_, weights_});
  }

 private:
  NgramModel model_;
  std::shared_ptr<const Spellings> spellings_;
  std::shared_ptr<const detail::SpellingTrie> trie_;
  std::shared_ptr<const detail::SpellingCosts> costs_;
  NgramScorerWeights weights_;
  double spellable_share_ = 0;
};

}  // namespace RAGTAG_NAMESPACE
