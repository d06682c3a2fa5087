// The layouts in which well-known corpora are published, each with a test for it and a reader.
#pragma once

#include "ragtag/data/transcripts/manifest.hpp"
#include "ragtag/io/json.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

/// The top line that is not blank, if the file is text. A pipe is left unread.
inline std::string first_line_of(const std::filesystem::path& path) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return {};
  std::string head(4096, '\0');
  head.resize(
      static_cast<std::size_t>(std::ifstream(path, std::ios::binary).read(head.data(), std::ssize(head)).gcount()));
  for (const std::string& line : split_lines(decode_text(head).text)) {
    if (!trim(line).empty()) return std::string(trim(line));
  }
  return {};
}

// LibriSpeech: in each chapter's folder, lines of `KEY WORDS` in SPEAKER-CHAPTER.trans.txt, and KEY.flac.

inline bool is_librispeech_text(std::string_view name) { return name.ends_with(".trans.txt"); }

inline std::vector<Utterance> read_librispeech(const std::filesystem::path& path, const OnBadEntry& on_bad_entry) {
  const auto files = is_folder(path) ? files_below(path, is_librispeech_text) : std::vector{path};
  if (files.empty()) {
    fail<FileError>("cannot read ", path.string(), ": it is a folder, but has no wav.scp, metadata.csv, ",
                    "etc/txt.done.data, Common Voice tables or *.trans.txt; name the manifest in it");
  }
  std::vector<Utterance> found;
  for (const std::filesystem::path& file : files) {
    const std::filesystem::path chapter = file.parent_path();
    for_each_entry(file, on_bad_entry, [&](std::string_view line, const std::string& origin) {
      const std::string key = take_key(line);
      found.push_back(whole_file(key, chapter / (key + ".flac"), line, origin));
    });
  }
  return found;
}

// Common Voice: tables with a header, whose paths are relative to the folder `clips` beside them.

inline bool is_common_voice(const std::filesystem::path& table) {
  const std::string header = first_line_of(table);
  return header.find("client_id") != std::string::npos && is_folder(table.parent_path() / "clips");
}

inline std::vector<Utterance> read_common_voice(const std::filesystem::path& table, const OnBadEntry& on_bad_entry) {
  std::vector<Utterance> found = read_manifest(table, on_bad_entry);
  const std::filesystem::path clips = table.parent_path() / "clips";
  if (!found.empty() && is_present(found[0].audio)) return found;  // someone has written the paths anew
  for (Utterance& utterance : found) {
    if (utterance.name.find_first_of("/\\") == std::string::npos) utterance.audio = clips / utterance.name;
  }
  return found;
}

// LJSpeech: lines of `KEY|as written|as spoken` without quoting, and wavs/KEY.wav.

inline bool is_ljspeech(const std::filesystem::path& table) {
  const TableRow first = split_row(first_line_of(table), '|');
  return first.fields.size() > 1 && !is_header(first) && !has_audio_extension(first.fields[0]) &&
         is_folder(table.parent_path() / "wavs");
}

inline std::vector<Utterance> read_ljspeech(const std::filesystem::path& table, const OnBadEntry& on_bad_entry) {
  std::vector<Utterance> found;
  const std::filesystem::path wavs = table.parent_path() / "wavs";
  for_each_entry(table, on_bad_entry, [&](std::string_view line, const std::string& origin) {
    // Only a spreadsheet puts the name in quotes. As published, quotes are part of the text.
    TableRow row = split_row(line, '|', /*has_quoting=*/line.starts_with('"'));
    const bool has_separator = row.fields.size() > 1;
    if (row.filled() == 0) return;
    row.fields.resize(std::max<std::size_t>(row.width(), 2));
    if (!has_separator || row.fields.size() > 3)
      fail<FileError>(origin, "expected a name, the text and perhaps its spoken form, between '|'");
    found.push_back(whole_file(row.fields[0], wavs / (row.fields[0] + ".wav"), row.fields.back(), origin));
  });
  return found;
}

// Festival's voices, such as CMU Arctic: lines of `( KEY "words" )` in etc/txt.done.data, and wav/KEY.wav.

inline std::vector<Utterance> read_festival(const std::filesystem::path& prompts, const OnBadEntry& on_bad_entry) {
  std::vector<Utterance> found;
  const std::filesystem::path beside = prompts.parent_path() / "wav";
  const std::filesystem::path wav = is_folder(beside) ? beside : prompts.parent_path() / "../wav";
  for_each_entry(prompts, on_bad_entry, [&](std::string_view line, const std::string& origin) {
    if (line.starts_with(';')) return;  // a comment in Scheme
    const std::size_t open = line.find('"');
    const std::size_t close = line.rfind('"');
    if (!line.starts_with('(') || open == close || trim(line.substr(close + 1)) != ")")
      fail<FileError>(origin, "expected ( NAME \"words\" )");
    std::string words;
    for (std::size_t i = open + 1; i < close; ++i) {
      if (line[i] == '\\' && i + 1 < close) ++i;
      words += line[i];
    }
    const std::string key(trim(line.substr(1, open - 1)));
    found.push_back(whole_file(key, wav / (key + ".wav"), words, origin));
  });
  return found;
}

// NeMo: a JSON object on each line, with "audio_filepath" and "text". With an "offset", "duration" ends the part.

inline bool is_json_lines(const std::filesystem::path& path) {
  if (path.extension() == ".json" || path.extension() == ".jsonl") return true;
  const std::string line = first_line_of(path);
  return line.starts_with('{') && trim(std::string_view(line).substr(1)).starts_with('"');
}

inline Utterance nemo_entry(std::string_view line, const std::filesystem::path& folder, const std::string& origin) {
  std::optional<std::string> audio, transcript;
  std::optional<double> offset, duration;
  try {
    JsonReader json(line, "each line must be a JSON object");
    json.object([&](std::string& key) {
      if (json.null()) return;
      if (key == "audio_filepath") audio = json.string();
      else if (key == "text") transcript = json.string();
      else if (key == "offset") offset = json.number();
      else if (key == "duration") duration = json.number();
      else json.skip_value();
    });
    json.expect_end();
  } catch (const FileError& error) {
    fail<FileError>(origin, error.what());
  }
  if (!audio || !transcript) fail<FileError>(origin, "this object has no \"", audio ? "text" : "audio_filepath", "\"");
  if ((*audio + *transcript).find('\0') != std::string::npos)
    fail<FileError>(origin, "a string holds the character U+0000");
  Utterance found = whole_file(*audio, locate(folder, *audio), *transcript, origin);
  if (!offset) return found;
  if (!(*offset >= 0 && duration.value_or(0) >= 0)) fail<FileError>(origin, "the offset or the duration is negative");
  found.part.start = *offset;
  if (duration > 0) found.part.end = *offset + *duration;
  return found;
}

inline std::vector<Utterance> read_nemo(const std::filesystem::path& path, const OnBadEntry& on_bad_entry) {
  if (first_line_of(path).starts_with('['))
    fail<FileError>(path.string(),
                    " is a JSON array; a manifest has a JSON object on each line, with no brackets or commas");
  std::vector<Utterance> found;
  const std::filesystem::path folder = path.parent_path();
  for_each_entry(path, on_bad_entry, [&](std::string_view line, const std::string& origin) {
    if (!line.starts_with('#') && !line.starts_with("//")) found.push_back(nemo_entry(line, folder, origin));
  });
  return found;
}

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
