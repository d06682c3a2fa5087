// WordPiece (Wu and others, 2016), as BERT applies it: the longest token that fits, from left to right. If none fits
// somewhere, the whole word is unknown.
#pragma once

#include "ragtag/text/tokenizer/token_table.hpp"
#include "ragtag/text/tokenizer/utf8.hpp"

namespace RAGTAG_NAMESPACE::detail::tokenizer {

class WordPiece {
 public:
  WordPiece(const ModelConfig& model, const TokenTable& table)
      : table_(&table),
        prefix_(model.get<std::string>("continuing_subword_prefix")),
        unknown_(table.named_by(model, "unk_token")),
        most_characters_(model.size("max_input_chars_per_word")) {}

  void operator()(std::string_view word, std::vector<int>& ids) const {
    if (std::count_if(word.begin(), word.end(), [](char byte) { return !U8_IS_TRAIL(byte); }) > most_characters_)
      return ids.push_back(unknown_);
    const std::size_t before = ids.size();
    for (std::string_view rest = word; !rest.empty();) {
      const std::string_view prefix = rest.size() < word.size() ? std::string_view(prefix_) : "";
      const std::string longest = std::string(prefix).append(rest.substr(0, table_->longest()));
      std::string_view piece = longest;
      while (piece.size() > prefix.size() && !table_->find_piece(piece)) piece.remove_suffix(1);
      if (piece.size() == prefix.size()) {
        ids.resize(before);
        return ids.push_back(unknown_);
      }
      ids.push_back(*table_->find_piece(piece));
      rest.remove_prefix(piece.size() - prefix.size());
    }
  }

 private:
  const TokenTable* table_;
  std::string prefix_;  // of the tokens that continue a word
  int unknown_;
  std::int64_t most_characters_;
};

}  // namespace RAGTAG_NAMESPACE::detail::tokenizer
