// Tokens that were added to a learned vocabulary. They are found in a text before it is cut into words.
#pragma once

#include <map>

#include "ragtag/text/tokenizer/normalizer.hpp"

namespace RAGTAG_NAMESPACE::detail::tokenizer {

/// An added token, or the text between two.
struct Segment {
  std::string_view text;
  std::optional<int> id{};
};

class AddedTokens {
 public:
  /// Those that are looked for in normalised text, or those that are looked for before.
  AddedTokens(const ModelConfig& file, const Normalizer* normalizer) {
    for (const ModelConfig& entry : file.sections("added_tokens")) {
      const bool is_special = entry.get("special", false);
      if (entry.get("normalized", !is_special) != (normalizer != nullptr)) continue;
      const auto content = entry.get<std::string>("content");
      Token token{.text = normalizer != nullptr ? (*normalizer)(content) : content,
                  .id = entry.get<int>("id"),
                  .is_special = is_special,
                  .is_whole_word = entry.get("single_word", false),
                  .strips_left = entry.get("lstrip", false),
                  .strips_right = entry.get("rstrip", false)};
      if (token.text.empty()) continue;
      has_special_ = has_special_ || is_special;
      if (token.text != content) respelled_[token.id] = token.text;
      by_first_byte_[static_cast<unsigned char>(token.text[0])].push_back(std::move(token));
    }
  }

  bool has_special() const { return has_special_; }

  /// Those that normalising has changed, by id. They are decoded in that form.
  const std::map<int, std::string>& respelled() const { return respelled_; }

  /// Whether a special token starts here, or would if the text went on.
  bool may_start_special(std::string_view rest) const {
    const std::vector<Token>& tokens = by_first_byte_[static_cast<unsigned char>(rest[0])];
    return std::any_of(tokens.begin(), tokens.end(), [&](const Token& token) {
      return token.is_special && (rest.starts_with(token.text) || token.text.starts_with(rest));
    });
  }

  /// Takes the leftmost token, and of those the longest. A special one stays text unless `allows_special(offset)`.
  std::vector<Segment> split(std::string_view text, const std::function<bool(std::size_t)>& allows_special) const {
    std::vector<Segment> segments;
    std::size_t done = 0;
    for (std::size_t at = 0; at < text.size();) {
      const Token* const token = longest_at(text.substr(at));
      const std::size_t start = at;
      at += token != nullptr ? token->text.size() : 1;
      if (token == nullptr || (token->is_special && !allows_special(start))) continue;
      if (token->is_whole_word && touches_word(text.substr(0, start), text.substr(at))) continue;
      std::string_view before = text.substr(done, std::max(start, done) - done);
      if (token->strips_left) before = without_trailing(before, is_white_space);
      if (!before.empty()) segments.push_back({.text = before});
      segments.push_back({.text = {}, .id = token->id});
      done = token->strips_right ? text.size() - without_leading(text.substr(at), is_white_space).size() : at;
    }
    if (done < text.size()) segments.push_back({.text = text.substr(done)});
    return segments;
  }

 private:
  struct Token {
    std::string text;
    int id;
    bool is_special, is_whole_word;
    bool strips_left, strips_right;  // it swallows the spaces on that side
  };

  const Token* longest_at(std::string_view rest) const {
    const Token* longest = nullptr;
    for (const Token& token : by_first_byte_[static_cast<unsigned char>(rest[0])]) {
      if (rest.starts_with(token.text) && (longest == nullptr || token.text.size() > longest->text.size()))
        longest = &token;
    }
    return longest;
  }

  bool touches_word(std::string_view before, std::string_view after) const {
    return (!before.empty() && word_character_.stretches(take_last_code_point(before).bytes)[0].is_match) ||
           (!after.empty() && word_character_.stretches(take_code_point(after).bytes)[0].is_match);
  }

  std::array<std::vector<Token>, 256> by_first_byte_;
  std::map<int, std::string> respelled_;
  bool has_special_ = false;
  Pattern word_character_{R"(\w)"};
};

}  // namespace RAGTAG_NAMESPACE::detail::tokenizer
