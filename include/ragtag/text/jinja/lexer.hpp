// Cuts a Jinja template into tokens. As the transformers package sets Jinja up, a statement or comment swallows the
// indentation before it and the line end after it.
#pragma once

#include <cctype>
#include <charconv>

#include "ragtag/text/tokenizer/utf8.hpp"

namespace RAGTAG_NAMESPACE::detail::jinja {

struct Token {
  /// A sign is an operator or a bracket, or opens or closes a tag: "{{", "}}", "{%", "%}".
  enum class Kind : std::uint8_t { text, name, number, string, sign, end };

  Kind kind;
  std::string text;
};

class Lexer {
 public:
  static std::vector<Token> tokens_of(std::string_view source) {
    std::string lines = tokenizer::replaced(tokenizer::replaced(source, "\r\n", "\n"), "\r", "\n");
    if (lines.ends_with('\n')) lines.pop_back();
    Lexer lexer;
    for (lexer.rest_ = lines; !lexer.rest_.empty();) lexer.read_text_and_tag();
    lexer.tokens_.push_back({Token::Kind::end, "the end"});
    return std::move(lexer.tokens_);
  }

 private:
  static constexpr std::size_t nowhere = std::string_view::npos;

  std::string_view take(std::size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool skip(std::string_view prefix) { return rest_.starts_with(prefix) && !take(prefix.size()).empty(); }
  void skip_spaces() { rest_ = tokenizer::without_leading(rest_, tokenizer::is_white_space); }

  void read_text_and_tag() {
    std::size_t start = rest_.find('{');
    while (start != nowhere && rest_.substr(start + 1, 1).find_first_of("{%#") == nowhere)
      start = rest_.find('{', start + 1);
    std::string_view words = take(start);
    const std::string opening(take(2));
    if (skip("-")) {
      words = tokenizer::without_trailing(words, tokenizer::is_white_space);
    } else if (!skip("+") && (opening == "{%" || opening == "{#")) {
      const std::size_t line = words.rfind('\n') + 1;
      if ((line > 0 || is_at_line_start_) && words.find_first_not_of(" \t", line) == nowhere)
        words = words.substr(0, line);
    }
    if (!words.empty()) tokens_.push_back({Token::Kind::text, std::string(words)});
    if (opening == "{#") skip_comment();
    else if (!opening.empty()) read_tag(opening, opening == "{{" ? "}}" : "%}");
  }

  /// Skips the sign that closes a tag, if it comes next, and the space that it swallows.
  bool close(const std::string& closing) {
    is_at_line_start_ = false;
    if (skip("-" + closing)) skip_spaces();
    else if (skip(closing)) is_at_line_start_ = closing != "}}" && skip("\n");
    else return skip("+" + closing);
    return true;
  }

  void skip_comment() {
    while (!close("#}")) {
      if (take(1).empty()) fail("a comment is not closed");
    }
  }

  void read_tag(const std::string& opening, const std::string& closing) {
    tokens_.push_back({Token::Kind::sign, opening});
    int open_braces = 0;
    for (skip_spaces(); open_braces > 0 || !close(closing); skip_spaces()) {
      if (rest_.empty()) fail("a ", opening, " is not closed");
      open_braces += static_cast<int>(rest_[0] == '{') - static_cast<int>(rest_[0] == '}');
      tokens_.push_back(read_token());
    }
    tokens_.push_back({Token::Kind::sign, closing});
  }

  Token read_token() {
    constexpr std::string_view digits = "0123456789";
    constexpr std::string_view letters = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (digits.find(rest_[0]) != nowhere)
      return {Token::Kind::number, std::string(take(rest_.find_first_not_of(digits)))};
    if (letters.find(rest_[0]) != nowhere)
      return {Token::Kind::name, std::string(take(rest_.find_first_not_of(letters)))};
    if (rest_[0] == '"' || rest_[0] == '\'') return {Token::Kind::string, read_string()};
    for (const char* pair : {"==", "!=", "<=", ">=", "//", "**"}) {
      if (skip(pair)) return {Token::Kind::sign, pair};
    }
    return {Token::Kind::sign, std::string(take_code_point(rest_).bytes)};
  }

  std::string read_string() {
    const std::string_view quote = take(1);
    std::string value;
    while (!skip(quote)) {
      if (rest_.empty()) fail("a string is not closed");
      if (skip("\\")) read_escape(value);
      else value += take(1);
    }
    return value;
  }

  void read_escape(std::string& value) {
    constexpr std::string_view names = "ntr\\'\"";
    constexpr std::string_view meanings = "\n\t\r\\'\"";
    const std::string_view name = take(1);
    if (!name.empty() && names.find(name) != nowhere) {
      value += meanings[names.find(name)];
      return;
    }
    const std::string_view digits = take(name == "u" ? 4 : name == "x" ? 2 : 0);
    std::uint16_t character = 0;
    const char* const end = digits.data() + digits.size();
    if (digits.empty() || std::from_chars(digits.data(), end, character, 16).ptr != end)
      fail("the escape \\", name, digits, " is not implemented");
    tokenizer::append_character(value, character);
  }

  std::string_view rest_;
  bool is_at_line_start_ = true;
  std::vector<Token> tokens_;
};

}  // namespace RAGTAG_NAMESPACE::detail::jinja
