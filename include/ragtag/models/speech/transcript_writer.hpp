// Writes a transcript as it comes, as text, subtitles or JSON.
#pragma once

#include <cmath>
#include <cstdio>
#include <ostream>

#include "ragtag/data/parse_json.hpp"
#include "ragtag/models/speech/transcript.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

inline constexpr Int subtitle_columns = 42;
inline constexpr double subtitle_seconds = 7;

inline Int characters_in(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

/// So many of the words fill a line. A word that is longer has one of its own.
inline std::size_t words_in_line(models::Segment words, Int columns) {
  std::size_t count = std::min<std::size_t>(words.size(), 1);
  while (count < words.size() && characters_in(text_of(words.first(count + 1))) <= columns) ++count;
  return count;
}

/// The words of the next subtitle. A long segment is cut into about equal parts, so that no word is left alone.
inline models::Segment next_subtitle(models::Segment words) {
  const Int characters = characters_in(text_of(words));
  const double seconds = words.back().end - words.front().start;
  const Int parts =
      larger(ceil_div(characters, 2 * subtitle_columns - 8), static_cast<Int>(std::ceil(seconds / subtitle_seconds)));
  std::size_t count = parts > 1 ? words_in_line(words, characters / parts + 4) : words.size();
  const std::size_t in_first_line = words_in_line(words, subtitle_columns);
  count = std::min(count, in_first_line + words_in_line(words.subspan(in_first_line), subtitle_columns));
  while (count > 1 && words[count - 1].end - words[0].start > subtitle_seconds) --count;
  return words.first(count);
}

/// One line, or two that are as even as they can be.
inline std::vector<std::string> subtitle_lines(models::Segment words) {
  const Int characters = characters_in(text_of(words));
  if (characters <= subtitle_columns || words.size() == 1) return {text_of(words)};
  std::size_t count = words_in_line(words, characters / 2);
  if (characters_in(text_of(words.subspan(count))) > subtitle_columns && count + 1 < words.size()) ++count;
  return {text_of(words.first(count)), text_of(words.subspan(count))};
}

inline std::string subtitle_time(double seconds, char before_fraction) {
  const long long ms = std::llround(seconds * 1000);
  char digits[64];
  std::snprintf(digits, sizeof digits, "%02lld:%02lld:%02lld%c%03lld", ms / 3'600'000, ms / 60'000 % 60, ms / 1000 % 60,
                before_fraction, ms % 1000);
  return digits;
}

/// SubRip has no escapes, so an invisible word joiner keeps players from seeing tags, commands and times.
inline std::string as_subtitle_text(std::string_view line, bool is_vtt) {
  std::string escaped;
  for (const char c : line) {
    if (static_cast<unsigned char>(c) < ' ') escaped += ' ';
    else if (is_vtt) escaped += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string{c};
    else if (c == '>') escaped += "\u2060>";
    else escaped.append({c}).append(c == '<' || c == '{' || c == '\\' ? "\u2060" : "");
  }
  return escaped;
}

}  // namespace detail

namespace models {

/// All but `txt` need a transcript with times.
enum class TranscriptFormat : std::uint8_t {
  txt,   ///< one line
  srt,   ///< SubRip's subtitles, of at most 7 s and two lines of 42 characters
  vtt,   ///< the same as WebVTT
  json,  ///< one line, with Whisper's fields: `text`, `language`, and `segments` with `id`, `start`, `end` and `text`
};

/// Writes one recording's transcript, part by part.
class TranscriptWriter {
 public:
  /// With `words`, each segment in JSON has its `words`, with `word`, `start`, `end` and `probability`.
  TranscriptWriter(std::ostream& out, TranscriptFormat format, bool words = false)
      : out_(&out), format_(format), has_words_(words) {
    if (format == TranscriptFormat::vtt) out << "WEBVTT\n\n";
    if (format == TranscriptFormat::json) out << R"({"segments":[)";
  }

  /// What was said next. The stream is flushed.
  void add(const Transcript& part) {
    if (format_ == TranscriptFormat::txt) {
      if (!part.text.empty()) *out_ << (count_++ > 0 ? " " : "") << part.text;
    } else if (part.words.empty() && !part.text.empty()) {
      detail::fail("TranscriptWriter: this format needs times; set TranscribeOptions::times");
    } else if (format_ == TranscriptFormat::json) {
      for (const Segment segment : segments_of(part.words)) write_json(segment);
      whole_.append({.text = part.text, .language = part.language});
    } else {
      for (const Segment segment : segments_of(part.words)) write_subtitles(segment);
    }
    out_->flush();
  }

  /// After the last part.
  void finish() {
    if (format_ == TranscriptFormat::json)
      *out_ << R"(],"text":)" << dumped(whole_.text) << R"(,"language":)"
            << (whole_.language.empty() ? "null" : dumped(whole_.language)) << '}';
    if (format_ == TranscriptFormat::txt || format_ == TranscriptFormat::json) *out_ << '\n';
    out_->flush();
  }

 private:
  using Json = nlohmann::ordered_json;

  static std::string dumped(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }
  static double rounded(double number) { return std::round(number * 1000) / 1000; }

  void write_json(Segment words) {
    Json segment{{"id", count_},
                 {"start", rounded(words.front().start)},
                 {"end", rounded(words.back().end)},
                 {"text", " " + text_of(words)}};
    for (const TimedWord& word : has_words_ ? words : Segment())
      segment["words"].push_back({{"word", word.text},
                                  {"start", rounded(word.start)},
                                  {"end", rounded(word.end)},
                                  {"probability", rounded(word.probability)}});
    *out_ << (count_++ > 0 ? "," : "") << dumped(segment);
  }

  void write_subtitles(Segment rest) {
    const bool is_vtt = format_ == TranscriptFormat::vtt;
    while (!rest.empty()) {
      const Segment words = detail::next_subtitle(rest);
      rest = rest.subspan(words.size());
      const double start = std::max(words.front().start, shown_until_);
      shown_until_ = std::max(words.back().end, start + 0.05);  // players drop one that has no length
      if (!is_vtt) *out_ << std::to_string(++count_) << '\n';
      *out_ << detail::subtitle_time(start, is_vtt ? '.' : ',') << " --> "
            << detail::subtitle_time(shown_until_, is_vtt ? '.' : ',') << '\n';
      for (const std::string& line : detail::subtitle_lines(words))
        *out_ << detail::as_subtitle_text(line, is_vtt) << '\n';
      *out_ << '\n';
    }
  }

  std::ostream* out_;
  TranscriptFormat format_;
  bool has_words_;
  std::int64_t count_ = 0;  // of parts, segments or subtitles so far
  double shown_until_ = 0;
  Transcript whole_;
};

}  // namespace models
}  // namespace RAGTAG_NAMESPACE
