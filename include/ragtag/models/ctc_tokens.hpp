// What the classes of a wav2vec2 model stand for, by the files of its tokenizer. Link the target `ragtag::models`.
#pragma once

#include "ragtag/core/hide_macros.hpp"

#include "ragtag/text/tokenizer/special_token.hpp"
#include "ragtag/text/tokenizer/token_table.hpp"
#include "ragtag/text/tokenizer/utf8.hpp"

namespace RAGTAG_NAMESPACE::models {

/// The texts of a CTC model's classes, as transformers' `Wav2Vec2CTCTokenizer` has them.
struct CtcTokens {
  std::vector<std::string> texts;  ///< of each class, as it is printed: the word delimiter's is a space
  std::int64_t blank = 0;          ///< the class of the pad token

  /// From a folder's vocab.json and tokenizer_config.json.
  explicit CtcTokens(const ModelFolder& folder) {
    const ModelConfig model = folder.config("config.json");
    const ModelConfig tokenizer = folder.optional_config("tokenizer_config.json");
    const auto special = [&](const std::string& key, const std::string& otherwise) {
      return detail::tokenizer::special_token(folder, key).value_or(otherwise);
    };
    texts = names_of_classes(folder, static_cast<std::size_t>(model.size("vocab_size")));

    const std::string pad = special("pad_token", "");
    blank = pad.empty() ? model.get("pad_token_id", 0) : std::ranges::find(texts, pad) - texts.begin();
    if (!pad.empty() && blank == std::ssize(texts))
      tokenizer.reject("has the pad_token '" + pad + "', which the model lacks");
    if (blank < 0 || blank >= std::ssize(texts)) model.reject("has an impossible 'pad_token_id'");

    std::ranges::replace(texts, std::string(), special("unk_token", "<unk>"));
    std::ranges::replace(texts, special("word_delimiter_token", "|"),
                         tokenizer.get<std::string>("replace_word_delimiter_char", " "));
    if (tokenizer.get("do_lower_case", false))
      std::ranges::transform(texts, texts.begin(), detail::tokenizer::lower_case);
  }

 private:
  /// The four special tokens may be in no file, but a vocabulary that lacks more is another model's.
  static std::vector<std::string> names_of_classes(const ModelFolder& folder, std::size_t count) {
    const ModelConfig vocabulary = folder.config("vocab.json");
    const ModelConfig added = folder.optional_config("added_tokens.json");
    const ModelConfig by_id = folder.optional_config("tokenizer_config.json").section("added_tokens_decoder");
    auto own = detail::tokenizer::token_texts(vocabulary, vocabulary.json());
    auto more = added.json().empty() ? decltype(own)() : detail::tokenizer::token_texts(added, added.json());
    own.resize(count);
    more.resize(count);
    std::vector<std::string> names;
    for (std::size_t id = 0; id < count; ++id)
      names.push_back(
          own[id].value_or(more[id].value_or(by_id.section(std::to_string(id)).get<std::string>("content", ""))));
    const auto unnamed = static_cast<std::size_t>(std::ranges::count(names, ""));
    if (unnamed > 4 || unnamed == count)
      vocabulary.reject("lacks " + std::to_string(unnamed) + " of the model's " + std::to_string(count) + " tokens");
    return names;
  }
};

}  // namespace RAGTAG_NAMESPACE::models

#include "ragtag/core/restore_macros.hpp"
