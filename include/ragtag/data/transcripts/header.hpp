// Which columns of a manifest hold what, by its header.
#pragma once

#include "ragtag/data/transcripts/table.hpp"
#include "ragtag/data/transcripts/utterance.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// The headings by which a column is known. One of `usual` wins over one of `other`.
struct Headings {
  std::string_view holds;
  std::string_view usual;
  std::string_view other;
};

inline constexpr Headings path_headings{
    .holds = "audio paths",
    .usual = " path filepath audiopath audiofilepath wavpath wavfilename audiofile audiofilename wavfile ",
    .other = " file filename audio wav recording clip "};
inline constexpr Headings text_headings{.holds = "transcripts",
                                        .usual = " text transcript transcription sentence ",
                                        .other = " words wrd label normalizedtext utterance reference caption phrase "};
inline constexpr Headings start_headings{
    .holds = "start times", .usual = " start starttime begin offset ", .other = ""};
inline constexpr Headings end_headings{.holds = "end times", .usual = " end endtime stop ", .other = ""};

/// "Audio file" and "audio_file" both give "audiofile".
inline std::string heading_key(std::string_view heading) {
  std::string key;
  for (const char letter : heading) {
    if (std::string_view(" _-#").find(letter) == std::string_view::npos) key += ascii_lower(letter);
  }
  return key;
}

inline std::vector<std::size_t> columns_headed(const TableRow& header, const Headings& headings) {
  std::vector<std::size_t> columns;
  for (const std::string_view names : {headings.usual, headings.other}) {
    for (std::size_t i = 0; i < header.fields.size(); ++i) {
      if (names.find(" " + heading_key(header.fields[i]) + " ") != std::string_view::npos) columns.push_back(i);
    }
    if (!columns.empty()) break;
  }
  return columns;
}

inline bool is_header(const TableRow& row) {
  return !columns_headed(row, path_headings).empty() && !columns_headed(row, text_headings).empty();
}

/// Throws unless there is exactly one.
inline std::size_t column_headed(const TableRow& header, const Headings& headings, const std::string& origin) {
  const std::vector<std::size_t> columns = columns_headed(header, headings);
  if (columns.empty()) {
    fail<FileError>(origin, "the header (", join(header.fields, ", "), ") names no column of ", headings.holds,
                    "; call it '", split_words(headings.usual)[0], "'");
  }
  if (columns.size() > 1) {
    fail<FileError>(origin, "both '", header.fields[columns[0]], "' and '", header.fields[columns[1]],
                    "' could hold the ", headings.holds, "; rename one");
  }
  return columns[0];
}

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
