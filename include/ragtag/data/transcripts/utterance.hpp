// A recording, or a part of one, with its transcript; and what the readers of all layouts share.
#pragma once

#include <filesystem>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "ragtag/core/parse_number.hpp"
#include "ragtag/data/text.hpp"

namespace RAGTAG_NAMESPACE {

/// A part of a recording, in seconds from its start. The default is all of it.
struct TimeSpan {
  double start = 0;                                      ///< where the part begins
  double end = std::numeric_limits<double>::infinity();  ///< where it ends; infinity for the end of the file
};

/// An entry of a corpus, such as a row of a manifest: where the audio is, and what is said in it.
struct Utterance {
  std::string name;              ///< its key in the corpus, or its path as the manifest gives it
  std::string recording;         ///< its name in `wav.scp`, or its file's without the folder and extension
  std::filesystem::path audio;   ///< the file to read
  std::string transcript{};      ///< in Unicode's composed form (NFC), with one space between words
  std::string origin{};          ///< where it is listed, such as "train.tsv:12: ", to put before a message
  TimeSpan part{};               ///< the part of the file that the transcript belongs to
  std::optional<int> channel{};  ///< the one to read, counted from 0; by default the mean of all
};

/// A reader calls this for each entry that it cannot make sense of, and goes on. If it is empty, the reader throws.
using OnBadEntry = std::function<void(const FileError&)>;

namespace detail {

/// Empty unless all of the field is a number.
inline std::optional<double> seconds_in(std::string_view field) {
  double seconds = 0;
  const auto [end, error] = parse_number(field.data(), field.data() + field.size(), seconds);
  if (error != std::errc{} || end != field.data() + field.size()) return {};
  return seconds;
}

inline bool is_present(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored) && !std::filesystem::is_directory(path, ignored);
}

inline bool is_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

/// In order of their paths, and without hidden ones, such as the "._NAME" that macOS leaves beside each file.
inline std::vector<std::filesystem::path> files_below(const std::filesystem::path& folder,
                                                      bool (*is_wanted)(std::string_view name)) try {
  namespace fs = std::filesystem;
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink)) {
    const std::string name = entry.path().filename();
    if (is_wanted(name) && !name.starts_with('.') && !entry.is_directory()) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
} catch (const std::filesystem::filesystem_error& error) {
  fail_on_file("read", error.path1().empty() ? folder.string() : error.path1().string(), error.code().value());
}

inline char ascii_lower(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

inline bool has_audio_extension(std::string_view name) {
  constexpr std::string_view known = ".wav.flac.mp3.ogg.oga.opus.aif.aiff.aifc.sph.au.caf.w64.";
  std::string extension(name.substr(std::min(name.rfind('.'), name.size())));
  std::ranges::transform(extension, extension.begin(), ascii_lower);
  return extension.size() > 1 && known.find(extension + ".") != std::string_view::npos;
}

/// A path written on Windows works too.
inline std::filesystem::path locate(const std::filesystem::path& folder, const std::string& name) {
  std::string slashed = name;
  std::ranges::replace(slashed, '\\', '/');
  const bool needs_slashes = slashed != name && !is_present(folder / name) && is_present(folder / slashed);
  return folder / (needs_slashes ? slashed : name);
}

inline std::string normalized_transcript(std::string_view transcript) { return to_nfc(with_single_spaces(transcript)); }

inline Utterance whole_file(std::string name, const std::filesystem::path& audio, std::string_view transcript,
                            std::string origin) {
  return {.name = std::move(name),
          .recording = audio.stem().string(),
          .audio = audio,
          .transcript = normalized_transcript(transcript),
          .origin = std::move(origin)};
}

inline void read_entry(const OnBadEntry& on_bad_entry, const auto& read) try {
  read();
} catch (const FileError& error) {
  if (!on_bad_entry) throw;
  on_bad_entry(error);
}

/// Calls `read(line, origin)` for each line that is not blank, without the spaces around it.
inline void for_each_entry(const std::filesystem::path& path, const OnBadEntry& on_bad_entry, const auto& read) {
  for (Int number = 0; const std::string& whole : read_lines(path)) {
    ++number;
    const std::string_view line = trim(whole);
    if (!line.empty()) read_entry(on_bad_entry, [&] { read(line, text(path.string(), ":", number, ": ")); });
  }
}

/// The first word of a trimmed line, which then holds the rest, also trimmed.
inline std::string take_key(std::string_view& line) {
  std::string key;
  while (!line.empty()) {
    const CodePoint next = take_code_point(line);
    if (next.is_space()) break;
    key += next.bytes;
  }
  line = trim(line);
  return key;
}

}  // namespace detail
}  // namespace RAGTAG_NAMESPACE
