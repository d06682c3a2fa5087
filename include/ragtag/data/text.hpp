// Text files and transcripts, in any script. All strings are UTF-8, and ICU supplies what there is to know of Unicode.
#pragma once

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "ragtag/io/file.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

inline constexpr char16_t byte_order_mark = u'\uFEFF';

struct DecodedText {
  std::string text{};    ///< without the byte order mark, and up to the first byte that is not text
  bool is_whole = true;  ///< whether there was no such byte
};

/// The bytes are UTF-8, unless they start with another encoding's byte order mark. There may be up to 2^30 - 1.
inline DecodedText decode_text(std::string_view bytes) {
  if (bytes.empty()) return {};
  UErrorCode status = U_ZERO_ERROR;
  const char* marked = ucnv_detectUnicodeSignature(bytes.data(), static_cast<int>(bytes.size()), nullptr, &status);
  const icu::LocalUConverterPointer converter(ucnv_open(marked != nullptr ? marked : "UTF-8", &status));
  // By default ICU would put U+FFFD in place of invalid bytes, and go on.
  ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);

  std::u16string buffer(bytes.size(), u'\0');
  char16_t* end = buffer.data();
  const char* source = bytes.data();
  ucnv_toUnicode(converter.getAlias(), &end, end + buffer.size(), &source, source + bytes.size(), /*offsets=*/nullptr,
                 /*flush=*/true, &status);

  // U+0000 is valid Unicode, but is found only in binary files, and in UTF-16 that lacks its mark.
  char16_t* const first_null = std::find(buffer.data(), end, u'\0');
  const icu::UnicodeString units(/*isTerminated=*/false, buffer.data(), static_cast<int>(first_null - buffer.data()));
  DecodedText decoded{.is_whole = U_SUCCESS(status) && first_null == end};
  units.tempSubString(units.charAt(0) == byte_order_mark ? 1 : 0).toUTF8String(decoded.text);
  return decoded;
}

/// A line ends in LF, CR or both.
inline std::vector<std::string> split_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const auto line_end = std::ranges::find_if(text, [](char c) { return c == '\r' || c == '\n'; });
    const auto length = static_cast<std::size_t>(line_end - text.begin());
    lines.emplace_back(text.substr(0, length));
    text.remove_prefix(length);
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
  return lines;
}

struct CodePoint {
  std::string_view bytes;
  UChar32 value;  ///< negative if the bytes are not UTF-8

  /// Joining files with `cat` leaves their byte order marks within the text, so these count too.
  bool is_space() const {
    if (value > ' ' && value < 0x80) return false;  // most text, for which a call to ICU would be the main cost
    return value == byte_order_mark || (value >= 0 && u_isUWhiteSpace(value));
  }
};

/// Takes the first code point off a text that is not empty.
inline CodePoint take_code_point(std::string_view& text) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  const auto available = static_cast<int>(std::min<std::size_t>(text.size(), U8_MAX_LENGTH));
  int length = 0;
  UChar32 value = 0;
  U8_NEXT(bytes, length, available, value);  // NOLINT(bugprone-inc-dec-in-conditions): it is ICU's macro
  const CodePoint first{.bytes = text.substr(0, static_cast<std::size_t>(length)), .value = value};
  text.remove_prefix(first.bytes.size());
  return first;
}

/// Without the spaces at either end.
inline std::string_view trim(std::string_view text) {
  const char* begin = nullptr;
  const char* end = nullptr;
  while (!text.empty()) {
    const CodePoint next = take_code_point(text);
    if (next.is_space()) continue;
    if (begin == nullptr) begin = next.bytes.data();
    end = text.data();
  }
  return begin == nullptr ? text : std::string_view(begin, end);
}

/// With one space between words, and none at the ends.
inline std::string with_single_spaces(std::string_view text) {
  std::string words;
  words.reserve(text.size());
  for (bool is_apart = false; !text.empty();) {
    const CodePoint next = take_code_point(text);
    if (next.is_space()) {
      is_apart = !words.empty();
      continue;
    }
    if (std::exchange(is_apart, false)) words += ' ';
    for (const char byte : next.bytes) words += byte;
  }
  return words;
}

/// Unicode's composed form, NFC, in which an accent is the same however it was typed.
inline std::string to_nfc(const std::string& text) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* normalizer = icu::Normalizer2::getNFCInstance(status);
  std::string composed;
  icu::StringByteSink<std::string> sink(&composed);
  if (U_SUCCESS(status)) normalizer->normalizeUTF8(/*options=*/0, text, sink, /*edits=*/nullptr, status);
  if (U_FAILURE(status)) fail("cannot normalise text: ", u_errorName(status));
  return composed;
}

inline std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) joined += separator;
    joined += parts[i];
  }
  return joined;
}

}  // namespace detail

/// Reads the lines of a text file or a pipe, and gives them in UTF-8 without their line ends (LF, CR or both).
/// The file is UTF-8, or UTF-16 or UTF-32 with a byte order mark, and is smaller than 1 GiB.
/// Throws `FileError` if it cannot be read. For bytes that are not text, the message names their line.
inline std::vector<std::string> read_lines(const std::filesystem::path& path) {
  constexpr std::size_t size_limit = std::size_t{1} << 30U;  // of a call to ICU
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored))
    detail::fail<FileError>("cannot read ", path.string(), ": it is a folder");
  std::ifstream file(path, std::ios::binary);
  if (!file) detail::fail_on_file("read", path.string());
  std::string bytes;
  const auto stated_size = static_cast<std::uint64_t>(detail::os::status_of(path.string()).size);
  for (char block[1 << 14]; file; bytes.append(block, static_cast<std::size_t>(file.gcount()))) {
    file.read(block, sizeof block);
    if (std::max<std::uint64_t>(stated_size, bytes.size()) + sizeof block > size_limit)
      detail::fail<FileError>("cannot read ", path.string(), ": a text file must be smaller than 1 GiB");
  }
  if (file.bad()) detail::fail_on_file("read", path.string());

  const detail::DecodedText decoded = detail::decode_text(bytes);
  if (!decoded.is_whole) {
    const std::size_t line = detail::split_lines(decoded.text + "?").size();  // the "?" stands for the bad byte
    detail::fail<FileError>(path.string(), ":", line,
                            ": this is not Unicode text; save the file as UTF-8, or as UTF-16 with a byte order mark");
  }
  return detail::split_lines(decoded.text);
}

/// Splits UTF-8 text at each run of Unicode's white space, which includes no-break spaces. No word is empty.
inline std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words;
  bool in_word = false;
  while (!text.empty()) {
    const detail::CodePoint next = detail::take_code_point(text);
    const bool was_in_word = in_word;
    in_word = !next.is_space();
    if (in_word && !was_in_word) words.emplace_back();
    if (in_word) words.back() += next.bytes;
  }
  return words;
}

/// Splits UTF-8 text into the code points of its words, with one " " between words and none at the ends.
inline std::vector<std::string> split_characters(std::string_view text) {
  const std::string words = detail::with_single_spaces(text);
  std::vector<std::string> characters;
  for (std::string_view rest = words; !rest.empty();) characters.emplace_back(detail::take_code_point(rest).bytes);
  return characters;
}

}  // namespace RAGTAG_NAMESPACE
