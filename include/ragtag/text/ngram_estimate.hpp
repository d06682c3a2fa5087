// Interpolated modified Kneser-Ney smoothing (Chen and Goodman, 1998), as KenLM's lmplz has it (Heafield and others,
// 2013). The adjusted count a of an n-gram is its count if it is of the top order or starts with <s>, and else the
// number of different words that come before it. With t(k) the number of n-grams of one order whose a is k:
//
//   D(k)     = k - (k + 1) t(1) t(k + 1) / ((t(1) + 2 t(2)) t(k))     for k from 1 to 3; larger k take D(3)
//   b(h)     = sum over w of D(a(h w)) / sum over w of a(h w)
//   p(w | h) = (a(h w) - D(a(h w))) / sum over v of a(h v) + b(h) p(w | h')
//
// Below the 1-grams is the uniform distribution. The positions of the text are sorted once by what follows them, which
// puts the occurrences of every n-gram side by side, for all orders.
#pragma once

#include <cmath>
#include <numeric>
#include <unordered_map>

#include "ragtag/text/ngram_model.hpp"

namespace RAGTAG_NAMESPACE {

/// The options of `rt::estimate_ngrams`.
struct NgramOptions {
  std::int64_t order = 3;   ///< the longest n-grams, from 1 to 10
  bool characters = false;  ///< makes a model of characters, with `<space>` between words
};

/// What `rt::estimate_ngrams` found for one order.
struct NgramOrder {
  std::int64_t count = 0;             ///< of its n-grams
  std::array<double, 3> discounts{};  ///< for those seen once, twice, and more often
  bool is_fallback = false;  ///< the text is too small or too regular to give discounts, so they are 0.5, 1, 1.5
};

namespace detail {

class KneserNey {
 public:
  KneserNey(const std::vector<std::string>& sentences, const NgramOptions& options)
      : levels_(static_cast<std::size_t>(options.order)) {
    number_words(sentences, options.characters);
    count();
    for (std::size_t level = 0; level < levels_.size(); ++level) interpolate(level);
  }

  std::vector<NgramOrder> orders() const {
    std::vector<NgramOrder> found;
    for (const Level& level : levels_) found.push_back(level.order);
    return found;
  }

  /// Calls `write(line)` for each line of the ARPA file.
  void write_arpa(const auto& write) const {
    write("\\data\\\n");
    for (std::size_t level = 0; level < levels_.size(); ++level)
      write(text("ngram ", level + 1, "=", levels_[level].ngrams.size(), "\n"));
    for (std::size_t level = 0; level < levels_.size(); ++level) {
      write(text("\n\\", level + 1, "-grams:\n"));
      for (std::size_t i = 0; i < levels_[level].ngrams.size(); ++i) {
        const Ngram& ngram = levels_[level].ngrams[i];
        std::string line = log10_text(ngram.probability);
        for (std::size_t k = 0; k <= level; ++k)
          line.append(k == 0 ? "\t" : " ").append(words_[level == 0 ? i : tokens_[ngram.position + k]]);
        if (level + 1 < levels_.size()) line.append("\t").append(log10_text(ngram.backoff));
        write(line + "\n");
      }
    }
    write("\n\\end\\\n");
  }

 private:
  using Number = std::uint32_t;
  static constexpr Number start = 1;
  static constexpr Number end = 2;

  struct Ngram {
    Number position = 0;  // of an occurrence
    Number context = 0;   // the n-gram without its last word, in the level below
    Number suffix = 0;    // and without its first
    Number count = 0;     // adjusted
    float probability = 1;
    float backoff = 1;
  };
  /// The n-grams of one order, with those of one context side by side. The 1-grams are numbered as their words are.
  struct Level {
    std::vector<Ngram> ngrams;
    NgramOrder order;
  };

  static std::string log10_text(float value) {
    char digits[32];
    return {digits, std::to_chars(digits, std::end(digits), std::max(std::log10(value), -99.0F)).ptr};
  }

  void number_words(const std::vector<std::string>& sentences, bool characters) {
    if (characters) words_.emplace_back(space_token);
    std::unordered_map<std::string, Number> numbers;
    for (const std::string& word : words_) numbers.emplace(word, static_cast<Number>(numbers.size()));
    for (const std::string& sentence : sentences) {
      const std::size_t before = tokens_.size();
      for (const std::string& unit : characters ? split_characters(sentence) : split_words(sentence)) {
        const auto [entry, is_new] =
            numbers.try_emplace(unit == " " ? space_token : unit, static_cast<Number>(words_.size()));
        if (is_new) words_.push_back(unit);
        if (entry->second == start || entry->second == end)
          fail("estimate_ngrams: take ", unit, " out of the text, since each line gets its own");
        if (tokens_.size() == before) tokens_.push_back(start);
        tokens_.push_back(entry->second);
      }
      if (tokens_.size() > before) tokens_.push_back(end);
    }
    if (tokens_.empty()) fail("estimate_ngrams: the text has no words");
    if (tokens_.size() > std::numeric_limits<std::int32_t>::max())
      fail("estimate_ngrams: the text has over 2^31 words");
  }

  std::vector<Number> sorted_positions() const {
    std::vector<Number> positions(tokens_.size());
    std::iota(positions.begin(), positions.end(), 0);
    std::ranges::sort(positions, [&](Number a, Number b) {
      for (std::size_t left = levels_.size(); left > 1 && tokens_[a] == tokens_[b] && tokens_[a] != end; --left) {
        ++a;
        ++b;
      }
      return tokens_[a] < tokens_[b];
    });
    return positions;
  }

  void count() {
    const auto counts_itself = [&](std::size_t level, Number position) {
      return level + 1 == levels_.size() || tokens_[position] == start;
    };
    levels_[0].ngrams.resize(words_.size());
    for (const Number token : tokens_) levels_[0].ngrams[token].count += levels_.size() == 1 && token != start ? 1 : 0;

    std::vector<Number> positions = sorted_positions();
    std::vector<Number> shorter_at = tokens_;  // for each position, the n-gram of the level below that starts there
    std::vector<Number> longer_at(tokens_.size());
    for (std::size_t level = 1; level < levels_.size(); ++level) {
      std::erase_if(positions, [&](Number position) { return tokens_[position + level - 1] == end; });
      std::vector<Ngram>& ngrams = levels_[level].ngrams;
      for (const Number position : positions) {
        const Ngram here{.position = position, .context = shorter_at[position], .suffix = shorter_at[position + 1]};
        if (ngrams.empty() || ngrams.back().context != here.context || ngrams.back().suffix != here.suffix) {
          ngrams.push_back(here);
          ++levels_[level - 1].ngrams[here.suffix].count;
        }
        if (counts_itself(level, position)) ++ngrams.back().count;
        longer_at[position] = static_cast<Number>(ngrams.size() - 1);
      }
      shorter_at.swap(longer_at);
    }
  }

  static NgramOrder order_of(const std::vector<Ngram>& ngrams) {
    std::array<double, 5> t{};
    for (const Ngram& ngram : ngrams) {
      if (ngram.count < t.size()) ++t[ngram.count];
    }
    NgramOrder order{.count = std::ssize(ngrams)};
    for (std::size_t k = 1; k <= 3; ++k) {
      const auto count = static_cast<double>(k);
      const double discount = t[k] > 0 ? count - (count + 1) * t[1] * t[k + 1] / ((t[1] + 2 * t[2]) * t[k]) : 0;
      if (!(discount > 0 && discount <= count))
        return {.count = order.count, .discounts = {0.5, 1, 1.5}, .is_fallback = true};
      order.discounts[k - 1] = discount;
    }
    return order;
  }

  void interpolate(std::size_t level) {
    auto& [ngrams, order] = levels_[level];
    order = order_of(ngrams);
    const std::array discounts{0.0, order.discounts[0], order.discounts[1], order.discounts[2]};
    const double uniform = 1 / static_cast<double>(words_.size() - 1);  // <s> is never predicted
    for (auto first = ngrams.begin(); first != ngrams.end();) {
      const Number context = first->context;
      const std::span same(
          first, std::find_if(first, ngrams.end(), [&](const Ngram& other) { return other.context != context; }));
      double total = 0;
      double freed = 0;
      for (const Ngram& ngram : same) {
        total += ngram.count;
        freed += discounts[std::min<Number>(ngram.count, 3)];
      }
      for (Ngram& ngram : same) {
        const double lower = level == 0 ? uniform : levels_[level - 1].ngrams[ngram.suffix].probability;
        ngram.probability =
            static_cast<float>((ngram.count - discounts[std::min<Number>(ngram.count, 3)] + freed * lower) / total);
      }
      if (level > 0) levels_[level - 1].ngrams[context].backoff = static_cast<float>(freed / total);
      first += std::ssize(same);
    }
    if (level == 0) ngrams[start].probability = 0;
  }

  std::vector<std::string> words_{"<unk>", "<s>", "</s>"};
  std::vector<Number> tokens_;  // the text, with each sentence between <s> and </s>
  std::vector<Level> levels_;
};

}  // namespace detail

/// Estimates an n-gram model with modified Kneser-Ney smoothing, and writes it as an ARPA file, which is gzipped if its
/// name ends in ".gz". Nothing is pruned, and sentences without words are passed over. An older file stays until the
/// new one is whole. It needs 16 bytes of memory for each word of the text, and 24 to 48 for each n-gram.
inline std::vector<NgramOrder> estimate_ngrams(const std::vector<std::string>& sentences,
                                               const std::filesystem::path& path, const NgramOptions& options = {}) {
  if (options.order < 1 || options.order > detail::max_ngram_order)
    detail::fail("estimate_ngrams: the order must be from 1 to ", detail::max_ngram_order, ", but is ", options.order);
  detail::AtomicFile file(path);
  const detail::KneserNey model(sentences, options);
  detail::GzipFile stream(gzopen(file.temporary().c_str(), path.extension() == ".gz" ? "wbe" : "wbeT"), gzclose);
  if (!stream) detail::fail_on_file("write", path);
  model.write_arpa([&](std::string_view line) {
    if (gzfwrite(line.data(), 1, line.size(), stream.get()) != line.size()) detail::fail_on_file("write", path);
  });
  if (gzclose(stream.release()) != Z_OK) detail::fail_on_file("write", path);
  file.commit();
  return model.orders();
}

}  // namespace RAGTAG_NAMESPACE
