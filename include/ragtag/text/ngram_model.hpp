// A back-off n-gram model (Katz, 1987). With h the words before w, and h' the same without the first:
//
//   log p(w | h) = the entry for (h, w) if there is one, and else backoff(h) + log p(w | h')
#pragma once

#include "ragtag/data/text.hpp"
#include "ragtag/text/ngram_arpa.hpp"

namespace RAGTAG_NAMESPACE {

/// An n-gram language model from an ARPA file. Its scores are logarithms to the base 10, as in the file and in KenLM.
/// Copies are cheap, and threads may share one.
class NgramModel {
 public:
  /// What the model remembers of the words so far. The default is nothing, not even the start of a sentence.
  class Context {
    friend NgramModel;
    std::array<int, detail::max_ngram_order - 1> words_{};       // the latest first
    std::array<float, detail::max_ngram_order - 1> backoffs_{};  // of the latest word, the latest two, and so on
    std::size_t length_ = 0;
  };

  /// Reads a file in UTF-8, which may be gzipped, of order 10 at most. Throws `FileError` with the line and the cause.
  explicit NgramModel(const std::filesystem::path& path)
      : tables_(std::make_shared<const detail::NgramTables>(detail::ArpaReader(path).read())),
        unknown_(*tables_->word_numbers.find(detail::key_of_word("<unk>"))) {}

  /// The number of n-grams of each order in the file, from the 1-grams on.
  const std::vector<std::int64_t>& counts() const { return tables_->counts; }
  /// The words by their numbers, with `<s>`, `</s>` and `<unk>`.
  const std::vector<std::string>& words() const { return tables_->words; }
  /// The number of `<unk>`. If the file has none, its score is -100.
  int unknown() const { return unknown_; }

  /// A word's number, or `unknown()`.
  int number_of(std::string_view word) const {
    const int* number = tables_->word_numbers.find(detail::key_of_word(word));
    return number != nullptr ? *number : unknown_;
  }

  /// The context at the start of a sentence.
  Context start() const {
    Context context;
    advance(context, number_of("<s>"));
    return context;
  }

  /// Returns log10 p(word | context), and adds the word to the context.
  float advance(Context& context, int word) const {
    const detail::NgramTables& tables = *tables_;
    if (word < 0 || word >= std::ssize(tables.unigrams)) detail::fail("NgramModel: there is no word ", word);
    std::array<std::uint64_t, detail::max_ngram_order> keys{detail::key_with_earlier(0, word)};
    for (std::size_t i = 0; i < context.length_; ++i) {
      keys[i + 1] = detail::key_with_earlier(keys[i], context.words_[i]);
      tables.longer[i].prefetch(keys[i + 1]);
    }

    // A pruned model may have an n-gram without the shorter ones within it, so every order is looked at.
    Context next;
    next.length_ = std::min(context.length_ + 1, tables.longer.size());
    next.words_[0] = word;
    next.backoffs_[0] = tables.unigrams.data()[word].backoff;
    float score = tables.unigrams.data()[word].probability;
    for (std::size_t i = 0; i < context.length_; ++i) {
      const detail::NgramWeights* entry = tables.longer[i].find(keys[i + 1]);
      score = entry != nullptr ? entry->probability : score + context.backoffs_[i];
      if (i + 1 == next.length_) break;
      next.words_[i + 1] = context.words_[i];
      next.backoffs_[i + 1] = entry != nullptr ? entry->backoff : 0;
    }
    context = next;
    return score;
  }

  /// log10 of the probability of a sentence's words and its end.
  double score(std::string_view sentence) const {
    Context context = start();
    double sum = 0;
    for (const std::string& word : split_words(sentence)) sum += advance(context, number_of(word));
    return sum + advance(context, number_of("</s>"));
  }

 private:
  std::shared_ptr<const detail::NgramTables> tables_;
  int unknown_;
};

namespace detail {

/// The token between words in a model of characters, as in Kaldi and ESPnet.
inline constexpr const char* space_token = "<space>";

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
