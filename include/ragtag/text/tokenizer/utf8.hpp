// What the steps of a tokenizer do to UTF-8 text.
#pragma once

#include <array>

#include "ragtag/data/text.hpp"

namespace RAGTAG_NAMESPACE::detail::tokenizer {

inline constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

inline void append_character(std::string& text, UChar32 character) { icu::UnicodeString(character).toUTF8String(text); }

/// The offset of the first byte that is not UTF-8, or the size.
inline std::size_t valid_length(std::string_view text) {
  for (std::string_view rest = text; !rest.empty();) {
    const CodePoint next = take_code_point(rest);
    if (next.value < 0) return static_cast<std::size_t>(next.bytes.data() - text.data());
  }
  return text.size();
}

inline void check_utf8(const char* op, std::string_view text) {
  if (text.size() >= std::size_t{1} << 30U) fail(op, ": a text must be smaller than 1 GiB");
  if (const std::size_t valid = valid_length(text); valid < text.size())
    fail(op, ": the text is not UTF-8 at byte ", valid);
}

/// With U+FFFD for each run of bytes that is no character.
inline std::string repaired_utf8(const std::string& bytes) {
  std::string valid;
  icu::UnicodeString::fromUTF8(bytes).toUTF8String(valid);
  return valid;
}

/// The length without the last bytes, if those only begin a character.
inline std::size_t complete_length(std::string_view bytes) {
  auto length = static_cast<int>(bytes.size());
  U8_TRUNCATE_IF_INCOMPLETE(bytes.data(), 0, length);
  return static_cast<std::size_t>(length);
}

/// Takes the last code point off a valid text that is not empty.
inline CodePoint take_last_code_point(std::string_view& text) {
  std::size_t start = text.size() - 1;
  while (start > 0 && U8_IS_TRAIL(text[start])) --start;
  std::string_view last = text.substr(start);
  text.remove_suffix(last.size());
  return take_code_point(last);
}

/// Without the characters at the start for which `is_dropped(code point)` holds.
template <class Test>
std::string_view without_leading(std::string_view text, const Test& is_dropped) {
  for (std::string_view rest = text; !rest.empty() && is_dropped(take_code_point(rest));) text = rest;
  return text;
}

template <class Test>
std::string_view without_trailing(std::string_view text, const Test& is_dropped) {
  for (std::string_view rest = text; !rest.empty() && is_dropped(take_last_code_point(rest));) text = rest;
  return text;
}

inline bool is_white_space(const CodePoint& character) { return u_isUWhiteSpace(character.value) != 0; }

/// A file's replacements could otherwise double a text again and again.
inline void check_growth(std::uint64_t bytes, std::uint64_t original_bytes) {
  if (bytes > 65536 + 64 * original_bytes) fail("a tokenizer or a chat template makes a text over 64 times as long");
}

inline std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  const std::size_t given = text.size() + to.size();
  std::string result;
  for (std::size_t at = text.find(from); at != std::string_view::npos && !from.empty(); at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    check_growth(result.size(), given);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

/// Character by character, so a sigma at the end of a word gets no form of its own.
inline std::string lower_case(std::string_view text) {
  std::string lowered;
  while (!text.empty()) {
    const UChar32 character = take_code_point(text).value;
    if (character == 0x130) lowered += "i\u0307";  // the only one that becomes two
    else if (character < 0x80) lowered += static_cast<char>(u_tolower(character));
    else append_character(lowered, u_tolower(character));
  }
  return lowered;
}

/// GPT-2's byte-level alphabet writes a printable byte as the character of the same number. The other 68 bytes are the
/// characters from 256 on.
struct ByteAlphabet {
  std::array<std::string, 256> letters;
  std::array<int, 256 + 68> bytes{};  // by character, or -1

  ByteAlphabet() {
    bytes.fill(-1);
    UChar32 next_stand_in = 256;
    for (int byte = 0; byte < 256; ++byte) {
      const bool is_printable = byte > 32 && (byte < 127 || byte > 160) && byte != 173;
      const UChar32 character = is_printable ? byte : next_stand_in++;
      append_character(letters.data()[byte], character);
      bytes.data()[character] = byte;
    }
  }

  static const ByteAlphabet& get() {
    static const ByteAlphabet alphabet;
    return alphabet;
  }

  std::string spell(std::string_view text) const {
    std::string spelled;
    for (const char byte : text) spelled += letters[static_cast<unsigned char>(byte)];
    return spelled;
  }

  /// A token with other characters, such as an added one, stands for itself.
  std::string read(std::string_view token) const {
    std::string text;
    for (std::string_view rest = token; !rest.empty();) {
      const UChar32 character = take_code_point(rest).value;
      if (character < 0 || character >= std::ssize(bytes) || bytes.data()[character] < 0) return std::string(token);
      text += static_cast<char>(bytes.data()[character]);
    }
    return text;
  }
};

}  // namespace RAGTAG_NAMESPACE::detail::tokenizer
