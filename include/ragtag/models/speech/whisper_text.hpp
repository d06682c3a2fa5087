// From Whisper's tokens to text, and to words.
#pragma once

#include <unicode/uchar.h>
#include <unicode/unistr.h>

#include "ragtag/data/model_folder.hpp"
#include "ragtag/models/speech/transcript.hpp"
#include "ragtag/text/tokenizer/token_table.hpp"
#include "ragtag/text/tokenizer/utf8.hpp"

namespace RAGTAG_NAMESPACE::detail {

class WhisperSpelling {
 public:
  /// The first `count` tokens are those of text. Older folders have only vocab.json, and today's only the larger
  /// tokenizer.json.
  WhisperSpelling(const ModelFolder& folder, int count) {
    const bool has_list = folder.has("vocab.json");
    const ModelConfig file = folder.config(has_list ? "vocab.json" : "tokenizer.json");
    auto texts = has_list ? tokenizer::token_texts(file, file.json()) : tokenizer::token_texts(file);
    texts.resize(static_cast<std::size_t>(count));
    if (const auto gaps = std::count(texts.begin(), texts.end(), std::nullopt); gaps > 0)
      file.reject("lacks " + std::to_string(gaps) + " of the model's tokens");
    for (const auto& own : texts) bytes_.push_back(tokenizer::ByteAlphabet::get().read(*own));
  }

  /// Tokens may end within a character. Bytes that are not UTF-8 then become U+FFFD.
  std::string text_of(std::span<const int> tokens) const {
    std::string all;
    for (const int token : tokens) all += bytes_of(token);
    return tokenizer::repaired_utf8(all);
  }

  /// A word begins at a space, or in a language without spaces at each whole character that begins a token. Its
  /// punctuation takes no time. `starts` has one more than the tokens.
  std::vector<models::TimedWord> words_of(std::span<const int> tokens, std::span<const double> starts,
                                          std::span<const double> probabilities, const std::string& language) const {
    const bool has_spaces =
        std::string_view(" ja km lo my th yue zh ").find(" " + language + " ") == std::string_view::npos;
    std::vector<models::TimedWord> words;
    double count = 0;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      const std::string_view own = bytes_of(tokens[i]);
      if (own.empty()) continue;
      const bool is_mark = is_punctuation(own);
      const bool begins = own[0] == ' ' || (!has_spaces && !is_mark && (own[0] & 0xc0) != 0x80);
      if (words.empty() || (begins && words.back().text != " ")) {
        words.push_back({.text = "", .start = starts[i], .end = starts[i]});
        count = 0;
      }
      models::TimedWord& word = words.back();
      word.text += word.text == " " && own[0] == ' ' ? own.substr(1) : own;
      if (is_mark && count > 0) continue;
      word.end = starts[i + 1];
      count += 1;
      word.probability += (probabilities[i] - word.probability) / count;
    }
    std::erase_if(words, [](const models::TimedWord& word) { return word.text == " "; });
    for (models::TimedWord& word : words) word.text = tokenizer::repaired_utf8(word.text);
    return words;
  }

 private:
  std::string_view bytes_of(int token) const {
    return token < std::ssize(bytes_) ? bytes_.data()[token] : std::string_view();
  }

  static bool is_punctuation(std::string_view bytes) {
    const auto characters = icu::UnicodeString::fromUTF8({bytes.data(), static_cast<std::int32_t>(bytes.size())});
    return std::all_of(characters.getBuffer(), characters.getBuffer() + characters.length(),
                       [](char16_t c) { return u_ispunct(c) != 0; });
  }

  std::vector<std::string> bytes_;
};

}  // namespace RAGTAG_NAMESPACE::detail
