// A tokenizer's second stage: cuts text into words, across which no token reaches.
#pragma once

#include <functional>

#include "ragtag/text/tokenizer/pattern.hpp"

namespace RAGTAG_NAMESPACE::detail::tokenizer {

struct Word {
  std::string text;
  bool is_at_start;  // of all that is being encoded
};

/// Appends the parts of a word to a list.
using Cut = std::function<void(const Word&, std::vector<Word>&)>;

/// What becomes of the matches at which a word is cut.
enum class Delimiter : std::uint8_t { removed, isolated, merged_with_previous, merged_with_next, contiguous };

inline Delimiter delimiter_of(const ModelConfig& step) {
  const std::string name =
      step.choice("behavior", {"Isolated", "Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"});
  if (name == "Isolated") return Delimiter::isolated;
  if (name == "Removed") return Delimiter::removed;
  if (name == "Contiguous") return Delimiter::contiguous;
  return name == "MergedWithNext" ? Delimiter::merged_with_next : Delimiter::merged_with_previous;
}

/// Whether two neighbouring stretches go into one word.
inline bool are_joined(Delimiter delimiter, bool first_is_match, bool second_is_match) {
  if (delimiter == Delimiter::merged_with_previous) return !first_is_match && second_is_match;
  if (delimiter == Delimiter::merged_with_next) return first_is_match && !second_is_match;
  return delimiter == Delimiter::contiguous && first_is_match == second_is_match;
}

/// If `inverts`, the delimiters are what the pattern does not match.
inline Cut splitting(const Pattern& pattern, Delimiter delimiter, bool inverts = false) {
  return [=](const Word& word, std::vector<Word>& parts) {
    const std::vector<Stretch> stretches = pattern.stretches(word.text);
    for (std::size_t i = 0; i < stretches.size(); ++i) {
      const bool is_match = stretches[i].is_match != inverts;
      const std::string_view own = stretches[i].text;
      if (is_match && delimiter == Delimiter::removed) continue;
      if (i > 0 && are_joined(delimiter, stretches[i - 1].is_match != inverts, is_match)) parts.back().text += own;
      else parts.push_back({std::string(own), word.is_at_start && own.data() == word.text.data()});
    }
  };
}

/// Whether a Metaspace step puts its mark before a text: "always", "first" or "never".
inline std::string prepend_scheme_of(const ModelConfig& step) {
  return step.get("add_prefix_space", true) ? step.choice("prepend_scheme", {"always", "first", "never"}) : "never";
}

class PreTokenizer {
 public:
  explicit PreTokenizer(const ModelConfig& config) {
    for (const ModelConfig& step : steps_of(config, "pretokenizers")) add(step.get<std::string>("type"), step);
  }

  /// No word is empty.
  std::vector<Word> operator()(Word whole) const {
    const std::size_t original_bytes = whole.text.size();
    std::vector<Word> words;
    if (!whole.text.empty()) words.push_back(std::move(whole));
    for (const Cut& cut : cuts_) {
      std::vector<Word> parts;
      std::size_t bytes = 0;
      for (const Word& word : words) {
        const std::size_t first = parts.size();
        cut(word, parts);
        for (std::size_t i = first; i < parts.size(); ++i) check_growth(bytes += parts[i].text.size(), original_bytes);
      }
      std::erase_if(parts, [](const Word& part) { return part.text.empty(); });
      words = std::move(parts);
    }
    return words;
  }

 private:
  /// That of Unicode 8 (see normalizer.hpp), with two characters that are none today, and all of ASCII's signs.
  static constexpr const char* punctuation =
      R"([[\p{P}&&\p{age=8.0}]\u166D\x{111C9}\x21-\x2F\x3A-\x40\x5B-\x60\x7B-\x7E])";

  void add(const std::string& type, const ModelConfig& step) {
    if (type == "ByteLevel") {
      add_byte_level(step);
    } else if (type == "Metaspace") {
      add_metaspace(step);
    } else if (type == "Split") {
      cuts_.push_back(splitting(Pattern::of(step), delimiter_of(step), step.get("invert", false)));
    } else if (type == "BertPreTokenizer") {
      split_at(R"(\s)", Delimiter::removed);
      split_at(punctuation, Delimiter::isolated);
    } else if (type == "Whitespace") {
      cuts_.push_back(splitting(Pattern(R"(\w+|[^\w\s]+)"), Delimiter::removed, /*inverts=*/true));
    } else if (type == "WhitespaceSplit") {
      split_at(R"(\s)", Delimiter::removed);
    } else if (type == "Punctuation") {
      split_at(punctuation, delimiter_of(step));
    } else if (type == "Digits") {
      split_at(R"(\p{N})", step.get("individual_digits", false) ? Delimiter::isolated : Delimiter::contiguous);
    } else {
      refuse_step(step, "pre-tokenizer");
    }
  }

  void split_at(const char* expression, Delimiter delimiter) {
    cuts_.push_back(splitting(Pattern(expression), delimiter));
  }

  /// GPT-2's (Radford and others, 2019): a word takes the space before it, and is spelled in bytes.
  void add_byte_level(const ModelConfig& step) {
    if (step.get("add_prefix_space", true)) {
      cuts_.emplace_back([](const Word& word, std::vector<Word>& parts) {
        parts.push_back({word.text.starts_with(' ') ? word.text : " " + word.text, word.is_at_start});
      });
    }
    if (step.get("use_regex", true))
      split_at(R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)", Delimiter::isolated);
    cuts_.emplace_back([](const Word& word, std::vector<Word>& parts) {
      parts.push_back({ByteAlphabet::get().spell(word.text), word.is_at_start});
    });
  }

  /// SentencePiece's: a mark stands for each space, and starts a word.
  void add_metaspace(const ModelConfig& step) {
    const auto mark = step.get<std::string>("replacement");
    if (mark.empty()) step.reject("lacks a usable 'replacement'");
    cuts_.emplace_back([mark, scheme = prepend_scheme_of(step)](const Word& word, std::vector<Word>& parts) {
      const std::string marked = replaced(word.text, " ", mark);
      const bool prepends = scheme == "always" || (scheme == "first" && word.is_at_start);
      parts.push_back({prepends && !marked.starts_with(mark) ? mark + marked : marked, word.is_at_start});
    });
    if (step.get("split", true)) cuts_.push_back(splitting(Pattern::literal(mark), Delimiter::merged_with_next));
  }

  std::vector<Cut> cuts_;
};

}  // namespace RAGTAG_NAMESPACE::detail::tokenizer
