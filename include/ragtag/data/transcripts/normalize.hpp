// Takes out of a transcript what cannot be heard.
#pragma once

#include <unicode/casemap.h>

#include "ragtag/data/text.hpp"

namespace RAGTAG_NAMESPACE {

/// The case that letters are put in.
enum class LetterCase : std::uint8_t {
  as_written,  ///< no change
  lower,       ///< by Unicode's rules for no language in particular
  upper,       ///< likewise
};

/// Options of `rt::normalize_text`. By default only spaces and accents are normalised.
struct TextNormalization {
  LetterCase letters = LetterCase::as_written;  ///< the case that letters are put in
  bool drop_punctuation = false;                ///< makes it a space, but for an apostrophe between letters

  bool operator==(const TextNormalization&) const = default;
};

namespace detail {

inline std::string in_case(std::string_view text, LetterCase letters) {
  if (letters == LetterCase::as_written) return std::string(text);
  UErrorCode status = U_ZERO_ERROR;
  std::string changed;
  icu::StringByteSink<std::string> sink(&changed);
  const icu::StringPiece piece(text.data(), static_cast<int>(text.size()));
  constexpr const char* no_language = "";
  if (letters == LetterCase::lower)
    icu::CaseMap::utf8ToLower(no_language, /*options=*/0, piece, sink, /*edits=*/nullptr, status);
  else icu::CaseMap::utf8ToUpper(no_language, /*options=*/0, piece, sink, /*edits=*/nullptr, status);
  if (U_FAILURE(status)) fail("cannot change the case of text: ", u_errorName(status));
  return changed;
}

inline std::string without_punctuation(std::string_view text) {
  const auto is_letter = [](UChar32 value) { return (U_GET_GC_MASK(value) & (U_GC_L_MASK | U_GC_M_MASK)) != 0; };
  std::string kept;
  for (UChar32 previous = ' '; !text.empty();) {
    const auto [bytes, value] = take_code_point(text);
    std::string_view rest = text;
    const bool is_apostrophe = (value == '\'' || value == u'\u2019') && is_letter(previous) && !rest.empty() &&
                               is_letter(take_code_point(rest).value);
    if (is_apostrophe) kept += '\'';
    else kept += u_ispunct(value) ? " " : bytes;
    previous = value;
  }
  return kept;
}

}  // namespace detail

/// The text in Unicode's composed form, with one plain space between words, and changed as the options say. Symbols
/// such as `+` and `$` are no punctuation, and digits are not spelled out.
inline std::string normalize_text(std::string_view text, const TextNormalization& options = {}) {
  std::string changed = detail::in_case(text, options.letters);
  if (options.drop_punctuation) changed = detail::without_punctuation(changed);
  return detail::to_nfc(detail::with_single_spaces(changed));
}

}  // namespace RAGTAG_NAMESPACE
