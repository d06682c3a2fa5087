// A Kaldi data folder: `wav.scp`, `text`, and perhaps `segments`.
#pragma once

#include <map>

#include "ragtag/data/transcripts/utterance.hpp"

namespace RAGTAG_NAMESPACE {
namespace detail {

struct KeyedLine {
  std::string key;     ///< the first word
  std::string rest;    ///< without the spaces around it
  std::string origin;  ///< such as "text:12: "
};

/// Calls `read(line)` in the order of the file. No key may occur twice.
inline void for_each_keyed_line(const std::filesystem::path& path, const OnBadEntry& on_bad_entry, const auto& read) {
  std::map<std::string, std::string> origin_of_key;
  for_each_entry(path, on_bad_entry, [&](std::string_view line, const std::string& origin) {
    const std::string key = take_key(line);
    const auto [first, is_new] = origin_of_key.emplace(key, origin);
    if (!is_new) {
      const Int number = std::stoll(first->second.substr(path.string().size() + 1));
      fail<FileError>(origin, "'", key, "' is on line ", number, " too");
    }
    read(KeyedLine{.key = key, .rest = std::string(line), .origin = origin});
  });
}

inline std::filesystem::path audio_of_scp_line(const KeyedLine& line, const std::filesystem::path& folder) {
  std::string name = line.rest;
  if (name.empty()) fail<FileError>(line.origin, "expected a name and an audio path, but found only '", line.key, "'");
  if (name.ends_with('|') || name.starts_with('|') || name == "-")
    fail<FileError>(line.origin, "this is a command, and none is ever run; write its audio to a file, and name that");
  if (name.size() > 1 && name.starts_with('"') && name.ends_with('"')) name = name.substr(1, name.size() - 2);
  // Kaldi's paths are relative to where its scripts run, which is usually two above the data folder.
  for (const auto& base : {folder, std::filesystem::path(), folder / "..", folder / "../.."}) {
    if (is_present(locate(base, name))) return locate(base, name);
  }
  return folder / name;
}

/// Kaldi's -1 names no channel.
inline std::optional<int> channel_in(const std::string& field, const std::string& origin) {
  int channel = 0;
  const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), channel);
  if (error != std::errc{} || end != field.data() + field.size() || channel < -1)
    fail<FileError>(origin, "the channel must be a number, with 0 for the first, but is '", field, "'");
  return channel >= 0 ? std::optional(channel) : std::nullopt;
}

inline Utterance segment_of(const KeyedLine& line, const std::map<std::string, Utterance>& recordings) {
  const std::vector<std::string> fields = split_words(line.rest);
  const bool has_times = fields.size() == 3 || fields.size() == 4;
  const std::optional<double> start = has_times ? seconds_in(fields[1]) : std::nullopt;
  const std::optional<double> end = has_times ? seconds_in(fields[2]) : std::nullopt;
  if (!start || !end) {
    fail<FileError>(line.origin,
                    "expected a name, a recording, and its start and end in seconds, and perhaps a channel");
  }
  if (!recordings.contains(fields[0])) fail<FileError>(line.origin, "wav.scp has no recording '", fields[0], "'");
  Utterance segment = recordings.at(fields[0]);
  segment.name = line.key;
  segment.origin = line.origin;
  segment.part = {.start = *start, .end = *end == -1 ? segment.part.end : *end};
  if (!(segment.part.start >= 0)) fail<FileError>(line.origin, "the segment starts before its recording");
  if (!(segment.part.start <= segment.part.end)) fail<FileError>(line.origin, "the segment ends before it starts");
  if (fields.size() == 4) segment.channel = channel_in(fields[3], line.origin);
  return segment;
}

[[noreturn]] inline void reject_untranscribed(const std::map<std::string, Utterance>& left) {
  constexpr std::size_t most_named = 10;
  std::vector<std::string> names;
  for (const auto& entry : left) {
    if (names.size() < most_named) names.push_back("'" + entry.first + "'");
  }
  const std::string others = left.size() > most_named ? text(" and ", left.size() - most_named, " more") : "";
  fail<FileError>(left.begin()->second.origin, "text has no line for ", join(names, ", "), others);
}

}  // namespace detail

/// Reads a Kaldi data folder: `wav.scp`, `text` and, if there is one, `segments`. The result is in the order of `text`,
/// which must have a line for each segment, or without `segments` for each recording. Throws `FileError` with the line
/// and the cause, also for a command in `wav.scp`, which is never run. No audio is read.
inline std::vector<Utterance> read_kaldi(const std::filesystem::path& folder, const OnBadEntry& on_bad_entry = {}) {
  std::map<std::string, Utterance> audio;
  detail::for_each_keyed_line(folder / "wav.scp", on_bad_entry, [&](const detail::KeyedLine& line) {
    audio[line.key] = {.name = line.key,
                       .recording = line.key,
                       .audio = detail::audio_of_scp_line(line, folder),
                       .origin = line.origin};
  });
  const bool has_segments = detail::is_present(folder / "segments");
  if (has_segments) {
    std::map<std::string, Utterance> segments;
    detail::for_each_keyed_line(folder / "segments", on_bad_entry, [&](const detail::KeyedLine& line) {
      segments.emplace(line.key, detail::segment_of(line, audio));
    });
    audio = std::move(segments);
  }
  std::vector<Utterance> utterances;
  bool has_text = false;
  detail::for_each_keyed_line(folder / "text", on_bad_entry, [&](const detail::KeyedLine& line) {
    has_text = true;
    if (!audio.contains(line.key))
      detail::fail<FileError>(line.origin, has_segments ? "segments" : "wav.scp", " has no '", line.key, "'");
    utterances.push_back(std::move(audio.extract(line.key).mapped()));
    utterances.back().transcript = detail::normalized_transcript(line.rest);
  });
  if (!has_text) detail::fail<FileError>((folder / "text").string(), " is empty");
  if (!audio.empty() && !on_bad_entry) detail::reject_untranscribed(audio);
  for (const auto& entry : audio) detail::read_entry(on_bad_entry, [&] { detail::reject_untranscribed({entry}); });
  return utterances;
}

}  // namespace RAGTAG_NAMESPACE
