// SentencePiece's compiled normalisation rules, as the tokenizers package applies them.
//
// Layout: the trie's size in 4 bytes; a double-array trie (Aoe, 1989) in the 32-bit units of Darts-clone, from texts
// to offsets; and at those offsets the replacements, each ending in a zero.
#pragma once

#include <cstring>
#include <optional>

#include "ragtag/text/tokenizer/pattern.hpp"

namespace RAGTAG_NAMESPACE::detail::tokenizer {

inline std::optional<std::string> from_base64(std::string_view digits) {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  std::size_t bits = 0;
  std::size_t count = 0;
  for (const char digit : digits.substr(0, digits.find('='))) {
    const std::size_t value = alphabet.find(digit);
    if (value == std::string_view::npos) return {};
    bits = bits << 6U | value;
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

class CharacterMap {
 public:
  explicit CharacterMap(const ModelConfig& step) {
    const std::string bytes = from_base64(step.get<std::string>("precompiled_charsmap")).value_or("");
    std::uint32_t size = 0;
    if (bytes.size() >= sizeof size) std::memcpy(&size, bytes.data(), sizeof size);
    if (size == 0 || size % 4 != 0 || size > bytes.size() - sizeof size)
      step.reject("has a damaged 'precompiled_charsmap'");
    units_.resize(size / 4);
    std::memcpy(units_.data(), bytes.data() + sizeof size, size);
    replacements_ = bytes.substr(sizeof size + size);
    if (valid_length(replacements_) < replacements_.size()) step.reject("has a damaged 'precompiled_charsmap'");
  }

  /// A short grapheme is replaced as a whole if it can be, and all else character by character.
  std::string operator()(std::string_view text) const {
    std::string result;
    for (const Stretch& grapheme : graphemes_.stretches(text)) {
      check_growth(result.size(), text.size());
      if (const char* whole = grapheme.text.size() < 6 ? replacement(grapheme.text) : nullptr) {
        result += whole;
        continue;
      }
      for (std::string_view rest = grapheme.text; !rest.empty();) {
        const std::string_view character = take_code_point(rest).bytes;
        const char* own = replacement(character);
        result += own != nullptr ? own : character;
        check_growth(result.size(), text.size());
      }
    }
    return result;
  }

 private:
  static std::uint32_t label(std::uint32_t unit) { return unit & 0x800000FFU; }
  static bool has_leaf(std::uint32_t unit) { return (unit & 0x100U) != 0; }
  static std::uint32_t offset(std::uint32_t unit) { return (unit >> 10U) << ((unit & 0x200U) >> 6U); }
  static std::uint32_t value(std::uint32_t unit) { return unit & 0x7FFFFFFFU; }

  std::uint32_t unit_at(std::uint32_t node) const { return node < units_.size() ? units_[node] : ~0U; }

  /// That of the shortest rule with which the text starts, or null.
  const char* replacement(std::string_view text) const {
    std::uint32_t node = offset(units_[0]);
    for (const char each : text) {
      const auto byte = static_cast<unsigned char>(each);
      node ^= byte;
      const std::uint32_t unit = unit_at(node);
      if (byte == 0 || label(unit) != byte) break;
      node ^= offset(unit);
      if (has_leaf(unit) && value(unit_at(node)) < replacements_.size()) return &replacements_[value(unit_at(node))];
    }
    return nullptr;
  }

  std::vector<std::uint32_t> units_;
  std::string replacements_;
  Pattern graphemes_{R"(\X)"};
};

}  // namespace RAGTAG_NAMESPACE::detail::tokenizer
